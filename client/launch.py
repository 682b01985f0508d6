"""Starting the daemon, and telling whether it runs. A held file lock means "running"."""

import fcntl
import os
import subprocess
import sys
import time
from contextlib import suppress

from .paths import State
from .transport import Connection

DAEMON_MODULE = "claude_hooks.daemon.main"

_FREE_ATTEMPTS = 3
_MAX_BACK_OFF = 300.0
# All that a detached daemon inherits. The session's credentials stay with the session.
_INHERITED = ("HOME", "USER", "LOGNAME", "PATH", "LANG", "TZ", "TMPDIR", "CLAUDE_CONFIG_DIR")
_INHERITED_PREFIXES = ("LC_", "XDG_", "SSL_CERT_", "LD_LIBRARY_PATH")


class DaemonDownError(ConnectionError):
    """The daemon is not running and was not started; the message says why."""


def daemon_command() -> list[str]:
    # The folder is resolved so that an upgrade does not swap modules under a running daemon.
    folder, name = os.path.split(sys.executable)
    return [os.path.join(os.path.realpath(folder), name), "-I", "-m", DAEMON_MODULE]


def take_lock(state: State) -> int | None:
    """A descriptor that holds the lock, or None if another process does."""
    state.create()
    descriptor = os.open(state.lock, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    os.ftruncate(descriptor, 0)
    return descriptor


def record_pid(lock: int, pid: int) -> None:
    with suppress(OSError):  # on a full disk the daemon still has work that it can do
        os.pwrite(lock, b"%-10d" % pid, 0)


def running_pid(state: State) -> int | None:
    """The pid of the lock's holder (0 if it is not yet known), or None if nobody holds it."""
    try:
        with state.lock.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(file.read().strip() or 0)
    except FileNotFoundError:
        pass
    return None


def mark_stopped(state: State) -> None:
    state.create()
    state.stopped.write_text(_boot_id())


def is_stopped(state: State) -> bool:
    return state.stopped.exists() and state.stopped.read_text() == _boot_id()


def allow_start(state: State) -> None:
    state.stopped.unlink(missing_ok=True)
    state.starts.unlink(missing_ok=True)


def connect_or_start(folder: str, deadline: float) -> Connection:
    state = State(folder)
    started = False
    while True:
        with suppress(FileNotFoundError, ConnectionRefusedError, BlockingIOError):
            return Connection(folder, deadline)
        if is_stopped(state):
            raise DaemonDownError("it was stopped; run `claude-hooks-daemon-ctl start`")
        if (lock := take_lock(state)) is not None:
            try:
                if started:
                    raise DaemonDownError(f"it failed to start: {last_words(state)}")
                _count_attempt(state)
                _spawn(state, lock)
                started = True
            finally:
                os.close(lock)
        time.sleep(0.005)


def last_words(state: State) -> str:
    with suppress(OSError):
        if lines := state.stderr.read_text(errors="replace").strip().splitlines():
            return next((line for line in lines if line.startswith("Fatal")), lines[-1])[:300]
    return "it left no message"


def _count_attempt(state: State) -> None:
    """Raises while a daemon that keeps dying on start-up, or crashing natively, must wait."""
    failures, last = 0, 0.0
    with suppress(OSError, ValueError):
        if not state.ready.exists() or last_words(state).startswith("Fatal"):
            failures, last = int(state.starts.read_text()) + 1, state.starts.stat().st_mtime
    pause = min(2.0 ** min(failures, 10), _MAX_BACK_OFF)
    if failures >= _FREE_ATTEMPTS and 0 <= time.time() - last < pause:
        raise DaemonDownError(f"it failed {failures} times in a row: {last_words(state)}")
    state.starts.write_text(str(failures))
    state.ready.unlink(missing_ok=True)


def _spawn(state: State, lock: int) -> None:
    """The child inherits the held lock, so racing shims start one daemon between them."""
    env = {
        name: value
        for name, value in os.environ.items()
        if name in _INHERITED or name.startswith(_INHERITED_PREFIXES)
    }
    with state.stderr.open("wb") as output:
        process = subprocess.Popen(
            [*daemon_command(), "--lock-fd", str(lock)],
            cwd="/",
            env=env | {"CLAUDE_HOOKS_HOME": str(state)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[lock],
            start_new_session=True,
        )
    record_pid(lock, process.pid)


def _boot_id() -> str:
    try:
        with open("/proc/sys/kernel/random/boot_id") as file:
            return file.read()
    except OSError:
        command = ["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout
