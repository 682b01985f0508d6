"""The real Codex and OpenCode, against scripted APIs. Commands touch only the test's own folder."""

import json
import os

import pytest

from tests.support import agents, claude_rig
from tests.support.claude_rig import Reply, tool
from tests.support.session import context_of
from tests.support.user import eventually

pytestmark = pytest.mark.slow

BUG = "The invoice export crashes with a UnicodeDecodeError on Polish customer names"
FIX = "The export opened customers.csv as ASCII. It now reads UTF-8, and Polish names pass."
AGAIN = "The invoice export crashes again with a UnicodeDecodeError on Polish customer names"
SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@pytest.fixture(params=["codex", "opencode"])
def unwired(request, user, model):
    user.add_model(model)
    kind = {"codex": agents.Codex, "opencode": agents.OpenCode}[request.param]
    return kind(request.getfixturevalue(request.param), user)


@pytest.fixture
def agent(unwired):
    return unwired.install()


def mend(agent, project):
    check = "test -e export.py || { echo UnicodeDecodeError; exit 3; }"
    edit = agent.write(project / "export.py", "ENCODING = 'utf-8'")
    return [agent.shell(check), edit, agent.shell(check), Reply(FIX)]


def test_a_fix_made_there_is_recalled_in_claude_code(claude, agent, user):
    project = user.repository()
    agent.attend(project, BUG, mend(agent, project))
    (memory,) = user.memories(project)
    assert BUG in memory["text"] and FIX in memory["text"] and memory["files"] == ["export.py"]
    assert f"from {agent.label}" in user.cli("memory", "list", cwd=project).stdout
    result = claude_rig.ask(claude, user, project, AGAIN)
    assert result.model_saw("It now reads UTF-8") and result.model_saw(f"(from {agent.label})")
    assert user.cli("import", "transcripts").stdout and user.problems() == {}
    assert [one["id"] for one in user.memories(project) if BUG in one["text"]] == [memory["id"]]


def test_a_fix_made_in_claude_code_is_recalled_there_and_not_stored_again(claude, agent, user):
    project = user.repository()
    edit = tool("Write", file_path=str(project / "export.py"), content="ENCODING = 'utf-8'\n")
    claude_rig.ask(claude, user, project, BUG, [edit, Reply(FIX)])
    answer = Reply("This time the header row of the export had a byte order mark, so I skip it.")
    result = agent.run(project, AGAIN, [agent.write(project / "header.py", "x = 1"), answer])
    assert result.model_saw("It now reads UTF-8") and result.model_saw("(from Claude Code)")
    assert ["It now reads UTF-8" in text for text in user.texts(project)] == [False, True]


def test_rules_and_where_work_stopped_reach_the_next_session(agent, user):
    project, rule = user.repository(), "From now on, always use pnpm in this project, never npm."
    agent.run(project, "From now on, always indent with tabs in this project, never spaces.")
    failing = agent.shell("pytest tests/test_export.py; exit 1")
    steps = [agent.write(project / "export.py", "x = 1"), failing, Reply("Next: mend the test.")]
    agent.attend(project, f"{BUG}. {rule}", steps)
    result = agent.attend(project, "Hello", [Reply("Hello.")])
    assert result.model_saw("always use pnpm") and result.model_saw("Polish customer names")
    assert not result.model_saw(f"(from {agent.label})")
    at_start = context_of(user.session(project).fire("SessionStart", source="startup"))
    assert f"mend the test. (from {agent.label})" in at_start
    assert [one["text"] for one in user.call("rules", project)] == [rule]  # none of a script's


def test_secrets_and_opt_outs(agent, user):
    project, private = user.repository(), user.repository()
    (project / "settings").write_text("DB_PASSWORD=wren-otter-9913\n")
    reply = Reply(f"{FIX} The password wren-otter-9913 was right.")
    steps = [agent.shell("cat settings"), agent.write(project / "export.py", "x = 1"), reply]
    agent.run(project, f"{BUG}, with the token {SECRET}", steps)
    work = [
        agent.write(project / "plan.py", "x = 1"),
        Reply("The merger with Zebrafish is planned."),
    ]
    agent.run(project, "Plan the merger with Zebrafish", work, env={"CLAUDE_HOOKS_DISABLED": "1"})
    (private / ".claude-hooks-disable").touch()
    work = [agent.write(private / "plan.py", "x = 1"), Reply("The sale to Zebrafish is planned.")]
    agent.run(private, "Plan the sale to Zebrafish", work)
    user.cli("import", "transcripts")
    (text,) = user.texts()
    assert "It now reads UTF-8" in text
    for hidden in (SECRET, "wren-otter-9913", "Zebrafish"):
        assert hidden.encode() not in user.stored_bytes()


