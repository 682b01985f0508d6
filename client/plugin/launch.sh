#!/bin/sh
# Hands one hook event to the engine, which a plugin cannot install.

# Claude Code would run the installer's entries too, and those are quicker.
if grep -qs claude_hooks_client "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/settings.json"; then
  exec cat >/dev/null
fi
for hook in "$HOME/.local/bin/claude-hook" "$(command -v claude-hook)"; do
  # The predecessor has a claude-hook too, but no claude-hooks beside it.
  [ -x "$hook" ] && [ -x "${hook}s" ] && exec "$hook" --plugin "$1"
done
cat >/dev/null
if [ "$1" = SessionStart ]; then
  echo '{"systemMessage": "claude-hooks: the plugin needs its engine. In a clone of the claude-hooks repository, run: python3 install.py"}'
fi
