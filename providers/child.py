"""A child process that cannot outlive us."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from asyncio.subprocess import Process
from collections import deque
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from . import tether
from .errors import RefusedError

_TELLING = re.compile(r"error|fail|cannot|couldn't|invalid|denied|not found|no such", re.I)

if sys.platform == "win32":
    from . import job_object

    _cut = job_object.release

    def _found(program: str) -> str:
        return shutil.which(os.path.expanduser(program)) or program  # such as npx.cmd

    async def _start_tied(command: Sequence[str], options: dict[str, Any]) -> tuple[Process, int]:
        program = _found(command[0])
        try:
            process = await asyncio.create_subprocess_exec(
                program, *command[1:], creationflags=subprocess.CREATE_NO_WINDOW, **options
            )
        except OSError as error:
            raise RefusedError(f"cannot run {program}: {error.strerror}") from None
        return process, job_object.holding(process.pid)

else:
    _cut = os.close

    async def _start_tied(command: Sequence[str], options: dict[str, Any]) -> tuple[Process, int]:
        theirs, ours = os.pipe()
        try:
            words = [sys.executable, "-I", "-S", tether.__file__, str(theirs), *command]
            process = await asyncio.create_subprocess_exec(
                *words, pass_fds=[theirs], start_new_session=True, **options
            )
        except BaseException:
            os.close(ours)
            raise
        finally:
            os.close(theirs)
        return process, ours


class Child:
    def __init__(self, process: Process, tie: int) -> None:
        self._process = process
        self._tie: int | None = tie  # closing it ends the process
        self._said: deque[bytes] = deque(maxlen=8)
        self.ended = asyncio.create_task(self._watch())

    @classmethod
    async def start(
        cls, command: Sequence[str], env: Mapping[str, str], cwd: Path, *, talks: bool = False
    ) -> "Child":
        """With `talks`, it can be written to and read."""
        stdio = PIPE if talks else DEVNULL
        options = {"stdin": stdio, "stdout": stdio, "stderr": PIPE, "env": dict(env), "cwd": cwd}
        return cls(*await _start_tied(command, options))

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
        if self._tie is not None:
            _cut(self._tie)
            self._tie = None

    async def _watch(self) -> None:
        assert self._process.stderr
        try:
            while chunk := await self._process.stderr.read(8192):
                self._said.append(chunk)
            await self._process.wait()
        finally:
            self._release()
