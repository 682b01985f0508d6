"""A rollout's lines as our records. Pure."""

import json
import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlparse

from msgspec.structs import replace

from claude_hooks.daemon.hosts import patches, records
from claude_hooks.daemon.hosts.codex.lines import Heading, Line
from claude_hooks.daemon.hosts.decoding import decode
from claude_hooks.daemon.hosts.records import Record, text_in
from claude_hooks.providers.lazy_regex import lazy_regex

Json = dict[str, Any]

_SHELLS = ("exec_command", "shell", "shell_command", "local_shell")
_EXIT = lazy_regex(r'(?m)^(?:Process exited with code|Exit code:) (-?\d+)|"exit_code":(-?\d+)')
_RAN = lazy_regex(r"(?m)^Process running with session ID")
_TASK_NAME = lazy_regex(r"(?m)^Task name: .*?(\w+)$")


class Translation:
    """Is given the lines in order, from the start of a turn."""

    def __init__(self, heading: Heading) -> None:
        self._heading = heading
        branch = (heading.git or {}).get("branch")
        self._turn = Record(cwd=heading.cwd, git_branch=branch if isinstance(branch, str) else None)
        self._is_own = not heading.is_of_subagent  # whose rollout may begin with its launcher's
        self._calls: dict[str, Json] = {}

    def records_in(self, data: bytes) -> list[Record]:
        """Raises ValueError."""
        line = decode(data, Line) if data.strip() else Line()
        try:
            found = list(self._records_of(line))
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{line.kind} has another shape ({error})") from None
        turn = self._turn
        return [
            replace(
                one,
                timestamp=line.timestamp,
                prompt_id=turn.prompt_id,
                cwd=one.cwd or turn.cwd,
                git_branch=turn.git_branch,
                unattended=turn.unattended,
            )
            for one in found
            if self._is_own
        ]

    def _records_of(self, line: Line) -> Iterator[Record]:
        kind, payload = line.kind, line.payload
        if kind == "task_started":
            self._begin_turn(payload)
        elif line.type == "turn_context":
            self._turn.cwd = str(payload.get("cwd") or self._turn.cwd)
        elif kind in ("task_complete", "turn_aborted"):
            yield records.ending()
        elif line.type == "response_item":
            yield from self._of_response(kind, payload)
        elif kind == "item_completed" and self._heading.has_items:
            yield from _of_item(payload["item"])
        elif kind == "user_message":
            yield records.prompt(str(payload["message"]))
        elif kind == "agent_message":
            yield records.said(str(payload["message"]))

    def _begin_turn(self, started: Json) -> None:
        own, root = started.get("turn_id"), started.get("root_turn_id")
        if self._heading.is_of_subagent:
            self._is_own = self._is_own or own != root
        self._turn.prompt_id = root if self._heading.is_of_subagent else own
        self._turn.unattended = not self._heading.is_attended(started)

    def _of_response(self, kind: str, payload: Json) -> Iterator[Record]:
        if kind in ("function_call", "custom_tool_call"):
            self._calls[payload["call_id"]] = payload
        elif kind in ("function_call_output", "custom_tool_call_output"):
            call, output = self._calls.pop(payload["call_id"], {}), text_in(payload["output"])
            if call.get("name") == "update_plan":
                yield from _of_plan(_arguments_of(call))
            elif call and not self._heading.has_items:
                yield from _of_call(call, output, self._turn.cwd)
            else:
                yield records.overheard(output)
        elif kind == "agent_message" and self._heading.is_of_subagent:
            # All that can be read of such a task is its name.
            for name in _TASK_NAME.findall(text_in(payload["content"]))[:1]:
                yield records.prompt(name.replace("_", " "))


