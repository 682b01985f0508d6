import json

import pytest

from tests.support import claude_rig
from tests.support.claude_rig import Reply, tool
from tests.support.session import context_of, ids_in

ERROR = """Exit code 1
Traceback (most recent call last):
  File "/srv/app/main.py", line {}, in <module>
ModuleNotFoundError: No module named '{}'"""
FIX = "apt-get install libyaml-dev"


def fail(session, error, tool_name="Bash", **fields):
    return context_of(
        session.fire("PostToolUseFailure", tool_name=tool_name, error=error, **fields)
    )


def read(session, path, **fields):
    arguments = {"file_path": str(session.cwd / path)}
    return context_of(session.fire("PreToolUse", tool_name="Read", tool_input=arguments, **fields))


@pytest.fixture
def solved(shared, project):
    session = shared.session(project)
    session.prompt("run the tests")
    session.tool("Bash", ERROR.format(3, "yaml"), failed=True, command="make test")
    session.tool("Bash", command="ls /usr/include")
    session.tool("Bash", command=FIX)
    session.tool("Bash", command="make test")
    session.stop("The cause was a missing library, and all 40 tests pass.")
    shared.settle()
    return shared.session(project)


def test_an_error_that_was_solved_brings_its_fix_once(solved):
    given = fail(solved, ERROR.format(77, "yaml"))
    assert f"It passed after `{FIX}`." in given and len(ids_in(given)) == 1
    assert "ModuleNotFoundError" not in given and "40 tests" not in given
    assert fail(solved, ERROR.format(77, "yaml")) == ""


def test_other_failures_bring_nothing(solved):
    for error in (
        ERROR.format(3, "numpy"),
        "Exit code 1",
        "Exit code 2\nerror",
        "fatal: bad object",
    ):
        assert fail(solved, error) == ""
    assert fail(solved, ERROR.format(3, "yaml"), is_interrupt=True) == ""
    assert fail(solved, ERROR.format(3, "yaml"), tool_name="Read") == ""


CARGO = """   Compiling thiserror v1.0.57
error[{0}]: {1}
  --> src/main.rs:12:20
For more information about this error, try `rustc --explain {0}`.
error: could not compile `shop` (bin "shop") due to 1 previous error"""
PYTEST = """=== FAILURES ===
E       AssertionError: assert None is True
tests/shop/test_cart.py:14: AssertionError
FAILED tests/shop/test_cart.py::TestCart::{} - AssertionError: assert None is True
=== 1 failed, 11 passed in 0.31s ==="""
JEST = """FAIL src/app.test.ts
  ● {} › works
    expect(received).toBe(expected)
Tests:       1 failed, 31 passed, 32 total
Ran all test suites."""
RUFF = "app/x.py:1:8: {}\nFound 1 error.\n[*] 1 fixable with the `--fix` option."


@pytest.mark.parametrize(
    ("same", "other"),
    [
        (CARGO.format("E0382", "borrow of moved value"), CARGO.format("E0308", "mismatched types")),
        (PYTEST.format("test_total"), PYTEST.format("test_empty")),
        (JEST.format("price rounding"), JEST.format("login form")),
        (RUFF.format("F401 `os` imported but unused"), RUFF.format("E711 comparison to `None`")),
    ],
    ids=["cargo", "pytest", "jest", "ruff"],
)
def test_what_a_tool_always_prints_does_not_make_two_errors_one(shared, project, same, other):
    session = shared.session(project)
    session.prompt("check it")
    session.tool("Bash", same, failed=True, command="make check")
    session.tool("Bash", command=FIX)
    session.tool("Bash", command="cd app && make check -s 2>&1 | tail -5")
    session.stop("The cause was a missing library.")
    shared.settle()
    assert fail(shared.session(project), other) == ""
    assert FIX in fail(shared.session(project), same)


