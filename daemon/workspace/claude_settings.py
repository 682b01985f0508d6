"""What a Claude Code session is configured by: its settings files and its command line."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from claude_hooks.client.common import paths
from claude_hooks.client.common.repository import find_repository
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.hosts.events import Event

_MANAGED = (
    "/etc/claude-code",
    "/Library/Application Support/ClaudeCode",
    "C:/Program Files/ClaudeCode",
)


def files(call: Call[Event], words: list[str]) -> Iterator[Path]:
    """Every one that may apply, in no order of precedence. `words` are its command line."""
    found = [paths.settings_file(call.env), paths.claude_folder(call.env) / "remote-settings.json"]
    for folder in filter(Path.is_dir, map(Path, _MANAGED)):
        found += [folder / "managed-settings.json", *folder.glob("managed-settings.d/*.json")]
    projects = {Path(call.cwd), Path(call.start_folder)}
    for repository in filter(None, map(find_repository, {call.cwd, call.start_folder})):
        projects |= {repository.top, repository.common.parent}
    found += [
        one / ".claude" / f"settings{kind}.json" for one in projects for kind in ("", ".local")
    ]
    for word, following in zip(words, [*words[1:], ""], strict=False):
        flag, _, value = word.partition("=")
        if flag == "--settings" and not (value or following).lstrip().startswith("{"):
            found.append(Path(call.start_folder, value or following))
    return filter(os.path.isfile, found)


def command_line(call: Call[Event]) -> list[str]:
    """Empty if it cannot be read."""
    if not (pid := call.env.get("CLAUDE_PID", "")).isdecimal():
        return []
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text("utf-8", "replace").split("\0")[:-1]
    import psutil  # slow to import

    with suppress(psutil.Error, OverflowError):
        return psutil.Process(int(pid)).cmdline()
    return []
