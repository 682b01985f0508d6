import json
import shutil

import psutil
import pytest

from tests.support import claude_rig
from tests.support.claude_rig import Reply, tool
from tests.support.isolation import CHECKOUT
from tests.support.mcp_client import connected
from tests.support.session import ids_in

TOOLS = {
    "memory_search",
    "memory_get",
    "memory_timeline",
    "memory_mark",
    "memory_store",
    "memory_forget",
    "rule_save",
}


async def test_the_official_sdk_uses_the_memory_tools(full_user):
    project, text = full_user.folder(), "Staging runs on port 8123"
    async with connected(full_user, project) as call:
        names = {one.name for one in (await call.client.list_tools()).tools}
        assert names == TOOLS and call.client.protocol_version == "2026-07-28"
        stored = await call("memory_store", text=text, tag=["ops"], kind=None)
        assert full_user.texts(project) == [text]
        full_user.ctl("kill")
        (found,) = (await call("memory_search", query="which port?", k=1))["results"]
        assert found.keys() == {"id", "time", "kind", "text"}
        assert await call("memory_get", id=found["id"]) == stored
        assert (await call("memory_count"))["count"] == 1
        assert "query is required" in await call("memory_search", fails=True)
        assert "Expected `int`" in await call("memory_search", fails=True, query="x", k="many")
        assert "no argument all" in await call("memory_forget", fails=True, all=True, yes=True)
        assert "no tool" in await call("config set", fails=True)
        assert (await call("memory_forget", ids=[stored["id"]]))["forgotten"] == [stored["id"]]
        assert "forgotten" in await call("memory_store", fails=True, text=text)
        assert (await call("memory_count"))["count"] == 0


async def test_claude_saves_a_rule_and_the_user_is_told(shared, project):
    async with connected(shared, project) as call:
        rule = await call("rule_save", text="Ask before adding a dependency")
        stored = await call("memory_store", text="Tabs in Makefiles", kind="preference")
        notice = shared.session(project).start()["systemMessage"]
        assert all(f"rules drop {one['id']}" in notice for one in (rule, stored))
        shared.call("rules drop", ids=[rule["id"]])
        assert "dropped" in await call("rule_save", fails=True, text=rule["text"])


async def test_the_knowledge_graph_is_searched_and_feeds_recall(shared, project):
    fact = "retries failed card payments three times"
    billing = {"name": "Billing", "entityType": "service", "observations": ["is written in Go"]}
    relation = {"from": "Billing", "to": "Ledger", "relationType": "writes to"}
    async with connected(shared, project) as call:
        await call("create_entities", entities=[billing, {"name": "Ledger", "entityType": "table"}])
        await call("create_entities", entities=[billing | {"name": "billing"}])
        await call("add_observations", observations=[{"entityName": "BILLING", "contents": [fact]}])
        await call("create_relations", relations=[relation])
        unknown = [{"entityName": "Nobody", "contents": ["x"]}]
        assert "no entity Nobody" in await call(
            "add_observations", fails=True, observations=unknown
        )
        shared.settle()
        graph = await call("search_nodes", query="card payments")
        assert await call("search_nodes", query="giraffes") == {"entities": [], "relations": []}
    (entity,), (link,) = graph["entities"], graph["relations"]
    assert entity == billing | {"id": entity["id"], "observations": ["is written in Go", fact]}
    assert link == relation | {"id": link["id"]}
    context = shared.session(project).prompt("how often does billing retry a card payment?")
    assert (fact in context, entity["id"] in ids_in(context)) == (True, False)
    assert fact in shared.cli("knowledge", "search", "billing", cwd=project).stdout
    shared.cli("memory", "forget", entity["id"])
    shared.cli("knowledge", "create", '{"name": "Tax", "entityType": "job"}', cwd=project)
    assert shared.texts(project) == ["Tax (job)", "Ledger (table)"]


@pytest.mark.parametrize("env", [{}, {"CLAUDE_HOOKS_DISABLED": "1"}])
async def test_opt_outs_bind_tools(shared, project, env):
    if not env:
        (project / ".claude-hooks-disable").touch()
    async with connected(shared, project, **env) as call:
        assert "turned memory off" in await call("memory_store", fails=True, text="a note")
    assert shared.texts(project) == []


def test_bad_lines_get_errors_and_the_bridge_goes_on_with_the_daemon_down(user):
    lines = [
        b"\xff not json",
        b"7",
        b'{"jsonrpc": "2.0", "method": "notifications/initialized"}',
        b'{"id": 1, "method": "nonsense"}',
        b'{"id": 2, "method": "tools/call", "params": {"name": 3}}',
        b'\xef\xbb\xbf{"id": 3, "method": "initialize",'
        b' "params": {"protocolVersion": "2024-11-05"}}\r',
    ]
    *errors, hello = map(json.loads, user.cli("mcp", stdin=b"\n".join(lines)).stdout.splitlines())
    assert [one["error"]["code"] for one in errors] == [-32700, -32600, -32601, -32602]
    assert (hello["result"]["protocolVersion"], user.pid) == ("2024-11-05", None)


