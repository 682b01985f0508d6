"""Run a full-screen program on a terminal, as a person would."""

import os
import pty
import re
import select
import signal
import subprocess
import termios
import time
from contextlib import suppress

_STYLES = re.compile(rb"\x1b\[[0-9;?]*[a-zA-Z]")


def watch(command, cwd, env, *, until, dialogue=(), seconds=90):
    """Quits it with Ctrl-C once `until()` holds.

    `dialogue` is pairs of a word to wait for and the keys to press then.
    """
    dialogue, answered_at = list(dialogue), 0
    keyboard, terminal = pty.openpty()
    termios.tcsetwinsize(keyboard, (40, 120))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    env = env | {"TERM": "xterm-256color"}
    program = subprocess.Popen(command, cwd=cwd, env=env, start_new_session=True, **streams)
    screen, deadline, is_done = b"", time.monotonic() + seconds, False
    try:
        while program.poll() is None and time.monotonic() < deadline:
            if select.select([keyboard], [], [], 0.2)[0]:
                screen += (shown := os.read(keyboard, 65536))
                if b"\x1b[6n" in shown:  # it asks where the cursor is
                    os.write(keyboard, b"\x1b[1;1R")
            elif dialogue and dialogue[0][0] in screen[answered_at:]:
                os.write(keyboard, dialogue.pop(0)[1])
                answered_at = len(screen)
            elif is_done:
                os.write(keyboard, b"\x03")
            is_done = is_done or until()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(program.pid, signal.SIGKILL)
        program.wait()
        os.close(keyboard)
        os.close(terminal)
    text = _STYLES.sub(b" ", screen).decode(errors="replace")
    assert is_done, text[-2000:]
    return text
