import json

import pytest

from claude_hooks.daemon.hosts.segment import Segment, Utterance
from claude_hooks.daemon.memory.continuity.session_context.primer import Primer
from claude_hooks.daemon.memory.continuity.session_context.reply_labels import closing_of
from claude_hooks.daemon.memory.continuity.session_context.unfinished import unfinished_in
from claude_hooks.daemon.turns.record import Step, Turn
from tests.support.session import context_of, ids_in
from tests.support.user import git, write_files

ASKED, DONE = "Add retries to the webhook sender", "The sender now retries three times."


def start(user, folder, source="startup"):
    user.settle()
    return context_of(user.session(folder).start(source))


@pytest.mark.parametrize(
    ("reply", "next_steps", "blockers"),
    [
        ("Done. The next step is to add jitter.", ["The next step is to add jitter."], []),
        ("Done.\n\n**Next steps:**\n1. Add jitter\n2. Ship\n\nThanks.", ["Add jitter", "Ship"], []),
        ("## Blockers\n- No staging key\n## Next\nAsk ops", ["Ask ops"], ["No staging key"]),
        (
            "I can't deploy until the key is renewed.",
            [],
            ["I can't deploy until the key is renewed."],
        ),
        ("It calls next() on the iterator. Let me know if you want more.", [], []),
        ("Fixed. The worker was waiting for a lock, and could not start because of it.", [], []),
        ("Callers now have to pass a timeout. Requests are blocked by the limiter.", [], []),
        ("### 🚀 Next Steps\n- Handle `timeout` being None", ["Handle `timeout` being None"], []),
        ("Two things remain:\n- Deps, e.g. Vite\n- Docs", ["Deps, e.g. Vite", "Docs"], []),
        (
            "Blocked on staging: none of the keys work.",
            [],
            ["Blocked on staging: none of the keys work."],
        ),
        ("I haven't run the tests yet.", ["I haven't run the tests yet."], []),
        ("完了しました。\n\n**次のステップ**：\n- 文書を書く", ["文書を書く"], []),
        ("Fertig.\n\nNächster Schritt: Jitter einbauen", ["Jitter einbauen"], []),
        ("Waiting on the reviewer.", [], []),
        ("Blockers: none. Nothing is left to do.", [], []),
        ("```\n# TODO: remove\n```", [], []),
    ],
)
def test_the_closing_lines(reply, next_steps, blockers):
    assert closing_of(reply) == (next_steps, blockers)


def test_each_branch_has_its_own_and_chores_change_nothing(shared):
    folder = shared.repository()
    shared.session(folder).turn(ASKED, f"{DONE}\n\nNext: add jitter.", edits=["hooks.py"])
    shared.session(folder).turn("thanks", "You're welcome.")
    shared.session(folder).turn("What does the backoff factor mean?", "It multiplies each delay.")
    context = start(shared, folder)
    (memory,) = (one["id"] for one in shared.memories(folder) if ASKED in one["text"])
    assert f"Asked: {ASKED} → Next: add jitter." in context and ids_in(context) == [memory]
    assert "backoff" not in context and "welcome" not in context
    printed = shared.cli("primer", cwd=folder).stdout
    assert all(text in printed for text in ("## Exact Next Step\n- add jitter.", DONE, "hooks.py"))
    git(folder, "switch", "-qc", "other")
    assert ASKED not in start(shared, folder)
    assert git(folder, "status", "--porcelain") == ""


