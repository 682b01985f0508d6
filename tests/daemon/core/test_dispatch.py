"""Dispatch, merging and the job queue, with small features made for the purpose."""

import asyncio
import json
from unittest.mock import AsyncMock, Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.client.common.paths import State
from claude_hooks.daemon.core import jobs
from claude_hooks.daemon.core.feature import Feature, Hook, Parts
from claude_hooks.daemon.core.feature_set import RunningFeatures
from claude_hooks.daemon.core.merge import Item, Order, Reply, Section, merge
from claude_hooks.daemon.core.serving import dispatch
from claude_hooks.daemon.core.serving.server import Server
from claude_hooks.daemon.hosts import events
from claude_hooks.daemon.hosts.replies import Decision, utf16_units
from claude_hooks.providers.database import Migration
from tests.support.isolation import CHECKOUT

items = st.builds(Item, st.text("a😀\n", min_size=1, max_size=40), st.sampled_from(["", "a", "b"]))
sections = st.builds(Section, st.sampled_from(Order), st.lists(items), st.text("o", max_size=9))


@given(st.lists(st.builds(Reply, st.lists(sections, max_size=3)), max_size=3), st.integers(0, 200))
def test_merged_context_never_exceeds_its_budget(replies, budget):
    assert utf16_units(merge(replies, budget).context) <= budget


def test_sections_are_ordered_and_items_are_dropped_whole():
    git = Section(Order.GIT, [Item("git", "g")])
    memories = Section(Order.MEMORIES, [Item("one", "1"), Item("x" * 50, "2")], "<", ">")
    too_long = Section(Order.PROBLEMS, [Item("y" * 50)], "heading")
    merged = merge([Reply([git]), Reply([memories, too_long])], 20)
    assert (merged.context, merged.keys) == ("<\none\n>\ngit", {"1", "g"})


def test_context_stays_under_claude_codes_cap():
    assert merge([Reply([Section(Order.OTHER, [Item("😀" * 5000)])])], 50_000).context == ""


@given(st.lists(st.sampled_from([None, "ask", "deny"])))
def test_deny_beats_ask_which_beats_no_opinion(verdicts):
    decision = merge([Reply(decision=v and Decision(v, v)) for v in verdicts], 0).decision
    expected = next((verdict for verdict in ("deny", "ask") if verdict in verdicts), None)
    assert (decision and decision.verdict) == expected


@pytest.mark.parametrize("kind", [one for one in events.EVENTS.values() if one.is_hook])
def test_each_party_gives_up_before_the_one_that_waits(kind):
    assert kind.deadlines.daemon < kind.deadlines.shim < kind.deadlines.settings


def test_every_recorded_payload_decodes_or_is_ignored():
    payloads = list((CHECKOUT / "tests/recorded/payloads").glob("*.json"))
    assert len(payloads) > 60
    for path in payloads:
        event, name = events.decode_event(path.read_bytes()), path.name.partition(".")[0]
        assert type(event) is events.EVENTS.get(name, type(None))


@pytest.fixture
async def start(tmp_path):
    started = []

    async def start(*hooks, part=None):
        state = State(tmp_path / "state")
        state.create()
        feature = Feature("sample", "", lambda: Parts(hooks=hooks), part=part)
        started.append(RunningFeatures(state, [feature], Mock()))
        await started[-1].start()
        return started[-1].runtime

    yield start
    for features in started:
        await features.close()


async def fire(runtime, event, cwd="/"):
    payload = {"hook_event_name": event, "session_id": "s", "cwd": str(cwd)}
    return await dispatch.handle(runtime, {}, {}, json.dumps(payload).encode())


async def speak(runtime, call):
    return Reply([Section(Order.OTHER, [Item("said", "key")])], decision=Decision("ask", "why"))


async def test_late_and_failing_handlers_leave_the_rest_and_raise_problems(start, monkeypatch):
    monkeypatch.setattr(events.PreToolUse, "deadlines", events.Deadlines(0.05, 1, 2))
    cancelled = asyncio.Event()

    async def late(runtime, call):
        try:
            await asyncio.sleep(60)
        finally:
            cancelled.set()

    async def failing(runtime, call):
        raise ValueError("boom")

    runtime = await start(*(Hook(events.PreToolUse, h) for h in (late, failing, speak)))
    outcome = await fire(runtime, "PreToolUse")
    assert json.loads(outcome.output)["hookSpecificOutput"] == {
        "hookEventName": "PreToolUse",
        "additionalContext": "said",
        "permissionDecision": "ask",
        "permissionDecisionReason": "why",
    }
    await asyncio.wait_for(cancelled.wait(), 5)
    first, second = runtime.problems.open()
    assert "missed its deadline" in first.message
    assert "boom" in second.message


