"""Reading transcripts from disk into clean segments. Blocks."""

import os
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from claude_hooks.client.common.redact import learn
from claude_hooks.daemon.hosts.folding import TranscriptReader, continues_segment
from claude_hooks.daemon.hosts.segment import Reach, Segment
from claude_hooks.daemon.turns.text.cleaning import clean_segment

# Claude Code's own helpers, which nobody asked for.
_HOUSEKEEPING_AGENTS = ("acompact", "aprompt_suggestion", "aside_question")


class SegmentReading(NamedTuple):
    segment: Segment
    reach: Reach


class Transcript:
    """One reading of a file. A missing one, as with `--no-session-persistence`, is empty."""

    def __init__(self, path: str, *, agent: str = "") -> None:
        self.path = path
        self.unreadable = 0  # lines
        self.bytes_read = 0
        self._agent = agent
        self._learnt_up_to = 0
        self._subagents: dict[str, list[Transcript]] | None = None

    def readings(self, after: Segment | None = None) -> Generator[SegmentReading, None, None]:
        """All of them, or those that follow `after`, and that one too if it has grown."""
        if not os.path.isfile(self.path):
            return
        with open(self.path, "rb") as file:
            if after is None or not all(_starts_line(file, at) for at in (after.start, after.end)):
                yield from self._from(file, 0)  # the file may have been rewritten
                return
            self._learnt_up_to = after.end
            file.seek(after.end)
            has_grown = continues_segment(file, after.id)
            yield from self._from(file, after.start if has_grown else after.end)

    def with_subagents(self, readings: list[SegmentReading]) -> list[SegmentReading]:
        """And those of the subagents that these began, for when no hook reported them."""
        launchers = [one.segment.id for one in readings if one.segment.background_calls]
        if launchers and self._subagents is None:
            self._subagents = self._subagents_by_launcher()
        theirs = (one for key in launchers for one in (self._subagents or {}).get(key, ()))
        return readings + [reading for one in theirs for reading in one.readings()]

    def _from(self, file: IO[bytes], offset: int) -> Iterator[SegmentReading]:
        file.seek(offset)
        reader = TranscriptReader(offset, agent=self._agent, overhear=self._learn)
        for segment, reach in reader.segments(file):
            self.unreadable, self.bytes_read = reader.unreadable, reader.offset - offset
            yield SegmentReading(clean_segment(segment), reach)
        self.unreadable = reader.unreadable

    def _learn(self, text: str, offset: int) -> None:
        if offset >= self._learnt_up_to:
            learn(text)

    def _subagents_by_launcher(self) -> dict[str, list["Transcript"]]:
        found: dict[str, list[Transcript]] = {}
        for path in sorted(Path(self.path).with_suffix("").glob("subagents/agent-*.jsonl")):
            agent = path.stem.removeprefix("agent-")
            if agent.startswith(_HOUSEKEEPING_AGENTS):
                continue
            with suppress(OSError), path.open("rb") as file:
                for opening, _ in TranscriptReader(agent=agent).segments(islice(file, 3)):
                    found.setdefault(opening.id, []).append(Transcript(str(path), agent=agent))
        return found


def transcripts_in(places: list[Path]) -> dict[Path, os.stat_result]:
    """Oldest first. A subagent's own lie deeper."""
    found = {}
    for place in places:
        paths = [*place.glob("*.jsonl"), *place.glob("*/*.jsonl")] if place.is_dir() else [place]
        for path in paths:
            with suppress(FileNotFoundError):
                found[path.resolve()] = path.stat()
    return dict(sorted(found.items(), key=lambda item: item[1].st_mtime))


def _starts_line(file: IO[bytes], offset: int) -> bool:
    file.seek(max(offset - 1, 0))
    return offset == 0 or b"\n" in file.read(2)
