"""Windows. The lock is a handle that shares no write access, since a child can inherit that."""

import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

assert sys.platform == "win32"

import _winapi
import msvcrt

_SHARE_READ, _OPEN_ALWAYS = 1, 4
_SHARING_VIOLATION = 32


def _open(path: Path, access: int, creation: int) -> int | None:
    try:
        return _winapi.CreateFile(str(path), access, _SHARE_READ, 0, creation, 0, 0)
    except OSError as error:
        if error.winerror == _SHARING_VIOLATION:
            return None
        raise


def take_lock(path: Path) -> int | None:
    handle = _open(path, _winapi.GENERIC_READ | _winapi.GENERIC_WRITE, _OPEN_ALWAYS)
    return None if handle is None else inherited_lock(handle)


def is_locked(path: Path) -> bool:
    with suppress(FileNotFoundError):
        if (handle := _open(path, _winapi.GENERIC_READ, _winapi.OPEN_EXISTING)) is None:
            return True
        _winapi.CloseHandle(handle)
    return False


def inherited_lock(number: int) -> int:
    return msvcrt.open_osfhandle(number, os.O_RDWR)


def spawn_with_lock(
    command: list[str], env: Mapping[str, str], output: IO[bytes], lock: int
) -> int:
    """The pid is unknown, since an environment's python.exe only starts the real one."""
    handle = msvcrt.get_osfhandle(lock)
    os.set_handle_inheritable(handle, True)

    def spawn(flags: int) -> None:
        subprocess.Popen(
            [*command, str(handle)],
            cwd=Path(command[0]).anchor,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]}),
            creationflags=flags | subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP,
        )

    try:
        spawn(subprocess.CREATE_BREAKAWAY_FROM_JOB)  # or it would end with the session's job
    except PermissionError:
        spawn(0)
    return 0


def end_process(pid: int, *, force: bool) -> None:
    """There is no gentle way; the daemon has been asked to stop by then."""
    if force:
        with suppress(OSError):
            os.kill(pid, 9)


def boot_id() -> str:
    """A count of boots. Without it, `stop` holds until `start` or the logon task."""
    import winreg

    path = r"SYSTEM\CurrentControlSet\Control\Session Manager\Memory Management\PrefetchParameters"
    with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
        return str(winreg.QueryValueEx(key, "BootId")[0])
    return ""
