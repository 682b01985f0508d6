"""`bench recall`: where a search's time goes, on the user's own providers and memories."""

import time
from collections import defaultdict
from collections.abc import Awaitable
from typing import Annotated, TypeVar

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import UserPromptSubmit
from claude_hooks.daemon.memory.backends.fanout import Fanout
from claude_hooks.daemon.memory.recall import hyde as widening
from claude_hooks.daemon.memory.search.search import LOCAL
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.scope import Place
from claude_hooks.daemon.workspace.projects import GLOBAL
from claude_hooks.providers.lazy_numpy import np
from claude_hooks.providers.memory.records import Filter
from claude_hooks.providers.memory.text import plain

T = TypeVar("T")

_WORDS, _CANDIDATES = 15, 12
_STAND_IN = "why does the nightly export time out on large accounts since the last deployment"


async def recall(
    runtime: Runtime,
    caller: Caller,
    *,
    n: Annotated[int, Meta(ge=1, le=10_000, description="How many searches.")] = 100,
    hyde: Annotated[bool, Meta(description="Time HyDE too, which calls its model.")] = False,
    place: Place,
) -> Report:
    """Time each stage of recall, with the openings of stored memories as prompts."""
    if hyde and not widening.models_of(runtime):
        raise UserError("HyDE is off or has no model; see `claude-hooks config show`")
    memories, fanout = runtime.service(Memories), runtime.service(Fanout)
    wanted = Filter(tuple(dict.fromkeys([await place.key(runtime, caller), GLOBAL])))
    texts = [
        " ".join(plain(m.text).split()[:_WORDS]) for m in await memories.store.newest(wanted, n)
    ]
    texts = texts or [_STAND_IN]
    model = await memories.vectors.ready()
    await fanout.search(await memories.ask_patiently(_STAND_IN), wanted, _CANDIDATES, 0, None)
    times: dict[str, list[float]] = defaultdict(list)
    failures: dict[str, int] = defaultdict(int)

    async def timed(stage: str, work: Awaitable[T], began: float | None = None) -> T:
        began = began or time.perf_counter()
        result = await work
        milliseconds = 1000 * (time.perf_counter() - began)
        times[stage] += [] if result is None else [milliseconds]
        failures[stage] += result is None
        return result

    for number in range(n):
        text = f"{texts[number % len(texts)]} {2 * number}"  # a known text's vector is kept
        began, question = time.perf_counter(), await memories.ask_patiently(text)
        if model:
            await timed("embed", question.awaited_direction(), began)
        results = await timed(LOCAL, memories.search(question, wanted, _CANDIDATES))
        for link in fanout.searched():
            await timed(link.name, fanout.ask(link, question, wanted, _CANDIDATES, None))
        if hyde:
            call = Call(UserPromptSubmit(), time.time(), "", "", True, 0, {})
            await timed("hyde", widening.widen(runtime, call, question, results))
        text = f"{texts[number % len(texts)]} {2 * number + 1}"
        began, until = time.perf_counter(), time.monotonic() + UserPromptSubmit.deadlines.daemon
        await timed(
            "total", fanout.search(memories.ask(text), wanted, _CANDIDATES, 0, until), began
        )
        await caller.progress("Searching", number + 1, n)
    rows = {stage: _row(values, failures[stage]) for stage, values in times.items()}
    lines = [f"{'Stage':<12}{'p50 ms':>9}{'p90 ms':>9}{'p99 ms':>9}{'No answer':>11}"]
    for stage, row in rows.items():
        figures = "".join(f"{'-' if row[p] is None else row[p]:>9}" for p in ("p50", "p90", "p99"))
        lines.append(f"{stage:<12}{figures}{row['failed']:>11}")
    lines.append(
        "The total has the stages overlap, as in a hook, and leaves out HyDE and the shim."
    )
    return Report({"searches": n, "stages": rows}, "\n".join(lines))


def _row(values: list[float], failed: int) -> dict[str, float | None]:
    figures = {
        p: round(float(np.percentile(values, p)), 1) if values else None for p in (50, 90, 99)
    }
    return {f"p{p}": figure for p, figure in figures.items()} | {"failed": failed}
