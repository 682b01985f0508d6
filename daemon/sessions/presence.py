"""This machine's name, and whether a session's process still runs."""

import socket
from collections.abc import Mapping
from contextlib import suppress

import psutil


def machine_name() -> str:
    return socket.gethostname().partition(".")[0] or "localhost"


def process_of(env: Mapping[str, str]) -> str:
    """Names Claude Code's process so that a reused pid is not taken for it. Empty if unknown."""
    return _named(env.get("CLAUDE_PID", ""))


def has_died(process: str) -> bool:
    return bool(process) and _named(process.partition(":")[0]) != process


def _named(pid: str) -> str:
    with suppress(ValueError, OverflowError, psutil.Error):
        process = psutil.Process(int(pid))
        if process.status() != psutil.STATUS_ZOMBIE:
            # Linux counts from the boot, whose time moves whenever the clock is set.
            since = psutil.boot_time() if psutil.LINUX else 0
            return f"{process.pid}:{round(100 * (process.create_time() - since))}"
    return ""
