"""Drive the real OpenCode against the scripted Messages API of `claude_rig`, on loopback."""

import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import urllib.request
from contextlib import closing, contextmanager, suppress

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

    # One that is ended while it holds a lock leaves the next one's screen blank for minutes.
    shutil.rmtree(home / ".local/state/opencode/locks", ignore_errors=True)
    command, before = [opencode, "--prompt", prompt], turns_ended()
    with MockAPI(replies) as api:
        env = environment(home, api.url) | {"PWD": str(project)} | (env or {})
        screen = terminal.watch(command, project, env, until=lambda: turns_ended() > before)
    return Result(0, screen, "", api.requests)


class Server:
    """`opencode serve`, with one session in it. Its desktop app and editors drive it so."""

    def __init__(self, url):
        self._url = url
        self._session = f"/session/{self._post('/session')['id']}"

    def begin(self, prompt):
        self._post(f"{self._session}/prompt_async", parts=[{"type": "text", "text": prompt}])

    def ask(self, prompt):
        self._post(f"{self._session}/message", parts=[{"type": "text", "text": prompt}])

    def interrupt(self):
        self._post(f"{self._session}/abort")

    def _post(self, path, **body):
        headers = {"content-type": "application/json"}
        request = urllib.request.Request(self._url + path, json.dumps(body).encode(), headers)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=90) as answer:
            return json.loads(answer.read() or "null")


@contextmanager
def serve(opencode, home, project, replies):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with (
        MockAPI(replies) as api,
        subprocess.Popen(
            [opencode, "serve", "--hostname", "127.0.0.1", "--port", str(port)],
            cwd=project,
            env=environment(home, api.url) | {"PWD": str(project)},
            stdout=subprocess.PIPE,
            start_new_session=True,
        ) as program,
    ):
        try:
            assert any(b"listening" in line for line in program.stdout)
            yield Server(f"http://127.0.0.1:{port}")
        finally:
            os.killpg(program.pid, signal.SIGKILL)
