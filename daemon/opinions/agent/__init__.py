"""One agent loop, with read-only tools, for any chat model that is asked about a project."""
