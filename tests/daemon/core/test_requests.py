"""A command ends with one message, whatever goes wrong in it."""

import json
from unittest.mock import AsyncMock, Mock

from claude_hooks.daemon.core.commands import Command
from claude_hooks.daemon.core.feature import Feature, Parts
from claude_hooks.daemon.core.feature_set import RunningFeatures
from claude_hooks.daemon.core.serving.requests import run_command


async def test_a_connection_of_the_commands_own_that_breaks_is_reported(newcomer):
    async def sample(runtime, caller):
        """Writes to a child that has died."""
        raise BrokenPipeError("the language server has gone")

    newcomer.state.create()
    feature = Feature("sample", "", lambda: Parts(commands=[Command("sample", sample)]), part=None)
    await (features := RunningFeatures(newcomer.state, [feature], Mock())).start()
    request, send = {"command": "sample", "cwd": str(newcomer.home)}, AsyncMock()
    try:
        await run_command(features.runtime, json.dumps(request).encode(), send)
    finally:
        await features.runtime.close()
    send.assert_awaited_once_with({"error": "the language server has gone"})
