import json
import os
import shutil
from contextlib import closing, suppress

import apsw
import pytest

from claude_hooks.client import control, rpc
from claude_hooks.client.common.errors import UserError
from tests.support import claude_rig
from tests.support.claude_rig import Reply
from tests.support.isolation import CHECKOUT
from tests.support.user import write_files

CAP = "Go with a 30 second cap on the retry backoff", "The retry backoff is capped at 30 seconds."
NEW_CAP = "make it 10", "The backoff cap is now 10 seconds."


def old_turn(session, prompt, reply):
    session.prompt(prompt, fire=False)
    session.say(reply)


def test_old_sessions_are_stored_once_in_their_projects(full_user):
    user = full_user
    here, there, barred = user.repository(), user.folder(), user.folder()
    (barred / ".claude-hooks-disable").touch()
    session = user.session(here)
    old_turn(session, "Why is the orders page slow? password=hunter2hunter2", "Fixed the index.")
    old_turn(session, "thanks", "Welcome.")
    session.append("{not json")
    old_turn(user.session(there), "What does the scheduler do?", "It runs jobs.")
    old_turn(user.session(barred), "Describe the merger plans", "They are private.")
    user.session(there).turn("Who owns the billing service?", "Finance.")
    user.settle()

    assert user.json("import", "transcripts", "--project", there)["imported"] == 1
    foreseen = user.json("import", "transcripts", "--dry-run")
    assert user.cli("import", "transcripts", "--dry-run").stdout.startswith("Would store 1 turn.")
    assert user.memories(here) == []
    done = user.cli("import", "transcripts", "--json")
    counts = json.loads(done.stdout)
    assert counts == foreseen
    assert [counts[name] for name in ("imported", "chores", "barred", "unreadable")] == [1] * 4
    assert "100%" in done.stderr
    (memory,) = user.memories(here)
    assert (memory["kind"], memory["session"], memory["time"][:10]) == (
        "fix",
        session.id,
        "2026-12-01",
    )
    assert b"hunter2" not in user.stored_bytes()
    assert "Fixed the index" in user.session(here).prompt("the orders page is slow")

    shutil.copy(session.transcript, session.transcript.with_name("a-fork.jsonl"))
    assert user.json("import", "transcripts", "--dry-run")["imported"] == 0
    assert user.json("import", "transcripts")["imported"] == 0
    assert (len(user.texts(here)), len(user.texts(there)), user.texts(barred)) == (1, 2, [])


def history_in(user, project, chores=0):
    """Sessions, oldest first. The last is a fork of the fourth, and the first has the chores."""
    days = [
        [("Always use pnpm", "Understood.", None), (*CAP, "retry.py")],
        [(*NEW_CAP, "retry.py")],
        [("From now on use npm, not pnpm", "Understood.", None)],
        [("Give the avatar picker rounded corners", "They are rounded.", "avatar.css")],
        [("Why is the invoice export slow?", "It lacked an index on orders.", "export.py")],
        [("From now on use yarn, not npm", "Understood.", None)],
        [("Describe the merger plans", "They are private.", "private/plans.md")],
        [("Add a health check to the gateway", "It answers on /healthz.", "gateway.py")],
        [("Translate the login page into Dutch", "It is translated.", "login.html")],
    ]
    write_files(project, {"private/.claude-hooks-disable": ""})
    sessions = [user.session(project) for _ in days]
    for day, (session, turns) in enumerate(zip(sessions, days, strict=True), 1):
        if session is sessions[-1]:
            shutil.copy(sessions[3].transcript, session.transcript)
        for _ in range(chores if day == 1 else 0):
            session.timestamp = "2026-11-01T09:00:00.000Z"
            session.turn("thanks", "Welcome.", fire=False)
        for minute, (prompt, reply, file) in enumerate(turns):
            session.timestamp = f"2026-11-{day:02}T10:{minute:02}:00.000Z"
            session.turn(prompt, reply, edits=[file] if file else [], fire=False)
        os.utime(session.transcript, (day, day))
    return sessions


def end_state(user, project, sessions):
    """Without ids, so that two projects can be compared."""
    memories, days = user.memories(project), [session.id for session in sessions]
    texts = {memory["id"]: memory["text"] for memory in memories}
    return {
        memory["text"]: {
            "kind": memory["kind"],
            "day": days.index(memory["session"]),
            "overturns": [texts[one] for one in memory["revises"]],
            "replaced": sorted(old["text"] for old in memory["history"]),
        }
        for memory in memories
    }


@pytest.fixture(scope="module")
def imported_oldest_first(shared):
    sessions = history_in(shared, project := shared.folder())
    for session in sessions:
        shared.call("import transcripts", paths_=[str(session.transcript)])
        shared.settle()
    state = end_state(shared, project, sessions)
    rules = [text for text, memory in state.items() if memory["kind"] == "preference"]
    assert rules == ["From now on use yarn, not npm"] and "merger" not in str(state)
    (change,) = (memory for text, memory in state.items() if "now 10 seconds" in text)
    assert "30 seconds" in change["overturns"][0] and state[change["overturns"][0]]["day"] == 0
    return state


