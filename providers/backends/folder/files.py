"""The folder's files as bytes. Every function blocks, for ever if the drive hangs."""

import os
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from claude_hooks.providers.errors import UnreachableError

SUBFOLDER = "claude-hooks-memory"
FULL_BYTES = 256 * 1024  # a file is read, and carried, again whenever it changes

_ATTRIBUTES = ".gitattributes"
# git's merge tools and rclone mark a conflict copy after its extension, and the others before.
_ENDING = r"\.jsonl(?:\.orig|\.conflict\d*)?"
_NAME = re.compile(rf"(?P<machine>.+?-[0-9a-f]{{8}})\.\d{{4,}}(?P<rest>.*{_ENDING})")


def prepare(folder: Path) -> None:
    """Its own folder must exist, since one that is missing may be a drive that is not mounted."""
    with suppress(FileExistsError):
        folder.mkdir()
        _share_like_parent(folder, 0o2777)
    if not (attributes := folder / _ATTRIBUTES).exists():
        # Where two machines have changed one file, git then keeps the lines of both.
        attributes.write_bytes(b"*.jsonl merge=union\n")
        _share_like_parent(attributes, 0o666)


def is_prepared(folder: Path) -> bool:
    """Whether it is one that `prepare` made. Some carriers leave out a name with a dot first."""
    return folder.name == SUBFOLDER and any(
        machine_of(name) or (name == _ATTRIBUTES and b"*.jsonl" in (folder / name).read_bytes())
        for name in os.listdir(folder)
    )


def stamps(folder: Path) -> dict[str, str]:
    """By name, something that changes whenever the file does."""
    entries, found = [], {}
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as listing:
        entries = [one for one in listing if _is_ours(one)]
    if not entries:
        raise UnreachableError(f"{folder} is missing or empty")
    for entry in entries:
        with suppress(FileNotFoundError):
            if entry.name != _ATTRIBUTES:
                found[entry.name] = stamp_of(Path(entry.path))
    return found


def stamp_of(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def name_of(machine: str, number: int) -> str:
    return f"{machine}.{number:04}.jsonl"


def machine_of(name: str) -> str:
    return found["machine"] if (found := _NAME.fullmatch(name)) else ""


def is_conflict_copy(name: str) -> bool:
    return not (found := _NAME.fullmatch(name)) or found["rest"] != ".jsonl"


def _is_log(name: str) -> bool:
    """Names with a dot first are the carriers' unfinished files. A time may have a narrow space."""
    is_plain = all(one.isprintable() or unicodedata.category(one) == "Zs" for one in name)
    return is_plain and bool(re.fullmatch(rf"[^.].*{_ENDING}", name))


def read(path: Path, start: int, length: int) -> bytes:
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(start)
        return file.read(length)
    return b""


def append(path: Path, lines: Sequence[bytes]) -> None:
    with path.open("a+b") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 1, 0))
        after_torn_line = b"" if file.read(1) in (b"", b"\n") else b"\n"
        file.write(after_torn_line + b"".join(line + b"\n" for line in lines))
        file.flush()
        os.fsync(file.fileno())
    if not size:
        _share_like_parent(path, 0o666)


def overwrite(path: Path, start: int, old: bytes, new: bytes) -> None:
    """In place and to the same length, so that nothing that its owner appends can be lost."""
    with path.open("r+b") as file:
        file.seek(start)
        if file.read(len(old)) == old:
            file.seek(start)
            file.write(new.ljust(len(old)))
            file.flush()
            os.fsync(file.fileno())


def rewrite(path: Path, data: bytes) -> None:
    """Only for this machine's own files."""
    temporary = path.with_name(f".{machine_of(path.name)}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        _share_like_parent(temporary, 0o666)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def remove_unfinished(folder: Path, machine: str) -> None:
    """What a crash during `rewrite` has left would keep text that is forgotten later."""
    (folder / f".{machine}.tmp").unlink(missing_ok=True)


def _is_ours(entry: os.DirEntry[str]) -> bool:
    """A link could lead anywhere."""
    is_named = _is_log(entry.name) or entry.name == _ATTRIBUTES
    return is_named and not (entry.is_symlink() or entry.is_dir())


def _share_like_parent(path: Path, bits: int) -> None:
    """Whoever may use the folder may use its files. Some drives have no modes."""
    with suppress(OSError):
        path.chmod(path.parent.stat().st_mode & bits)
