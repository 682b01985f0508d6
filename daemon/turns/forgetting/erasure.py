"""Planning an erasure over every store, carrying it out, and keeping other work out of its way."""

import asyncio
from collections.abc import AsyncIterator, Callable, Hashable, Sequence
from contextlib import asynccontextmanager
from weakref import WeakSet

from claude_hooks.daemon.core.breaker import cause_of
from claude_hooks.daemon.core.feature_set import FeatureSet
from claude_hooks.daemon.core.kept_text import Hint, Piece, RemainingCopy, Store
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.turns.forgetting.selection import Selection, taken_along
from claude_hooks.daemon.workspace.projects import Projects
from claude_hooks.providers.memory.terms import drop_cached_words


class ErasurePlan:
    """What an erasure will remove. The preview prints the same."""

    def __init__(self, selection: Selection, stores: Sequence[Store]) -> None:
        self.selection = selection  # its names grow until they take nothing more along
        self.chosen: list[tuple[Store, dict[Hashable, Piece]]] = [(one, {}) for one in stores]
        self.unread: list[RemainingCopy] = []  # stores that could not be searched

    def pieces(self) -> list[tuple[Store, Piece]]:
        return [(store, piece) for store, chosen in self.chosen for piece in chosen.values()]


async def every_store(runtime: Runtime) -> list[Store]:
    """Of every feature, whether it is on or off."""
    features = FeatureSet.of(runtime).declared
    return await asyncio.to_thread(lambda: [one for f in features for one in f.load().stores])


async def make_plan(runtime: Runtime, selection: Selection, stores: Sequence[Store]) -> ErasurePlan:
    """What the selection means in these stores, and all that was made from that."""
    plan, followed = ErasurePlan(selection, stores), frozenset[str]()
    if criteria := selection.search:
        await choose(runtime, plan, _meant_by(selection), Hint(criteria.projects, criteria.session))
    while True:
        names = selection.names.union(*(taken_along(piece) for _, piece in plan.pieces()))
        if not (new := names - followed):
            plan.selection = Selection(selection.search, names)
            return plan
        await choose(runtime, plan, _meant_by(Selection(names=new)), Hint(names=new))
        followed = names


async def carry_out(runtime: Runtime, plan: ErasurePlan) -> list[RemainingCopy]:
    """Returns the copies that remain. One store's failure stops no other."""
    copies = list(plan.unread)
    for watch in runtime.service(Erasures).watches:
        watch.selections.append(plan.selection)
    for store, chosen in plan.chosen:
        try:
            copies += await store.remove(runtime, list(chosen.values()))
        except Exception as error:  # a boundary
            copies.append(failure(store, "erasing there", error))
    return list(dict.fromkeys(copies))


async def erase_derived(runtime: Runtime, selection: Selection) -> None:
    """What other features have made of turns that memory takes back. It lays no tombstone."""
    others = [parts for _, parts in FeatureSet.of(runtime).active() if parts.stores_are_derived]
    stores = [store for parts in others for store in parts.stores]
    await carry_out(runtime, await make_plan(runtime, selection, stores))


def _meant_by(selection: Selection) -> Callable[[Store, Piece], bool]:
    return lambda _, piece: selection.means(piece)


async def choose(
    runtime: Runtime, plan: ErasurePlan, means: Callable[[Store, Piece], bool], hint: Hint
) -> None:
    """Adds to the plan the pieces that are meant."""
    project_at = await runtime.service(Projects).locator()
    project_of: dict[str | None, str] = {}  # by session; the stores of turns come first

    def meant(store: Store, page: list[Piece]) -> list[Piece]:
        for piece in page:
            if not piece.project and piece.folder:
                piece.project = project_at(piece.folder)
            if not piece.project:
                piece.project = project_of.get(piece.session, "")
            elif piece.session:
                project_of.setdefault(piece.session, piece.project)
        return [piece for piece in page if means(store, piece)]

    for store, chosen in plan.chosen:
        if any(copy.where == store.label for copy in plan.unread):
            continue
        try:
            async for page in store.pieces(runtime, hint):
                for piece in await asyncio.to_thread(meant, store, page) if page else ():
                    chosen.setdefault(piece.key, piece)
        except Exception as error:  # a boundary: the other stores are still searched
            plan.unread.append(failure(store, "searching there", error))


def failure(store: Store, doing: str, error: Exception) -> RemainingCopy:
    log.error("%s: %s failed", store.label, doing, exc_info=error)
    return RemainingCopy(
        store.label, f"{doing} failed ({cause_of(error)}); mend that and run this again"
    )


class ErasureWatch:
    """Tells long work what has been forgotten since it began. Ask while holding the lock."""

    def __init__(self) -> None:
        self.selections: list[Selection] = []

    def has_forgotten(self, piece: Piece) -> bool:
        return any(selection.means(piece) for selection in self.selections)


class Erasures:
    """Keeps work in flight from writing back what is being forgotten.

    A short job needs to do nothing, since none runs during an erasure. Other work holds `lock` from
    reading kept text to writing what it makes of it. If that would take long, it begins a `watch`
    before it reads, and asks that under the lock before it writes.
    """

    def __init__(self, runtime: Runtime) -> None:
        self.lock = asyncio.Lock()
        self.recording = asyncio.Lock()  # the turn log's own, whose listeners may take the other
        self.watches: WeakSet[ErasureWatch] = (
            WeakSet()
        )  # so a query is kept no longer than it is needed
        self._runtime = runtime

    def watch(self) -> ErasureWatch:
        self.watches.add(watch := ErasureWatch())
        return watch

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        """For the planning and the erasure together."""
        jobs = [job for _, parts in FeatureSet.of(self._runtime).active() for job in parts.jobs]
        # Capture is declared first and so stops last: other jobs wait for it.
        kinds = [job.kind for job in reversed(jobs) if not job.long]
        async with self._runtime.jobs.paused(kinds), self.recording, self.lock:
            yield
        drop_cached_words()
