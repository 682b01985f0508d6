"""Which of the coding agents' files still hold what was forgotten. We never change them.

Our records say which sessions said it, and which a hook gave it to. The files are searched too,
since a session can also get it from a tool, a command or a file, of which we know nothing.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from claude_hooks.daemon.core.kept_text import RemainingCopy
from claude_hooks.daemon.hosts.known import every as every_host
from claude_hooks.daemon.hosts.known import own_files
from claude_hooks.daemon.turns.forgetting.erasure import ErasurePlan
from claude_hooks.daemon.turns.forgetting.selection import Criteria
from claude_hooks.daemon.turns.forgetting.stores import text_in
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.terms import unaccented
from claude_hooks.providers.memory.text import prompt_and_result

_CHUNK_BYTES = 4 << 20
_SHORTEST_OPENING, _LONGEST_OPENING = 24, 60
_MOST_OPENINGS = 20  # each costs a pass over every file; beyond that, ids and records must do
_ID = lazy_regex(rb'[\["]([0-9a-f]{8})[\]"\\]')  # as context shows it, or JSON
_ESCAPED_LETTER = lazy_regex(rb"\\u(?!00[01])")  # Claude Code escapes only control characters
_ASCII = bytes(range(128))
_NOT_WORDS = ("cwd", "project", "gitBranch", "slug")


def find(
    environments: Sequence[Mapping[str, str]],
    plan: ErasurePlan,
    gone: Sequence[Memory],
    given_to: Collection[tuple[str, str]],
) -> list[RemainingCopy]:
    """Blocks. `given_to` has sessions, each with a subagent's id or none."""
    known = {f"agent-{agent}" if agent else session for session, agent in given_to}
    for _, piece in plan.pieces():
        if piece.turn and piece.session:
            known |= {piece.session, piece.turn.rpartition("/")[2]}  # a subagent's is its file's
    known |= {memory.session for memory in gone if memory.session}
    sought = _Sought(plan.selection.search, gone)
    copies = []
    for host in every_host():
        sessions, histories = own_files(host, environments)
        theirs = [
            RemainingCopy(str(path), f"{host.label}'s transcript")
            for path in sessions
            if host.transcripts.session_of(str(path)) in known
            or path.parents[1].name == sought.session
            or sought.is_in(path)
        ]
        copies += theirs
        copies += [
            RemainingCopy(str(history), f"{host.label}'s prompt history")
            for history in histories
            if theirs or sought.is_in(history)
        ]
    return copies


class _Sought:
    def __init__(self, search: Criteria | None, gone: Sequence[Memory]) -> None:
        self.session = search.session if search and not search.words else None
        self._search = search if search and search.words else None
        words = " ".join(search.words) if search else ""
        self._parts = [part.encode() for part in re.findall(r"\w+", words)]  # JSON escapes the rest
        self._ids = {memory.id.encode() for memory in gone}
        openings = [opening for memory in gone[:_MOST_OPENINGS] for opening in _openings(memory)]
        self._openings = list(dict.fromkeys(openings))[:_MOST_OPENINGS]

    def is_in(self, path: Path) -> bool:
        if not (self._search or self._ids):
            return False
        try:
            with path.open("rb") as file:
                while chunk := file.read(_CHUNK_BYTES) + file.readline():
                    if self._has_memory(chunk) or self._has_words(chunk):
                        return True
        except OSError:
            return False
        return False

    def _has_memory(self, chunk: bytes) -> bool:
        if any(opening in chunk for opening in self._openings):
            return True
        if len(self._ids) <= _MOST_OPENINGS and not any(one in chunk for one in self._ids):
            return False  # much quicker than the pattern
        return not self._ids.isdisjoint(_ID.findall(chunk))

    def _has_words(self, chunk: bytes) -> bool:
        """All in one record. Only those that have the letters at all are decoded."""
        if not self._search:
            return False
        folded = self._folded(chunk)
        if not self._may_hold(folded):
            return False
        return any(
            self._may_hold(plain) and self._search.is_in(text_in(line, _NOT_WORDS))
            for line, plain in zip(chunk.split(b"\n"), folded.split(b"\n"), strict=True)
        )

    def _may_hold(self, folded: bytes) -> bool:
        return all(part in folded for part in self._parts) or bool(_ESCAPED_LETTER.search(folded))

    def _folded(self, chunk: bytes) -> bytes:
        """As a search folds text, but only the letters that matter, which is many times quicker."""
        folded, letters = chunk.lower(), set(b"".join(self._parts).decode())
        for letter in set(chunk.translate(None, _ASCII).decode(errors="ignore")):
            plain = unaccented(letter).casefold()
            if plain != letter and letters.issuperset(plain):
                folded = folded.replace(letter.encode(), plain.encode())
        return folded


def _openings(memory: Memory) -> Iterator[bytes]:
    """How its prompt and its result begin, as JSON spells it. A primer shows those, and no id."""
    for part in prompt_and_result(memory.text) or [memory.text]:
        opening = part.strip().partition("\n")[0][:_LONGEST_OPENING]
        if len(opening.encode()) >= _SHORTEST_OPENING:
            yield json.dumps(opening, ensure_ascii=False)[1:-1].encode()
