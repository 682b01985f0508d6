"""`memory mark`: the user's word on a memory that was recalled."""

from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.known import session_id_in
from claude_hooks.daemon.memory.classifiers.kinds import is_rule_or_suggestion
from claude_hooks.daemon.memory.commands.lookup import Id, fetch, fetch_for
from claude_hooks.daemon.memory.recall.traces import Traces
from claude_hooks.daemon.memory.rules import attendance
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.short_ids import whole_id
from claude_hooks.daemon.memory.text.gists import title_of
from claude_hooks.providers.memory.records import Mark, Memory

# The same prompt has a somewhat different chance in another session.
_MARGIN = 0.1
_USUAL_EVIDENCE = 0.4  # for one that no search on record has given
_EFFECTS = {
    "useful": "It now needs less evidence to be given, and comes before others that fit as well.",
    "off-topic": "It is now given only to a prompt that it fits better than it did that one.",
    "wrong": "It is no longer given, though a search still finds it. Editing it ends that.",
    "none": "It is given like any other.",
}


async def mark(
    runtime: Runtime,
    caller: Caller,
    id: Id,
    verdict: Annotated[
        Literal["useful", "off-topic", "wrong", "none"],
        Meta(description="`wrong` is for untrue or outdated, and `none` undoes a mark."),
    ],
    *,
    event: Annotated[
        int,
        Meta(
            ge=0,
            le=2**53,
            title="NUMBER",
            description="Where it was off the topic, by its number in `why --json`.",
        ),
    ] = 0,
) -> Report:
    """Say that a recalled memory was useful, off the topic or wrong, to change what is given.

    Use it only when the user says so.
    """
    memory = await _meant(runtime, caller, id)
    if attendance.is_unattended(caller):
        raise UserError("only an attended session can mark a memory")
    if is_rule_or_suggestion(memory):
        raise UserError(
            f"{memory.id} is a rule; the user can end it with `claude-hooks rules drop {memory.id}`"
        )
    needs = await _evidence_to_pass(runtime, caller, memory, event) if verdict == "off-topic" else 0
    new = None if verdict == "none" else Mark(verdict=verdict, needs=needs)
    unpins = memory.pinned and verdict in ("off-topic", "wrong")

    def change(old: Memory) -> Memory:
        return replace(old, mark=new, pinned=old.pinned and not unpins)

    await runtime.service(Memories).change(memory.id, change)
    effect = _EFFECTS[verdict] + (" It is no longer pinned." if unpins else "")
    head = f"Marked [{memory.id}] as {verdict}" if new else f"Took the mark off [{memory.id}]"
    data = {"id": memory.id, "mark": new, "effect": effect}
    return caller.prose(data, f"{head}: {title_of(memory)}\n{effect}")


async def _meant(runtime: Runtime, caller: Caller, given: str) -> Memory:
    """A verdict on a text that has since been corrected is no verdict on the correction."""
    memory = await fetch(runtime, (await fetch_for(runtime, caller, given)).id)
    named = await whole_id(runtime, given)
    if any(old.id == named and old.reason != "merged" for old in memory.history):
        raise UserError(
            f"{named} is no longer given, since {memory.id} has taken its place;"
            " to mark that one, use its id"
        )
    return memory


async def _evidence_to_pass(runtime: Runtime, caller: Caller, memory: Memory, event: int) -> float:
    traces, ids = runtime.service(Traces), [version.id for version in memory.versions()]
    if event:
        trace = await traces.numbered(event)
        if trace is None or trace.memories.keys().isdisjoint(ids):
            raise UserError(f"{memory.id} was not given at event {event}; see `claude-hooks why`")
        occasions = [trace]
    else:  # another session may have been given it since, and rightly
        session = session_id_in(caller.env)
        occasions = await traces.searches_that_gave(memory.id, session)
    figures = (trace.evidence_for(one) for trace in occasions for one in ids)
    had = next(filter(None, figures), _USUAL_EVIDENCE)
    earlier = memory.mark.needs if memory.mark else 0
    return round(max(had + _MARGIN, earlier), 3)