def test_a_wrong_fix_is_not_the_cure(shared, project):
    session, error = shared.session(project), ERROR.format(3, "yaml")
    for prompt, name, reply in (
        ("Find out why the billing service does not start", "loader.py", "Fixed the import order."),
        ("It is still broken", "requirements.txt", "The cause was that PyYAML was not listed."),
    ):
        session.prompt(prompt)
        session.tool("Bash", error, failed=True, command="make run")
        session.tool("Edit", file_path=str(project / name))
        if name != "loader.py":
            session.tool("Bash", command="make run")
        session.stop(reply)
    shared.settle()
    given = fail(shared.session(project), error, tool_input={"command": "make run"})
    assert f"a change to requirements.txt: {reply}" in given and "loader" not in given


@pytest.mark.parametrize("asked", ["run the tests", "Find out why the billing report crashes"])
@pytest.mark.parametrize(
    ("at_once", "next_session", "cure"),
    [
        (["PYTHONPATH=src python report.py"], [], "`PYTHONPATH=src python report.py` worked"),
        (["python3 report.py"], [], "`python3 report.py` worked"),
        ([], ["uv sync --extra xml", "python report.py"], "passed after `uv sync --extra xml`"),
    ],
)
def test_a_cure_comes_from_a_chore_or_the_next_session_until_it_is_forgotten(
    shared, project, asked, at_once, next_session, cure
):
    error, call = ERROR.format(3, "lxml"), {"tool_input": {"command": "python report.py"}}
    (session := shared.session(project)).prompt(asked)
    session.tool("Bash", error, failed=True, command="python report.py")
    for command in at_once:
        session.tool("Bash", command=command)
    session.stop("Done.")
    shared.session(project).turn("try it again", "Done.", commands=next_session)
    shared.settle()
    given = fail(shared.session(project), error, **call)
    assert cure in given and "[]" not in given
    assert fail(shared.session(shared.folder()), error, **call) == ""
    if not at_once:
        shared.call("memory forget", project, query="extra xml", yes=True)
        assert fail(shared.session(project), error, **call) == ""


def test_an_error_that_was_only_met_brings_nothing(shared, project):
    session = shared.session(project)
    session.prompt("Start the billing service for me")
    session.tool("Bash", ERROR.format(3, "yaml"), failed=True, command="make run")
    session.tool("Edit", file_path=str(project / "billing.py"))
    session.tool("Bash", ERROR.format(3, "yaml"), command="make run 2>&1 | tail")
    session.stop("It does not start.")
    assert "yaml" in shared.texts(project)[0]
    assert fail(shared.session(project), ERROR.format(3, "yaml")) == ""


@pytest.mark.parametrize(
    ("note", "error"),
    [
        (
            "EADDRINUSE on port 3000: fixed by stopping the old dev server",
            "Error: listen EADDRINUSE: address already in use :::3000",
        ),
        ("Fixed ModuleNotFoundError for yaml by installing pyyaml", ERROR.format(1, "yaml")),
        (
            "fatal: refusing to merge unrelated histories -> fetch with --unshallow",
            "fatal: refusing to merge unrelated histories",
        ),
    ],
)
def test_a_note_about_an_error_counts(shared, project, note, error):
    note = shared.remember(project, note)
    assert ids_in(fail(shared.session(project), error)) == [note]


def test_a_fix_from_another_machine_gives_its_conclusion(shared, project):
    error = ERROR.format(1, "yaml")
    text = f"## Prompt\nStart it\n\n## Result\n{FIX}\n\n## Errors\n- {error.splitlines()[-1]}"
    shared.load(project, {"text": text, "kind": "fix"})
    given = fail(shared.session(project), error)
    assert FIX in given and "Start it" not in given and "ModuleNotFoundError" not in given


def test_a_files_gotchas_come_at_its_first_read_in_each_agent(shared, project):
    reply = "Watch out: schema.py is generated, so changes to it are lost."
    shared.session(project).turn("Add a column", reply, edits=["db/schema.py", "db/spec.yml"])
    shared.session(project).turn("Rename the helper", "Renamed it.", edits=["util.py"])
    note = shared.remember(project, "It is imported twice", kind="gotcha", file=["app.py"])
    session = shared.session(project)
    assert [read(session, path) for path in ("util.py", "db/spec.yml", "other/schema.py")] == [
        ""
    ] * 3
    assert reply in read(session, "db/schema.py")
    assert read(session, "db/schema.py") == ""
    assert reply in read(session, "db/schema.py", agent_id="a1")
    assert ids_in(read(session, "app.py")) == [note]


