"""Reading text as people save it, and writing files whole or not at all."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

from .errors import UserError


def read_text(path: Path, errors: str = "strict") -> str:
    """The file's text with plain newlines, whatever its byte order mark or line endings."""
    data = path.read_bytes()
    try:
        text = data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None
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


def fingerprint(path: Path) -> tuple[int, int, int] | None:
    """Changes whenever the file does; None while it is missing."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns + status.st_mtime_ns, status.st_size
