"""`memory edit`, `pin`, `unpin` and `reinstate`."""

import os
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.repository import find_repository
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.classifiers import kinds
from claude_hooks.daemon.memory.commands.add import Files, attach_files
from claude_hooks.daemon.memory.commands.lookup import Id, fetch, line, version_of
from claude_hooks.daemon.memory.recall.standing import MOST_PINS, pins_left_out
from claude_hooks.daemon.memory.rules import attendance, upgrade, versions
from claude_hooks.daemon.memory.rules import commands as rules
from claude_hooks.daemon.memory.rules import from_turns as rule_turns
from claude_hooks.daemon.memory.rules.injection import stated_in
from claude_hooks.daemon.memory.rules.instruction_files import WRITTEN_DOWN
from claude_hooks.daemon.memory.rules.store import Rules
from claude_hooks.daemon.memory.store.intake import accepted_tags, accepted_text
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.scope import Place
from claude_hooks.daemon.memory.store.short_ids import whole_id
from claude_hooks.daemon.memory.store.team_files import TeamFiles
from claude_hooks.daemon.memory.text.gists import title_of
from claude_hooks.daemon.memory.text.presentation import keys_of
from claude_hooks.daemon.turns.recorder import Recorder
from claude_hooks.daemon.workspace.projects import Projects
from claude_hooks.providers.memory.records import Kind, Memory
from claude_hooks.providers.memory.text import prompt_and_result
from claude_hooks.providers.memory.writer import DuplicateError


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
    if_version: Annotated[
        str, Meta(title="VERSION", description="Refuse if `memory show --json` has another by now.")
    ] = "",
) -> Report:
    """Change a memory's text, kind, tags or files. Its earlier text stays in its history.

    With only an id, it opens your editor.
    """
    draft = await fetch(runtime, id)
    if draft.author:
        where = "in the project's .claude-hooks/team.md" if draft.is_followed else "by them"
        raise UserError(
            f"{draft.id} is by {draft.author}, and is changed {where};"
            " to have your own version, forget it and add that"
        )
    if text is None and not (kind or tag or untag or file):
        return await _edit_in_editor(runtime, caller, draft)
    wording = draft.text if text is None else accepted_text(text)
    reworded = wording != draft.text
    if file:
        await attach_files(runtime, caller, draft, file, await Place().here(runtime, caller))
    elif reworded and draft.files:
        await _attach_again(runtime, caller, draft)

    def change(memory: Memory) -> Memory:
        if if_version not in ("", version_of(memory)):
            raise UserError(f"{memory.id} has changed since it was opened, so nothing was saved")
        if reworded:
            memory = _reworded(memory, wording)
        tags = [one for one in memory.tags + accepted_tags(tag) if one not in accepted_tags(untag)]
        memory.kind, memory.tags = kind or memory.kind, list(dict.fromkeys(tags))
        if reworded and prompt_and_result(draft.text):
            memory.metadata.pop(kinds.STATEMENT, None)  # the user has made the words their own
        memory.files, memory.commit, memory.sketches = draft.files, draft.commit, draft.sketches
        return memory

    is_quoted = reworded and bool(await rule_turns.quoting(runtime, draft.turns()))
    is_on_rules = kinds.is_rule_or_suggestion(draft) or kind == kinds.RULE or is_quoted
    async with attendance.command(runtime, caller, is_on_rules=is_on_rules):
        memory = await _change(runtime, draft.id, change)
        said = f"Changed {memory.id}."
        if reworded:
            await _follow_rewording(runtime, draft, memory)
            said += f" To erase its earlier text: claude-hooks memory forget {memory.history[0].id}"
        if kind == kinds.RULE and (turn := prompt_and_result(memory.text)):
            await upgrade.part(runtime, memory, stated_in(turn[0] or turn[1]))
            memory = await fetch(runtime, memory.id)
            said += " Its rule is a memory of its own; see `claude-hooks rules`."
    for path in await runtime.service(TeamFiles).holding(memory):
        await caller.note(f"{path} has it as it was: claude-hooks memory share {memory.id}")
    return Report(memory, said)


async def _edit_in_editor(runtime: Runtime, caller: Caller, memory: Memory) -> Report:
    if (text := await caller.edit(memory.text)) is None:
        raise UserError("give the new text, or --kind, --tag, --untag or --file")
    if text.strip() in ("", memory.text.strip()):
        return Report(memory, "Nothing was changed.")
    try:
        return await edit(runtime, caller, memory.id, text, if_version=version_of(memory))
    except UserError:
        await caller.note(f"Your text was not saved. Here it is:\n\n{text}")
        raise


async def edit_rule(
    runtime: Runtime,
    caller: Caller,
    id: rules.Id,
    text: Annotated[str | None, Meta(description="Its new words; else your editor opens.")] = None,
) -> Report:
    """Reword a rule or a suggestion."""
    changed = await edit(runtime, caller, (await rules.fetch(runtime, id)).id, text)
    return Report(rules.data_of(changed.data), changed.text)


