"""What the memory feature adds to the daemon."""

import asyncio

from msgspec.structs import replace

from ...claude import events
from ...claude.calls import AGENT_TOOLS
from ...core.commands import Command, Tool
from ...core.config import General
from ...core.feature import Call, Check, Hook, Job, Listener, Parts, Preparation
from ...core.notices import announce_problems
from ...core.runtime import Runtime
from ...memory.capture.keeper import MemoryKeeper
from ...memory.capture.revisions import REVISIONS_JOB, link_those_left, link_to_overturned
from ...memory.rules import commands as rules
from ...memory.rules import giving, notices, tables, upgrade
from ...memory.rules import turns as rule_turns
from ...services.backends.links import Links
from ...services.memory.config import MemoryConfig
from ...services.memory.memories import REBUILD_JOB, RECONCILE_JOB, Memories, embed_job
from ...services.memory.vectoring import EMBED_JOB
from ...services.memory.weights import Weights
from ...turns import capture, hooks, migration, recovery
from ...turns.admission import Policy
from ...turns.outage import Outage
from ...turns.recorder import SCRUB_JOB, Recorder
from ...turns.sighting import CAPTURE_JOB, Sighting
from ...turns.signals import SessionSettled, TurnBegan, TurnSettled
from . import (
    activity,
    backfill,
    backups,
    bench,
    commands,
    correcting,
    hyde,
    knowledge,
    legacy,
    rebuilding,
    recall,
    session,
    stores,
    subagents,
    tool_recall,
    transfer,
    upkeep,
)
from .backends import checks, exchange, postgres, sessions
from .backends.migrating import migrate
from .demonstration import demonstrate
from .forgetting import forget
from .reconcile import reconcile
from .restoring import restore
from .traces import why


async def _start(runtime: Runtime) -> None:
    runtime.service(Weights).load()
    await runtime.service(Memories).start()
    await backups.start(runtime)
    await _start_capture(runtime)
    await exchange.start(runtime)
    await postgres.schedule(runtime)
    hyde.start(runtime)


async def _start_capture(runtime: Runtime) -> None:
    config, marker = runtime.config[MemoryConfig], runtime.config[General].disable_marker_filename
    policy = Policy(config.capture, config.capture_unattended, marker)
    runtime.service(Recorder).start(policy, MemoryKeeper(runtime))
    runtime.service(Outage).reset()
    await rebuilding.schedule(runtime)
    await runtime.service(notices.Notices).load()
    await _resume_waiting(runtime)
    await recovery.schedule_recovery(runtime)


async def _resume_waiting(runtime: Runtime, _: Call[events.SessionStart] | None = None) -> None:
    await upgrade.schedule(runtime)
    await rule_turns.resume(runtime)
    await link_those_left(runtime)


async def _retry_weights(runtime: Runtime, _: Call[events.SessionStart]) -> None:
    runtime.service(Weights).retry()


async def _stop(runtime: Runtime) -> None:
    await runtime.service(Links).close()


async def _live_checks(runtime: Runtime) -> list[Check]:
    own, others = await asyncio.gather(upkeep.live_checks(runtime), checks.live_checks(runtime))
    return own + others


_STORE = Tool("memory_store", ("text", "kind", "tag", "file", "global"), "adds")
_SEARCH = Tool("memory_search", ("query", "k", "kind", "tag", "days"))
_SAVE_RULE = Tool("rule_save", ("text", "global"), "adds")
_ENTITIES = Tool("create_entities", ("entities", "global"), "adds")
_OBSERVATIONS = Tool("add_observations", ("observations", "global"), "adds")
_RELATIONS = Tool("create_relations", ("relations", "global"), "adds")
_NODES = Tool("search_nodes", ("query", "k"))

_ON_MEMORIES = [
    Command("memory add", commands.add, tool=_STORE),
    Command("memory search", commands.search, tool=_SEARCH),
    Command("memory list", commands.list_newest),
    Command("memory show", commands.show, tool=Tool("memory_get", ("id",))),
    Command("memory edit", correcting.edit),
    Command("memory pin", correcting.pin),
    Command("memory unpin", correcting.unpin),
    Command("memory reinstate", correcting.reinstate),
    Command("memory forget", forget, tool=Tool("memory_forget", ("ids",), "destroys")),
    Command("memory import", transfer.import_file),
    Command("memory export", transfer.export),
    Command("memory backup", backups.backup),
    Command("memory restore", restore),
    Command("memory stats", commands.stats, tool=Tool("memory_count", ("global",))),
    Command("rules", rules.list_rules),
    Command("rules add", rules.add, tool=_SAVE_RULE),
    Command("rules accept", rules.accept),
    Command("rules edit", correcting.edit_rule),
    Command("rules drop", rules.drop),
    Command("import transcripts", backfill.import_transcripts),
    Command("knowledge create", knowledge.create_entities, tool=_ENTITIES),
    Command("knowledge observe", knowledge.add_observations, tool=_OBSERVATIONS),
    Command("knowledge relate", knowledge.create_relations, tool=_RELATIONS),
    Command("knowledge search", knowledge.search_nodes, tool=_NODES),
]

