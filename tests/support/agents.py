"""Codex and OpenCode behind one face, so that one test serves both."""

from tests.support import codex_rig, opencode_rig
from tests.support.claude_rig import Reply, tool


class _Agent:
    def __init__(self, program, user):
        self.program, self.user = program, user

    def install(self):
        self.user.cli("install", "--hosts", self.name)
        return self

    def run(self, project, prompt, replies=(), **options):
        """As a script would."""
        result = self.rig.run(self.program, self.user.home, project, prompt, replies, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        self.user.settle()
        return result

    def attend(self, project, prompt, replies=(), **options):
        result = self.rig.attend(self.program, self.user.home, project, prompt, replies, **options)
        self.user.settle()
        return result


class Codex(_Agent):
    name, label, rig = "codex", "Codex", codex_rig
    shell = staticmethod(codex_rig.shell)
    resume = ("resume", "--last")

    def shell_in(self, folder, command):
        return codex_rig.call("exec_command", {"cmd": command, "workdir": str(folder)})

    def write(self, path, line):
        return codex_rig.call("apply_patch", codex_rig.patch(f"*** Add File: {path}\n+{line}"))

    def mcp(self, name, **arguments):
        return codex_rig.call(f"mcp__claude_hooks__{name}", arguments)

    def delegate(self, task, answer):
        spawn = ("collaboration/spawn_agent", {"message": task, "task_name": "look_around"})
        wait = ("collaboration/wait_agent", {})
        return [Reply(answer, when=f'{task}"}}'), Reply(tools=[spawn]), Reply(tools=[wait])]


class OpenCode(_Agent):
    name, label, rig = "opencode", "OpenCode", opencode_rig
    resume = ("--continue",)

    def shell(self, command):
        return tool("bash", command=command, description="d")

    def shell_in(self, folder, command):
        return tool("bash", command=command, description="d", workdir=str(folder))

    def write(self, path, line):
        return tool("write", filePath=str(path), content=f"{line}\n")

    def mcp(self, name, **arguments):
        return Reply(tools=[(f"claude-hooks_{name}", arguments)])

    def delegate(self, task, answer):
        launch = tool("task", description="d", prompt=task, subagent_type="general")
        return [Reply(answer, when=f'"text": "{task}'), launch]
