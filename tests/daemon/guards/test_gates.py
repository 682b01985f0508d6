import json
import random

import pytest

from claude_hooks.daemon.turns.text.prohibitions import prohibitions_in
from tests.support.guards import reason_of, shell, verdict_of
from tests.support.session import context_of
from tests.support.user import eventually

KEY = "ghp_" + "a1B2" * 9


@pytest.fixture
def gated(user):
    user.cli("enable", "gates")
    user.ctl("start")
    user.gates = user.home / ".claude" / "gates.json"
    return user


def write(user, *gates, encoding="utf-8"):
    user.gates.write_text(json.dumps({"version": 1, "gates": gates}, indent=1), encoding)


def use(session, tool, **tool_input):
    return session.fire("PreToolUse", tool_name=tool, tool_input=tool_input)


@pytest.mark.parametrize(
    ("command", "gate"),
    [
        ("cd a && git -C b push origin main -f", "no-force-push"),
        ("git push origin +main", "no-force-push"),
        ("rm -rf /", "no-deleting-root-or-home"),
        ('sudo rm -r -f "$HOME"/*', "no-deleting-root-or-home"),
        ("rm ~ --recursive", "no-deleting-root-or-home"),
        (f"echo TOKEN={KEY} >> .env", "no-credentials-in-files"),
        ("git reset --hard HEAD~1", "hard-reset"),
        ("git push origin fix-f --follow-tags", None),
        ("rm -rf ~/a /tmp/b", None),
        (f"TOKEN={KEY} gh pr list > out", None),
    ],
)
def test_the_starter_set(rules_for, command, gate):
    assert rules_for("gates", command) == ([gate] if gate else [])


def test_credentials_may_be_taken_out_of_a_file_but_not_put_in(gated):
    session = gated.session(gated.folder())
    assert verdict_of(use(session, "Write", file_path="a", content=f'key = "{KEY}"')) == "deny"
    assert use(session, "Edit", file_path="a", old_string=KEY, new_string="token = env.TOKEN") == {}
    harmless = "token = generateBase64EncodedToken(user)\nKEY=sk-ant-your-api-key-goes-here-please"
    assert use(session, "Write", file_path="a", content=harmless) == {}
    assert KEY.encode() not in gated.stored_bytes()


def test_any_tool_a_block_beats_an_earlier_warning_and_a_warning_reaches_both(gated):
    session = gated.session(gated.folder())
    write(
        gated,
        {"name": "w", "pattern": "PROD", "message": "Careful."},
        {"name": "off", "level": "block", "enabled": False},
        {
            "name": "b",
            "tool": "mcp__db",
            "pattern": '"sql":"drop',
            "level": "block",
            "message": "No.",
        },
    )
    warned = use(session, "WebFetch", url="https://prod.example.com")
    assert "Careful." in warned["systemMessage"] and "Careful." in context_of(warned)
    assert verdict_of(warned) == "pass"
    blocked = use(session, "mcp__db__query", sql="DROP prod")
    assert verdict_of(blocked) == "deny" and "No." in reason_of(blocked)
    assert use(session, "Read", file_path="a") == {}
    assert "Careful." not in str(session.start())
    restated = context_of(session.start("compact"))
    assert "b (block): No." in restated and "w (warn)" in restated and "off" not in restated


def test_a_broken_file_keeps_the_last_good_rules_even_over_a_restart(gated):
    session = gated.session(gated.folder())
    write(gated, {"pattern": "café", "level": "Block"}, encoding="utf-16")
    assert verdict_of(shell(session, "ls café")) == "deny"
    gated.gates.write_text('{"gates": [\n{,}]}')
    for _ in range(2):
        assert verdict_of(shell(session, "ls café")) == "deny"
        assert "line 2" in gated.problems()["gates"]["message"]
        gated.ctl("restart")
    assert "line 2" in gated.checks()["gates"]["finding"]
    assert "line 2" in gated.cli("gates", "remove", "gate-1", code=1).stderr
    gated.gates.unlink()
    assert shell(session, "git push -f café") == {} and "gates" not in gated.problems()


def test_a_bad_or_slow_pattern_costs_only_itself(gated):
    session, block = gated.session(gated.folder()), {"level": "block"}
    write(
        gated,
        {"name": "unclosed", "pattern": "("} | block,
        {"name": "misspelt", "patern": "x"} | block,
        {"name": "huge", "pattern": "(?=a)((a{999}){999}){999}"} | block,
        "no object",
        {"name": "slow", "pattern": "(a|aa)+(?<!b)c"} | block,
        {"name": "look", "pattern": "deploy(?! --check)"} | block,
    )
    assert "look" in reason_of(shell(session, "deploy " + "a" * 90 + "_c"))
    assert shell(session, "deploy --check") == {}
    problems = gated.problems()
    assert all(
        name in problems["gates.patterns"]["message"] for name in ("unclosed", "misspelt", "huge")
    )
    assert "slow" in problems["gates.slow"]["message"]
    gated.cli("config", "set", "guards.on_failure", "ask")
    assert verdict_of(shell(session, "a" * 90 + "_c")) == "ask"


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("No, don’t use npm install here.", "npm install"),
        ("Use pnpm instead of npm", "npm"),
        ("- Never run `make clean` on this branch", "make clean"),
        ("I told you not to git push --force again!", "git push --force"),
        ("please don't force push", "git push --force"),
        ("Stop editing config/prod.yaml.", "config/prod.yaml"),
        ("Do not touch the `vendor/` folder", "vendor"),
        ("Never use `git add .` here", "git add ."),
        ("don't use git add .", "git add ."),
        ("Don't git push to main", "git push main"),
        ("**Never** use `--no-verify`", "--no-verify"),
        ("don't run ./deploy.sh", "./deploy.sh"),
        ("Do NOT hand-edit `src/gen/**/*.ts`", "src/gen/**/*.ts"),
        ("Stop docker and restart it", None),
        ("Don't run pytest without -x", None),
        ("Don't use `any` in TypeScript", None),
        ("Don't be so verbose.", None),
        ("Don't forget to run npm test", None),
        ("Why don't we use npm?", None),
        ("I don't use docker much", None),
        ("never change the subject", None),
    ],
)
def test_a_correction_must_name_a_command_or_a_path(text, target):
    assert [one.target for one in prohibitions_in(text)] == ([target] if target else [])


