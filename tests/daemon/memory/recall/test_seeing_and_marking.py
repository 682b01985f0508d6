"""The user sees what was recalled, asks why, and says what they thought of it."""

import json

from tests.support.mcp_client import connected
from tests.support.session import ids_in

ASKED = "Why does the invoice export time out on large accounts?"
ANSWER = "The cause was a missing index on invoices.account_id; adding it fixed the timeout."
AGAIN = "The invoice export is timing out again for a large account"


def solved(user, folder):
    user.session(folder).turn(ASKED, ANSWER, edits=["export.py"])
    return user.memories(folder)[0]["id"]


def given(user, folder, prompt=AGAIN):
    return ids_in(user.session(folder).prompt(prompt))


def test_the_user_is_shown_the_title_unless_nobody_is_there(shared, project):
    memory = solved(shared, project)
    (session := shared.session(project)).prompt(AGAIN)
    assert session.output["systemMessage"] == f"claude-hooks recalled: [{memory}] {ASKED}"
    script = shared.session(project, CLAUDE_CODE_SESSION_ATTENDED="0")
    assert memory in script.prompt(AGAIN) and "systemMessage" not in script.output


def test_why_survives_a_restart_and_keeps_no_words_of_its_own(full_user):
    user, project = full_user, full_user.folder()
    user.use(context={"show_titles": False})
    memory, rule = solved(user, project), user.call("rules add", project, text="Never use tabs")
    (session := user.session(project)).start()
    session.turn(f"{AGAIN}, with DB_PASSWORD=hunter2hunter2 at Zebulon", "It needs a vacuum.")
    assert "systemMessage" not in session.output
    user.settle()
    user.ctl("restart")
    prompt, start = user.call("why", project, n=2)
    assert (prompt["occasion"], start["occasion"]) == ("prompt", "session start")
    assert [one["id"] for one in start["candidates"] if one["kept"]] == [rule["id"]]
    assert prompt["candidates"][0]["id"] == memory and prompt["tokens"] > 0
    assert "Zebulon" in prompt["prompt"] and b"hunter2" not in user.stored_bytes()

    user.call("memory forget", project, query="zebulon", yes=True)
    assert user.call("why", project)[0]["prompt"] == "(forgotten)"
    assert b"Zebulon" not in user.stored_bytes()
    user.call("memory forget", session=session.id, yes=True)
    assert user.call("why", session=session.id) == []


def test_a_wrong_memory_is_not_given_until_it_is_corrected(shared, project):
    memory = solved(shared, project)
    shared.call("memory pin", id=memory)
    assert "no longer pinned" in shared.cli("memory", "mark", memory[:5], "wrong").stdout
    assert given(shared, project) == []
    assert memory not in json.dumps(shared.session(project).start())
    (found,) = shared.call("memory search", project, query="invoice export", marked="wrong")
    assert found["mark"]["verdict"] == "wrong"
    shared.call("memory edit", id=memory, text=found["text"].replace("an index", "a lock") + "!")
    shared.settle()
    assert given(shared, project) == [memory]


async def test_claude_marks_one_as_off_the_topic_and_as_useful(shared, project):
    memory = solved(shared, project)

    def evidence():
        return shared.call("why", project, n=1)[0]["candidates"][0]["evidence"]

    assert given(shared, project) == [memory]
    before = evidence()
    async with connected(shared, project) as call:
        await call("memory_mark", id=memory, verdict="off-topic")
        assert given(shared, project) == []
        assert "off the topic" in shared.cli("why", "-n", "1", cwd=project).stdout
        await call("memory_mark", id=memory, verdict="useful")
    assert given(shared, project) == [memory] and evidence() > before


def test_a_mark_travels_with_an_export_and_a_rule_takes_none(shared, project):
    memory = shared.remember(project, "Staging runs on port 8123")
    shared.call("memory mark", id=memory, verdict="wrong")
    row, other = json.loads(shared.cli("memory", "export", cwd=project).stdout), shared.folder()
    shared.load(other, row | {"project": ""}, {"text": "an essay", "mark": "A+"})
    essay, note = shared.memories(other)
    assert (note["mark"], essay["metadata"]) == (row["mark"], {"mark": "A+"})
    rule = shared.call("rules add", project, text="Never use tabs")["id"]
    assert f"rules drop {rule}" in shared.cli("memory", "mark", rule, "wrong", code=1).stderr


def test_a_pin_past_the_limit_names_the_one_that_gives_way(shared, project):
    rows = [{"text": f"note {n}", "pinned": True, "time": f"2026-01-{n + 1:02}"} for n in range(15)]
    shared.load(project, *rows)
    said = shared.cli("memory", "pin", shared.remember(project, "the newest note")).stdout
    assert "only the newest 15" in said and said.endswith("] note 0\n")
