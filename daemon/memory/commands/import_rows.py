"""Reading the lines of an import file as people really save them. No I/O."""

import asyncio
import codecs
import io
import json
from collections.abc import AsyncIterator, Iterator
from typing import Any

import msgspec

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.hosts.decoding import decode
from claude_hooks.daemon.memory.store.intake import accepted_text, redacted
from claude_hooks.daemon.memory.text.timestamps import parse_time
from claude_hooks.providers.lazy_numpy import np
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.indexer import CountedTerms, counted_terms
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.text import MAX_PASSAGES
from claude_hooks.providers.memory.vectors import Matrix

MAX_LINE_CHARS = 8 << 20
_BATCH_BYTES, _BATCH_LINES = 4 << 20, 1000
_USABLE_ID = lazy_regex(r"[^\s\[\]\-][^\s\[\]]{0,127}")
_VECTORS = ("embedder", "embedding", "more_embeddings")
_KNOWN = {*Memory.__struct_fields__, *_VECTORS, "score", "stale"}  # `search` adds the last two
_SHOWN = ("title", "summary", "close", "version", "overturned_by")  # by export, search and show
_OTHER_TIMES = ("created_at", "createdat", "timestamp", "date")
MOST_LEFT_OUT = 20
_OURS = ("sketches",)  # hashes, under file names such as secrets.py


class LineSplitter:
    """Splits chunks of a file into numbered lines, whatever its encoding and line endings."""

    def __init__(self) -> None:
        self._decoder: io.IncrementalNewlineDecoder | None = None
        self._pending = ""
        self._number = 0

    def feed(self, chunk: bytes) -> Iterator[tuple[int, str]]:
        """An empty chunk ends the file. Blank lines are left out."""
        if self._decoder is None:
            if chunk.startswith(b"SQLite format 3\0"):
                raise UserError(
                    "that is a database; for a backup, use `claude-hooks memory restore`"
                )
            encoding = json.detect_encoding(chunk)
            # Bytes that are not UTF-8 are kept, so that their line can be named.
            errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
            decoder = codecs.getincrementaldecoder(encoding)(errors)
            self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        lines = (self._pending + self._decoder.decode(chunk, final=not chunk)).split("\n")
        self._pending = lines.pop()[: MAX_LINE_CHARS + 1] if chunk else ""
        for line in lines:
            self._number += 1
            if line.strip("\ufeff\x1a \t\xa0"):
                yield self._number, line


async def lines_in(chunks: AsyncIterator[bytes]) -> AsyncIterator[list[tuple[int, str]]]:
    """In batches, since each transaction has a cost of its own. The first is not held back."""
    splitter, lines, room = LineSplitter(), list[tuple[int, str]](), 0
    async for chunk in chunks:
        lines += await asyncio.to_thread(list, splitter.feed(chunk))
        room -= len(chunk)
        if room <= 0 or len(lines) >= _BATCH_LINES:
            yield lines
            lines, room = [], _BATCH_BYTES
    yield [*lines, *splitter.feed(b"")]


class Parsed(msgspec.Struct):
    embedder: str  # of the vectors that were kept
    rows: list[tuple[Memory, Matrix | None]] = []
    terms_by_text: dict[str, CountedTerms] = {}
    faults: list[tuple[int, str]] = []  # by line number
    left_out: set[str] = set()  # fields


def parse_lines(lines: list[tuple[int, str]], embedder: str, dimensions: int) -> Parsed:
    parsed = Parsed(embedder)
    for number, line in lines:
        try:
            parsed.rows.append(parse_row(line, embedder, dimensions, parsed.left_out))
        except UserError as error:
            parsed.faults.append((number, str(error)))
    parsed.terms_by_text = {memory.text: counted_terms(memory.text) for memory, _ in parsed.rows}
    return parsed


