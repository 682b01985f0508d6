"""`memory import` and `memory export`, both streamed as JSON Lines."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.processes.worker import Worker
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.commands.import_rows import (
    MOST_LEFT_OUT,
    Parsed,
    lines_in,
    parse_lines,
)
from claude_hooks.daemon.memory.commands.markdown_export import export_markdown
from claude_hooks.daemon.memory.rules import attendance
from claude_hooks.daemon.memory.store.authors import Authors, Identity
from claude_hooks.daemon.memory.store.bulk_load import Loader
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.scope import Narrowing, Scope
from claude_hooks.daemon.memory.text.gists import title_of
from claude_hooks.daemon.memory.text.presentation import counted
from claude_hooks.providers.errors import UnreachableError
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.terms import drop_cached_words

_PAGE = 200
_FAULTS_NAMED, _AUTHORS_NAMED = 100, 5
_PARSED_AHEAD = 2  # batches
_QUICKER_THAN_A_WORKER = 400  # lines, which are parsed before that process would have started


async def export(
    runtime: Runtime,
    caller: Caller,
    *,
    vectors: Annotated[bool, Meta(description="Include vectors, to spare re-embedding.")] = False,
    markdown: Annotated[bool, Meta(description="Write Markdown, for people to read.")] = False,
    to: Annotated[
        str | None, Meta(title="DIR", description="With --markdown: one note for each, in DIR.")
    ] = None,
    narrowing: Narrowing,
    scope: Scope,
) -> Report:
    """Print memories as JSON Lines, or as Markdown, each with its author."""
    if (vectors and markdown) or (to and not markdown):
        raise UserError("--to goes with --markdown, and --vectors without it")
    store = runtime.service(Memories).store
    wanted = await narrowing.of(runtime, caller, await scope.keys(runtime, caller))
    pages = _leaving(store.pages(wanted, _PAGE), await runtime.service(Authors).user(caller.cwd))
    await store.set_setting("exported", time.strftime("%Y-%m-%d"))  # for `forget` to mention
    if markdown:
        return await export_markdown(caller, pages, to)
    async for page in pages:
        matrices = await store.vectors_of(list(page)) if vectors else {}
        for row, memory in page.items():
            fields = msgspec.to_builtins(memory)
            fields |= {"title": title_of(memory), "sources": memory.turns()}
            if (matrix := matrices.get(row)) is not None:
                first, *more = matrix.astype(float).round(7).tolist()
                fields |= {"embedder": store.embedder, "embedding": first}
                fields |= {"more_embeddings": more} if more else {}
            await caller.print(msgspec.json.encode(fields).decode())
    return Report(None)


async def _leaving(
    pages: AsyncIterator[dict[int, Memory]], user: Identity
) -> AsyncIterator[dict[int, Memory]]:
    """Without the entries of a repository's file, which would outlast their removal from it."""
    async for page in pages:
        yield {row: user.leaving(one) for row, one in page.items() if not one.is_followed}


async def import_file(
    runtime: Runtime,
    caller: Caller,
    file: Annotated[str, Meta(description='JSON Lines, each with a "text"; - for stdin.')],
    *,
    including_forgotten: Annotated[
        bool, Meta(description="Load rows that were forgotten too, and lift their tombstones.")
    ] = False,
    scope: Scope,
) -> Report:
    """Load memories. A row keeps the project that it names, unless an option chooses one."""
    memories, loader = runtime.service(Memories), Loader(runtime, revive=including_forgotten)
    await memories.vectors.ready()
    forced = bool(scope.project or scope.global_)
    project, parser = await scope.key(runtime, caller), _Parser(runtime)
    user, others = await runtime.service(Authors).user(caller.cwd), set[str]()
    async with (
        attendance.command(runtime, caller, is_on_rules=False),
        aclosing(parser.batches(caller.read(file))) as batches,
    ):
        async for batch in batches:
            batch.rows = [(user.arriving(memory), matrix) for memory, matrix in batch.rows]
            others.update(memory.author for memory, _ in batch.rows if memory.author)
            for memory, _ in batch.rows:
                memory.project = project if forced else memory.project or project
            attendance.admit(caller, (memory for memory, _ in batch.rows))
            await loader.load(batch.rows, batch.terms_by_text)
            await caller.progress("Importing", loader.outcomes.total())
    await loader.finish()
    for fault in parser.faults:
        await caller.note(f"{file}, line {fault['line']}: {fault['error']}")
    if parser.left_out:
        names = ", ".join(sorted(parser.left_out))
        await caller.note(f'These fields were left out; move them into "metadata": {names}')
    if others:
        names = ", ".join(sorted(others)[:_AUTHORS_NAMED])
        await caller.note(
            f"Memories by others, such as {names}, are shown as theirs. If one of those is you,"
            " add the name to memory.other_names in the config."
        )
    return _report(loader, parser)


