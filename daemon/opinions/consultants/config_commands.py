"""`claude-consultants config`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.framing import aligned
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models.addresses import Address
from claude_hooks.daemon.models.catalogue import offered
from claude_hooks.daemon.opinions.agent.command_options import Cwd, root_of
from claude_hooks.daemon.opinions.consultants import (
    ConsultantsConfig,
    Effort,
    Role,
    ServiceMode,
    scopes,
)

Switch = Literal["true", "false", "on", "off"]
Model = Annotated[str | None, Meta(title="NAME", description="Its model; a bare name is Ollama's.")]

_ON = ("true", "on")


class Where(msgspec.Struct, frozen=True):
    user: Annotated[bool, Meta(description="Your own config.")] = False
    project: Annotated[bool, Meta(description="The project's consultants.toml.")] = False
    cwd: Cwd = None


async def show(runtime: Runtime, caller: Caller, *, where: Where) -> Report:
    """Show the settings in force here, and where they come from."""
    found = await _found(runtime, caller, where)
    if where.project and not found.wins:
        raise UserError(found.remark or f"there is no {found.file}")
    chosen, is_projects = found.settings, found.wins
    source = str(found.file if is_projects else runtime.state.config)
    roles = {
        role: {
            "enabled": scopes.is_on(chosen, role),
            "models": scopes.models_of(runtime, chosen, role),
        }
        for role in scopes.ROLES
    }
    data = msgspec.to_builtins(chosen) | {"roles": roles, "source": source}
    data["scope"] = "project" if is_projects else "user"
    rows = [
        (
            role,
            "on" if scopes.is_on(chosen, role) else "off",
            ", ".join(scopes.models_of(runtime, chosen, role)) or "no model",
        )
        for role in scopes.ROLES
    ]
    names = "effort", "strictness", "checkpoint", "verify_budget", "memory", "service_mode"
    lines = [f"From {source}. {found.remark}".strip(), *(f"{n}: {data[n]}".lower() for n in names)]
    return Report(data, "\n".join([*lines, aligned(rows, 3)]))


async def set_role(
    runtime: Runtime,
    caller: Caller,
    role: Annotated[str, Meta(description=f"all, or one of: {', '.join(scopes.ROLES)}.")],
    *,
    model: Model = None,
    add_model: Annotated[
        str | None, Meta(title="NAME", description="Another lane or critic, or a fallback.")
    ] = None,
    remove_model: Annotated[
        str | None, Meta(title="NAME", description="One that was added.")
    ] = None,
    enabled: Annotated[
        Switch | None, Meta(title="BOOL", description="Whether it takes part.")
    ] = None,
    where: Where,
) -> Report:
    """Choose a role's models, or turn it on or off."""
    role = role.strip().lower().replace("-", "_")
    if role == "all" and model and not (add_model or remove_model or enabled):
        return await _set(runtime, caller, where, {"model": str(Address.of(model))})
    if not (name := next((one for one in scopes.ROLES if one == role), None)):
        raise UserError(f"the roles are: {', '.join(scopes.ROLES)}; `all` takes only --model")
    values: dict[str, Any] = {} if model is None else {"model": model and str(Address.of(model))}
    if enabled:
        if enabled not in _ON and name in scopes.ESSENTIAL:
            raise UserError(f"the council cannot do without its {name}")
        values["enabled"] = enabled in _ON
    if add_model or remove_model:
        chosen = (await _found(runtime, caller, where, assumed=where.project)).settings
        extras = [*chosen.roles.get(name, Role()).extra_models, *filter(None, [add_model])]
        unwanted = remove_model and Address.of(remove_model)
        values["extra_models"] = [
            str(m) for m in dict.fromkeys(map(Address.of, extras)) if m != unwanted
        ]
    if not values:
        raise UserError("give --model, --add-model, --remove-model or --enabled")
    return await _set(runtime, caller, where, {f"roles.{name}.{k}": v for k, v in values.items()})


async def set_effort(
    runtime: Runtime,
    caller: Caller,
    effort: Annotated[Effort, Meta(description="The effort.")],
    *,
    where: Where,
) -> Report:
    """Set the effort of a question that names none."""
    return await _set(runtime, caller, where, {"effort": effort})


async def set_service_mode(
    runtime: Runtime,
    caller: Caller,
    mode: Annotated[ServiceMode, Meta(description="The mode.")],
    *,
    where: Where,
) -> Report:
    """Load the engine with the daemon, or only while it is in use."""
    if where.project:
        raise UserError("all projects share one engine, so its mode is in your own config")
    return await _set(runtime, caller, Where(user=True), {"service_mode": mode})


async def set_override_user_global(
    runtime: Runtime,
    caller: Caller,
    value: Annotated[Switch, Meta(description="Whether it wins.")] = "true",
    *,
    where: Where,
) -> Report:
    """Let this project's file win over your config; with --user, that of any trusted project."""
    where = msgspec.structs.replace(where, project=where.project or not where.user)
    return await _set(runtime, caller, where, {"override_user_global": value in _ON})


async def list_models(runtime: Runtime, caller: Caller, *, where: Where) -> Report:
    """List the models that your servers offer."""
    names = await offered(runtime)
    return Report(names, "\n".join(names) or "No server answers; check ollama.url in the config.")


async def _found(
    runtime: Runtime, caller: Caller, where: Where, *, assumed: bool = False
) -> scopes.InForce:
    if where.user:
        return scopes.InForce(runtime.config[ConsultantsConfig], runtime.state.config, False)
    return await scopes.in_force(runtime, root_of(caller, where.cwd), assumed=assumed)


async def _set(runtime: Runtime, caller: Caller, where: Where, values: Mapping[str, Any]) -> Report:
    if where.user and where.project:
        raise UserError("give --user or --project, not both")
    found = await _found(runtime, caller, where)
    to_project = where.project or found.wins
    await scopes.write(runtime, found.file if to_project else None, values)
    await caller.note(f"Saved in {found.file if to_project else runtime.state.config}.")
    return await show(runtime, caller, where=Where(user=where.user, cwd=where.cwd))
