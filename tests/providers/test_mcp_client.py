"""Our MCP client, against the official SDK's server."""

import asyncio
import sys

import pytest

from claude_hooks.providers.mcp import McpClient

SERVER = """
import anyio
from mcp.server import MCPServer

server, ended = MCPServer("sdk"), anyio.Event()

@server.tool()
async def wait() -> str:
    try:
        await anyio.sleep_forever()
    finally:
        ended.set()

@server.tool()
async def after_the_wait() -> str:
    await ended.wait()
    return "it ended"

server.run()
"""
REFUSING_THE_HANDSHAKE = """
import json, os
first = json.loads(os.read(0, 4096))
error = {"code": -32601, "message": "Method not found"}
print(json.dumps({"jsonrpc": "2.0", "id": first["id"], "error": error}), flush=True)
"""


@pytest.mark.slow
@pytest.mark.parametrize("start", ["", REFUSING_THE_HANDSHAKE], ids=["handshake", "stateless"])
async def test_it_speaks_either_version_and_tells_of_a_call_that_it_gives_up(start):
    client = McpClient("", {}, [sys.executable, "-c", start + SERVER], {})
    try:
        assert await client.connect() == "sdk"
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(client.call("wait", {}), 0.5)
        assert await asyncio.wait_for(client.call("after_the_wait", {}), 20) == ["it ended"]
    finally:
        await client.close()
