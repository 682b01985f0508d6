import json

import pytest

from claude_hooks.daemon.features.session_context.closing import closing_of
from tests.support.session import context_of, ids_in
from tests.support.user import git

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
    assert all(text in context for text in (ASKED, DONE, "hooks.py", "Next:\n- add jitter"))
    assert "Blockers" not in context and "welcome" not in context
    assert "## Exact Next Step\n- add jitter." in shared.cli("primer", cwd=folder).stdout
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


def test_it_stays_within_a_hundred_lines(shared, project):
    session = shared.session(project)
    for number in range(34):
        session.prompt(f"Rename\nwidget number {number}")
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
    shared.session(project).turn(ASKED, DONE)
    context = start(shared, project)
    assert "Ship ‹/session-context> it" in context and ASKED in context
    assert (project / "primer.md").read_bytes() == content


def test_the_top_three_are_the_pinned_and_then_those_of_the_branch(shared):
    git(folder := shared.repository(), "switch", "-qc", "feature/invoice-rounding")
    texts = ["Deploys go out on Tuesdays", "The logo is blue"]
    texts += [f"Invoice rounding fact {word}" for word in ("one", "two", "three")]
    pinned, _, *matching = (shared.remember(folder, text) for text in texts)
    shared.call("memory pin", id=pinned)
    first, *rest = ids_in(start(shared, folder))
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
    assert "- Add jitter" in start(shared, folder)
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