class _Parser:
    def __init__(self, runtime: Runtime) -> None:
        self.skipped = 0
        self.faults: list[dict[str, Any]] = []
        self.left_out: set[str] = set()  # fields
        self._runtime, self._store = runtime, runtime.service(Memories).store

    async def batches(self, chunks: AsyncIterator[bytes]) -> AsyncGenerator[Parsed, None]:
        """While one is being stored, the worker process parses, redacts and cuts the next."""
        ahead: deque[asyncio.Task[Parsed]] = deque()
        worker, has_worked = self._runtime.service(Worker), False
        try:
            async for lines in lines_in(chunks):
                is_long = len(lines) > _QUICKER_THAN_A_WORKER
                has_worked |= is_long
                run = worker.call if is_long else asyncio.to_thread
                space = self._store.embedder, self._store.dimensions
                ahead.append(asyncio.create_task(run(parse_lines, lines, *space)))
                while len(ahead) > (_PARSED_AHEAD if is_long else 0):
                    yield self._taken(await ahead.popleft())
            while ahead:
                yield self._taken(await ahead.popleft())
        except UnreachableError as error:
            raise UserError(f"{error}; import the file again to go on") from None
        finally:
            for task in ahead:
                task.cancel()
            if has_worked:  # `forget` does not reach that process
                self._runtime.spawn(worker.call(drop_cached_words))

    def _taken(self, parsed: Parsed) -> Parsed:
        self.skipped += len(parsed.faults)
        named = parsed.faults[: _FAULTS_NAMED - len(self.faults)]
        self.faults += [{"line": number, "error": error} for number, error in named]
        self.left_out.update(sorted(parsed.left_out)[: MOST_LEFT_OUT - len(self.left_out)])
        if parsed.embedder != self._store.embedder:  # another has taken over meanwhile
            parsed.rows = [(memory, None) for memory, _ in parsed.rows]
        return parsed


def _report(loader: Loader, parser: _Parser) -> Report:
    added, known, forgotten = (loader.outcomes[name] for name in ("added", "known", "forgotten"))
    log.info("store %d imported, %d known, %d skipped", added, known, parser.skipped)
    places = list(loader.projects)
    where = f" into {places[0] if len(places) == 1 else f'{len(places)} projects'}"
    text = f"Imported {counted(added)}{where if places else ''}."
    text += f" {known:,} already stored." if known else ""
    text += (
        f" {forgotten:,} forgotten and left out (see --including-forgotten)." if forgotten else ""
    )
    if differing := loader.differing:
        text += f" {len(differing):,} left out, whose turn is stored in other words;"
        text += f" use `memory edit` on {' '.join(differing[:_FAULTS_NAMED])}."
    text += f" {parser.skipped:,} unreadable and skipped." if parser.skipped else ""
    data = {"imported": added, "known": known, "forgotten": forgotten, "skipped": parser.skipped}
    details: dict[str, Any] = {"errors": parser.faults, "projects": dict(loader.projects)}
    details |= {"differing": differing}
    return Report(data | details, text, 1 if parser.skipped else 0)
