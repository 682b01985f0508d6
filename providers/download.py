"""Downloading a large file, resuming where an earlier try stopped."""

import asyncio
import fcntl
import hashlib
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import BinaryIO

from .errors import RefusedError, UnreachableError
from .http import Http

Progress = Callable[[int, int | None], Awaitable[None]]

_TRIES_WITHOUT_GAIN = 3
_STALL_SECONDS = 60
_REPORT_BYTES = 1 << 20


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


async def download(url: str, partial: Path, on_progress: Progress) -> None:
    """Completes `partial`. The caller checks it, and only then gives it its name."""
    client, failures = Http(url, {"Accept-Encoding": "identity"}), 0
    with _locked(partial) as file:
        try:
            while True:
                before = file.tell()
                try:
                    return await _continue(client, file, on_progress)
                except (UnreachableError, TimeoutError) as error:
                    failures = 0 if file.tell() > before else failures + 1
                    if failures >= _TRIES_WITHOUT_GAIN:
                        raise UnreachableError(str(error) or f"{client.place} stalled") from None
                    await asyncio.sleep(min(getattr(error, "retry_after", 0) or failures / 2, 60))
        finally:
            await client.aclose()


def _locked(partial: Path) -> BinaryIO:
    partial.parent.mkdir(parents=True, exist_ok=True)
    file = partial.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise RefusedError("another command is downloading it") from None
    return file


async def _continue(client: Http, file: BinaryIO, on_progress: Progress) -> None:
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
            async for chunk in response.content.iter_any():
                stall.reschedule(asyncio.get_running_loop().time() + _STALL_SECONDS)
                file.write(chunk)
                if file.tell() - reported >= _REPORT_BYTES:
                    await on_progress(reported := file.tell(), total)
    except RefusedError as error:
        if error.status != 416 or not have:
            raise
        file.seek(file.truncate(0))  # the file there is now shorter than our part of it
        await _continue(client, file, on_progress)
