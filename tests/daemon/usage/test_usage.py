import csv
import json
import shutil
import subprocess
import time
from collections import Counter
from contextlib import closing
from datetime import datetime

import apsw
import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.client import control
from claude_hooks.daemon.usage import limits
from claude_hooks.daemon.usage.statistics import ledger, reports, weeks
from claude_hooks.providers.database import connect, migrate
from tests.support import history
from tests.support.history import logged, proxy_log, reply, transcript
from tests.support.isolation import CHECKOUT

DAY = 86400


def total(user):
    return user.call("usage", days=3660)["total"]


def odd_replies():
    """One that asked an advisor, streamed in two lines, and two from a gateway that has one id."""
    advice = {"type": "advisor_message", "model": "claude-opus-4-7", "input_tokens": 5000}
    steps = [{"type": "message", "input_tokens": 30, "output_tokens": 1}]
    usage = {"input_tokens": 30, "iterations": [*steps, advice | {"output_tokens": 70}]}
    advised = reply("msg_advised", usage=usage, requestId="req_advised")
    relayed = [reply("relay", ago=n, usage={"input_tokens": n}) for n in (100, 200)]
    return advised, advised, *relayed


def told_twice(name, first, second, *, requests):
    """Two lines with one message id. `requests` is how many they stand for."""
    return pytest.param([reply(name, **first), reply(name, **second)], requests, id=name)


_CACHED = {"input_tokens": 30, "cache_read_input_tokens": 1000}
_REPLAYED = {"isSidechain": True, "usage": {"cache_read_input_tokens": 50_000}}
TOLD_TWICE = [
    told_twice(
        "msg_replayed_for_a_side_question",
        {"requestId": "req_1a", "usage": _CACHED},
        {"requestId": "req_1b", **_REPLAYED},
        requests=1,
    ),
    told_twice(
        "msg_whose_input_moves_to_the_cache",
        {"requestId": "req_2", "output": 0, "usage": {"input_tokens": 1030}},
        {"requestId": "req_2", "usage": _CACHED},
        requests=1,
    ),
    told_twice(
        "msg_4",
        {"requestId": "req_4", "output": 0, "usage": {"input_tokens": 1030}},
        {"requestId": "req_4", "usage": _CACHED},
        requests=1,
    ),
    told_twice(
        "msg_id_that_a_gateway_uses_again",
        {"requestId": "req_3a", "usage": _CACHED},
        {"requestId": "req_3b", "usage": _CACHED},
        requests=2,
    ),
    told_twice(
        "short", {"ago": 60, "usage": _CACHED}, {"sessionId": "s2", "usage": _CACHED}, requests=2
    ),
]


@pytest.mark.parametrize(("lines", "requests"), TOLD_TWICE)
@pytest.mark.parametrize("order", [1, -1], ids=["in order", "reversed"])
def test_lines_with_one_id_count_as_what_was_sent(tmp_path, lines, requests, order):
    for line in lines[::order] * 2:
        history.append(tmp_path / "t.jsonl", line)
        ledger.ingest(
            tmp_path / "u.db", ledger.Sources([], [(tmp_path / "t.jsonl", "claude")], "m")
        )
    with ledger.opened(tmp_path / "u.db") as connection:
        rows = ledger.rows_in(connection)
    sums = [sum(row.counts[name] for row in rows) for name in ("requests", "input", "cache_read")]
    assert sums == [requests, 30 * requests, 1000 * requests]
    assert {row.agent for row in rows} == {"main"}


def test_a_reused_id_counts_once_for_each_request_with_the_proxys_log_too(user):
    for name, size in (("req_1", 100), ("req_2", 5000)):
        usage, reused = {"input_tokens": size, "output_tokens": 10}, "msg_that_is_used_again"
        transcript(user, reply(reused, usage=usage, requestId=name))
        proxy_log(user, logged(id=reused, request_id=name, usage=usage))
    assert [total(user)[name] for name in ("requests", "input", "output")] == [2, 5100, 20]


