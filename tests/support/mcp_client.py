"""The real MCP client, talking to our server as it is registered."""

import json
from contextlib import asynccontextmanager

import mcp


@asynccontextmanager
async def connected(user, folder, **env):
    server = json.loads((user.home / ".claude.json").read_text())["mcpServers"]["claude-hooks"]
    parameters = mcp.StdioServerParameters(
        command=server["command"],
        args=server["args"],
        env=user.env | server["env"] | env,
        cwd=folder,
    )
    async with mcp.Client(parameters) as client:

        async def call(name, fails=False, **arguments):
            result = await client.call_tool(name, arguments)
            assert bool(result.is_error) == fails, result.content
            return result.structured_content or result.content[0].text

        call.client = client
        yield call
