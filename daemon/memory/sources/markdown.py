"""Reading a Markdown file as people save it: its front matter, and its text by heading. Blocks."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import read_text
from claude_hooks.client.common.redact import MASK, redact
from claude_hooks.daemon.hosts.decoding import storable
from claude_hooks.daemon.memory.sources.mirror import source_of
from claude_hooks.daemon.memory.store.intake import accepted_tags
from claude_hooks.daemon.memory.text.timestamps import parse_time
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.records import Memory, now

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

SUFFIXES = (".md", ".markdown", ".mdx")
_MOST_BYTES = 4 << 20
_PIECE_CHARS = 4000
_HEADING_CHARS = 120
_FRONT = lazy_regex(r"\s*---[ \t]*\n(?=[^\n]*:|#|---)(.*?)^(?:---|\.\.\.)[ \t]*$", re.S | re.M)


class MarkdownNote(Struct):
    path: Path
    body: str  # redacted
    time: datetime
    front: dict[str, Any] = {}  # not redacted
    forget_after: str = ""
    fault: str = ""  # in the front matter, in spite of which the text was read

    def words(self, key: str) -> list[str]:
        """A value of the front matter, whether that is one text or a list."""
        value = self.front.get(key)
        values = value if isinstance(value, list) else [value]
        return [storable(v) for v in values if isinstance(v, str) and v not in ("", "null", "~")]

    def word(self, key: str) -> str:
        return redact(" ".join(self.words(key)))

    @property
    def tags(self) -> list[str]:
        return accepted_tags([tag.lstrip("#") for tag in self.words("tags")])

    @property
    def metadata(self) -> dict[str, Any]:
        expiry = {"forget_after": self.forget_after} if self.forget_after else {}
        return {"path": redact(storable(str(self.path)))} | expiry

    @property
    def has_expired(self) -> bool:
        return "" < self.forget_after < now().date().isoformat()


def read_note(path: Path) -> MarkdownNote:
    """Raises UserError, which names the file."""
    try:
        status = path.stat()
        if status.st_size > _MOST_BYTES:
            raise UserError(f"{path}: over the limit of 4 MiB for one note; split it")
        text = read_text(path).lstrip("\ufeff").rstrip("\x1a")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}; make it readable") from None
    if "\0" in text:
        raise UserError(f"{path}: not text; save the file as UTF-8")
    found = _FRONT.match(text)
    # Redacted whole, since a key or a private passage may reach over a heading.
    body = redact(text[found.end() :] if found else text)
    note = MarkdownNote(path, body, datetime.fromtimestamp(status.st_mtime, UTC))
    try:
        note.front = parse_yaml(found[1], first_line=2) if found else {}
        if expiry := note.word("forget_after"):
            note.forget_after = parse_time(expiry).date().isoformat()
    except UserError as error:
        note.fault = f"{path}: broken front matter: {error} (the text was read)"
    return note


def parse_yaml(text: str, first_line: int = 1) -> dict[str, Any]:
    """Every plain value stays text, so that `no` and `1.10` mean what they say."""
    import yaml

    try:
        fields = yaml.load(text, yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + first_line}" if mark else ""
        raise UserError(f"not valid YAML{where}; correct it") from None
    if not isinstance(fields, dict):
        raise UserError("not keys with values; correct it")
    return {str(key).lower(): value for key, value in fields.items()}


def memories_of(note: MarkdownNote, origin: str, cited_as: str, project: str) -> Iterator[Memory]:
    """One for each section. Its first line cites the file and the heading."""
    seen = Counter[tuple[str, ...]]()
    for headings, text in _sections(note.body):
        for piece in pieces(text):
            seen[headings] += 1
            citation = " > ".join([redact(storable(cited_as)), *headings[-2:]])
            yield Memory(
                text=f"{citation}\n{piece}",
                project=project,
                time=note.time,
                tags=list(dict.fromkeys([origin, *note.tags])),
                metadata=note.metadata | {"heading": " > ".join(headings)},
                source=source_of(origin, note.path, *headings, seen[headings]),
            )


def pieces(text: str, most: int = _PIECE_CHARS) -> Iterator[str]:
    """Cut at a paragraph, else a line, else a word. Those that say nothing are left out."""
    start = 0
    while start < len(text):
        end = start + most
        if end < len(text):
            cuts = (text.rfind(gap, start + most // 2, end) for gap in ("\n\n", "\n", " "))
            end = next((cut for cut in cuts if cut > 0), end)
        if re.search(r"\w", text[start:end].replace(MASK, "")):
            yield text[start:end].strip()
        start = end


def _sections(body: str) -> Iterator[tuple[tuple[str, ...], str]]:
    lines, tokens = body.split("\n"), _parser().parse(body)
    above: dict[str, str] = {}  # by h1, h2 and so on
    start = 0
    for at, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            yield tuple(above.values()), "\n".join(lines[start : token.map[0]])
            above = {tag: title for tag, title in above.items() if tag < token.tag}
            title, start = " ".join(tokens[at + 1].content.split()), token.map[1]
            if len(title) > _HEADING_CHARS:  # a paragraph with a rule below it
                start = token.map[0]
            above[token.tag] = title[:_HEADING_CHARS]
    yield tuple(above.values()), "\n".join(lines[start:])


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").disable("inline")
