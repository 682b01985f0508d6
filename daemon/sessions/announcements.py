"""When to call the user, and with what words. They never quote a prompt or a reply."""

import os
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated

from msgspec import Meta, Struct

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.config import REMOTE, OptInTable
from claude_hooks.daemon.core.debounce import Debouncer
from claude_hooks.daemon.core.feature import Call, Hook
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event, Notification, Stop, SubagentStop
from claude_hooks.daemon.sessions.session_notes import AGENT_NAME, SessionNotes
from claude_hooks.daemon.workspace.trust import project_folder
from claude_hooks.providers.errors import ProviderError

_NEEDS = {"permission_prompt": "needs your permission", "idle_prompt": "is waiting for you"}
_NEED_NOTHING = ("auth_success", "elicitation_complete", "elicitation_response")
_GATHERING_SECONDS = 0.2


class Occasions(OptInTable, frozen=True):
    attention: Annotated[bool, REMOTE, Meta(description="When Claude needs you.")] = True
    subagent_done: Annotated[bool, REMOTE, Meta(description="When a subagent is done.")] = True
    turn_done: Annotated[bool, REMOTE, Meta(description="When a turn is done.")] = True


class Announcement(Struct, frozen=True):
    occasion: str
    project: str
    message: str
    folder: str
    env: Mapping[str, str]

    def __repr__(self) -> str:
        """Without the environment, which may hold secrets."""
        return f"Announcement({self.occasion})"


Deliver = Callable[[Runtime, Announcement], Awaitable[object]]


class _Bursts(Debouncer):
    """Ten subagents that end together make one announcement."""


def hooks_for(feature: str, config: type[Occasions], deliver: Deliver) -> list[Hook]:
    async def announce(runtime: Runtime, call: Call[Event]) -> None:
        occasion, what = _occasion(call.event)
        if not occasion or not getattr(runtime.config[config], occasion):
            return

        async def work() -> None:
            folder, notes = project_folder(call), runtime.service(SessionNotes)
            name = await notes.get(call.event.session_id, AGENT_NAME) or "Claude"
            project = _plain(os.path.basename(folder))
            one = Announcement(occasion, project, f"{name} in {project} {what}.", folder, call.env)
            try:
                await deliver(runtime, one)
                runtime.problems.clear(f"{feature}.failing")
            except (ProviderError, UserError, OSError) as error:
                message = f"An announcement by {feature} failed: {error}"
                fix = f"mend the cause, then try `claude-hooks {feature} test`"
                runtime.problems.report_outage(f"{feature}.failing", message, fix)

        key = feature, call.event.session_id, occasion
        runtime.service(_Bursts).ask(key, _GATHERING_SECONDS, work)

    return [Hook(event, announce, later=True) for event in (Notification, SubagentStop, Stop)]


def _occasion(event: Event) -> tuple[str, str]:
    if isinstance(event, Notification) and event.notification_type not in _NEED_NOTHING:
        return "attention", _NEEDS.get(event.notification_type, "needs your attention")
    if isinstance(event, SubagentStop) and event.agent_type:  # compaction's has none
        return "subagent_done", f"has a result from the {_plain(event.agent_type)} subagent"
    return ("turn_done", "has finished") if isinstance(event, Stop) else ("", "")


def _plain(name: str) -> str:
    """It can then be neither an option nor code, even for a .cmd file or a careless script."""
    return re.sub(r"[^\w.-]+", " ", name)[:60].strip(" -") or "a project"
