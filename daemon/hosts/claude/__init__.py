"""Claude Code's events, replies and transcripts. Pure: no I/O."""
