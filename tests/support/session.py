"""A stand-in for Claude Code: it writes a transcript and fires the hooks in the real order."""

import json
import re
import uuid


def context_of(output):
    return output.get("hookSpecificOutput", {}).get("additionalContext", "")


def ids_in(context):
    return re.findall(r"^\[(\S+)\]", context, re.MULTILINE)


class Session:
    def __init__(self, user, folder, env):
        self.user, self.cwd = user, folder
        self.env = {"CLAUDE_PROJECT_DIR": str(folder)} | env
        self.id = str(uuid.uuid4())
        self.prompt_id = None
        self.timestamp = "2026-12-01T10:00:00.000Z"
        self.chained = False  # whether each line names the one before, as a rewind needs
        self.last_line = None
        self.wrapper = []  # a command that the hooks run under
        self.output = {}  # of the last hook
        self.transcript = user.folder(".claude/projects/p") / f"{self.id}.jsonl"

    def payload(self, event, **fields):
        common = {
            "session_id": self.id,
            "transcript_path": str(self.transcript),
            "cwd": str(self.cwd),
            "hook_event_name": event,
        }
        return common | ({"prompt_id": self.prompt_id} if self.prompt_id else {}) | fields

    def fire(self, event, **fields):
        self.output = self.user.hook(event, self.payload(event, **fields), self.env, self.wrapper)
        return self.output

    def write(self, kind, content, **fields):
        record = {"type": kind, "uuid": str(uuid.uuid4()), "cwd": str(self.cwd)}
        record |= {"sessionId": self.id, "timestamp": self.timestamp}
        record |= {"parentUuid": self.last_line} if self.chained else {}
        self.last_line = record["uuid"]
        record |= {"promptId": self.prompt_id} if kind == "user" else {}
        self.append(json.dumps(record | {"message": {"role": kind, "content": content}} | fields))

    def append(self, line):
        with self.transcript.open("a") as file:
            file.write(line + "\n")

    def start(self, source="startup"):
        return self.fire("SessionStart", source=source)

    def prompt(self, text, *, fire=True, origin="human"):
        """Returns the context that the model is given."""
        self.prompt_id = str(uuid.uuid4())
        output = self.fire("UserPromptSubmit", prompt=text) if fire else {}
        self.write("user", text, origin=origin and {"kind": origin})
        return context_of(output)

    def type_mid_turn(self, text):
        self.fire("UserPromptSubmit", prompt=text)
        queued = {"type": "queued_command", "prompt": text}
        self.append(json.dumps({"type": "attachment", "attachment": queued}))

    def show_notice(self, notice):
        """As Claude Code records what a hook had it show."""
        shown = {"type": "hook_system_message", "content": notice}
        self.append(json.dumps({"type": "attachment", "attachment": shown}))

    def subagent(self, task):
        return Subagent(self, task)

    def tool(self, name, result="ok", *, failed=False, **arguments):
        call = f"toolu_{uuid.uuid4().hex}"
        self.write(
            "assistant", [{"type": "tool_use", "id": call, "name": name, "input": arguments}]
        )
        block = {"type": "tool_result", "tool_use_id": call, "content": result, "is_error": failed}
        self.write("user", [block])
        return call

    def edit_payload(self, name, text):
        """Changes the file, as the Write tool would."""
        path = self.cwd / name
        before = path.read_text() if path.exists() else None
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return self.payload(
            "PostToolUse",
            tool_name="Write",
            tool_input={"file_path": str(path), "content": text},
            tool_response={"type": "update" if before else "create", "originalFile": before},
        )

    def edit(self, name, text):
        """Returns the context that the model is given."""
        return context_of(self.user.hook("PostToolUse", self.edit_payload(name, text), self.env))

    def after_command(self, command="true"):
        return context_of(
            self.fire("PostToolUse", tool_name="Bash", tool_input={"command": command})
        )

    def say(self, text):
        self.write("assistant", [{"type": "text", "text": text}])

    def stop(self, reply, *, fire=True):
        """As in the terminal UI, the reply reaches the transcript only after the hook."""
        output = self.fire("Stop", last_assistant_message=reply) if fire else {}
        self.say(reply)
        return output

    def turn(self, prompt, reply, *, edits=(), commands=(), fire=True):
        context = self.prompt(prompt, fire=fire)
        for path in edits:
            self.tool("Edit", file_path=str(self.cwd / path))
        for command in commands:
            self.tool("Bash", command=command)
        self.stop(reply, fire=fire)
        return context


class Subagent(Session):
    def __init__(self, launcher, task):
        super().__init__(launcher.user, launcher.cwd, launcher.env)
        self.launcher, self.agent_id = launcher, f"a{uuid.uuid4().hex[:16]}"
        self.id, self.prompt_id = launcher.id, launcher.prompt_id
        folder = launcher.transcript.with_suffix("") / "subagents"
        folder.mkdir(parents=True, exist_ok=True)
        self.transcript = folder / f"agent-{self.agent_id}.jsonl"
        self.write("user", task)

    def write(self, kind, content, **fields):
        super().write(kind, content, isSidechain=True, **fields)

    def finish(self, report, *, fire=True):
        self.say(report)
        if fire:
            self.launcher.fire(
                "SubagentStop",
                agent_id=self.agent_id,
                agent_type="general-purpose",
                agent_transcript_path=str(self.transcript),
                last_assistant_message=report,
            )
