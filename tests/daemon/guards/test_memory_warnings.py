import pytest

from tests.support.guards import reason_of, shell, verdict_of
from tests.support.user import User

NOTES = {
    "gotcha": [
        "Running alembic downgrade wiped the orders table last time.",
        "data/cache holds the only copy of the labels.",
        "Never edit api/client.py by hand: it is generated.",
        "docker compose down -v wipes the local volume.",
        "git push to the release branch triggers a deploy.",
        "yarn add needs --ignore-engines.",
        "`make clean` deletes the downloaded datasets.",
        "The build breaks on Node 18.",
    ],
    "decision": ["We use pnpm install, and npm install would rewrite the lock file."],
    "general": ["terraform apply takes four minutes."],
}


@pytest.fixture(scope="module")
def warned(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("warned")).wire()
    user.cli("enable", "memory_warnings")
    user.project = user.folder()
    user.load(user.project, *({"text": t, "kind": k} for k, texts in NOTES.items() for t in texts))
    yield user
    user.close()


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("uv run alembic downgrade -1", "wiped the orders"),
        ("rm -rf ./data/cache/", "only copy"),
        ("npm install left-pad", "lock file"),
        ("make clean", "datasets"),
        ("git push origin release", "deploy"),
        ("git push origin feature/x", None),
        ("docker compose restart web", None),
        ("yarn add a --ignore-engines", None),
        ("pnpm install", None),
        ("alembic upgrade head", None),
        ("rm -rf build", None),
        ("ls data/cache", None),
        ("echo alembic downgrade", None),
        ("terraform apply", None),
    ],
)
def test_only_a_memory_that_bears_on_a_risky_command_asks(warned, command, said):
    output = shell(warned.session(warned.project), command)
    assert (verdict_of(output) == "ask" and said in reason_of(output)) if said else output == {}
    assert shell(warned.session(warned.folder()), command) == {}


def test_it_asks_until_the_user_has_let_the_call_through(warned):
    session = warned.session(warned.project)
    call = {"tool_name": "Edit", "tool_input": {"file_path": f"{warned.project}/api/client.py"}}
    assert [verdict_of(session.fire("PreToolUse", **call)) for _ in "12"] == ["ask", "ask"]
    session.fire("PostToolUse", **call)
    assert session.fire("PreToolUse", **call) == {}


REFUSED = "The user doesn't want to proceed with this tool use."


def refuse(session, command, result=REFUSED):
    session.prompt("ok")
    session.tool("Bash", result, failed=True, command=command)
    session.fire("Interrupt", reason="permission_denied")


def refusals(user, folder):
    return [one["text"] for one in user.memories(folder, tag=["refused"])]


def test_a_rule_against_a_program_asks_about_that_and_not_about_its_replacement(warned):
    warned.session(folder := warned.folder()).turn("don't use pip, we use uv", "Understood.")
    warned.settle()
    session = warned.session(folder)
    for command, asks in (
        ("uv pip install requests", False),
        ("uv add requests", False),
        ("pip install requests", True),
        ("python3 -m pip install requests", True),
    ):
        output = session.fire("PreToolUse", tool_name="Bash", tool_input={"command": command})
        assert ("we use uv" in str(output)) == asks, command


@pytest.mark.parametrize(
    ("rule", "asking", "passing"),
    [
        ("never use yarn in this repo, only pnpm", ["yarn add x", "ls; yarn"], ["pnpm add yarn"]),
        ("Benutze niemals npm, wir nehmen pnpm", ["npm install x", "npm test"], ["pnpm install x"]),
        ("Nimm pnpm install statt npm install", ["npm i x"], ["pnpm install", "npm test"]),
        ("npm은 쓰지 마세요", ["npm ci"], ["echo npm ci", "bun install"]),
        ("Don't forget that we install with pnpm", [], ["pnpm install"]),
        ("Never run pnpm publish from a laptop", ["pnpm publish"], ["pnpm install"]),
    ],
)  # fmt: skip
def test_a_rule_in_any_language_asks_about_any_call_of_its_tool(warned, rule, asking, passing):
    warned.remember(folder := warned.folder(), rule, kind="preference")
    session = warned.session(folder)
    assert [one for one in asking + passing if shell(session, one)] == asking


def test_the_next_tasks_command_is_no_alternative(warned):
    refuse(session := warned.session(folder := warned.folder()), "make deploy")
    session.turn("Build the manual", "Built.", commands=["make docs"])
    assert refusals(warned, folder) == ["The user refused to let Claude run `make deploy`."]


def test_a_refusal_and_what_worked_instead_become_one_memory(warned):
    session = warned.session(folder := warned.folder())
    refuse(session, "make deploy TOKEN=hunter2x9")
    assert len(refusals(warned, folder)) == 1
    session.turn("no", "Released.", commands=["git status", "./release.sh", "make test"])
    (text,) = refusals(warned, folder)
    assert "`make deploy" in text and "instead was to run `./release.sh`" in text
    assert b"hunter2x9" not in warned.stored_bytes()
    later = warned.session(folder)
    assert "release.sh" in reason_of(shell(later, "make deploy TOKEN=hunter2x9"))
    assert shell(later, "./release.sh") == {}


def test_an_escape_or_a_change_of_mind_leaves_none(warned):
    session = warned.session(folder := warned.folder())
    refuse(session, "make deploy", "[Request interrupted by user for tool use]")
    assert refusals(warned, folder) == []
    refuse(session, "make deploy")
    session.turn("ok", "Deployed.", commands=["pytest", "make deploy"])
    assert refusals(warned, folder) == []
