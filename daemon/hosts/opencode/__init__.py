"""OpenCode. Our plugin, in client/setup/hosts, runs the shim. Its sessions are in a database."""

from claude_hooks.daemon.hosts.opencode.hooks import OpenCode

AGENT = OpenCode()
