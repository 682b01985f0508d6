"""Starting the daemon, and telling whether it runs. A held file lock means "running"."""

import _socket
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from . import service, system
from .common import network
from .common.backoff import pause_after
from .common.paths import State
from .transport import Connection

DAEMON_MODULE = "claude_hooks.daemon.main"

_FREE_ATTEMPTS = 3
_FIRST_PAUSE, _LONGEST_PAUSE = 2, 300
# All that a detached daemon inherits. The session's credentials stay with the session.
_INHERITED = (
    *("HOME", "USER", "LOGNAME", "PATH", "LANG", "TZ", "TMPDIR", "CLAUDE_CONFIG_DIR"),
    *("SYSTEMROOT", "WINDIR", "USERPROFILE", "USERNAME", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP"),
    *("PATHEXT", "COMSPEC"),
    *network.VARIABLES,
)
_INHERITED_PREFIXES = ("LC_", "XDG_", "LD_LIBRARY_PATH", "PROCESSOR_", "WINE")
_ON = " on "
_FROZEN_SECONDS = 3.0
_SERVICE_SECONDS = 1.0  # for a service to take the lock, before we start the daemon ourselves


class DaemonDownError(ConnectionError):
    """The daemon is not running and was not started; the message says why."""


class UpgradingError(DaemonDownError):
    """It will answer once it has migrated what is stored."""


class OtherMachineError(DaemonDownError):
    """The daemon that holds this state folder runs elsewhere."""


def resolved(python: str) -> str:
    """Its folder is resolved, so that an upgrade does not swap modules under a running daemon."""
    folder, name = os.path.split(python)
    return os.path.join(os.path.realpath(folder), name)


def module_command(module: str, python: str = sys.executable) -> list[str]:
    return [resolved(python), "-I", "-X", "utf8", "-m", module]


def daemon_command(python: str = sys.executable) -> list[str]:
    return module_command(DAEMON_MODULE, python)


def take_lock(state: State) -> int | None:
    """A descriptor that holds the lock, or None if another process does."""
    state.create()
    if (descriptor := system.take_lock(state.lock)) is not None:
        os.ftruncate(descriptor, 0)
    return descriptor


def record_pid(lock: int, pid: int) -> None:
    with suppress(OSError):  # on a full disk the daemon still has work that it can do
        if sys.platform == "win32":
            os.lseek(lock, 0, os.SEEK_SET)
            os.write(lock, b"%-10d" % pid)
        else:
            os.pwrite(lock, b"%-10d" % pid, 0)  # parent and child share one offset


def running_pid(state: State) -> int | None:
    """The pid of the lock's holder (0 if it is not yet known), or None if nobody holds it."""
    with suppress(FileNotFoundError):
        if system.is_locked(state.lock):
            return int(state.lock.read_bytes().strip() or 0)
    return None


def end_if_frozen(folder: str) -> None:
    """A shim that times out leaves a mark, which a daemon that is alive removes within a second."""
    state = State(folder)
    # Not while it starts, with a long migration to do; nor from a container, where pids differ.
    if not (pid := running_pid(state)) or _whereabouts(state)[0] != _pid_space():
        return
    if not state.unanswered.exists() or state.unanswered.read_bytes() != b"%d" % pid:
        state.unanswered.write_bytes(b"%d" % pid)
    elif abs(time.time() - state.unanswered.stat().st_mtime) >= _FROZEN_SECONDS:
        state.unanswered.unlink()
        system.end_process(pid, force=True)


def mark_ready(state: State) -> None:
    with suppress(OSError):
        state.ready.write_text(_pid_space() + _ON + _socket.gethostname(), "utf-8")


def mark_upgrading(state: State) -> None:
    """While stored data is migrated, hooks do not wait for the daemon, and commands do."""
    with suppress(OSError):
        state.upgrading.write_text(str(os.getpid()))


def is_upgrading(state: State) -> bool:
    with suppress(FileNotFoundError):
        return state.upgrading.read_text() == str(running_pid(state))
    return False


def _whereabouts(state: State) -> tuple[str, str]:
    """The daemon's pid space and its machine's name. Both are empty while it starts."""
    with suppress(FileNotFoundError):
        space, _, machine = state.ready.read_text("utf-8").partition(_ON)
        return space, machine
    return "", ""


def _refuse_another_machines(state: State) -> None:
    """Its lock is seen through a network drive, but its socket can never be reached."""
    space, machine = _whereabouts(state)
    # By the boot too, since a machine's name can change with its network.
    if machine not in ("", _socket.gethostname()) and not space.endswith(system.boot_id()):
        raise OtherMachineError(
            f"it runs on {machine}, which shares this state folder;"
            " give each machine its own CLAUDE_HOOKS_HOME, install again,"
            " and share memory through the folder back end: `claude-hooks setup --folder PATH`"
        )


def _pid_space() -> str:
    with suppress(OSError):
        return os.readlink("/proc/self/ns/pid") + system.boot_id()
    return sys.platform + system.boot_id()


def mark_stopped(state: State) -> None:
    state.create()
    state.stopped.write_text(system.boot_id())


def is_stopped(state: State) -> bool:
    return state.stopped.exists() and state.stopped.read_text() == system.boot_id()


def allow_start(state: State) -> None:
    state.stopped.unlink(missing_ok=True)
    state.starts.unlink(missing_ok=True)


def connect_or_start(folder: str, deadline: float) -> Connection:
    state = State(folder)
    started, our_turn = False, None
    while True:
        with suppress(FileNotFoundError, ConnectionRefusedError, BlockingIOError):
            return Connection(folder, deadline)
        if is_stopped(state):
            raise DaemonDownError("it was stopped; run `claude-hooks-daemon-ctl start`")
        if is_upgrading(state):
            raise UpgradingError("it is upgrading the stored memories, and no turn is lost")
        if our_turn is None:
            if down := running_pid(state) is None:
                _respect_back_off(state)
            else:
                _refuse_another_machines(state)
            asked = down and service.start(state, deadline)
            our_turn = time.monotonic() + (_SERVICE_SECONDS if asked else 0)
        if time.monotonic() >= our_turn and (lock := take_lock(state)) is not None:
            try:
                if started:
                    raise DaemonDownError(f"it failed to start: {last_words(state)}")
                _respect_back_off(state)
                count_attempt(state)
                spawn(state, lock)
                started = True
            finally:
                os.close(lock)
        time.sleep(0.005)


def last_words(state: State) -> str:
    with suppress(OSError):
        if lines := state.stderr.read_text(errors="replace").strip().splitlines():
            return next((line for line in lines if line.startswith("Fatal")), lines[-1])[:300]
    return "it left no message"


def count_attempt(state: State) -> None:
    with suppress(OSError):
        state.starts.write_text(str(_failures(state)[0]))
    state.ready.unlink(missing_ok=True)


def _failures(state: State) -> tuple[int, float]:
    """How often in a row it has died on start-up, or crashed natively, and when it last began."""
    with suppress(OSError, ValueError):
        if not state.ready.exists() or last_words(state).startswith("Fatal"):
            return int(state.starts.read_text()) + 1, state.starts.stat().st_mtime
    return 0, 0


def _respect_back_off(state: State) -> None:
    failures, last = _failures(state)
    pause = pause_after(failures, _FIRST_PAUSE, _LONGEST_PAUSE)
    if failures >= _FREE_ATTEMPTS and 0 <= time.time() - last < pause:
        raise DaemonDownError(f"it failed {failures} times in a row: {last_words(state)}")


def spawn(state: State, lock: int, python: str = sys.executable) -> None:
    spawn_detached(state, daemon_command(python), lock, state.stderr)


def spawn_detached(state: State, command: list[str], lock: int, errors: Path) -> None:
    """The child inherits the held lock, so racing starters start one between them."""
    env = {
        name: value
        for name, value in os.environ.items()
        if name in _INHERITED or name.startswith(_INHERITED_PREFIXES)
    }
    env["CLAUDE_HOOKS_HOME"] = str(state)
    with errors.open("wb") as output:
        pid = system.spawn_with_lock([*command, "--lock-fd"], env, output, lock)
    if pid:
        record_pid(lock, pid)
