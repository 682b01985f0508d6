"""What the memory feature adds to the daemon."""

import asyncio

from claude_hooks.daemon.core.config import General
from claude_hooks.daemon.core.feature import (
    Call,
    Check,
    CommandsIn,
    Hook,
    Job,
    Listener,
    Parts,
    Preparation,
)
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.notices import announce_problems
from claude_hooks.daemon.core.signals import HookAnswered, ToolAnswered
from claude_hooks.daemon.hosts import events
from claude_hooks.daemon.hosts.calls import AGENT_TOOLS
from claude_hooks.daemon.memory.backends.config import CANARY
from claude_hooks.daemon.memory.backends.links import Links
from claude_hooks.daemon.memory.capture import earlier_attempts, imported_turns, rebuild
from claude_hooks.daemon.memory.capture.reconcile import reconcile
from claude_hooks.daemon.memory.capture.revisions import (
    REVISIONS_JOB,
    link_those_left,
    link_to_overturned,
)
from claude_hooks.daemon.memory.capture.store_turn import MemoryKeeper
from claude_hooks.daemon.memory.classifiers.weights import Weights
from claude_hooks.daemon.memory.commands import (
    health,
)
from claude_hooks.daemon.memory.config import MemoryConfig
from claude_hooks.daemon.memory.erasure import stores
from claude_hooks.daemon.memory.recall import (
    hyde,
    prompt,
    session_start,
    status_segment,
    subagents,
    tool_events,
    traces,
    tracing,
)
from claude_hooks.daemon.memory.rules import from_turns as rule_turns
from claude_hooks.daemon.memory.rules import injection, notices, tables, upgrade
from claude_hooks.daemon.memory.sources import transcripts
from claude_hooks.daemon.memory.store import backups
from claude_hooks.daemon.memory.store.authors import Authors
from claude_hooks.daemon.memory.store.memories import (
    REBUILD_JOB,
    RECONCILE_JOB,
    Memories,
    embed_job,
)
from claude_hooks.daemon.memory.store.vectors import EMBED_JOB
from claude_hooks.daemon.memory.sync import (
    canary_schedule,
    checks,
    exchange,
    session_summaries,
    shared_drive,
)
from claude_hooks.daemon.turns import capture, hooks, migration, recovery
from claude_hooks.daemon.turns.admission import Policy
from claude_hooks.daemon.turns.hook_report import CAPTURE_JOB, HookReport
from claude_hooks.daemon.turns.outage import CaptureOutage
from claude_hooks.daemon.turns.recorder import SCRUB_JOB, Recorder
from claude_hooks.daemon.turns.signals import SessionSettled, TurnBegan, TurnSettled


async def _start(runtime: Runtime) -> None:
    runtime.service(Weights).load()
    await runtime.service(Memories).start()
    await runtime.service(Authors).claim()
    await backups.start(runtime)
    await _start_capture(runtime)
    await exchange.start(runtime)
    await canary_schedule.schedule(runtime)
    hyde.start(runtime)


async def _start_capture(runtime: Runtime) -> None:
    config, marker = runtime.config[MemoryConfig], runtime.config[General].disable_marker_filename
    policy = Policy(config.capture, config.capture_unattended, marker)
    runtime.service(Recorder).start(policy, MemoryKeeper(runtime))
    runtime.service(CaptureOutage).reset()
    await rebuild.schedule(runtime)
    await runtime.service(notices.Notices).load()
    await _resume_waiting(runtime)
    await recovery.schedule_recovery(runtime)


async def _resume_waiting(runtime: Runtime) -> None:
    await upgrade.schedule(runtime)
    await rule_turns.resume(runtime)
    await link_those_left(runtime)


async def _resume_soon(runtime: Runtime, _: Call[events.SessionStart]) -> None:
    """Not within the hook's deadline: a large store's reader is still loading its index."""
    runtime.spawn_trailing(_resume_waiting(runtime))


async def _retry_weights(runtime: Runtime, _: Call[events.SessionStart]) -> None:
    runtime.service(Weights).retry()


async def _stop(runtime: Runtime) -> None:
    await runtime.service(Links).close()


async def _live_checks(runtime: Runtime) -> list[Check]:
    own, others = await asyncio.gather(health.live_checks(runtime), checks.live_checks(runtime))
    return own + others


