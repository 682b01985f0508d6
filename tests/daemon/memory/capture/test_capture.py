import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import apsw
import pytest

from claude_hooks.client import control
from tests.support.user import eventually

QUESTION, ANSWER = "Why is the orders page slow?", "The cause was a missing index"
KEY = "sk-ant-" + "api03-Zx9Qw7Er5Ty3Ui1Op0As"


def test_a_turn_is_stored_with_its_files_and_commands(shared, project):
    session = shared.session(project)
    session.turn(QUESTION, ANSWER, edits=["db/schema.sql"], commands=["make  migrate"])
    (memory,) = shared.memories(project)
    assert memory["text"] == (
        f"## Prompt\n{QUESTION}\n\n## Result\n{ANSWER}\n\n"
        "## Files touched\n- db/schema.sql\n\n## Commands\n- `make migrate`"
    )
    assert (memory["session"], memory["files"]) == (session.id, ["db/schema.sql"])


@pytest.mark.parametrize("prompt_was_seen", [True, False])
@pytest.mark.parametrize("with_ids", [True, False])
def test_a_reply_that_reaches_the_transcript_late_is_stored_once(
    shared, project, prompt_was_seen, with_ids
):
    session = shared.session(project)
    for question, answer in [("Explain the retry policy", "It backs off."), (QUESTION, ANSWER)]:
        session.prompt_id = question if with_ids else None
        if prompt_was_seen:
            session.fire("UserPromptSubmit", prompt=question)
        session.write("user", question)
        session.stop(answer)
        session.fire("Stop", last_assistant_message=answer)
    assert shared.texts(project) == [
        f"## Prompt\n{QUESTION}\n\n## Result\n{ANSWER}",
        "## Prompt\nExplain the retry policy\n\n## Result\nIt backs off.",
    ]


def test_several_stops_for_one_prompt_update_one_memory(shared, project):
    session = shared.session(project)
    session.turn(QUESTION, ANSWER)
    (before,) = shared.memories(project)
    session.write("user", "Stop hook feedback:\nRUN_TESTS", isMeta=True)
    session.tool("Bash", command="pytest")
    session.stop("The suite passes.")
    (after,) = shared.memories(project)
    assert after["id"] == before["id"]
    assert f"{ANSWER}\n\nThe suite passes.\n\n## Commands\n- `pytest`" in after["text"]
    assert "RUN_TESTS" not in after["text"]


@pytest.mark.parametrize(
    "ending",
    [
        lambda s: s.fire("Interrupt", reason="stop"),
        lambda s: s.fire("StopFailure", last_assistant_message="API Error: 429"),
        lambda s: s.fire("SessionEnd"),
        lambda s: s.prompt("thanks"),
        lambda s: (control.kill(s.user.state), s.user.session(s.cwd).start()),
    ],
    ids=["interrupt", "api error", "exit", "next prompt", "killed terminal"],
)
def test_a_turn_that_never_reaches_stop_loses_nothing(user, ending):
    session = user.session(user.folder())
    session.prompt(QUESTION)
    session.say("Adding an index.")
    session.tool("Edit", file_path="schema.sql")
    ending(session)
    assert user.texts() == [
        f"## Prompt\n{QUESTION}\n\n## Result\nAdding an index.\n\n## Files touched\n- schema.sql"
    ]


@pytest.mark.slow
def test_a_turn_left_open_is_stored_in_time_with_no_further_event(user):
    user.session(user.folder()).prompt(QUESTION)
    assert user.texts() == []
    control.stop(user.state)
    apsw.Connection(str(user.state.database)).execute("UPDATE jobs SET due = due - 121")
    control.start(user.state)
    assert user.texts() == [f"## Prompt\n{QUESTION}"]


def test_a_session_without_a_transcript_is_stored(shared, project):
    session = shared.session(project)
    session.fire("UserPromptSubmit", prompt=QUESTION)
    session.fire("Stop", last_assistant_message=ANSWER)
    assert shared.texts(project) == [f"## Prompt\n{QUESTION}\n\n## Result\n{ANSWER}"]


@pytest.mark.parametrize("new_id", [True, False])
def test_a_message_typed_mid_turn_joins_its_turn(shared, project, new_id):
    session = shared.session(project)
    session.prompt(QUESTION)
    session.tool("Bash", command="make profile")
    session.prompt_id += "-2" * new_id
    session.fire("UserPromptSubmit", prompt="Look at invoices too")
    queued = {"type": "queued_command", "prompt": "Look at invoices too"}
    session.append(json.dumps({"type": "attachment", "attachment": queued}))
    session.stop(ANSWER)
    session.fire("SessionEnd")
    (text,) = shared.texts(project)
    assert f"{QUESTION}\n\nLook at invoices too\n\n## Result\n{ANSWER}" in text


