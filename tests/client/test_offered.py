"""Claude is offered only the tools and skills of features that are in use."""

import json
import re

import pytest

from claude_hooks.daemon.registry import REGISTRY
from tests.support.claude_rig import ask
from tests.support.isolation import CHECKOUT
from tests.support.mcp_client import connected
from tests.support.user import write_files

CORE = {f"memory_{verb}" for verb in ("search", "get", "timeline", "mark", "store", "forget")}
CORE |= {"rule_save"}
GRAPH = {"create_entities", "add_observations", "create_relations", "search_nodes"}
SLOTS = {f"slot_{verb}" for verb in ("list", "get", "append", "replace", "delete")}
SKILLS = {"recall", "save-learning", "memory-admin", "wrapup", "reflect", "consolidate"}


def listed(user, folder):
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).encode()
    answer = json.loads(user.cli("mcp", cwd=folder, stdin=request).stdout)
    return {tool["name"]: tool for tool in answer["result"]["tools"]}


def skills(user):
    return {path.parent.name for path in user.home.glob(".claude/skills/*/SKILL.md")}


@pytest.mark.slow
async def test_a_graph_and_a_slot_bring_their_tools_even_with_the_daemon_down(user):
    project = user.folder()
    assert listed(user, project).keys() == CORE and user.pid is None
    async with connected(user, project) as call:
        await call("create_entities", entities=[{"name": "Billing", "entityType": "service"}])
        assert listed(user, project).keys() == CORE | GRAPH
        await call.client.call_tool("slot_append", {"name": "todo", "text": "Ship it"})
    user.ctl("kill")
    assert listed(user, project).keys() == CORE | GRAPH | SLOTS and user.pid is None
    user.call("slot delete", project, name="todo")
    assert listed(user, project).keys() == CORE | GRAPH


def test_the_code_tools_come_with_code_of_the_projects_own(shared):
    project = shared.repository()
    write_files(project, {f"node_modules/x/{number}.js": "" for number in range(9)})
    assert listed(shared, project).keys() == CORE
    write_files(project, {f"src/{number}.py": "" for number in range(5)})
    tools = listed(shared, project / "src").keys()
    assert "code_graph_impact" in tools and "code_graph_companions" not in tools
    assert listed(shared, shared.home).keys() == CORE
    (project / ".axon").mkdir()
    assert "code_graph_companions" in listed(shared, project)
    (project / ".claude-hooks-disable").touch()
    assert listed(shared, project) == {}


def test_one_key_offers_all_and_no_schema_wastes_words(user):
    user.call("ping")
    assert f"{len(CORE)} of 26 tools are offered" in user.checks()["mcp"]["finding"]
    user.cli("config", "set", "mcp.all_tools", "true")
    tools = listed(user, user.folder())
    assert tools.keys() >= CORE | GRAPH | SLOTS | {"memory_count", "code_graph_build"}
    assert not re.search(r'"(anyOf|null|default|maximum|minLength)"|repeat it', json.dumps(tools))
    assert "fix" in tools["memory_store"]["inputSchema"]["properties"]["kind"]["enum"]


def test_every_skill_belongs_to_one_feature():
    declared = [skill.name for feature in REGISTRY for skill in feature.skills]
    shipped = [folder.name for folder in (CHECKOUT / "client/plugin/skills").iterdir()]
    assert sorted(declared) == sorted(shipped)


def test_skills_follow_the_config_and_an_edited_one_stays(user):
    assert "not installed: consolidate" in user.checks()["skills"]["finding"]
    user.cli("enable", "advisor", "episodic")
    assert skills(user) == SKILLS | {"episodic"}
    user.cli("advisor", "set-model", "ollama://small")  # which the daemon writes
    assert "get-advice" in skills(user)
    user.cli("config", "set", "advisor.model", "")
    assert "get-advice" not in skills(user)
    edited = user.home / ".claude/skills/reflect/SKILL.md"
    edited.write_text(mine := f"Mine.\n{edited.read_text()}")
    user.cli("disable", "episodic", "memory")
    assert skills(user) == {"wrapup", "reflect"} and edited.read_text() == mine
    assert user.checks()["skills"]["finding"] == "installed: wrapup"


def test_no_skill_is_written_where_our_hooks_are_not(newcomer):
    newcomer.cli("enable", "episodic")
    assert skills(newcomer) == set()


@pytest.mark.slow
def test_installing_again_removes_those_not_in_use_and_uninstalling_all(user):
    tools = write_files(user.folder(), {"caliber": "#!/bin/sh\n"})
    (tools / "caliber").chmod(0o755)
    user.cli("enable", "lsp", env={"PATH": f"{tools}:{user.env['PATH']}"})
    assert skills(user) == SKILLS | {"setup-caliber", "find-skills", "setup-compile-aware"}
    assert "not in use: find-skills, setup-caliber" in user.checks()["skills"]["finding"]
    said = user.cli("install").stdout
    assert "Remove the skills /find-skills, /setup-caliber" in said and "side by side" in said
    assert skills(user) == SKILLS | {"setup-compile-aware"}
    user.cli("install", "--uninstall")
    assert skills(user) == set()


def test_the_real_claude_code_sees_the_core_tools_and_no_skill_that_is_only_typed(claude, user):
    user.cli("enable", "episodic")
    seen = json.dumps([one.body for one in ask(claude, user, user.folder(), "Hello").requests])
    assert set(re.findall(r"mcp__claude-hooks__(\w+)", seen)) == CORE
    assert {name for name in skills(user) if f"- {name}: " in seen} == {"recall", "save-learning"}