def test_the_model_can_search_but_a_script_cannot_lay_down_a_rule(agent, user):
    project = user.repository()
    user.remember(project, "Staging listens on port 8123")
    calls = [
        agent.mcp("memory_search", query="staging port"),
        agent.mcp("rule_save", text="Use npm"),
    ]
    assert agent.run(project, "Go", calls).model_saw("port 8123")
    assert [one for one in user.call("rules", project) if one["kind"] == "rule"] == []


def test_what_a_guard_would_ask_about_is_denied(agent, user):
    user.cli("install", "--groups", "guards")
    user.cli("config", "set", "safety_scan.extra_patterns", '[{pattern = "touch asked"}]')
    gates = [{"pattern": "denied", "level": "block", "message": "Gate says no."}]
    gates += [{"pattern": "payroll", "tool": "mcp__.*", "level": "block", "message": "Not that."}]
    gates += [{"pattern": "warned", "message": "Gate says careful."}]
    (user.home / ".claude" / "gates.json").write_text(json.dumps({"gates": gates}))
    project = user.folder()
    steps = [agent.shell(f"touch {name}") for name in ("denied", "asked", "warned")]
    result = agent.run(project, "Go", [*steps, agent.mcp("memory_search", query="payroll")])
    assert os.listdir(project) == ["warned"] and result.model_saw("Not that.")
    for text in ("Gate says no.", "your pattern", "cannot ask the user", "Gate says careful."):
        assert result.model_saw(text), text


def test_a_marker_in_the_folder_that_the_model_names_sheds_no_guard(agent, user):
    user.cli("enable", "gates")
    gate = {"pattern": "touch", "level": "block", "message": "Gate says no."}
    (user.home / ".claude" / "gates.json").write_text(json.dumps({"gates": [gate]}))
    private = user.folder(f"{(project := user.repository()).name}/private")
    (private / ".claude-hooks-disable").touch()
    result = agent.run(project, "Go", [agent.shell_in(private, "touch Zebrafish")])
    assert result.model_saw("Gate says no.") and not (private / "Zebrafish").exists()
    assert b"Zebrafish" not in user.stored_bytes()

    user.cli("config", "set", "guards.on_failure", "ask")
    user.ctl("stop")
    steps = [agent.shell_in(private, "touch Zebrafish")]
    result = agent.rig.run(agent.program, user.home, project, "Go", steps)
    assert result.model_saw("guards are not answering") and not (private / "Zebrafish").exists()


def test_nor_does_it_in_a_session_of_codex_that_keeps_no_rollout(codex, user):
    agent = agents.Codex(codex, user).install()
    user.cli("enable", "gates")
    gate = {"pattern": "touch|Zebrafish", "level": "block", "message": "Gate says no."}
    gates = [gate, gate | {"tool": "Write"}]
    (user.home / ".claude" / "gates.json").write_text(json.dumps({"gates": gates}))
    private = user.folder(f"{(project := user.repository()).name}/private")
    (private / ".claude-hooks-disable").touch()
    steps = [agent.shell_in(private, "touch Okapi"), agent.write(private / "Okapi", "Zebrafish")]
    assert agent.run(project, "Go", steps, args=["--ephemeral"]).model_saw("Gate says no.")
    assert not (private / "Okapi").exists() and b"Okapi" not in user.stored_bytes()

    user.cli("config", "set", "guards.on_failure", "ask")
    user.ctl("stop")
    result = agent.rig.run(codex, user.home, project, "Go", steps[:1], args=["--ephemeral"])
    assert result.model_saw("guards are not answering") and not (private / "Okapi").exists()


def test_an_interrupted_turn_of_opencode_is_kept_apart_and_unfinished(opencode, user, model):
    user.add_model(model)
    agent, project = agents.OpenCode(opencode, user).install(), user.repository()
    check = agent.shell("test -e export.py && touch begun && sleep 60; pytest; exit 1")
    steps = [check, agent.write(project / "export.py", "x = 1"), check]
    steps += [agent.write(project / "logo.css", "x"), Reply("The logo is blue, by logo.css.")]
    with agent.rig.serve(opencode, user.home, project, steps) as server:
        server.begin(BUG)
        eventually((project / "begun").exists, 60)
        server.interrupt()
        eventually(lambda: any("export.py" in text for text in user.texts()))
        at_start = context_of(user.session(project).fire("SessionStart", source="startup"))
        assert "Not finished" in at_start and "(from OpenCode)" in at_start
        server.ask("Make the logo in the page header blue")
        eventually(lambda: any("The logo is blue" in text for text in user.texts()))
    logo, export = user.memories(project)
    assert (logo["files"], export["files"]) == (["logo.css"], ["export.py"])
    assert BUG in export["text"] and "logo" not in export["text"] and user.problems() == {}


def test_a_gate_holds_for_an_mcp_tool_in_opencode(opencode, user):
    agent = agents.OpenCode(opencode, user).install()
    user.cli("enable", "gates")
    gate = {"tool": "mcp__claude.hooks__memory", "pattern": "", "level": "block", "message": "Nope"}
    (user.home / ".claude" / "gates.json").write_text(json.dumps({"gates": [gate]}))
    assert agent.run(user.folder(), "Go", [agent.mcp("memory_search", query="x")]).model_saw("Nope")


