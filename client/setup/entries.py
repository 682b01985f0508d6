"""Our entries in the `hooks` table of settings.json: settings in, settings out."""

import copy
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from claude_hooks.client.setup import portable

Settings = dict[str, Any]

LABEL = "claude-hooks"  # which Claude Code shows and records in place of the command

# Code rather than a script path: Python exits 2 on a missing script, which blocks every prompt.
# The client folder is mounted as a package of its own, which spares two imports and a path search.
_PACKAGE = "claude_hooks_client"
_BOOTSTRAP = (
    "import sys\n"
    f"try:n='{_PACKAGE}';m=sys.modules[n]=type(sys)(n);m.__path__=sys.argv[1:2];"
    f"from {_PACKAGE}.hook import run;run(*sys.argv[2:6])\n"
    "except:pass"
)


@dataclass(frozen=True)
class Registration:
    """One event that some enabled feature handles."""

    event: str
    matcher: str
    shim_seconds: float
    timeout_seconds: int
    on_failure: str


def shim_arguments(
    wanted: Registration, client_folder: str, state: str, host: str = ""
) -> list[str]:
    """For Python. `host` is empty for Claude Code."""
    event = f"{host}:{wanted.event}" if host else wanted.event
    own = [client_folder, state, event, str(wanted.shim_seconds), wanted.on_failure]
    return ["-I", "-S", "-c", _BOOTSTRAP, *own]


def group_for(wanted: Registration, python: str, client_folder: str, state: str) -> Settings:
    hook = {
        "type": "command",
        "command": python,
        "args": shim_arguments(wanted, client_folder, state),
        "timeout": wanted.timeout_seconds,
        "statusMessage": LABEL,
    }
    return ({"matcher": wanted.matcher} if wanted.matcher else {}) | {"hooks": [hook]}


def portable_line(wanted: Registration, paths_file: Path) -> str:
    words = [portable.PYTHON, *shim_arguments(wanted, portable.CLIENT, portable.STATE)]
    return portable.line(paths_file, words, says_if_missing=wanted.event == "SessionStart")


def portable_group_for(wanted: Registration, paths_file: Path) -> Settings:
    hook = {
        "type": "command",
        "command": portable_line(wanted, paths_file),
        "timeout": wanted.timeout_seconds,
        "statusMessage": LABEL,
    }
    return ({"matcher": wanted.matcher} if wanted.matcher else {}) | {"hooks": [hook]}


def paths_file_of(settings: Settings) -> Path | None:
    """The one that our portable entries read, if there are any."""
    files = (portable.file_in(str(hook.get("command"))) for _, hook in all_hooks(settings))
    return next(filter(None, files), None)


def is_ours(hook: object) -> bool:
    """Judged by the command, since Claude Code strips unknown keys when it saves the file."""
    return isinstance(hook, dict) and any(runs_shim(str(one)) for one in _words_of(hook))


def _words_of(hook: Settings) -> list[str]:
    """Codex has no `args`, and takes a line for a shell."""
    command, arguments = str(hook.get("command", "")), hook.get("args")
    if isinstance(arguments, list):
        return [command, *arguments]
    with suppress(ValueError):
        if portable.file_in(command):
            return portable.words_of(command)
        return shlex.split(command)[1:] if command.startswith("exec ") else []
    return []


def runs_shim(command: str) -> bool:
    return f"from {_PACKAGE}.hook " in command


def all_hooks(settings: Settings) -> Iterator[tuple[str, dict[str, Any]]]:
    for event, groups in settings.get("hooks", {}).items():
        for group in groups:
            yield from ((event, hook) for hook in _hooks_in(group) if isinstance(hook, dict))


def registered(settings: Settings) -> Iterator[tuple[str, list[str]]]:
    """Each of our hooks, as its event and its command line."""
    for event, hook in all_hooks(settings):
        if is_ours(hook):
            yield event, _words_of(hook)


def client_folder_in(command: list[str]) -> str:
    """Of a command line from `registered`."""
    return _after_code(command)[0]


def state_folder_in(command: list[str]) -> str:
    """Of a command line from `registered`."""
    return _after_code(command)[1]


def _after_code(command: list[str]) -> list[str]:
    code = next(index for index, word in enumerate(command) if runs_shim(word))
    return command[code + 1 :]


def merged(settings: Settings, ours: Mapping[str, Settings]) -> Settings:
    """The settings with exactly the groups in `ours`, by event. Nothing of the user's changes."""
    result = copy.deepcopy(settings)
    table = result.get("hooks", {})
    had_events = bool(table)
    for event in [*table, *(event for event in ours if event not in table)]:
        before = table.get(event, [])
        after = _replaced(before, ours.get(event))
        if after:
            table[event] = after
        elif before:
            del table[event]
    if table:
        result["hooks"] = table
    elif had_events:
        del result["hooks"]
    return result


def _replaced(groups: list[Any], wanted: Settings | None) -> list[Any]:
    result = []
    for group in groups:
        hooks = _hooks_in(group)
        theirs = [hook for hook in hooks if not is_ours(hook)]
        if len(theirs) == len(hooks):
            result.append(group)
        elif theirs:
            result.append(group | {"hooks": theirs})
        elif wanted:
            result.append(wanted)
            wanted = None
    return [*result, wanted] if wanted else result


def _hooks_in(group: object) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []
