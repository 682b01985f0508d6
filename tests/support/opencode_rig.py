"""Drive the real OpenCode against the scripted Messages API of `claude_rig`, on loopback."""

import json
import subprocess

from tests.support import claude_rig
from tests.support.claude_rig import MockAPI, Result

_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")


def environment(home, url):
    env = claude_rig.clean_env(home, url)
    env = {name: one for name, one in env.items() if not name.startswith(("CLAUDE", "ANTHROPIC"))}
    options = {"baseURL": f"{url}/v1", "apiKey": claude_rig.DUMMY_KEY}
    config = {
        "provider": {"anthropic": {"options": options}},
        "model": "anthropic/claude-sonnet-4-5",
    }
    env["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
    # It would install its library for plugins, which ours does not need.
    env |= {"npm_config_registry": url, "npm_config_fetch_retries": "0"}
    return env | {f"OPENCODE_DISABLE_{name}": "1" for name in _OFF}


def run(opencode, home, project, prompt, replies=(), *, args=(), env=None):
    """One `opencode run`."""
    with MockAPI(replies) as api:
        done = subprocess.run(
            [opencode, "run", *args],
            input=prompt,
            cwd=project,
            env=environment(home, api.url) | {"PWD": str(project)} | (env or {}),
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
    return Result(done.returncode, done.stdout, done.stderr, api.requests)
