"""Who memories are being chosen for."""

from msgspec import Struct

from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.claude.events import Event
from claude_hooks.daemon.memory.config import MemoryConfig
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.text.presentation import given_key, own_key
from claude_hooks.daemon.workspace.projects import Project
from claude_hooks.providers.memory.records import Filter, Memory


class Recipient(Struct, frozen=True):
    """A session or subagent: where it works, and what it already holds."""

    project: Project
    held: set[str]
    wanted: Filter

    @classmethod
    async def of(cls, runtime: Runtime, call: Call[Event]) -> "Recipient":
        project = await runtime.service(Memories).project(call.cwd, call.start_folder, call.env)
        held = await runtime.seen.items(call.event.session_id, call.event.agent_id)
        own = frozenset(k.removeprefix(own_key("")) for k in held if k.startswith(own_key("")))
        wanted = runtime.config[MemoryConfig].recall_filter(project.recalled_keys, own)
        return cls(project, held, wanted)

    def holds(self, memory: Memory) -> bool:
        ids = [memory.id, *(old.id for old in memory.history if old.reason == "merged")]
        return any(key(one) in self.held for one in ids for key in (given_key, own_key))
