"""Storing again, from the turn log, what memory.db has lost."""

from datetime import datetime

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.store import backups
from claude_hooks.daemon.memory.store.memories import REBUILD_JOB, TURNS_KEPT_UNTIL, Memories
from claude_hooks.daemon.turns.recorder import Recorder

_PAGE = 100


async def schedule(runtime: Runtime) -> None:
    """At a start. The setting is written with each turn, and so is rolled back with it."""
    kept_until = float(await runtime.service(Memories).store.setting(TURNS_KEPT_UNTIL) or 0)
    if kept_until < await runtime.service(Recorder).log.last_settled():
        await runtime.jobs.add(REBUILD_JOB, kept_until)


async def rebuild(runtime: Runtime, since: float) -> None:
    """Of a lost file, what a backup holds is left to `memory restore`, which brings its pins."""
    recorder = runtime.service(Recorder)
    if not since and (made := backups.daily(runtime)):
        since = datetime.strptime(backups.stamp_of(made[-1]), "%Y%m%d-%H%M%S").timestamp()
    until = await recorder.log.last_settled()
    while since < until and (turns := await recorder.log.settled_after(since, _PAGE)):
        since = turns[-1].settled or until
        for turn in (one for one in turns if (one.settled or 0) <= until):
            await runtime.jobs.give_way()
            await recorder.settle_again(turn.source)
