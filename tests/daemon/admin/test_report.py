import json
from datetime import UTC, date, datetime, timedelta

from claude_hooks.daemon.admin.report.tokens import injected
from claude_hooks.daemon.memory.recall.traces import Trace
from tests.support.mcp_client import connected
from tests.support.session import context_of


def request_in(session, number, **usage):
    message = {"id": f"msg_{session.id}{number}", "model": "claude-opus-5-6", "usage": usage}
    line = {"type": "assistant", "sessionId": session.id, "cwd": str(session.cwd)}
    now = datetime.now(UTC).isoformat()
    session.append(json.dumps(line | {"timestamp": now, "message": message | {"content": []}}))


async def test_the_report_counts_what_happened_in_one_project(shared, project):
    elsewhere = shared.session(shared.folder())
    elsewhere.fire("PreToolUse", tool_name="Bash", tool_input={"command": "pkill -f other"})
    request_in(elsewhere, 0, input_tokens=9999)
    memory = shared.remember(project, "The invoice export times out without the account index")
    wrong = shared.remember(project, "Staging runs on port 8123")
    rule = shared.call("rules add", project, text="Never use tabs")
    session = shared.session(project)
    contexts = [
        context_of(session.start()),
        session.prompt("why does the invoice export time out?"),
    ]
    session.prompt("yes")
    session.fire("PreToolUse", tool_name="Bash", tool_input={"command": "pkill -f server"})
    for number in range(2):
        request_in(session, number, input_tokens=1000, cache_read_input_tokens=4000)
    shared.call("memory mark", id=wrong, verdict="wrong")
    async with connected(shared, project) as call:
        await call("memory_get", id=memory)
    shared.settle()

    report = shared.call("report", project, since="today")
    sources = {
        (one["source"], one["occasion"]): one["tokens"] for one in report["injected"]["sources"]
    }
    assert sources["rules and pins", "session start"] == -(-len(contexts[0].encode()) // 4)
    assert sources["memories", "prompt"] == -(-len(contexts[1].encode()) // 4)
    assert sources["our tools' answers", "tool answer"] and sources["guards", "tool call"]
    share = report["injected"]["share"]
    assert (share["new_input"], share["all_input"]) == (2000, 10_000)
    assert report["recall"] == {"sessions": 1, "prompts": 2, "prompts_given_memories": 1}
    for part in ("given", "opened"):
        assert [one["id"] for one in report[part]["memories"]] == [memory]
    assert [(one["id"], one["verdict"]) for one in report["marked"]] == [(wrong, "wrong")]
    assert [one["id"] for one in report["rules"]["made"]] == [rule["id"]]
    (today,) = report["days"]
    stored = sum(one["kind"] != "preference" for one in shared.memories(project))
    assert (today["stored"], today["given"], today["stopped"]) == (stored, 1, 1)
    text = shared.cli("report", cwd=project).stdout
    assert "1 of 2 prompts" in text and "pkill -f server" in text and "other" not in text
    assert shared.call("report", project, until="yesterday")["injected"]["tokens"] == 0


def test_days_count_back_from_the_end_of_the_period_which_is_today_at_the_latest(shared, project):
    def days(**period):
        found = shared.call("report", project, **period)["days"]
        return [(date.today() - date.fromisoformat(one["day"])).days for one in found]

    assert days(days=3, until=str(date.today() - timedelta(days=10))) == [12, 11, 10]
    assert days(until=str(date.today() + timedelta(days=60))) == days() == [6, 5, 4, 3, 2, 1, 0]


def test_no_share_is_claimed_of_less_input_than_we_added():
    trace = Trace(time=1, occasion="prompt", project="p", session="s", tokens={"memories": 500})
    figures = injected([trace], {"new": 480, "all": 1680, "requests": []})
    assert figures["share"] is None and "lack some" in figures["why_no_share"]


def test_a_token_counts_for_each_later_request_until_a_compaction():
    def trace(time, occasion, tokens, agent=""):
        tokens = {"memories": tokens}
        return Trace(
            time=time, occasion=occasion, project="p", session="s", agent=agent, tokens=tokens
        )

    def quarter(number, count, is_main=True):
        span = {"from": 900 * number, "until": 900 * (number + 1)}
        return span | {"session": "s", "is_main": is_main, "count": count}

    traces = [
        trace(1000, "prompt", 100),
        trace(1100, "subagent", 1000, "a"),
        trace(1200, "subagent", 0, "b"),
        trace(2700, "compaction", 10),
    ]
    requests = [quarter(0, 50), quarter(1, 2), quarter(2, 3), quarter(3, 7), quarter(1, 8, False)]
    share = injected(traces, {"all": 100_000, "new": 10_000, "requests": requests})["share"]
    assert share["with_rereading"] == 100 * (2 + 3) + 1000 * 4 + 10 * 7
    assert share["of_new_input"] == 0.111
