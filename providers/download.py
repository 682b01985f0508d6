"""Downloading a large file, resuming where an earlier try stopped."""

import asyncio
import hashlib
import os
import sys
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import BinaryIO

from claude_hooks.providers.errors import RefusedError, UnreachableError
from claude_hooks.providers.http import Http

Progress = Callable[[int, int | None], Awaitable[None]]

_TRIES_WITHOUT_GAIN = 3
_STALL_SECONDS = 60
_FAR_BEYOND = 1 << 40  # Windows locks bytes, even against our own writes
_START_OVER = 416  # the range does not fit the file that is there now
_REPORT_BYTES = 1 << 20


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


async def download(
    url: str, partial: Path, on_progress: Progress, env: Mapping[str, str] = os.environ
) -> None:
    """Completes `partial`. The caller checks it, and only then gives it its name."""
    client, failures = Http(url, {"Accept-Encoding": "identity"}), 0
    client.env = env
    edition = edition_of(partial)
    with _locked(partial) as file:
        try:
            while True:
                before = file.tell()
                try:
                    return await _continue(client, file, edition, on_progress)
                except (UnreachableError, TimeoutError) as error:
                    failures = 0 if file.tell() > before else failures + 1
                    if failures >= _TRIES_WITHOUT_GAIN:
                        raise UnreachableError(str(error) or f"{client.place} stalled") from None
                    await asyncio.sleep(min(getattr(error, "retry_after", 0) or failures / 2, 60))
        finally:
            await client.aclose()


def edition_of(partial: Path) -> Path:
    """Holds the server's mark of the file, so that parts of two editions are never joined."""
    return partial.with_name(f"{partial.name}.edition")


def _locked(partial: Path) -> BinaryIO:
    partial.parent.mkdir(parents=True, exist_ok=True)
    file = partial.open("ab")
    try:
        if sys.platform == "win32":
            import msvcrt

            file.seek(_FAR_BEYOND)
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            file.seek(0, 2)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        file.close()
        raise RefusedError("another command is downloading it") from None
    return file


async def _continue(client: Http, file: BinaryIO, edition: Path, on_progress: Progress) -> None:
    have = file.tell()
    # From the last byte that is here, so that a complete file is no invalid range.
    start = max(have - 1, 0)
    headers = {"Range": f"bytes={start}-"} if have else {}
    try:
        async with (
            asyncio.timeout(_STALL_SECONDS) as stall,
            client.open("GET", headers=headers, anywhere=True) as response,
        ):
            resumed = response.headers.get("Content-Range", "").startswith(f"bytes {start}-")
            start = reported = file.seek(file.truncate(start if resumed else 0))
            total = response.content_length and start + response.content_length
            mark = response.headers.get("ETag") or response.headers.get("Last-Modified")
            if not _is_same_edition(edition, f"{total} {mark}") and start:
                raise RefusedError("the file has changed", _START_OVER)
            async for chunk in response.content.iter_any():
                stall.reschedule(asyncio.get_running_loop().time() + _STALL_SECONDS)
                file.write(chunk)
                if file.tell() - reported >= _REPORT_BYTES:
                    await on_progress(reported := file.tell(), total)
    except RefusedError as error:
        if error.status != _START_OVER or not have:
            raise
        file.seek(file.truncate(0))
        await _continue(client, file, edition, on_progress)


def _is_same_edition(edition: Path, mark: str) -> bool:
    earlier = edition.read_text() if edition.exists() else mark
    edition.write_text(mark)
    return earlier == mark
