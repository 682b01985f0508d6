"""Every feature on at once."""

import json

import pytest

from claude_hooks.client.setup import state_files
from tests.support.claude_rig import Reply, ask, tool
from tests.support.everything import turn_everything_on
from tests.support.session import context_of
from tests.support.telemetry import replay, whole_life
from tests.support.user import User, commit_all, write_files

NOTE = "The orders page is slow because of a missing index on customer_id"


@pytest.fixture(scope="module")
def user(tmp_path_factory, model):
    user = User(tmp_path_factory.mktemp("everything")).wire(model)
    turn_everything_on(user)
    yield user
    user.close()


@pytest.fixture
def shop(user):
    commit_all(
        shop := write_files(user.repository(), {"orders.py": "def total():\n    return 1\n"})
    )
    user.remember(shop, NOTE)
    return shop


def test_a_session_is_given_nothing_twice_and_no_handler_fails(user, shop):
    whole_life(user.session(shop))
    user.settle()
    session = user.session(shop)
    start, prompt = context_of(session.start()), session.prompt("Why is the orders page slow?")
    lines = [one for one in f"{start}\n{prompt}".splitlines() if len(one) > 30]
    assert len(start) <= 5000 and len(prompt) <= 2500 and len(lines) == len(set(lines))
    assert f"{start}{prompt}".count("missing index") == 1 and "wrap-up is in" in start
    assert not [key for key in user.problems() if key.startswith("feature.")]
    assert not [one for one in user.problems().values() if "handler failed" in one["message"]]


def test_uninstalling_knows_every_file_that_they_make(user, shop):
    whole_life(user.session(shop))
    user.call("memory backup")
    user.settle()
    linked_model = list(user.state.models.iterdir())
    assert state_files.survey(user.state).foreign == linked_model


def test_two_reasons_to_go_on_cost_one_turn_and_a_deny_beats_an_ask(user, shop):
    (session := user.session(shop)).start()
    session.prompt("Mend the failing test")
    user.call("mail send", to=session.id, subject="Look here")
    reason = session.stop("That failure is a pre-existing issue, so I left it.")["reason"]
    assert "Look here" in reason and "pre-existing" in reason
    assert session.fire("Stop", stop_hook_active=True) == {}
    output = replay(session, "PreToolUse.Bash", tool_input={"command": "sudo ls; git push -f"})
    assert output["hookSpecificOutput"]["permissionDecision"] == "deny"


def test_the_marker_silences_all_of_them(user, shop):
    (shop / ".claude-hooks-disable").touch()
    session, said = user.session(shop), []
    for event in user.registered():
        call = {"tool_name": "Bash", "tool_input": {"command": "git push -f quokka"}}
        texts = dict.fromkeys(
            ("prompt", "last_assistant_message", "task_subject"), f"quokka: {NOTE}"
        )
        said.append(session.fire(event, **call, **texts))
    user.settle()
    stored = user.stored_bytes()
    assert not any(said) and b"quokka" not in stored and session.id.encode() not in stored


def test_the_real_claude_code_accepts_every_answer(claude, user, shop):
    settings = json.loads(user.settings.read_text())
    del settings["env"]  # the scripted API, and not the proxy
    user.settings.write_text(json.dumps(settings))
    work = [tool("Write", file_path=str(shop / "new.py"), content="import os\n"), Reply("Done.")]
    result = ask(claude, user, shop, "Why is the orders page slow?", work)
    assert result.model_saw("missing index") and result.model_saw("F401")
    assert not result.model_saw("hook error") and "hook_error" not in result.stdout


def test_the_help_fits_a_screen_and_names_every_command(user):
    short, long = user.cli("--help").stdout, user.cli("--help-all").stdout
    assert len(short.splitlines()) < 24 and max(map(len, short.splitlines())) < 80
    assert short.splitlines()[2].split()[0] == "memory"
    assert all(verb in short and verb in long for verb in ("consultants", "mail", "trust"))


def test_near_misses_are_understood_or_corrected(newcomer):
    assert "did you mean memory?" in newcomer.cli("memroy", code=2).stderr
    assert "did you mean search?" in newcomer.cli("memory", "serach", "x", code=2).stderr
    assert newcomer.cli("help", "enable").stdout.startswith("usage: claude-hooks enable")
    assert newcomer.json("enable", "Safety-Scan", "gates")["names"] == ["safety_scan", "gates"]
    assert "did you mean gates?" in newcomer.cli("disable", "safety_scan", "gate", code=1).stderr
    assert newcomer.json("config", "get", "safety_scan.enabled")


def test_a_subagent_has_the_preferences_and_the_primer_outlives_a_nudge(user, shop):
    user.remember(shop, "Always use pytest, never unittest", kind="preference")
    (session := user.session(shop)).prompt("What is left to do on the client?")
    session.fire("PreToolUse", tool_name="Agent", tool_input={"prompt": "List the folders"})
    output = session.fire("SubagentStart", agent_id="a1", agent_type="general-purpose")
    assert "never unittest" in context_of(output)
    session.stop("The client still lacks a back-off between its retries.")
    session.stop("I will read mail later.")
    user.settle()
    assert "lacks a back-off" in user.cli("primer", cwd=shop).stdout
