"""A file's sketch: a few of its lines' hashes, enough to tell later that it has changed a lot.

It reads "LINES:HASHES", with four hex digits for each hash. "0:" stands for a file that was there
but was not read, and "" for one that was not there.
"""

import zlib
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from claude_hooks.client.common.files import file_stamp
from claude_hooks.providers.lazy_numpy import NDArray, dtypes, np

MOST_FILES = 5
_SAMPLED_LINES = 16
_LARGEST_FILE = 1 << 20
_HUGE_GROWTH = 5
_FEW_LINES = 40  # a stub that has been filled in is no surprise


class LineHashes(Struct, frozen=True):
    """The hashes of a file's distinct lines, ascending. Indentation does not count."""

    hashes: NDArray[dtypes.uint16]

    @classmethod
    def of(cls, content: bytes) -> "LineHashes":
        lines = filter(None, map(bytes.strip, content.splitlines()))
        return cls(np.array(sorted({zlib.crc32(line) & 0xFFFF for line in lines}), np.uint16))

    def sketch(self) -> str:
        sample = self.hashes[:_SAMPLED_LINES].astype(">u2")
        return f"{len(self.hashes)}:{sample.tobytes().hex()}"

    def differ_much_from(self, sketch: str) -> bool:
        count, _, digits = sketch.partition(":")
        try:
            sample, before = np.frombuffer(bytes.fromhex(digits), ">u2"), int(count)
        except ValueError:  # an import may hold anything
            return False
        remaining = len(set(sample.tolist()).intersection(self.hashes.tolist()))
        grown = len(self.hashes) > _HUGE_GROWTH * max(before, _FEW_LINES)
        return bool(before) and (grown or 2 * remaining < len(sample))


def of_files(folder: str, files: list[str]) -> dict[str, str]:
    """Only of those inside the project: others come and go for their own reasons."""
    sketches = {}
    for name in list(filter(is_inside, files))[:MOST_FILES]:
        lines = lines_now(path := Path(folder, name))
        sketches[name] = lines.sketch() if lines else "0:" if is_there(path) else ""
    return sketches


def is_inside(name: str) -> bool:
    return (
        not (name.startswith("~") or Path(name).anchor or ".." in Path(name).parts)
        and name.isprintable()
    )


def is_there(path: Path) -> bool:
    return file_stamp(path) is not None


def lines_now(path: Path) -> LineHashes | None:
    """None unless it is a readable file of a moderate size."""
    stamp = file_stamp(path)
    return _lines(path, stamp) if stamp and stamp.size <= _LARGEST_FILE else None


@lru_cache(256)
def _lines(path: Path, _stamp: object) -> LineHashes | None:
    try:
        return LineHashes.of(path.read_bytes()) if path.is_file() else None
    except OSError:
        return None
