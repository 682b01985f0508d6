"""Who memories are being chosen for."""

from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event, SubagentStart, UserPromptSubmit
from claude_hooks.daemon.memory.config import MemoryConfig
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.team_files import TeamFiles
from claude_hooks.daemon.memory.text.presentation import given_key, own_key
from claude_hooks.daemon.workspace.projects import Project
from claude_hooks.providers.memory.records import Filter, Memory, Verdict


class Recipient(Struct, frozen=True):
    """A session or subagent: where it works, and what it already holds."""

    project: Project
    held: set[str]
    wanted: Filter

    @classmethod
    async def of(cls, runtime: Runtime, call: Call[Event]) -> "Recipient":
        project = await runtime.service(Memories).project(call.cwd, call.start_folder, call.env)
        await runtime.service(TeamFiles).catch_up(project, call)
        held = await runtime.seen.items(call.event.session_id, call.event.agent_id)
        own = frozenset(k.removeprefix(own_key("")) for k in held if k.startswith(own_key("")))
        wanted = runtime.config[MemoryConfig].recall_filter(project.recalled_keys, own)
        # Only a search can tell whether one that was off the topic fits better this time.
        is_searched_for = isinstance(call.event, UserPromptSubmit | SubagentStart)
        barred: tuple[Verdict, ...] = ("wrong",) if is_searched_for else ("wrong", "off-topic")
        return cls(project, held, replace(wanted, not_marked=barred))

    def holds(self, memory: Memory) -> bool:
        ids = [memory.id, *(old.id for old in memory.history if old.reason == "merged")]
        return any(key(one) in self.held for one in ids for key in (given_key, own_key))
