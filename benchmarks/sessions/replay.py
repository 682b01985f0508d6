"""Playing one project's sessions to the hooks as registered, turn by turn, in their order."""

import json
import re
import uuid
from dataclasses import dataclass, field

from tests.support.session import context_of
from tests.support.user import git

_ID = re.compile(r"\[(\w{8})\]")


@dataclass
class Injection:
    turn: int
    event: str
    text: str
    memories: dict[str, list[int]]  # the turns of each that it names, rules aside


@dataclass
class Replayed:
    injections: list[Injection] = field(default_factory=list)
    rules: list[list[int]] = field(default_factory=list)  # the turns of each


def prompt_id_of(turn):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{turn.session}/{turn.index}"))


def lines_of(turn, folder):
    """Its transcript's records, with the repository at `folder`."""
    added = {"sessionId": turn.session, "cwd": str(folder)}
    for record in turn.records:
        moved = json.loads(re.sub(r"(?<![\w.])/project\b", str(folder), json.dumps(record)))
        yield moved | added | ({"promptId": prompt_id_of(turn)} if record["type"] == "user" else {})


class Replay:
    def __init__(self, user, project, *, tool_events):
        self._user, self._project, self._tool_events = user, project, tool_events
        self._folder = user.repository(project.name)
        self._index_of = {f"{t.session}/{prompt_id_of(t)}": t.index for t in project.turns}
        groups = json.loads(user.settings.read_bytes())["hooks"]
        self._matchers = {event: groups[event][0].get("matcher", "") for event in groups}
        self._sessions = {}
        self._replayed = Replayed()

    def run(self):
        last_turns = {turn.session: turn.index for turn in self._project.turns}
        for turn in self._project.turns:
            self._check_out(turn.records[0].get("gitBranch"))
            if turn.session not in self._sessions:
                self._sessions[turn.session] = self._open_session(turn.session)
                self._fire(turn, "SessionStart", source="startup")
            self._play(turn)
            if turn.index == last_turns[turn.session]:
                self._fire(turn, "SessionEnd", reason="prompt_input_exit")
            self._user.settle(600)  # people take longer than the background work does
        exported = self._user.cli("memory", "export", "--all").stdout.split("\n")
        for row in map(json.loads, filter(None, exported)):
            if row["kind"] == "preference":
                self._replayed.rules.append(self._indexes(row["sources"]))
        return self._replayed

    def _check_out(self, branch):
        if branch and branch != "HEAD":
            git(self._folder, "checkout", "-q", "-B", branch.replace("/", "-"))

    def _open_session(self, session_id):
        session = self._user.session(self._folder)
        session.id, session.transcript = session_id, session.transcript.with_stem(session_id)
        return session

    def _play(self, turn):
        session, calls, reply = self._sessions[turn.session], {}, ""
        session.prompt_id = prompt_id_of(turn)
        if turn.prompt:
            self._fire(turn, "UserPromptSubmit", prompt=turn.prompt)
        for record in lines_of(turn, self._folder):
            if branch := record.get("gitBranch"):
                record["gitBranch"] = branch.replace("/", "-")
            session.append(json.dumps(record))
            content = record["message"]["content"]
            for block in content if isinstance(content, list) else ():
                if block["type"] == "text" and record["type"] == "assistant":
                    reply = block["text"]
                elif block["type"] == "tool_use":
                    calls[block["id"]], reply = block, ""
                    self._fire_for_tool(turn, "PreToolUse", block)
                elif block["type"] == "tool_result" and (call := calls.get(block["tool_use_id"])):
                    if block.get("is_error"):
                        error = str(block.get("content", ""))
                        self._fire_for_tool(turn, "PostToolUseFailure", call, error=error)
                    else:
                        self._fire_for_tool(turn, "PostToolUse", call, tool_response={})
        self._fire(turn, "Stop", last_assistant_message=reply)

    def _fire_for_tool(self, turn, event, call, **fields):
        if self._tool_events and re.fullmatch(self._matchers.get(event, "$^"), call["name"]):
            tool = {"tool_name": call["name"], "tool_input": call["input"]}
            self._fire(turn, event, tool_use_id=call["id"], **tool, **fields)

    def _fire(self, turn, event, **fields):
        if not (text := context_of(self._sessions[turn.session].fire(event, **fields))):
            return
        memories = {}
        if ids := set(_ID.findall(text)):
            stored = self._user.call("memory list", all=True)
            for memory in (one for one in stored if one["id"] in ids):
                if memory["kind"] != "preference":
                    own = memory["sources"] or [memory["source"]]
                    memories[memory["id"]] = self._indexes(own)
        self._replayed.injections.append(Injection(turn.index, event, text, memories))

    def _indexes(self, sources):
        return [self._index_of[source] for source in sources if source in self._index_of]
