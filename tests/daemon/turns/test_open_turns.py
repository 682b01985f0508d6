"""A new session stores the turns that killed terminals left, and leaves running ones alone."""

import json
import subprocess
from contextlib import closing

import apsw
import pytest


@pytest.fixture
def claude_code():
    """A process that stands for it."""
    with subprocess.Popen(["sleep", "600"]) as process:
        yield process
        process.kill()


def at_work(user, project, **env):
    session = user.session(project, **env)
    session.prompt("Move the invoices to the new queue")
    session.tool("Edit", file_path=str(project / "invoices.py"))
    user.settle()
    return session


def test_a_running_turn_is_stored_by_a_new_session_only_once_its_process_has_gone(
    user, claude_code
):
    project = user.repository()
    at_work(user, project, CLAUDE_PID=str(claude_code.pid))
    user.session(project).start()
    assert user.texts(project) == []
    claude_code.kill()
    claude_code.wait()
    user.session(project).start()
    (text,) = user.texts(project)
    assert "invoices.py" in text


def test_a_turn_that_runs_in_another_host_is_not_waited_for(user):
    project = user.repository()
    command = [
        f"opencode:{word}" if word == "UserPromptSubmit" else word
        for word in user.registered()["UserPromptSubmit"]
    ]
    prompt = {"session_id": "ses_1", "prompt_id": "msg_1", "cwd": str(project), "attended": True}
    prompt |= {"prompt": "We decided to move the invoices to the new queue"}
    user.settle()
    subprocess.run(command, input=json.dumps(prompt).encode(), env=user.env, check=True)
    user.settle()
    user.session(project).start()
    user.settle()
    with closing(apsw.Connection(str(user.state.database))) as database:
        assert not any(database.execute("SELECT settled FROM turn_log").fetchall()[0])


def test_a_turn_whose_process_is_unknown_is_stored_again_only_if_it_has_grown(user):
    session = at_work(user, project := user.repository())

    def stored_at_after_a_start():
        user.session(project).start()
        user.settle()
        with closing(apsw.Connection(str(user.state.database))) as database:
            return database.execute("SELECT settled FROM turn_log").get

    first = stored_at_after_a_start()
    assert first and stored_at_after_a_start() == first
    session.tool("Edit", file_path=str(project / "queue.py"))
    assert stored_at_after_a_start() > first and "queue.py" in user.texts(project)[0]
