"""Reading any host's transcripts into clean segments. Blocks."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from claude_hooks.client.common.hosts import CLAUDE
from claude_hooks.client.common.redact import learn
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.hosts import known
from claude_hooks.daemon.hosts.folding import TranscriptReader, continues_segment
from claude_hooks.daemon.hosts.records import Entry
from claude_hooks.daemon.hosts.segment import Reach, Segment
from claude_hooks.daemon.turns.text.cleaning import clean_segment


class SegmentReading(NamedTuple):
    segment: Segment
    reach: Reach


class Transcript:
    """One reading of one. A missing one, as with `--no-session-persistence`, is empty."""

    def __init__(self, path: str, *, agent: str = "") -> None:
        self.path = path
        self.unreadable = 0  # lines
        self._agent = agent
        self._host = known.of_transcript(path)
        self._learnt_up_to = 0
        self._subagents: dict[str, list[Transcript]] | None = None

    def session(self) -> str:
        return self._host.transcripts.session_of(self.path)

    def readings(self, after: Segment | None = None) -> Generator[SegmentReading, None, None]:
        """All of them, or those that follow `after`, and that one too if it has grown."""
        resumes_at = self._host.transcripts.resumes_at
        if after is None or not all(resumes_at(self.path, at) for at in (after.start, after.end)):
            yield from self._from(0)  # it may have been rewritten
            return
        self._learnt_up_to = after.end
        has_grown = continues_segment(self._entries(after.end), after.id)
        yield from self._from(after.start if has_grown else after.end)

    def with_subagents(self, readings: list[SegmentReading]) -> list[SegmentReading]:
        """And those of the subagents that these began, for when no hook reported them."""
        if readings and self._subagents is None:
            self._subagents = self._subagents_by_launcher()
        launchers = (one.segment.id for one in readings)
        theirs = (one for key in launchers for one in (self._subagents or {}).get(key, ()))
        return readings + [reading for one in theirs for reading in one.readings()]

    def _entries(self, offset: int = 0) -> Iterator[Entry]:
        return self._host.transcripts.entries(self.path, offset)

    def _from(self, offset: int) -> Iterator[SegmentReading]:
        host = "" if self._host.name == CLAUDE else self._host.name
        reader = TranscriptReader(offset, agent=self._agent, host=host, overhear=self._learn)
        try:
            for segment, reach in reader.segments(self._entries(offset)):
                self.unreadable = reader.unreadable
                yield SegmentReading(clean_segment(segment), reach)
            self.unreadable = reader.unreadable
        finally:
            log.debug("read %d bytes of %s", reader.offset - offset, self.path)

    def _learn(self, text: str, end: int) -> None:
        if end > self._learnt_up_to:
            learn(text)

    def _subagents_by_launcher(self) -> dict[str, list["Transcript"]]:
        found: dict[str, list[Transcript]] = {}
        for agent, path in self._host.transcripts.subagents(self.path):
            theirs = Transcript(path, agent=agent)
            with suppress(OSError):
                first = islice((entry for entry in theirs._entries() if entry.records), 3)
                for opening, _ in TranscriptReader(agent=agent).segments(first):
                    found.setdefault(opening.id, []).append(theirs)
        return found
