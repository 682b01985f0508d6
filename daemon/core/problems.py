"""Faults that the user should know of: each has a key, names its fix, and clears when mended."""

import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec

from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.common.redact import redact_within
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.hosts.decoding import storable

_INCIDENT_SECONDS = 24 * 3600


class Problem(msgspec.Struct):
    key: str
    message: str
    fix: str
    since: float
    expires: float | None = None
    told: bool = False
    acknowledged: bool = False
    urgent: bool = False  # told at the next prompt, rather than the next session

    def __str__(self) -> str:
        return f"{self.message}. Fix: {self.fix}."


class Problems:
    """Kept in a plain file, so that they outlive a broken database and show with no daemon."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._problems: dict[str, Problem] = {}
        with suppress(OSError, msgspec.MsgspecError):
            stored = msgspec.json.decode(path.read_bytes(), type=list[Problem])
            self._problems = {problem.key: problem for problem in stored}

    def report(
        self, key: str, message: str, fix: str, *, incident: bool = False, urgent: bool = False
    ) -> None:
        """An incident has no state that could be mended, so it clears after a day."""
        message = " ".join(storable(redact_within(message, 600)).split()).rstrip(".")
        known = next((problem for problem in self.all() if problem.key == key), None)
        if known and known.message == message:
            return
        log.warning("problem %s: %s", key, message)
        expires = time.time() + _INCIDENT_SECONDS if incident else None
        problem = Problem(key, message, fix, time.time(), expires, urgent=urgent)
        if known and incident:  # more of the same is not news
            problem.told, problem.acknowledged = known.told, known.acknowledged
        self._problems[key] = problem
        self._save()

    def report_outage(self, key: str, message: str, fix: str) -> None:
        """Told once while it lasts, however its symptoms change."""
        known = self._problems.get(key)
        self.report(key, message, fix)
        if (problem := self._problems[key]) is not known:
            problem.urgent = True
            if known:
                problem.told, problem.acknowledged = known.told, known.acknowledged
            self._save()

    def clear(self, key: str) -> None:
        if self._problems.pop(key, None):
            log.info("problem %s is mended", key)
            self._save()

    def drop(self, keys: Collection[str]) -> None:
        """With those that have expired, which the file still holds."""
        if len(kept := [one for one in self.all() if one.key not in keys]) < len(self._problems):
            self._problems = {one.key: one for one in kept}
            self._save()

    def all(self) -> list[Problem]:
        now = time.time()
        return [p for p in self._problems.values() if p.expires is None or p.expires > now]

    def open(self) -> list[Problem]:
        return [problem for problem in self.all() if not problem.acknowledged]

    def mark_told(self, problems: list[Problem]) -> None:
        for problem in problems:
            problem.told = True
        self._save()

    def acknowledge(self, problems: list[Problem]) -> None:
        for problem in problems:
            problem.acknowledged = True
        self._save()

    def _save(self) -> None:
        with suppress(OSError):  # a full disk is itself a problem, still shown from memory
            write_atomically(self._path, msgspec.json.encode(self.all()), sync=False)
