"""gates.json as last read. While it is broken, the last good rules stay in force."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import cache
from pathlib import Path

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import file_stamp, read_text, write_atomically
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.guards.gates import GatesConfig, rules
from claude_hooks.daemon.guards.gates.rules import Armed, Document, Gate

LAST_GOOD = "gates.last-good.json"
PROBLEM, BAD_GATE = "gates", "gates.patterns"


def file_of(host: Host) -> Path:
    return _expanded(host.config[GatesConfig].file)


@cache
def _expanded(file: str) -> Path:
    return Path.home() / Path(file).expanduser()


class GatesFile:
    def __init__(self, runtime: Runtime) -> None:
        self.gates: list[tuple[Gate, Armed | str]] = []
        self.error = ""
        self._runtime = runtime
        self._last_good = runtime.state.root / LAST_GOOD
        self._seen: object = None
        self._reading = asyncio.Lock()

    async def start(self) -> None:
        """The starter set is laid only once, so that deleting the file means having no gates."""
        path, self._seen = file_of(self._runtime), None
        if not path.exists() and not self._last_good.exists():
            with suppress(OSError):
                _write(path, rules.STARTER)
        await self.armed()

    async def armed(self) -> list[Armed]:
        path = file_of(self._runtime)
        async with self._reading:
            if (seen := (path, file_stamp(path))) != self._seen:
                self.gates, self.error = await asyncio.to_thread(self._load, path)
                self._seen = seen
                self._report(path)
        return [one for gate, one in self.gates if gate.enabled and isinstance(one, Armed)]

    async def change(self, how: Callable[[Document], None]) -> None:
        """Keeps whatever else the file holds. Raises UserError rather than replace a broken one."""
        path = file_of(self._runtime)
        document = self._read(path)
        how(document)
        _write(path, document)
        await self.armed()

    def _read(self, path: Path) -> Document:
        if not path.exists():
            fresh = not self._last_good.exists()
            return deepcopy(rules.STARTER) if fresh else {"version": 1, "gates": []}
        if not path.is_file():
            raise UserError(f"{path} is not a file")
        return rules.parse(read_text(path), path)

    def _load(self, path: Path) -> tuple[list[tuple[Gate, Armed | str]], str]:
        document: Document = {"gates": []}
        try:
            document, fault = self._read(path), ""
        except (UserError, OSError) as error:
            fault = str(error)
            with suppress(UserError, OSError):
                document = rules.parse(read_text(self._last_good), self._last_good)
        if not fault and path.exists():
            with suppress(OSError):
                _write(self._last_good, document)
        return list(rules.arm(document)), fault

    def _report(self, path: Path) -> None:
        problems = self._runtime.problems
        bad = [f"{g.name} ({why})" for g, why in self.gates if isinstance(why, str) and g.enabled]
        for key, message, fix in (
            (PROBLEM, self.error, "correct it; until then the last good gates stay in force"),
            (BAD_GATE, bad and f"These gates are off: {'; '.join(bad)}", f"correct them in {path}"),
        ):
            if message:
                problems.report_outage(key, str(message), fix)
            else:
                problems.clear(key)


def _write(path: Path, document: Document) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    write_atomically(path, text.encode(errors="backslashreplace"))
