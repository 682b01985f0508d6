"""What the memory feature adds to the daemon."""

from ...claude import events
from ...core.commands import Command
from ...core.feature import Hook, Job, Parts, Preparation
from ...core.runtime import Runtime
from ...services.memory.memories import EMBED_JOB, Memories, embed_job
from . import commands, ledger, recall, session, transfer, upkeep, witness
from .capture import capture
from .demonstration import demonstrate


async def _start(runtime: Runtime) -> None:
    await runtime.service(Memories).start()
    await ledger.Ledger(runtime.database).prune()


PARTS = Parts(
    hooks=[
        Hook(events.SessionStart, witness.collect_abandoned, saves=True),
        Hook(events.SessionStart, session.greet),
        Hook(events.UserPromptSubmit, recall.recall),
        Hook(events.UserPromptSubmit, witness.save_prompt, saves=True),
        Hook(events.Stop, witness.save_turn, saves=True),
        Hook(events.StopFailure, witness.save_turn, saves=True),
        Hook(events.Interrupt, witness.save_turn, saves=True),
        Hook(events.PreCompact, witness.save_progress, saves=True),
        Hook(events.SessionEnd, witness.close_session, saves=True),
    ],
    commands=[
        Command("memory add", commands.add),
        Command("memory search", commands.search),
        Command("memory list", commands.list_newest),
        Command("memory show", commands.show),
        Command("memory forget", commands.forget),
        Command("memory import", transfer.import_file),
        Command("memory export", transfer.export),
        Command("memory stats", commands.stats),
        Command("memory try", demonstrate),
        Command("model download", upkeep.download_model, offline=True),
        Command("model load", upkeep.load_model, hidden=True),
    ],
    command_groups={
        "memory": "Search, add, correct and move memories.",
        "model": "Get the embedding model.",
    },
    jobs=[Job(witness.CAPTURE_JOB, witness.Moment, capture), Job(EMBED_JOB, None, embed_job)],
    migrations=ledger.MIGRATIONS,
    start=_start,
    checks=upkeep.checks,
    live_checks=upkeep.live_checks,
    preparations=[Preparation("model download", upkeep.needs_model)],
    demonstration="memory try",
)
