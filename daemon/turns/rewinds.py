"""Turns that the user has gone back behind, and whether their work is gone too."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from claude_hooks.daemon.turns.record import Turn
from claude_hooks.daemon.turns.text.cleaning import line_digest

_LARGEST_FILE = 2 << 20


def mark_rewound(turns: Iterable[Turn]) -> None:
    """A prompt that follows the same line as an earlier one takes the place of all since then.

    Two terminals on one session can look the same, until the first of them goes on. Pure.
    """
    read = [turn for turn in turns if turn.segments and not turn.agent]
    read.sort(key=lambda turn: turn.segments[0].start)
    first_after: dict[str, int] = {}
    ending_with: dict[str, int] = {}
    for place, turn in enumerate(read):
        opening = turn.segments[0]
        if opening.parent and opening.prompt_digests:
            for replaced in read[first_after.setdefault(opening.parent, place) : place]:
                replaced.branch_state = replaced.branch_state or "rewound"
        followed = ending_with.get(opening.parent, place)
        if followed < place and not read[place - 1].branch_state:
            while followed >= 0 and read[followed].branch_state:
                read[followed].branch_state = "taken up again"
                followed -= 1
        ending_with |= {one.last_line: place for one in turn.segments if one.last_line}


def edits_stand(turn: Turn) -> bool:
    """Claude Code can rewind the conversation and leave the code as it is. Blocks."""
    for path, digest in (pair for one in turn.segments for pair in one.written.items()):
        with suppress(OSError, ValueError):
            if Path(path).is_file() and Path(path).stat().st_size <= _LARGEST_FILE:
                lines = Path(path).read_text("utf-8", "replace").split("\n")
                if digest in map(line_digest, lines):
                    return True
    return False
