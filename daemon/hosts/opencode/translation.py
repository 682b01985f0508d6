"""OpenCode's messages and their parts as our records and requests. Pure."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from claude_hooks.daemon.hosts import records
from claude_hooks.daemon.hosts.decoding import decode
from claude_hooks.daemon.hosts.events import nested
from claude_hooks.daemon.hosts.opencode import tools
from claude_hooks.daemon.hosts.records import Entry, Record
from claude_hooks.daemon.hosts.requests import MAIN, SUBAGENT, ApiRequest, sound

Json = dict[str, Any]

_REFUSED = "The user rejected permission"
_WORDS_AT_REFUSAL = "with the following feedback: "
_OUR_CONTEXT = "\n\n<system-reminder>\n"  # as our plugin adds it to a tool's output


class SessionRow(NamedTuple):
    folder: str
    unattended: bool
    created: int
    launched_at: str = ""  # for a subagent, the id of the user's prompt


class Message(NamedTuple):
    id: str
    created: int
    data: bytes
    parts: list[bytes]


def is_scripted(permission: str | None) -> bool:
    """`opencode run` bars questions in the sessions that it makes."""
    with suppress(ValueError, TypeError, KeyError):
        rules = json.loads(permission or "[]")
        return any((one["permission"], one["action"]) == ("question", "deny") for one in rules)
    return False


class Translation:
    def __init__(self, session: SessionRow) -> None:
        self._session = session

    def entries_of(self, message: Message) -> Iterator[Entry]:
        """A message's end moves on with each part that ends, so that a later reading is longer."""
        try:
            info = decode(message.data, Json)
            parts = [decode(part, Json) for part in message.parts]
            found = list(self._records_of(message, info, parts))
        except (ValueError, KeyError, TypeError, AttributeError):
            yield Entry(None, message.created, message.created + 1)
            return
        times = [nested(info, "time", "completed"), *(nested(p, "time", "end") for p in parts)]
        times += [
            nested(part, "state", "time", edge) for part in parts for edge in ("start", "end")
        ]
        end = max([message.created + 1, *(one for one in times if isinstance(one, int))])
        session, began = self._session, datetime.fromtimestamp(message.created / 1000, UTC)
        found = [
            replace(
                one,
                timestamp=began.isoformat(),
                prompt_id=session.launched_at or message.id,
                cwd=one.cwd or session.folder,
                unattended=session.unattended,
            )
            for one in found
        ]
        yield Entry(found, message.created, end)

    def _records_of(self, message: Message, info: Json, parts: list[Json]) -> Iterator[Record]:
        if message.created < self._session.created:
            # A fork's copy has a new id, under which a turn would escape its opt-out.
            return map(records.overheard, records.strings_in(parts))
        return _of_user(parts) if info["role"] == "user" else self._of_model(info, parts)

    def _of_model(self, info: Json, parts: list[Json]) -> Iterator[Record]:
        if info.get("summary") is True:  # a compaction's
            return
        for part in parts:
            if part["type"] == "text" and not part.get("synthetic"):
                yield records.said(part["text"])
            elif part["type"] == "tool":
                yield from _of_tool(part["tool"], part["state"], self._session.folder)
        if info.get("error") or info.get("finish") not in (None, "tool-calls", "unknown"):
            yield records.ending()


def _of_user(parts: list[Json]) -> Iterator[Record]:
    """A synthetic text is a file that OpenCode has read for the prompt, or a plugin's context."""
    texts = [part for part in parts if part["type"] == "text" and not part.get("ignored")]
    if typed := [part["text"] for part in texts if not part.get("synthetic")]:
        yield records.prompt("\n".join(typed))
    yield from (records.overheard(part["text"]) for part in texts if part.get("synthetic"))
    for part in parts:
        if part["type"] == "file" and isinstance(path := nested(part, "source", "path"), str):
            yield records.attached(path)


def _of_tool(tool: str, state: Json, folder: str) -> Iterator[Record]:
    arguments, error = state.get("input") or {}, str(state.get("error") or "")
    output = str(state.get("output") or "").partition(_OUR_CONTEXT)[0]
    outcome: records.Outcome = "done"
    if error.startswith(_REFUSED):
        output, outcome = error.partition(_WORDS_AT_REFUSAL)[2], "refused"
    elif state["status"] != "completed":
        outcome = "not run" if error else "running"
    elif tool == "bash" and _was_cut_short(state):
        outcome = "cut short"
    elif tool == "bash" and (code := nested(state, "metadata", "exit")):
        output, outcome = f"Exit code {code}\n{output}", "failed"
    cwd = tools.folder_of(arguments, folder)
    for call in tools.calls_of(tool, arguments, cwd, is_before=False):
        yield from (replace(one, cwd=cwd) for one in records.call(*call, output, outcome))


def _was_cut_short(state: Json) -> bool:
    """A command that is interrupted or times out is "completed" too, but has a null exit code."""
    return bool((state.get("metadata") or {}).get("exit", 0) is None)


def request_in(data: bytes, session: str, is_subagent: bool) -> ApiRequest | None:
    """Raises ValueError."""
    info = decode(data, Json)
    counts = sound(
        {
            "input": nested(info, "tokens", "input"),
            "output": nested(info, "tokens", "output"),
            "thinking_tokens": nested(info, "tokens", "reasoning"),
            "cache_read": nested(info, "tokens", "cache", "read"),
            "cache_write": nested(info, "tokens", "cache", "write"),
        }
    )
    if info.get("role") != "assistant" or not counts:
        return None
    if not isinstance(created := nested(info, "time", "created"), int):
        raise ValueError("it has no time")
    counts["output"] = counts.get("output", 0) + counts.get("thinking_tokens", 0)
    return ApiRequest(
        id=f"opencode {created} {info.get('modelID')}",  # a fork's copy has another id of its own
        time=created / 1000,
        host="opencode",
        session=session,
        folder=str(nested(info, "path", "cwd") or ""),
        agent=SUBAGENT if is_subagent else MAIN,
        model=str(info.get("modelID") or ""),
        counts=counts | {"status_2xx": 1},
    )
