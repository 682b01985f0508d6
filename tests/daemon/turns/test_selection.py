import json

from hypothesis import assume, given
from hypothesis import strategies as st

from claude_hooks.daemon.core.kept_text import Piece
from claude_hooks.daemon.turns.forgetting.selection import Criteria, Selection, words_of
from claude_hooks.daemon.turns.forgetting.stores import text_in

WORDS = st.text("abcéñжя语言", min_size=1, max_size=8)
BREAKS = st.sampled_from([" ", "\n", "\t", '"', "/", "_", "\\n", "\u2028"])


@given(WORDS, BREAKS, BREAKS, st.integers(0, 3))
def test_a_word_is_found_however_often_its_record_was_encoded(word, before, after, depth):
    record = f"x{before}{word}{after}y"
    for _ in range(depth):
        record = json.dumps({"payload": [record]})
    assert Criteria(words_of(word.upper())).is_in(text_in(record))


@given(st.text("abc", min_size=1), st.text("abc"), st.text("abc"))
def test_part_of_a_word_is_not_that_word(word, before, after):
    assume(before or after)
    assert not Criteria(words_of(word)).is_in(before + word + after)


def test_a_piece_of_no_known_project_is_found_by_words_only():
    piece, here = Piece(text="the quokka"), frozenset(["shop"])
    assert Selection(Criteria(words_of("quokka"), here)).means(piece)
    assert not Selection(Criteria(projects=here)).means(piece)
    piece.project = "other"
    assert not Selection(Criteria(words_of("quokka"), here)).means(piece)
