"""The real MCP server's call is cancelled while a tool, made for the purpose, is at work."""

import asyncio
import json
import os
from collections import defaultdict
from contextlib import asynccontextmanager
from unittest.mock import Mock

import pytest

from claude_hooks.client import launch, transport
from claude_hooks.daemon.core.commands import Command, Report, Tool
from claude_hooks.daemon.core.feature import Feature, Parts
from claude_hooks.daemon.core.feature_set import RunningFeatures
from claude_hooks.daemon.core.serving.server import Server

pytestmark = pytest.mark.slow


@asynccontextmanager
async def called(user, function, effect):
    """Yields the function that cancels the call."""
    lock = launch.take_lock(user.state)
    command = Command("sample", function, tool=Tool("sample", (), effect))
    feature = Feature("sample", "", lambda: Parts(commands=[command]), part=None)
    await (features := RunningFeatures(user.state, [feature], Mock())).start()
    server = Server(features.runtime, lock, Mock())
    listening = await asyncio.start_unix_server(server.serve, transport.address(str(user.state)))
    mcp = await asyncio.create_subprocess_exec(
        user.programs / "claude-hooks", "mcp", stdin=asyncio.subprocess.PIPE, env=user.env
    )

    def say(**message):
        mcp.stdin.write(json.dumps(message).encode() + b"\n")

    try:
        async with asyncio.timeout(30):
            say(id=1, method="tools/call", params={"name": "sample"})
            yield lambda: say(method="notifications/cancelled", params={"requestId": 1})
    finally:
        mcp.kill()
        await mcp.wait()
        listening.close()
        await server.finish(0)
        await features.runtime.close()
        os.close(lock)


async def test_a_tool_that_reads_is_stopped(newcomer):
    reached = defaultdict(asyncio.Event)

    async def think(runtime, caller):
        reached["start"].set()
        try:
            await asyncio.Event().wait()
        finally:
            reached["stop"].set()

    async with called(newcomer, think, "reads") as cancel:
        await reached["start"].wait()
        cancel()
        assert await reached["stop"].wait()


async def test_a_tool_that_writes_is_finished(newcomer):
    reached = defaultdict(asyncio.Event)

    async def write(runtime, caller):
        reached["start"].set()
        for row in range(50):
            await asyncio.sleep(0.02)
            await caller.progress("Writing", row)
        reached["end"].set()
        return Report(None)

    async with called(newcomer, write, "adds") as cancel:
        await reached["start"].wait()
        cancel()
        assert await reached["end"].wait()
