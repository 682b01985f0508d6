"""Taking over one of the user's settings in settings.json, and giving it back as it was."""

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

# By the feature that borrows it. They are known here so that uninstalling needs no daemon.
_SETTINGS = {"proxy": ("env", "ANTHROPIC_BASE_URL"), "statusline": ("statusLine",)}
_WRAPPED_COMMAND = re.compile(r"\| \(eval (.*)\)\); \[ -z ", re.DOTALL)


@dataclass(frozen=True)
class _Loan:
    """A stored format."""

    file: str
    ours: Any
    theirs: Any = None


def files_with_loans(state: State) -> list[Path]:
    loans = (loan for feature in _SETTINGS for loan in _loans(state, feature).values())
    return list(dict.fromkeys(Path(loan.file) for loan in loans))


def plan_return(state: State, file: Path) -> list[SetupStep]:
    """The step, if one is needed, that gives back all that was borrowed in a settings file."""
    has_loan = file.resolve() in (path.resolve() for path in files_with_loans(state))
    if not has_loan and not _has_our_status_line(settings.load(file)):
        return []

    def give_back() -> None:
        for feature in _SETTINGS:
            Borrowed(state, feature, file).give_back()
        settings.update(file, _unwrap_status_line)

    return [SetupStep(f"Undo the proxy and the status line in {file}", give_back)]


def _has_our_status_line(document: dict[str, Any]) -> bool:
    return entries.runs_shim(str(_gist(document.get("statusLine"))))


def _unwrap_status_line(document: dict[str, Any]) -> None:
    """For one whose loan is lost, with the state folder. The user's own command is inside ours."""
    if _has_our_status_line(document):
        if wrapped := _WRAPPED_COMMAND.search(_gist(document["statusLine"])):
            document["statusLine"]["command"] = shlex.split(wrapped[1])[0]
        else:
            del document["statusLine"]


def _loans(state: State, feature: str) -> dict[Path, _Loan]:
    """By the file that records it. There is one for each of Claude Code's config folders."""
    loans = {}
    for record in sorted((state.root / feature).glob("wiring*.json")):
        with suppress(OSError, ValueError, TypeError):
            loans[record] = _Loan(**json.loads(record.read_bytes()))
    return loans


class Borrowed:
    def __init__(self, state: State, feature: str, file: Path | None = None) -> None:
        self._state, self._feature, self._keys = state, feature, _SETTINGS[feature]
        self._file = file or paths.settings_file()

    @property
    def is_taken(self) -> bool:
        return self._loan() is not None

    @property
    def is_intact(self) -> bool:
        """Taken, and not replaced by the user since."""
        return bool((loan := self._loan()) and _gist(self.present()) == _gist(loan.ours))

    def present(self) -> Any:
        return self._value_in(settings.load(self._file))

    def theirs(self) -> Any:
        """What the user has there, or had until we took it."""
        loan, present = self._loan(), self.present()
        return _restored(loan, present) if loan else present

    def take(self, value: Any) -> None:
        loan, record = _Loan(str(self._file), value, self.theirs()), self._record()
        record.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(record, json.dumps(asdict(loan)).encode())
        settings.update(self._file, lambda document: _assign(document, self._keys, value))

    def give_back(self) -> bool:
        """A value that the user has put there since is left alone."""
        if (loan := self._loan()) is None:
            return False
        present, record = self.present(), self._record()
        if (theirs := _restored(loan, present)) != present:
            settings.update(self._file, lambda document: _assign(document, self._keys, theirs))
        record.unlink()
        with suppress(OSError):  # it holds something else too
            record.parent.rmdir()
        return bool(theirs != present)

    def give_back_everywhere(self) -> bool:
        files = files_with_loans(self._state)
        changed = [Borrowed(self._state, self._feature, file).give_back() for file in files]
        return any(changed)

    def _record(self) -> Path:
        for record, loan in _loans(self._state, self._feature).items():
            if Path(loan.file).resolve() == self._file.resolve():
                return record
        digest = zlib.crc32(os.fsencode(self._file))
        return self._state.root / self._feature / f"wiring-{digest:08x}.json"

    def _loan(self) -> _Loan | None:
        return _loans(self._state, self._feature).get(self._record())

    def _value_in(self, document: Any) -> Any:
        for key in self._keys:
            document = document.get(key) if isinstance(document, dict) else None
        return document


def _gist(value: Any) -> Any:
    return value.get("command") if isinstance(value, dict) else value


def _restored(loan: _Loan, present: Any) -> Any:
    """Keys that the user has changed beside our command stay changed."""
    if _gist(present) != _gist(loan.ours):
        return present
    if isinstance(present, dict) and isinstance(loan.theirs, dict):
        return loan.theirs | {k: v for k, v in present.items() if loan.ours.get(k) != v}
    return loan.theirs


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