PARTS = Parts(
    everyday={
        "memory": "Search, add, correct or forget memories.",
        "rules": "List, accept, edit or drop your standing rules.",
        "why": "Show what the last prompts were given, and why.",
    },
    hooks=[
        *hooks.HOOKS,
        Hook(events.SessionStart, session.greet),
        Hook(events.SessionStart, sessions.offer_patterns),
        Hook(events.SessionStart, exchange.look_for_changes),
        Hook(events.UserPromptSubmit, recall.recall, extra_seconds=hyde.extra_seconds),
        Hook(events.UserPromptSubmit, sessions.offer_patterns),
        Hook(events.UserPromptSubmit, announce_problems),
        Hook(events.SessionStart, notices.announce),
        Hook(events.UserPromptSubmit, notices.announce),
        Hook(events.Stop, notices.announce),
        Hook(events.SessionStart, _resume_waiting, later=True),
        Hook(events.SessionStart, _retry_weights, later=True),
        Hook(events.UserPromptSubmit, giving.remind),
        Hook(events.PreToolUse, tool_recall.offer_gotchas, "Read"),
        Hook(events.PreToolUse, subagents.note_task, "|".join(AGENT_TOOLS)),
        Hook(events.SubagentStart, subagents.brief),
        Hook(events.PostToolUseFailure, tool_recall.offer_fix, "|".join(events.SHELL_TOOLS)),
        Hook(events.StatusLine, activity.show),
    ],
    commands=[
        *(
            replace(command, function=exchange.in_step(command.function))
            for command in _ON_MEMORIES
        ),
        *legacy.COMMANDS,
        Command("memory migrate", migrate),
        Command("memory try", demonstrate),
        Command("why", why),
        Command("bench recall", bench.recall),
        Command("pgvector backup", postgres.backup),
        Command("pgvector restore", postgres.restore),
        Command("pgvector canary", postgres.canary),
        Command("model download", upkeep.download_model, offline=True),
        Command("model load", upkeep.load_model, hidden=True),
    ],
    command_groups={
        "memory": "Search, add, correct and move memories.",
        "import": "Fill memory from earlier sessions.",
        "knowledge": "Build and search the knowledge graph.",
        "bench": "Measure on your own providers.",
        "pgvector": "Back up and restore a shared PostgreSQL.",
        "model": "Get the embedding model.",
    },
    jobs=[
        Job(CAPTURE_JOB, Sighting, capture.capture),
        Job(SCRUB_JOB, None, capture.scrub),
        Job(recovery.RECOVERY_JOB, None, recovery.recover, long=True),
        Job(REBUILD_JOB, float, rebuilding.rebuild, long=True),
        Job(upgrade.UPGRADE_JOB, None, upgrade.part_whole_turns),
        Job(rule_turns.JUDGE_JOB, None, rule_turns.judge_waiting),
        Job(EMBED_JOB, None, embed_job, long=True),
        Job(RECONCILE_JOB, str, reconcile),
        Job(REVISIONS_JOB, str, link_to_overturned),
        Job(backups.BACKUP_JOB, None, backups.backup_job, long=True),
        Job(sessions.RETAIN_JOB, str, sessions.retain),
        Job(postgres.CANARY_JOB, None, postgres.canary_job, long=True),
    ],
    listeners=[
        Listener(TurnBegan, rule_turns.take_early),
        Listener(TurnSettled, activity.note_capture),
        Listener(TurnSettled, sessions.note_turn),
        Listener(SessionSettled, sessions.after_session),
    ],
    migrations=(*migration.MIGRATIONS, *tables.MIGRATIONS),
    stores=stores.STORES,
    start=_start,
    stop=_stop,
    checks=upkeep.checks,
    live_checks=_live_checks,
    preparations=[Preparation("model download", upkeep.needs_model)],
    offers=[Preparation("import transcripts", backfill.has_transcripts)],
    demonstration="memory try",
)
