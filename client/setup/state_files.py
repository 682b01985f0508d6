"""Every file that we make in the state folder, so that uninstalling deletes these and no others.

The folder may hold the user's own files: CLAUDE_HOOKS_HOME can name any folder, and the config
can name models and personas that the user has put there. So nothing is ours for its place alone.

A feature that makes a new file adds a line to `LAYOUT`. test_uninstall.py fails
until it has.
"""

import json
import mmap
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from claude_hooks.client.common.paths import State
from claude_hooks.client.service import MANAGERS

CONFIG_HEADING = b"# Settings for claude-hooks."


class StateFile(NamedTuple):
    name: str  # a regular expression
    purge_only: bool = False  # it holds memories or settings, which a plain uninstall keeps
    is_folder: bool = False  # with all that is in it, so the name must be one that only we choose
    proof: Callable[[Path], bool] | None = None  # for a name that the user might have chosen too


def _holding(text: bytes) -> Callable[[Path], bool]:
    def proof(path: Path) -> bool:
        # A new database has its tables in its write-ahead log only.
        for candidate in (path, Path(f"{path}-wal")):
            with (
                suppress(OSError, ValueError),
                candidate.open("rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
            ):
                if content.find(text) >= 0:
                    return True
        return False

    return proof


def _matching(pattern: str) -> Callable[[Path], bool]:
    def proof(path: Path) -> bool:
        with path.open("rb") as file:
            return re.match(pattern.encode(), file.read(4096)) is not None

    return proof


_is_our_database = _holding(b"migrations (owner TEXT, name TEXT")


def has_been_used(state: State) -> bool:
    """Whether we have been installed in this folder, or have run there."""
    return (
        state.last_good_config.exists()
        or (state.lock.exists() and state.spool.is_dir())
        or _holding(CONFIG_HEADING)(state.config)
        or _holding(b'"written":')(state.install_record)
        or _is_our_database(state.database)
    )


def _is_in_used_folder(path: Path) -> bool:
    """For the files that the daemon always writes."""
    return has_been_used(State(path.parent))


def _is_our_config(path: Path) -> bool:
    """A config is copied only once it has been read as ours, without an unknown key."""
    copy = State(path.parent).last_good_config
    return path.read_bytes().startswith(CONFIG_HEADING) or (
        copy.is_file() and copy.stat().st_size > 0
    )


def _is_our_secrets(path: Path) -> bool:
    secrets = json.loads(path.read_bytes())
    return (
        isinstance(secrets, dict)
        and all(isinstance(value, str) for value in secrets.values())
        and _is_our_config(State(path.parent).config)
    )


def _is_converted_model(folder: Path) -> bool:
    """The user's own copy of that model would hold the publisher's files instead."""
    ours = r"layers\.npz|vocabulary\.npz|tokens\.int8|pieces\.marisa|checksums\.json"
    return all(
        re.fullmatch(rf"{ours}|download\.lock|unfinished", path.name) for path in folder.iterdir()
    )


def _is_our_minilm(folder: Path) -> bool:
    """The user's own copy of that model has more files than the two that 0.2.0 downloaded."""
    ours = r"(tokenizer\.json|model_quantized\.onnx)(\.part(\.edition)?)?"
    return all(re.fullmatch(ours, path.name) for path in folder.rglob("*") if not path.is_dir())


_DIGESTED = r"(.*-)?[0-9a-f]{8}"  # as `project_folders.file_name` spells a key or a folder
_DAY = r"\d{4}-\d\d-\d\d"
_LOAN = StateFile(r"wiring(-[0-9a-f]{8})?\.json")

# By the folder that holds them. Those folders are themselves removed only when empty.
LAYOUT: dict[str, list[StateFile]] = {
    "": [
        StateFile(r"config\.toml", purge_only=True, proof=_is_our_config),
        StateFile(r"(config\.last-good\.toml|gates\.last-good\.json)", purge_only=True),
        StateFile(r"secrets\.json", purge_only=True, proof=_is_our_secrets),
        StateFile(r"(memory|state|usage)\.db", purge_only=True, proof=_is_in_used_folder),
        StateFile(r"(agents|episodes|folder|outbox)\.db", purge_only=True, proof=_is_our_database),
        StateFile(r"\w+\.db\.set-aside-\d+", purge_only=True),
        StateFile(r"\.restoring-\w{8}", purge_only=True, is_folder=True),
        StateFile(r"forgotten(\.tmp)?", purge_only=True, proof=_is_in_used_folder),
        StateFile(r"(capturing|facts)-since", purge_only=True),
        StateFile("following-since"),  # turns that run while uninstalled are not missed ones
        StateFile(r"known-secrets(\.lock)?", purge_only=True),
        StateFile(r"(embedders|ratelimit-state)\.json", purge_only=True),
        StateFile(r"health\.log", purge_only=True, proof=_matching(_DAY)),
        StateFile(r"daemon\.log(\.\d+)?", proof=_is_in_used_folder),
        StateFile(r"(install|network|problems|remote-flags)\.json", proof=_is_in_used_folder),
        StateFile(r"update\.json", proof=_holding(b'"tried":')),
        StateFile(r"(mcp|dashboard|grounding)-token"),
        StateFile("key", proof=_matching(r"[0-9a-f]{64}\Z")),
        StateFile("service", proof=_matching(rf"({'|'.join(MANAGERS)}|none)\s*\Z")),
        StateFile("not-portable"),
        StateFile("successor", proof=_is_in_used_folder),
    ],
    "backups": [
        StateFile(r"memory-\d{8}-\d+(-[a-z-]+)?\.db", purge_only=True),
        StateFile(r"pgvector-\d{8}-\d+(-canary)?\.zip", purge_only=True),
        StateFile(r"state-before-upgrade\.db", purge_only=True),
        StateFile(r"agents\.db", purge_only=True, proof=_is_our_database),
    ],
    "commits": [
        StateFile(r"[0-9a-f]{40}|[0-9a-f]{64}")
    ],  # without the folder, git hooks do nothing
    "consolidated": [StateFile(r"\d{19}\.json", purge_only=True)],
    "consultations": [StateFile(r"[0-9a-f]{8}", purge_only=True, is_folder=True)],
    "corpora": [StateFile(r"[\w-]+\.json", purge_only=True, proof=_holding(b'"built":'))],
    "graphs": [StateFile(_DIGESTED, is_folder=True, proof=lambda path: (path / "root").is_file())],
    "guard-log": [StateFile(rf"{_DAY}\.jsonl", purge_only=True)],
    "models": [
        StateFile("granite-embedding-107m-multilingual", is_folder=True, proof=_is_converted_model),
        StateFile("all-MiniLM-L6-v2", is_folder=True, proof=_is_our_minilm),
    ],
    "models/llamafile": [StateFile(r"[0-9a-f]{8}", is_folder=True)],
    "projects": [],
    f"projects/{_DIGESTED}": [
        StateFile("instincts|primers|slots|wrapups|heads", purge_only=True, is_folder=True)
    ],
    "proxy": [_LOAN, StateFile(rf"{_DAY}\.jsonl|adopted|stop_phrases\.yaml", purge_only=True)],
    "run": [
        StateFile(r"daemon\.(lock|sock)|proxy\.(lock|stop|stderr)"),
        StateFile("stopped|starts|ready|upgrading|unanswered|stderr|dashboard"),
        StateFile(r"empty\.git", is_folder=True),
    ],
    "sessions": [],
    "sessions/followed": [StateFile(r".*@\d+\+?")],
    "sessions/opted-out": [StateFile(r"[0-9a-f]{32}", purge_only=True)],
    "speech": [StateFile(r"([0-9a-f]{32}|new)\.wav")],
    "spool": [StateFile(r"\d{20}-\d+\.json|dropped|told(-[0-9a-f]{8})?", purge_only=True)],
    "statusline": [_LOAN],
}

_UNFINISHED = re.compile(r"\.(.+?)\.(?:[0-9a-f]{8}\.tmp|partial)")
_SQLITE_SUFFIX = re.compile(r"-(wal|shm|journal)$")


@dataclass
class Contents:
    replaceable: list[Path] = field(default_factory=list)  # which installing makes again
    memories: list[Path] = field(default_factory=list)  # and settings
    foreign: list[Path] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)  # those of `LAYOUT`, innermost first


