"""One description of the service, rendered through each manager's templates."""

import os
import re
import subprocess
from dataclasses import dataclass
from functools import partial
from html import escape as escape_markup
from pathlib import Path
from string import Template

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.service import NAME, Manager

_TEMPLATES = Path(__file__).parents[2]

escape = partial(escape_markup, quote=False)  # xml.sax's would import urllib


@dataclass(frozen=True)
class Description:
    command: list[str]
    environment: dict[str, str]
    socket: str
    errors: str  # the file that gets its stderr
    tag: str = ""
    title: str = "claude-hooks, memory for Claude Code"


def render(manager: Manager, service: Description) -> dict[Path, bytes]:
    words = [*service.command, *service.environment.values(), service.socket]
    if not all(word.isprintable() for word in words):
        raise UserError("a path holds a control character, which a service file cannot")
    values = {"systemd": _systemd, "launchd": _launchd, "windows": _windows}[manager.name](service)
    encoding = "utf-16" if manager.name == "windows" else "utf-8"
    return {
        path: Template(_template(manager, path.name))
        .substitute(values, description=f"{service.title} ({service.tag})", label=path.stem)
        .encode(encoding)
        for path in manager.files
    }


def _template(manager: Manager, name: str) -> str:
    """A service with none of its own has the daemon's."""
    own = _TEMPLATES / manager.name / name
    return (own if own.exists() else own.with_stem(NAME)).read_text("utf-8")


def _systemd(service: Description) -> dict[str, str]:
    def quoted(word: str) -> str:
        return '"{}"'.format(word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%"))

    program, *arguments = service.command
    # It refuses these in a program's path, though not in an argument.
    words = ["/usr/bin/env", program] if set(program) & set("\"'\\") else [program]
    first, *rest = map(quoted, [*words, *arguments])
    return {
        "command": " ".join([first, *(word.replace("$", "$$") for word in rest)]),
        "environment": " ".join(quoted(f"{k}={v}") for k, v in service.environment.items()),
        "socket": service.socket.replace("%", "%%"),
    }


def _launchd(service: Description) -> dict[str, str]:
    pairs = service.environment.items()
    return {
        "command": "".join(f"<string>{escape(word)}</string>" for word in service.command),
        "environment": "".join(f"<key>{k}</key><string>{escape(v)}</string>" for k, v in pairs),
        "errors": escape(service.errors),
    }


def _windows(service: Description) -> dict[str, str]:
    """A task has the user's own environment. pythonw.exe opens no console window."""
    program, *arguments = service.command
    user = "\\".join(filter(None, map(os.environ.get, ("USERDOMAIN", "USERNAME"))))
    return {
        "program": escape('"{}"'.format(re.sub(r"python\.exe$", "pythonw.exe", program))),
        "arguments": escape(subprocess.list2cmdline(arguments)),
        "user": escape(user),
    }
