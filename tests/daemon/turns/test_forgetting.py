"""What a `forget` selects, what it leaves, and which copies it names."""

import json
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.servers import free_port
from tests.support.session import context_of
from tests.support.stand_ins.scripted import Models, says
from tests.support.user import eventually, write_files

ASKED, DONE = "Why does the nightly export stall?", "The cause was a stale lock, now removed."


@pytest.fixture
def word():
    return "w" + uuid.uuid4().hex[:10]


def forget(user, folder, *words, code=0):
    return user.json("memory", "forget", *words, cwd=folder, code=code)


def named(report):
    return {copy["where"] for copy in report["copies"]}


@pytest.mark.parametrize("place", ["task", "early command", "running turn"])
def test_a_word_anywhere_in_a_turn_takes_its_memory(shared, project, word, place):
    shared.session(project).turn("Which port does staging use?", "It listens on 8123.")
    (session := shared.session(project)).prompt(ASKED)
    if place == "task":
        session.tool("TaskCreate", "Task #1 created successfully", subject=f"Ring {word}")
    else:
        session.tool("Bash", command=f"printf 'one\\n{word}'")
    for number in range(12):
        session.tool("Bash", command=f"make step{number}")
    if place != "running turn":
        session.stop(DONE)
    assert word not in str(shared.texts(project))
    assert len(forget(shared, project, "--query", word, "--yes")["forgotten"]) == 1
    session.stop(DONE)
    assert ["8123" in text for text in shared.texts(project)] == [True]
    assert word.encode() not in shared.stored_bytes()
    assert "stall" not in shared.cli("primer", cwd=project).stdout


def test_the_name_of_a_projects_folder_selects_none_of_its_turns(shared, word):
    shared.session(folder := shared.folder(word)).turn(ASKED, DONE, edits=["export.py"])
    assert forget(shared, folder, "--query", word, "--yes")["counts"] == {}


def test_by_id_it_says_what_went_along_and_spares_the_sessions_other_turns(shared, project, word):
    session = shared.session(project)
    session.prompt(ASKED)
    session.tool("TaskCreate", "Task #1 created successfully", subject="Add an alarm")
    session.stop(DONE)
    wrapup = shared.call("wrapup", project, session=session.id, next="Watch tonight's run")
    session.prompt(f"Who runs the {word} account?")
    session.tool("TaskCreate", "Task #2 created successfully", subject=f"Ring {word}")
    session.stop("The finance team runs it, since the spring.")
    later, earlier = shared.memories(project)
    said = shared.cli("memory", "forget", later["id"]).stdout
    assert said.startswith("Forgot 1 memory, and from turns (1)") and "primers (2)" in said
    assert word not in said and word.encode() not in shared.stored_bytes()
    assert shared.call("primer", project)["next"] == ["Watch tonight's run", "Add an alarm"]
    assert "turns=" not in wrapup["text"] and b"Wrap-up of " in shared.stored_bytes()
    assert forget(shared, project, earlier["id"])["counts"]["wrap-ups"] == 1
    assert shared.call("primer", project)["next"] == []


def test_a_primer_and_a_wrap_up_that_name_no_turns_go_with_their_session(shared, project, word):
    (session := shared.session(project)).prompt(ASKED)
    session.tool("TaskCreate", "Task #1 created successfully", subject=f"Ring {word}")
    session.stop(DONE)
    wrapup = shared.call("wrapup", project, session=session.id, next=f"Pay {word}")
    path = shared.home / wrapup["file"]
    path.write_text(wrapup["text"])
    (file,) = path.parents[1].glob("primers/*.json")
    primer = json.loads(file.read_text())
    del primer["task_sources"], primer["note"]["sources"]
    file.write_text(json.dumps(primer))
    assert shared.call("primer", project)["next"] == [f"Pay {word}", f"Ring {word}"]
    forget(shared, project, shared.memories(project)[0]["id"])
    assert word.encode() not in shared.stored_bytes()


