"""What the installer has done to each agent's file, so that it can be found again and undone."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from .files import write_atomically
from .paths import State


class Record(TypedDict, total=False):
    written: str  # the digest of what we last put there
    # While nobody else has changed it:
    original: str | None  # its first backup, or None if we made it
    original_digest: str
    backups: list[str]
    target: str  # where it led; one that the user has moved and linked back is theirs
    # While it is wired:
    made_folders: list[str]  # for it, the innermost first
    variables: dict[str, str]  # that say where its agent keeps its sessions


def wired_files(state: State) -> list[Path]:
    """All that we have put hooks in, whether or not they still hold any."""
    return [Path(path) for path in _records(state)]


def of(state: State, file: Path) -> Record:
    return _records(state).get(str(file), {})


def environments(state: State, env: Mapping[str, str]) -> list[Mapping[str, str]]:
    """`env`, and `env` as each wired agent has it. The user's shell may lack those variables."""
    recorded = (record.get("variables") for record in _records(state).values())
    return [env, *({**env, **variables} for variables in recorded if variables)]


def make_folders(file: Path) -> list[str]:
    """Returns those that were missing."""
    missing = [str(folder) for folder in file.resolve().parents if not folder.exists()]
    file.resolve().parent.mkdir(parents=True, exist_ok=True)
    return missing


def note(state: State, file: Path, record: Record) -> None:
    state.create()
    records = _records(state) | {str(file): record}
    write_atomically(state.install_record, json.dumps(records, indent=2).encode())


def note_unwired(state: State, file: Path) -> None:
    """Removes the folders that were made for it, unless they hold something else by now."""
    if record := of(state, file):
        for folder in record.get("made_folders", []):
            with suppress(OSError):
                Path(folder).rmdir()
        note(state, file, {"written": ""})  # its name stays, for `wired_files`


def _records(state: State) -> dict[str, Record]:
    with suppress(OSError, ValueError):
        return dict(json.loads(state.install_record.read_bytes()))
    return {}
