"""Run as `python -I -S tether.py FD PROGRAM...`: the program lives only while the pipe FD is open.

The parent holds the other end, so even `kill -9` of the parent ends the program and its children.
macOS has no parent-death signal, which is why this is a process of its own.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading

GRACE_SECONDS = 4  # a llamafile sleeps for one while it exits
_PR_SET_PDEATHSIG = 1


def main(pipe: int, command: list[str]) -> int:
    command[0] = os.path.expanduser(command[0])
    try:
        child = subprocess.Popen(command, start_new_session=True, preexec_fn=_die_with_parent)
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    for descriptor in (0, 1):  # or neither side would see the other close them
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)

    def signal_all(number: int) -> None:
        with contextlib.suppress(OSError):
            os.killpg(child.pid, number)

    def end_when_released() -> None:
        os.read(pipe, 1)
        signal_all(signal.SIGTERM)
        threading.Event().wait(GRACE_SECONDS)
        signal_all(signal.SIGKILL)

    threading.Thread(target=end_when_released, daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: signal_all(signal.SIGTERM))
    code = child.wait()
    signal_all(signal.SIGKILL)
    return code if code >= 0 else 128 - code


def _die_with_parent() -> None:
    """For when this process is the one that is killed."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