def test_claude_code_calls_the_tools_and_keeps_no_turn_that_forgets(claude, full_user):
    project = full_user.repository()
    note = full_user.remember(project, "The zanzibar ledger is on the quokka host")
    replies = [
        tool("mcp__claude-hooks__memory_search", query="ledger"),
        tool("mcp__claude-hooks__memory_forget", ids=[note]),
        Reply("I forgot the zanzibar ledger."),
    ]
    options = {
        "args": ["--allowedTools", "mcp__claude-hooks"],
        "env": {"ENABLE_TOOL_SEARCH": "false"},
    }
    result = claude_rig.run(claude, full_user.home, project, "go on", replies, **options)
    assert result.model_saw("quokka")
    assert full_user.texts() == []
    assert b"zanzibar" not in full_user.stored_bytes()


@pytest.mark.slow
def test_install_adds_our_server_beside_others_and_uninstall_takes_it_out(newcomer):
    file = newcomer.home / ".claude.json"
    before = json.dumps(
        {"numStartups": 3, "mcpServers": {"theirs": {"command": "é"}}}, indent=2, ensure_ascii=False
    )
    file.write_text(before)
    newcomer.cli("install")
    assert list(json.loads(file.read_text())["mcpServers"]) == ["theirs", "claude-hooks"]
    newcomer.cli("disable", "session_context")
    newcomer.cli("disable", "code_graph")
    newcomer.cli("disable", "companions")
    newcomer.cli("disable", "memory")
    assert file.read_text() == before
    newcomer.cli("enable", "memory")
    assert "12 tools" in newcomer.cli("doctor", code=None).stdout
    newcomer.cli("install", "--uninstall")
    assert file.read_text() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    "content", ["{broken", '{"mcpServers": {"claude-hooks": {"command": "x"}}}']
)
def test_a_file_that_is_not_ours_to_change_is_left_and_named(newcomer, content):
    file = newcomer.home / ".claude.json"
    file.write_text(content)
    assert "skipped" in newcomer.cli("install").stdout
    assert "FAIL  mcp" in newcomer.cli("doctor", code=1).stdout
    newcomer.cli("install", "--uninstall")
    assert file.read_text() == content


async def test_a_model_reaches_no_other_project_by_id(shared, project):
    other = shared.folder()
    note = shared.remember(other, "a note of another project")
    async with connected(shared, project) as call:
        assert "another project" in await call("memory_get", fails=True, id=note)
        assert "another project" in await call("memory_forget", fails=True, ids=[note])
    assert shared.texts(other) == ["a note of another project"]


async def test_an_entity_can_be_corrected_and_goes_with_all_that_is_said_of_it(user):
    project, entity = user.folder(), {"name": "Billing", "entityType": "servcie"}
    (made,) = user.call("knowledge create", project, entities=[entity], **{"global_": True})
    async with connected(user, project) as call:
        said = [{"entityName": "Billing", "contents": ["costs a lot"]}]
        await call("add_observations", observations=said)
        user.cli("memory", "edit", made["id"], "Billing (service)")
        (found,) = (await call("search_nodes", query="billing"))["entities"]
        assert found["entityType"] == "service"
        user.cli("memory", "forget", made["id"])
        again = entity | {"observations": ["is back"]}
        assert "forgotten" in await call("create_entities", fails=True, entities=[again])
    assert user.texts() == []


def test_recall_may_read_memory_without_asking_and_may_not_forget(claude, full_user):
    project = full_user.repository()
    note = full_user.remember(project, "The zanzibar ledger is on the quokka host")
    shutil.copytree(CHECKOUT / "client/plugin/skills/recall", project / ".claude/skills/recall")
    replies = [
        tool("mcp__claude-hooks__memory_search", query="ledger"),
        tool("mcp__claude-hooks__memory_forget", ids=[note]),
        tool("Bash", command="claude-hooks memory search ledger"),
        tool("Bash", command=f"claude-hooks memory forget {note}"),
        Reply("Done."),
    ]
    env = {"ENABLE_TOOL_SEARCH": "false"}
    result = claude_rig.run(claude, full_user.home, project, "/recall ledger", replies, env=env)
    (outcome,) = (one for one in result.events if one["type"] == "result")
    denied = [one["tool_input"] for one in outcome["permission_denials"]]
    assert denied == [{"ids": [note]}, {"command": f"claude-hooks memory forget {note}"}]


@pytest.mark.slow
def test_a_cancelled_call_gets_no_answer_and_holds_up_no_other(shared):
    future = {"_meta": {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}}
    messages = [
        {"id": 1, "method": "tools/call", "params": {"name": "memory_count"}},
        {"method": "notifications/cancelled", "params": {"requestId": 1}},
        {"id": 2, "method": "tools/list", "params": future},
    ]
    shared.call("status")
    daemon = psutil.Process(shared.pid)
    daemon.suspend()
    try:
        printed = shared.cli("mcp", stdin="\n".join(map(json.dumps, messages)).encode()).stdout
    finally:
        daemon.resume()
    (answer,) = map(json.loads, printed.splitlines())
    assert answer["id"] == 2 and "2026-07-28" in answer["error"]["data"]["supported"]
