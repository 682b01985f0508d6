"""`memory import` and `memory export`, both streamed as JSON Lines."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from ....client.errors import UserError
from ....providers.memory.records import Filter, Memory
from ....providers.memory.vectors import Matrix
from ...core.commands import Caller, Report
from ...core.log import log
from ...core.runtime import Runtime
from ...services.memory.memories import Memories
from ...services.projects import GLOBAL, Projects
from .import_rows import Lines, parse_row
from .scope import Scope
from .session import counted

_PAGE = 200
_COMPACT_AFTER = 1000
_FAULTS_NAMED = 100


async def export(
    runtime: Runtime,
    caller: Caller,
    *,
    vectors: Annotated[bool, Meta(description="Include vectors, to spare re-embedding.")] = False,
    scope: Scope,
) -> Report:
    """Print memories as JSON Lines."""
    store = runtime.service(Memories).store
    async for page in store.pages(Filter(await scope.keys(runtime, caller)), _PAGE):
        matrices = await store.vectors_of(list(page)) if vectors else {}
        for row, memory in page.items():
            fields = msgspec.to_builtins(memory)
            if (matrix := matrices.get(row)) is not None:
                first, *more = matrix.astype(float).round(7).tolist()
                fields |= {"embedder": store.embedder, "embedding": first}
                fields |= {"more_embeddings": more} if more else {}
            await caller.print(msgspec.json.encode(fields).decode())
    return Report(None)


async def import_file(
    runtime: Runtime,
    caller: Caller,
    file: Annotated[str, Meta(description='JSON Lines, each with a "text"; - for stdin.')],
    *,
    scope: Scope,
) -> Report:
    """Load memories. A row keeps the project that it names, unless an option chooses one."""
    await runtime.service(Memories).ready()
    forced = bool(scope.project or scope.global_)
    importer, lines = _Importer(runtime, await scope.key(runtime, caller), forced), Lines()
    async for chunk in caller.read(file):
        await importer.load(lines.feed(chunk))
        await caller.progress("Importing", importer.outcomes.total())
    await importer.load(lines.feed(b""))
    if importer.outcomes["added"] > _COMPACT_AFTER:
        await runtime.service(Memories).store.write(lambda writer: writer.indexer.compact())
    for fault in importer.faults:
        await caller.note(f"{file}, line {fault['line']}: {fault['error']}")
    return importer.report()


class _Importer:
    def __init__(self, runtime: Runtime, default_project: str, forced: bool) -> None:
        self.outcomes: Counter[str] = Counter()
        self.faults: list[dict[str, Any]] = []
        self._runtime = runtime
        self._memories = runtime.service(Memories)
        self._forced = forced
        self._keys = {"": default_project, GLOBAL: GLOBAL}
        self._projects: Counter[str] = Counter()

    async def load(self, lines: Iterable[tuple[int, str]]) -> None:
        batch = await asyncio.to_thread(self._parse, lines)
        for memory, _ in batch:
            named = "" if self._forced else memory.project
            if named not in self._keys:
                await self._runtime.service(Projects).note([named])
                self._keys[named] = (await self._memories.project_named(named)).key
            memory.project = self._keys[named]
        for start in range(0, len(batch), 1000):
            await self._runtime.jobs.give_way()
            part = batch[start : start + 1000]
            stored = await self._memories.put(part, update=False)
            self.outcomes.update(one.outcome for one in stored)
            pairs = zip(part, stored, strict=True)
            self._projects.update(m.project for (m, _), one in pairs if one.outcome == "added")

    def report(self) -> Report:
        added, known, skipped = (self.outcomes[name] for name in ("added", "known", "skipped"))
        log.info("store %d imported, %d known, %d skipped", added, known, skipped)
        places = list(self._projects)
        where = f" into {places[0] if len(places) == 1 else f'{len(places)} projects'}"
        text = f"Imported {counted(added)}{where if places else ''}."
        text += f" {known:,} already stored." if known else ""
        text += f" {skipped:,} unreadable and skipped." if skipped else ""
        data = {"imported": added, "known": known, "skipped": skipped, "errors": self.faults}
        return Report(data | {"projects": dict(self._projects)}, text, 1 if skipped else 0)

    def _parse(self, lines: Iterable[tuple[int, str]]) -> list[tuple[Memory, Matrix | None]]:
        store, batch = self._memories.store, []
        for number, line in lines:
            try:
                batch.append(parse_row(line, store.embedder, store.dimensions))
            except UserError as error:
                self.outcomes["skipped"] += 1
                if len(self.faults) < _FAULTS_NAMED:
                    self.faults.append({"line": number, "error": str(error)})
        return batch