PARTS = Parts(
    everyday={
        "memory": "Search, add, correct or forget memories.",
        "rules": "List, accept, edit or drop your standing rules.",
        "why": "Show what Claude was given lately, and why.",
    },
    hooks=[
        *hooks.HOOKS,
        Hook(events.SessionStart, session_start.greet),
        Hook(events.SessionStart, session_summaries.offer_patterns),
        Hook(events.SessionStart, exchange.look_for_changes),
        Hook(events.UserPromptSubmit, prompt.recall, first=True, extra_seconds=hyde.extra_seconds),
        Hook(events.UserPromptSubmit, session_summaries.offer_patterns),
        Hook(events.UserPromptSubmit, announce_problems),
        Hook(events.SessionStart, notices.announce),
        Hook(events.UserPromptSubmit, notices.announce),
        Hook(events.Stop, notices.announce),
        Hook(events.SessionStart, _resume_soon, later=True),
        Hook(events.SessionStart, shared_drive.tell_once, later=True),
        Hook(events.SessionStart, _retry_weights, later=True),
        Hook(events.UserPromptSubmit, injection.remind),
        Hook(events.PreToolUse, tool_events.offer_gotchas, "Read"),
        Hook(events.PreToolUse, subagents.note_task, "|".join(AGENT_TOOLS)),
        Hook(events.SubagentStart, subagents.brief),
        Hook(events.PostToolUseFailure, tool_events.offer_fix, "|".join(events.SHELL_TOOLS)),
        Hook(events.StatusLine, status_segment.show),
    ],
    commands=CommandsIn(f"{__package__}.commands.declared"),
    command_groups={
        "memory": "Search, add, correct and move memories.",
        "import": "Fill memory from earlier sessions.",
        "knowledge": "Build and search the knowledge graph.",
        "bench": "Measure on your own providers.",
        "pgvector": "Back up and restore a shared PostgreSQL.",
        "model": "Get the embedding model.",
    },
    jobs=[
        Job(CAPTURE_JOB, HookReport, capture.capture),
        Job(SCRUB_JOB, None, capture.scrub),
        Job(recovery.RECOVERY_JOB, None, recovery.recover, long=True),
        Job(recovery.EARLIER_SECRETS_JOB, None, recovery.learn_earlier_secrets, long=True),
        Job(earlier_attempts.JOB, str, earlier_attempts.link_session, long=True),
        Job(REBUILD_JOB, float, rebuild.rebuild, long=True),
        Job(upgrade.UPGRADE_JOB, None, upgrade.part_whole_turns),
        Job(rule_turns.JUDGE_JOB, None, rule_turns.judge_waiting),
        Job(EMBED_JOB, None, embed_job, long=True),
        Job(RECONCILE_JOB, str, reconcile),
        Job(REVISIONS_JOB, str, link_to_overturned),
        Job(imported_turns.AFTER_IMPORT_JOB, None, imported_turns.after_import, long=True),
        Job(imported_turns.IMPORTED_TASK_JOB, str, imported_turns.settle_task),
        Job(backups.BACKUP_JOB, None, backups.backup_job, long=True),
        Job(session_summaries.RETAIN_JOB, str, session_summaries.retain),
        Job(CANARY, None, canary_schedule.canary_job, long=True),
    ],
    listeners=[
        Listener(HookAnswered, tracing.note_hook),
        Listener(ToolAnswered, tracing.note_tool_answer),
        Listener(TurnBegan, rule_turns.take_early),
        Listener(TurnSettled, status_segment.note_capture),
        Listener(TurnSettled, session_summaries.note_turn),
        Listener(SessionSettled, session_summaries.after_session),
    ],
    migrations=(
        *migration.MIGRATIONS,
        *tables.MIGRATIONS,
        imported_turns.MIGRATION,
        traces.MIGRATION,
        earlier_attempts.MIGRATION,
    ),
    stores=stores.STORES,
    stores_are_derived=False,
    start=_start,
    stop=_stop,
    checks=health.checks,
    live_checks=_live_checks,
    preparations=[Preparation("model download", health.needs_model)],
    offers=[Preparation("import transcripts", transcripts.has_transcripts)],
    demonstration="memory try",
)