def test_advisors_count_under_their_model_and_a_gateways_replies_apart(user):
    transcript(user, *odd_replies())
    rows = user.call("usage", days=3, by="model")["rows"]
    assert [(row["requests"], row["input"]) for row in rows] == [(1, 5000), (3, 330)]
    assert rows[0]["model"] == "claude-opus-4-7"


def test_cache_tokens_weigh_by_lifetime_and_model(user):
    usage = {"input_tokens": 0, "cache_creation_input_tokens": 300, "cache_read_input_tokens": 1000}
    usage["cache_creation"] = {"ephemeral_5m_input_tokens": 200, "ephemeral_1h_input_tokens": 100}
    weights = {"claude-opus-4-20250514": 550, "claude-opus-5-5": 500, "claude-fable-5-1": 475}
    transcript(user, *(reply(output=0, model=model, usage=usage) for model in weights))
    rows = user.call("usage", days=3, by="model")["rows"]
    assert {row["model"]: row["weighted_tokens"] for row in rows} == weights


@pytest.mark.parametrize("fields", [{"requestId": "req_1"}, {}])
def test_a_streamed_message_counts_once_with_its_last_figures(user, fields):
    for output in (4, 4, 210):
        transcript(user, reply("msg_1", output, **fields))
        figures = total(user)
    assert (figures["requests"], figures["output"], figures["input"]) == (1, 210, 12)


@pytest.mark.slow
def test_figures_outlive_the_transcript_and_a_fork_adds_nothing(user):
    streamed = [reply("a", ago=2), reply("a", ago=1)]
    path = transcript(user, *streamed, reply("b"))
    assert "2 new requests from 1 file" in user.run("claude-hooks-rollup").stdout
    transcript(user, *(one | {"sessionId": "fork"} for one in (*streamed, reply("c"))), name="fork")
    path.unlink()
    control.restart(user.state)
    rows = user.json("usage", "--by", "session", "--days", 1)["rows"]
    assert {row["session"]: row["requests"] for row in rows} == {"s1": 2, "fork": 1}


def test_bad_lines_are_skipped_and_counted_and_a_half_written_one_waits(user):
    transcript(user, '{"type": "assist', "[]", {"type": "assistant"}, {"type": "new-kind"}, reply())
    path, line = proxy_log(user, {"unknown": 1}), json.dumps(logged(usage={"output_tokens": 5}))
    with path.open("a") as file:
        file.write(line[:30])
    assert "4 unreadable lines skipped" in user.cli("usage").stdout
    history.append(path, line[30:])
    assert total(user)["output"] == 15 and "4 unreadable" in user.checks()["usage"]["finding"]


def test_shares_of_the_limit_subagents_and_the_cache(user):
    cached = {"input_tokens": 100, "cache_read_input_tokens": 300}
    transcript(user, *(reply(usage=cached, output=0, ago=DAY) for _ in range(3)))
    transcript(user, reply(usage=cached, output=0, isSidechain=True), name="s1/subagents/agent-1")
    refusal = {
        "model": "<synthetic>",
        "error": "rate_limit",
        "apiErrorStatus": 429,
        "requestId": "r",
    }
    transcript(user, reply(usage={"input_tokens": 0}, output=0, **refusal))
    proxy_log(user, logged(id="r", status=429))
    limits.store(
        user.state, limits.as_headers({"seven_day": limits.Window(0.4, time.time() + DAY)})
    )
    data = user.json("usage")
    assert [row["weekly_limit_share"] for row in data["rows"]] == [0.3, 0.1]
    names = ("cache_hit_rate", "subagent_share", "rate_limit_replies", "status_429", "requests")
    assert [data["total"][name] for name in names] == [0.75, 0.25, 1, 1, 5]
    assert "7-day limit is 40% used" in user.cli("usage").stdout
    assert user.json("usage", "--weeks-back", 1)["rows"] == []
    assert len(user.json("usage", "--by", "week")["rows"]) == 1