def survey(state: State) -> Contents:
    contents = Contents()
    if state.root.is_dir():
        _survey(state.root, "", contents)
    return contents


def ours_in(folder: Path) -> list[Path]:
    """What we made in one of the folders directly below the state folder."""
    return [path for path in folder.iterdir() if _entry_for(path, LAYOUT[folder.name])]


def _survey(folder: Path, place: str, contents: Contents) -> None:
    entries = _entries_in(place) or []
    for path in sorted(folder.iterdir()):
        inner = f"{place}/{path.name}".lstrip("/")
        if entry := _entry_for(path, entries):
            (contents.memories if entry.purge_only else contents.replaceable).append(path)
        elif path.is_dir() and _entries_in(inner) is not None:
            _survey(path, inner, contents)
        else:
            contents.foreign.append(path)
    contents.folders.append(folder)


def _entries_in(place: str) -> list[StateFile] | None:
    return next((entries for key, entries in LAYOUT.items() if re.fullmatch(key, place)), None)


def _entry_for(path: Path, entries: list[StateFile]) -> StateFile | None:
    if path.is_symlink():  # we make none
        return None
    name = _SQLITE_SUFFIX.sub("", path.name)
    unfinished = _UNFINISHED.fullmatch(name)
    for entry in entries:
        if entry.is_folder != path.is_dir():
            continue
        if unfinished and re.fullmatch(entry.name, unfinished[1]):
            return entry
        with suppress(OSError, ValueError):  # what cannot be read is not known to be ours
            if re.fullmatch(entry.name, name) and (
                entry.proof is None or entry.proof(path.with_name(name))
            ):
                return entry
    return None
