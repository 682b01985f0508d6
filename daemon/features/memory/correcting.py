"""`memory edit`, `pin` and `unpin`."""

import secrets
from collections.abc import Callable
from typing import Annotated

import msgspec
from msgspec import Meta

from ....client.errors import UserError
from ....providers.memory.records import Kind, Memory, now
from ....providers.memory.writing import DuplicateError
from ...core.commands import Caller, Report
from ...core.runtime import Runtime
from ...services.memory.memories import Memories
from .commands import Files, Id, attach_files, fetch
from .intake import accepted_tags, accepted_text
from .presentation import keys_of
from .scope import Place


async def edit(
    runtime: Runtime,
    caller: Caller,
    id: Id,
    text: Annotated[str | None, Meta(description="Its new text.")] = None,
    *,
    kind: Annotated[Kind | None, Meta(description="Its new kind.")] = None,
    tag: Annotated[list[str], Meta(description="A tag to add.")] = [],
    untag: Annotated[list[str], Meta(title="TAG", description="A tag to remove.")] = [],
    file: Files = [],
) -> Report:
    """Change a memory's text, kind, tags or files. Its earlier text stays in its history."""
    if text is None and not (kind or tag or untag or file):
        raise UserError("give the new text, or --kind, --tag, --untag or --file")
    draft = await fetch(runtime, id)
    wording = draft.text if text is None else accepted_text(text)
    reworded = wording != draft.text
    project = await Place().here(runtime, caller)
    # Whoever rewords it has seen the files as they are now.
    kept = [f"{project.folder}/{name}" if name[:1] != "/" else name for name in draft.files]
    if file or (reworded and kept and project.key == draft.project):
        await attach_files(runtime, caller, draft, file or kept, project)

    def change(memory: Memory) -> Memory:
        if reworded:
            memory = _reworded(memory, wording)
        tags = [one for one in memory.tags + accepted_tags(tag) if one not in accepted_tags(untag)]
        memory.kind, memory.tags = kind or memory.kind, list(dict.fromkeys(tags))
        memory.files, memory.commit, memory.sketches = draft.files, draft.commit, draft.sketches
        return memory

    memory = await _change(runtime, draft.id, change)
    said = f"Changed {memory.id}."
    if reworded:
        await runtime.seen.drop(keys_of(memory.id))  # sessions that hold it hold the wrong text
        earlier = memory.history[0].id
        said += f" To erase its earlier text: claude-hooks memory forget {earlier}"
    return Report(memory, said)


async def pin(runtime: Runtime, caller: Caller, id: Id) -> Report:
    """Give a memory to every session at its start, and never fade, merge or supersede it."""
    memory = await _change(runtime, id, lambda old: msgspec.structs.replace(old, pinned=True))
    return Report(memory, f"Pinned {memory.id}.")


async def unpin(runtime: Runtime, caller: Caller, id: Id) -> Report:
    """Undo `memory pin`."""
    memory = await _change(runtime, id, lambda old: msgspec.structs.replace(old, pinned=False))
    return Report(memory, f"Unpinned {memory.id}.")


def _reworded(memory: Memory, text: str) -> Memory:
    """The source goes with the earlier text, so that its turn is not captured over the edit."""
    earlier = memory.as_revision("edited")
    earlier.id = secrets.token_hex(4)
    history = [earlier, *memory.history]
    return msgspec.structs.replace(memory, text=text, time=now(), source=None, history=history)


async def _change(runtime: Runtime, memory_id: str, how: Callable[[Memory], Memory]) -> Memory:
    memory = await fetch(runtime, memory_id)
    try:
        await runtime.service(Memories).change(memory.id, how)
    except DuplicateError as twin:
        raise UserError(f"memory {twin} already has that text; forget one of the two") from None
    return await fetch(runtime, memory.id)
