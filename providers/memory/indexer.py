"""Writing the keyword index. A removed memory's words leave it at once, at a cost for each word."""

import json
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any

import apsw

from claude_hooks.providers.memory.terms import terms
from claude_hooks.providers.memory.text import plain, title

_EXTRA_TITLE_COPIES = 2
_REINDEXED_AT_ONCE = 5000
_INSERT = "INSERT INTO keywords (rowid, tokens) VALUES (?, ?)"
_DELETE = "INSERT INTO keywords (keywords, rowid, tokens) VALUES ('delete', ?, ?)"
_MERGE = "INSERT INTO keywords (keywords, rank) VALUES ('merge', 32)"  # pages at most
_SEGMENTS = """WITH RECURSIVE segments (id) AS (SELECT min(segid) FROM keywords_idx UNION ALL
    SELECT (SELECT min(segid) FROM keywords_idx WHERE segid > id) FROM segments WHERE id NOTNULL)
    SELECT id FROM segments WHERE id NOTNULL"""
_HEADINGS_AROUND = """SELECT (SELECT max(term) FROM keywords_idx WHERE segid = ?1 AND term <= ?2),
    (SELECT min(term) FROM keywords_idx WHERE segid = ?1 AND term > ?2)"""


CountedTerms = tuple[list[str], int]


def counted_terms(text: str) -> CountedTerms:
    """As they are indexed, with the text's length in terms."""
    text = plain(text)
    body = terms(text)
    return body + terms(title(text)) * _EXTRA_TITLE_COPIES, len(body)


def checksum(token: str) -> int:
    """No text, so that a forgotten word leaves no trace. A collision only misjudges a weight."""
    data = token.encode()
    return zlib.crc32(data) << 16 | zlib.crc32(data[::-1]) & 0xFFFF


class Indexer:
    """Adds and removes memories within one transaction, which `flush` must end.

    Until then nothing is handed to FTS5, which writes a segment whenever another table changes.
    """

    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection
        self._added: dict[int, str] = {}  # both by row: its tokens
        self._removed: dict[int, str] = {}
        self._cut_otherwise: list[int] = []  # removed rows whose tokens are not known yet

    def add(self, row: int, project: int, found: Sequence[str]) -> None:
        """`found` are from `counted_terms`."""
        self._added[row] = _tokens(found, project)

    def remove(self, row: int, project: int, text: str) -> None:
        if self._added.pop(row, None) is not None:
            return
        tokens = _tokens(counted_terms(text)[0], project)
        stored = self._connection.execute("SELECT checksum FROM indexed WHERE row = ?", (row,)).get
        if stored == zlib.crc32(tokens.encode()):
            self._removed[row] = tokens
        else:  # another version of the stemmer or of Unicode has cut it
            self._cut_otherwise.append(row)

    def flush(self) -> None:
        if self._cut_otherwise:
            self._removed |= self._tokens_held(self._cut_otherwise)
        added, removed = (
            sorted(one.items() - other.items())
            for one, other in ((self._added, self._removed), (self._removed, self._added))
        )
        self._added, self._removed, self._cut_otherwise = {}, {}, []
        if not (added or removed):
            return
        each = self._connection.executemany
        each("DELETE FROM indexed WHERE row = ?", [(row,) for row, _ in removed])
        each("INSERT INTO indexed VALUES (?, ?)", [(r, zlib.crc32(t.encode())) for r, t in added])
        vanished = self._count(added, removed)
        each(_DELETE, removed)
        each(_INSERT, added)
        # A search reads every segment, and by itself FTS5 lets small writes pile up 16 a level.
        self._connection.execute(_MERGE)
        if vanished and any(map(self._is_unused, self._headings_from(vanished))):
            self.compact()

    def compact(self) -> None:
        """Rewrites the index in one piece: quicker to read, and with new headings."""
        filler = 0, "filler"  # FTS5 leaves a single segment as it is
        self._connection.execute(_INSERT, filler)
        self._connection.execute("INSERT INTO keywords (keywords) VALUES ('optimize')")
        self._connection.execute(_DELETE, filler)

    def _tokens_held(self, rows: list[int]) -> dict[int, str]:
        """FTS5 must be told exactly what it holds, and only reading the whole index shows that."""
        query = """SELECT doc, group_concat(term, ' ' ORDER BY offset) FROM postings
            WHERE doc IN (SELECT value FROM json_each(?)) GROUP BY doc"""
        return dict.fromkeys(rows, "") | dict(self._connection.execute(query, [json.dumps(rows)]))

    def _count(self, added: list[tuple[int, str]], removed: list[tuple[int, str]]) -> list[str]:
        """Returns the tokens that no memory holds any more."""
        changes = Counter(chain.from_iterable(set(tokens.split()) for _, tokens in added))
        changes.subtract(chain.from_iterable(set(tokens.split()) for _, tokens in removed))
        by_checksum: Counter[int] = Counter()
        for token, count in changes.items():
            by_checksum[checksum(token)] += count
        self._connection.execute(
            """INSERT INTO term_counts SELECT key, value FROM json_each(?) WHERE value
            ON CONFLICT DO UPDATE SET memories = memories + excluded.memories""",
            (json.dumps(by_checksum, sort_keys=True),),
        )
        fewer = {checksum(token): token for token, count in changes.items() if count < 0}
        unused = """DELETE FROM term_counts WHERE memories <= 0
            AND checksum IN (SELECT value FROM json_each(?)) RETURNING checksum"""
        return [fewer[one] for (one,) in self._connection.execute(unused, [json.dumps([*fewer])])]

    def _headings_from(self, tokens: Collection[str]) -> Iterator[bytes]:
        """What pages' headings give away of these tokens, which deleting does not erase.

        A heading is what the tokens on either side of a page's edge share, and one more byte. That
        byte tells nothing, unless it completes the word.
        """
        segments = [segment for (segment,) in self._connection.execute(_SEGMENTS)]
        for token in tokens:
            key = b"0" + token.encode()  # as FTS5 marks a token of its main index
            word = key.rpartition(b"_")[0]
            for segment in segments:
                around = self._connection.execute(_HEADINGS_AROUND, (segment, key)).get
                for heading in filter(None, around):
                    if heading == word:
                        yield heading[1:]
                    elif key.startswith(heading[:-1]):
                        yield heading[1:-1]

    def _is_unused(self, start: bytes) -> bool:
        """Whether no token begins so."""
        query = "SELECT term FROM postings WHERE term >= ? LIMIT 1"
        text = start.decode(errors="ignore")  # it may end within a character
        following = self._connection.execute(query, (text,)).get
        return bool(text) and not (following or "").startswith(text)


def index_anew(connection: apsw.Connection) -> None:
    """A migration."""
    indexer, last = Indexer(connection), 0
    query = """SELECT row, project, text FROM memories JOIN contents USING (row)
        WHERE row > ? ORDER BY row LIMIT ?"""

    def next_page() -> list[Any]:
        return connection.execute(query, (last, _REINDEXED_AT_ONCE)).fetchall()

    while page := next_page():
        for row, project, text in page:
            indexer.add(row, project, counted_terms(text)[0])
        indexer.flush()
        last = page[-1][0]
    indexer.compact()


def _tokens(found: Sequence[str], project: int) -> str:
    return f"_{project} ".join([*found, ""]).rstrip()
