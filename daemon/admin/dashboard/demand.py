"""The record that the dashboard was asked for, by which the next daemon opens its port again."""

import time
from contextlib import suppress

from claude_hooks.client import system
from claude_hooks.client.common.files import write_atomically
from claude_hooks.daemon.core.runtime import Runtime

_IDLE_SECONDS = 3 * 24 * 3600  # a tab outlives a weekend
_RENEWAL_SECONDS = 3600


class Demand:
    """It ends with `--stop`, with a reboot, or once no page has been in use for some days."""

    def __init__(self, runtime: Runtime) -> None:
        self._file = runtime.state.run / "dashboard"

    def begin(self) -> None:
        with suppress(OSError):  # on a full disk, the dashboard still opens
            write_atomically(self._file, system.boot_id().encode(), sync=False)

    def renew(self) -> None:
        with suppress(OSError):
            if self._age() > _RENEWAL_SECONDS:
                self._file.touch()

    def end(self) -> None:
        self._file.unlink(missing_ok=True)

    def stands(self) -> bool:
        try:
            if self._age() < _IDLE_SECONDS and self._file.read_bytes() == system.boot_id().encode():
                return True
            self.end()
        except OSError:
            pass
        return False

    def _age(self) -> float:
        return time.time() - self._file.stat().st_mtime
