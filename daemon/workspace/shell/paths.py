"""Paths as a shell would resolve them."""

import os

from claude_hooks.daemon.workspace.shell.model import UNKNOWN
from claude_hooks.providers.lazy_regex import lazy_regex

_DRIVE = lazy_regex(r"([A-Za-z]):(?:[\\/]|$)")
_GIT_BASH_DRIVE = lazy_regex(r"/([A-Za-z])(?:/|$)")


def resolved(path: str, cwd: str | None) -> str | None:
    """Absolute, with `*` for any unknown part, or None if even its start is unknown."""
    if path.startswith(UNKNOWN):
        return None
    path = path.replace(UNKNOWN, "*")
    if os.name == "nt":
        path = f"{drive[1]}:/{path[3:]}" if (drive := _GIT_BASH_DRIVE.match(path)) else path
    elif drive := _DRIVE.match(path):
        path = f"/mnt/{drive[1].lower()}/{path[3:]}".replace("\\", "/")  # as WSL has it
    if cwd is None and not os.path.isabs(path):
        return None
    return os.path.normpath(os.path.join(cwd or "", path))
