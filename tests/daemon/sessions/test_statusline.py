import json
import os
import subprocess
import time

import pytest

from claude_hooks.client import launch
from claude_hooks.daemon.core.merge import Order
from claude_hooks.daemon.core.serving.dispatch import call_for
from claude_hooks.daemon.core.serving.status_line import TIMELINE, segments
from claude_hooks.daemon.hosts.agent import Heard
from claude_hooks.daemon.hosts.claude import AGENT
from claude_hooks.daemon.hosts.events import StatusLine
from claude_hooks.daemon.hosts.replies import Answer
from tests.support.user import eventually

GIVEN = {"model": {"display_name": "Opus 5.6"}, "context_window": {"used_percentage": 41.6}}


def registered(user, payload):
    command = json.loads(user.settings.read_text())["statusLine"]["command"]
    done = subprocess.run(
        ["sh", "-c", command], input=json.dumps(payload).encode(), env=user.env, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode()


def test_it_shows_the_session_limits_memory_and_problems(full_user):
    user, shop = full_user, full_user.folder("shop")
    user.remember(shop, "The orders page is slow because of a missing index")
    session = user.session(shop)
    session.turn("Why is the orders page slow?", "The cause was a missing index.")
    user.settle()
    user.cli("statusline", "install")

    def payload(used):
        windows = {"five_hour": used, "seven_day": 7}
        limits = {k: {"used_percentage": v, "resets_at": resets} for k, v in windows.items()}
        return GIVEN | {"cwd": str(shop), "session_id": session.id, "rate_limits": limits}

    resets = int(time.time()) + 600
    assert (
        registered(user, payload(23))
        == "shop · Opus 5.6 · ctx 42% · 5h 23% · 7d 7% · mem 2, 1 recalled\n"
    )
    registered(user, payload(5) | {"session_id": "one that has long been idle"})
    user.configure("[memory]\nrecall_k = 'x'")
    first, *timeline = user.cli("statusline", "--timeline", cwd=shop).stdout.splitlines()
    assert first == "shop · 5h 23% · 7d 7% · mem 2, 1 recalled · ⚠ 1 problem"
    assert sorted(line.split()[2] for line in timeline) == ["error:", "recalled", "stored"]
    assert json.loads(user.settings.read_text())["statusLine"]["refreshInterval"] == 15
    assert "StatusLine" not in user.registered() and user.checks()["statusline"]["ok"]


@pytest.mark.slow
def test_it_wraps_the_users_own_which_works_on_and_comes_back(user):
    own = {"type": "command", "command": "grep -o 'Opus[^\"]*' # it's mine", "padding": 2}
    user.settings.write_text(
        json.dumps(before := json.loads(user.settings.read_text()) | {"statusLine": own})
    )
    for _ in range(2):
        user.cli("statusline", "install")
    given = GIVEN | {"cwd": str(user.folder("shop"))}
    # The first refresh starts the daemon, and may not wait until it is up.
    eventually(lambda: registered(user, given).startswith("Opus 5.6\nshop · Opus"))
    user.ctl("stop")
    assert registered(user, GIVEN) == "Opus 5.6\nclaude-hooks is stopped\n"
    launch.allow_start(user.state)
    lock = launch.take_lock(user.state)  # as a daemon holds it, before and after it is ready
    try:
        user.state.ready.unlink(missing_ok=True)
        assert registered(user, GIVEN).endswith("is starting\n")
        user.state.ready.touch()
        assert registered(user, GIVEN).endswith("is not answering\n")
    finally:
        os.close(lock)
    user.cli("statusline", "uninstall")
    assert json.loads(user.settings.read_text()) == before


@pytest.mark.parametrize(
    "given",
    [
        b"",
        b"{",
        b"[1]",
        b'{"model": 3, "rate_limits": {"five_hour": []}}',
        b'{"model": {"id": "\\u001b[2J\\nx"}}',
    ],
)
def test_it_never_fails(shared, project, given):
    done = shared.cli("statusline", stdin=given, cwd=project)
    assert done.stdout.startswith(project.name) and done.stdout[:-1].isprintable()


@pytest.mark.slow
def test_a_key_added_beside_our_command_does_not_lose_the_users_own(user):
    def change(**fields):
        settings = json.loads(user.settings.read_text())
        settings["statusLine"] = settings.get("statusLine", {}) | fields
        user.settings.write_text(json.dumps(settings))
        return settings["statusLine"]

    change(type="command", command="echo mine")
    user.cli("statusline", "install")
    change(padding=2)
    user.cli("statusline", "install", "--timeline")
    assert registered(user, GIVEN).startswith("mine\n")
    change(padding=3)
    user.cli("statusline", "uninstall")
    assert change() == {"type": "command", "command": "echo mine", "padding": 3}


def test_the_timeline_keeps_the_order_of_events_within_a_second():
    call, now = call_for(StatusLine(), Heard(), 0, {TIMELINE: "1"}), int(time.time())
    events = [(now + number / 10, name) for number, name in enumerate("fedcba")]
    timeline = segments(call, Order.OTHER, [], events).notice
    lines = AGENT.answer(StatusLine(), Answer(notice=timeline)).decode().splitlines()
    assert [line.split()[-1] for line in lines] == list("edcba") and lines[0][2] == "-"
