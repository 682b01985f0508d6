"""The text of `.claude-hooks/team.md`. Pure.

git merges two insertions only if an unchanged line parts them. So the file has numbered comment
lines from the start, and each branch adds its entries below another of them. An entry's text is
written as a quotation, so that none of its lines can be a heading, a field or such a comment.
Its id is in its first line: in a conflict, git would take a line that two entries begin with out
of both.
"""

import re
import zlib
from collections.abc import Callable, Iterator
from datetime import date

from msgspec import Struct

from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.records import author_named, content_hash

_PLACES = 64
_PREAMBLE = """\
# Team memory

Rules and notes that claude-hooks gives Claude in every trusted checkout. Review them like code.

Add one with `claude-hooks memory share ID`, or by hand: a heading `## Rule`, `## Decision`,
`## Gotcha`, `## Fix` or `## Note`, a line `- Author: NAME`, and the text. Leave the numbered
comments where they are. They keep different branches' entries apart, so that git can merge them.

"""
EMPTY = _PREAMBLE + "".join(f"<!-- {number:02} -->\n" for number in range(_PLACES))

_HEADINGS = {
    "preference": "Rule",
    "decision": "Decision",
    "gotcha": "Gotcha",
    "fix": "Fix",
    "general": "Note",
}
_KINDS = {heading.casefold(): kind for kind, heading in _HEADINGS.items()}
_PLACE = lazy_regex(r"\s*<!-- *\d+ *-->\s*$")
_HEADING = lazy_regex(r" {0,3}##\s+(\S.*)")
_FIELD = lazy_regex(r" {0,3}[-*+]\s+\**(author|date|tags|files)\**\s*:\**(.*)", re.IGNORECASE)
_ID = lazy_regex(rf"(?i)^(?:{'|'.join(_KINDS)})\s+\[([^\s\[\]]+)\]|\[([0-9a-f]{{8}})\]$")
_QUOTATION = lazy_regex(r"^ {0,3}> ?")
_CONFLICT = lazy_regex(r"(?:<{7,}|>{7,}|\|{7,})(?: |$)")
_FENCE = lazy_regex(r" {0,3}(?:```|~~~)")
# What a reviewer would not see, though a model or a terminal would heed it.
_UNSEEN = lazy_regex(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufeff\U000e0000-\U000e007f]"
)


class Entry(Struct, frozen=True, kw_only=True):
    text: str
    kind: str = "general"
    id: str = ""  # of the memory that was shared; empty if it was written by hand
    author: str = ""
    day: date | None = None
    tags: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    lines: range = range(0)  # where it was read, counted from 0

    @property
    def key(self) -> str:
        return self.id or content_hash(self.text).hex()[:8]


class Contents(Struct):
    entries: list[Entry] = []
    faults: list[str] = []  # each names its line and its fix, and quotes nothing


class ConflictError(Exception):
    """The argument is the number of the line with git's first marker."""


def read(text: str) -> Contents:
    """Raises ConflictError, since one side's text might then be taken for the other's entry."""
    lines, contents = [_UNSEEN.sub("", line) for line in text.split("\n")], Contents()
    for number, line in enumerate(lines, 1):
        if _CONFLICT.match(line):
            raise ConflictError(number)
    starts, texts = list(_starts(lines)), dict[str, str]()
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        if _PLACE.match(lines[start]):
            for stray in [at for at in range(start + 1, end) if lines[at].strip()][:1]:
                contents.faults.append(f"line {stray + 1} is in no entry; put `## Note` above it")
        elif entry := _entry(lines, range(start, end), contents.faults):
            if texts.setdefault(entry.key, entry.text) != entry.text and entry.id:
                contents.faults.append(f"line {start + 1} has an earlier entry's id; remove one")
            contents.entries.append(entry)
    if not starts and any(line.strip() and not line.startswith("#") for line in lines):
        contents.faults.append("it has no entry; put `## Rule` or `## Note` above each")
    return contents


