"""What each session knows of each file's diagnostics, and so what is news to it."""

import time
from collections.abc import Callable, Collection, Hashable
from pathlib import Path

from msgspec import Struct, field

from claude_hooks.daemon.code.diagnostics import Diagnostic, introduced, items_of, report
from claude_hooks.daemon.code.lsp import LspConfig
from claude_hooks.daemon.code.lsp.engine import Site
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.framing import counted
from claude_hooks.daemon.core.merge import Reply
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event

_WATCHED_SECONDS = 900
_MOST_SESSIONS, _MOST_TOUCHED = 256, 32


class DiagnosticsTracker(Struct):
    site: Site
    current: Callable[[], list[Diagnostic] | None]  # None while it is being worked out
    known: list[Diagnostic] | None  # None if there is nothing to compare with
    since: float = field(default_factory=time.monotonic)
    told: list[Diagnostic] = []  # and not mended since
    hidden: list[Diagnostic] = []  # old, and perhaps behind a new error

    def news_in(self, now: list[Diagnostic]) -> list[Diagnostic]:
        return introduced([*(self.known or ()), *self.hidden], now)

    def settle(self, now: list[Diagnostic], told: list[Diagnostic]) -> None:
        """A checker that meets an error often says no more, and then says it all again."""
        old = introduced(self.told, [*(self.known or ()), *self.hidden])
        ours = [*self.told, *(one for one in told if one in now)]
        others = set(introduced(ours, now))
        self.told = [one for one in now if one not in others]
        is_broken = any(one.severity == "error" for one in self.told)
        self.known, self.hidden = now, introduced(now, old) if is_broken else []


class Watches:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._by_session: Recent[tuple[str, str], dict[Hashable, DiagnosticsTracker]] = Recent(
            _MOST_SESSIONS
        )
        self._touched: Recent[tuple[str, str], dict[Path, None]] = Recent(_MOST_SESSIONS)

    def touch(self, event: Event, path: Path) -> Collection[Path]:
        """Returns the files that the session has read or edited last."""
        self.of(event)
        holder = event.session_id, event.agent_id
        recent = [one for one in self._touched.get(holder, ()) if one != path][-_MOST_TOUCHED:]
        self._touched[holder] = dict.fromkeys([*recent, path])
        return self._touched[holder]

    def of(self, event: Event) -> dict[Hashable, DiagnosticsTracker]:
        holder = event.session_id, event.agent_id
        watches = self._by_session.renewed(holder, {})
        for key in [
            k for k, one in watches.items() if one.since < time.monotonic() - _WATCHED_SECONDS
        ]:
            del watches[key]
        return watches

    def drop(self, site: Site) -> None:
        for watches in self._by_session.values():
            for key in [key for key, one in watches.items() if one.site is site]:
                del watches[key]

    def news(self, call: Call[Event]) -> Reply | None:
        config, watches = self._runtime.config[LspConfig], self.of(call.event).values()
        ready = [(watch, now) for watch in watches if (now := watch.current()) is not None]
        # A compiler mostly repeats the language server, so each line has one source.
        sources = {(one.file, one.line): one.source for watch in watches for one in watch.told}
        notes: dict[Diagnostic, str] = {}
        for watch, now in ready:
            for one in watch.news_in(now):
                note = _note(watch, one, call.event.session_id)
                is_wanted = note is not None and one.severity in ("error", config.severity)
                if is_wanted and sources.setdefault((one.file, one.line), one.source) == one.source:
                    notes[one] = note or ""
        told = sorted(notes, key=lambda one: one.severity)

        def settle() -> None:
            for watch, now in ready:
                watch.settle(now, told)

        async def on_delivered(_: set[str]) -> None:
            settle()

        if not told:
            settle()
            return None
        heading = f"The latest changes brought {counted(len(told), 'finding')}."
        section = report(heading, items_of(told, call.cwd, notes), config.max_diagnostics)
        return Reply([section], on_delivered=on_delivered)


def owner_of(site: Site, path: Path) -> str:
    """The session that edited it last, for a while."""
    session, when = site.editors.get(path, ("", 0.0))
    is_recent = time.monotonic() - when < site.settings.session_locks.debounce_seconds
    return session if is_recent else ""


def _note(watch: DiagnosticsTracker, found: Diagnostic, session: str) -> str | None:
    """None for a finding that is not this session's business."""
    path = Path(found.file)
    editor = watch.site.editors.get(path, ("", 0))[0]
    if editor not in ("", session):
        return " (in another session's version of the file)" if owner_of(watch.site, path) else None
    if watch.site.last_editor != session:
        return " (after another session's edit)"
    if watch.known is None and not editor:
        return " (perhaps there before)" if found.severity == "error" else None
    return ""