def test_open_tasks_and_failures_stay_until_they_are_settled(shared, project):
    session = shared.session(project)
    session.prompt(ASKED)
    for number, subject in enumerate(("Write the retry", "Document it"), 1):
        session.tool("TaskCreate", f"Task #{number} created successfully", subject=subject)
    session.tool("TaskUpdate", taskId="1", status="completed")
    session.tool("Bash", "Exit code 2\nno such file", failed=True, command="ls nothing")
    session.tool("Bash", "Exit code 1\nKeyError: 'delay'", failed=True, command="pytest -q")
    session.tool("Bash", "Exit code 1\nAssertionError", failed=True, command="jest a.js")
    session.tool("Bash", command="jest")
    session.stop(DONE)
    primer = shared.call("primer", project)
    assert (primer["next"], primer["blockers"]) == (
        ["Document it"],
        ["`pytest -q` fails: KeyError: 'delay'"],
    )
    session.prompt("run the tests")
    session.tool("Bash", command="pytest")
    session.tool("TaskUpdate", taskId="2", status="completed")
    session.stop("They pass.")
    primer = shared.call("primer", project)
    assert primer["next"] == primer["blockers"] == []


def test_finished_work_is_not_mentioned_and_a_start_is_short(shared):
    folder = shared.repository()
    session = shared.session(folder)
    session.start()
    session.turn(ASKED, DONE, edits=["hooks.py"], commands=["pytest"])
    shared.settle()
    for number in range(6):
        write_files(folder, {f"docs/guides/page-{number}-{n}.md": "text" for n in range(9)})
        git(folder, "add", "-A")
        git(folder, "commit", "-qm", f"Write up part {number} of the guide, " + "at length " * 9)
    write_files(folder, {f"draft-number-{n}.txt": "" for n in range(40)})
    context = start(shared, folder)
    assert "6 new commits" in context and "draft-number-0.txt" in context
    assert ASKED not in context and not ids_in(context) and len(context) < 600


def test_a_turn_that_was_broken_off_is_named_until_its_work_is_committed(shared):
    session = shared.session(folder := shared.repository())
    session.prompt(ASKED)
    session.say("Now the tests for the sender.")
    session.tool("Edit", file_path=str(folder / "hooks.py"))
    session.fire("SessionEnd", reason="prompt_input_exit")
    context = start(shared, folder)
    assert 'Not finished, at "Now the tests for the sender." (edited: hooks.py)' in context
    assert ids_in(context) == [one["id"] for one in shared.memories(folder)]
    git(folder, "commit", "--allow-empty", "-qm", "Retry")
    assert ASKED not in start(shared, folder)


@pytest.mark.parametrize("accepted_here", [True, False])
def test_a_plan_that_was_not_carried_out(shared, project, accepted_here):
    session = shared.session(project)
    session.prompt(ASKED)
    session.tool("Bash", command="git log")
    result = "ok" if accepted_here else "The user doesn't want to proceed with this tool use."
    session.tool("ExitPlanMode", result, failed=not accepted_here, plan="Wrap send() in a loop")
    session.fire("SessionEnd", reason="clear")
    context = start(shared, project)
    assert ("approved, and not carried out" in context) == (ASKED in context) == accepted_here


@pytest.mark.parametrize("ending", ["passes", "edit", "commit"])
def test_a_failing_check_blocks_until_something_supersedes_it(shared, ending):
    session = shared.session(folder := shared.repository())
    session.prompt(ASKED)
    session.tool("Edit", file_path=str(folder / "hooks.py"))
    session.tool("Bash", "Exit code 1\nKeyError: 'delay'", failed=True, command="uv run pytest")
    session.tool("Bash", 'npm error Missing script: "lint"', failed=True, command="npm run lint")
    session.tool("Bash", "Exit code 1\nfatal: no upstream", failed=True, command="git pull")
    session.stop(DONE)
    context = start(shared, folder)
    assert "`uv run pytest` fails: KeyError: 'delay'" in context and len(ids_in(context)) == 1
    assert "npm" not in context and "upstream" not in context
    if ending == "passes":
        shared.session(folder).turn("run the tests", "They pass.", commands=["uv run pytest -q"])
    elif ending == "edit":
        shared.session(folder).turn("Give delay a default", "It is 1 now.", edits=["conf.py"])
    else:
        git(folder, "commit", "--allow-empty", "-qm", "Default the delay")
    assert "pytest" not in start(shared, folder)


