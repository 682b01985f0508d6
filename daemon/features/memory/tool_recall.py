"""Recall around tools: the earlier fix for an error, and a file's gotchas."""

import re
import time
from functools import partial
from pathlib import Path

from ....providers.lazy_regex import lazy_regex
from ....providers.memory import anchors
from ....providers.memory.records import Memory
from ....providers.memory.terms import terms
from ....providers.memory.text import plain, prompt_and_result
from ...claude.events import PostToolUseFailure, PreToolUse
from ...core.config import Context
from ...core.feature import Call
from ...core.merge import Reply
from ...core.runtime import Runtime
from ...services.memory import gate, presentation, summary
from ...services.memory.config import MemoryConfig
from ...services.memory.kinds import warning_in
from ...services.memory.memories import Memories
from ...services.memory.recipient import Recipient
from ...services.memory.search import Results
from ...services.memory.sketches import is_there
from ...services.memory.staleness import Staleness
from ...turns.errors import error_lines
from .selection import Occasion, ask, offer, traced_reply
from .traces import UNCONFIRMED, Candidate, Trace

_MOST_FIXES = 2
_MOST_GOTCHAS = 3
_SAME_WORDS, _SOME_WORDS = 0.8, 0.4
_FEWEST_TERMS = 3

# What tells two errors of one type apart: a quoted name, a test's name, or a code such as TS2345.
_SIGNATURE = lazy_regex(
    r"""(?<!\w)['"`‘](?:[^\s'"`’]*/)?([^\s'"`’/]{2,60})['"`’]"""
    r"|(?:(?<=\.py)(?:::\w+)*::|^(?:--- )?FAIL: )(\w+)|^[●✕×] (.{1,80}?)(?: \(?\d+ ?ms\)?)?$"
    r"|\b([A-Z]{1,5}\d{3,5}|E[A-Z]{4,})\b"
)
_INCIDENTAL = lazy_regex(r"(?<!\S)\S*/|\b(?:0x)?[0-9a-f]*\d[0-9a-f]*\b")  # folders and numbers


async def offer_fix(runtime: Runtime, call: Call[PostToolUseFailure]) -> Reply | None:
    error = error_lines(call.event.error)
    if call.event.is_interrupt or not error or not runtime.config[MemoryConfig].recall_k:
        return None
    occasion = Occasion("error", error, presentation.SOLVED, partial(_by_error, error), _MOST_FIXES)
    return await offer(runtime, call, ask(runtime, call.event, error), occasion)


def _by_error(error: str, results: Results, _needed: float) -> dict[str, str]:
    """Errors of one type read alike, so nearness in meaning is not enough."""
    lines = [_Line(line) for line in error.split(" | ")]
    reasons = {}
    for hit in results.hits:
        near = gate.evidence(hit, results) >= gate.ENOUGH
        text = plain(hit.memory.text)
        words = set(terms(text))
        if not any(line.is_in(text, words, near) for line in lines):
            reasons[hit.memory.id] = "not the same error"
        elif hit.memory.kind == "general" and hit.memory.source:
            reasons[hit.memory.id] = "that turn did not solve it"
    return reasons


class _Line:
    def __init__(self, line: str) -> None:
        found = [groups for groups in _SIGNATURE.findall(line) if groups[-1] != "ERROR"]
        self._names = [re.compile(rf"(?<!\w){re.escape(''.join(g))}(?!\w)", re.I) for g in found]
        self._has_code = any(groups[-1] for groups in found)
        self._words = set(terms(_INCIDENTAL.sub(" ", line)))

    def is_in(self, text: str, words: set[str], near_in_meaning: bool) -> bool:
        """The more there is to go by, the fewer of its other words must be there."""
        share = _SAME_WORDS
        if near_in_meaning and self._names:
            share = 0 if self._has_code else _SOME_WORDS
        return (
            len(self._words) + len(self._names) >= _FEWEST_TERMS
            and len(self._words & words) >= share * len(self._words)
            and all(name.search(text) for name in self._names)
        )


async def offer_gotchas(runtime: Runtime, call: Call[PreToolUse]) -> Reply | None:
    path, config = call.event.tool_input.get("file_path"), runtime.config[MemoryConfig]
    if not isinstance(path, str) or not path.isprintable() or not config.recall_k:
        return None
    began, recipient = time.perf_counter(), await Recipient.of(runtime, call)
    path = summary.relative(path, recipient.project.folder)
    found = (await _gotchas_of(runtime, recipient, path))[: min(_MOST_GOTCHAS, config.recall_k)]
    if not (fresh := [memory for memory in found if not recipient.holds(memory)]):
        return None
    stale = await runtime.service(Staleness).of(fresh, recipient.project, call.env)
    heading, room = presentation.layout(
        presentation.GOTCHAS, len(fresh), runtime.config[Context].prompt_chars, config.progressive
    )
    fresh.sort(key=lambda memory: memory.id in stale)
    items = [
        presentation.item(one, room, _warning_terms(one, path), stale=stale.get(one.id))
        for one in fresh
    ]
    trace = Trace(
        occasion="file",
        session=call.event.session_id,
        agent=call.event.agent_id,
        project=recipient.project.key,
        prompt=path,
        candidates=[Candidate(one.id, UNCONFIRMED, stale=stale.get(one.id)) for one in fresh],
        milliseconds=round(1000 * (time.perf_counter() - began), 1),
    )
    return traced_reply(runtime, presentation.section(heading, items), trace)


async def _gotchas_of(runtime: Runtime, recipient: Recipient, path: str) -> list[Memory]:
    """A note may name only the end of the path, unless that is another file's whole path."""
    store, wanted = runtime.service(Memories).store, recipient.wanted
    parts = path.split("/")[-20:]
    ends = ["/".join(parts[start:]) for start in range(len(parts))]
    if not await store.anchored(list(map(anchors.file, ends)), wanted.projects):
        return []
    folder = recipient.project.folder
    ends = [end for end in ends if end == path or not is_there(Path(folder, end))]
    found = await store.anchored(list(map(anchors.file, ends)), wanted.projects)
    inner = recipient.project.inner  # whose files may have namesakes in each other
    return [
        memory
        for memory in filter(wanted.admits, found)
        if Path(folder, path).is_relative_to(inner.get(memory.project, Path(folder, path)))
    ]


def _warning_terms(memory: Memory, path: str) -> dict[str, float]:
    """For the excerpt to show the warning itself."""
    warnings = map(warning_in, reversed(prompt_and_result(memory.text) or [memory.text]))
    return dict.fromkeys(terms(next(filter(None, warnings), path.rpartition("/")[2])), 1.0)