def test_every_transcript_that_was_given_the_text_is_named(shared, project, word):
    origin = shared.session(project)
    origin.turn(f"Why does the {word} export stall?", f"{DONE} Next: add a timeout.")
    (memory,) = shared.memories(project)
    primed = [shared.session(project) for _ in range(2)]
    for session in primed:
        assert word in context_of(session.start())
        session.say("Hello.")
    primed[0].fire("SessionStart", source="clear", cwd=str(shared.folder()))

    (parent := shared.session(project)).prompt("ok")
    parent.fire("PreToolUse", tool_name="Agent", tool_input={"prompt": f"{word} export stall"})
    assert word in context_of(parent.fire("SubagentStart", agent_id=word, agent_type=""))
    subagent = (
        shared.folder(parent.transcript.with_suffix("") / "subagents") / f"agent-{word}.jsonl"
    )
    subagent.write_text("{}\n")

    by_tool, stranger = shared.session(shared.folder()), shared.session(shared.folder())
    by_tool.tool("mcp__claude-hooks__memory_get", json.dumps(memory))
    stranger.say("Nothing to do with it.")

    copies = named(forget(shared, project, memory["id"]))
    assert copies >= {str(one.transcript) for one in (origin, *primed, by_tool)} | {str(subagent)}
    assert str(stranger.transcript) not in copies


def test_a_transcript_that_holds_the_words_is_named_though_we_keep_none(shared, project, word):
    escaped, plain, apart = (shared.session(project) for _ in range(3))
    escaped.tool("Bash", f"first\n{word} café", command="cat list")
    plain.append(json.dumps({"text": f"CAFÉ\n{word}"}, ensure_ascii=False))
    apart.append(f'{{"text": "{word}"}}\n{{"text": "cafe"}}')
    copies = named(forget(shared, project, "--query", f"{word} cafe", "--yes"))
    assert [str(one.transcript) in copies for one in (escaped, plain, apart)] == [True, True, False]


@pytest.mark.slow
def test_talks_and_unsent_events_are_shown_before_they_are_erased(user):
    with Models() as server:
        server.steps = [says("Two things:\nquokka comes first.")]
        user.turn_on(
            advisor={},
            mqtt={"host": "127.0.0.1", "port": free_port(), "content": True},
        )
        for key, value in (("openai_compatible.url", server.url), ("chat.model", "openai://m")):
            user.cli("config", "set", key, value)
        folder = user.folder()
        for name in ("one", "two"):
            user.run("claude-advisor", "turn", name, "--first", "--message", "Well?", cwd=folder)
            server.steps = [says("Nothing.")]
    user.session(folder).fire("Notification", message="Look:\nnumbat is waiting")
    eventually(lambda: b"numbat" in user.stored_bytes())
    for word, store in (
        ("quokka", "talks with the advisor"),
        ("numbat", "events waiting for mqtt"),
    ):
        shown = user.cli("memory", "forget", "--query", word, cwd=folder, code=1).stdout
        assert f"[{store}]" in shown and word in shown
        preview = forget(user, folder, "--query", word, code=1)
        assert {piece["store"] for piece in preview["pieces"]} == {store}
        assert forget(user, folder, "--query", word, "--yes")["counts"] == preview["counts"]
        assert word.encode() not in user.stored_bytes()
    assert b"Nothing." in user.stored_bytes()


def test_an_answer_that_is_on_its_way_is_not_kept(user):
    reached, release = threading.Event(), threading.Event()

    def slowly(request):
        reached.set()
        assert release.wait(60)
        says("The quokka is fine.")(request)

    with Models() as server, ThreadPoolExecutor() as pool:
        server.steps = [slowly]
        user.use(
            advisor={"enabled": True},
            openai_compatible={"url": server.url},
            chat={"model": "openai://m"},
        )
        words = "turn", "t", "--first", "--message", "How is the quokka?"
        asking = pool.submit(user.run, "claude-advisor", *words, code=1)
        assert reached.wait(60)
        forget(user, user.home, "--query", "quokka", "--yes")
        release.set()
        assert "forgotten meanwhile" in asking.result().stderr
    assert b"quokka" not in user.stored_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("by", ["id", "query"])
def test_a_restore_that_is_running_does_not_bring_it_back(user, by):
    note, earlier = (user.remember(user.home, f"The {one} contract") for one in ("quokka", "old"))
    user.load(user.home, *({"text": f"note number {n} on the export"} for n in range(1500)))
    backup = user.json("memory", "backup", user.home / "own.db")["file"]
    arguments = {"ids": [note]} if by == "id" else {"query": "quokka", "yes": True}
    user.call("memory forget", ids=[earlier])  # the first is slow, as it loads every feature
    with ThreadPoolExecutor() as pool:
        restoring = pool.submit(user.call, "memory restore", file=backup, replace=True)
        eventually(lambda: restoring.done() or list(user.state.root.glob(".restoring-*")))
        assert user.call("memory forget", **arguments)["forgotten"] == [note]
        restoring.result()
    assert len(user.texts()) == 1500 and b"quokka" not in user.stored_bytes()


