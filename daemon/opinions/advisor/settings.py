"""The commands that show and set the advisor's model, effort and tools."""

import re
from typing import Annotated

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.feature_set import RunningFeatures
from claude_hooks.daemon.core.installation import config_editing
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models.addresses import Address
from claude_hooks.daemon.models.catalogue import context_length
from claude_hooks.daemon.models.config import ChatConfig
from claude_hooks.daemon.opinions.advisor import AdvisorConfig, Effort
from claude_hooks.daemon.opinions.agent.names import ALL_TOOLS
from claude_hooks.providers.errors import ProviderError

SET_MODEL = "run `claude-advisor set-model NAME`"


def model_of(runtime: Runtime) -> Address:
    if name := runtime.config[AdvisorConfig].model or runtime.config[ChatConfig].model:
        return Address.of(name)
    raise UserError("the advisor has no model", SET_MODEL)


async def context_of(runtime: Runtime, caller: Caller, model: Address) -> int:
    """0 if it is unknown."""
    try:
        return runtime.config[AdvisorConfig].context_tokens or await context_length(runtime, model)
    except ProviderError as error:
        await caller.note(f"The context length of {model} could not be asked: {error}")
        return 0


async def get_model(runtime: Runtime, caller: Caller) -> Report:
    """Show the advisor's model and its context length."""
    context = await context_of(runtime, caller, model := model_of(runtime))
    holds = f"{context:,} tokens" if context else "unknown; give it to `set-model`"
    return Report({"model": str(model), "context": context or None}, f"{model} (context: {holds})")


async def set_model(
    runtime: Runtime,
    caller: Caller,
    name: Annotated[str, Meta(description="Its address; a bare name is Ollama's.")],
    ctx: Annotated[int | None, Meta(description="Its context length; else it is asked.")] = None,
) -> Report:
    """Choose the advisor's model."""
    if ctx is not None and ctx < 256:
        raise UserError("a context length is at least 256 tokens")
    await _set(runtime, model=str(Address.of(name)), context_tokens=ctx)
    return await get_model(runtime, caller)


async def get_effort(runtime: Runtime, caller: Caller) -> Report:
    """Show the advisor's effort."""
    return Report({"effort": (effort := runtime.config[AdvisorConfig].effort)}, effort)


async def set_effort(
    runtime: Runtime, caller: Caller, effort: Annotated[Effort, Meta(description="The effort.")]
) -> Report:
    """Set how many steps and tokens, and how much time, one answer may take."""
    await _set(runtime, effort=effort)
    return await get_effort(runtime, caller)


async def get_tools(runtime: Runtime, caller: Caller) -> Report:
    """Show the tools that the advisor may use."""
    tools = runtime.config[AdvisorConfig].tools
    return Report({"tools": tools}, ", ".join(tools) or "none")


async def set_tools(
    runtime: Runtime,
    caller: Caller,
    tools: Annotated[list[str], Meta(description="all, none, or names with commas between.")],
) -> Report:
    """Choose the tools that the advisor may use."""
    names = list(dict.fromkeys(re.findall(r"[^\s,]+", " ".join(tools).lower())))
    if names not in (["all"], ["none"]) and (not names or not set(names) <= set(ALL_TOOLS)):
        raise UserError(f"write all, none, or some of: {', '.join(ALL_TOOLS)}")
    await _set(runtime, tools=None if names == ["all"] else [] if names == ["none"] else names)
    return await get_tools(runtime, caller)


async def _set(runtime: Runtime, **values: object) -> None:
    config_editing.write(runtime, {f"advisor.{name}": value for name, value in values.items()})
    await RunningFeatures.of(runtime).apply_config()
