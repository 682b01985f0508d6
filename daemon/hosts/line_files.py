"""What the transcripts that are JSON Lines files have in common. Blocks."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from claude_hooks.client.common.files import FileStamp, file_stamp
from claude_hooks.daemon.hosts.agent import TranscriptFile
from claude_hooks.daemon.hosts.records import Entry, Record
from claude_hooks.daemon.hosts.requests import ApiRequest


class LineFiles:
    """An offset is a number of bytes."""

    def file_of(self, path: str) -> str:
        return path

    def size_of(self, path: str) -> int:
        try:
            return os.stat(path).st_size
        except (OSError, ValueError):
            return 0

    def stamp(self, path: Path) -> FileStamp | None:
        return file_stamp(path)

    def beginning(self, path: Path, offset: int) -> bytes:
        with path.open("rb") as file:
            return file.read(min(offset, 512)) if os.fstat(file.fileno()).st_size >= offset else b""

    def resumes_at(self, path: str, offset: int) -> bool:
        with suppress(FileNotFoundError), open(path, "rb") as file:
            file.seek(max(offset - 1, 0))
            return offset == 0 or b"\n" in file.read(2)
        return False


def described(paths: Iterable[Path], session_of: Callable[[str], str]) -> Iterator[TranscriptFile]:
    for path in paths:
        with suppress(FileNotFoundError):
            real, status = str(path.resolve()), path.stat()
            yield TranscriptFile(real, session_of(real), status.st_size, status.st_mtime)


def lines_from(path: str | Path, offset: int) -> Iterator[bytes]:
    if os.path.isfile(path):
        with open(path, "rb") as file:
            file.seek(offset)
            yield from file


def entries_in(
    lines: Iterable[bytes], offset: int, read: Callable[[bytes], Iterable[Record]]
) -> Iterator[Entry]:
    """`read` raises ValueError."""
    for line in lines:
        start, offset = offset, offset + len(line)
        try:
            yield Entry(list(read(line)), start, offset)
        except ValueError:
            if not line.endswith(b"\n"):
                return  # it is still being written
            yield Entry(None, start, offset)


def requests_in(
    lines: Iterable[bytes],
    offset: int,
    read: Callable[[bytes], list[ApiRequest] | ApiRequest | None],
) -> Iterator[tuple[ApiRequest | bool, int]]:
    for line in lines:
        offset += len(line)
        try:
            found = (read(line) if line.strip() else None) or True
            for one in found if isinstance(found, list) else [found]:
                yield one, offset
        except ValueError:
            if not line.endswith(b"\n"):
                return
            yield False, offset
