"""The shim's path on Windows: a named pipe with deadlines, and input with one.

Builtin modules only.
"""

import _thread
import sys
from time import monotonic

from . import wire

assert sys.platform == "win32"

import _winapi
import nt

_BUSY = 231
_IDENTIFY_ONLY = 0x00110000  # whoever holds the pipe's name cannot act as us


def address(state: str) -> str:
    name = wire.hmac_sha256(b"", state.lower().encode("utf-8", "surrogatepass")).hex()[:24]
    return rf"\\.\pipe\claude-hooks-{name}"


def environment() -> dict[bytes, bytes]:
    def encoded(text: str) -> bytes:
        return text.encode("utf-8", "replace")

    return {encoded(name.upper()): encoded(value) for name, value in nt.environ.items()}


def within(seconds: float, work: "object") -> None:
    """Runs `work` on a thread, and waits no longer than `seconds`."""
    done = _thread.allocate_lock()
    done.acquire()

    def run() -> None:
        try:
            work()  # type: ignore[operator]
        except Exception:
            pass
        done.release()

    _thread.start_new_thread(run, ())
    done.acquire(timeout=seconds)


class PipeStream:
    """Overlapped, since a blocking call on a pipe cannot time out."""

    def __init__(self, state: str, seconds: float) -> None:
        deadline, access = monotonic() + seconds, _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
        flags = _winapi.FILE_FLAG_OVERLAPPED | _IDENTIFY_ONLY
        while True:
            try:
                self._handle = _winapi.CreateFile(
                    address(state), access, 0, 0, _winapi.OPEN_EXISTING, flags, 0
                )
                return
            except OSError as error:
                if error.winerror != _BUSY:
                    raise
            if monotonic() > deadline:
                raise TimeoutError("timed out")
            try:
                _winapi.WaitNamedPipe(address(state), 20)
            except OSError:
                pass

    def write(self, data: bytes, seconds: float | None) -> None:
        try:
            _finish(_winapi.WriteFile(self._handle, data, overlapped=True)[0], seconds)
        except BrokenPipeError:
            raise ConnectionResetError("the daemon closed the connection") from None

    def read(self, most: int, seconds: float | None) -> bytes:
        try:
            call = _winapi.ReadFile(self._handle, most, overlapped=True)[0]
            _finish(call, seconds)
        except BrokenPipeError:
            return b""
        return call.getbuffer() or b""

    def close(self) -> None:
        _winapi.CloseHandle(self._handle)


def _finish(call: _winapi.Overlapped, seconds: float | None) -> None:
    limit = _winapi.INFINITE if seconds is None else int(1000 * seconds) + 1
    if _winapi.WaitForMultipleObjects([call.event], False, limit) == _winapi.WAIT_TIMEOUT:
        call.cancel()
        call.GetOverlappedResult(True)
        raise TimeoutError("timed out")
    call.GetOverlappedResult(True)
