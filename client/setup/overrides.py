"""Overriding one of the user's settings in settings.json, and restoring it."""

import json
import os
import re
import shlex
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from claude_hooks.client.common import paths
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.common.paths import State
from claude_hooks.client.setup import entries, settings
from claude_hooks.client.setup.plan import SetupStep

# By the feature that overrides it. They are known here so that uninstalling needs no daemon.
# Otherwise Claude Code draws the line only during a turn, and an idle session shows no new mail.
STATUS_LINE_REFRESH = {"refreshInterval": 15}

_SETTINGS = {"proxy": ("env", "ANTHROPIC_BASE_URL"), "statusline": ("statusLine",)}
_WRAPPED_COMMAND = re.compile(r"\| \(eval (.*)\)\); \[ -z ", re.DOTALL)


@dataclass(frozen=True)
class _Record:
    """A stored format."""

    file: str
    ours: Any
    theirs: Any = None


def overridden_files(state: State) -> list[Path]:
    records = (record for feature in _SETTINGS for record in _records(state, feature).values())
    return list(dict.fromkeys(Path(record.file) for record in records))


def plan_restoring(state: State, file: Path) -> list[SetupStep]:
    """The step, if one is needed, that restores all that we overrode in a settings file."""
    is_overridden = file.resolve() in (path.resolve() for path in overridden_files(state))
    if not is_overridden and not _has_our_status_line(settings.load(file)):
        return []

    def restore() -> None:
        for feature in _SETTINGS:
            SettingOverride(state, feature, file).restore()
        settings.update(file, _unwrap_status_line)

    return [SetupStep(f"Undo the proxy and the status line in {file}", restore)]


def _has_our_status_line(document: dict[str, Any]) -> bool:
    return entries.runs_shim(str(_gist(document.get("statusLine"))))


def _unwrap_status_line(document: dict[str, Any]) -> None:
    """For one whose record went with the state folder. The user's own command is inside ours."""
    if _has_our_status_line(document):
        if wrapped := _WRAPPED_COMMAND.search(_gist(document["statusLine"])):
            line = document["statusLine"] | {"command": shlex.split(wrapped[1])[0]}
            theirs = (pair for pair in line.items() if pair not in STATUS_LINE_REFRESH.items())
            document["statusLine"] = dict(theirs)
        else:
            del document["statusLine"]


def _records(state: State, feature: str) -> dict[Path, _Record]:
    """By the file that records it. There is one for each of Claude Code's config folders."""
    records = {}
    for path in sorted((state.root / feature).glob("wiring*.json")):
        with suppress(OSError, ValueError, TypeError):
            records[path] = _Record(**json.loads(path.read_bytes()))
    return records


class SettingOverride:
    def __init__(self, state: State, feature: str, file: Path | None = None) -> None:
        self._state, self._feature, self._keys = state, feature, _SETTINGS[feature]
        self._file = file or paths.settings_file()

    @property
    def is_applied(self) -> bool:
        return self._record() is not None

    @property
    def is_intact(self) -> bool:
        """Applied, and not replaced by the user since."""
        return bool((record := self._record()) and _gist(self.present()) == _gist(record.ours))

    def present(self) -> Any:
        return self._value_in(settings.load(self._file))

    def theirs(self) -> Any:
        """What the user has there, or had until we overrode it."""
        record, present = self._record(), self.present()
        return _restored(record, present) if record else present

    def apply(self, value: Any) -> None:
        record, path = _Record(str(self._file), value, self.theirs()), self._record_path()
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, json.dumps(asdict(record)).encode())
        settings.update(self._file, lambda document: _assign(document, self._keys, value))

    def restore(self) -> bool:
        """A value that the user has put there since is left alone."""
        if (record := self._record()) is None:
            return False
        present, path = self.present(), self._record_path()
        if (theirs := _restored(record, present)) != present:
            settings.update(self._file, lambda document: _assign(document, self._keys, theirs))
        path.unlink()
        with suppress(OSError):  # it holds something else too
            path.parent.rmdir()
        return bool(theirs != present)

    def restore_everywhere(self) -> bool:
        files = overridden_files(self._state)
        changed = [SettingOverride(self._state, self._feature, file).restore() for file in files]
        return any(changed)

    def _record_path(self) -> Path:
        for path, record in _records(self._state, self._feature).items():
            if Path(record.file).resolve() == self._file.resolve():
                return path
        digest = zlib.crc32(os.fsencode(self._file))
        return self._state.root / self._feature / f"wiring-{digest:08x}.json"

    def _record(self) -> _Record | None:
        return _records(self._state, self._feature).get(self._record_path())

    def _value_in(self, document: Any) -> Any:
        for key in self._keys:
            document = document.get(key) if isinstance(document, dict) else None
        return document


def _gist(value: Any) -> Any:
    return value.get("command") if isinstance(value, dict) else value


def _restored(record: _Record, present: Any) -> Any:
    """Keys that the user has changed beside our command stay changed."""
    if _gist(present) != _gist(record.ours):
        return present
    if isinstance(present, dict) and isinstance(record.theirs, dict):
        return record.theirs | {k: v for k, v in present.items() if record.ours.get(k) != v}
    return record.theirs


def _assign(document: dict[str, Any], keys: tuple[str, ...], value: Any) -> None:
    """None removes the key, and any table that this leaves empty."""
    first, *rest = keys
    if rest:
        inner = document[first] if isinstance(document.get(first), dict) else {}
        _assign(inner, tuple(rest), value)
        value = inner or None
    if value is None:
        document.pop(first, None)
    else:
        document[first] = value
