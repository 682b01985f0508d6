"""What pip has installed. `importlib.metadata` is imported late, being 5% of the daemon's start."""

import os
import sys
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_PRODUCT = "claude-hooks"


@cache
def product_version() -> str:
    """The release and, unless it is an editable install, the build: 0.2.0+20261231.2533cf5."""
    from importlib import metadata

    installed = metadata.distribution(_PRODUCT)
    build = installed.read_text("extra_metadata/claude_hooks/build")
    return f"{installed.version}+{build}" if build else installed.version


def requirements() -> list[str]:
    from importlib import metadata

    return metadata.requires(_PRODUCT) or []


def entry_points(group: str) -> list["EntryPoint"]:
    if not any(_may_name(folder, group) for folder in sys.path):
        return []
    from importlib import metadata

    return list(metadata.entry_points(group=group))


def _may_name(folder: str, group: str) -> bool:
    try:
        names = os.listdir(folder or ".")
    except OSError:
        return os.path.isfile(folder)  # an archive
    for name in (one for one in names if one.endswith("-info")):
        with suppress(OSError), open(os.path.join(folder, name, "entry_points.txt"), "rb") as file:
            if group.encode() in file.read():
                return True
    return False