def test_an_import_that_is_running_leaves_out_what_is_forgotten(shared, project, word):
    def rows(*texts):
        return "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()

    command = [shared.programs / "claude-hooks", "memory", "import", "-", "--json"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=project, env=shared.env, **pipes) as importing:
        importing.stdin.write(rows(f"{word} pays late") + b"\n" * (2 << 20))
        importing.stdin.flush()
        eventually(lambda: shared.texts(project))
        forget(shared, project, "--query", word, "--yes")
        report = json.loads(importing.communicate(rows(f"{word} has moved", "We pay on time"))[0])
    assert (report["forgotten"], shared.texts(project)) == (1, ["We pay on time"])


def test_an_id_that_only_a_backup_holds_can_be_forgotten(user):
    user.remember(user.home, "a note")
    first = user.json("memory", "backup")["file"]
    note = user.remember(user.home, "The quokka contract")
    user.cli("memory", "restore", first, "--replace")
    assert forget(user, user.home, note)["counts"] == {"backups": 1}
    assert b"quokka" not in user.stored_bytes()


def test_a_fault_that_quotes_the_word_leaves_the_log_and_the_problems(user):
    folder = write_files(user.folder(), {".wolf/buglog.json": "{"})
    user.cli("trust", cwd=folder)
    user.session(folder).start()
    eventually(lambda: "buglog" in user.state.log.read_text())
    counts = forget(user, user.home, "--query", "buglog", "--yes")["counts"]
    assert counts == {"the log": 1, "problems": 1} and b"buglog" not in user.stored_bytes()
    user.remember(user.home, "a note")
    eventually(lambda: " store " in user.state.log.read_text())


def test_a_store_that_cannot_be_searched_is_named_and_stops_no_other(user):
    user.remember(user.home, "The quokka contract")
    (user.state.root / "agents.db").write_text("damaged " * 200)
    report = forget(user, user.home, "--query", "quokka", "--yes")
    assert "talks with the advisor" in named(report) and user.texts() == []


def test_a_restore_keeps_the_record_of_where_copies_went(user):
    note = user.remember(user.home, "The quokka contract")
    first = user.json("memory", "backup")["file"]
    own = user.json("memory", "backup", user.home / "own.db")["file"]
    user.cli("memory", "export")
    user.cli("memory", "restore", first, "--replace")
    assert named(forget(user, user.home, note)) == {own, "your exports"}


def test_what_only_a_damaged_database_holds_is_not_salvaged(user):
    for text in ("The quokka contract", "a note"):
        user.remember(user.home, text)
    user.ctl("stop")
    aside = (user.state.root / "memory.db").rename(user.state.root / "memory.db.set-aside-1")
    user.ctl("start")
    assert "quokka" in forget(user, user.home, "--query", "quokka", code=1)["pieces"][0]["text"]
    assert str(aside) in named(forget(user, user.home, "--query", "quokka", "--yes"))
    user.cli("memory", "restore", "--salvage")
    assert user.texts() == ["a note"]


def test_a_claude_md_is_named_if_its_rules_came_from_what_is_forgotten(shared, project, word):
    wordings = ("Always run {} before you commit.", "Please always run {} before a commit.")
    texts = [one.format(word) for one in (*wordings, "Always run {} before each commit.")]
    shared.load(project, *({"text": text, "kind": "preference"} for text in texts))
    file = shared.call("reflect", project, yes=True)["file"]
    assert file not in named(forget(shared, project, shared.remember(project, f"Ring {word}")))
    assert file in named(forget(shared, project, "--query", word, "--yes"))


def test_forgetting_lifts_a_warning_that_it_made_and_never_a_block(user):
    user.turn_on(gates={"corrections_needed": 1})
    for word in ("quokka", "numbat"):
        user.session(user.home).turn(f"Never run `{word} deploy` here", "Understood.")

    def learned():
        gates = [gate for gate in user.call("gates list") if gate["name"].startswith("no-")]
        return [g["name"] for g in gates if "deploy" in g["name"] and g["level"] != "pending"]

    eventually(lambda: len(learned()) == 2)
    user.call("gates promote", name=(block := learned()[0]))
    report = forget(user, user.home, *(memory["id"] for memory in user.memories()))
    assert learned() == [block] and f"gate {block}" in named(report)
