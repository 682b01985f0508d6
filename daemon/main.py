"""Builds the daemon and runs it. The only reader of the feature registry."""

import argparse
import asyncio
import faulthandler
import gc
import os
import signal
import sys
import time
from contextlib import suppress
from typing import Any

import msgspec
import uvloop

from ..client import launch
from ..client.errors import UserError
from ..client.paths import State
from ..providers.database import NewerDatabaseError
from .core.host import Host
from .core.listener import listening
from .core.log import LogFile, log
from .core.runtime import Runtime
from .core.server import Server, current_key
from .features import REGISTRY


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="claude-hooks-daemon", description="Run the claude-hooks daemon in the foreground."
    )
    parser.add_argument("--lock-fd", type=int, help=argparse.SUPPRESS)  # held for us by a shim
    parser.add_argument("--once", action="store_true", help=argparse.SUPPRESS)
    options, state = parser.parse_args(), State()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin
    try:
        if options.once:
            asyncio.run(_answer_once(state))
        else:
            _run_daemon(state, options.lock_fd)
    except (UserError, OSError, NewerDatabaseError) as error:
        sys.exit(f"claude-hooks-daemon: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


async def _answer_once(state: State) -> None:
    """Runs one offline command from stdin, for a client that cannot import the features."""

    async def send(message: dict[str, Any]) -> None:
        sys.stdout.buffer.write(msgspec.json.encode(message) + b"\n")
        sys.stdout.buffer.flush()

    async def receive() -> bytes:
        return await asyncio.to_thread(sys.stdin.buffer.readline) or b"null"

    log.disabled = True  # an error is reported as one line, not as a traceback
    await Host(state, REGISTRY).run_command(sys.stdin.buffer.readline(), send, receive)


def _run_daemon(state: State, inherited_lock: int | None) -> None:
    os.umask(0o077)
    os.chdir("/")
    faulthandler.enable()  # its report is how a shim tells a crash from a kill
    lock = _take_lock(state) if inherited_lock is None else inherited_lock
    os.set_inheritable(lock, False)
    launch.record_pid(lock, os.getpid())
    sys.setswitchinterval(0.0005)  # a hook must not wait 5 ms for each turn of a busy thread
    log_file = LogFile(state.log)
    try:
        uvloop.run(_serve(state, log_file))
    finally:
        log_file.close()


def _take_lock(state: State) -> int:
    for _ in range(20):  # a `status` holds the lock for an instant
        if (lock := launch.take_lock(state)) is not None:
            launch.allow_start(state)
            return lock
        time.sleep(0.01)
    raise UserError(f"already running (pid {launch.running_pid(state)})")


async def _serve(state: State, log_file: LogFile) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    current_key(state)
    runtime = Runtime(state, REGISTRY, log_file)
    try:
        await runtime.start()
        server = Server(runtime)
        async with listening(state, server.serve):
            with suppress(OSError):
                state.ready.touch()
            gc.freeze()  # keeps the modules out of every later collection
            log.info("started, pid %d", os.getpid())
            await stopping.wait()
        await server.finish(2)
    finally:
        await runtime.close()
    log.info("stopped")


if __name__ == "__main__":
    main()
