"""Taking over from the predecessor: its JSON config, and its entries in settings.json."""

import asyncio
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from claude_hooks.client.common import paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import read_text
from claude_hooks.client.setup import entries, wiring
from claude_hooks.client.setup import settings as claude_settings
from claude_hooks.daemon.admin.predecessor.config_keys import flattened, translated
from claude_hooks.daemon.core import config
from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.feature_set import RunningFeatures, offline_host
from claude_hooks.daemon.core.framing import counted
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.installation import config_editing
from claude_hooks.daemon.core.installation.registration import registrations
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.store.intake import redacted
from claude_hooks.providers.lazy_regex import lazy_regex

_COMMAND = lazy_regex(r"""([^"']*)/bin/claude-hook(?:\.\w+)?["']?(?: |$)""")


async def find(runtime: Runtime, caller: Caller) -> Report:
    """List the predecessor's config files, by the checkouts that its hooks name."""
    return Report(await asyncio.to_thread(_config_files, caller.env))


async def take(
    runtime: Runtime,
    caller: Caller,
    path: Annotated[str, Meta(description="Its claude-hooks.json.")],
    dry_run: Annotated[bool, Meta(description="Say what would be done.")],
) -> Report:
    """Set each key that has an equivalent, and replace the predecessor's hooks with ours."""
    features = RunningFeatures.of(runtime)
    # A host of its own, so that the daemon meets the new config as it does any other edit.
    host = offline_host(runtime.state, features.declared)
    report = await asyncio.to_thread(_take_over, host, Path(path), caller.env, dry_run)
    await features.refresh()
    return report


COMMANDS = [Command("predecessor config find", find), Command("predecessor config take", take)]


def _old_hooks(loaded: entries.Settings) -> list[dict[str, Any]]:
    """Known by the command too, since Claude Code strips `_managedBy` when it saves the file."""
    return [
        hook
        for _, hook in entries.all_hooks(loaded)
        if not entries.is_ours(hook) and (hook.get("_managedBy") == "claude-hooks" or _home(hook))
    ]


def _config_files(env: Mapping[str, str]) -> list[Path]:
    try:
        loaded = claude_settings.load(paths.settings_file(env))
    except UserError:
        return []
    checkouts = sorted(set(filter(None, map(_home, _old_hooks(loaded)))))
    files = (Path(checkout, "config", "claude-hooks.json").expanduser() for checkout in checkouts)
    return [file for file in files if file.exists()]


def _take_over(host: Host, path: Path, env: Mapping[str, str], dry_run: bool) -> Report:
    document = claude_settings.parse_object(path, read_text(path).encode())
    if not any(isinstance(document.get(group), dict) for group in ("providers", "hooks")):
        raise UserError(f"{path} is not a claude-hooks.json; for memories, use `memory import`")
    old, file = dict(flattened(document)), paths.settings_file(env)
    hooks = len(_old_hooks(claude_settings.load(file)))
    values, unmatched, refused = _sorted(host, old)
    if not dry_run:
        config_editing.write(
            host, {key: _guarded(host, key, value) for key, value in values.items()}
        )
        if hooks:
            if file == paths.settings_file():  # the only one that this process can wire
                for step in wiring.plan(host.state, registrations(host)):
                    step.apply()
            if not wiring.registered_commands(env):
                raise UserError(f"{file} lacks our hooks; run `claude-hooks install`, then this")
            claude_settings.update(file, _remove_old_hooks)
    lines = [
        f"{'Would set' if dry_run else 'Set'} {counted(len(values), 'key')}:",
        *_listed(values),
    ]
    lines += ["No equivalent:", *_listed(unmatched)] if unmatched else []
    lines += ["Not valid here:", *_listed(refused)] if refused else []
    if hooks:
        lines += [
            f"{'Would replace' if dry_run else 'Replaced'} {counted(hooks, 'hook')} in {file}."
        ]
    if values.get("embedding.primary") == "llamafile":
        lines += ["For the embedder's engine and model, run `claude-hooks models pull`."]
    if old.get("providers.sqlite_vec.enabled"):
        store = old.get("providers.sqlite_vec.db_path", "~/.claude/claude-hooks-memory.db")
        lines += [f"For its memories, run `claude-hooks import {store}`."]
    if old.get("providers.pgvector.dsn"):
        lines += ["For its memories in PostgreSQL, run `claude-hooks import --format pgvector`."]
    data = {"set": list(values), "no_equivalent": unmatched, "invalid": refused, "hooks": hooks}
    return Report(data, "\n".join(lines))


def _sorted(host: Host, old: dict[str, Any]) -> tuple[dict[str, Any], list[str], list[str]]:
    """Our values, the keys with no equivalent, and those whose value we refuse."""
    fields, values, unmatched, refused = config.fields(host.config_file.schema), {}, [], []
    for key, (ours, value) in translated(old).items():
        if ours not in fields:
            unmatched.append(key)
            continue
        try:
            msgspec.convert(value, fields[ours].type)
            values[ours] = value
        except msgspec.ValidationError as error:
            refused.append(f"{key} (as {ours}: {error})")
    return values, unmatched, refused


def _guarded(host: Host, key: str, value: Any) -> Any:
    """Credentials go to the secrets file, and config.toml refers to them."""
    if key.endswith(".headers"):
        return {name: _guarded(host, f"{key}.{name}.", item) for name, item in value.items()}
    secret = key.endswith((".", ".dsn", "api_key")) or (
        key.endswith("url") and redacted(value) != value
    )
    if not (secret and value) or "${" in json.dumps(value):
        return value
    name = re.sub("[^A-Za-z0-9]+", "_", key.removeprefix("providers.")).strip("_").upper()
    return config_editing.keep_secret(host, name, value)


def _remove_old_hooks(loaded: entries.Settings) -> None:
    old, table = _old_hooks(loaded), loaded.get("hooks", {})
    for event, groups in list(table.items()):
        for group in list(groups):
            hooks = group.get("hooks") if isinstance(group, dict) else None
            if isinstance(hooks, list) and any(hook in old for hook in hooks):
                hooks[:] = [hook for hook in hooks if hook not in old]
                if not hooks:
                    groups.remove(group)
                if not groups:
                    del table[event]


def _home(hook: dict[str, Any]) -> str:
    found = _COMMAND.search(str(hook.get("command", "")).replace("\\", "/"))
    return found[1].strip() if found else ""


def _listed(names: Any) -> list[str]:
    return [f"  {name}" for name in names]
