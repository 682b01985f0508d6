"""The state machine, fed sessions that are made up and then delivered in any order."""

import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claude_hooks.daemon.hosts.claude.lines import entries_in
from claude_hooks.daemon.hosts.folding import TranscriptReader
from claude_hooks.daemon.hosts.segment import Utterance
from claude_hooks.daemon.turns.machine import Edited, LeftOut, Remove, Save, advance
from claude_hooks.daemon.turns.record import HookNote
from claude_hooks.daemon.turns.text.cleaning import clean_segment, digest_of

FEWER = settings(max_examples=30)


class Play:
    """Writes a transcript as Claude Code does, and collects every event that could come of it."""

    def __init__(self, with_ids):
        self.with_ids, self.data, self.events, self.expected = with_ids, b"", [], {}
        self.prompt_id = ""

    def write(self, kind, content=None, **fields):
        record = {"type": kind, "uuid": f"u{len(self.data)}", **fields}
        if content is not None:
            record["message"] = {"content": content}
        if kind == "user" and self.with_ids:
            record["promptId"] = self.prompt_id
        self.data += json.dumps(record).encode() + b"\n"
        *_, (last, _reach) = TranscriptReader().segments(entries_in(io.BytesIO(self.data)))
        self.events.append(clean_segment(last))

    def segments(self):
        return [
            clean_segment(one)
            for one, _ in TranscriptReader().segments(entries_in(io.BytesIO(self.data)))
        ]

    def note(self, kind, text, **fields):
        role, author = ("prompt", "typed") if kind == "prompt" else ("reply", "model")
        note = HookNote(
            kind=kind,
            prompt_id=self.prompt_id if self.with_ids else "",
            time=len(self.events) + 1,
            size=len(self.data),
            digest=digest_of(text),
            utterance=Utterance(role, author, text) if text else None,
            **fields,
        )
        self.events.append(note)

    def turn(self, number, prompt, mid_turn, background, ending):
        self.prompt_id, prompts, replies = f"p{number}", [prompt], []
        self.note("prompt", prompt)
        self.write("user", prompt)
        key = self.events[-1].id
        call = {"command": f"make {number}", "run_in_background": background}
        tool = {"type": "tool_use", "id": f"c{number}", "name": "Bash", "input": call}
        self.write("assistant", [{"type": "text", "text": f"Looking at {number}."}, tool])
        self.write("user", [{"type": "tool_result", "tool_use_id": f"c{number}", "content": "ok"}])
        if mid_turn:
            own_id = self.prompt_id
            self.prompt_id += mid_turn
            prompts.append(f"Also do {number}")
            self.note("prompt", prompts[-1])
            self.write("attachment", attachment={"type": "queued_command", "prompt": prompts[-1]})
            self.prompt_id = self.prompt_id if ending == "stop" else own_id
        if ending == "stop":
            replies.append(self.reply(f"Made {number}."))
        elif ending == "interrupt":
            self.note("end", "")
        self.expected[key] = prompts, replies, [f"make {number}"]
        return key

    def report(self, number, key):
        self.prompt_id = f"r{number}"
        if self.with_ids:
            self.note("prompt", "", machine=True, launched_by=f"c{number}")
        self.write("user", f"<task-notification><tool-use-id>c{number}</tool-use-id>")
        self.expected[key][1].append(self.reply(f"Number {number} has finished."))

    def reply(self, text):
        self.note("end", text)  # before the transcript has it
        self.write("assistant", [{"type": "text", "text": text}])
        return text


@st.composite
def plays(draw):
    play, waiting = Play(draw(st.booleans())), []
    for number in range(draw(st.integers(1, 4))):
        background = draw(st.booleans())
        key = play.turn(
            number,
            draw(st.sampled_from(["yes", "Why is it slow?"])),
            draw(st.sampled_from([None, None, " ", "-mid"])),
            background,
            draw(st.sampled_from(["stop", "stop", "interrupt", "killed"])),
        )
        if background:
            waiting.append((number, key))
        if waiting and draw(st.booleans()):
            play.report(*waiting.pop(0))
    return play


def disordered(events):
    repeats = st.lists(st.sampled_from(events), max_size=6)
    return repeats.flatmap(lambda again: st.permutations(events + again))


def logged(events):
    """As the recorder would leave it, from the actions alone."""
    log = {}
    for event in events:
        turns, actions = advance("s", log, [event])
        for action in actions:
            if isinstance(action, Remove):
                del log[action.turn.key]
            else:
                log[action.turn.key] = action.turn
        assert log == turns
    return log


def work_in(turns):
    return {key: (turn.prompts, turn.replies, turn.commands) for key, turn in turns.items()}


@FEWER
@given(plays())
def test_a_live_session_gives_each_turn_once(play):
    assert work_in(logged(play.events)) == play.expected


@FEWER
@given(plays())
def test_its_transcript_alone_gives_the_same_turns(play):
    assert work_in(advance("s", {}, play.segments())[0]) == play.expected


@given(st.data(), plays())
@pytest.mark.slow
def test_late_repeated_and_reordered_events_give_the_same_turns(data, play):
    turns = logged(data.draw(disordered(play.events)))
    assert work_in(turns) == play.expected
    in_order = logged(play.events)
    assert {k: t.content() for k, t in turns.items()} == {
        k: t.content() for k, t in in_order.items()
    }


@FEWER
@given(st.data(), plays())
def test_lost_hooks_lose_nothing_that_the_transcript_has(data, play):
    heard = data.draw(st.lists(st.sampled_from(play.events), unique_by=id))
    turns = logged([*heard, *play.segments()])
    assert work_in(turns) == play.expected


@FEWER
@given(st.data(), plays())
def test_an_event_that_comes_again_asks_for_nothing(data, play):
    turns = logged(play.events)
    assert advance("s", turns, [data.draw(st.sampled_from(play.events))])[1] == []


@FEWER
@given(st.data(), plays())
def test_no_later_event_brings_back_the_text_of_a_turn_that_is_left_out(data, play):
    key = data.draw(st.sampled_from(sorted(play.expected)))
    events = [*play.segments(), LeftOut(key, "opted out"), *data.draw(disordered(play.events))]
    turns = logged(events)
    assert work_in(turns) == play.expected | {key: ([], [], [])}
    assert turns[key].utterances == []


@FEWER
@given(plays())
def test_no_later_reading_undoes_an_edit(play):
    key, text = next(iter(play.expected)), "The cap is 10 seconds"
    turns, (action,) = advance("s", logged(play.events), [Edited(key, text, "", text)])
    assert isinstance(action, Save)
    assert work_in(advance("s", turns, play.events)[0])[key] == ([], [text], [])
