"""The model-written examples in `examples/`, as texts and as turns."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from claude_hooks.daemon.hosts.segment import Segment, Utterance
from claude_hooks.daemon.turns.record import Turn
from training.turns import FOLDER

EXAMPLES = Path(__file__).parent / "examples"
_HELD_OUT_EVERY = 5
_keys = itertools.count()


@dataclass(frozen=True)
class Story:
    file: str
    work: tuple[str, str]  # a prompt and its reply, as are the next two
    reversal: tuple[str, str]
    addition: tuple[str, str]
    question: str = ""


def lines_by_label(name):
    """Of a file that has its lines under headings such as `[past]`."""
    found = {}
    for block in _blocks(name):
        found[block[0].strip("[]")] = block[1:]
    return found


def is_held_out(place):
    return place % _HELD_OUT_EVERY == _HELD_OUT_EVERY - 1


def stories():
    return [
        Story(file, *(tuple(turn.split(" => ")) for turn in turns), question)
        for file, *turns, question in _blocks("stories.txt")
    ]


def later_stories():
    """Their reversals and additions come in another session, and so name their subject."""
    return [
        Story(file, *(tuple(turn.split(" => ")) for turn in turns))
        for file, *turns in _blocks("later.txt")
    ]


def turn_of(prompt, reply, *, edited=(), commands=(), session="written"):
    key = str(next(_keys))
    said = [Utterance("prompt", "typed", prompt), Utterance("reply", "model", reply)]
    paths = [f"{FOLDER}/{name}" for name in edited]
    segment = Segment(id=key, utterances=said, edited=paths, commands=list(commands))
    return Turn(session=session, key=key, segments=[segment], folder=FOLDER)


def _blocks(name):
    blocks = (EXAMPLES / name).read_text(encoding="utf-8").strip().split("\n\n")
    return [block.split("\n") for block in blocks if not block.startswith("#")]
