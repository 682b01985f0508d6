"""Child processes that serve requests, and the worker that takes heavy Python off the loop."""
