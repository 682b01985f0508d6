"""The shim: hand one hook event to the daemon, print the answer, exit 0.

While the daemon answers, only builtin modules are imported: `json`, `os` or `typing` would each
cost a large share of the whole run.
"""

import sys
from time import monotonic

from . import wire
from .transport import Connection, view

if sys.platform == "win32":
    from nt import _exit, getcwdb, getppid

    from .pipe import environment, within
else:
    import _signal
    from posix import _exit, environ, getcwdb, getppid

    def environment() -> dict[bytes, bytes]:
        return environ

    def within(seconds: float, work: "object") -> None:
        """Runs `work` for no longer than `seconds`."""
        try:
            _signal.signal(_signal.SIGALRM, _time_out)
            try:
                _signal.setitimer(_signal.ITIMER_REAL, seconds)
                work()  # type: ignore[operator]
            finally:
                _signal.setitimer(_signal.ITIMER_REAL, 0)
        except OSError:
            pass

    def _time_out(*_: object) -> None:
        # Within a finalizer, as each import has one, Python would print it and carry on.
        sys.unraisablehook = lambda _: _signal.setitimer(_signal.ITIMER_REAL, 0.01)
        raise TimeoutError


# Spooling takes a tenth of this, but not on an overloaded machine. Claude Code allows three.
_SPOOL_SECONDS = 2.5


def run(state: str, event: str, seconds: str, on_failure: str) -> None:
    """Never returns. Registered hooks pass these arguments by position, so their order is fixed.

    `event` follows "HOST:" for any host but Claude Code.
    `on_failure` is "pass", "spool:" and the opt-out parts that want the event, or "guard:" and
    the tools that are guarded.
    """
    try:
        if environment().get(b"CLAUDE_HOOKS_DISABLED", b"").strip().lower() in (
            b"",
            b"0",
            b"false",
            b"no",
            b"off",
        ):
            _forward(state, event, float(seconds), on_failure)
        else:
            # Claude Code reports a hook that closes its input early.
            payload, _ = _read_stdin(float(seconds))
            if event.rpartition(":")[2] in ("SessionStart", "UserPromptSubmit", ""):
                within(_SPOOL_SECONDS, lambda: _note_opt_out(state, payload))
    finally:
        _exit(0)  # also skips interpreter teardown, a third of a bare Python's run


def _own_view() -> bytes:
    """Of the folders in which the daemon must see this session's markers and its transcript."""
    env = environment()
    claude_folder = env.get(b"CLAUDE_CONFIG_DIR") or env.get(b"HOME", b"") + b"/.claude"
    try:
        cwd = getcwdb()
    except OSError:
        cwd = b""
    return view(cwd, env.get(b"CLAUDE_PROJECT_DIR", b""), claude_folder)


def _note_opt_out(state: str, payload: bytes) -> None:
    from .record_optout import note_disabled

    _print(note_disabled(state, payload))


def _forward(state: str, event: str, seconds: float, on_failure: str) -> None:
    deadline = monotonic() + seconds
    payload, size = _read_stdin(seconds / 2)
    fields = {b"event": event.encode(), b"seconds": b"%g" % seconds}
    fields[b"python"] = sys.executable.encode("utf-8", "surrogateescape")  # it may be a newer one's
    fields[b"view"] = _own_view()
    if ":" in event:  # only Claude Code names its process in the environment
        fields[b"parent"] = b"%d" % getppid()
    if size > wire.MAX_PAYLOAD:
        fields[b"oversized"] = b"%d" % size
    try:
        try:
            connection = Connection(state, deadline)
        except (FileNotFoundError, ConnectionRefusedError, BlockingIOError):
            from .launch import connect_or_start

            connection = connect_or_start(state, deadline)
        connection.send(wire.pack_hook(fields, environment(), payload))
        answer = connection.receive()
    except OSError as error:
        _print(_spool(state, event, payload, size, on_failure, error))
        return
    if len(answer) > 1:
        _print(answer[1:])
        try:
            connection.send(wire.DELIVERED)
        except OSError:
            pass  # at worst the daemon offers the same items again
    if answer[:1] == wire.UNSAVED:
        _spool(state, event, payload, size, on_failure, None)


def _spool(
    state: str, event: str, payload: bytes, size: int, on_failure: str, error: OSError | None
) -> bytes:
    notices = []

    def work() -> None:
        from .spool import fall_back

        notices.append(fall_back(state, event, payload, size, on_failure, error, _own_view()))
        if isinstance(error, TimeoutError):
            from .launch import end_if_frozen

            end_if_frozen(state)

    within(_SPOOL_SECONDS, work)
    return b"".join(notices)


def _read_stdin(seconds: float) -> tuple[bytes, int]:
    """The payload (empty if over the limit) and its size. Input that never ends is cut off."""
    parts, size = [], 0

    def work() -> None:
        nonlocal size
        while part := sys.stdin.buffer.raw.read(1 << 16):  # type: ignore[union-attr]
            size += len(part)
            if size <= wire.MAX_PAYLOAD:
                parts.append(part)

    within(seconds, work)
    return b"".join(parts) if size <= wire.MAX_PAYLOAD else b"", size


def _print(output: bytes) -> None:
    sys.stdout.buffer.write(output)
    sys.stdout.buffer.flush()