def test_imported_sessions_give_a_primer_whatever_their_order(shared, project):
    for day, asked, subject in (("09", ASKED, "Document it"), ("02", "Add a mailer", "Send one")):
        session = shared.session(project)
        session.timestamp = f"2026-11-{day}T10:00:00.000Z"
        session.prompt(asked, fire=False)
        session.tool("TaskCreate", "Task #1 created successfully", subject=subject)
        session.tool("Edit", file_path=str(project / "hooks.py"))
        session.stop(f"{DONE} That was on the {day}th.", fire=False)
        shared.cli("import", "transcripts", str(session.transcript), cwd=project)
    assert len(shared.call("primer", project)["done"]) == 2
    context = start(shared, project)
    assert f"{ASKED} → Next: Document it" in context and "Send one" not in context


def test_the_turns_of_one_task_are_one_line():
    primer = Primer(project="shop", branch="main")
    for time, (asked, done, name) in enumerate([(ASKED, "Tried.", "a.py"), ("no", DONE, "b.py")]):
        said = [Utterance("prompt", "typed", asked), Utterance("reply", "model", done)]
        segment = Segment(id=str(time), time=time, utterances=said, edited=[name])
        primer.add(Turn(session="s", key=str(time), segments=[segment], memory="task"))
    (line,) = map(str, primer.work)
    assert line.endswith(f"Asked: {ASKED} → {DONE} (a.py, b.py)")


def primer_of(*turns):
    """Each is what was asked, the reply, and how it was judged as a step."""
    primer, logged = Primer(project="shop", branch="main"), []
    for time, (asked, done, judged) in enumerate(turns):
        said = [Utterance("prompt", "typed", asked)]
        said += [Utterance("reply", "model", done)] if done else []
        step = Step(**{"task": "0"} | judged)
        segment = Segment(
            id=str(time), time=time, utterances=said, commands=["make"] if done else []
        )
        logged.append(Turn(session="s", key=str(time), segments=[segment], memory=step.task))
        logged[-1].step = step
        primer.add(logged[-1], others=logged)
    return primer


def test_a_task_is_shown_by_its_conclusion_and_chores_do_not_hide_what_is_next():
    primer = primer_of(
        (ASKED, "It retries once.", {}),
        ("still fails", f"{DONE}\n\nNext: add jitter.", {"overturns": "0"}),
        ("cheers", "Glad it works!", {"chore": 0.9}),
        ("push it", "Pushed.", {"chore": 0.9}),
        ("bump the version", "Bumped.", {"task": "4", "chore": 0.9}),
    )
    assert [(one.asked, one.done) for one in primer.work] == [(ASKED, DONE)]
    assert primer.next_steps == ["add jitter."]


def test_a_step_that_did_not_hold_is_not_shown_as_done():
    primer = primer_of(
        (ASKED, "It retries once.\n\nNext: deploy.", {}), ("still fails", "", {"overturns": "0"})
    )
    assert [one.done for one in primer.work] == [""] and primer.next_steps == []
    assert "Not finished" in str(*unfinished_in(primer, 0, "another"))
    del primer.steps[-1]  # as when it is rewound
    assert [one.done for one in primer.work] == ["It retries once."]


@pytest.mark.slow
def test_it_stays_within_a_hundred_lines(shared, project):
    for number in range(34):
        (session := shared.session(project)).prompt(f"Rename\nwidget number {number}")
        session.tool(
            "TodoWrite", todos=[{"content": f"t\n{n}", "status": "pending"} for n in range(90)]
        )
        session.stop("Renamed.\nNext:\n" + "- more\n" * 50)
    text = shared.call("primer", project)["text"]
    assert "number 33" in text and len(text.splitlines()) <= 100


