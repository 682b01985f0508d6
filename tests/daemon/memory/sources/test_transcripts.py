import json
import shutil

import pytest

from claude_hooks.client import rpc
from claude_hooks.client.common.errors import UserError
from tests.support import claude_rig
from tests.support.claude_rig import Reply
from tests.support.isolation import CHECKOUT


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
