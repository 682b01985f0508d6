"""The predecessor's CALIBER_GROUNDING_ variables, as settings of the grounding proxy."""

import re
from collections.abc import Mapping
from typing import Any

from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.feature_set import RunningFeatures
from claude_hooks.daemon.core.installation import config_editing
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.opinions.agent.names import ALL_TOOLS

_PREFIX = "CALIBER_GROUNDING_"
_KEYS = {
    "HOST": "listen_host",
    "PORT": "listen_port",
    "MODEL_OVERRIDE": "model",
    "NUM_CTX": "context_tokens",
    "MAX_ITER": "max_steps",
    "FORCE_ANSWER_AFTER": "max_steps",
    "MAX_TOOL_CALLS_PER_TURN": "max_calls_a_step",
    "HTTP_TIMEOUT": "seconds",
}
_NO = ("0", "false", "no", "off")


async def save(runtime: Runtime, caller: Caller) -> Report:
    """Save those that the caller has set. The folder is no setting, and is given back."""
    given = {
        k.removeprefix(_PREFIX): v.strip() for k, v in caller.env.items() if k.startswith(_PREFIX)
    }
    if values := _settings_in(given):
        config_editing.write(
            runtime, {f"caliber_proxy.{key}": value for key, value in values.items()}
        )
        await RunningFeatures.of(runtime).apply_config()
    if unused := given.keys() - _KEYS.keys() - {"CWD", "TOOLS", "RECALL_ENABLED"}:
        names = ", ".join(_PREFIX + one for one in sorted(unused))
        await caller.note(f"Not used: {names}. Servers are set in the config, as ollama.url is.")
    return Report({"cwd": given.get("CWD")})


def _settings_in(given: Mapping[str, str]) -> dict[str, Any]:
    values: dict[str, Any] = {
        key: int(float(value)) if re.fullmatch(r"\d{1,9}(\.\d*)?", value) else value
        for name, key in _KEYS.items()
        if (value := given.get(name))
    }
    tools, recall = (given.get(name, "").lower() for name in ("TOOLS", "RECALL_ENABLED"))
    if tools or recall:
        wanted = [one for one in ALL_TOOLS if one != "recall_memory" or recall not in _NO]
        values["tools"] = [] if tools in _NO else wanted
    return values


COMMANDS = [Command("predecessor grounding", save)]
