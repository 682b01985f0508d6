"""`memory add`."""

from datetime import date
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import redact
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.capture.reconcile import supersede
from claude_hooks.daemon.memory.classifiers import kinds
from claude_hooks.daemon.memory.commands.lookup import (
    data_of,
    line,
)
from claude_hooks.daemon.memory.files.staleness import footing
from claude_hooks.daemon.memory.rules import attendance, detection
from claude_hooks.daemon.memory.rules import commands as rules
from claude_hooks.daemon.memory.store.intake import accepted_tags, accepted_text
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.scope import Place
from claude_hooks.daemon.memory.text import file_names
from claude_hooks.daemon.workspace.projects import Project
from claude_hooks.providers.memory import anchors
from claude_hooks.providers.memory.records import Kind, Memory

Files = Annotated[list[str], Meta(title="PATH", description="A file that it is about.")]


async def add(
    runtime: Runtime,
    caller: Caller,
    text: Annotated[str, Meta(description="What to remember.")],
    *,
    kind: Annotated[Kind | None, Meta(description="Without it, the text decides.")] = None,
    tag: Annotated[list[str], Meta(description="A tag to give it.")] = [],
    file: Files = [],
    forget_after: Annotated[
        date | None, Meta(title="DATE", description="Such as 2027-03-31.")
    ] = None,
    place: Place,
) -> Report:
    """Remember something.

    Turns are stored by themselves, so use this only for a fact that the user wants kept, or that a
    later session could not find in the code. State it so that it stands alone.
    """
    key, text_given, text = await place.key(runtime, caller), text, accepted_text(text)
    memory = Memory(
        text=text, kind=kind or await _kind_of(runtime, text), project=key, tags=accepted_tags(tag)
    )
    if (is_scripted := attendance.is_unattended(caller)) and memory.kind == kinds.RULE:
        memory.kind = "general"
    elif memory.kind == kinds.RULE and not kind and attendance.is_claude(caller):
        memory.kind = kinds.SUGGESTION  # nobody meant it as a rule
    if forget_after:
        memory.metadata[anchors.FORGET_AFTER] = forget_after.isoformat()
    if file:
        await attach_files(runtime, caller, memory, file, await place.here(runtime, caller))
    redacted = " Secrets in it were redacted." if text != text_given else ""
    if kinds.is_rule_or_suggestion(memory):
        memory, said = await rules.save(runtime, caller, memory)
        return Report(data_of(memory, caller), said + redacted)
    # Only the user may bring back what was forgotten.
    (stored,) = await runtime.service(Memories).put([(memory, None)], update=not caller.is_model)
    if stored.outcome == "forgotten":
        raise UserError("the user had this text forgotten, so it was not stored")
    log.info("store %s %s project=%s", *stored, memory.project)
    added = stored.outcome != "known"

    async def as_it_stands() -> Memory:
        """One whose date has passed may have expired already."""
        found = await runtime.service(Memories).store.heirs([stored.id])
        return found[0] if found else replace(memory, id=stored.id)

    reversed_ = await supersede(runtime, await as_it_stands()) if added and not is_scripted else []
    said = f"Stored as {stored.id}." if added else f"Already stored as {stored.id}."
    said += redacted
    said += "".join(f"\nIt supersedes {line(older)}" for older in reversed_)
    return Report(data_of(await as_it_stands(), caller), said)


async def _kind_of(runtime: Runtime, text: str) -> str:
    return (
        kinds.RULE
        if await detection.is_a_rule(runtime, text)
        else await kinds.of_note(runtime, text)
    )


async def attach_files(
    runtime: Runtime, caller: Caller, memory: Memory, given: list[str], project: Project
) -> None:
    paths = [redact(str(Path(caller.cwd, name))) for name in given if name.isprintable()]
    memory.files = file_names.files_of(paths, project.folder)
    memory.commit, memory.sketches = await footing(
        runtime, project.folder, memory.files, caller.env
    )
