"""Which command or change counts as having made a failed command pass."""

import pytest

from claude_hooks.daemon.claude.calls import Calls
from claude_hooks.daemon.claude.records import Block, Record
from claude_hooks.daemon.claude.segment import Reach, Segment, Utterance
from claude_hooks.daemon.memory.continuity.commands import is_check
from claude_hooks.daemon.memory.continuity.cures import cure_for
from claude_hooks.daemon.memory.continuity.likeness import Failure
from claude_hooks.daemon.turns.cleaning import clean_segment
from claude_hooks.daemon.turns.record import Turn

REFUSED = "psql: error: connection to the server was refused"
MISSING = "ImportError: cannot import name 'slugify'"
LINTED = "app.py:3:1: F401 `os` imported but unused"


def turn_of(error, steps, reply="It needed the new port."):
    """A step is a command that passes, `!COMMAND` for one that fails, or `+FILE` for an edit."""
    calls = Calls(segment := Segment(id="p"), Reach())
    for step in steps:
        tool, name = ("Edit", "file_path") if step[0] == "+" else ("Bash", "command")
        calls.add_call(
            Block(type="tool_use", id="c", name=tool, input={name: step.lstrip("!+")}), ""
        )
        failed = step[0] == "!"
        output = error if failed or "| tail" in step else "ok"
        calls.add_result(
            Block(type="tool_result", tool_use_id="c", content=output, is_error=failed), Record()
        )
    segment.utterances.append(Utterance("reply", "model", reply))
    return Turn(session="s", key="p", folder="/shop", segments=[clean_segment(segment)])


def cure(error, *turns):
    command = next(step[1:] for step in turns[0] if step[0] == "!")
    found = cure_for(Failure(command, error), [turn_of(error, steps) for steps in turns])
    return found.text if found else ""


@pytest.mark.parametrize(
    ("error", "steps", "said"),
    [
        (REFUSED, ["!make test", "cat .env", "pg_ctl start", "make test"], "after `pg_ctl start`."),
        (REFUSED, ["!make test", "db reset", "!make test", "db up", "make test"], "after `db up`."),
        (REFUSED, ["!make test", "+.env", "make test"], "to .env: It needed the new port."),
        (MISSING, ["!pytest", "uv sync", "uv run pytest"], "worked in its place, after `uv sync`."),
        (MISSING, ["!npm test", "cd web && bun test 2>&1"], "`bun test` worked in its place."),
        (MISSING, ["!npm ci", "npm ci --omit=dev"], "`npm ci --omit=dev` worked in its place."),
        (LINTED, ["!ruff check", "ruff check --fix"], "`ruff check --fix` worked in its place."),
    ],
)  # fmt: skip
def test_what_helped(error, steps, said):
    assert cure(error, steps).endswith(said)


@pytest.mark.parametrize(
    ("error", "steps"),
    [
        (REFUSED, ["!make test", "make test"]),
        (REFUSED, ["!make test", "db up"]),
        (REFUSED, ["!make test", "db up", "make test | tail -3"]),
        (REFUSED, ["+db.py", "!make test", "+db.py", "make test"]),
        (LINTED, ["!ruff check", "+app.py", "ruff check"]),
        (MISSING, ["!pytest tests/a.py", "pytest tests/b.py"]),
        (REFUSED, ["!git push origin main", "git fetch origin main"]),
        (REFUSED, ["!git push origin main", "git push --force origin main"]),
    ],
)
def test_what_is_no_cure(error, steps):
    assert cure(error, steps) == ""


def test_the_cure_may_come_in_a_later_turn_of_the_task():
    said = cure(REFUSED, ["!make test", "+pool.py"], ["+.env", "make test"])
    assert said == "It passed after a change to .env: It needed the new port."


def test_a_cure_does_not_hold_if_the_error_came_back_in_its_task():
    assert cure(REFUSED, ["!make test", "db up", "make test"], ["!make test"]) == ""


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd api && CI=1 npm run test:unit 2>&1 | tail -20", True),
        (".venv/bin/python -m pytest -k 'a; b'", True),
        ("cargo clippy && go vet ./...", True),
        ("grep -r pytest .", False),
        ("pytset", False),
        ('git commit -m "Fix; make test"', False),
        ("npm install test-helper.tgz && ./deploy", False),
    ],
)
def test_what_is_a_check(command, expected):
    assert is_check(command) == expected
