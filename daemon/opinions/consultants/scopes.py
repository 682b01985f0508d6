"""The settings in force for a project: the user's, under those of its own file if that wins."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import msgspec
import tomlkit

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import file_stamp, read_text, write_atomically
from claude_hooks.daemon.core import config
from claude_hooks.daemon.core.feature_set import RunningFeatures
from claude_hooks.daemon.core.installation import config_editing
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models.config import ChatConfig
from claude_hooks.daemon.opinions.consultants import ConsultantsConfig, Role, RoleName
from claude_hooks.daemon.workspace.trust import is_trusted

ROLES: tuple[RoleName, ...] = get_args(RoleName)
ESSENTIAL = ("researcher", "synthesizer", "skeptic", "distiller")

_OFF_BY_DEFAULT = ("tool_executor", "coder", "adversary")
_LIKE: dict[RoleName, RoleName] = {
    "tool_executor": "researcher",
    "meta_critic": "critic",
    "skeptic": "critic",
    "distiller": "synthesizer",
}
_SCHEMA = {"": ConsultantsConfig}


class InForce(msgspec.Struct, frozen=True):
    settings: ConsultantsConfig
    file: Path  # the project's, which need not exist
    wins: bool
    remark: str = ""  # why a file that exists does not


async def in_force(runtime: Runtime, root: str, *, assumed: bool = False) -> InForce:
    """`assumed` reads the project's file as if it won, in order to change it."""
    own, file = runtime.config[ConsultantsConfig], Path(root, ".claude-hooks", "consultants.toml")
    if file_stamp(file) is None:
        return InForce(own, file, False)
    if not assumed and not await is_trusted(runtime, root):
        return InForce(own, file, False, f"{file} is ignored until you run `claude-hooks trust`.")
    text = read_text(file)
    theirs, given = config.parse(text, file, _SCHEMA, None)[ConsultantsConfig], tomllib.loads(text)
    if not assumed and not given.get("override_user_global", own.override_user_global):
        return InForce(own, file, False, f"{file} is ignored, since override_user_global is off.")
    values = {
        name: getattr(theirs, name)
        for name in given.keys() - {"enabled", "service_mode", "idle_seconds"}
    }
    values["memory_days"] = own.memory_days | theirs.memory_days
    values["roles"] = own.roles | {
        name: msgspec.structs.replace(
            own.roles.get(name, Role()), **{key: getattr(role, key) for key in given["roles"][name]}
        )
        for name, role in theirs.roles.items()
    }
    return InForce(msgspec.structs.replace(own, **values), file, True)


async def write(runtime: Runtime, file: Path | None, values: Mapping[str, Any]) -> None:
    """To a project's file, or else the user's config."""
    if file is None:
        config_editing.write(
            runtime, {f"consultants.{key}": value for key, value in values.items()}
        )
        return await RunningFeatures.of(runtime).apply_config()
    _write_project(file, values)


def is_on(chosen: ConsultantsConfig, role: RoleName) -> bool:
    enabled = chosen.roles.get(role, Role()).enabled
    return role in ESSENTIAL or (role not in _OFF_BY_DEFAULT if enabled is None else enabled)


def models_of(runtime: Runtime, chosen: ConsultantsConfig, role: RoleName) -> list[str]:
    """Its own first. Empty if it has none."""
    own, chat = chosen.roles.get(role, Role()), runtime.config[ChatConfig]
    if not own.model and role in _LIKE:
        return list(dict.fromkeys([*models_of(runtime, chosen, _LIKE[role]), *own.extra_models]))
    first = own.model or chosen.model or chat.model
    fallbacks = chat.fallbacks if role == "synthesizer" else []
    return list(dict.fromkeys(filter(None, (first, *own.extra_models, *fallbacks))))


def cast(runtime: Runtime, chosen: ConsultantsConfig) -> dict[RoleName, list[str]]:
    """The models of each role that is on. Raises a UserError if one has none."""
    found = {role: models_of(runtime, chosen, role) for role in ROLES if is_on(chosen, role)}
    if lacking := [role for role, models in found.items() if not models]:
        raise UserError(
            f"the {lacking[0]} has no model",
            "run `claude-consultants config set-role all --model NAME`",
        )
    return found


def _write_project(file: Path, values: Mapping[str, Any]) -> None:
    if file.parent.is_symlink() or file.is_symlink():
        raise UserError(f"{file} is behind a link; edit it by hand")
    config.parse(text := read_text(file) if file.exists() else "", file, _SCHEMA, None)
    document = tomlkit.parse(text)
    for key, value in values.items():
        config_editing.assign(document, key, value, tomlkit.table)
    config.parse(text := tomlkit.dumps(document), file, _SCHEMA, None)
    file.parent.mkdir(exist_ok=True)
    write_atomically(file, text.encode())
