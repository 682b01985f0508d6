import json
import os
import socket
import time
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from playwright.sync_api import expect

from tests.support import history
from tests.support.dashboard import Tab, opened
from tests.support.stand_ins.upstream import Upstream, whole
from tests.support.user import eventually


def get(url, data=None, **headers):
    try:
        with urlopen(Request(url, data, headers)) as response:
            return response.status, response.read()
    except HTTPError as error:
        with error:
            return error.code, error.read()


def is_open(user):
    return any(check["name"] == "dashboard" for check in user.call("live-checks"))


@pytest.mark.slow
def test_the_port_comes_back_after_a_restart_until_it_is_closed(user):
    address = opened(user)["address"]
    user.ctl("restart")
    eventually(lambda: is_open(user))
    assert get(f"{address}/healthz")[0] == 200
    user.cli("dashboard", "--stop")
    user.ctl("restart")
    assert not (user.state.run / "dashboard").exists() and not is_open(user)


@pytest.mark.slow
@pytest.mark.parametrize("what", ["a reboot", "a week without a visit"])
def test_the_port_stays_closed_after(user, what):
    opened(user)
    user.ctl("stop")
    record = user.state.run / "dashboard"
    if what == "a reboot":
        record.write_text("the boot before")
    else:
        os.utime(record, (then := time.time() - 7 * 86400, then))
    user.ctl("start")
    assert not record.exists() and not is_open(user)


@pytest.mark.slow
def test_a_port_that_was_taken_meanwhile_is_a_problem_with_a_fix(user):
    port = int(opened(user)["address"].rpartition(":")[2])
    user.ctl("stop")
    with socket.create_server(("127.0.0.1", port)):
        user.ctl("start")
        assert "listen_port" in eventually(lambda: user.problems().get("dashboard.port"))["fix"]
    opened(user)
    assert "dashboard.port" not in user.problems()


def test_the_page_needs_the_token_and_runs_only_its_own_commands(user):
    address = opened(user)["address"]
    token = {"Authorization": "Bearer " + (user.state.root / "dashboard-token").read_text()}
    assert get(f"{address}/api/document", b'{"text": "a"}')[0] == 401
    assert get(f"{address}/api/command", b'{"command": "rules"}')[0] == 401
    assert get(f"{address}/api/command", b'{"command": "trust"}', **token)[0] == 400
    assert get(f"{address}/api/document", b"{", **token)[0] == 400


def test_a_page_on_another_origin_can_read_and_change_nothing(user, tab):
    memory, link = user.remember(user.home, "a note"), opened(user)
    tab.page.goto(link["url"])
    tab.shows("a note")
    forget = json.dumps({"command": "memory forget", "arguments": {"ids": [memory]}})
    with Upstream() as stranger:
        stranger.answer = whole(b"<p>Hello", "Content-Type: text/html")
        tab.page.goto(stranger.url)
        script = """async ([address, body]) => [
            await fetch(`${address}/api/summary.json`).then(() => "read", () => "refused"),
            await fetch(`${address}/api/command`, {method: "POST", mode: "no-cors", body})
                .then((answer) => answer.text(), () => ""),
        ]"""
        assert tab.page.evaluate(script, [link["address"], forget]) == ["refused", ""]
    assert user.texts() == ["a note"]
    other = Tab(tab.page.context.browser.new_page())
    other.page.goto(link["url"])  # which has been used
    expect(other.banner).to_contain_text("not signed in")


def test_the_token_is_not_sent_to_a_program_that_has_taken_the_port(user, tab):
    tab.open(user)
    user.ctl("stop")
    expect(tab.banner).to_contain_text("not answering")
    sent = []

    def stranger(route):
        sent.append(route.request.headers.get("authorization"))
        route.fulfill(body="OK")

    tab.page.route("**/*", stranger)
    expect(tab.banner).to_contain_text("not signed in")
    tab.go("Rules")
    assert sent and not any(sent)


@pytest.mark.slow
def test_the_predecessors_routes_need_the_token(user):
    history.a_fortnight(user)
    address = (link := opened(user))["address"]
    token = {"Authorization": "Bearer " + (user.state.root / "dashboard-token").read_text()}
    assert token["Authorization"][7:] not in link["url"] and get(f"{address}/healthz") == (
        200,
        b"OK\n",
    )
    assert get(f"{address}/api/summary.json")[0] == 401
    assert get(f"{address}/api/summary.json", Host="example.com", **token)[0] == 403
    assert get(f"{address}/api/other.json", **token)[0] == 404
    assert get(f"{address}/..%2Fserver.py")[0] == 404

    def route(name):
        return json.loads(get(f"{address}/api/{name}", **token)[1])

    summary, days = route("summary.json"), route("daily.json?days=7")
    assert summary["last_7d"]["requests"] == sum(day["request_count"] for day in days) > 0
    assert summary["burn"]["seven_day"]["utilization"] == 0.58
    assert route("ratelimit.json")["state"]["five_hour_utilization"] == 0.37
    assert route(f"agents.json?date={days[1]['date']}")[0]["agent_name"] == "main"
    assert route(f"models.json?date={days[1]['date']}")[0]["model"] == "claude-opus-5-6"
    assert len(route("betas.json")) == 2 and "sp_simplest_fix_per_1k" in route("sp_effort.json")[0]
    assert "error" in route("daily.json?days=x") and "error" in route("agents.json?date=soon")
    user.cli("dashboard", "--stop")
    with pytest.raises(OSError, match="refused"):
        get(address)
