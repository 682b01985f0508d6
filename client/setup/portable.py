"""Hook entries that name no machine's paths, for a settings.json that is synced between homes.

Such an entry is a line for a shell. It reads the paths from a file that each machine has of its
own, in a place that is the same below every home.
"""

import json
import os
import re
import shlex
import subprocess
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path

from claude_hooks.client.common import paths
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.setup.plan import SetupStep

# What stands in an entry for each path.
PYTHON, CLIENT, STATE = "$hooks_python", "$hooks_client", "$hooks_state"

_FOLDER = ".local/share/claude-hooks"
_ENTRY = re.compile(
    rf'(?s)f="\$HOME/{_FOLDER}/(?P<file>paths[-\w]*\.sh)"; .*? && exec (?P<words>.*); cat >'
)
_NOT_HERE = "claude-hooks is in your settings, but is not installed on this machine."


def line(file: Path, words: list[str], *, says_if_missing: bool = False) -> str:
    quoted = (f'"{one}"' if one in (PYTHON, CLIENT, STATE) else shlex.quote(one) for one in words)
    # Without `command`, a damaged file would end the shell with 2, which blocks the prompt.
    reading = f'f="$HOME/{_FOLDER}/{file.name}"; [ -r "$f" ] && command . "$f"'
    otherwise = "cat >/dev/null"  # Claude Code reports a hook that does not read its input
    if says_if_missing:
        otherwise += f"; echo {shlex.quote(json.dumps({'systemMessage': _NOT_HERE}))}"
    return f"{reading} && exec {' '.join(quoted)}; {otherwise}"


def file_in(command: str) -> Path | None:
    """The file of paths that a line reads. None if it is no portable entry."""
    found = _ENTRY.match(command)
    return Path.home() / _FOLDER / found["file"] if found else None


def words_of(command: str) -> list[str]:
    """The command line that a portable entry runs on this machine."""
    found, file = _ENTRY.match(command), file_in(command)
    assert found and file
    values = {STATE: str(paths.State())}
    with suppress(OSError, ValueError):
        assignments = (one.partition("=") for one in shlex.split(os.fsdecode(file.read_bytes())))
        values |= {f"${name}": value for name, _, value in assignments}
    return [values.get(word, word) for word in shlex.split(found["words"])]


def new_file() -> Path:
    """Each config folder has its own, since it may have a state folder of its own."""
    folder = paths.claude_folder()
    suffix = "" if folder == Path.home() / ".claude" else f"-{zlib.crc32(bytes(folder)):08x}"
    return Path.home() / _FOLDER / f"paths{suffix}.sh"


def plan(file: Path, python: str, client_folder: str, state: str) -> list[SetupStep]:
    values = {PYTHON: Path(python).as_posix(), CLIENT: client_folder, STATE: state}
    lines = (f"{name[1:]}={shlex.quote(value)}\n" for name, value in values.items())
    content = os.fsencode("".join(lines))
    if file.exists() and file.read_bytes() == content:
        return []
    return [SetupStep(f"Keep this machine's paths in {file}", partial(_write, file, content))]


def plan_removal(file: Path) -> list[SetupStep]:
    return [SetupStep(f"Remove {file}", partial(_remove, file))] if file.exists() else []


def seems_synced(settings_file: Path) -> bool:
    """Whether it or its folder is a link, or git would keep it."""
    if os.name == "nt":  # which may have no shell for such entries
        return False
    if settings_file.is_symlink() or settings_file.parent.is_symlink():
        return True
    top = next((one for one in settings_file.parents if (one / ".git").exists()), None)
    with suppress(OSError):
        if top:
            ignored = ["git", "-C", str(top), "check-ignore", "--quiet", str(settings_file)]
            return subprocess.call(ignored, stderr=subprocess.DEVNULL) == 1
    return False


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, content)


def _remove(file: Path) -> None:
    file.unlink(missing_ok=True)
    with suppress(OSError):  # it holds something else
        file.parent.rmdir()
