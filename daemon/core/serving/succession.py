"""Noticing an upgrade. The daemon gives way only to a newer version, so two can never flap."""

import os
import re
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

from claude_hooks.client import launch
from claude_hooks.client.common.files import file_stamp, write_atomically
from claude_hooks.client.common.paths import State
from claude_hooks.providers.child import run_briefly
from claude_hooks.providers.errors import ProviderError

_RECORD = "claude_hooks-*.dist-info/RECORD"
_MOST_KNOWN = 32


def version_of(python: str) -> tuple[int, ...]:
    """Of the claude-hooks that is installed for it; empty if there is none."""
    folder = Path(launch.resolved(python)).parent
    places = ("../lib/python*/site-packages", "../Lib/site-packages", "Lib/site-packages")
    for record in (found for place in places for found in folder.glob(f"{place}/{_RECORD}")):
        if release := re.search(r"-(\d+(?:\.\d+)*)", record.parent.name):
            return tuple(map(int, release[1].split(".")))
    return ()


class Succession:
    def __init__(self, state: State) -> None:
        self.successor: str | None = None  # the Python that is to take over
        self._state = state
        self._version = version_of(sys.executable)
        self._packages = Path(sysconfig.get_path("purelib"))
        self._record = next(self._packages.glob(_RECORD), None)  # pip writes it last
        self._installed = self._record and file_stamp(self._record)
        self._seen_last: object = None
        self._older = {os.path.dirname(sys.executable)}
        with suppress(OSError):  # an older hook or service may have started us
            self.hear_of(state.successor.read_text("utf-8"))

    def hear_of(self, python: str) -> None:
        """From each hook: the Python that ran its shim."""
        python = launch.resolved(python)
        if self.successor or os.path.dirname(python) in self._older:
            return
        if version_of(python) > self._version > () and os.access(python, os.X_OK):
            self.successor = python
            with suppress(OSError):
                write_atomically(self._state.successor, os.fsencode(python))
        elif len(self._older) < _MOST_KNOWN:
            self._older.add(os.path.dirname(python))

    def vet(self) -> str:
        """Blocks. A successor that cannot even be imported is dropped, and the cause returned."""
        python = self.successor
        assert python
        words = [python, "-I", "-c", f"import {launch.DAEMON_MODULE}"]
        try:
            done = run_briefly(words, 60)
            if not done.returncode:
                return ""
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        except ProviderError as error:
            cause = str(error)
        self.successor = None
        self._record = next(self._packages.glob(_RECORD), None)
        self._installed = self._record and file_stamp(self._record)
        self._older.add(os.path.dirname(python))
        self._state.successor.unlink(missing_ok=True)
        return f"The installation at {python} does not load ({cause}), so this one runs on"

    def look_at_own_files(self) -> None:
        """After `pip install --upgrade`. They must be the same twice, so that pip has finished."""
        if self._record and file_stamp(self._record) != self._installed:
            now = [file_stamp(record) for record in self._packages.glob(_RECORD)]
            if now and now == self._seen_last:
                self.successor = self.successor or sys.executable
            self._seen_last = now
