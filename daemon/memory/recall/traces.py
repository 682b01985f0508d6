"""`claude-hooks why`: what the last searches found, and what became of each candidate.

Traces hold prompts, so they stay in the daemon's memory and are never written anywhere.
"""

from collections import deque
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from claude_hooks.client.common.redact import redact_within
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.fanout import Fanout
from claude_hooks.daemon.memory.search.search import LOCAL
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.scope import Scope
from claude_hooks.daemon.memory.text.gists import gist
from claude_hooks.providers.memory.records import now

KEPT = "given"
UNCONFIRMED = "chosen, but the hook did not deliver it"
PROMPT_CHARS = 4000
_MOST_TRACES = 50
_SHOWN_CHARS = 100


class Candidate(msgspec.Struct):
    id: str
    verdict: str
    score: float | None = None  # all four are None for one that was found by a file's name
    cosine: float | None = None
    keywords: float | None = None
    evidence: float | None = None  # the chance that it helps
    stale: str | None = None
    tokens: int = 0
    backends: tuple[str, ...] = (LOCAL,)  # that found it


class Trace(msgspec.Struct, kw_only=True):
    time: datetime = msgspec.field(default_factory=now)
    occasion: str
    session: str
    agent: str = ""
    project: str
    prompt: str  # not redacted until it is shown
    evidence_needed: float | None = None
    candidates: list[Candidate]
    milliseconds: float
    passed_over: str = ""  # why nothing was searched for
    hyde: bool = False  # whether a hypothetical answer widened the search
    tokens: int = 0


class Traces:
    def __init__(self, _: object) -> None:
        self.recent: deque[Trace] = deque(maxlen=_MOST_TRACES)

    def add(self, trace: Trace) -> None:
        self.recent.append(trace)

    def drop(self, unwanted: Callable[[Trace], bool]) -> None:
        self.recent = deque((one for one in self.recent if not unwanted(one)), _MOST_TRACES)


def estimated_tokens(text: str) -> int:
    return -(-len(text.encode()) // 4)


async def why(
    runtime: Runtime,
    caller: Caller,
    *,
    n: Annotated[int, Meta(ge=1, le=_MOST_TRACES, description="How many prompts to show.")] = 3,
    session: Annotated[str, Meta(title="ID", description="Only this session's.")] = "",
    scope: Scope,
) -> Report:
    """Show what the last prompts were given, and why each candidate was kept or dropped."""
    projects = await scope.keys(runtime, caller)
    traces = [
        trace
        for trace in reversed(runtime.service(Traces).recent)
        if (
            trace.session.startswith(session)
            if session
            else not projects or trace.project in projects
        )
    ]
    shown = [await _described(runtime, trace) for trace in traces[:n]]
    nothing = "No prompt has been seen here since the daemon started; --all covers every project."
    return Report(shown, "\n\n".join(map(_text, shown)) or nothing)


async def _described(runtime: Runtime, trace: Trace) -> dict[str, Any]:
    found = await runtime.service(Memories).store.get([one.id for one in trace.candidates])
    found += filter(None, (runtime.service(Fanout).seen.get(one.id) for one in trace.candidates))
    gists = {memory.id: gist(memory, _SHOWN_CHARS) for memory in found}
    prompt = redact_within(trace.prompt, PROMPT_CHARS)
    candidates = [
        msgspec.structs.asdict(one)
        | {"kept": one.verdict.startswith(KEPT), "text": gists.get(one.id, "(no longer stored)")}
        for one in trace.candidates
    ]
    shown = {"prompt": " ".join(prompt.split())[: 2 * _SHOWN_CHARS], "candidates": candidates}
    return msgspec.structs.asdict(trace) | shown


def _text(trace: dict[str, Any]) -> str:
    candidates = trace["candidates"]
    given = sum(one["kept"] for one in candidates)
    lines = [
        f"{trace['time'].astimezone():%Y-%m-%d %H:%M:%S}  {trace['occasion']}: {trace['prompt']}",
        f"  {given} of {len(candidates)} candidates given, about {trace['tokens']} tokens,"
        f" in {trace['milliseconds']:.0f} ms. Session {trace['session']}"
        + (f", subagent {trace['agent']}" if trace["agent"] else "")
        + (". Widened by HyDE" if trace["hyde"] else ""),
    ]
    if trace["passed_over"]:
        lines.append(f"  Nothing was searched for: {trace['passed_over']}.")
    if candidates and trace["evidence_needed"] is not None:
        lines.append(f"  score  cosine  keywords  evidence (needs {trace['evidence_needed']:.2f})")
    for one in candidates:
        figures = "  ".join(
            f"{'-' if one[name] is None else f'{one[name]:.2f}':>{len(name)}}"
            for name in ("score", "cosine", "keywords", "evidence")
        )
        stale = f", possibly stale since {one['stale']}" if one["stale"] else ""
        if one["backends"] != (LOCAL,):
            stale += f" (found by {', '.join(one['backends'])})"
        lines.append(f"  {figures}  {one['verdict']}{stale}\n      [{one['id']}] {one['text']}")
    return "\n".join(lines)
