"""A child process that cannot outlive us."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import time
from asyncio.subprocess import Process
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any, ParamSpec, TypeVar

from claude_hooks.providers import tether
from claude_hooks.providers.errors import RefusedError, UnreachableError
from claude_hooks.providers.lazy_regex import lazy_regex

P = ParamSpec("P")
T = TypeVar("T")

_waiting_threads = ThreadPoolExecutor(32, "child")  # each is made when it is first needed
_MOST_OUTPUT = 16 << 20
_QUICK_LOOKS = 10
# Any program may be a child, so its stderr has no structure. This only picks the line to show.
_TELLING = lazy_regex(r"error|fail|cannot|couldn't|invalid|denied|not found|no such", re.I)

if sys.platform == "win32":
    from claude_hooks.providers import job_object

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


async def in_waiting_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For work that waits on a child. Slow ones would take all of asyncio's own few threads."""
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(_waiting_threads, partial(work, *args, **kwargs))


class _BriefProcess(subprocess.Popen[bytes]):
    def wait(self, timeout: float | None = None) -> int:
        """It ends just after its pipes close. With a timeout, Popen sleeps a whole millisecond."""
        for _ in range(_QUICK_LOOKS):
            if self.poll() is not None:
                break
            time.sleep(0.00005)
        return super().wait(timeout)


def run_briefly(
    command: Sequence[str],
    seconds: float,
    env: Mapping[str, str] | None = None,
    cwd: str | Path | None = None,
    stdin: bytes = b"",
) -> "subprocess.CompletedProcess[bytes]":
    """Blocks. For a program that ends by itself, and cannot afford the tether's start-up."""
    name = Path(command[0]).name
    try:
        with _BriefProcess(
            command,
            env=env,
            cwd=cwd,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ) as process:
            try:
                output, errors = process.communicate(stdin, seconds)
            finally:
                process.kill()  # unless it has ended
        return subprocess.CompletedProcess(command, process.returncode, output, errors)
    except subprocess.TimeoutExpired:
        raise UnreachableError(f"{name} did not answer in time") from None
    except (OSError, ValueError) as error:
        raise RefusedError(f"{name} cannot be run ({error})") from None


async def run_to_end(
    command: Sequence[str], seconds: float, env: Mapping[str, str], cwd: Path, stdin: bytes = b""
) -> tuple[int, str]:
    """Its exit status, and the start of its stdout followed by the end of its stderr."""
    child, output = await Child.start(command, env, cwd, talks=True, chunks_kept=256), bytearray()
    try:
        async with asyncio.timeout(seconds):
            child.write(stdin, last=True)
            async for chunk in child.output():
                if len(output) < _MOST_OUTPUT:
                    output += chunk
            await asyncio.shield(child.ended)
    except TimeoutError:
        raise UnreachableError(f"{Path(command[0]).name} took over {seconds:g} s") from None
    finally:
        await child.stop()
    return child.status or 0, (output + b"\n" + child.said).decode(errors="replace")


class Child:
    def __init__(self, process: Process, tie: int, chunks_kept: int) -> None:
        self._process = process
        self._tie: int | None = tie  # closing it ends the process
        self._said: deque[bytes] = deque(maxlen=chunks_kept)
        self.ended = asyncio.create_task(self._watch())

    @classmethod
    async def start(
        cls,
        command: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        *,
        talks: bool = False,
        chunks_kept: int = 8,
    ) -> "Child":
        """With `talks`, it can be written to and read. `chunks_kept` are of its stderr."""
        stdio = PIPE if talks else DEVNULL
        options = {"stdin": stdio, "stdout": stdio, "stderr": PIPE, "env": dict(env), "cwd": cwd}
        return cls(*await _start_tied(command, options), chunks_kept)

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
    def status(self) -> int | None:
        return self._process.returncode

    @property
    def said(self) -> bytes:
        return b"".join(self._said)

    @property
    def last_words(self) -> str:
        """How it ended, with the line of its stderr that most likely says why."""
        said = self.said[-8192:].decode(errors="replace").strip().splitlines()
        telling = [line for line in said if _TELLING.search(line) and "exiting" not in line]
        line = (telling or said or ["it left no message"])[-1].strip()[:200]
        return f"exit status {self.status}: {line}"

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