def _of_item(item: Json) -> Iterator[Record]:
    """Items tell of the calls that a model's script makes too, which no other line does."""
    kind, status = item["type"], item.get("status")
    if kind == "UserMessage":
        yield records.prompt(text_in(item["content"]))
    elif kind == "AgentMessage":
        yield records.said(text_in(item["content"]))
    elif kind == "Plan":
        yield records.said(item["text"])
    elif kind == "CommandExecution":
        yield from _of_command(item)
    elif kind == "FileChange":
        for path, change in item["changes"].items():
            if change["type"] == "add":
                call = "Write", {"file_path": path, "content": change.get("content")}
            else:
                call = patches.edit(change.get("move_path") or path, change.get("unified_diff", ""))
            yield from records.call(*call, *_outcome(status, ""))
    elif kind == "McpToolCall":
        output = text_in((item.get("result") or {}).get("content"))
        tool = f"mcp__{item['server']}__{item['tool']}"
        yield from records.call(tool, item.get("arguments"), *_outcome(status, output))
    elif kind == "ImageView":
        yield from records.call("Read", {"file_path": _path_in(item["path"])})


def _of_command(item: Json) -> Iterator[Record]:
    cwd, code = _path_in(item.get("cwd") or ""), item.get("exit_code")
    output, status = item.get("aggregated_output") or "", item.get("status")
    if code == -1 and status != "declined":  # it was ended, as at the end of the session
        status = "cut short"
    elif code:
        output = f"Exit code {code}\n{output}"
    found = records.call(
        "Bash", {"command": _script_in(item["command"])}, *_outcome(status, output)
    )
    yield from (replace(one, cwd=cwd) for one in found)
    for part in item.get("parsed_cmd") or () if status == "completed" else ():
        if part.get("type") == "read" and part.get("path"):
            yield from records.call("Read", {"file_path": os.path.join(cwd, part["path"])})


def _outcome(status: str | None, output: str) -> tuple[str, records.Outcome]:
    if status == "declined":
        return "", "refused"
    if status == "cut short":
        return output, "cut short"
    return output, "failed" if status == "failed" else "done"


def _of_call(call: Json, output: str, cwd: str) -> Iterator[Record]:
    """In the rollouts of earlier releases."""
    name, arguments, exited = call["name"], _arguments_of(call), _EXIT.search(output)
    code = int(exited[1] or exited[2]) if exited else 0
    with suppress(ValueError, TypeError, KeyError):
        output = str(json.loads(output)["output"])
    if name == "apply_patch":
        patch = str(call.get("input") or arguments.get("input"))
        for one in patches.calls_in(patch, cwd, with_removals=False):
            yield from records.call(*one, "", "done" if exited and not code else "not run")
    elif name in _SHELLS:
        command = {"command": _script_in(arguments.get("cmd") or arguments.get("command") or "")}
        outcome: records.Outcome = "failed" if code else "done"
        outcome = outcome if exited or _RAN.search(output) else "not run"
        output = (f"Exit code {code}\n" if code else "") + output.split("Output:\n", 1)[-1]
        folder = os.path.join(cwd, arguments.get("workdir") or "")
        for one_record in records.call("Bash", command, output, outcome):
            yield replace(one_record, cwd=os.path.normpath(folder))
    else:
        yield from records.call(
            "__".join(filter(None, (call.get("namespace"), name))), arguments, output
        )


def _of_plan(arguments: Json) -> list[Record]:
    steps = arguments.get("plan") or []
    todos = [{"content": step.get("step"), "status": step.get("status")} for step in steps]
    return records.call("TodoWrite", {"todos": todos})


def _arguments_of(call: Json) -> Json:
    with suppress(ValueError):  # a model wrote them
        return decode(str(call.get("arguments")).encode(errors="replace"), dict[str, Any])
    return {}


def _script_in(command: str | list[str]) -> str:
    if isinstance(command, str):
        return command
    is_script = len(command) >= 3 and command[-2].lower() in ("-c", "-lc", "-command")
    return command[-1] if is_script else shlex.join(command)


def _path_in(place: str) -> str:
    return unquote(urlparse(place).path) if place.startswith("file:") else place
