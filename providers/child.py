"""A child process that cannot outlive us."""

import asyncio
import os
import re
import sys
from collections import deque
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE

from . import tether

_TELLING = re.compile(r"error|fail|cannot|couldn't|invalid|denied|not found|no such", re.I)


class Child:
    def __init__(self, process: asyncio.subprocess.Process, pipe: int) -> None:
        self._process = process
        self._pipe: int | None = pipe
        self._said: deque[bytes] = deque(maxlen=8)
        self.ended = asyncio.create_task(self._watch())

    @classmethod
    async def start(
        cls, command: Sequence[str], env: Mapping[str, str], cwd: Path, *, talks: bool = False
    ) -> "Child":
        """With `talks`, it can be written to and read."""
        theirs, ours = os.pipe()
        try:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-S", tether.__file__, str(theirs), *command),
                stdin=PIPE if talks else DEVNULL,
                stdout=PIPE if talks else DEVNULL,
                stderr=PIPE,
                env=dict(env),
                cwd=cwd,
                pass_fds=[theirs],
                start_new_session=True,
            )
        except BaseException:
            os.close(ours)
            raise
        finally:
            os.close(theirs)
        return cls(process, ours)

    def write(self, data: bytes, *, last: bool = False) -> None:
        assert self._process.stdin
        if not self._process.stdin.is_closing():
            self._process.stdin.write(data)
            if last:
                self._process.stdin.close()

    async def output(self) -> AsyncIterator[bytes]:
        assert self._process.stdout
        while chunk := await self._process.stdout.read(1 << 16):
            yield chunk

    @property
    def last_words(self) -> str:
        """How it ended, with the line of its stderr that most likely says why."""
        said = b"".join(self._said)[-8192:].decode(errors="replace").strip().splitlines()
        telling = [line for line in said if _TELLING.search(line) and "exiting" not in line]
        line = (telling or said or ["it left no message"])[-1].strip()[:200]
        return f"exit status {self._process.returncode}: {line}"

    async def stop(self) -> None:
        self._release()
        # Bounded, since a grandchild in a session of its own can hold stderr open.
        await asyncio.wait([self.ended], timeout=tether.GRACE_SECONDS + 1)

    def _release(self) -> None:
        if self._pipe is not None:
            os.close(self._pipe)
            self._pipe = None

    async def _watch(self) -> None:
        assert self._process.stderr
        try:
            while chunk := await self._process.stderr.read(8192):
                self._said.append(chunk)
            await self._process.wait()
        finally:
            self._release()
