"""Drive the real Codex CLI against a scripted Responses API on loopback. It needs no login."""

import json
import shutil
import subprocess
import uuid
from pathlib import Path

import tomlkit

from tests.support import claude_rig, terminal
from tests.support.claude_rig import MockAPI, Reply, Result

MODEL = "gpt-6.2-sol"  # Codex's default, which calls its tools from a script
DIRECT_MODEL = "gpt-5.5"  # which calls them itself
_UNASKED = "--dangerously-bypass-approvals-and-sandbox"
_TRUSTED = "--dangerously-bypass-hook-trust"  # stands for the user's approval of the hooks


def call(tool, arguments):
    return Reply(tools=[("exec", f"text(await tools.{tool}({json.dumps(arguments)}))")])


def shell(command):
    return call("exec_command", {"cmd": command})


def patch(text):
    return f"*** Begin Patch\n{text}\n*** End Patch\n"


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
        tools = body.get("tools") or [one for one in body["input"] if one.get("tools")]
        is_for_title = "format" in body.get("text", {})
        reply = Reply("{}") if is_for_title else self.server.take(body | {"tools": tools})
        response = {"id": _id("resp")}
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


def point_at(home, url, project, model=MODEL, env=None):
    """Leaves the rest of config.toml as it is."""
    folder = Path((env or {}).get("CODEX_HOME", home / ".codex"))
    (path := folder / "config.toml").parent.mkdir(exist_ok=True)
    config = tomlkit.parse(path.read_text() if path.exists() else "")
    config |= {"model": model, "model_provider": "scripted", "check_for_update_on_startup": False}
    config["analytics"] = {"enabled": False}
    provider = {"name": "scripted", "base_url": f"{url}/v1", "wire_api": "responses"}
    config["model_providers"] = {"scripted": provider}
    config["projects"] = {str(project): {"trust_level": "trusted"}}
    path.write_text(tomlkit.dumps(config))


def environment(home, url):
    env = claude_rig.clean_env(home, url)
    env = {name: one for name, one in env.items() if not name.startswith(("CLAUDE", "ANTHROPIC"))}
    return env | {"PATH": f"{Path(shutil.which('node')).parent}:{env['PATH']}"}


def run(codex, home, project, prompt, replies=(), *, args=(), env=None, trusted=True, model=MODEL):
    """One `codex exec`."""
    flags = ["--skip-git-repo-check", _UNASKED, *([_TRUSTED] if trusted else [])]
    with api(replies) as scripted:
        point_at(home, scripted.url, project, model, env)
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


def attend(codex, home, project, prompt, replies=(), *, env=None):
    """One turn in the terminal interface."""

    def turns_ended():
        rollouts = (home / ".codex" / "sessions").rglob("rollout-*.jsonl")
        return sum(one.read_bytes().count(b'"type":"task_complete"') for one in rollouts)

    command, before = [codex, _UNASKED, _TRUSTED, "--no-daemon", prompt], turns_ended()
    with api(replies) as scripted:
        point_at(home, scripted.url, project)
        env = environment(home, scripted.url) | (env or {})
        screen = terminal.watch(command, project, env, until=lambda: turns_ended() > before)
    return Result(0, screen, "", scripted.requests)


def trust_hooks(codex, home, project):
    """As the user does: past the question at the start, then /hooks, and "trust all"."""
    dialogue = [(b"trusting", b"\x1b"), (b"shortcuts", b"/hooks"), (b"lifecycle", b"\r")]
    dialogue += [(b"PreToolUse", b"t")]
    config = home / ".codex" / "config.toml"
    with api() as scripted:
        point_at(home, scripted.url, project)
        terminal.watch(
            [codex, "--no-daemon"],
            project,
            environment(home, scripted.url),
            dialogue=dialogue,
            until=lambda: "trusted_hash" in config.read_text(),
        )