async def _attach_again(runtime: Runtime, caller: Caller, draft: Memory) -> None:
    """Whoever rewords it in its project has seen the files as they are now."""
    folder = (await runtime.service(Projects).named(draft.project)).folder
    if not (find_repository(caller.cwd) or (folder and Path(caller.cwd).is_relative_to(folder))):
        return  # asking which project this is would make it one
    if (project := await Place().here(runtime, caller)).key == draft.project:
        kept = [os.path.join(project.folder, name) for name in draft.files]
        await attach_files(runtime, caller, draft, kept, project)


async def pin(runtime: Runtime, caller: Caller, id: Id) -> Report:
    """Never fade, merge or supersede a memory. A session starts with the newest 15 such."""
    memory = await _set_pin(runtime, caller, id, pinned=True)
    left_out = await pins_left_out(runtime, memory.project)
    lines = [f"Pinned {memory.id}."]
    if left_out:
        lines.append(f"A session starts with only the newest {MOST_PINS} pins, so not with:")
        lines += [f"  [{one.id}] {title_of(one)}" for one in left_out]
    data = msgspec.to_builtins(memory) | {"left_out": [one.id for one in left_out]}
    return Report(data, "\n".join(lines))


async def unpin(runtime: Runtime, caller: Caller, id: Id) -> Report:
    """Undo `memory pin`."""
    memory = await _set_pin(runtime, caller, id, pinned=False)
    return Report(memory, f"Unpinned {memory.id}.")


async def reinstate(runtime: Runtime, caller: Caller, id: Id) -> Report:
    """Take a merged or superseded text out of a history, to be a memory of its own again."""
    heir, former_id = await fetch(runtime, id, or_heir=True), await whole_id(runtime, id)
    former = next((old for old in heir.history if old.id == former_id), None)
    if former is None:
        raise UserError(f"{former_id} is in no history; `claude-hooks memory show` lists those ids")
    if former.reason == "edited":
        raise UserError(
            f"{former_id} is an earlier wording; use `claude-hooks memory edit {heir.id}`"
        )
    async with attendance.command(runtime, caller, is_on_rules=former.kind in kinds.RULE_KINDS):
        stored = await runtime.service(Memories).reinstate(heir.id, former_id)
    memory = await fetch(runtime, stored.id if stored else former_id)
    return Report(memory, f"Reinstated {line(memory)}")


async def _set_pin(runtime: Runtime, caller: Caller, given: str, *, pinned: bool) -> Memory:
    def change(old: Memory) -> Memory:
        is_outdated = pinned and old.is_marked("wrong", "off-topic")
        return msgspec.structs.replace(old, pinned=pinned, mark=None if is_outdated else old.mark)

    is_on_rules = kinds.is_rule_or_suggestion(await fetch(runtime, given))
    async with attendance.command(runtime, caller, is_on_rules=is_on_rules):
        return await _change(runtime, given, change)


async def _follow_rewording(runtime: Runtime, before: Memory, memory: Memory) -> None:
    await runtime.seen.drop(keys_of(memory.id))  # sessions that hold it hold the wrong text
    if kinds.is_rule_or_suggestion(before):
        await runtime.service(Rules).end_wordings(before)
    else:
        await _rewrite_turns(runtime, memory)


async def _rewrite_turns(runtime: Runtime, memory: Memory) -> None:
    """Those that it stands for, so that the primer and all else made from them follow."""
    sources = [old.source for old in memory.history if old.reason != "superseded" and old.source]
    recorder, text = runtime.service(Recorder), memory.text
    prompt, result = prompt_and_result(text) or ("", text)
    for turn in await recorder.log.named(sources, [memory.id]):
        await recorder.edit(turn.source, memory.project, text, prompt, result)
        await rule_turns.follow_edit(runtime, turn.source, result)


def _reworded(memory: Memory, text: str) -> Memory:
    """The source goes with the earlier text, so that its turn is not captured over the edit."""
    if kinds.is_rule_or_suggestion(memory):
        memory = versions.with_repeats_outdated(memory)
    earlier = memory.as_revision("edited")
    earlier.id = secrets.token_hex(4)
    history = [earlier, *memory.history]
    outdated = (WRITTEN_DOWN, versions.RIVALS)
    metadata = {key: value for key, value in memory.metadata.items() if key not in outdated}
    mark = None if memory.is_marked("wrong") else memory.mark
    return msgspec.structs.replace(
        memory, text=text, source=None, sources=[], history=history, metadata=metadata, mark=mark
    )


async def _change(runtime: Runtime, memory_id: str, how: Callable[[Memory], Memory]) -> Memory:
    memory = await fetch(runtime, memory_id)
    try:
        await runtime.service(Memories).change(memory.id, how)
    except DuplicateError as twin:
        raise UserError(f"memory {twin} already has that text; forget one of the two") from None
    return await fetch(runtime, memory.id)
