"""Which parts may handle an event, by the opt-out markers."""

from claude_hooks.client.common import optout
from claude_hooks.daemon.core.config import General
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.merge import Reply
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving import views
from claude_hooks.daemon.hosts.events import (
    Event,
    PreToolUse,
    SessionEnd,
    SessionStart,
    UserPromptSubmit,
)

_MOST_SESSIONS = 256


class Markers:
    """A turn that began under a marker stays under it, even if the turn itself deletes it."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._begun_under: Recent[str, tuple[str, frozenset[str]]] = Recent(_MOST_SESSIONS)
        self._told: Recent[str, bool] = Recent(_MOST_SESSIONS)

    def notice(self, call: Call[Event]) -> Reply:
        """For a session whose files the daemon cannot see, once."""
        session = call.event.session_id
        self._runtime.problems.report("elsewhere", views.UNSEEN_SESSION, views.FIX, incident=True)
        if session in self._told or not isinstance(call.event, SessionStart | UserPromptSubmit):
            return Reply()

        async def mark_told(_: set[str]) -> None:
            self._told[session] = True

        notice = f"claude-hooks: {views.UNSEEN}. Fix: {views.FIX}."
        return Reply(notice=notice, on_delivered=mark_told)

    def kept(self, call: Call[Event]) -> optout.Kept:
        """The model chooses where a call runs, so only the start folder can turn its guards off."""
        kept = self._by_markers(call)
        if kept is None or "guards" in kept or not isinstance(call.event, PreToolUse):
            return kept
        name = self._runtime.config[General].disable_marker_filename
        is_guarded = optout.allows(optout.kept_in(call.start_folder, name), "guards")
        return kept | {"guards"} if is_guarded or call.start_is_lost else kept

    def only_judges(self, call: Call[Event]) -> bool:
        """Whether the guards run against a marker's word, so that nothing may be kept of it."""
        return call.kept is not None and not optout.allows(self._by_markers(call), "guards")

    def _by_markers(self, call: Call[Event]) -> optout.Kept:
        event, name = call.event, self._runtime.config[General].disable_marker_filename
        if call.elsewhere:  # no marker can be checked, and a guard keeps and gives nothing
            return frozenset({"guards"})
        kept = optout.kept_in_session(call.cwd, call.start_folder, name)
        prompt_id, earlier = self._begun_under.get(event.session_id, (None, frozenset()))
        if isinstance(event, UserPromptSubmit):
            self._begun_under.pop(event.session_id, None)
            if kept is not None:
                self._begun_under[event.session_id] = event.prompt_id, kept
        elif prompt_id == event.prompt_id != "" and not isinstance(
            event, SessionStart | SessionEnd
        ):
            return earlier if kept is None else earlier & kept
        return kept