@pytest.mark.slow
def test_the_third_correction_makes_a_warning_in_that_project(gated):
    folder = gated.repository()
    for text in (
        "Don't use npm install.",
        "Again: never run npm install",
        "stop using `npm install`",
    ):
        assert shell(gated.session(folder), "npm install a") == {}
        gated.session(folder).prompt(text)
        gated.settle()
    session = gated.session(folder)
    assert "warning gate" in session.fire("UserPromptSubmit", prompt="go")["systemMessage"]
    assert "npm install" in shell(session, "cd web && npm install a")["systemMessage"]
    assert shell(session, "pnpm install; echo npm install") == {}
    assert shell(gated.session(gated.folder()), "npm install") == {}
    name = gated.json("gates", "list")[-1]["name"]
    gated.cli("gates", "promote", name)
    assert verdict_of(shell(session, "npm install")) == "deny"
    gated.cli("gates", "remove", name)
    session.prompt("Don't use npm install.")
    gated.settle()
    assert shell(session, "npm install") == {} and len(gated.json("gates", "list")) == 4


def test_a_learned_gate_fires_on_the_command_meant_and_not_on_the_one_advised(gated):
    session = gated.session(folder := gated.repository())
    lessons = ["Never run `npx prisma db push` or `yarn add`", "Use `uv run pytest`, not `pytest`"]
    (folder / "tasks").mkdir()
    (folder / "tasks/lessons.md").write_text("\n".join(lessons * 3))
    session.start()
    gated.settle()
    assert shell(session, "yarn add a") == {}  # a clone's lessons are not the user's words
    gated.call("trust", folder)
    session.start()
    gated.settle()
    commands = ("npx prisma db push", "yarn add a", "pytest -q", "uv run pytest -q")
    assert [bool(shell(session, one)) for one in commands] == [True, True, True, False]


def test_a_pattern_that_is_slow_even_for_re2_holds_up_no_other(gated):
    session, dice = gated.session(gated.folder()), random.Random(0)
    write(
        gated,
        {"pattern": "a.{1000}b.{1000}c.{900}d", "level": "block"},
        {"pattern": "prod", "level": "block"},
    )
    text = "".join(dice.choices("ab", k=300_000)) + " prod"
    assert [verdict_of(use(session, "Write", content=text)) for _ in range(8)] == ["deny"] * 8


def test_forgetting_reaches_corrections_and_the_log(gated):
    session = gated.session(folder := gated.folder())
    session.turn("Never run `quokka deploy` here", "Understood.")
    shell(session, "git push -f quokka")
    eventually(lambda: b"push -f quokka" in gated.stored_bytes())
    gated.settle()
    gated.call("memory forget", folder, query="quokka", yes=True)
    assert b"quokka" not in gated.stored_bytes()


def test_lessons_count_but_not_the_note_of_a_prompt_that_was_counted(gated):
    session = gated.session(folder := gated.repository())
    (lessons := folder / "tasks" / "lessons.md").parent.mkdir()
    gated.call("trust", folder)
    line = "- Never edit `db/schema.rb`; it is generated.\r\n"
    session.prompt("Don't edit db/schema.rb")
    for lines in (1, 2):
        lessons.write_text("# Lessons\r\n" + line * lines, "utf-8-sig")
        session.stop("Done.")
        gated.settle()
        assert gated.json("gates", "list")[-1]["count"] == lines
        session.prompt("next")
    lessons.write_text(line * 3)
    session.stop("Done.")
    gated.settle()
    assert "generated" in context_of(use(session, "Edit", file_path=f"{folder}/db/schema.rb"))
    assert "generated" in context_of(shell(session, "sed -i s/a/b/ db/schema.rb"))
    assert use(session, "Read", file_path=f"{folder}/db/schema.rb") == {}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_block_in_claude_md_comes_once_and_goes_without_trace(gated, encoding):
    path, original = gated.home / ".claude" / "CLAUDE.md", "# Mine é\r\n".encode(encoding)
    path.write_bytes(original)
    assert [gated.call("gates claude-md")["changed"] for _ in "12"] == [True, False]
    assert path.read_text(encoding).count("tasks/lessons.md") == 1
    gated.call("gates claude-md", remove=True)
    assert path.read_bytes() == original


def test_a_monitors_command_is_judged_as_bashs(user):
    user.cli("enable", "gates")
    session = user.session(user.folder())
    assert verdict_of(shell(session, "true && git push -f", tool="Monitor")) == "deny"
    assert shell(session, "tail -f app.log", tool="Monitor") == {}