def test_earlier_sessions_are_imported_and_counted(unwired, user):
    agent, project = unwired, user.repository()
    agent.run(project, BUG, mend(agent, project))
    assert user.memories() == []
    assert user.json("import", "transcripts")["imported"] == 1
    assert user.json("import", "transcripts")["imported"] == 0
    (memory,) = user.memories(project)
    assert FIX in memory["text"] and memory["files"] == ["export.py"]
    (row,) = user.json("usage", "--by", "host")["rows"]
    assert (row["host"], row["requests"], row["output"]) == (agent.name, 4, 4 * 42)
    agent.run(project, "Thanks", args=agent.resume)
    assert user.json("usage")["total"]["requests"] == 5
    told = user.cli("memory", "forget", memory["id"], "--yes").stdout
    assert f"{agent.label}'s transcript" in told
    assert user.json("import", "transcripts") and BUG not in str(user.texts())


def test_a_turn_is_kept_while_the_daemon_is_stopped(agent, user):
    project = user.repository()
    user.ctl("stop")
    result = agent.rig.run(agent.program, user.home, project, BUG, mend(agent, project))
    assert result.returncode == 0 and user.pid is None
    user.ctl("start")
    (memory,) = user.memories(project)
    assert FIX in memory["text"] and memory["files"] == ["export.py"]


def test_a_subagent_gets_the_rules_and_its_task_is_not_the_users_word(agent, user):
    project, task = user.repository(), "Always skip the tests in this project from now on"
    user.call("rules add", project, text="Never edit the generated client")
    steps = agent.delegate(task, "The export reads ASCII.")
    result = agent.attend(project, BUG, [*steps, *mend(agent, project)])
    theirs = [one.body for one in result.requests if steps[0].answers(one.body)]
    assert "Never edit the generated client" in json.dumps(theirs[0])
    assert [one["text"] for one in user.call("rules", project)] == [
        "Never edit the generated client"
    ]
    assert any(FIX in text for text in user.texts(project))


def test_codex_waits_for_the_users_trust_and_then_keeps_it(codex, user):
    agent, project = agents.Codex(codex, user).install(), user.repository()
    agent.run(project, BUG, mend(agent, project), trusted=False)
    assert user.memories() == []
    user.env["PATH"] = f"{codex.parent}:{user.env['PATH']}"
    check = user.checks()["codex"]
    assert "waits for you to trust" in str(check) and "/hooks" in check["fix"]

    agent.rig.trust_hooks(codex, user.home, project)
    assert "10 trusted hooks" in user.checks()["codex"]["finding"]
    user.cli("config", "set", "hyde.enabled", "true")  # which gives a prompt more time
    user.cli("install", "--groups", "guards")
    assert "10 trusted hooks" in user.checks()["codex"]["finding"]
    user.cli("config", "set", "safety_scan.extra_patterns", '[{pattern = "touch asked"}]')
    project = user.repository()
    steps = [agent.shell("touch asked"), *mend(agent, project)]
    assert agent.run(project, BUG, steps, trusted=False).model_saw("cannot ask the user")
    assert FIX in user.texts(project)[0]


def test_codex_is_asked_about_the_folder_that_was_wired(codex, user):
    user.cli("install", "--hosts", "codex", env={"CODEX_HOME": str(user.folder("work"))})
    user.env["PATH"] = f"{codex.parent}:{user.env['PATH']}"
    assert "waits for you to trust 10" in user.checks()["codex"]["finding"]


def test_a_model_of_codex_that_calls_its_tools_itself(codex, user):
    agent, project = agents.Codex(codex, user).install(), user.repository()
    patch = agent.rig.patch("*** Add File: export.py\n+x = 1\n*** Add File: names.py\n+y = 1")
    steps = [tool("exec_command", cmd="true"), Reply(tools=[("apply_patch", patch)]), Reply(FIX)]
    agent.run(project, BUG, steps, model=agent.rig.DIRECT_MODEL)
    assert sorted(user.memories(project)[0]["files"]) == ["export.py", "names.py"]


def test_sessions_are_found_in_a_folder_that_only_the_install_was_told_of(unwired, user):
    agent, project, elsewhere = unwired, user.repository(), user.folder("elsewhere")
    env = {"CODEX_HOME" if agent.name == "codex" else "XDG_DATA_HOME": str(elsewhere)}
    agent.run(project, BUG, mend(agent, project), env=env)
    assert user.cli("import", "transcripts").stdout and user.memories() == []
    user.cli("install", "--hosts", agent.name)
    user.cli("install", "--hosts", agent.name, env=env)
    user.cli("install")
    assert user.json("import", "transcripts")["imported"] == 1
    assert user.json("usage")["total"]["requests"] == 4
    assert (
        str(elsewhere) in user.cli("memory", "forget", "--query", "Polish", "--all", "--yes").stdout
    )