def parse_row(
    line: str, embedder: str, dimensions: int, left_out: set[str]
) -> tuple[Memory, Matrix | None]:
    """Raises UserError. The memory's project is "" if the row names none."""
    row = _fields(line)
    if not isinstance(row.get("text"), str):
        raise UserError('it has no "text"')
    _gather_other_fields(row, left_out)
    matrix = _matrix(row, dimensions) if row.get("embedder") == embedder else None
    text = accepted_text(row.pop("text"))
    for name in ("id", "session"):
        if isinstance(row.get(name), int):
            row[name] = str(row[name])
    if not _USABLE_ID.fullmatch(str(row.get("id"))):
        row.pop("id", None)
    for name in ("tags", "files", "sources", "revises"):
        if isinstance(row.get(name), str):
            row[name] = [part.strip() for part in row[name].split(",") if part.strip()]
    if isinstance(row.get("revises"), list):  # they are ids too
        row["revises"] = [str(one) if isinstance(one, int) else one for one in row["revises"]]
    if isinstance(row.get("kind"), str):
        row["kind"] = row["kind"].strip().lower() or "general"
    fields = {k: v if k in _OURS else redacted(v) for k, v in row.items() if k not in _VECTORS}
    for dated in (fields, *_revisions(fields)):
        for name in {"time", "used"} & dated.keys():
            dated[name] = parse_time(dated[name])
    try:
        # Not strict, since a spreadsheet or a script writes 3 as 3.0 or "3", and true as "true".
        memory = msgspec.convert({"project": ""} | fields | {"text": text}, Memory, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(str(error).replace("$.", "")) from None
    return memory, matrix


def _fields(line: str) -> dict[str, Any]:
    if len(line) > MAX_LINE_CHARS:
        raise UserError("it is over the limit of 8 MiB for one line")
    try:
        data = line.strip("\ufeff\x1a \t\xa0").removesuffix(",").encode()
    except UnicodeEncodeError:
        raise UserError("it is not UTF-8; save the file as UTF-8") from None
    try:
        row = decode(data, dict[str, Any])
    except ValueError as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else error
        raise UserError(f"it is not one JSON object ({cause}); the format is JSON Lines") from None
    return {name.strip().lower(): value for name, value in row.items() if value not in (None, "")}


def _gather_other_fields(row: dict[str, Any], left_out: set[str]) -> None:
    """They become the metadata, unless the row has its own, which is kept as given."""
    for name in _OTHER_TIMES:
        if name in row and "time" not in row:
            row["time"] = row.pop(name)
    is_our_export = "sources" in row and "revises" in row
    if is_our_export:  # its titles come from the texts
        for name in _SHOWN:
            row.pop(name, None)
    others = {name: row.pop(name) for name in list(row) if name not in _KNOWN}
    names_a_turn = str(row.get("source")).startswith(f"{row.get('session', '')}/")
    if "source" in row and not (is_our_export or names_a_turn):
        others["source"] = row.pop("source")
    if "mark" in row and not (isinstance(row["mark"], dict) and "verdict" in row["mark"]):
        others["mark"] = row.pop("mark")
    if not isinstance(row.get("author", ""), str):
        others["author"] = row.pop("author")
    if row.get("metadata"):
        left_out.update(map(redacted, list(others)[: MOST_LEFT_OUT - len(left_out)]))
    elif others:
        row["metadata"] = others


def _revisions(fields: dict[str, Any]) -> list[dict[str, Any]]:
    history = fields.get("history")
    return [one for one in history if isinstance(one, dict)] if isinstance(history, list) else []


def _matrix(row: dict[str, Any], dimensions: int) -> Matrix | None:
    """None for unusable vectors, since the text can simply be embedded again."""
    try:
        matrix = np.array([row["embedding"], *row.get("more_embeddings", ())], np.float32)
    except (KeyError, TypeError, ValueError):
        return None
    if matrix.shape[1:] != (dimensions,) or len(matrix) > MAX_PASSAGES:
        return None
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    if not (np.isfinite(lengths).all() and lengths.all()):
        return None
    return matrix if abs(lengths - 1).max() < 1e-4 else matrix / lengths
