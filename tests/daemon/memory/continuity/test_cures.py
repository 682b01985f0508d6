"""Which command or change counts as having made a failed command pass."""

import pytest

from claude_hooks.daemon.hosts.calls import Calls
from claude_hooks.daemon.hosts.records import Block, Record
from claude_hooks.daemon.hosts.segment import Reach, Segment, Utterance
from claude_hooks.daemon.memory.continuity.commands import is_check
from claude_hooks.daemon.memory.continuity.cures import cure_for
from claude_hooks.daemon.memory.continuity.same_error import Failure
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.daemon.turns.text.cleaning import clean_segment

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


def cure(error, *turns, apart=False, command=""):
    """The turns are one task, or `apart` each in a session of its own."""
    command = command or next(step[1:] for step in turns[0] if step[0] == "!")
    logged = [turn_of(error, steps) for steps in turns]
    for number, turn in enumerate(logged):
        turn.key = str(number)
        turn.session = turn.memory = turn.key if apart else "s"
    found = cure_for(Failure(command, error), logged)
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
        (MISSING, ["!pytest", "+a.py", "TZ=UTC pytest"], "a.py: It needed the new port."),
        (MISSING, ["!pytest", "uv sync && pytest"], "It passed after `uv sync`."),
        (MISSING, ["!pytest", ". env/bin/activate && pytest"], "after `. env/bin/activate`."),
        (MISSING, ["!pytest", "export TZ=UTC; pytest"], "It passed after `export TZ=UTC`."),
        (MISSING, ["!npm test", "cd web && npm test"], "It passed after `cd web`."),
        (MISSING, ["!npm test", "cd web", "npm test"], "It passed after `cd web`."),
        (REFUSED, ["!make test", "sudo db up", "make test"], "which is for the user to allow."),
    ],
)  # fmt: skip
def test_what_helped(error, steps, said):
    assert cure(error, steps).endswith(said)


@pytest.mark.parametrize(
    ("failed", "worked"),
    [
        ("pytest", "PYTHONPATH=src pytest"),
        ("CI=1 pytest", "pytest"),
        ("npm run build", 'NODE_OPTIONS="--max-old-space-size=4096 --no-warnings" npm run build'),
        ("pytest", "python -m pytest"),
        ("pytest -q", ".venv/bin/pytest -q"),
        ("python sync.py", "uv run python sync.py"),
        ("python sync.py", "python3 sync.py"),
        ("cargo build", "cargo build --features xml"),
        ("docker ps", "sudo docker ps"),
    ],
)
def test_another_way_to_run_it_is_the_cure_whatever_is_edited_afterwards(failed, worked):
    for later in ([], ["+app.py"]):
        said = cure(MISSING, [f"!{failed}", worked, *later])
        assert said.startswith(f"`{worked}` worked in its place.")


def test_a_cure_is_not_given_when_it_is_what_just_failed():
    assert cure(MISSING, ["!pytest", "TZ=UTC pytest"], command="TZ=UTC pytest") == ""


@pytest.mark.parametrize(
    ("later", "said"),
    [
        ([["uv sync", "pytest"]], "It passed after `uv sync`."),
        ([["uv sync"], ["git status"], ["pytest -q"]], "It passed after `uv sync`."),
        ([["TZ=UTC pytest"]], "`TZ=UTC pytest` worked in its place."),
        ([["uv sync", "pytest"], ["!pytest"]], "It passed after `uv sync`."),
        ([["pytest"], ["uv sync", "pytest"]], ""),
        ([["uv add rich", "+report.py", "pytest"]], ""),
        ([["uv sync", "pytest tests/a.py"]], ""),
        ([["uv sync", "pytest | tail"]], ""),
        ([["uv sync", "!pytest"], ["pytest"]], ""),
    ],
)
def test_a_later_session_may_find_the_cure(later, said):
    assert cure(MISSING, ["!pytest", "rm -r cache"], *later, apart=True) == said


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
        (REFUSED, ["!git push --force-with-lease", "git fetch", "git push --force-with-lease"]),
        (REFUSED, ["!git push", "HUSKY=0 git push"]),
        (REFUSED, ["!git pull", "git checkout -- app.py", "git pull"]),
        (REFUSED, ["!pytest", "pytest -q"]),
        (REFUSED, ["!pytest", "pytest -k cart"]),
        (MISSING, ["!pytest", "+tests/test_cart.py", "pytest"]),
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
