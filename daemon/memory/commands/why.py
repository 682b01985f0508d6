"""`claude-hooks why`: what Claude was given lately, and what became of each candidate."""

from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from claude_hooks.client.common.redact import mask_known, redact_within
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.framing import counted, one_line
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.fanout import Fanout
from claude_hooks.daemon.memory.recall.traces import SUBJECT_CHARS, Candidate, Search, Trace, Traces
from claude_hooks.daemon.memory.search.search import LOCAL
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.scope import Page, Scope
from claude_hooks.daemon.memory.text.gists import gist, title_of
from claude_hooks.daemon.memory.text.presentation import byline
from claude_hooks.daemon.turns.log import TurnLog
from claude_hooks.daemon.workspace.projects import Projects
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.tombstones import source_mark

Json = dict[str, Any]

_SHOWN_CHARS = 100
_FIGURES = ("score", "cosine", "keywords", "evidence")
_OF_PROMPTS = ("prompt", "subagent")


async def why(
    runtime: Runtime,
    caller: Caller,
    *,
    n: Annotated[int, Meta(ge=1, le=200, description="How many events to show.")] = 3,
    page: Page = 1,
    session: Annotated[str, Meta(title="ID", description="Only this session's.")] = "",
    others: Annotated[
        int, Meta(ge=0, title="N", description="How many of the candidates left out to show.")
    ] = 3,
    scope: Scope,
) -> Report:
    """Show what Claude was given at the last prompts, starts and tool calls, and why."""
    projects = None if session else await scope.keys_with_former(runtime, caller)
    traces = await runtime.service(Traces).latest(projects, session, n, (page - 1) * n)
    shown = [await _described(runtime, trace) for trace in traces]
    nothing = "Nothing is on record here; --all covers every project."
    return Report(shown, "\n\n".join(_text(one, others) for one in shown) or nothing)


async def _described(runtime: Runtime, trace: Trace) -> Json:
    search, projects = trace.search or Search(), runtime.service(Projects)
    searched = {one.id: one for one in search.candidates}
    candidates = [searched.pop(one, Candidate(one)) for one in trace.memories]
    candidates += searched.values()
    memories, heirs = await _memories(runtime, [one.id for one in candidates])
    project = (await projects.named(trace.project)).key
    return {
        "number": trace.number,
        "time": datetime.fromtimestamp(trace.time, UTC),
        "occasion": trace.occasion,
        "session": trace.session,
        "agent": trace.agent,
        "project": project,
        "prompt": one_line(await _subject(runtime, trace), 2 * _SHOWN_CHARS),
        "tokens": sum(trace.tokens.values()),
        "tokens_by_source": trace.tokens,
        "candidates": [
            _candidate(trace, one, memories.get(one.id)) | {"replaced_by": heirs.get(one.id)}
            for one in candidates
        ],
        "searched": bool(trace.search and not search.passed_over),
        "evidence_needed": search.evidence_needed,
        "milliseconds": search.milliseconds,
        "passed_over": search.passed_over,
        "hyde": search.hyde,
    }


async def _memories(runtime: Runtime, ids: list[str]) -> tuple[dict[str, Memory], dict[str, str]]:
    """And for each that is now in a history, the id of the memory that has it there."""
    found, heirs = dict(runtime.service(Fanout).seen), dict[str, str]()
    for holder in await runtime.service(Memories).store.heirs(ids):
        found |= {old.id: old.as_memory(holder.project) for old in holder.history}
        heirs |= {old.id: holder.id for old in holder.history if old.id != holder.id}
        found[holder.id] = holder
    return found, heirs


