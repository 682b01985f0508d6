"""What pip has installed. `importlib.metadata` is imported late, being 5% of the daemon's start."""

import glob
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_PRODUCT = "claude-hooks"


@cache
def product_version() -> str:
    from importlib import metadata

    return metadata.version(_PRODUCT)


def requirements() -> list[str]:
    from importlib import metadata

    return metadata.requires(_PRODUCT) or []


def entry_points(group: str) -> list["EntryPoint"]:
    if not any(_may_name(folder, group) for folder in sys.path):
        return []
    from importlib import metadata

    return list(metadata.entry_points(group=group))


def _may_name(folder: str, group: str) -> bool:
    for name in glob.iglob("*-info/entry_points.txt", root_dir=folder or None):
        with suppress(OSError):
            if group.encode() in Path(folder, name).read_bytes():
                return True
    return Path(folder).is_file()  # an archive
