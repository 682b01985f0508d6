"""Our plugin in OpenCode's config folder. It registers the MCP server too."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from claude_hooks.client.common import install_record
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import read_text, write_atomically
from claude_hooks.client.common.hosts import opencode_config_folder, opencode_data_folder
from claude_hooks.client.common.paths import State
from claude_hooks.client.setup import entries, settings, wiring
from claude_hooks.client.setup.entries import Registration
from claude_hooks.client.setup.hosts import fixed_hooks
from claude_hooks.client.setup.plan import SetupStep

AFTER_INSTALLING = "OpenCode loads our plugin when it next starts."
FOLDER_VARIABLE = "XDG_CONFIG_HOME"

_TEMPLATE = Path(__file__).with_name("opencode_plugin.js")
_SETTINGS = re.compile(r"(?m)^const SETTINGS = (.*);\r?$")
_EVENTS = (
    *("SessionStart", "UserPromptSubmit", "Stop", "SessionEnd", "PreCompact"),
    *("SubagentStart", "SubagentStop", "PreToolUse", "PostToolUse", "PostToolUseFailure"),
)
_SESSION_VARIABLES = ("XDG_DATA_HOME", "XDG_STATE_HOME")
_GUARDED = "bash|edit|write|apply_patch"


def present_file() -> Path:
    return opencode_config_folder() / "plugins" / "claude-hooks.js"


def is_present() -> bool:
    return bool(shutil.which("opencode")) or opencode_data_folder().is_dir()


def state_of(file: Path) -> State | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return State(json.loads((_SETTINGS.search(read_text(file)) or ["", ""])[1])["state"])
    return None


def standing(file: Path) -> tuple[str, str]:
    return f"our plugin is {file}", ""


def plan(
    file: Path, state: State, wanted: Sequence[Registration], *, managed: bool
) -> list[SetupStep]:
    if file.exists() and not state_of(file):
        raise UserError(f"{file} is not our plugin", "rename or remove it")
    python, client_folder = wiring.shim_of(managed)
    hooks = {
        one.event: {
            "args": entries.shim_arguments(one, client_folder, str(state), "opencode"),
            "timeout": one.timeout_seconds,
        }
        for one in fixed_hooks.registrations(dict.fromkeys(_EVENTS, ""), _GUARDED, wanted)
    }
    own = {"state": str(state), "python": python, "hooks": hooks}
    line = f"const SETTINGS = {json.dumps(own | {'mcp': wiring.mcp_server(state, managed)})};"
    text = _SETTINGS.sub(lambda _: line, read_text(_TEMPLATE))
    recorded = install_record.of(state, file).get("variables", {})
    variables = recorded | {
        name: os.environ[name] for name in _SESSION_VARIABLES if os.getenv(name)
    }
    if file.exists() and read_text(file) == text and variables == recorded:
        return []
    return [SetupStep(f"Write the plugin {file}", partial(_write, file, state, text, variables))]


def plan_removal(file: Path, state: State) -> list[SetupStep]:
    if not state_of(file):
        return settings.plan_forgetting(state, file)
    return [SetupStep(f"Remove the plugin {file}", partial(_remove, file, state))]


def _write(file: Path, state: State, text: str, variables: dict[str, str]) -> None:
    earlier = install_record.of(state, file)
    record: install_record.Record = {
        "written": hashlib.sha256(text.encode()).hexdigest(),
        "made_folders": install_record.make_folders(file) or earlier.get("made_folders", []),
        "variables": variables,
    }
    write_atomically(file, text.encode())
    install_record.note(state, file, record)


def _remove(file: Path, state: State) -> None:
    file.unlink(missing_ok=True)
    install_record.note_unwired(state, file)
