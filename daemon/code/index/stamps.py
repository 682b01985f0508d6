"""Telling cheaply whether a file, or the commit that is checked out, has changed."""

import os
import re

from claude_hooks.client.common.files import file_stamp
from claude_hooks.client.common.repository import find_repository
from claude_hooks.providers.lazy_regex import lazy_regex

_REFLOG_BYTES = 4096
_MOVE = lazy_regex(rb"^((\w{40,}) (\w{40,}) [^\t\n]*\t(?!commit).*)", re.MULTILINE)


def stamp_of(path: str) -> str:
    """Of a link itself, not of what it leads to. Empty while the file is missing."""
    return str(file_stamp(path, follow_links=False) or "")


def head_stamp(folder: str) -> str:
    repository = find_repository(folder)
    names = ("HEAD", "logs/HEAD", "reftable/tables.list") if repository else ()
    return " ".join(stamp_of(f"{repository.own}/{name}") for name in names if repository)


def checkout_stamp(folder: str) -> bytes | None:
    """Changes when git puts other files in the work tree, as a commit does not. None if unknown."""
    if not (repository := find_repository(folder)):
        return b""
    try:
        with (repository.own / "logs" / "HEAD").open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - _REFLOG_BYTES, 0))
            moves = _MOVE.findall(log.read())
    except OSError:
        return head_stamp(folder).encode()
    return next((line for line, before, after in reversed(moves) if before != after), None)