def test_names_stay_text_and_an_opted_out_folder_goes_unnamed(user):
    (secret := user.folder("secret-plan")).joinpath(".claude-hooks-disable").touch()
    transcript(user, reply(cwd='=cmd|"x",\x1b[2J'), reply(cwd=str(secret)))
    printed = user.cli("usage", "--by", "project", "--csv").stdout
    names = {row["project"] for row in csv.DictReader(printed.splitlines())}
    assert names == {'\'=cmd|"x",\\u001b[2J', "(opted out)"}
    assert "\x1b" not in user.cli("usage", "--by", "project").stdout
    assert b"secret-plan" not in user.stored_bytes()


def test_health_marks_what_is_at_twice_its_baseline_and_is_logged_daily(user):
    def day(ago, errors, phrases):
        fields = {
            "effort": "high",
            "model_requested": "claude-a",
            "model_delivered": "claude-a-20260101",
        }
        counts = ({"simplest_fix": int(n < phrases)} for n in range(100))
        return [logged(ago, stop_phrase_counts=one, **fields) for one in counts] + [
            logged(ago, status=429) for _ in range(errors)
        ]

    proxy_log(user, *day(DAY, 2, 5), *day(2 * DAY, 2, 5), *day(0, 9, 6))
    proxy_log(user, logged(model_requested="claude-opus-5", model_delivered="claude-haiku-4"))
    line = user.cli("health").stdout
    assert "requests 110 · 429s 9 ↑ · 5xxs 0 · model divergences 1 · " in line
    assert "phrases per 1,000 replies: high 60 ·" in line
    user.close()
    with closing(apsw.Connection(str(user.state.database))) as database:
        database.execute("UPDATE jobs SET due = 1 WHERE kind = 'usage-rollup'")  # as after sleep
    user.settle()
    assert "requests 102" in (user.state.root / "health.log").read_text()
    assert {"kind": "usage-rollup", "state": "scheduled"}.items() <= user.call("jobs")[-1].items()


def test_totals_equal_ccusages(user, ccusage):
    copies = user.home / ".claude/projects/recorded"
    shutil.copytree(CHECKOUT / "tests/recorded/transcripts", copies)
    # ccusage adds up the cache writes by lifetime, which the scripted API left at zero.
    for path in copies.rglob("*.jsonl"):
        text = path.read_text()
        path.write_text(text.replace('5m_input_tokens":0', '5m_input_tokens":20'))
    transcript(user, *(reply("msg_1", output, requestId="req_1") for output in (4, 4, 210)))
    transcript(user, *odd_replies())
    transcript(user, *(line for case in TOLD_TWICE for line in case.values[0]))
    relayed = {"type": "agent_progress", "message": reply(requestId="req_relayed")}
    transcript(user, {"type": "progress", "sessionId": "s1", "data": relayed})
    history.a_fortnight(user)
    printed = subprocess.check_output(
        [ccusage, "daily", "--json", "--offline"], env=user.env, cwd=user.home
    )
    theirs, ours = json.loads(printed)["totals"], total(user)
    names = {
        "input": "input",
        "output": "output",
        "cache_write": "cacheCreation",
        "cache_read": "cacheRead",
    }
    assert {n: ours[n] for n in names} == {
        n: theirs[f"{other}Tokens"] for n, other in names.items()
    }