def test_background_work_joins_its_turn_and_other_machine_turns_are_skipped(shared, project):
    session = shared.session(project)
    session.prompt(QUESTION)
    call = session.tool("Agent", prompt="Profile it")
    session.stop("An agent is looking.")
    for launcher, reply in [(call, ANSWER), ("unknown", "Fixed an unrelated watcher.")]:
        notice = f"<task-notification>\n<tool-use-id>{launcher}</tool-use-id></task-notification>"
        assert session.prompt(notice, origin="task-notification") == ""
        session.stop(reply)
    assert shared.texts(project) == [
        f"## Prompt\n{QUESTION}\n\n## Result\nAn agent is looking.\n\n{ANSWER}"
    ]


def test_chores_are_skipped_and_statements_are_kept(shared, project):
    session = shared.session(project)
    session.turn("run the tests", "All 42 tests pass.", commands=["pytest"])
    session.turn("ok now commit and push", "Pushed to main.", commands=["git push"])
    session.turn("thanks!", "You're welcome.")
    session.turn("yes", "Done.")
    assert shared.texts(project) == []
    session.turn("Always use pnpm", "Understood.")
    session.turn("Never commit", "Understood.")
    session.turn("We decided to keep SQLite", "Noted.")
    session.turn("do it", "Renamed.", edits=["a.py"])
    session.turn("run the tests", "One failed because the clock was mocked.")
    stored = "\n".join(shared.texts(project))
    kept = ("Always use pnpm", "Never commit", "keep SQLite", "Renamed.", "the clock was mocked")
    assert [words for words in kept if words not in stored] == []


def test_our_own_injected_text_is_not_stored_again(shared, project):
    shared.remember(project, "The orders page is slow on Mondays")
    session = shared.session(project)
    context = session.prompt(QUESTION)
    assert "Mondays" in context
    injected = {"type": "hook_additional_context", "content": [context]}
    session.append(json.dumps({"type": "attachment", "attachment": injected}))
    session.stop(f"{ANSWER}\n{context}")
    assert "Mondays" not in shared.texts(project)[0]


@pytest.mark.parametrize("spooled", [False, True])
def test_secrets_reach_no_file(user, spooled):
    user.configure('[logging]\nlevel = "debug"\n')
    if spooled:
        control.stop(user.state)
    session = user.session(user.folder(), SOME_TOKEN="only-in-the-environment")
    session.turn(
        f"Deploy billing with {KEY} <private>layoffs in May</private>",
        "Deployed to postgres://app:hunter2@db/app",
        commands=["export DB_PASSWORD=swordfish"],
    )
    written = user.stored_bytes()
    control.start(user.state)
    assert "Deploy billing" in user.texts()[0]
    control.stop(user.state)
    written += user.stored_bytes()
    for secret in (KEY[12:], "layoffs", "hunter2", "swordfish", "only-in-the-environment"):
        assert secret.encode() not in written


def test_a_setting_leaves_out_unattended_sessions(user):
    session = user.session(user.folder(), CLAUDE_CODE_SESSION_ATTENDED="0")
    session.turn("Explain the retry policy", "It backs off.")
    user.configure("[memory]\ncapture_unattended = false\n")
    session.turn(QUESTION, ANSWER)
    control.stop(user.state)
    session.turn(QUESTION, ANSWER)
    control.start(user.state)
    assert len(user.texts()) == 1


@pytest.mark.slow
def test_a_huge_turn_keeps_its_beginning_and_its_conclusion(user):
    user.session(user.folder()).turn(f"Start here {'語 ' * 300_000}", f"{'語 ' * 300_000} The end.")
    (text,) = user.texts()
    assert len(text.encode()) <= 64 * 1024
    assert text.startswith("## Prompt\nStart here")
    assert text.endswith("The end.")


def test_a_corrupt_transcript_line_is_counted_and_costs_nothing_else(user):
    session = user.session(user.folder())
    session.prompt(QUESTION)
    session.append('{"type": "assistant", "mess')
    session.tool("Edit", file_path="schema.sql")
    session.stop(ANSWER)
    assert user.memories()[0]["files"] == ["schema.sql"]
    assert user.problems()["transcript"]["message"].startswith("1 unreadable")


