"""Builds the daemon and runs it. The only reader of the feature registry."""

import gc

if __name__ == "__main__":
    gc.disable()  # until it has started: collecting would take a fifth of that time

import argparse
import asyncio
import faulthandler
import os
import signal
import sys
import time
from contextlib import suppress
from typing import Any

import msgspec

from claude_hooks.client import launch, system
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.paths import State
from claude_hooks.client.common.redact import remember_in
from claude_hooks.daemon.core.feature_set import RunningFeatures, offline_host
from claude_hooks.daemon.core.log import LogFile, log
from claude_hooks.daemon.core.serving.requests import run_command
from claude_hooks.daemon.core.serving.server import Server, current_key
from claude_hooks.daemon.core.serving.succession import Succession
from claude_hooks.daemon.core.serving.watch import watch
from claude_hooks.daemon.registry import REGISTRY
from claude_hooks.providers.database import NewerDatabaseError

if sys.platform == "win32":
    from asyncio import run

    from claude_hooks.daemon.core.serving.pipe_listener import PipeListener as Transport
    from claude_hooks.daemon.core.serving.pipe_listener import notify_ready
else:
    from uvloop import run

    from claude_hooks.daemon.core.serving.socket_listener import SocketListener as Transport
    from claude_hooks.daemon.core.serving.socket_listener import notify_ready

_NOT_WORTH_RESTARTING = 78  # as in the systemd unit; launchd knows only 0 for that


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="claude-hooks-daemon", description="Run the claude-hooks daemon in the foreground."
    )
    parser.add_argument("--lock-fd", type=int, help=argparse.SUPPRESS)  # held for us by a shim
    parser.add_argument("--once", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument(
        "--service", metavar="DIR", help="run under a manager, on this state folder"
    )
    options = parser.parse_args()
    state = State(options.service)
    os.environ["CLAUDE_HOOKS_HOME"] = str(state)
    remember_in(state.known_secrets)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin
    try:
        if options.once:
            asyncio.run(_answer_once(state))
        else:
            _run_daemon(state, options.lock_fd, bool(options.service))
    except (UserError, OSError, NewerDatabaseError) as error:
        print(message := f"claude-hooks-daemon: {error}", file=sys.stderr)
        if not options.service:
            sys.exit(1)
        with suppress(OSError):  # where hooks and `doctor` look for it
            state.stderr.write_text(message, "utf-8")
        sys.exit(0 if sys.platform == "darwin" else _NOT_WORTH_RESTARTING)
    except KeyboardInterrupt:
        sys.exit(130)


async def _answer_once(state: State) -> None:
    """Runs one offline command from stdin, for a client that cannot import the features."""

    async def send(message: dict[str, Any]) -> None:
        sys.stdout.buffer.write(msgspec.json.encode(message) + b"\n")
        sys.stdout.buffer.flush()

    async def receive() -> bytes:
        return await asyncio.to_thread(sys.stdin.buffer.readline) or b"null"

    gc.enable()
    log.disabled = True  # an error is reported as one line, not as a traceback
    await run_command(offline_host(state, REGISTRY), sys.stdin.buffer.readline(), send, receive)


def _run_daemon(state: State, inherited_lock: int | None, managed: bool) -> None:
    os.umask(0o077)
    os.chdir("/")
    lock = (
        _take_lock(state, managed)
        if inherited_lock is None
        else system.inherited_lock(inherited_lock)
    )
    if lock is None:
        if managed:
            return notify_ready()  # a hook's daemon serves, so there is nothing to restart
        raise UserError(f"already running (pid {launch.running_pid(state)})")
    os.set_inheritable(lock, False)
    launch.record_pid(lock, os.getpid())
    state.ready.unlink(missing_ok=True)
    if sys.stderr is None:  # under pythonw.exe
        sys.stderr = state.stderr.open("w", encoding="utf-8")
    faulthandler.enable()  # its report is how a shim tells a crash from a kill
    sys.setswitchinterval(0.0005)  # a hook must not wait 5 ms for each turn of a busy thread
    succession = Succession(state)
    if not succession.successor or succession.vet():
        log_file = LogFile(state.log)
        try:
            run(_serve(state, log_file, lock, succession))
        finally:
            log_file.close()
    if succession.successor and not launch.is_stopped(state):
        _hand_over(state, lock, succession.successor)


def _take_lock(state: State, managed: bool) -> int | None:
    tries = 20  # a `status` holds the lock for an instant
    if managed and "LISTEN_FDS" in os.environ and (pid := launch.running_pid(state)):
        # Else systemd would start us again and again for the connection that waits at its socket.
        system.end_process(pid, force=False)
        tries = 1000
    for _ in range(tries):
        if (lock := launch.take_lock(state)) is not None:
            state.stopped.unlink(missing_ok=True)
            (launch.count_attempt if managed else launch.allow_start)(state)
            return lock
        time.sleep(0.01)
    return None


def _hand_over(state: State, lock: int, python: str) -> None:
    """The lock is held throughout, so hooks wait rather than start an old version again."""
    if sys.platform == "win32":
        return launch.spawn(state, lock, python)
    os.set_inheritable(lock, True)
    Transport.pass_on()
    command = [*launch.daemon_command(python), "--lock-fd", str(lock)]
    os.execv(command[0], command)  # as the same process, which a service manager goes on watching


async def _serve(state: State, log_file: LogFile, lock: int, succession: Succession) -> None:
    current_key(state)
    features = RunningFeatures(state, REGISTRY, log_file)
    runtime = features.runtime
    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, runtime.stopping.set)
    try:
        runtime.hold_background()
        await features.start()
        server = Server(runtime, lock, succession)
        listener = Transport(state, server.serve)
        try:
            await listener.open()
            runtime.release_background()
            launch.mark_ready(state)
            notify_ready()
            gc.freeze()  # keeps the modules out of every later collection
            gc.enable()
            log.info("started, pid %d, in %s", os.getpid(), sys.prefix)
            await watch(runtime, lock, succession, listener.mend)
        finally:
            listener.close()
        if runtime.stopping.is_set():
            succession.successor = None
        await server.finish(2)
    finally:
        await features.close()
    log.info("stopped")


if __name__ == "__main__":
    main()