async def test_a_failed_save_asks_the_shim_to_spool_and_its_problem_clears(start):
    faults = [OSError("disk full")]

    async def save(runtime, call):
        if faults:
            raise faults.pop()

    runtime = await start(Hook(events.Stop, save, saves=True))
    assert not (await fire(runtime, "Stop")).saved
    assert runtime.problems.open()
    assert (await fire(runtime, "Stop")).saved
    assert not runtime.problems.open()


@pytest.mark.parametrize("event", [events.Stop, events.PreCompact, events.SessionEnd])
async def test_context_is_withheld_where_it_would_do_harm(start, event):
    output = (await fire(await start(Hook(event, speak)), event.__name__)).output
    assert output == (b'{"decision":"block","reason":"why"}' if event is events.Stop else b"")


async def test_a_hook_that_arrives_as_the_daemon_stops_is_left_to_the_spool(start):
    server, reader, writer = Server(await start(), 0, Mock()), Mock(), Mock()
    await server.finish(1)
    server._converse = Mock()
    await server.serve(reader, writer)
    assert writer.close.called and not server._converse.called


async def test_an_item_is_seen_only_once_delivered(start):
    runtime = await start(Hook(events.UserPromptSubmit, speak))
    outcome = await fire(runtime, "UserPromptSubmit")
    assert await runtime.seen.items("s") == set()
    await dispatch.follow_up(runtime, outcome, delivered=True)
    assert await runtime.seen.items("s") == {"key"}
    assert await runtime.seen.items("s", "a-subagent") == set()


async def test_a_feature_with_no_part_is_off_under_every_marker(start, tmp_path):
    (tmp_path / ".claude-hooks-disable").write_text("keep: memory, mailbox, guards, sample")
    runtime = await start(Hook(events.UserPromptSubmit, speak))
    assert (await fire(runtime, "UserPromptSubmit", tmp_path)).output == b""


async def test_a_job_is_retried_then_dead_and_visible_then_revived(start):
    runtime = await start()
    queue = jobs.JobQueue(runtime.database, runtime.problems, first_retry=0.0001)
    done, broken = [], [b"1"]

    async def work(payload):
        if payload in broken:
            raise ValueError("no luck")
        done.append(payload)

    for payload in (1, 2, 3):
        await queue.add("sample", payload)
    queue.serve("sample", work)
    async with asyncio.timeout(20):
        while [group["state"] for group in await queue.summary()] != ["dead"]:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    assert done == [b"2", b"3"]
    assert "no luck" in runtime.problems.open()[0].message
    broken.clear()
    await queue.retry_failed()
    await queue.catch_up("sample", 20)
    await queue.retire("sample")
    assert done == [b"2", b"3", b"1"]
    assert await queue.summary() == []


async def test_a_later_handler_waits_for_the_shim_and_its_fault_is_told(start):
    async def failing(runtime, call):
        raise ValueError("boom")

    runtime = await start(Hook(events.Stop, failing, later=True))
    with runtime.jobs.held():
        outcome = await fire(runtime, "Stop")
        later = asyncio.create_task(dispatch.follow_up(runtime, outcome, delivered=False))
        await asyncio.sleep(0.01)
        assert not runtime.problems.open()
    await later
    assert "boom" in runtime.problems.open()[0].message


async def test_a_later_handler_runs_though_the_delivery_cannot_be_recorded(start):
    async def unrecordable(runtime, call):
        return Reply(notice="hello", on_delivered=AsyncMock(side_effect=OSError("disk full")))

    later = AsyncMock(__name__="later")
    runtime = await start(Hook(events.Stop, unrecordable), Hook(events.Stop, later, later=True))
    with pytest.raises(OSError, match="disk full"):
        await dispatch.follow_up(runtime, await fire(runtime, "Stop"), delivered=True)
    later.assert_awaited_once()


async def test_every_table_is_made_before_any_feature_starts(tmp_path):
    async def count(runtime):
        await runtime.database.query("SELECT * FROM shared")

    tables = Parts(migrations=[Migration("shared", "CREATE TABLE shared (text)")])
    features = [Feature("a", "", lambda: Parts(start=count)), Feature("b", "", lambda: tables)]
    (state := State(tmp_path)).create()
    await (running := RunningFeatures(state, features, Mock())).start()
    assert [feature.name for feature, _ in running.active()] == ["a", "b"]
    await running.close()
