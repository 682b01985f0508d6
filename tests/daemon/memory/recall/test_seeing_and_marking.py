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


def test_off_topic_is_measured_by_the_prompt_that_was_meant(shared, project):
    memory, loose = solved(shared, project), "Add a currency column to the invoice export"
    (session := shared.session(project)).prompt(f"{loose} for large accounts")
    assert given(shared, project, ASKED) == [memory]
    close, far = shared.call("why", project, n=2)
    assert far["candidates"][0]["kept"]
    needs = round(far["candidates"][0]["evidence"] + 0.1, 3)
    assert needs < close["candidates"][0]["evidence"]

    in_session = {"CLAUDE_CODE_SESSION_ID": session.id}
    for options, env in ((["--event", far["number"]], {}), ([], in_session)):
        shared.call("memory mark", id=memory, verdict="none")
        marked = shared.json("memory", "mark", memory, "off-topic", *options, env=env)
        assert marked["mark"]["needs"] == needs
    assert given(shared, project, ASKED) == [memory]
    refused = shared.cli("memory", "mark", memory, "off-topic", "--event", 10**9, code=1)
    assert "was not given at" in refused.stderr


def test_calling_an_earlier_text_wrong_leaves_its_correction_unmarked(shared, project):
    memory = shared.remember(project, "Staging runs on port 8123")
    (earlier,) = shared.call("memory edit", id=memory, text="Staging runs on port 9000")["history"]
    refused = shared.cli("memory", "mark", earlier["id"][:6], "wrong", code=1)
    assert f"{memory} has taken its place" in refused.stderr
    assert shared.call("memory show", id=memory)["mark"] is None


def test_a_trace_keeps_no_name_of_a_stale_file(user):
    project = user.folder()
    (path := project / "export-Zanzibar.py").write_text("".join(f"x = {n}\n" for n in range(50)))
    user.session(project).turn(ASKED, ANSWER, edits=[path.name])
    (memory,) = user.memories(project)
    path.write_text("something else\n")
    assert f"{path.name} has changed" in user.session(project).prompt(ASKED)
    path.unlink()
    assert f"{path.name} is gone" in user.session(project).prompt(ASKED)
    reasons = [one["candidates"][0]["stale"] for one in user.call("why", project, n=2)]
    assert reasons == ["one of its files is gone", "one of its files has changed a lot"]
    user.call("memory forget", ids=[memory["id"]])
    assert b"Zanzibar" not in user.stored_bytes()


def test_a_dry_run_names_the_copies_that_forgetting_then_leaves(user):
    project = user.folder()
    memory = solved(user, project)
    (reader := user.session(project)).turn(AGAIN, "It needs a vacuum.")
    user.settle()
    foreseen = user.json("memory", "forget", memory, "--dry-run", code=1)["copies"]
    assert str(reader.transcript) in [one["where"] for one in foreseen]
    said = user.cli("memory", "forget", memory, "--dry-run", "--yes", code=1).stdout
    assert "would remain" in said and "in place of --dry-run" in said
    left = user.json("memory", "forget", memory)["copies"]
    assert sorted(left, key=str) == sorted(foreseen, key=str)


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
