"""A warm daemon and tiny hook shims that give Claude Code a memory."""
