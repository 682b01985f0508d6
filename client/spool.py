"""Events that the daemon could not take wait here, one redacted JSON file each.

The files are a stored format: {"event", "time", "payload", "origin", "transcript_size",
"repository", "view"}, or {"event", "oversized"} for an event that was over the size limit. Any host
but Claude Code has "host" in place of "origin".
"""

import json
import os
import time
import tomllib
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import launch, system, wire
from .common import hosts, optout, session_facts
from .common.errors import UserError
from .common.files import read_text, write_atomically
from .common.paths import State
from .common.redact import redact_within, remember_in
from .common.redact_events import learn_from_event
from .common.repository import find_repository
from .record_optout import note_opt_out, parse_event

MAX_EVENTS = 20_000
DROPPED = "dropped"  # grows by a byte for each event that found the spool full
TOLD = "told"  # exists once the user has heard of this outage

_MAX_TEXT = 32_000
_EVENTS_WITH_NOTICE = ("SessionStart", "UserPromptSubmit", "Stop")


def origin_of(env: Mapping[str, str]) -> dict[str, Any]:
    """The two facts about a session that only its environment holds."""
    return {
        "start_folder": env.get("CLAUDE_PROJECT_DIR", ""),
        "attended": env.get("CLAUDE_CODE_SESSION_ATTENDED") != "0"
        and not env.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk-"),
    }


def fall_back(
    folder: str,
    event: str,
    payload: bytes,
    size: int,
    on_failure: str,
    error: OSError | None,
    view: bytes,
) -> bytes:
    """Spools the event if it is wanted. Returns the hook's output: one notice for each outage."""
    state = State(folder)
    fields = parse_event(payload)
    host, event = hosts.split_event(event or str(fields.get("hook_event_name", "")))
    origin = origin_of(os.environ if host == hosts.CLAUDE else {})
    cwd = str(fields.get("cwd") or origin["start_folder"] or os.getcwd())
    action, _, listed = on_failure.partition(":")
    parts = "guards" if action == "guard" else listed
    start_folder = origin["start_folder"] or cwd
    if action == "guard":  # the model chooses where a call runs, and that sheds no guard
        cwd = start_folder = _start_in_transcript(fields) if host == "codex" else start_folder
    for marker in _marker_names(state) if start_folder else ():
        kept = optout.kept_in_session(cwd, start_folder, marker)
        if kept is not None and not kept.intersection(parts.split(",")):
            return note_opt_out(state, event, fields) if action == "spool" else b""
    if event == "StatusLine":
        return f"claude-hooks is {_condition(state)}\n".encode()
    outcome = "Turns are kept and will be stored when it is back."
    is_lost = False
    try:
        state.create()
        if size > wire.MAX_PAYLOAD:
            _append(state, {"event": event, "oversized": size})
        elif fields and action == "spool":
            size = _transcript_size(fields)
            _follow(state, fields, size)
            record = {"event": event, "time": time.time(), "payload": _redacted(state, fields)}
            record["view"] = os.fsdecode(view)
            if repository := find_repository(cwd):  # a worktree may be gone by the replay
                record["repository"] = str(repository.common.parent)
            record |= {"origin": origin} if host == hosts.CLAUDE else {"host": host}
            _append(state, record | {"transcript_size": size})
    except OSError as failure:
        outcome = f"{session_facts.UNSAVED_TURNS} {state} ({failure.strerror});"
        outcome += " they come back from their transcripts once that is mended."
        is_lost = True
    if error and action == "guard" and _asks(state, listed, fields):
        return _question(host, event, error)
    if event not in _EVENTS_WITH_NOTICE or not (
        is_lost or (error and _first_to_tell(state, error))
    ):
        return b""
    cause = f"is not answering ({error})" if error else "could not save this event"
    notice = f"claude-hooks: the daemon {cause}. {outcome}"
    return json.dumps({"systemMessage": notice + " See `claude-hooks doctor`."}).encode()


def waiting(state: State) -> list[Path]:
    """The spooled events, oldest first."""
    return sorted(state.spool.glob("[0-9]*.json"))


