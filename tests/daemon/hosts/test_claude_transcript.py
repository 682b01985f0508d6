import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.daemon.hosts.claude.lines import entries_in
from claude_hooks.daemon.hosts.folding import TranscriptReader
from tests.support.isolation import CHECKOUT


def recorded(name):
    return (CHECKOUT / f"tests/recorded/transcripts/{name}.jsonl").read_bytes()


def segments(data, reader=None):
    return [
        segment
        for segment, _ in (reader or TranscriptReader()).segments(entries_in(io.BytesIO(data)))
    ]


def texts(segment, role):
    return [one.text for one in segment.utterances if one.role == role]


def typed(data, reader=None):
    found = (one for one in segments(data, reader) if not one.machine)
    return [(texts(one, "prompt"), texts(one, "reply")) for one in found]


def test_an_interactive_session_gives_what_was_typed_and_answered():
    assert typed(recorded("interactive")) == [
        (["Create made.txt"], ["Created made.txt. FINAL_ANSWER"]),
        (["/note use tabs"], ["Noted."]),
        (["Run the build in the background"], ["Build started."]),
        (["Have an agent check app.py"], ["Agent started."]),
        (["A slow question"], []),
        (["Do a step", "Also remember tabs"], ["Both handled."]),
        (["What is left?"], ["Fix add()."]),
    ]


def test_a_notification_names_the_call_that_began_it():
    build, notification = segments(recorded("interactive"))[2:4]
    assert build.commands == ["sleep 2; echo built"]
    assert [notification.launched_by] == build.background_calls


def test_errors_interruptions_and_summaries_are_not_conversation():
    assert typed(recorded("api_error")) == [(["hi"], [])]
    assert typed(recorded("permission_rejected")) == [(["go"], [])]
    assert typed(recorded("auto_compact")) == [(["hi"], ["Done."])]
    assert typed(recorded("rewake")) == [(["go"], ["FIRST"])]
    assert [prompts for prompts, _ in typed(recorded("stop_blocked"))] == [["hi"]]


def test_edits_are_told_from_reads():
    (turn,) = segments(recorded("print_tools"))
    assert "/home/dev/project/app.py" in turn.edited
    assert "/home/dev/project/app.py" in turn.read


@given(st.integers(0, 200), st.binary(min_size=1).filter(lambda junk: b"\n" not in junk))
@pytest.mark.slow
def test_a_corrupt_line_costs_only_itself(place, junk):
    lines = recorded("interactive").splitlines(keepends=True)
    lines.insert(place, b"{" + junk[:1] + b"\0" + junk + b"\n")
    reader = TranscriptReader()
    found = typed(b"".join(lines), reader)
    assert (found, reader.unreadable) == (typed(recorded("interactive")), 1)


@pytest.mark.slow
@given(st.integers(0, len(recorded("interactive"))))
def test_a_line_still_being_written_is_left_for_later(size):
    data = recorded("interactive")
    reader = TranscriptReader()
    list(reader.segments(entries_in(io.BytesIO(data[:size]))))
    assert reader.unreadable == 0
    assert reader.offset == 0 or b"\n" in data[reader.offset - 1 : reader.offset + 1]
