"""The commands on Windows: copies of pip's small launchers, which cmd and Git Bash both run."""

import os
import shutil
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from claude_hooks.client.common import paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.setup.plan import SetupStep, as_one

assert sys.platform == "win32"

import ctypes
import winreg

_BROADCAST, _SETTING_CHANGE, _ABORT_IF_HUNG = 0xFFFF, 0x1A, 2


def plan(programs: Mapping[Path, bool]) -> list[SetupStep]:
    """For each program: whether another's command of that name may stay."""
    folder, steps = paths.commands_folder(), []
    for program, yields in programs.items():
        copy = folder / program.name
        if copy.exists() and not _is_ours(copy):
            if not yields:
                raise UserError(f"{copy} exists and is not ours; move it away and try again")
        elif not copy.exists() or copy.read_bytes() != program.read_bytes():
            steps.append(SetupStep(f"Write {copy}", partial(_copy, program, copy)))
    steps = as_one(f"Copy the commands into {folder}", steps)
    if _is_real_home() and not any(map(_is_our_folder, _user_path()[0])):
        steps.append(SetupStep(f"Add {folder} to your PATH", partial(_set_on_path, True)))
    return steps


def plan_removal(names: Iterable[str]) -> list[SetupStep]:
    folder = paths.commands_folder()
    ours = [path for name in names for path in folder.glob(f"{name}.exe*") if _is_ours(path)]
    steps = [SetupStep(f"Remove {path}", path.unlink) for path in ours]
    alone = not folder.exists() or set(folder.iterdir()) == set(ours)  # Claude Code uses it too
    if alone and _is_real_home() and any(map(_is_our_folder, _user_path()[0])):
        steps.append(SetupStep(f"Take {folder} off your PATH", partial(_set_on_path, False)))
    return steps


def _is_ours(path: Path) -> bool:
    return b"from claude_hooks." in path.read_bytes()


def _copy(program: Path, copy: Path) -> None:
    """A program that is running can be renamed, though not replaced."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    if copy.exists():
        copy.rename(f"{copy}.{time.time_ns()}.old")
    shutil.copyfile(program, copy)
    for old in copy.parent.glob(f"{copy.name}.*.old"):
        with suppress(OSError):
            old.unlink()


def _is_real_home() -> bool:
    return Path(paths.account_home()).resolve() == Path.home().resolve()


def _is_our_folder(entry: str) -> bool:
    return bool(entry) and Path(os.path.expandvars(entry)) == paths.commands_folder()


def _user_path() -> tuple[list[str], int]:
    """As stored, with its %VARIABLES%. `setx` would expand them, and cut it at 1,024 characters."""
    with (
        suppress(FileNotFoundError),
        winreg.OpenKey(winreg.HKEY_CURRENT_USER, "Environment") as key,
    ):
        value, kind = winreg.QueryValueEx(key, "Path")
        return value.split(";") if value else [], kind
    return [], winreg.REG_EXPAND_SZ


def _set_on_path(wanted: bool) -> None:
    entries, kind = _user_path()
    entries = [one for one in entries if not _is_our_folder(one)]
    if wanted:
        entries.append(str(paths.commands_folder()))
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, "Environment") as key:
        winreg.SetValueEx(key, "Path", 0, kind, ";".join(entries))
    tell_all = ctypes.windll.user32.SendMessageTimeoutW
    tell_all(_BROADCAST, _SETTING_CHANGE, 0, "Environment", _ABORT_IF_HUNG, 1000, None)