def _transcript_size(fields: dict[str, Any]) -> int:
    """A host whose transcript is no file says it in the event."""
    if isinstance(size := fields.get("transcript_size"), int):
        return size
    try:
        return os.stat(str(fields.get("transcript_path", ""))).st_size
    except (OSError, ValueError):
        return 0


def _start_in_transcript(fields: dict[str, Any]) -> str:
    """Codex names the session's own folder only there, on the first line. Empty without one."""
    with (
        suppress(OSError, ValueError, KeyError, TypeError),
        open(str(fields["transcript_path"]), "rb") as file,
    ):
        return str(json.loads(file.readline())["payload"]["cwd"])
    return ""


def _condition(state: State) -> str:
    if launch.is_stopped(state):
        return "stopped"
    starting = launch.running_pid(state) is not None and not state.ready.exists()
    return "starting" if starting else "not answering"


def _first_to_tell(state: State, error: OSError) -> bool:
    mark = TOLD
    if isinstance(error, launch.OtherMachineError):  # whose daemon clears the usual mark
        mark += f"-{zlib.crc32(system.boot_id().encode()):08x}"
    try:
        (state.spool / mark).touch(0o600, exist_ok=False)
    except FileExistsError:
        return False
    except OSError:
        pass  # with nowhere to note it, repeating the notice beats losing turns in silence
    return True


def _follow(state: State, fields: dict[str, Any], size: int) -> None:
    """On a full disk this may be all that can be written, and is enough to recover the turn."""
    session = str(fields.get("session_id", ""))
    if state.following_since.exists() and not session_facts.is_followed(state, session):
        is_start = fields.get("hook_event_name") == "SessionStart"
        following = session_facts.Following.from_event(
            str(fields.get("source")) if is_start else "", size
        )
        session_facts.follow(state, session, str(fields.get("transcript_path") or ""), following)


def _append(state: State, record: dict[str, Any]) -> None:
    if len(os.listdir(state.spool)) >= MAX_EVENTS:
        with (state.spool / DROPPED).open("ab") as counter:
            counter.write(b".")
        return
    name = f"{time.time_ns():020d}-{os.getpid()}.json"
    write_atomically(state.spool / name, json.dumps(record).encode(), sync=False)


def _redacted(state: State, fields: dict[str, Any]) -> dict[str, Any]:
    """Keeps plain values only: nested ones are tool data, which the transcript has."""
    remember_in(state.known_secrets)
    if not learn_from_event(fields):
        # The reply may quote a secret that was not reached. The daemon reads it in the transcript.
        fields = {name: one for name, one in fields.items() if name != "last_assistant_message"}
    return {
        name: redact_within(value, _MAX_TEXT, remember=True)
        if isinstance(value, str) and not name.endswith(("_id", "_path", "cwd"))
        else value
        for name, value in fields.items()
        if not isinstance(value, dict | list)
    }


def _asks(state: State, tools: str, fields: dict[str, Any]) -> bool:
    guarded = not tools or not fields or fields.get("tool_name") in tools.split("|")
    table = next(iter(_configs(state)), {}).get("guards")
    return guarded and isinstance(table, dict) and table.get("on_failure") == "ask"


def _question(host: str, event: str, error: OSError) -> bytes:
    reason = f"claude-hooks: the guards are not answering ({error}), and guards.on_failure is ask."
    answer = {
        "hookEventName": event,
        "permissionDecision": "ask",
        "permissionDecisionReason": reason,
    }
    if host != hosts.CLAUDE:
        answer["permissionDecision"] = "deny"
        answer["permissionDecisionReason"] = hosts.instead_of_asking(host, reason)
    return json.dumps({"hookSpecificOutput": answer}).encode()


def _marker_names(state: State) -> set[str]:
    """Only the daemon can tell which of the two configs is in force, so both are honoured."""
    names = (one.get("disable_marker_filename", optout.DEFAULT_MARKER) for one in _configs(state))
    return {name for name in names if name and isinstance(name, str)} or {optout.DEFAULT_MARKER}


def _configs(state: State) -> list[dict[str, Any]]:
    """The present one and the last good one, where each can be read."""
    configs = []
    for path in (state.config, state.last_good_config):
        with suppress(OSError, UserError, ValueError):
            configs.append(tomllib.loads(read_text(path)))
    return configs
