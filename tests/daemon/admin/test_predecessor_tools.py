"""The predecessor's MCP servers, through the official client."""

import json
import re
import urllib.error
import urllib.request

import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from tests.support import servers

NAMES = "find find-hybrid store count kg-search kg-create kg-observe kg-relate"


@pytest.mark.parametrize(
    ("program", "prefix"),
    [("claude-hook-pgvector-mcp", "pgvector"), ("sqlite-vec-mcp", "sqlite-vec")],
)
async def test_the_eight_tools(full_user, dsn, program, prefix):
    user, shop = full_user, full_user.folder()
    user.use(providers={"pgvector": {"enabled": prefix == "pgvector", "dsn": dsn}})
    server = StdioServerParameters(command=str(user.programs / program), env=user.env, cwd=shop)
    async with stdio_client(server) as streams, ClientSession(*streams) as client:

        async def call(tool, failing=False, **arguments):
            result = await client.call_tool(f"{prefix}-{tool}", arguments)
            (block,) = result.content
            assert bool(result.is_error) == failing, block.text
            return block.text

        await client.initialize()
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names == [f"{prefix}-{name}" for name in NAMES.split()]
        assert await call("find", query="anything") == "(no results)"
        await call("store", content="The car would not start", metadata={"password": "hunter2222"})
        await call("store", content="Grep the logs for automobile_id in the banana recipes")
        user.settle()
        assert await call("count") == "2"
        first, _ = (await call("find", query="automobile engine trouble")).split("\n---\n")
        assert re.fullmatch(r"\[memories score=[\d.]+ dist=[\d.]+\] The car would not start", first)
        assert "Grep" in await call("find-hybrid", query="automobile engine trouble", k=1, alpha=0)
        await call("find", True, query="x", k=51)
        await call("kg-observe", True, items=[{"entity_name": "Billing", "content": "on 8123"}])
        await call(
            "kg-create",
            entities=[{"name": "Billing", "entity_type": "service", "metadata": {"a": 1}}],
        )
        await call("kg-observe", items=[{"entity_name": "Billing", "content": "on 8123"}])
        await call(
            "kg-relate", relations=[{"from": "Billing", "to": "Redis", "relation_type": "uses"}]
        )
        graph = await call("kg-search", query="billing")
        assert "on 8123" in graph and "Billing uses Redis" in graph
    metadata = [memory["metadata"] for memory in user.memories(shop) if memory["metadata"]]
    assert metadata == [{"a": 1}, {"password": "[REDACTED]"}]
    if prefix == "pgvector":
        assert servers.sql(dsn, "SELECT count(*) FROM claude_hooks.memories") == ["5"]


@pytest.mark.parametrize(
    ("program", "prefix"),
    [("claude-hook-pgvector-mcp", "pgvector"), ("sqlite-vec-mcp", "sqlite-vec")],
)
def test_over_http_it_needs_the_token_and_refuses_web_pages(user, dsn, program, prefix):
    user.use(providers={"pgvector": {"enabled": prefix == "pgvector", "dsn": dsn}})
    port = servers.free_port()
    command = [user.programs / program, "--http", "--project", user.folder()]
    env = user.env | {f"{prefix}_MCP_HTTP_PORT".upper().replace("-", "_"): str(port)}
    with servers.Server(command, env, port) as server:

        def post(**headers):
            call = {"name": f"{prefix}-count", "arguments": {}}
            body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
            try:
                request = urllib.request.Request(f"{server.url}/mcp", body.encode(), headers)
                with urllib.request.urlopen(request) as response:
                    return json.load(response)["result"]["content"][0]["text"]
            except urllib.error.HTTPError as error:
                return error.code

        proof = f"Bearer {user.state.mcp_token.read_text()}"
        assert post(Authorization=proof) == "0"
        assert post() == post(Authorization="Bearer é") == 401
        assert post(Authorization=proof, Origin="http://page.example") == 403
        assert post(Authorization=proof, Host=f"page.example:{port}") == 403
        assert not user.state.mcp_token.stat().st_mode & 0o077
        assert [c.laddr.ip for c in server.processes()[0].net_connections() if not c.raddr] == [
            "127.0.0.1"
        ]