def test_the_week_follows_the_configured_reset():
    friday = datetime(2026, 12, 25, 10).timestamp()
    assert weeks.week_of(friday, " FRIDAY 10:00", 5)[0] == friday
    assert weeks.week_of(friday - 1, "fri 10:00", 0)[1] == friday
    assert weeks.week_of(friday, "", 0)[0] == datetime(2026, 12, 21).timestamp()


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 9), st.booleans()), max_size=8))
@pytest.mark.slow
def test_reading_in_steps_or_again_gives_the_same_sums(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("usage")
    sources = ledger.Sources([], [(folder / "t.jsonl", "claude")], "marker")
    for name, output, ingests in steps:
        history.append(folder / "t.jsonl", reply(name, output))
        if ingests:
            ledger.ingest(folder / "usage.db", sources)
    ledger.ingest(folder / "usage.db", sources)
    with ledger.opened(folder / "usage.db") as connection:
        found = sum(row.counts["output"] for row in ledger.rows_in(connection))
    assert found == sum(max((o for n, o, _ in steps if n == name), default=0) for name in "abc")


def test_an_error_without_an_id_counts_once(user):
    error = {"error": "rate_limit", "apiErrorStatus": 429}
    transcript(user, reply(output=0, model="<synthetic>", ago=time.time() % 900 / 2, **error))
    proxy_log(user, logged(status=429, session_id="s1", ago=time.time() % 900 / 2))
    assert total(user)["requests"] == 1


def test_a_null_in_a_block_costs_no_tokens_and_no_path_is_kept(user):
    transcript(
        user, reply(output=777, content=[{"type": "thinking", "signature": None}]), name="xyzzy"
    )
    assert total(user)["output"] == 777 and b"xyzzy" not in user.stored_bytes()


def test_limits_merge_by_window_and_the_week_outlives_its_reset(user):
    def heard(ago, **used):
        windows = {name: limits.Window(one, resets) for name, one in used.items()}
        limits.store(user.state, limits.as_headers(windows), history.stamp(ago))

    resets = int(time.time()) + 600
    heard(30, five_hour=0.2, seven_day=0.5)
    heard(10, five_hour=0.95)
    heard(20, five_hour=0.4)  # a slow stream
    known = limits.windows_in(limits.stored(user.state))
    assert (known["five_hour"].used, known["seven_day"].used) == (0.95, 0.5)
    old = {"raw_headers": limits.as_headers({"seven_day": limits.Window(0.5, resets - 14 * DAY)})}
    assert limits.last_weekly_reset(old) == resets


def test_the_dashboards_figures_are_the_commands_and_can_be_one_projects(user):
    shop = user.repository("shop", "https://example.com/acme/shop")
    user.remember(shop, "a note")
    folders = [shop, shop / "docs", "/a/api", "/b/api", *(f"/src/tool{n}" for n in range(6))]
    transcript(user, *(reply(cwd=str(one), output=99 - n) for n, one in enumerate(folders)))
    shown = user.call("usage overview")
    assert shown["total"] == shown["week"] == total(user)
    assert [row["name"] for row in shown["projects"]] == [
        *("acme/shop", "a/api", "b/api", "tool0", "tool1", "tool2", "3 others")
    ]
    assert sum(row["count"] for row in shown["projects"]) == shown["total"]["tokens"]
    own = user.call("usage overview", days=1, project="example.com/acme/shop")
    assert own["today"]["requests"] == sum(hour["requests"] for hour in own["hours"]) == 2


def test_sums_from_before_there_were_hosts_are_claude_codes(tmp_path):
    with closing(connect(tmp_path / "usage.db")) as connection:
        migrate(connection, "usage", ledger._MIGRATIONS[:1], tmp_path / "backup.db")
        row = 900, "s", "/shop", "main", "opus", "high", b'{"output": 42}'
        connection.execute("INSERT INTO rollups VALUES (?, ?, ?, ?, ?, ?, ?)", row)
    with ledger.opened(tmp_path / "usage.db") as connection:
        assert ledger.rows_in(connection) == [(*row[:-1], "", {"output": 42})]


def test_another_hosts_tokens_take_none_of_the_weekly_limit():
    rows = [
        ledger.UsageRow(0, "s", "", "main", "m", "", host, Counter(input=100))
        for host in ("", "codex")
    ]
    both = reports.with_share(rows, 1000)
    assert (both["tokens"], both["weekly_limit_share"]) == (200, 0.1)
