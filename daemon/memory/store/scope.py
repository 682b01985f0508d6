"""The options that say which memories a command acts on."""

import os
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.repository import find_repository
from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.config import days_ago
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.short_ids import whole_session
from claude_hooks.daemon.memory.store.team_files import TeamFiles
from claude_hooks.daemon.memory.text.file_names import relative
from claude_hooks.daemon.workspace.projects import GLOBAL, Project, Projects
from claude_hooks.providers.memory import browsing, rows
from claude_hooks.providers.memory.records import Filter, Kind, Verdict

Page = Annotated[int, Meta(ge=1, le=10**6, title="N", description="Which page to show.")]


class Place(msgspec.Struct, frozen=True):
    project: Annotated[
        str | None, Meta(title="DIR", description="Another project, by its folder or key.")
    ] = None
    global_: Annotated[bool, Meta(description="The memories that every project shares.")] = False

    async def key(self, runtime: Runtime, caller: Caller) -> str:
        if self.global_ and self.project:
            raise UserError("give --project or --global, not both")
        return GLOBAL if self.global_ else (await self.here(runtime, caller)).key

    async def here(self, runtime: Runtime, caller: Caller) -> Project:
        if self.project and not caller.path(self.project).is_dir():
            key = (await runtime.service(Projects).meant_by(caller, self.project)).key
            return await runtime.service(Memories).project_named(key)
        folder = caller.folder(self.project)
        project = await runtime.service(Memories).project(
            folder, folder, caller.env, registers=not caller.only_reads
        )
        await runtime.service(TeamFiles).catch_up(project)
        return project


class Scope(Place, frozen=True):
    all: Annotated[bool, Meta(description="Every project.")] = False

    async def keys(self, runtime: Runtime, caller: Caller) -> tuple[str, ...] | None:
        if not self.all:
            return (await self.key(runtime, caller),)
        if self.global_ or self.project:
            raise UserError("--all goes with neither --project nor --global")
        await runtime.service(Memories).gather_all()
        return None

    async def keys_with_former(self, runtime: Runtime, caller: Caller) -> list[str] | None:
        """For records that keep the key which their project had at the time."""
        if (keys := await self.keys(runtime, caller)) is None:
            return None
        return [*keys, *(await runtime.service(Projects).named(keys[0])).aliases]

    async def keys_to_search(self, runtime: Runtime, caller: Caller) -> tuple[str, ...] | None:
        """As recall does, a project's search takes in the global and inner memories."""
        if self.all or self.global_:
            return await self.keys(runtime, caller)
        return (await self.here(runtime, caller)).recalled_keys


class Period(msgspec.Struct, frozen=True):
    days: Annotated[float, Meta(ge=0, le=1e6, title="N", description="Only the last N days.")] = 0
    since: Annotated[
        str, Meta(title="DATE", description="From this day: 2027-03-31, today or yesterday.")
    ] = ""
    until: Annotated[str, Meta(title="DATE", description="Up to and including this day.")] = ""

    def span(self) -> tuple[float | None, float | None]:
        """Its start and its end, where it has them."""
        if self.days and self.since:
            raise UserError("give --days or --since, not both")
        start = _day_named(self.since, "since")[0] if self.since else days_ago(self.days)
        end = _day_named(self.until, "until")[1] if self.until else None
        if start is not None and end is not None and end <= start:
            raise UserError(f"the period ends before it begins, with --until {self.until}")
        return start, end


class Narrowing(Period, frozen=True):
    kind: Annotated[
        list[Kind],
        Meta(description="Only this kind, or several if repeated. Rules are preferences."),
    ] = []
    tag: Annotated[
        list[str], Meta(description="Only with this tag; repeat it for all of several.")
    ] = []
    session: Annotated[
        str, Meta(title="ID", description="Only from this session. Its start will do.")
    ] = ""
    file: Annotated[str, Meta(title="PATH", description="Only about this file or folder.")] = ""
    pinned: Annotated[bool, Meta(description="Only pinned ones.")] = False
    marked: Annotated[Verdict | None, Meta(description="Only those marked so.")] = None

    async def of(
        self, runtime: Runtime, caller: Caller, projects: tuple[str, ...] | None
    ) -> Filter:
        store, (start, end) = runtime.service(Memories).store, self.span()
        wanted = Filter(
            projects,
            tuple(self.kind),
            tuple(self.tag),
            since=start,
            before=end,
            session=await whole_session(runtime, self.session) if self.session else None,
            pinned=self.pinned,
        )
        if self.marked:
            found = await store.anchored([rows.mark_anchor(self.marked)], projects)
            wanted = replace(wanted, among=frozenset(one.id for one in found))
        if self.file:
            about = await store.writer.run(browsing.ids_about, wanted, _names_of(caller, self.file))
            wanted = replace(wanted, among=about)
        return wanted


def _day_named(given: str, option: str) -> tuple[float, float]:
    """Its start and its end, in local time. With a time of day, both are that moment."""
    word, today = given.strip().lower(), date.today()
    named = {"today": today, "yesterday": today - timedelta(days=1)}
    try:
        if ":" in word:
            return (moment := datetime.fromisoformat(word.upper()).timestamp()), moment
        day = datetime.combine(named.get(word) or date.fromisoformat(word), time())
        return day.timestamp(), (day + timedelta(days=1)).timestamp()
    except (ValueError, OverflowError, OSError):
        raise UserError(
            f"--{option} takes a date such as {today}, or today or yesterday, not {given}"
        ) from None


def _names_of(caller: Caller, given: str) -> list[str]:
    """Stored paths are relative to their repository, and the user may be anywhere in it."""
    path = os.path.normpath(caller.path(given))
    repository = find_repository(caller.cwd)
    from_top = relative(path, str(repository.top) if repository else caller.cwd)
    if from_top != path and os.path.lexists(path):
        return [from_top]
    return [name.strip("/") for name in (from_top, Path(os.path.normpath(given)).as_posix())]
