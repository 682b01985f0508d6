import shutil
from contextlib import closing

import pytest

from claude_hooks.client import control
from claude_hooks.providers.database import connect
from tests.support.session import context_of, ids_in

QUESTION = "Where does the zanzibar ledger live?"
ANSWER = "The zanzibar ledger is on the quokka host."


def traces_of(user, word="zanzibar"):
    user.settle()
    return user.stored_bytes().lower().count(word.encode())


@pytest.mark.parametrize("by", ["id", "query", "session", "project"])
@pytest.mark.slow
def test_forgotten_text_is_nowhere_and_nothing_brings_it_back(full_user, by):
    user = full_user
    project, other = user.folder(), user.folder()
    user.remember(other, "Invoices are numbered by year")
    session = user.session(project)
    session.turn(QUESTION, ANSWER)
    (memory,) = user.memories(project)
    export = user.cli("memory", "export", "--vectors", cwd=project).stdout.encode()
    user.cli("memory", "backup")
    own = user.json("memory", "backup", user.home / "own.db")["file"]
    reader = user.session(project)
    assert ids_in(reader.prompt("tell me about the quokka host")) == [memory["id"]]
    assert traces_of(user)

    words = {
        "id": [memory["id"]],
        "query": ["--query", "Zanzibar LEDGER", "--yes"],
        "session": ["--session", session.id, "--yes"],
        "project": ["--project", project, "--yes"],
    }[by]
    report = user.json("memory", "forget", *words, cwd=project)
    assert report["forgotten"] == [memory["id"]]
    named = {copy["where"] for copy in report["copies"]}
    assert named == {str(session.transcript), str(reader.transcript), own, "your exports"}
    assert traces_of(user) == 0
    assert "zanzibar" not in user.cli("why", "--all").stdout

    session.fire("Stop", last_assistant_message=ANSWER)
    for place in (project, other):
        assert (
            user.json("memory", "import", "-", "--project", place, stdin=export)["forgotten"] == 1
        )
    assert user.load(project, {"text": f" {memory['text']}\n"})["forgotten"] == 1
    user.cli("import", "transcripts")
    user.cli("memory", "restore", own)
    assert user.json("memory", "restore", own, "--replace")["forgotten"] == 1
    user.ctl("restart")
    assert traces_of(user) == 0
    assert user.texts(other) == ["Invoices are numbered by year"]


def test_a_selection_is_only_shown_until_yes(shared, project):
    shared.remember(project, "the cat sat")
    kept = shared.remember(project, "the category is empty")
    shown = shared.cli("memory", "forget", "--query", "cat", cwd=project, code=1).stdout
    assert ("the cat sat" in shown, "--yes" in shown, len(shared.texts(project))) == (True, True, 2)
    for words in (
        [],
        ["--query", " "],
        ["--query", "", "--all"],
        ["--session", ""],
        [kept, "--query", "x"],
    ):
        shared.cli("memory", "forget", *words, "--yes", cwd=project, code=1)
    shared.cli("memory", "forget", "--query", "cat", "--yes", cwd=project)
    assert [memory["id"] for memory in shared.memories(project)] == [kept]


def test_only_the_user_can_bring_a_text_back(shared, project):
    text = f"a note for {project.name}"
    shared.cli("memory", "forget", shared.remember(project, text))
    assert shared.load(project, {"text": text})["forgotten"] == 1
    shared.cli("memory", "forget", shared.remember(project, text))
    line = f'{{"text": "{text}"}}'.encode()
    shared.cli("memory", "import", "-", "--including-forgotten", cwd=project, stdin=line)
    assert shared.texts(project) == [text]


def test_the_same_text_in_another_project_stays_and_is_named(shared, project):
    other, text = shared.folder(), f"a note for {project.name}"
    twin = shared.remember(other, text)
    assert f"memory {twin}" in shared.cli("memory", "forget", shared.remember(project, text)).stdout
    assert shared.load(other, {"text": text})["known"] == 1
    assert shared.load(project, {"text": text})["forgotten"] == 1


def test_spooled_open_and_asking_turns_go_too(user):
    project = user.folder()
    user.ctl("stop")
    user.session(project).turn(QUESTION, ANSWER)
    user.ctl("start")
    running = user.session(project)
    running.prompt("And who owns the zanzibar ledger?")
    user.cli("memory", "forget", "--query", "zanzibar", "--yes", cwd=project)
    running.stop("Finance owns the zanzibar ledger.")
    asking = user.session(project)
    asking.turn(
        "Forget zanzibar", "I forgot zanzibar.", commands=["claude-hooks memory forget ab12"]
    )
    assert (user.texts(project), traces_of(user)) == ([], 0)


