"""The `memory` commands, and their MCP tools."""
