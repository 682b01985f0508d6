"""Telling a folder from another that is made later at its path, and knowing it again when moved."""

import os
import struct
import sys
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

_AT_FDCWD, _STATX_BTIME = -100, 0x800
_STATX_BYTES, _BTIME_OFFSET = 256, 80


class FolderStamp(NamedTuple):
    """An inode alone will not do, since a new folder often gets the deleted one's."""

    nanoseconds: int  # 0 where the file system keeps no time of creation
    inode: str  # as text, since it can be too large for SQLite

    def is_after(self, seconds: float) -> bool:
        return self.nanoseconds > seconds * 1e9


def birth_of(path: str | Path) -> FolderStamp | None:
    """None if nothing is there."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    if sys.platform == "linux":
        nanoseconds = _linux_birth(path)
    elif sys.platform == "win32":
        nanoseconds = getattr(status, "st_birthtime_ns", status.st_ctime_ns)
    else:
        nanoseconds = int(getattr(status, "st_birthtime", 0) * 1e9)
    return FolderStamp(max(nanoseconds, 0), str(status.st_ino))


def _linux_birth(path: str | Path) -> int:
    import ctypes

    statx, answer = _statx(), ctypes.create_string_buffer(_STATX_BYTES)
    if statx is None or statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, answer):
        return 0
    (fields_given,) = struct.unpack_from("I", answer)
    seconds, nanoseconds = struct.unpack_from("qI", answer, _BTIME_OFFSET)
    return int(seconds * 10**9 + nanoseconds) if fields_given & _STATX_BTIME else 0


@cache
def _statx() -> Any:
    """Python's `os.stat` does not give the time of creation on Linux."""
    import ctypes

    return getattr(ctypes.CDLL(None), "statx", None)
