"""What the commands share: finding a memory by its id, and putting it in a line or in JSON."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.fanout import Fanout
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.scope import Place
from claude_hooks.daemon.memory.store.short_ids import bare_id, whole_id
from claude_hooks.daemon.memory.text import presentation
from claude_hooks.daemon.memory.text.origins import other_host_of
from claude_hooks.daemon.workspace.projects import Projects
from claude_hooks.providers.memory.records import Memory, content_hash

Id = Annotated[str, Meta(description="A memory's id, as shown in brackets, or its start.")]

LINE_CHARS = 160

_FOR_MODELS = ("id", "text", "kind", "project", "time", "session", "files", "metadata")
_FOR_MODELS_IF_SET = ("tags", "pinned", "commit", "history", "type", "mark", "author")


async def fetch(runtime: Runtime, memory_id: str, *, or_heir: bool = False) -> Memory:
    """With `or_heir`, an id from a history gives the memory that holds it."""
    found = await runtime.service(Memories).store.heirs(
        [bare := await whole_id(runtime, memory_id)]
    )
    if not found and bare in runtime.service(Fanout).seen:
        raise UserError(f"{bare} is in another back end, and can only be shown or forgotten")
    if not found:
        raise UserError(f"there is no memory {bare}; `claude-hooks memory list` shows the ids")
    if found[0].id != bare and not or_heir:
        raise UserError(
            f"{found[0].id} has taken the place of {bare}; use that id,"
            f" or undo it with `claude-hooks memory reinstate {bare}`"
        )
    return found[0]


async def fetch_for(runtime: Runtime, caller: Caller, memory_id: str) -> Memory:
    """The user reaches every project by id, and a model only its own and the global memories."""
    memory = runtime.service(Fanout).seen.get(bare := bare_id(memory_id))
    if memory is None or await runtime.service(Memories).store.has_logged(bare):
        memory = await fetch(runtime, bare, or_heir=True)
    if (
        caller.is_model
        and memory.project not in (await Place().here(runtime, caller)).recalled_keys
    ):
        raise UserError(f"{bare} belongs to another project")
    return memory


def version_of(memory: Memory) -> str:
    """It changes with the text or the kind, so that an edit can tell that it comes too late."""
    return content_hash(f"{memory.kind} {memory.text.encode().hex()}").hex()[:12]


def data_of(memory: Memory, caller: Caller) -> dict[str, Any]:
    """A model pays for every field, so it is spared the bookkeeping."""
    fields: dict[str, Any] = msgspec.to_builtins(memory)
    if not caller.is_model:
        return fields
    extras = {name: fields[name] for name in _FOR_MODELS_IF_SET if fields[name]}
    return {name: fields[name] for name in _FOR_MODELS} | extras


def line(
    memory: Memory,
    label: Callable[[str], str] | None = None,
    weights: Mapping[str, float] | None = None,
    passage: int = 0,
    stale: str | None = None,
) -> str:
    text = presentation.item(memory, LINE_CHARS, weights, passage, stale).text
    if host := other_host_of(memory):
        text += f"  (from {host})"
    if memory.pinned:
        text += "  (pinned)"
    if memory.mark:
        text += f"  (marked {memory.mark.verdict})"
    return f"{text}  <{label(memory.project)}>" if label else text


async def project_labels(runtime: Runtime, wanted: bool) -> Callable[[str], str] | None:
    return await runtime.service(Projects).labeller() if wanted else None


async def mention_damage(runtime: Runtime, caller: Caller) -> None:
    if damage := runtime.service(Memories).unmended_damage():
        await caller.note(str(damage))
