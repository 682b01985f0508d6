"""Recall around tools: the earlier fix for an error, and a file's gotchas."""

import re
from functools import partial

from ....providers.memory import anchors
from ....providers.memory.records import Memory
from ....providers.memory.terms import terms
from ....providers.memory.text import plain
from ...claude.events import PostToolUseFailure, PreToolUse
from ...core.config import Context
from ...core.feature import Call
from ...core.merge import Reply
from ...core.runtime import Runtime
from ...services.memory import gate
from ...services.memory.memories import Memories
from ...services.memory.search import Results
from . import presentation, summary
from .config import MemoryConfig
from .errors import error_lines
from .selection import Occasion, Recipient, offer
from .staleness import Staleness

_MOST_FIXES = 2
_MOST_GOTCHAS = 3
_SAME_WORDS, _SOME_WORDS = 0.8, 0.4
_FEWEST_TERMS = 3

# What tells two errors of one type apart: a quoted name, or a code such as TS2345 or ENOSPC.
_SIGNATURE = re.compile(
    r"""(?<!\w)['"`‘](?:[^\s'"`’]*/)?([^\s'"`’/]{2,60})['"`’]|\b([A-Z]{1,5}\d{3,5}|E[A-Z]{4,})\b"""
)
_INCIDENTAL = re.compile(r"(?<!\S)\S*/|\b(?:0x)?[0-9a-f]*\d[0-9a-f]*\b")  # folders and numbers


async def offer_fix(runtime: Runtime, call: Call[PostToolUseFailure]) -> Reply | None:
    error = error_lines(call.event.error)
    if call.event.is_interrupt or not error or not runtime.config[MemoryConfig].recall_k:
        return None
    occasion = Occasion("error", error, presentation.SOLVED, partial(_by_error, error), _MOST_FIXES)
    return await offer(runtime, call, runtime.service(Memories).ask(error), occasion)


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
        signature = [(quoted, code) for quoted, code in _SIGNATURE.findall(line) if code != "ERROR"]
        self._names = [re.compile(rf"(?<!\w){re.escape(q or c)}(?!\w)", re.I) for q, c in signature]
        self._has_code = any(code for _, code in signature)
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
    memories, recipient = runtime.service(Memories), await Recipient.of(runtime, call)
    parts = summary.relative(path, recipient.project.folder).split("/")[-20:]
    names = [anchors.file("/".join(parts[start:])) for start in range(len(parts))]
    found = await memories.store.anchored(names, recipient.wanted.projects)
    found = list(filter(recipient.wanted.admits, found))[: min(_MOST_GOTCHAS, config.recall_k)]
    if not (fresh := [memory for memory in found if not recipient.holds(memory)]):
        return None
    stale = await runtime.service(Staleness).of(fresh, recipient.project, call.env)
    heading, room = presentation.layout(
        presentation.GOTCHAS, len(fresh), runtime.config[Context].prompt_chars, config.progressive
    )
    weights = dict.fromkeys(terms(parts[-1]), 1.0)
    fresh.sort(key=lambda memory: memory.id in stale)
    items = [presentation.item(one, room, weights, stale=stale.get(one.id)) for one in fresh]
    return Reply(
        [presentation.section(heading, items)], on_delivered=partial(_used, memories, fresh)
    )


async def _used(memories: Memories, offered: list[Memory], keys: set[str]) -> None:
    await memories.note_use([one.id for one in offered if presentation.given_key(one.id) in keys])
