"""Commands that read and change the config. All work with the daemon down."""

import difflib
import json
import re
import tomllib
from typing import Annotated, Any

import tomlkit
from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core import config
from claude_hooks.daemon.core.commands import Caller, Report, Secret
from claude_hooks.daemon.core.feature import Parts
from claude_hooks.daemon.core.feature_set import FeatureSet
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.installation import config_editing

Key = Annotated[str, Meta(description="A dotted key, such as memory.recall_k.")]
Name = Annotated[str, Meta(description="A name from `claude-hooks features`.")]
More = Annotated[list[str], Meta(description="Further names.")]


async def features(host: Host, caller: Caller) -> Report:
    """List the features and whether each is on."""
    known = FeatureSet.of(host)
    rows = [(f.name, known.is_enabled(f), f.summary) for f in known.declared if f.config]
    return Report(
        [{"name": name, "enabled": on, "summary": summary} for name, on, summary in rows],
        "\n".join(f"{name:<16} {'on ' if on else 'off'}  {summary}" for name, on, summary in rows),
    )


async def enable(host: Host, caller: Caller, name: Name, more: More = []) -> Report:
    """Turn features on and register their hooks."""
    return await _switch_all(host, caller, [name, *more], on=True)


async def disable(host: Host, caller: Caller, name: Name, more: More = []) -> Report:
    """Turn features off and remove their hooks."""
    return await _switch_all(host, caller, [name, *more], on=False)


async def show(
    host: Host,
    caller: Caller,
    *,
    sources: Annotated[bool, Meta(description="Print only where each value comes from.")] = False,
) -> Report:
    """Print every setting in force, and where it comes from."""
    file = host.config_file
    values = await _values(host, caller)
    origins = dict.fromkeys(config.keys_in(file.text, file.schema), host.state.config.name)
    origins |= dict.fromkeys(file.overrides.values, f"remote: {file.overrides.source}")
    if sources:
        every = {key: origins.get(key, "default") for key in values}
        return Report(every, "\n".join(f"{key}: {origin}" for key, origin in every.items()))
    nested: dict[str, Any] = {}
    commented: dict[str, Any] = {}
    for key, value in values.items():
        config_editing.assign(nested, key, value, dict)
        item = tomlkit.item(value).comment(origins[key]) if key in origins else value
        config_editing.assign(commented, key, item, dict)
    heading = "# A value without a comment is the default.\n"
    return Report(nested, heading + tomlkit.dumps(commented).rstrip())


async def check(host: Host, caller: Caller) -> Report:
    """Check config.toml."""
    error = host.config_file.error
    text = error or f"{host.state.config} is valid."
    return Report({"ok": not error, "error": error}, text, 1 if error else 0)


async def get(host: Host, caller: Caller, key: Key) -> Report:
    """Print one setting."""
    value = (await _values(host, caller))[_known(host, key)]
    return Report(value, value if isinstance(value, str) else json.dumps(value))


async def set_value(
    host: Host,
    caller: Caller,
    key: Key,
    value: Annotated[str, Meta(description="Text, or a TOML value such as true or 3.")],
) -> Report:
    """Change one setting, keeping the file's comments."""
    field = config.fields(host.config_file.schema)[_known(host, key)]
    typed = value if isinstance(field.default, str) else _as_toml(value)
    config_editing.write(host, {key: typed})
    known = FeatureSet.of(host)
    for feature in known.declared:  # such as the proxy, whose port stands in settings.json too
        if key.startswith(f"{feature.name}.") and field.name != "enabled":
            parts = feature.load() if known.is_enabled(feature) else Parts()
            if parts.wire and any(step.needed(host) for step in parts.preparations):
                await parts.wire(host, caller)
    return Report({key: typed}, f"{key} = {json.dumps(typed, ensure_ascii=False)}")


async def set_secret(
    host: Host,
    caller: Caller,
    name: Annotated[str, Meta(description="Letters, digits and underscores.")],
    value: Secret,
) -> Report:
    """Store a value, typed at the prompt or piped in, in a file that only you can read."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise UserError("a secret's name takes only letters, digits and underscores")
    reference = config_editing.keep_secret(host, name, value)
    return Report({"name": name}, f"Stored. Refer to it in config.toml as {reference}.")


async def _switch_all(host: Host, caller: Caller, given: list[str], *, on: bool) -> Report:
    """Any table with `enabled` will do, and so a back end too."""
    keys = [key for key in config.fields(host.config_file.schema) if key.endswith(".enabled")]
    switches = {key.split(".")[-2]: key for key in keys}
    names = [one if one in switches else one.strip().lower().replace("-", "_") for one in given]
    for name in names:
        if name not in switches:
            close = difflib.get_close_matches(name, switches, 1)
            advice = f"did you mean {close[0]}?" if close else f"there are: {', '.join(switches)}"
            raise UserError(f"there is no feature {name}; {advice}")
    for name in names:
        await _switch(host, caller, name, switches[name], on=on)
    text = "\n".join(f"{name} is {'on' if on else 'off'}." for name in names)
    return Report({"name": names[0], "names": names, "enabled": on}, text)


async def _switch(host: Host, caller: Caller, name: str, key: str, *, on: bool) -> None:
    parts = next((one.load() for one in FeatureSet.of(host).declared if one.name == name), Parts())
    if on and parts.wire:  # first, so that what cannot be set up stays off
        await parts.wire(host, caller)
    if not on and parts.unwire and (remark := parts.unwire(host)):
        await caller.note(remark)
    config_editing.write(host, {key: on})
    for check in parts.checks(host) if on and parts.checks else ():
        if check.fix:
            await caller.note(f"{check.name}: {check.finding}; {check.fix}.")


async def _values(host: Host, caller: Caller) -> dict[str, Any]:
    """With ${NAME} left as written, so that no secret is printed."""
    file = host.config_file
    if file.error:
        await caller.note(f"{file.error}; showing the last good settings")
    own = config.parse(file.text, host.state.config, file.schema, None)
    return own.values() | file.overrides.values


def _known(host: Host, key: str) -> str:
    if key not in config.fields(host.config_file.schema):
        raise UserError(config.unknown_key(key, host.config_file.schema))
    return key


def _as_toml(value: str) -> Any:
    for spelling in (value, value.lower()):
        try:
            return tomllib.loads(f"value = {spelling}")["value"]
        except tomllib.TOMLDecodeError:
            continue
    return value  # the check against the key's type then names the fault