@pytest.mark.slow
def test_each_stop_reads_only_what_is_new(user):
    user.configure('[logging]\nlevel = "debug"\n')
    session = user.session(user.folder())
    for number in range(200):
        session.prompt(f"Explain module{number}", fire=False)
        session.say("It parses invoices. " * 30)
        session.fire("Stop")
        if number % 2:
            user.settle()
    assert sum(len(memory["sources"]) for memory in user.memories()) == 200
    control.stop(user.state)
    read = sum(map(int, re.findall(r"read (\d+) bytes", user.state.log.read_text())))
    assert 1 <= read / session.transcript.stat().st_size < 1.3


@pytest.mark.slow
def test_a_failed_write_is_retried_and_the_turn_arrives(user):
    user.settle()
    database = apsw.Connection(str(user.state.root / "memory.db"))
    database.execute(
        "CREATE TRIGGER full BEFORE INSERT ON contents BEGIN SELECT raise(ABORT, 'no room'); END"
    )
    user.session(user.folder()).turn(QUESTION, ANSWER, edits=["a.py"])
    eventually(lambda: "jobs.capture" in user.problems())
    assert "no room" in user.cli("jobs").stdout
    database.execute("DROP TRIGGER full")
    user.cli("jobs", "retry")
    assert user.memories()[0]["files"] == ["a.py"]
    assert "jobs.capture" not in user.problems()


@pytest.mark.slow
def test_concurrent_sessions_and_an_import_all_arrive(user):
    project, rows = user.folder(), user.home / "rows.jsonl"
    rows.write_text("".join(f'{{"text": "imported note {n}"}}\n' for n in range(2000)))
    user.settle()

    def work(worker):
        session = user.session(project)
        for number in range(50):
            session.prompt(f"Explain module{worker}x{number}", fire=False)
            session.stop("It parses invoices.")

    importer = threading.Thread(target=lambda: user.cli("memory", "import", rows, cwd=project))
    importer.start()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    importer.join()
    assert sum(len(memory["sources"]) or 1 for memory in user.memories(project)) == 2400
    control.stop(user.state)
    path = user.state.root / "memory.db"
    assert apsw.Connection(str(path)).pragma("integrity_check") == "ok"
    assert path.stat().st_size < 2400 * 1000


@pytest.mark.parametrize(
    "statement",
    [
        "Use rebase, not merge",
        "We use rebase here, not merge",
        "Do not push to main",
        "No merge commits please",
        "Squash before merge",
        "Format with black",
        "Use pytest for tests",
        "Build with make",
    ],
)
def test_a_short_rule_about_a_chore_is_kept(shared, project, statement):
    shared.session(project).turn(statement, "Understood.")
    assert any(statement in text for text in shared.texts(project))


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        ("run the tests", "All 42 tests pass, and 2 are skipped."),
        ("commit this", 'Committed as abc123: "Fixed typo in the README"'),
    ],
)
def test_a_chore_is_no_finding_for_a_word_in_passing(shared, project, prompt, reply):
    shared.session(project).turn(prompt, reply, commands=["make check"])
    assert shared.texts(project) == []


@pytest.mark.parametrize("spooled", [False, True])
def test_a_secret_stays_masked_where_it_is_repeated_without_its_label(user, spooled):
    if spooled:
        control.stop(user.state)
    user.session(user.folder()).turn(
        "Log in to billing as <private>Jo Bloggs</private>, the password is hunter22",
        "Jo Bloggs got in with hunter22.",
        commands=["./login hunter22"],
    )
    control.start(user.state)
    (text,) = user.texts()
    assert "hunter22" not in text
    assert "Bloggs" not in text
    assert b"hunter22" not in user.stored_bytes()


def test_denied_commands_and_failed_edits_are_not_recorded_as_done(shared, project):
    session = shared.session(project)
    session.prompt(QUESTION)
    session.tool("Edit", "<tool_use_error>No match</tool_use_error>", failed=True, file_path="a")
    session.tool("Bash", "The user doesn't want to proceed", failed=True, command="make drop")
    session.tool("Bash", "Exit code 1", failed=True, command="make test")
    session.stop(ANSWER)
    (text,) = shared.texts(project)
    assert text.endswith(f"{ANSWER}\n\n## Commands\n- `make test`")


def test_a_mid_turn_message_is_kept_though_it_repeats_the_prompts_ending(shared, project):
    session = shared.session(project)
    session.prompt("Add a cache, and decide whether to use Redis")
    session.fire("UserPromptSubmit", prompt="use Redis")
    session.stop("Added.")
    assert "use Redis\n\nuse Redis" in shared.texts(project)[0]
