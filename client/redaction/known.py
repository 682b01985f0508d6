"""Secrets that were met once, remembered as hashes so that they are masked where they come back.

A hash cannot be searched for, so each record also holds the secret's length and a short hash of
its opening. A search hashes the opening of each word, and checks in full only where one is known.

The file is a stored format: `_HEADER`, the key, and then records, oldest first. The daemon and
the shims append to it under a lock, and each reads what the others added before it searches.
"""

import os
import struct
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from hashlib import blake2s
from pathlib import Path
from typing import NamedTuple

from .. import system
from ..files import fingerprint, write_atomically
from .spans import Span, regex

SHORTEST = 4
LONGEST = 200  # a longer secret is known by this much of its beginning
SHELF_SIZE = 10_000

# Secrets are shelved by how many came in the same text, and a full shelf drops its own oldest.
# So a dump of test data cannot push out a `.env`, nor either of them a password from a prompt.
_MOST_IN_ONE_TEXT = (8, 256)
_SHELVES = len(_MOST_IN_ONE_TEXT) + 1

_HEADER = b"claude-hooks known secrets 1\n"
_KEY_BYTES = 16
_RECORD = struct.Struct("B2sB4s")  # the shelf, then a `_Hashed`
_MOST_RECORDS = 4 * SHELF_SIZE  # the file is then written again, without those that were dropped
_LOCK_SECONDS = 0.2
_WHOLE_WORD_BELOW = 8  # characters: a PIN is not masked inside a longer number

# A secret may start wherever one of these pieces does.
_OPENING = rf"""(?sx)(?=(\S.{{{SHORTEST - 1}}}))
    (?: (?<=[\\-])[A-Za-z]          # the letter of \n, or of an option such as -p
      | (?<=%)[0-9A-Fa-f]{{2}}      # an escape in a URL
      | (?<=[\[;])[0-9]{{1,3}}m     # the end of a terminal's colour code
      | [A-Za-z0-9]+
      | . )"""


class _Hashed(NamedTuple):
    opening: bytes
    length: int
    digest: bytes


def _hash(key: bytes, size: int, text: str) -> bytes:
    return blake2s(text.encode("utf-8", "surrogatepass"), key=key, digest_size=size).digest()


class _Index:
    """Hashes under one key. One thread may add to it while others search."""

    def __init__(self, key: bytes) -> None:
        self.key = key
        self.shelves: list[dict[_Hashed, None]] = [{} for _ in range(_SHELVES)]
        self._lengths: dict[bytes, frozenset[int]] = {}
        self._hash_opening = lru_cache(20_000)(partial(_hash, key, 2))

    def hashed(self, secret: str) -> _Hashed:
        opening = self._hash_opening(secret[:SHORTEST])
        return _Hashed(opening, len(secret), _hash(self.key, 4, secret))

    def add(self, hashed: _Hashed, shelf_number: int) -> None:
        shelf = self.shelves[shelf_number]
        shelf.pop(hashed, None)
        shelf[hashed] = None
        if len(shelf) > SHELF_SIZE:
            del shelf[next(iter(shelf))]
        lengths = self._lengths.get(hashed.opening, frozenset())
        if hashed.length not in lengths:
            self._lengths[hashed.opening] = lengths | {hashed.length}

    def find(self, text: str) -> Iterator[Span]:
        if not self._lengths:
            return
        lengths_by_opening = {
            opening: lengths
            for opening in set(regex(_OPENING).findall(text))
            if (lengths := self._lengths.get(self._hash_opening(opening)))
        }
        if not lengths_by_opening:
            return
        covered = 0
        for piece in regex(_OPENING).finditer(text):
            for length in lengths_by_opening.get(piece[1], ()):
                start, end = piece.start(), piece.start() + length
                if covered < end <= len(text) and self._is_secret(text, start, end):
                    if length == LONGEST and (rest := regex(r"[\w+/=.~-]+").match(text, end)):
                        end = rest.end()
                    covered = end
                    yield Span(start, end)

    def _is_secret(self, text: str, start: int, end: int) -> bool:
        if end - start < _WHOLE_WORD_BELOW and regex("[A-Za-z0-9]{2}").match(text, end - 1):
            return False
        hashed = self.hashed(text[start:end])
        return any(hashed in shelf for shelf in self.shelves)


class KnownSecrets:
    """Safe to use from any thread. Without a file, it remembers for the life of the process."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._index = _Index(os.urandom(_KEY_BYTES))
        self._unsaved: dict[str, int] = {}  # with their shelves; in clear, as the key may change
        self._file_seen: tuple[int, int, int] | None = None
        self._records_read = b""
        self._file_is_valid = False

    def find(self, text: str) -> Iterator[Span]:
        if self._path and fingerprint(self._path) != self._file_seen:
            with self._lock, suppress(OSError):  # `save` reports a file that cannot be read
                self._read(self._path)
        return self._index.find(text)

    def add(self, secrets: Collection[str]) -> None:
        """`secrets` are those of one text. If they cannot be written now, a later `save` does."""
        if not secrets:
            return
        shelf = sum(len(secrets) > most for most in _MOST_IN_ONE_TEXT)
        for secret in list(secrets)[-SHELF_SIZE:]:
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

    def _add(self, secret: str, shelf: int) -> None:
        hashed = self._index.hashed(secret)
        held = self._index.shelves[shelf]
        # One that is met again moves to the back of the queue, which matters on a filling shelf.
        if hashed in held and len(held) < SHELF_SIZE // 2:
            return
        self._index.add(hashed, shelf)
        if self._path and len(self._unsaved) < _MOST_RECORDS:
            self._unsaved[secret] = shelf

    def _read(self, path: Path) -> None:
        """Follows the file. Deleting it is how a user makes every secret unknown again."""
        seen = fingerprint(path)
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
        self._file_seen = fingerprint(path)

    def _rewrite(self, path: Path) -> None:
        records = b"".join(
            _RECORD.pack(number, *hashed)
            for number, shelf in enumerate(self._index.shelves)
            for hashed in shelf
        )
        write_atomically(path, _HEADER + self._index.key + records, sync=False)
        self._records_read, self._file_seen = records, fingerprint(path)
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