def _starts(lines: list[str]) -> Iterator[int]:
    """Of entries and places. Hand-written code may have a line that looks like a heading."""
    is_code, fenced = False, list[int]()
    for at, line in enumerate(lines):
        if _PLACE.match(line) or (is_code and _FIELD.match(line)):
            yield from fenced  # the fence was never closed, and must not swallow other entries
            is_code, fenced = False, []
        if _FENCE.match(line):
            is_code, fenced = not is_code, []
        elif is_code and _HEADING.match(line):
            fenced.append(at)
        elif _PLACE.match(line) or _HEADING.match(line):
            yield at
    yield from fenced


def _entry(lines: list[str], span: range, faults: list[str]) -> Entry | None:
    heading = lines[span.start].strip().strip("#").strip()
    entry_id = ""
    if named := _ID.search(heading):
        entry_id = named[1] or named[2]
        heading = heading.replace(f"[{entry_id}]", ":" if named[1] else "", 1)
    word, _, title = heading.partition(":")
    if (kind := _KINDS.get(word.strip().casefold().removesuffix("s"))) is None:
        kind, title = "general", heading
    fields: dict[str, str] = {}
    at = span.start + 1
    while at < span.stop and ((field := _FIELD.match(lines[at])) or not lines[at].strip()):
        if field:
            fields.setdefault(field[1].casefold(), field[2].strip())
        at += 1
    body = "\n".join(_QUOTATION.sub("", line).rstrip() for line in lines[at : span.stop])
    if not (text := f"{title.strip(': ')}\n{body}".strip()):
        faults.append(f"the entry at line {span.start + 1} has no text; write some, or remove it")
        return None
    try:
        day = date.fromisoformat(fields["date"]) if fields.get("date") else None
    except ValueError:
        day = None
        faults.append(f"the entry at line {span.start + 1} needs a date such as 2027-03-31")
    return Entry(
        text=text,
        kind=kind,
        id=entry_id,
        author=author_named(fields.get("author", "")),
        day=day,
        tags=_listed(fields.get("tags", "")),
        files=_listed(fields.get("files", "")),
        lines=span,
    )


def _listed(value: str) -> tuple[str, ...]:
    return tuple(filter(None, (part.strip().strip("`") for part in value.split(","))))


def written(entry: Entry) -> list[str]:
    fields = {
        "Author": entry.author,
        "Date": entry.day.isoformat() if entry.day else "",
        "Tags": ", ".join(entry.tags),
        "Files": ", ".join(entry.files),
    }
    lines = [f"## {_HEADINGS.get(entry.kind, 'Note')} [{entry.id}]"]
    lines += [f"- {name}: {' '.join(value.split())}" for name, value in fields.items() if value]
    lines += ["", *(f"> {line}" for line in entry.text.strip().splitlines()), ""]
    return [_UNSEEN.sub("", line).rstrip() for line in lines]


def with_entry(text: str, entry: Entry, is_earlier: Callable[[Entry], bool], seed: str) -> str:
    """In place of its earlier versions, or else where `seed` says. No other line changes."""
    text = text if text.strip() else EMPTY
    earlier = list(filter(is_earlier, read(text).entries))
    lines = without(text, earlier).removesuffix("\n").split("\n")
    if earlier:
        at = earlier[0].lines.start
    else:
        places = [at + 1 for at, line in enumerate(lines) if _PLACE.match(line)]
        places = places or [*(one.lines.start for one in read(text).entries), len(lines)]
        at = places[zlib.crc32(seed.encode(errors="replace")) % len(places)]
    return "\n".join([*lines[:at], *written(entry), *lines[at:]]) + "\n"


def without(text: str, entries: list[Entry]) -> str:
    gone = {at for entry in entries for at in entry.lines}
    kept = [line for at, line in enumerate(text.split("\n")) if at not in gone]
    return "\n".join(kept).removesuffix("\n") + "\n"


def without_conflict_markers(text: str) -> str:
    """Each line keeps its number."""
    lines = (_UNSEEN.sub("", line) for line in text.split("\n"))
    return "\n".join("" if _CONFLICT.match(line) else line for line in lines)
