"""The daily job that removes memories whose forget-after date has passed."""

from datetime import date

from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.store.memories import Memories, is_running
from claude_hooks.providers.memory.anchors import FORGET_AFTER
from claude_hooks.providers.memory.records import Memory

EXPIRE_JOB = "expire"

_DAY = 24 * 3600


async def expire(runtime: Runtime, _: None) -> None:
    if is_running(runtime):
        memories = runtime.service(Memories)
        due = [
            one.id for one in await memories.store.anchored([FORGET_AFTER], None) if _is_due(one)
        ]
        if due:
            await memories.erase(due)
            log.info("%d memories have expired", len(due))
    await runtime.jobs.add(EXPIRE_JOB, None, key="", delay=_DAY)


def _is_due(memory: Memory) -> bool:
    try:
        return (
            not memory.pinned
            and date.fromisoformat(str(memory.metadata[FORGET_AFTER])[:10]) < date.today()
        )
    except ValueError:
        return False
