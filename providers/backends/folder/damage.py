"""Telling whose a line is when its start is damaged, so that it too can be wiped. Pure."""

import re
from collections.abc import Callable, Iterator

import msgspec

from claude_hooks.providers.backends.folder import entries
from claude_hooks.providers.backends.folder.entries import Entry

_START = re.compile(rb'(?=\{"format":\d+,"id":)')
_ID = re.compile(rb'"id":"([^"\\]+)","(?:state|text)":')
_LIFE = re.compile(rb'"life":(\d{1,9}),')
_ENDING_BYTES = 12


def parts_of(line: bytes) -> list[bytes]:
    """A line whose ending was lost runs on into the next."""
    return [part for part in _START.split(line) if part]


def unindexed_parts(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Of a file's damaged lines, with their places: those that the index has no header for."""
    for start, line in entries.lines_of(data, 0):
        if not _is_damaged(line):
            continue
        for number, part in enumerate(parts_of(line)):
            is_indexed = number == 0 and entries.header_of_torn(part)
            if not (is_indexed or _is_newer(part)):
                yield start, part
            start += len(part)


def is_forgotten(part: bytes, state_of: Callable[[str], Entry | None]) -> bool:
    """By the id, which a line has twice. One that was brought back since has a higher life."""
    life = int(found[1]) if (found := _LIFE.search(part)) else 0
    states = filter(None, map(state_of, _ids_in(part)))
    return any(state.state == "forgotten" and life < state.life for state in states)


def has_dropped_text(part: bytes, old: Entry, present: Entry) -> bool:
    """Whether it is a copy of a wording that `old` has and `present` has not.

    With the id gone, that shows by how the text ends and by when it was written.
    """
    if not old.memory or ((ids := _ids_in(part)) and old.id not in ids):
        return False
    kept = {one.text for one in present.memory.versions()} if present.memory else set()
    dropped = [one for one in old.memory.versions() if one.text not in kept]
    return any(
        msgspec.json.encode(one.text)[-_ENDING_BYTES:] in part
        and msgspec.json.encode(one.time) in part
        for one in dropped
    )


def _ids_in(part: bytes) -> set[str]:
    return {one.decode(errors="replace") for one in _ID.findall(part)}


def _is_damaged(line: bytes) -> bool:
    return not _is_newer(line) and entries.decode(line) is None


def _is_newer(line: bytes) -> bool:
    try:
        entries.decode(line)
    except entries.NewerFormatError:
        return True
    return False
