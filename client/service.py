"""Talking to the user's service manager. Without one, hooks start the daemon on demand."""

import os
import subprocess
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .common.errors import UserError
from .common.files import read_text
from .common.paths import State

Commands = list[list[str]]
NAME = "claude-hooks"
_SECONDS = 20
_LAUNCHD_BUSY, _LAUNCHD_SECONDS = 5, 15  # its exit code while it lets go of a job, and how long


class Manager(NamedTuple):
    name: str  # also the folder of its templates
    files: list[Path]
    enable: Commands
    disable: Commands
    start: Commands
    stop: Commands
    query: Commands  # succeeds if it is enabled


def _systemd(unit: str = NAME) -> Manager:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user")
    units = [*([f"{unit}.socket"] if unit == NAME else []), f"{unit}.service"]
    ask = ["systemctl", "--user"]
    return Manager(
        "systemd",
        [folder / one for one in units],
        enable=[[*ask, "daemon-reload"], [*ask, "enable", *units]],
        disable=[[*ask, "disable", "--now", *units]],
        start=[[*ask, "start", "--no-block", *units]],
        stop=[[*ask, "stop", *units]],
        query=[[*ask, "is-enabled", *units]],
    )


def _launchd(unit: str = NAME) -> Manager:
    plist = Path.home() / "Library" / "LaunchAgents" / f"{unit}.plist"
    domain = f"gui/{getattr(os, 'getuid', int)()}"
    return Manager(
        "launchd",
        [plist],
        enable=[["launchctl", "bootstrap", domain, str(plist)]],
        disable=[["launchctl", "bootout", f"{domain}/{unit}"]],
        start=[["launchctl", "kickstart", f"{domain}/{unit}"]],
        stop=[["launchctl", "kill", "TERM", f"{domain}/{unit}"]],
        query=[["launchctl", "print", f"{domain}/{unit}"]],
    )


def _windows(unit: str = NAME) -> Manager:
    task = Path.home() / ".local" / "share" / NAME / f"{unit}.xml"
    name = f"{unit}-{os.environ.get('USERNAME', 'user')}"  # all users share one list of tasks
    return Manager(
        "windows",
        [task],
        enable=[["schtasks", "/create", "/tn", name, "/xml", str(task), "/f"]],
        disable=[["schtasks", "/delete", "/tn", name, "/f"]],
        start=[["schtasks", "/run", "/tn", name]],
        query=[["schtasks", "/query", "/tn", name]],
        stop=[],  # its /end kills, and the task ends with the daemon anyway
    )


MANAGERS: dict[str, Callable[..., Manager]] = {
    "systemd": _systemd,
    "launchd": _launchd,
    "windows": _windows,
}


def native() -> Manager:
    return MANAGERS[{"win32": "windows", "darwin": "launchd"}.get(sys.platform, "systemd")]()


def is_installed() -> bool:
    return any(path.exists() for manager in MANAGERS.values() for path in manager().files)


def tag_of(state: State) -> str:
    """In the service's files, to say whose daemon it runs. A user has one service."""
    return f"state-{zlib.crc32(os.fsencode(state.root)):08x}"


def serves(manager: Manager, state: State) -> bool | None:
    """None if it has no service of ours."""
    with suppress(OSError, UserError):
        return tag_of(state) in read_text(manager.files[-1])
    return None


def choice(state: State) -> str:
    """A manager's name, or "none"; empty if the installer has made no choice."""
    with suppress(OSError):
        return state.service.read_text("ascii", "ignore").strip()
    return ""


def of(state: State) -> Manager | None:
    """The one that runs this state folder's daemon, or is meant to."""
    for name, make in MANAGERS.items():
        serving = serves(manager := make(), state)
        if serving or (serving is None and choice(state) == name):
            return manager
    return None


def start(state: State, deadline: float) -> bool:
    """Whether a manager has taken it on."""
    with suppress(UserError):
        if manager := of(state):
            run(manager.start, (deadline - time.monotonic()) / 4)
            return True
    return False


def stop(state: State) -> None:
    with suppress(UserError):  # the daemon is then signalled
        if manager := of(state):
            run(manager.stop)


def run(commands: Commands, seconds: float = _SECONDS) -> str:
    """The last one's output."""
    said = ""
    for command in commands:
        deadline = time.monotonic() + _LAUNCHD_SECONDS
        code, said = _call(command, seconds)
        is_loading = command[:2] == ["launchctl", "bootstrap"]
        while is_loading and code == _LAUNCHD_BUSY and time.monotonic() < deadline:
            time.sleep(0.5)
            code, said = _call(command, seconds)
        if code:
            cause = " ".join(said.split())[:200] or code
            raise UserError(f"`{' '.join(command[:3])}` failed ({cause})")
    return said


def _call(command: list[str], seconds: float) -> tuple[int, str]:
    import tempfile  # not for a shim that starts the daemon itself

    try:
        # A file, since whatever the manager starts could hold a pipe open for good.
        with tempfile.TemporaryFile() as output:
            code = subprocess.call(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=seconds,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            output.seek(0)
            return code, output.read().decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UserError(f"{command[0]} cannot be run ({error})") from None