@pytest.mark.slow
def test_the_newest_come_first_and_all_ends_as_if_they_had_not(
    shared, project, imported_oldest_first
):
    sessions = history_in(shared, project)
    shared.call("import transcripts", paths_=[str(one.transcript) for one in sessions])
    assert end_state(shared, project, sessions) == imported_oldest_first
    days = {session.id: day for day, session in enumerate(sessions)}
    with closing(apsw.Connection(str(shared.state.root / "memory.db"))) as store:
        query = "SELECT session FROM memories WHERE kind != 'preference' ORDER BY row"
        stored = [days[one] for (one,) in store.execute(query) if one in days]
    assert list(dict.fromkeys(stored)) == [3, 8, 7, 5, 4, 2, 1, 0]  # a fork after its original


@pytest.mark.slow
def test_later_work_on_the_same_subject_hides_no_overturned_task(shared, project):
    parts = "mailer", "uploader", "crawler", "scheduler", "gateway", "indexer", "poller", "proxy"
    turns = [(*CAP, "retry.py"), (*NEW_CAP, "retry.py")] + [
        (f"make it 10 in the {one}", f"The {one}'s backoff cap is now 10 seconds.", f"{one}.py")
        for one in parts
    ]
    sessions = [shared.session(project) for _ in turns]
    for day, (session, (*turn, file)) in enumerate(zip(sessions, turns, strict=True), 1):
        session.timestamp = f"2026-11-{day:02}T10:00:00.000Z"
        session.turn(*turn, edits=[file], fire=False)
    shared.call("import transcripts", paths_=[str(one.transcript) for one in sessions])
    *_, change, first = shared.memories(project)
    assert change["revises"] == [first["id"]]


@pytest.mark.slow
def test_an_import_that_is_broken_off_ends_alike_when_it_is_run_again(
    shared, project, imported_oldest_first
):
    sessions = history_in(shared, project, chores=150)  # which leave time to break it off
    arguments = {"paths_": [str(one.transcript) for one in sessions]}

    def kill_before_the_oldest(message):
        if "progress" in message and "now 10 seconds" in str(shared.call("memory list", project)):
            control.kill(shared.state)

    request = rpc.request("import transcripts", arguments) | {"env": shared.env}
    with suppress(UserError):
        rpc.call(shared.state, request, kill_before_the_oldest)
    shared.ctl("start")
    broken_off = end_state(shared, project, sessions)
    assert broken_off["From now on use yarn, not npm"]["kind"] == "preference"
    shared.call("import transcripts", **arguments)
    assert end_state(shared, project, sessions) == imported_oldest_first


@pytest.mark.slow
def test_it_resumes_after_a_kill_and_completes_a_turn_that_grew(user):
    project = user.folder()
    session = user.session(project)
    for number in range(600):
        old_turn(session, f"What does service {number} of the billing system do?", "It bills.")
    session.prompt("Who owns the ledger service?", fire=False)

    def kill_at_first_progress(message):
        if "progress" in message:
            user.ctl("kill")

    with pytest.raises(UserError):
        rpc.call(
            user.state,
            rpc.request("import transcripts") | {"env": user.env},
            kill_at_first_progress,
        )
    second = user.json("import", "transcripts")
    assert 0 < second["imported"] < 601
    assert second["known"] <= 50
    session.say("Finance owns it.")
    assert user.json("import", "transcripts")["known"] == 1
    texts = user.texts(project)
    assert sum(len(memory["sources"]) for memory in user.memories(project)) == 601
    assert sum("Finance owns it." in text for text in texts) == 1


def test_recorded_transcripts_are_read(user):
    report = user.json("import", "transcripts", CHECKOUT / "tests/recorded/transcripts")
    assert (report["imported"] > 0, report["unreadable"]) == (True, 0)
    assert not any("<task-notification>" in text for text in user.texts())
    assert "there is no" in user.cli("import", "transcripts", "nowhere", code=1).stderr


def test_the_installer_offers_it_and_a_real_opted_out_session_stays_out(claude, model, newcomer):
    user, project = newcomer, newcomer.repository()

    def ask(topic, **env):
        claude_rig.run(
            claude, user.home, project, f"Explain the {topic} service", [Reply("OK.")], env=env
        )

    ask("billing")
    assert "claude-hooks import transcripts" in user.cli("install").stdout
    assert user.texts() == []
    ask("merger", CLAUDE_HOOKS_DISABLED="1")
    ask("ledger")
    user.settle()
    report = user.json("import", "transcripts")
    assert [report[name] for name in ("imported", "known", "barred")] == [1, 1, 1]
    assert not any("merger" in text for text in user.texts())


def test_a_later_run_knows_the_secrets_of_the_part_already_read(user):
    session = user.session(user.folder())
    old_turn(session, "Log in to staging, the password is Xk9mQ2vLp77z", "Logged in.")
    old_turn(session, "What does the scheduler do?", "It runs jobs.")
    user.cli("import", "transcripts")
    old_turn(session, "Why was the login refused?", "Xk9mQ2vLp77z had a trailing space.")
    assert user.json("import", "transcripts")["imported"] == 1
    assert b"Xk9mQ2vLp77z" not in user.stored_bytes()


def test_sessions_from_before_the_install_come_in_once_their_marker_is_gone(user):
    project = user.folder()
    (project / ".claude-hooks-disable").touch()
    old_turn(user.session(project), "What does the scheduler do?", "It runs jobs.")
    assert user.json("import", "transcripts")["barred"] == 1
    (project / ".claude-hooks-disable").unlink()
    assert user.json("import", "transcripts")["imported"] == 1
