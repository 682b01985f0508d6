"""Claude Code's own memory: whether it is on, where its notes are, and what its index lists."""

import json
import os
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from claude_hooks.client.common import paths
from claude_hooks.client.common.files import file_stamp
from claude_hooks.client.common.repository import find_repository

INDEX = "MEMORY.md"
INDEX_LINES, INDEX_BYTES = 200, 25_000  # Claude Code loads no more of it

_VARIABLE = "CLAUDE_CODE_DISABLE_AUTO_MEMORY"
_ON_SETTING, _FOLDER_SETTING = "autoMemoryEnabled", "autoMemoryDirectory"
_LONGEST_NAME = 200
_POINTER = (
    r"(?i)\s*(?:[-*+]\s+|\d+[.)]\s+)?(?:see\s+)?\**"
    r"(?:\[(?P<title>[^\]]*)\]\((?:\./)?(?P<linked>[^()/#]+\.md)(?:#[^()]*)?\)"
    r"|`?(?P<named>[\w.-]+\.md)\b`?)\**[\s:—–-]*(?P<summary>.*)"
)


class BuiltinMemory(NamedTuple):
    folder: Path
    turned_off_by: str  # a variable or a settings file
    moved_by: Path | None  # a settings file

    @property
    def is_on(self) -> bool:
        return not self.turned_off_by


class Pointer(NamedTuple):
    """A line of the index, such as `- [Title](file.md) — summary`."""

    file: str
    title: str
    summary: str


def find(start: str | None, env: Mapping[str, str]) -> BuiltinMemory:
    """For a session that starts in that folder. With None, by the user's own settings alone."""
    files, repository = [paths.settings_file(env)], find_repository(start) if start else None
    project = str(repository.main_top) if repository else start or ""
    if start:
        files.append(Path(start, ".claude", "settings.json"))
        files += [Path(one, ".claude", "settings.local.json") for one in (start, project)]
    folder = paths.claude_folder(env) / "projects" / folder_name(project) / "memory"
    turned_off_by, moved_by, variable = "", None, env.get(_VARIABLE, "")
    for file in dict.fromkeys(files):  # the later ones win
        settings = _settings(file, file_stamp(file))
        if isinstance(enabled := settings.get(_ON_SETTING), bool):
            turned_off_by = "" if enabled else str(file)
        if isinstance(settings.get("env"), dict):
            variable = str(settings["env"].get(_VARIABLE, variable))
        if moved := _moved_to(settings.get(_FOLDER_SETTING), env):
            folder, moved_by = moved, file
    if variable.strip().lower() in ("1", "true", "yes", "on"):
        turned_off_by = _VARIABLE
    elif variable.strip().lower() in ("0", "false", "no", "off"):
        turned_off_by = ""
    return BuiltinMemory(folder, turned_off_by, moved_by)


def usual_folders(env: Mapping[str, str]) -> list[Path]:
    """Every project's that holds a note."""
    notes = paths.claude_folder(env).glob("projects/*/memory/*.md")
    return sorted({note.parent for note in notes})


def folder_name(project: str) -> str:
    """Claude Code's spelling of a path. Like JavaScript, it counts in UTF-16."""
    units = memoryview(project.encode("utf-16", "replace")).cast("H")[1:]
    name = re.sub("[^A-Za-z0-9]", "-", "".join(map(chr, units)))
    if len(name) <= _LONGEST_NAME:
        return name
    checksum, digits = 0, ""
    for unit in units:
        checksum = (31 * checksum + unit) % 2**32
    checksum = min(checksum, 2**32 - checksum)  # its size, as a signed number
    while checksum:
        checksum, digit = divmod(checksum, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return f"{name[:_LONGEST_NAME]}-{digits}"


def pointer_in(line: str) -> Pointer | None:
    """If it begins by naming a file beside the index."""
    if not (found := re.fullmatch(_POINTER, line)):
        return None
    file = os.path.basename(unquote(found["linked"] or found["named"]))
    return Pointer(file, found["title"] or "", found["summary"].strip())


def _moved_to(setting: object, env: Mapping[str, str]) -> Path | None:
    """Claude Code passes over a relative path."""
    if not isinstance(setting, str) or "\0" in setting:
        return None
    if setting.startswith("~/"):
        return Path(env.get(paths.HOME_VARIABLE) or Path.home(), setting[2:])
    return Path(setting) if os.path.isabs(setting) else None


@lru_cache(maxsize=64)  # this is on a prompt's path
def _settings(file: Path, stamp: object) -> dict[str, Any]:
    """Claude Code ignores a file that it cannot read."""
    try:
        settings = json.loads(file.read_bytes()) if stamp and file.is_file() else {}
    except (OSError, ValueError, RecursionError):
        return {}
    return settings if isinstance(settings, dict) else {}
