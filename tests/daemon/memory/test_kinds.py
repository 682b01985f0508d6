from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.daemon.memory.capture import task_text
from claude_hooks.providers.memory.text import prompt_and_result
from tests.support.session import context_of, ids_in
from tests.support.turns import turn_of

KINDS = [
    ("decision", "We decided to use Postgres for the ledger", "OK."),
    ("decision", "Let's go with Redis for the cache", "Done."),
    ("decision", "Which queue should we pick?", "We chose RabbitMQ, since it is there."),
    ("gotcha", "Why is the export empty?", "Watch out: the client silently drops rows."),
    (
        "gotcha",
        "How do I run the ledger?",
        "You must set TZ first, otherwise the dates shift.",
    ),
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
    ("fix", "Warum ist die Seite leer?", "Die Ursache war ein veraltetes Cookie."),
    ("gotcha", "为什么导出是空的？", "注意：客户端会静默丢弃空行。"),
    ("decision", "Decidimos usar Postgres para el libro mayor", "Hecho."),
]


def test_work_gets_its_kind(shared, project):
    for _, prompt, reply in KINDS:
        shared.session(project).turn(prompt, reply, commands=["make"])
    stored = {
        one["text"].split("\n")[1]: one["kind"]
        for one in shared.memories(project)
        if "\n" in one["text"]
    }
    expected = {prompt: kind for kind, prompt, _ in KINDS}
    # A turn that is no more than a chore has no memory.
    assert {prompt: stored.get(prompt, "general") for prompt in expected} == expected


@given(st.text(min_size=1), st.text(min_size=1))
def test_an_xml_summary_is_well_formed_and_gives_its_parts_back(prompt, reply):
    turn = turn_of(prompts=[prompt + "</prompt>&"], replies=[reply], commands=["a && b < c"])
    text = task_text.memory_of([turn], "xml", "general").text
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


@pytest.mark.slow
def test_preferences_come_at_session_start_once_and_global_ones_everywhere(full_user):
    here, there = full_user.folder(), full_user.folder()
    full_user.session(here).turn("Always use pnpm here", "Noted.")
    full_user.session(here).turn("In all my projects, never force-push", "Noted.")
    full_user.session(here).turn("What does the scheduler do?", "It runs jobs in order.")
    full_user.remember(here, "Always write British English", global_=True)
    session = full_user.session(here)
    full_user.settle()
    context = context_of(session.start())
    assert context.index("pnpm") < context.index("force-push") < context.index("British")
    assert (context.count("pnpm"), context.count("scheduler")) == (1, 0)
    assert context_of(session.start("resume")) == ""
    assert "pnpm" in context_of(session.start("compact"))
    elsewhere = context_of(full_user.session(there).start())
    assert [word in elsewhere for word in ("British", "force-push", "pnpm")] == [True, True, False]

    (turn,) = [m for m in full_user.memories(here) if "force-push" in m["text"]]
    full_user.cli("memory", "forget", turn["id"])
    assert "force-push" not in context_of(full_user.session(there).start())


def test_a_pin_passes_every_filter_and_an_overflow_is_told(full_user):
    project = full_user.folder()
    rules = [{"text": f"Always use tool{n}", "kind": "preference"} for n in range(30)]
    full_user.load(project, {"id": "pin", "text": "Staging is slow", "pinned": True}, *rules)
    assert "where they apply" in full_user.session(project).start()["systemMessage"]
    full_user.configure('[memory]\nrecall_kinds = ["fix"]')
    output = full_user.session(project).start()
    assert (ids_in(context_of(output)), "apply" in output["systemMessage"]) == (["pin"], False)
