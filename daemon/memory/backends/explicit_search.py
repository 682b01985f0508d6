"""An explicit search, of the local store and every back end."""

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.fanout import Fanout
from claude_hooks.daemon.memory.config import MemoryConfig
from claude_hooks.daemon.memory.search.search import Results
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.providers.memory.records import Filter


async def search_everywhere(runtime: Runtime, query: str, wanted: Filter, count: int) -> Results:
    question = await runtime.service(Memories).ask_patiently(query)
    half_life = runtime.config[MemoryConfig].half_life_days
    return await runtime.service(Fanout).search(question, wanted, count, half_life, None)
