"""Reading text as people save it, writing files whole or not at all, and telling one changed."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .errors import UserError


def read_text(path: Path, errors: str = "strict") -> str:
    """The file's text with plain newlines, whatever its byte order mark or line endings."""
    data = path.read_bytes()
    try:
        return decoded(data, errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: not UTF-8 text", "save the file as UTF-8") from None


def decoded(data: bytes, errors: str) -> str:
    text = data.decode(json.detect_encoding(data), errors)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(path: Path, data: bytes, *, sync: bool = True) -> None:
    """Writes through a symlink and keeps the file's mode. A new file is private."""
    target = path.resolve()
    temporary = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        if target.exists():
            temporary.chmod(target.stat().st_mode & 0o7777)
        _replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def _replace(source: Path, target: Path) -> None:
    """Windows refuses while another process reads the target, which is seldom for long."""
    for _ in range(20 if os.name == "nt" else 0):
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(0.02)
    source.replace(target)


class FileStamp(NamedTuple):
    """Changes whenever the file does."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    def __str__(self) -> str:
        """As it is stored."""
        return f"{self.inode} {self.size} {self.modified_ns} {self.changed_ns}"


def file_stamp(path: str | Path, *, follow_links: bool = True) -> FileStamp | None:
    """None while the file is missing."""
    try:
        status = os.stat(path, follow_symlinks=follow_links)
    except (OSError, ValueError):
        return None
    return FileStamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def is_same_file(path: Path, descriptor: int) -> bool:
    """Not once the open file has been deleted or replaced."""
    stamp = file_stamp(path)
    return stamp is not None and stamp.inode == os.fstat(descriptor).st_ino
