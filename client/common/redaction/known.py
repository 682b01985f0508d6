"""Secrets that were met once, remembered as hashes so that they are masked where they come back.

A hash cannot be searched for, so each record also holds the secret's length and a short hash of
its opening. A search hashes every place as an opening, and checks in full only where one is known.

The file is a stored format: `_HEADER`, the key, and then records, oldest first. The daemon and
the shims append to it under a lock, and each reads what the others added before it searches.
"""

import os
import struct
import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2s
from pathlib import Path
from typing import NamedTuple

from ... import system
from ..files import FileStamp, file_stamp, write_atomically
from .spans import Span, regex

SHORTEST = 4
LONGEST = 200  # a longer secret is known by this much of its beginning
SHELF_SIZE = 10_000

# Secrets are shelved by how many came in the same text, and a full shelf drops its own oldest.
# So a dump of test data cannot push out a `.env`, nor either of them a password from a prompt.
_MOST_IN_ONE_TEXT = (8, 256)
_NAMED = len(_MOST_IN_ONE_TEXT) + 1  # the shelf of those that the user has named, and no others
_SHELVES = _NAMED + 1

_HEADER = b"claude-hooks known secrets 1\n"
_KEY_BYTES = 16
_RECORD = struct.Struct("<BHB4s")  # the shelf, then a `_Hashed`
_MOST_RECORDS = 4 * SHELF_SIZE  # the file is then written again, without those that were dropped
_LOCK_SECONDS = 0.2
_WHOLE_WORD_BELOW = 8  # characters: a PIN is not masked inside a longer number

# A word may also start after \n, an option's letter, %20 or a terminal's colour code.
_WORD_START = r"(?<![A-Za-z0-9])|(?<=[\\-][A-Za-z])|(?<=%[0-9A-F]{2})|(?<=[0-9]m)"
_REST = r"[\w+/=.~-]+"


class _Hashed(NamedTuple):
    opening: int
    length: int
    digest: bytes


def _low_bytes(text: str) -> bytes:
    """One for each character, so that any four characters can be read as one number."""
    return text.encode("utf-32-le", "surrogatepass")[::4]


class _Index:
    """Hashes under one key. One thread may add to it while others search."""

    def __init__(self, key: bytes) -> None:
        self.key = key
        self.shelves: list[dict[_Hashed, None]] = [{} for _ in range(_SHELVES)]
        self._lengths: dict[int, frozenset[int]] = {}
        # An opening's hash is a remainder, since every place in a text must be hashed.
        self._divisor = 60_001 + 2 * key[0]

    def hashed(self, secret: str) -> _Hashed:
        opening = int.from_bytes(_low_bytes(secret[:SHORTEST]), sys.byteorder) % self._divisor
        return _Hashed(opening, len(secret), self._digest(secret))

    def add(self, hashed: _Hashed, shelf_number: int) -> None:
        shelf = self.shelves[shelf_number]
        shelf.pop(hashed, None)
        shelf[hashed] = None
        if len(shelf) > SHELF_SIZE:
            del shelf[next(iter(shelf))]
        lengths = self._lengths.get(hashed.opening, frozenset())
        if hashed.length not in lengths:
            self._lengths[hashed.opening] = lengths | {hashed.length}

    def find(self, text: str, only_named: bool) -> Iterator[Span]:
        if not (self.shelves[_NAMED] if only_named else self._lengths):
            return
        covered = 0
        for start, opening in sorted(self._known_openings(text)):
            for length in self._lengths[opening]:
                span = Span(start, start + length)
                is_new = covered < span.end <= len(text)
                if is_new and self._is_secret(text, span, opening, only_named):
                    covered = _end_of_secret(text, span)
                    yield Span(start, covered)

    def _known_openings(self, text: str) -> Iterator[tuple[int, int]]:
        data, known, divisor = memoryview(_low_bytes(text)), self._lengths, self._divisor
        for offset in range(min(SHORTEST, len(data))):
            count = (len(data) - offset) // SHORTEST
            numbers = data[offset : offset + count * SHORTEST].cast("I")
            for place in [at for at, number in enumerate(numbers) if number % divisor in known]:
                yield offset + place * SHORTEST, numbers[place] % divisor

    def _is_secret(self, text: str, span: Span, opening: int, only_named: bool) -> bool:
        candidate = text[span.start : span.end]
        hashed = (opening, len(candidate), self._digest(candidate))
        if hashed in self.shelves[_NAMED]:
            return True  # within a longer word too, as in what was stored before
        if only_named or not any(hashed in shelf for shelf in self.shelves):
            return False
        if len(candidate) < _WHOLE_WORD_BELOW or candidate.replace(" ", "").isalpha():
            starts_a_word = not candidate.isascii() or regex(_WORD_START).match(text, span.start)
            if not starts_a_word or regex("[A-Za-z0-9]{2}").match(text, span.end - 1):
                return False
        return True

    def _digest(self, text: str) -> bytes:
        return blake2s(text.encode("utf-8", "surrogatepass"), key=self.key, digest_size=4).digest()


