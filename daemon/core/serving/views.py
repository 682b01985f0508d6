"""Whether a client sees the files that the daemon sees. In a container it may not."""

import os
from functools import cache

from claude_hooks.client.transport import view

UNSEEN = (
    "This session's files are not the ones that the daemon sees, as in a container, so nothing"
    " is stored or recalled for it"
)
UNSEEN_SESSION = UNSEEN.replace("This session's", "A session's")
FIX = "give the container a state folder of its own, with CLAUDE_HOOKS_HOME"


def is_elsewhere(theirs: str) -> bool:
    """`theirs` is from `transport.view`. A sandbox that shows the same folders is not elsewhere."""
    file_system, *lines = os.fsencode(theirs).split(b"\n")
    if not theirs or file_system == _own_file_system():
        return False
    return view(*(line.partition(b" ")[2] for line in lines)).split(b"\n")[1:] != lines


@cache
def _own_file_system() -> bytes:
    return view()
