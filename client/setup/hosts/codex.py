"""Our entries in Codex's hooks.json and config.toml. Trusting the hooks is left to the user."""

import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.hosts import codex_folder
from claude_hooks.client.common.paths import State
from claude_hooks.client.setup import entries, environment, installations, settings, wiring
from claude_hooks.client.setup.entries import Registration, Settings
from claude_hooks.client.setup.hosts import codex_config, codex_trust, fixed_hooks
from claude_hooks.client.setup.plan import SetupStep

AFTER_INSTALLING = (
    "Codex runs no hook until you trust it: start `codex`, type /hooks, and trust ours."
)
FOLDER_VARIABLE = "CODEX_HOME"

_TOOLS = "Bash|apply_patch"
_MATCHERS = {
    **dict.fromkeys(("SessionStart", "UserPromptSubmit", "Stop", "Interrupt", "SessionEnd"), ""),
    **dict.fromkeys(("SubagentStart", "SubagentStop", "PreCompact"), ""),
    "PreToolUse": "",  # a gate may be for any tool
    "PostToolUse": _TOOLS,
}
_MOST_SECONDS = {"SessionEnd": 3, "Interrupt": 3}  # Codex warns of more
# A change of time would cost a hook its trust, so no feature gets more of it here.
_OWN_TIMES = [Registration("SessionEnd", "", shim_seconds=1.2, timeout_seconds=3, on_failure="")]


def present_file() -> Path:
    return codex_folder() / "hooks.json"


def is_present() -> bool:
    return bool(shutil.which("codex")) or (codex_folder() / "sessions").is_dir()


def state_of(file: Path) -> State | None:
    return installations.state_of_even_if_broken(file)


def standing(file: Path) -> tuple[str, str]:
    return codex_trust.standing(file)


def plan(
    file: Path, state: State, wanted: Sequence[Registration], *, managed: bool
) -> list[SetupStep]:
    if os.name == "nt":
        raise UserError("Codex is wired only on Linux and macOS", "leave it out of --hosts")
    python, client_folder = _shim(file, managed)
    groups = {
        one.event: _group_for(one, state, python, client_folder)
        for one in fixed_hooks.registrations(_MATCHERS, _TOOLS, _OWN_TIMES)
    }
    server = wiring.mcp_server(state, managed)
    steps = settings.plan_hooks(state, file, groups, FOLDER_VARIABLE)
    return steps + codex_config.plan(file.parent, server)


def plan_removal(file: Path, state: State) -> list[SetupStep]:
    """The hooks go last, and with them the folder if we made it."""
    return codex_config.plan(file.parent, None) + settings.plan_removal(state, file)


def _shim(file: Path, managed: bool) -> tuple[str, str]:
    """As it is spelled in the entries that the user has trusted, if that still leads there."""
    python, client_folder = wiring.shim_of(managed)
    for _, command in entries.registered(settings.load(file)):
        trusted = entries.client_folder_in(command)
        if environment.is_same_once_current(Path(trusted), Path(client_folder)):
            return python, trusted
    return python, client_folder


def _group_for(wanted: Registration, state: State, python: str, client_folder: str) -> Settings:
    words = [python, *entries.shim_arguments(wanted, client_folder, str(state), "codex")]
    hook = {
        "type": "command",
        "command": f"exec {shlex.join(words)}",
        "timeout": _MOST_SECONDS.get(wanted.event, wanted.timeout_seconds),
        "statusMessage": entries.LABEL,
    }
    return ({"matcher": wanted.matcher} if wanted.matcher else {}) | {"hooks": [hook]}
