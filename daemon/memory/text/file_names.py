"""A memory's files, named relative to its project so that they hold in every clone."""

import os
from collections.abc import Iterable

_MOST_FILES = 20


def files_of(paths: Iterable[str], folder: str) -> list[str]:
    return list(dict.fromkeys(relative(path, folder) for path in paths))[:_MOST_FILES]


def relative(path: str, folder: str) -> str:
    real = os.path.realpath(path) if os.path.isabs(path) else path
    return real.removeprefix(folder.rstrip(os.sep) + os.sep).replace(os.sep, "/")
