"""Masking changes a record's words, and nothing by which it is found or understood."""

import json

import pytest

from claude_hooks.client.common.redact import MASK, shorten
from claude_hooks.client.common.redaction.exact import ExactText
from claude_hooks.daemon.core.framing import one_line
from claude_hooks.daemon.core.kept_text import Piece
from claude_hooks.daemon.hosts.segment import Segment, Utterance
from claude_hooks.daemon.turns.forgetting.rewriting import masked_stored, masked_turn
from claude_hooks.daemon.turns.record import Turn

SESSION = "0b5e2c1a-4821-4b57-9a39-5d1c0e6f8a42"


@pytest.mark.parametrize("secret", ["4821", "prompt"])
def test_a_turn_keeps_its_ids_and_who_said_what(secret):
    text = f"Host {secret}. Mine {secret}\npasted {secret}\nmine again"
    pasted = text.index("pasted"), text.index("\nmine again")
    segment = Segment(id=SESSION, utterances=[Utterance("prompt", "typed", text, (pasted,))])
    turn = Turn(session=SESSION, key=SESSION, segments=[segment], preamble=text.index("Mine"))
    masked = masked_turn(turn, ExactText(secret).masked)
    assert masked.source == turn.source
    assert masked.own_words == f"Mine {MASK}\nmine again"
    assert masked.texts("preamble") == [f"Host {MASK}. "]


def test_an_id_that_happens_to_hold_a_pin_is_left():
    stored = json.dumps({"to": SESSION, "body": "the PIN: 4821", "time": 1748214821})
    masked = masked_stored(stored, ExactText("4821"), [Piece(text="the PIN: 4821")])
    assert json.loads(masked) == {"to": SESSION, "body": f"the PIN: {MASK}", "time": 1748214821}


def test_what_a_cut_has_left_of_it_is_masked_too():
    secret = ExactText("correcthorsebattery")
    assert secret.masked(one_line("Use=correcthorsebattery here", 20)) == f"Use={MASK}…"
    cut = shorten("Use correcthorsebattery here and correcthorsebattery too", 41)
    assert secret.masked(cut) == f"Use {MASK}\n[…]\n{MASK} too"
    assert not secret.is_in("correct… and correcthorse alone")
