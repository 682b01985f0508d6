"""Codex CLI. Its hooks are shaped like Claude Code's, and its transcripts are called rollouts."""

from claude_hooks.daemon.hosts.codex.hooks import Codex

AGENT = Codex()
