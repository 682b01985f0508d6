import pytest

from claude_hooks.providers.memory.sentences import split_clauses, split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["Is it done?", "Yes!", "It is."],
        ["See app.py:12.", "We are on 3.9.", "Do not use pip."],
        ["Use a queue, e.g. Redis vs. SQS.", "Then test."],
        ["Never run git add . here.", "Nor `go test ./... -race`."],
    ],
)
def test_a_sentence_ends_only_where_a_reader_would_end_it(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


def test_lines_lists_clauses_and_text_without_spaces():
    assert split_sentences("好了。下一步\n\nDone") == ["好了。", "下一步", "Done"]
    assert split_sentences("1. Build. 2. Ship.", numbered=True) == ["1. Build.", "2. Ship."]
    assert split_clauses("Fixed; one is left. Bye") == ["Fixed;", "one is left.", "Bye"]
