"""Whether the graph has something to say in a folder, told without git or the daemon."""

import os
from fnmatch import fnmatch

from claude_hooks.daemon.code.index.config import CodeGraphConfig
from claude_hooks.daemon.code.index.languages import is_source
from claude_hooks.daemon.core.commands import Workplace
from claude_hooks.daemon.workspace.nesting import is_home
from claude_hooks.daemon.workspace.trust import top_of

_MOST_FOLDERS = 500


def has_code(place: Workplace) -> bool:
    """It goes by the files, since a first session lists its tools before the graph is built."""
    if is_home(root := top_of(place.folder)):
        return False
    config, found = place.config[CodeGraphConfig], 0
    patterns = [".git", *(one.rstrip("/") for one in config.exclude)]

    def is_kept(name: str) -> bool:
        return not any(fnmatch(name, pattern) for pattern in patterns)

    for number, (_, folders, files) in enumerate(os.walk(root)):
        folders[:] = filter(is_kept, folders)
        found += sum(is_source(name) and is_kept(name) for name in files)
        if found >= config.min_source_files or number >= _MOST_FOLDERS:  # in doubt, it has
            return True
    return False
