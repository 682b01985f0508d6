import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from claude_hooks.daemon.memory.capture import task_text
from claude_hooks.daemon.memory.text.gists import gist, title_of
from claude_hooks.daemon.turns.record import Step
from claude_hooks.providers.memory.records import MAX_TEXT_BYTES, Memory
from claude_hooks.providers.memory.text import passages, plain, sections_of
from tests.support.turns import turn_of


def task(*turns, form="markdown", overturning=()):
    steps = [
        replace(
            turn_of([prompt], [reply]),
            key=str(at),
            step=Step(task="0", overturns=str(at - 1) if at in overturning else ""),
        )
        for at, (prompt, reply) in enumerate(turns)
    ]
    return task_text.memory_of(steps, form, "general")


def test_the_conclusion_is_shown_without_pleasantries_or_a_tables_rules():
    reply = """Perfect! All 40 tests pass. Here's a summary of the changes:

## Summary

| File | Change |
|------|--------|
| `pool.py` | **Closes** idle connections |

---
Want me to commit this?"""
    shown = gist(task(("Stop the leak", reply)), 400)
    assert shown == "Asked: Stop the leak Result: `pool.py`: Closes idle connections;"


def test_an_offer_to_commit_is_no_conclusion():
    reply = (
        "Here's the updated section:\n\n```\n" + "A long line. " * 20 + "\n```\nWant me to commit?"
    )
    assert gist(task(("Document the release steps", reply)), 400) == (
        "Asked: Document the release steps"
    )


def test_a_pointer_to_a_task_that_changed_course_has_both_requests_and_no_scrap_of_an_answer():
    memory = task(
        ("Cache the price list in Redis for an hour", "Added the cache. " * 20),
        ("No, keep the prices in the process instead", "They are now in a dictionary. " * 20),
        overturning=[1],
    )
    assert gist(memory, 200, {"price": 1.0}) == (
        "Asked: Cache the price list in Redis for an hour"
        " Then: No, keep the prices in the process instead"
    )


def test_a_plan_is_known_by_its_title():
    memory = task(("Implement the following plan:\n\n# Plan: Shard the log\n\nLong text", "Done."))
    assert (title_of(memory), gist(memory, 60)) == (
        "Shard the log",
        "Asked: Shard the log Result: Done.",
    )


def test_an_excerpt_breaks_no_name():
    filler = "Nothing of note happened in this step of the release at all. " * 30
    names = "The run of drift.e2e.test.ts failed on 0.1.0-beta.2 of the package."
    for memory in (task(("Release", filler + names)), Memory(text=filler + names, project="")):
        assert names in gist(memory, 300, {"drift": 1.0, "beta": 1.0})


@pytest.mark.parametrize(
    ("offer", "reply", "named"),
    [
        ("**Option A:** Redis\n**Option B:** Postgres", "B please", "B: Postgres"),
        ("We could: 1) poll, 2) push, or 3) stream. I recommend 1.", "go with 2", "2: push"),
        ("| # | Issue |\n|--|--|\n| 6 | Flash on load |", "fix 6", "6: Flash on load"),
        ("### 1. キャッシュ\n### 2. 索引を追加", "2番でお願いします", "2: 索引を追加"),
        ("1. Cron\n2. Timer\n3. Queue", "the second one, please", "2: Timer"),
        ("A) Cron\nB) Timer\nC) Queue", "take the last option", "C: Queue"),
        ("1. Cron\n2. Timer\n3. Queue", "dann die zweite Variante", "2: Timer"),
        ("1. Cron\n2. Timer\n3. Queue", "давай последний", "3: Queue"),
        ("1. Cron\n2. Timer\n3. Queue", "la primera", "1: Cron"),
        ("1. Cron\n2. Timer\n3. Queue", "选第二种吧", "2: Timer"),
        ("1. Cron\n2. Timer\n3. Queue", "三つ目でお願い", "3: Queue"),
        ("1. Cron\n2. Timer\n3. Queue", "두 번째로 해줘", "2: Timer"),
    ],
)
def test_a_choice_is_named(offer, reply, named):
    assert f"Then: {reply} ({named})" in task(("Options?", offer), (reply, "Done.")).text


def test_a_number_that_picks_nothing_is_left_alone():
    memory = task(("Set a cap", "It is 30 seconds, since version 2. Fine."), ("make it 2", "Ok."))
    assert "Then: make it 2\n" in memory.text


@pytest.mark.parametrize(
    "reply",
    ["undo the last commit", "run the tests first", "zeig die letzte Änderung", "第一次运行很慢"],
)
def test_an_ordinal_of_something_else_picks_nothing(reply):
    assert f"Then: {reply}\n" in task(("Options?", "1. Cron\n2. Timer"), (reply, "Ok.")).text


_TEXTS = st.text("ab <>&\n-é", min_size=1, max_size=40).map(str.strip).filter(bool)


@given(st.lists(st.tuples(_TEXTS, _TEXTS), min_size=1, max_size=5), st.sets(st.integers(1, 4)))
def test_a_task_reads_back_alike_from_both_forms(turns, overturning):
    for form in ("markdown", "xml"):
        sections = sections_of(task(*turns, form=form, overturning=overturning).text)
        assert sections.result == turns[-1][1]
        earlier = [(at + 1 not in overturning, reply) for at, (_, reply) in enumerate(turns[:-1])]
        assert [(step.held, step.outcome) for step in sections.steps] == earlier[::-1]


def test_a_long_task_fits_a_memory_and_an_earlier_steps_passages_stay_as_it_grows():
    turns = [(f"step {n}", f"Outcome {n}. " + "word " * 150) for n in range(4)]
    shorter, longer = (passages(plain(task(*turns[:n]).text)) for n in (3, 4))
    assert shorter[-2:] == longer[-2:]
    huge = task(*((f"{n} " + "问" * 16_000, "答" * 32_000 + f" end {n}") for n in range(12)))
    assert (len(huge.text.encode()) <= MAX_TEXT_BYTES, "end 11" in huge.text) == (True, True)


def test_an_earlier_step_keeps_its_own_question_and_comes_with_the_conclusion():
    memory = task(
        ("Why does the export time out?", "An index on accounts was missing."),
        ("Why do totals differ by a cent?", "Each line was rounded by itself."),
    )
    assert gist(memory, 400, {"export": 1.0}) == (
        "Asked: Why does the export time out? Result: An index on accounts was missing."
        " Then: Why do totals differ by a cent? Result: Each line was rounded by itself."
    )
    pointer = "Asked: Why does the export time out? Then: Why do totals differ by a cent?"
    assert gist(memory, 200, {"export": 1.0}) == pointer
    assert "index" not in gist(memory, 400, {"total": 1.0})


def test_an_earlier_step_also_comes_with_the_step_after_it():
    memory = task(
        ("Why does the export time out?", "An index on accounts was missing."),
        ("the nightly run was as slow", "The export held a lock while it wrote."),
        ("Why do totals differ by a cent?", "Each line was rounded by itself."),
    )
    shown = gist(memory, 500, {"export": 1.0, "time": 1.0})
    assert shown.index("An index") < shown.index("held a lock") < shown.index("was rounded")
