"""The coding agents that we serve, and where each keeps its files."""

import os
from collections.abc import Mapping
from pathlib import Path

from . import paths

CLAUDE = "claude"
LABELS = {CLAUDE: "Claude Code", "codex": "Codex", "opencode": "OpenCode"}


def split_event(registered: str) -> tuple[str, str]:
    """The host and the event. A hook of another host is registered as `HOST:EVENT`."""
    host, _, event = registered.rpartition(":")
    return host or CLAUDE, event


def instead_of_asking(host: str, reason: str) -> str:
    return (
        f"{reason}\n{LABELS[host]} cannot ask the user about this call, so it was not run."
        " Tell the user, who can run it themselves. Do not try to reach the same by another way."
    )


def codex_folder(env: Mapping[str, str] = os.environ) -> Path:
    return paths.from_env("CODEX_HOME", env) or paths.home(env) / ".codex"


def opencode_config_folder(env: Mapping[str, str] = os.environ) -> Path:
    return (paths.from_env("XDG_CONFIG_HOME", env) or paths.home(env) / ".config") / "opencode"


def opencode_data_folder(env: Mapping[str, str] = os.environ) -> Path:
    data = paths.from_env("XDG_DATA_HOME", env) or paths.home(env) / ".local" / "share"
    return data / "opencode"