def test_a_file_gets_one_warning_and_only_one_about_itself(shared, project):
    reply = "I renamed the fields in api.py. " * 9 + "Watch out: the cache silently drops them."
    shared.session(project).turn("Rename the fields", reply, edits=["api.py", "cache.py"])
    for text in ("It is imported twice", "It must stay ASCII"):
        newest = shared.remember(project, text, kind="gotcha", file=["app.py"])
    session = shared.session(project)
    assert read(session, "api.py") == ""
    assert [ids_in(read(session, "app.py")) for _ in range(2)] == [[newest], []]


def test_a_gotcha_is_for_its_own_file_and_shows_the_warning(shared, project):
    (project / "package.json").touch()
    warning = "Watch out: the bundler silently drops unknown fields."
    reply = "I tidied package.json for you. " + "Each script has been renamed. " * 50 + warning
    shared.session(project).turn("Tidy the scripts", reply, edits=["package.json"])
    shared.settle()
    session = shared.session(project)
    assert read(session, "packages/ui/package.json") == ""
    assert warning in read(session, "package.json", agent_id="a7")
    told = shared.cli("why", cwd=project).stdout
    assert all(part in told for part in ("file: package.json", "subagent a7", "Given, about"))


def test_a_subagent_gets_its_own_recall_and_never_a_denied_calls(shared, project):
    note = shared.remember(project, "The orders page is slow without the customer index")
    session = shared.session(project)
    assert ids_in(session.prompt("the orders page is slow")) == [note]

    def call(task, **arguments):
        return session.fire(
            "PreToolUse", tool_name="Agent", tool_input={"prompt": task} | arguments
        )

    def start(agent, kind="general-purpose"):
        return ids_in(context_of(session.fire("SubagentStart", agent_id=agent, agent_type=kind)))

    assert call("Find out why the orders page is slow") == {}
    call("List the licences of our dependencies", subagent_type="Explore")
    assert (start("a1", "Explore"), start("a2"), start("a3")) == ([], [note], [])
    call("Find out why the orders page is slow")
    session.prompt("no, something else")
    call("List the licences of our dependencies")
    assert start("a4") == []
    call("Find out why the orders page is slow")  # and is denied, beside the next
    call("List the licences of our dependencies")
    assert start("a5") == []


def test_with_the_real_cli(claude, full_user):
    project = full_user.repository()
    (project / "schema.py").write_text("x = 1\n")
    topics = {
        "kafka consumer lag": "fetch.max",
        "invoice pdf fonts": "Noto",
        "oauth token refresh": "skew",
    }
    for topic, answer in topics.items():
        full_user.remember(project, f"The {topic} trouble comes from {answer}")
    full_user.remember(project, "Gotcha: schema.py is generated by protoc")
    full_user.remember(project, "ZorbError: widget frobnicator jammed was fixed by oiling it")
    agents = [("Agent", {"description": "look", "prompt": f"Study the {t}"}) for t in topics]
    replies = [
        tool("Read", file_path=str(project / "schema.py")),
        tool("Bash", command="echo ZorbError: widget frobnicator jammed; false"),
        Reply(tools=agents),
    ]
    result = claude_rig.run(
        claude, full_user.home, project, "go", replies, args=["--allowedTools", "Bash"]
    )
    assert result.model_saw("generated by protoc")
    assert result.model_saw("fixed by oiling it")
    conversations = [json.dumps(request.body.get("messages")) for request in result.requests]
    for topic, answer in topics.items():
        (own, *_) = [
            text for text in conversations if f"Study the {topic}" in text and "protoc" not in text
        ]
        assert [one for one in topics.values() if f"comes from {one}" in own] == [answer]