def test_an_edit_is_searched_given_anew_and_never_captured_over(full_user):
    user, project = full_user, full_user.folder()
    session, reader = user.session(project), user.session(project)
    session.turn(QUESTION, ANSWER)
    (memory,) = user.memories(project)
    assert "quokka" in reader.prompt("which host has the ledger?")
    text = "The ledger is on the wombat host"
    edited = user.json("memory", "edit", memory["id"], text, "--kind", "gotcha", "--tag", "a,b")
    assert (edited["id"], edited["kind"], edited["tags"]) == (memory["id"], "gotcha", ["a", "b"])
    session.fire("Stop", last_assistant_message="More on that.")
    user.cli("import", "transcripts")
    assert user.texts(project) == [text]
    assert "wombat" in reader.prompt("which host has the ledger?")
    assert user.json("memory", "edit", memory["id"], "--untag", "a")["tags"] == ["b"]
    twin = user.remember(project, "another note")
    assert twin in user.cli("memory", "edit", memory["id"], "another note", code=1).stderr

    user.cli("memory", "forget", edited["history"][0]["id"])
    assert (user.json("memory", "show", memory["id"])["text"], traces_of(user)) == (text, 0)


def test_a_pinned_memory_starts_every_session(shared, project):
    note = shared.remember(project, "Staging is shared with the data team")
    shared.cli("memory", "pin", note)
    assert ids_in(context_of(shared.session(project).start())) == [note]
    shared.cli("memory", "unpin", note)
    assert context_of(shared.session(project).start()) == ""


def test_an_edited_text_leaves_the_backups_where_it_had_another_id(user):
    note = user.remember(user.home, "Staging is run by zanzibar")
    user.cli("memory", "backup")
    edited = user.json("memory", "edit", note, "Staging is run by us")
    user.cli("memory", "forget", edited["history"][0]["id"])
    assert (user.texts(), traces_of(user)) == (["Staging is run by us"], 0)


def test_what_only_a_backup_holds_is_forgotten_too(user):
    user.remember(user.home, "a note")
    first = user.json("memory", "backup")["file"]
    user.remember(user.home, "The zanzibar contract")
    undo = user.json("memory", "restore", first, "--replace")["before"]
    assert "[in a backup]" in user.cli("memory", "forget", "--query", "zanzibar", code=1).stdout
    user.cli("memory", "forget", "--query", "zanzibar", "--yes")
    assert traces_of(user) == 0
    user.cli("memory", "restore", undo, "--replace")
    assert user.texts() == ["a note"]


def test_a_query_reaches_what_search_shows_and_says_where_it_looked(user):
    here, there = user.folder(), user.folder()
    user.remember(here, "a global note on acme", global_=True)
    user.remember(here, "AcmeCorp pays late")
    user.remember(here, "a tagged note", tag=["acme"])
    user.remember(here, "a note on a file", file=["clients/acme.txt"])
    user.remember(there, "acme elsewhere")
    forget = ("memory", "forget", "--query", "acme", "--yes")
    assert len(user.json(*forget, cwd=here)["forgotten"]) == 4
    assert "--all" in user.cli(*forget, cwd=here).stdout
    assert user.texts() == ["acme elsewhere"]


def test_a_session_by_its_prefix_and_a_project_that_is_gone(user):
    session = user.session(user.folder())
    session.turn(QUESTION, ANSWER)
    user.cli("memory", "forget", "--session", session.id[:8], "--yes")
    for by_key in (False, True):
        gone = user.repository(f"gone{by_key}", f"https://example.com/acme/{by_key}")
        user.remember(gone, f"a note {by_key}")
        shutil.rmtree(gone)
        name = "example.com/acme/true" if by_key else gone
        user.cli("memory", "forget", "--project", name, "--yes")
    assert user.texts() == []


def test_a_turn_that_quoted_the_memory_is_named(shared, project):
    note = shared.remember(project, f"a note for {project.name}")
    shared.session(project).turn("What do you know of the ledger?", f"[{note}] says a note.")
    quoting = shared.memories(project)[0]["id"]
    assert f"memory {quoting}: it cites" in shared.cli("memory", "forget", note).stdout


@pytest.mark.slow
@pytest.mark.parametrize("way", ["its session", "the turn it came from"])
def test_a_text_in_a_history_of_release_0_2_0_is_found_without_reading_all(user, way):
    old = {"id": "old00001", "text": "the walrus plan", "time": "2026-01-01T00:00:00Z"}
    old |= {"reason": "superseded", "kind": "general", "session": "earlier"}
    origin = {"id": "origin01", "text": "a turn", "session": "first", "source": "first/one"}
    old["metadata"] = {"derived_from": [origin["source"]]}
    user.load(user.home, origin, {"text": "the new plan", "session": "later", "history": [old]})
    control.stop(user.state)
    with closing(connect(user.state.root / "memory.db")) as connection:
        connection.execute(
            """DELETE FROM anchors WHERE name GLOB 'once from:*' OR name GLOB 'session:*';
            DELETE FROM migrations WHERE name = 'anchors for all of a history'"""
        )
    control.start(user.state)
    assert b"walrus" in user.stored_bytes()
    chosen = ["--session", "earlier", "--yes"] if way == "its session" else ["origin01"]
    user.cli("memory", "forget", *chosen)
    assert "the new plan" in user.texts() and b"walrus" not in user.stored_bytes()
