from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.daemon.services.memory import kinds, summary
from claude_hooks.providers.memory.records import now
from claude_hooks.providers.memory.text import prompt_and_result
from tests.support.session import context_of, ids_in
from tests.support.turns import turn_of


@pytest.mark.parametrize(
    ("kind", "prompt", "reply"),
    [
        ("preference", "always use pnpm", "Noted."),
        ("preference", "Never commit directly to main.", "Understood."),
        ("preference", "Please always run the linter before you finish", "Will do."),
        ("preference", "I prefer tabs over spaces", "OK."),
        ("preference", "From now on write commit messages in English", "OK."),
        ("preference", "Don't use mocks in this repo", "OK."),
        ("preference", "In this project we always use pnpm, never npm", "OK."),
        ("preference", "Remember: always address reviewers by name", "OK."),
        ("preference", "Fix the header. Going forward, keep functions short.", "Fixed."),
        ("preference", "I want you to always run the tests before you commit", "OK."),
        ("preference", "can you always run ruff before committing?", "OK."),
        ("preference", "don't add co-authored-by lines to commits", "OK."),
        ("preference", "no emojis in commit messages please", "OK."),
        ("preference", "that's wrong, always use pnpm", "OK."),
        ("preference", "Add a header. Also, never commit to main.", "OK."),
        ("preference", "When writing tests, always mock the clock", "OK."),
        ("preference", "Now, never log tokens", "OK."),
        ("preference", "you don't need to run the tests before committing anymore", "OK."),
        ("decision", "We decided to use Postgres for the ledger", "OK."),
        ("decision", "Let's go with Redis for the cache", "Done."),
        ("decision", "use httpx instead of requests", "Switched."),
        ("decision", "Which queue should we pick?", "We chose RabbitMQ, since it is there."),
        ("gotcha", "Why is the export empty?", "Watch out: the client silently drops rows."),
        ("gotcha", "How do I run it?", "You must set TZ first, otherwise the dates shift."),
        ("fix", "The login page is blank", "The root cause was a stale cookie."),
        ("fix", "Why does the import crash?", "I fixed the off-by-one in the parser."),
        ("general", "The build always fails on Mondays", "I could not find the cause."),
        ("general", "Fix the crash", "I couldn't fix this. Ask whoever runs the database."),
        ("general", "Add a cart", "Added. One caveat: I haven't run the end-to-end tests."),
        ("general", "be careful and rename getUser", "Renamed."),
        ("general", "use npm instead of pnpm, just to check something", "OK."),
        ("general", "It always returns null", "That is by design."),
        ("general", "never mind, show me the logs", "Here they are."),
        ("general", "Should we always use pnpm?", "It depends."),
        ("general", "Why does it never finish", "It waits for input."),
        ("general", "For now, always skip the slow suite", "OK."),
        ("general", "Don't use the cache", "OK."),
        ("general", 'Add the line "always use pnpm" to the README', "Added."),
        ("general", "Explain this:\n```\n# never call this twice\n```", "It opens a file."),
        ("general", "Is the crash gone?", "It is not fixed yet; it still fails."),
        ("general", "What does the scheduler do?", "It runs jobs in order."),
    ],
)
def test_a_turn_gets_its_kind(kind, prompt, reply):
    assert kinds.of_turn(turn_of(prompts=[prompt], replies=[reply])) == kind


@pytest.mark.parametrize(
    "prompt",
    [
        "the spinner never stops, never seen this before. can you look?",
        "I never got the confirmation email, can you check the mailer",
        "we never call close() on the pool in worker.py, fix that",
        "tests are flaky, always time out on CI",
        "that broke the build, don't run the migration again",
        "I don't need the debug logging anymore, remove it",
        "I don't see the error anymore, thanks",
        "I prefer the second option",
        "make the retry helper safe. make sure you never retry on 4xx",
        "Add a delete button to the modal. Always show a confirm dialog first.",
        "We don't have tests in this repo, add some for parser.py",
        "I never said to delete that file! restore it",
        "Going forward a page with the browser button loses the form state, fix it",
        "I always forget how to squash commits, remind me",
        "don't commit yet, I want to look at it again",
        "don't run tests",
    ],
)
def test_a_passing_remark_is_no_standing_preference(prompt):
    assert kinds.preferences_in(prompt) == []