def _end_of_secret(text: str, span: Span) -> int:
    if span.end - span.start == LONGEST and (rest := regex(_REST).match(text, span.end)):
        return rest.end()
    return span.end


class KnownSecrets:
    """Safe to use from any thread. Without a file, it remembers for the life of the process."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._index = _Index(os.urandom(_KEY_BYTES))
        self._unsaved: dict[str, int] = {}  # with their shelves; in clear, as the key may change
        self._file_seen: FileStamp | None = None
        self._records_read = b""
        self._file_is_valid = False

    def find(self, text: str, *, only_named: bool = False) -> Iterator[Span]:
        return self._present_index().find(text, only_named)

    def has_named(self) -> bool:
        return bool(self._present_index().shelves[_NAMED])

    def add(self, secrets: Collection[str], *, are_named: bool = False) -> None:
        """`secrets` are those of one text. If they cannot be written now, a later `save` does."""
        if not secrets:
            return
        if are_named:
            self._present_index()  # the file may have been deleted since it was last named
        shelf = _NAMED if are_named else sum(len(secrets) > most for most in _MOST_IN_ONE_TEXT)
        for secret in map(str.strip, list(secrets)[-SHELF_SIZE:]):
            if len(secret) >= SHORTEST:
                with self._lock:
                    self._add(secret[:LONGEST], shelf)
        with suppress(OSError):
            self.save()

    def save(self) -> None:
        """Writes what is not on disk yet, or raises OSError."""
        if not (self._path and self._unsaved):
            return
        with _file_lock(self._path.with_suffix(".lock")), self._lock:
            self._read(self._path)
            records = b"".join(
                _RECORD.pack(shelf, *self._index.hashed(secret))
                for secret, shelf in self._unsaved.items()
            )
            size = len(self._records_read) + len(records)
            if self._file_is_valid and size <= _MOST_RECORDS * _RECORD.size:
                self._append(self._path, records)
            else:
                self._rewrite(self._path)
            self._unsaved.clear()

    def _present_index(self) -> _Index:
        if self._path and file_stamp(self._path) != self._file_seen:
            with self._lock, suppress(OSError):  # `save` reports a file that cannot be read
                self._read(self._path)
        return self._index

    def _add(self, secret: str, shelf: int) -> None:
        hashed = self._index.hashed(secret)
        held = self._index.shelves[shelf]
        # One that is met again moves to the back of the queue, which matters on a filling shelf.
        if hashed in held and len(held) < SHELF_SIZE // 2:
            return
        self._index.add(hashed, shelf)
        if self._path and len(self._unsaved) < _MOST_RECORDS:
            self._unsaved[secret] = _NAMED if self._unsaved.get(secret) == _NAMED else shelf

    def _read(self, path: Path) -> None:
        """Follows the file. Deleting it is how a user makes every secret unknown again."""
        seen = file_stamp(path)
        if seen == self._file_seen:
            return
        content = path.read_bytes() if seen else b""
        key_end = len(_HEADER) + _KEY_BYTES
        self._file_is_valid = content.startswith(_HEADER) and len(content) >= key_end
        if self._file_is_valid:
            key, records = content[len(_HEADER) : key_end], content[key_end:]
            records = records[: len(records) - len(records) % _RECORD.size]
        elif seen:  # damaged: the next `save` replaces it with what this process knows
            self._file_seen = seen
            return
        else:
            key, records = os.urandom(_KEY_BYTES), b""
        only_grew = key == self._index.key and records.startswith(self._records_read)
        index = self._index if only_grew else _Index(key)
        news = records[len(self._records_read) :] if only_grew else records
        for shelf, *hashed in _RECORD.iter_unpack(news):
            index.add(_Hashed(*hashed), shelf % _SHELVES)
        for secret, shelf in self._unsaved.items():
            index.add(index.hashed(secret), shelf)
        self._index, self._records_read, self._file_seen = index, records, seen

    def _append(self, path: Path, records: bytes) -> None:
        with path.open("r+b") as file:
            # Over any part of a record that a full disk left at the end.
            file.seek(len(_HEADER) + _KEY_BYTES + len(self._records_read))
            file.write(records)
        self._records_read += records
        self._file_seen = file_stamp(path)

    def _rewrite(self, path: Path) -> None:
        records = b"".join(
            _RECORD.pack(number, *hashed)
            for number, shelf in enumerate(self._index.shelves)
            for hashed in shelf
        )
        write_atomically(path, _HEADER + self._index.key + records, sync=False)
        self._records_read, self._file_seen = records, file_stamp(path)
        self._file_is_valid = True


@contextmanager
def _file_lock(path: Path) -> Iterator[None]:
    deadline = time.monotonic() + _LOCK_SECONDS
    while (descriptor := system.take_lock(path)) is None:
        if time.monotonic() > deadline:
            raise BlockingIOError(f"another process holds {path}")
        time.sleep(0.002)
    try:
        yield
    finally:
        os.close(descriptor)
