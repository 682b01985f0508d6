"""Reading whole transcripts of earlier sessions."""

import os
import time
from collections import deque
from collections.abc import Generator, Mapping
from contextlib import suppress
from pathlib import Path

from ....client.errors import UserError
from ....client.files import write_atomically
from ....client.setup import entries
from ...claude.transcript import Reader, Turn, stop_hooks_in
from ...core.runtime import Runtime
from ...workspace.projects import Project
from .ledger import Entry
from .memories import Memories
from .safety import Scrubber
from .times import parse_time
from .turns import TURNS_TO_LOOK_BACK, absorb


def capturing_since(runtime: Runtime) -> float:
    """When memory first ran here. In a file of its own, to outlive the loss of either database."""
    path = runtime.state.root / "capturing-since"
    with suppress(OSError, ValueError):
        return float(path.read_bytes())
    write_atomically(path, str(now := time.time()).encode())
    return now


async def entry_of(
    runtime: Runtime, path: Path, turn: Turn, start_folder: str, env: Mapping[str, str]
) -> Entry:
    cwd = next(iter(turn.folders), "") or start_folder
    project = await runtime.service(Memories).project(_real(cwd), _real(start_folder), env)
    absorb(turn, Turn(folders=[start_folder]))
    return Entry(
        session=path.stem,
        key=turn.prompt_id,
        time=time_of(turn),
        transcript=str(path),
        project=project.key,
        folder=project.folder,
        turn=turn,
    )


async def project_at(runtime: Runtime, folder: str, env: Mapping[str, str]) -> Project:
    return await runtime.service(Memories).project(_real(folder), _real(folder), env)


def time_of(turn: Turn) -> float:
    try:
        return parse_time(turn.time).timestamp()
    except UserError:
        return time.time()


def _real(folder: str) -> str:
    return os.path.realpath(folder.replace("\0", ""))


def transcripts_in(places: list[Path]) -> dict[Path, int]:
    """With their sizes, oldest first. A subagent's own lie one level deeper."""
    found = {}
    for place in places:
        for path in (
            [*place.glob("*.jsonl"), *place.glob("*/*.jsonl")] if place.is_dir() else [place]
        ):
            with suppress(FileNotFoundError):
                found[path.resolve()] = path.stat()
    return {path: found[path].st_size for path in sorted(found, key=lambda p: found[p].st_mtime)}


class Transcript:
    """Reads on a thread. Its turns come redacted, with their background reports joined in."""

    def __init__(self, path: Path) -> None:
        self.reader = Reader()
        self._path = path

    def ran_our_hooks(self) -> bool:
        with self._path.open("rb") as file:
            return any(
                entries.runs_shim(one) or one == entries.LABEL for one in stop_hooks_in(file)
            )

    def turns(self) -> Generator[Turn, None, None]:
        """Always from the start, since a later turn may repeat an earlier one's secret."""
        scrubber, recent = Scrubber(), deque[Turn]()
        with self._path.open("rb") as file:
            for raw in self.reader.turns(file):
                absorb(turn := scrubber.turn(raw), Turn())  # as capture would tidy it
                if turn.prompts:
                    recent.append(turn)
                for launcher in () if turn.prompts else recent:
                    if turn.launched_by in launcher.background_calls:
                        absorb(launcher, turn)
                if len(recent) > TURNS_TO_LOOK_BACK:
                    yield recent.popleft()
        yield from recent