@given(st.text(min_size=1), st.text(min_size=1))
def test_an_xml_summary_is_well_formed_and_gives_its_parts_back(prompt, reply):
    turn = turn_of(prompts=[prompt + "</prompt>&"], replies=[reply], commands=["a && b < c"])
    text = summary.text_of(turn, "xml", "general", now())
    assert ElementTree.fromstring(text).findtext("commands/command") == "a && b < c"
    assert prompt_and_result(text)[0].endswith("</prompt>&")


def test_xml_turns_are_stored_and_recalled_without_markup(full_user):
    full_user.configure('[memory]\nsummary_format = "xml"')
    project = full_user.folder()
    question, answer = "Why is <Orders> so slow to load?", "Fixed a missing index on orders."
    full_user.session(project).turn(question, answer, edits=["db.py"], commands=["make"])
    root = ElementTree.fromstring(*full_user.texts(project))
    fields = ("type", "prompt", "result", "files_modified/file", "commands/command")
    assert [root.findtext(name) for name in fields] == ["fix", question, answer, "db.py", "make"]
    assert (root.tag, list(root.attrib)) == ("observation", ["ts"])
    context = full_user.session(project).prompt("orders are loading slowly again")
    assert f"Asked: {question} Result: {answer}" in context


def test_preferences_come_at_session_start_once_and_global_ones_everywhere(full_user):
    here, there = full_user.folder(), full_user.folder()
    full_user.session(here).turn("Always use pnpm here", "Noted.")
    full_user.session(here).turn("In all my projects, never force-push", "Noted.")
    full_user.session(here).turn("What does the scheduler do?", "It runs jobs in order.")
    full_user.remember(here, "I prefer British spelling", global_=True)
    session = full_user.session(here)
    context = context_of(session.start())
    assert context.index("British") < context.index("force-push") < context.index("pnpm")
    assert (context.count("pnpm"), context.count("scheduler")) == (1, 0)
    assert "pnpm" not in session.prompt("should I use pnpm here?")
    assert context_of(session.start("resume")) == ""
    assert "pnpm" in context_of(session.start("compact"))
    elsewhere = context_of(full_user.session(there).start())
    assert [word in elsewhere for word in ("British", "force-push", "pnpm")] == [True, True, False]

    (turn,) = [m for m in full_user.memories(here) if "force-push" in m["text"]]
    full_user.cli("memory", "forget", turn["id"])
    assert "force-push" not in context_of(full_user.session(there).start())


def test_an_edit_reaches_the_global_copy_and_keeps_the_date(full_user):
    here, there = full_user.folder(), full_user.folder()
    full_user.session(here).turn("Always use tabs in all my projects", "Noted.")
    (turn,) = full_user.memories(here)
    for unit in ("spaces", "two spaces"):
        edited = full_user.json(
            "memory", "edit", turn["id"], f"Always use {unit} in all my projects"
        )
        assert edited["time"] == turn["time"]
        assert f"use {unit} in" in context_of(full_user.session(there).start())


def test_a_pin_passes_every_filter_and_an_overflow_is_told(full_user):
    project = full_user.folder()
    rules = [{"text": f"Always use tool{n}", "kind": "preference"} for n in range(16)]
    full_user.load(project, {"id": "pin", "text": "Staging is slow", "pinned": True}, *rules)
    assert "older preferences left out" in full_user.session(project).start()["systemMessage"]
    full_user.configure('[memory]\nrecall_kinds = ["fix"]')
    output = full_user.session(project).start()
    assert (ids_in(context_of(output)), "left out" in output["systemMessage"]) == (["pin"], False)
