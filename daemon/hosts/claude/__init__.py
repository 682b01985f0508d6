"""Claude Code. Our own types have the shapes of its events and records."""

from claude_hooks.daemon.hosts.claude.hooks import ClaudeCode

AGENT = ClaudeCode()