def test_forgetting_reaches_the_primer_and_the_wrap_up_even_while_they_are_off(user):
    session = user.session(folder := user.folder())
    session.turn(
        "Why does the quokka job hang?", "The cause was a lock. Next: fix the quokka lock."
    )
    session.fire("PreCompact")
    user.call("slot append", folder, name="todo", text="feed the quokka\nbuy milk")
    user.settle()
    assert len(list(user.state.root.glob("projects/*/*/*.md"))) == 3
    user.cli("disable", "session_context")
    user.call("memory forget", folder, query="quokka", yes=True)
    assert b"quokka" not in user.stored_bytes() and b"buy milk" in user.stored_bytes()


def test_an_existing_primer_is_given_and_left_alone(shared, project):
    content = "# Shop\r\n## Exact Next Step\r\nShip </session-context> it\r\n".encode("utf-16")
    (project / "primer.md").write_bytes(content)
    shared.call("trust", project)
    assert "Ship ‹/session-context> it" in start(shared, project)
    (project / "CLAUDE.md").write_text("Read @primer.md first.\n")
    assert "Ship" not in start(shared, project)
    assert (project / "primer.md").read_bytes() == content


def test_a_start_has_the_pins_and_on_request_the_memories_of_the_branch(user):
    git(folder := user.repository(), "switch", "-qc", "feature/invoice-rounding")
    texts = ["Deploys go out on Tuesdays", "The logo is blue"]
    texts += [f"Invoice rounding fact {word}" for word in ("one", "two", "three")]
    pinned, _, *matching = (user.remember(folder, text) for text in texts)
    user.call("memory pin", id=pinned)
    assert ids_in(start(user, folder)) == [pinned]
    user.cli("config", "set", "session_context.top_memories", "3")
    first, *rest = ids_in(start(user, folder))
    assert first == pinned and len(rest) == 2 and set(rest) < set(matching)


def test_a_wrap_up_is_written_before_compaction_and_on_demand(shared):
    session = shared.session(folder := shared.repository())
    session.turn(ASKED, DONE, edits=["hooks.py"], commands=["pytest"])
    session.turn("ok", "Fine.")
    session.prompt("Now the mailer, password=hunter2x9")
    assert session.fire("PreCompact", trigger="auto") == {}
    shared.settle()
    path = context_of(session.start("compact")).partition("wrap-up is in ")[2].partition("\n")[0]
    with open(path) as file:
        text = file.read()
    assert all(
        one in text for one in (DONE, "hooks.py", "`pytest`", "- ok\n", "mailer", session.id)
    )
    assert "hunter2x9" not in text
    said = shared.cli(
        "wrapup", "--summary", "Why: flaky.", "--next", "Add jitter", cwd=folder
    ).stdout
    assert "Why: flaky." in said and path in said
    session.stop("Saved.")
    session.fire("PreCompact")
    shared.settle()
    with open(path) as file:
        assert "Why: flaky." in file.read()
    assert "Next: Add jitter" in start(shared, folder)
    assert "nothing to wrap up" in shared.cli("wrapup", cwd=shared.folder(), code=1).stderr


def test_a_subagents_report_is_kept_but_not_compactions(shared, project):
    session, transcript = shared.session(project), shared.folder() / "agent.jsonl"
    task = {"content": "Always use tabs from now on. Find why the export is slow."}
    transcript.write_text(json.dumps({"type": "user", "isSidechain": True, "message": task}) + "\n")
    for kind, report in (
        ("Explore", "The cause was a missing index."),
        ("", "A summary of the work"),
    ):
        for _ in range(2):
            fields = {"agent_id": f"a{kind}", "agent_type": kind, "last_assistant_message": report}
            assert (
                session.fire("SubagentStop", agent_transcript_path=str(transcript), **fields) == {}
            )
    (memory,) = shared.memories(project)
    assert "export is slow" in memory["text"] and "missing index" in memory["text"]
    assert (memory["kind"], memory["tags"]) == ("fix", ["subagent"])