async def _subject(runtime: Runtime, trace: Trace) -> str:
    """After a restart, an error or a file is known only by the prompt of its turn."""
    if trace.occasion in ("session start", "compaction"):
        return ""
    if trace.turn and source_mark(trace.turn) in runtime.service(Memories).tombstones:
        return "(forgotten)"
    turn = await TurnLog(runtime.database).get(trace.turn) if trace.turn else None
    if turn and turn.left_out not in ("", "rewound"):
        return f"({turn.left_out})"
    for held in runtime.service(Traces).recent:
        if held.number == trace.number and held.search and held.search.subject:
            return redact_within(held.search.subject, SUBJECT_CHARS)
    if not (turn and turn.prompts):
        return "(its words are not kept)"
    prompt = mask_known(" Then: ".join(turn.prompts))
    return prompt if trace.occasion in _OF_PROMPTS else f"while working on “{prompt}”"


def _candidate(trace: Trace, candidate: Candidate, memory: Memory | None) -> Json:
    fields = msgspec.structs.asdict(candidate)
    is_rival, is_given = fields.pop("is_rival"), candidate.id in trace.memories
    if is_given:
        verdict = "given as the newer of two that may disagree" if is_rival else "given"
    elif trace.delivered:
        verdict = candidate.verdict or "no room in the context budget"
    else:
        verdict = candidate.verdict or "chosen, but the hook did not deliver it"
    return fields | {
        "verdict": verdict,
        "kept": is_given,
        "tokens": trace.memories.get(candidate.id, 0),
        "stored": memory is not None,
        "kind": memory and memory.kind,
        "author": memory.author if memory else "",
        "mark": memory.mark.verdict if memory and memory.mark else None,
        "title": title_of(memory) if memory else "(no longer stored)",
        "text": gist(memory, _SHOWN_CHARS) if memory else "(no longer stored)",
    }


def _text(trace: Json, most_others: int) -> str:
    given = [one for one in trace["candidates"] if one["kept"]]
    others = [one for one in trace["candidates"] if not one["kept"]]
    subject = f": {trace['prompt']}" if trace["prompt"] else ""
    lines = [f"{trace['time'].astimezone():%Y-%m-%d %H:%M:%S}  {trace['occasion']}{subject}"]
    if sources := ", ".join(f"{name} {n:,}" for name, n in trace["tokens_by_source"].items()):
        lines.append(f"  Given, about {counted(trace['tokens'], 'token')} ({sources})")
    elif trace["passed_over"]:
        lines.append(f"  Nothing was searched for: {trace['passed_over']}.")
    else:
        lines.append("  Nothing was given.")
    lines += [line for one in given for line in _lines_of(one, trace["evidence_needed"])]
    if shown := others[:most_others]:
        rest = f", the likeliest {len(shown)} of {len(others)}" if shown != others else ""
        lines.append(f"  Left out{rest}")
        lines += [line for one in shown for line in _lines_of(one, trace["evidence_needed"])]
    facts = [f"Session {trace['session']}"]
    if trace["agent"]:
        facts.append(f"subagent {trace['agent']}")
    if trace["searched"]:
        facts.append(f"searched in {trace['milliseconds']:.0f} ms")
    if trace["hyde"]:
        facts.append("widened by HyDE")
    return "\n".join([*lines, f"  {', '.join(facts)}"])


def _lines_of(candidate: Json, needed: float | None) -> list[str]:
    remarks = [] if candidate["verdict"] == "given" else [candidate["verdict"]]
    figures = [f"{name} {candidate[name]:.2f}" for name in _FIGURES if candidate[name] is not None]
    if figures:
        remarks.append(", ".join(figures) + (f" (needs {needed:.2f})" if needed else ""))
    if candidate["stale"]:
        remarks.append(f"possibly stale: {candidate['stale']}")
    if candidate["backends"] != (LOCAL,):
        remarks.append(f"found by {', '.join(candidate['backends'])}")
    if candidate["mark"]:
        remarks.append(f"marked {candidate['mark']}")
    said = [f"        {'; '.join(remarks)}"] if remarks else []
    return [f"    [{candidate['id']}]{byline(candidate['author'])} {candidate['text']}", *said]
