"""Drive the real Codex CLI against a scripted Responses API on loopback. It needs no login."""

import json
import shutil
import subprocess
import uuid
from pathlib import Path

import tomlkit

from tests.support import claude_rig
from tests.support.claude_rig import MockAPI, Reply, Result

MODEL = "gpt-5.5"  # one that Codex knows, or it offers no apply_patch


def shell(command):
    return Reply(tools=[("exec_command", {"cmd": command})])


def patch(text):
    return Reply(tools=[("apply_patch", f"*** Begin Patch\n{text}\n*** End Patch\n")])


def _items(reply):
    if reply.text:
        content = [{"type": "output_text", "text": reply.text}]
        yield {"type": "message", "role": "assistant", "id": _id("msg"), "content": content}
    for name, arguments in reply.tools:
        namespace, _, name = name.rpartition("/")
        call = {"call_id": _id("call"), "name": name} | (
            {"namespace": namespace} if namespace else {}
        )
        if isinstance(arguments, str):
            yield call | {"type": "custom_tool_call", "input": arguments}
        else:
            yield call | {"type": "function_call", "arguments": json.dumps(arguments)}


def _id(kind):
    return f"{kind}_{uuid.uuid4().hex[:24]}"


class _Handler(claude_rig.Handler):
    def route(self, path, body):
        if not path.endswith("/responses"):
            return self.error(404)
        reply, response = self.server.take(body), {"id": _id("resp")}
        usage = {"input_tokens": 400, "output_tokens": 42, "total_tokens": 442}
        usage |= {"input_tokens_details": {"cached_tokens": 300}}
        events = [
            {"type": "response.created", "response": response},
            *({"type": "response.output_item.done", "item": item} for item in _items(reply)),
            {"type": "response.completed", "response": response | {"usage": usage}},
        ]
        return self.send_events(events)


def api(replies=()):
    return MockAPI(replies, _Handler)


def point_at(home, url):
    """Leaves the rest of config.toml as it is."""
    (path := home / ".codex" / "config.toml").parent.mkdir(exist_ok=True)
    config = tomlkit.parse(path.read_text() if path.exists() else "")
    config |= {"model": MODEL, "model_provider": "scripted", "check_for_update_on_startup": False}
    config["analytics"] = {"enabled": False}
    provider = {"name": "scripted", "base_url": f"{url}/v1", "wire_api": "responses"}
    config["model_providers"] = {"scripted": provider}
    path.write_text(tomlkit.dumps(config))


def environment(home, url):
    env = claude_rig.clean_env(home, url)
    env = {name: one for name, one in env.items() if not name.startswith(("CLAUDE", "ANTHROPIC"))}
    return env | {"PATH": f"{Path(shutil.which('node')).parent}:{env['PATH']}"}


def run(codex, home, project, prompt, replies=(), *, args=(), env=None, trusted=True):
    """One `codex exec`. `trusted` stands for the user's approval of the hooks."""
    flags = ["--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"]
    flags += ["--dangerously-bypass-hook-trust"] if trusted else []
    with api(replies) as scripted:
        point_at(home, scripted.url)
        done = subprocess.run(
            [codex, "exec", *flags, *args, "-"],
            input=prompt,
            cwd=project,
            env=environment(home, scripted.url) | (env or {}),
            capture_output=True,
            encoding="utf-8",
            timeout=90,
        )
    return Result(done.returncode, done.stdout, done.stderr, scripted.requests)
