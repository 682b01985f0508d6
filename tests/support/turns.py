"""Records of turns, for the tests of what is made from them."""

from claude_hooks.daemon.hosts.segment import Segment, Utterance
from claude_hooks.daemon.turns.record import Turn


def turn_of(prompts=(), replies=(), **work):
    said = [Utterance("prompt", "typed", text) for text in prompts]
    said += [Utterance("reply", "model", text) for text in replies]
    segment = Segment(id="p", utterances=said, **work)
    return Turn(session="s", key="p", segments=[segment])
