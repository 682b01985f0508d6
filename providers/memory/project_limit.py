"""Which projects a shared store is for."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

GLOBAL = "global"


def is_within(limit: Sequence[str], project: str) -> bool:
    """An empty limit is none. No pattern takes in the global memories: they must be named."""
    if not limit or project in limit:
        return True
    return project != GLOBAL and any(fnmatchcase(project, pattern) for pattern in limit)
