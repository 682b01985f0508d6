"""A turn as the text of a memory."""

import os

from ....client.redact import shorten
from ....providers.memory.records import MAX_TEXT_BYTES
from ...claude.transcript import Turn

_MOST_FILES = 20
_MOST_COMMANDS = 10


def files_of(turn: Turn, folder: str) -> list[str]:
    """Edited ones first. Relative to the project, so that they hold in every clone."""
    paths = dict.fromkeys(_relative(path, folder) for path in [*turn.edited, *turn.read])
    return list(paths)[:_MOST_FILES]


def markdown(turn: Turn, folder: str) -> str:
    """Holds no time, so that the same turn always gives the same text."""
    prompt, result = "\n\n".join(turn.prompts), "\n\n".join(turn.replies) or turn.progress
    room = MAX_TEXT_BYTES // 2
    while True:
        sections = {
            "Prompt": shorten(prompt, room // 2),
            "Result": shorten(result, room),
            "Files touched": "\n".join(f"- {path[-200:]}" for path in files_of(turn, folder)),
            "Commands": "\n".join(f"- `{c}`" for c in turn.commands[-_MOST_COMMANDS:]),
        }
        text = "\n\n".join(f"## {name}\n{body}" for name, body in sections.items() if body)
        if len(text.encode()) <= MAX_TEXT_BYTES:
            return text
        room = room * 3 // 4


def _relative(path: str, folder: str) -> str:
    real = os.path.realpath(path) if os.path.isabs(path) else path
    return real.removeprefix(folder.rstrip("/") + "/")
