"""Answering one request to run a command, in the daemon or in a one-shot process."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from claude_hooks.client.common import optout
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import mask_known
from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.config import General
from claude_hooks.daemon.core.feature_set import FeatureSet
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving import views
from claude_hooks.daemon.core.signals import ToolAnswered
from claude_hooks.daemon.hosts import known
from claude_hooks.daemon.hosts.decoding import decode
from claude_hooks.providers.errors import ProviderError

_PULSE_SECONDS = 0.25


class CommandRequest(msgspec.Struct):
    command: str
    cwd: str
    arguments: dict[str, Any] = {}
    env: dict[str, str] = {}
    json: bool = True
    tool: bool = False
    view: str = ""


async def run_command(host: Host, body: bytes, send: Any, receive_chunk: Any = None) -> None:
    """The boundary of a command: it ends with one message, a result or an error."""
    try:
        request = decode(body, CommandRequest)
        command = _allowed_command(host, request)
        arguments = command.from_tool(request.arguments) if request.tool else request.arguments
        is_writing_tool = request.tool and not command.is_reading_tool
        caller = Caller(
            request.cwd,
            request.env,
            request.json,
            partial(_send_if_heard, send) if is_writing_tool else send,
            receive_chunk,
            is_model=request.tool,
            only_reads=command.reads or command.is_reading_tool,
        )
        work = command.function(host, caller, **command.bind(arguments))
        is_interruptible = command.interruptible or command.is_reading_tool
        report = await (_while_wanted(work, send) if is_interruptible else work)
        result = report.data if request.json else report.text
        if request.tool or known.session_in(request.env):  # a model may run it in its shell
            result = _without_known_secrets(msgspec.to_builtins(result))
        await send({"result": result, "exit_code": report.exit_code})
        if request.tool and isinstance(host, Runtime):
            text = result if isinstance(result, str) else msgspec.json.encode(result).decode()
            host.spawn_trailing(host.tell(ToolAnswered(caller, text)))
    except (UserError, ProviderError, OSError) as error:
        await send({"error": str(error)})  # which raises again if it is the client that has gone
    except Exception as error:
        log.exception("a command failed")
        await send({"error": f"{type(error).__name__}: {error}; see `claude-hooks doctor`"})


async def _while_wanted(work: Awaitable[Report], send: Any) -> Report:
    """Each pulse lets a client that was cancelled hang up, and fails once the client has gone."""
    task = asyncio.ensure_future(work)
    try:
        while not (await asyncio.wait([task], timeout=_PULSE_SECONDS))[0]:
            await send({"pulse": True})
        return task.result()
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


async def _send_if_heard(send: Any, message: dict[str, Any]) -> None:
    """A write that has begun is finished, though its call was cancelled."""
    with suppress(ConnectionError):
        await send(message)


def _allowed_command(host: Host, request: CommandRequest) -> Command:
    features = FeatureSet.of(host)
    if request.tool:
        # A model's call is part of a session, so opt-outs bind it as they bind hooks.
        feature, command = features.find_tool(request.command)
        kept = optout.kept_in(request.cwd, host.config[General].disable_marker_filename)
        if optout.is_disabled(request.env) or not optout.allows(kept, feature.part):
            raise UserError(f"the user has turned {feature.name} off here")
    else:
        feature, command = features.find_command(request.command)
    # A feature that no opt-out governs, as with `doctor` and `status`, needs no folder.
    if feature.part is not None and views.is_elsewhere(request.view):
        raise UserError(f"{views.UNSEEN}; {views.FIX}")
    return command


def _without_known_secrets(value: Any) -> Any:
    """For a result that goes to a model. It may hold text from before a secret was learnt."""
    if isinstance(value, dict):
        return {name: _without_known_secrets(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_without_known_secrets, value))
    return mask_known(value) if isinstance(value, str) else value
