"""Our lines of the post-commit hook."""

import shlex
from pathlib import Path

NAME = "post-commit"

# Only a shell and git, so that it is quick and needs no daemon. It writes no text of the commit,
# which could not be redacted here. The marker is read now, since it may be gone later.
_LINES = """\
# Notes the commit for Claude Code's memory. Remove with `claude-hooks git-hook uninstall`.
(
  set +eu
  inbox={inbox} marker={marker} folder="$PWD/$GIT_PREFIX"
  [ -d "$inbox" ] || exit
  while [ -n "$folder" ] && [ ! -e "$folder/$marker" ]; do
    case $folder in */*) folder=${{folder%/*}} ;; *) folder= ;; esac
  done
  [ ! -e "$folder/$marker" ] || grep -qi '^[^#]*keep[^#]*memory' "$folder/$marker" || exit
  facts=$(git rev-parse HEAD --show-toplevel --git-common-dir) || exit
  before=$(git rev-parse -q --verify 'HEAD@{{1}}')
  printf '%s\\n' "$facts" "$before" "$CLAUDE_HOOKS_DISABLED" end >"$inbox/${{facts%%[!0-9a-f]*}}"
) </dev/null >/dev/null 2>&1 || :
"""


def lines(inbox: Path, marker: str) -> str:
    return _LINES.format(inbox=shlex.quote(inbox.as_posix()), marker=shlex.quote(marker))
