"""Drive the real OpenCode against the scripted Messages API of `claude_rig`, on loopback."""

import json
import sqlite3
import subprocess
from contextlib import closing, suppress

from tests.support import claude_rig, terminal
from tests.support.claude_rig import MockAPI, Result

_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
_MAIN_MESSAGES = """SELECT data FROM message
    WHERE session_id IN (SELECT id FROM session WHERE parent_id ISNULL)"""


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


def attend(opencode, home, project, prompt, replies=(), *, env=None):
    """One turn in the terminal interface."""

    def turns_ended():
        address = (home / ".local/share/opencode/opencode.db").as_uri() + "?mode=ro"
        with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database:
            rows = [json.loads(data) for (data,) in database.execute(_MAIN_MESSAGES)]
            return sum(one.get("finish") == "stop" and "completed" in one["time"] for one in rows)
        return 0

    command, before = [opencode, "--prompt", prompt], turns_ended()
    with MockAPI(replies) as api:
        env = environment(home, api.url) | {"PWD": str(project)} | (env or {})
        screen = terminal.watch(command, project, env, until=lambda: turns_ended() > before)
    return Result(0, screen, "", api.requests)
