"""The opt-out marker: which parts of the product may run in a folder."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from .files import read_text

DEFAULT_MARKER = ".claude-hooks-disable"
PARTS = frozenset({"memory", "mailbox", "guards"})

_NOT_SET = ("", "0", "false", "no", "off")
_KEEP = re.compile(r"^[ \t]*keep[ \t]*[:=]([^#\n]*)", re.IGNORECASE | re.MULTILINE)

Kept = frozenset[str] | None
"""The parts that a marker keeps on; None where there is no marker."""


def allows(kept: Kept, part: str | None) -> bool:
    """A feature that belongs to no part is off under every marker."""
    return kept is None or part in kept


def is_disabled(env: Mapping[str, str]) -> bool:
    """The shim has a copy of this test, since it may not import this module."""
    return env.get("CLAUDE_HOOKS_DISABLED", "").strip().lower() not in _NOT_SET


def nearest_marker(folder: str, name: str) -> str | None:
    folder = os.path.realpath(folder)
    while True:
        marker = os.path.join(folder, name)
        if os.path.lexists(marker):
            return marker
        folder, child = os.path.split(folder)
        if not child:
            return None


def kept_in(folder: str, name: str) -> Kept:
    marker = nearest_marker(folder, name)
    if marker is None:
        return None
    try:
        text = read_text(Path(marker), errors="replace") if os.path.isfile(marker) else ""
    except OSError:
        text = ""  # a marker that cannot be read still says "off"
    return PARTS.intersection(re.findall(r"[\w-]+", " ".join(_KEEP.findall(text)).lower()))


def kept_in_session(cwd: str, start_folder: str, name: str) -> Kept:
    """A session that wanders out of its starting folder takes that folder's marker along."""
    here = kept_in(cwd, name)
    if cwd == start_folder or Path(cwd).is_relative_to(start_folder):
        return here
    there = kept_in(start_folder, name)
    return there if here is None else here if there is None else here & there
