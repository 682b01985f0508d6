"""Whether the user has trusted our hooks. Only Codex can say: it goes by its own hash."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from claude_hooks.client.setup import entries

_SECONDS = 15


def standing(file: Path) -> tuple[str, str]:
    if (listed := _listed_hooks(file.parent)) is None:
        return f"hooks in {file}; `codex` could not be asked whether you have trusted them", ""
    ours = [one for one in listed if entries.runs_shim(str(one.get("command")))]
    if not ours:
        fix = "update Codex, and see that its config.toml does not turn features.hooks off"
        return f"Codex does not load the hooks in {file}", fix
    if waiting := sum(one.get("trustStatus") not in ("trusted", "managed") for one in ours):
        fix = "start `codex`, type /hooks, and trust ours"
        return f"Codex waits for you to trust {waiting} of our hooks", fix
    if off := sum(one.get("enabled") is False for one in ours):
        return f"{off} of our hooks are turned off", "turn them on in Codex's /hooks"
    return f"{len(ours)} trusted hooks in {file}", ""


def _listed_hooks(folder: Path) -> list[dict[str, Any]] | None:
    """Its server answers only while its input stays open."""
    if not (program := shutil.which("codex")):
        return None
    client = {"clientInfo": {"name": "claude-hooks", "version": "1"}}
    requests = [
        {"id": 1, "method": "initialize", "params": client},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [os.path.expanduser("~")]}},
    ]
    pipe, command = subprocess.PIPE, [program, "app-server"]
    env = os.environ | {"CODEX_HOME": str(folder)}
    with (
        suppress(OSError, ValueError, KeyError, TypeError),
        subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=env
        ) as server,
    ):
        assert server.stdin and server.stdout
        (timer := threading.Timer(_SECONDS, server.terminate)).start()
        try:
            server.stdin.write("".join(json.dumps(one) + "\n" for one in requests).encode())
            server.stdin.flush()
            for answer in map(json.loads, server.stdout):
                if answer.get("id") == 2:
                    return [hook for place in answer["result"]["data"] for hook in place["hooks"]]
        finally:
            timer.cancel()
            server.terminate()
    return None
