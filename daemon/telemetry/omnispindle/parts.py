"""What Omnispindle adds to the daemon."""

import re
from collections.abc import Mapping

from claude_hooks.daemon.core.feature import Call, Hook
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts import events
from claude_hooks.daemon.telemetry.omnispindle import OmnispindleConfig
from claude_hooks.daemon.telemetry.omnispindle.task_mirror import Mirror
from claude_hooks.daemon.telemetry.omnispindle.todo_hooks import give_todos
from claude_hooks.daemon.telemetry.streams.extras import Integration
from claude_hooks.daemon.telemetry.streams.mongodb import PYMONGO
from claude_hooks.daemon.telemetry.streams.parts import parts_of


def _suggested(env: Mapping[str, str]) -> dict[str, str | None]:
    email = re.sub(r"\W", "_", env.get("MCP_USER_EMAIL", "").strip().lower())
    database = env.get("OMNISPINDLE_DB_NAME") or (email and f"user_{email}")
    return {
        "omnispindle.uri": env.get("MONGODB_URI"),
        "omnispindle.database": database or env.get("MONGODB_DB"),
    }


async def mirror(runtime: Runtime, call: Call[events.Event]) -> None:
    if runtime.config[OmnispindleConfig].mirror_tasks:
        runtime.service(Mirror).offer(call)


_HOOKS = [
    Hook(events.SessionStart, give_todos),
    Hook(events.UserPromptSubmit, give_todos),
    Hook(events.TaskCreated, mirror),
    Hook(events.TaskCompleted, mirror),
    Hook(events.PostToolUse, mirror, "|".join(events.EDIT_TOOLS)),
]

PARTS = parts_of(Mirror, Integration(PYMONGO, _suggested), _HOOKS)
