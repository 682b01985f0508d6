"""`claude-hooks reflect`."""

import asyncio
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from claude_hooks.client.common import paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.feature import Parts
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.learning.reflect import ReflectConfig
from claude_hooks.daemon.learning.reflect.store import BLOCK, Blocks, note_evidence
from claude_hooks.daemon.memory.store.memories import required
from claude_hooks.daemon.memory.store.scope import Place
from claude_hooks.daemon.workspace import marked_block
from claude_hooks.providers.memory.records import Filter

_KINDS = ("preference", "decision", "gotcha", "fix")
_MOST_CITED = 5


async def reflect(
    runtime: Runtime,
    caller: Caller,
    *,
    dry_run: Annotated[bool, Meta(description="Show the diff, and write nothing.")] = False,
    yes: Annotated[bool, Meta(description="On a terminal, do not ask first.")] = False,
    use_model: Annotated[
        bool, Meta(description="Have the chat model group and word them.")
    ] = False,
    file: Annotated[str, Meta(description="Instead of the project's CLAUDE.md.")] = "",
    place: Place,
) -> Report:
    """Propose CLAUDE.md rules from what keeps recurring, and write them into a marked block."""
    from claude_hooks.daemon.learning.reflect import patterns

    config, store = runtime.config[ReflectConfig], required(runtime).store
    key = await place.key(runtime, caller)
    wanted = Filter(None if place.global_ else (key,), _KINDS)
    memories = [one for one in await store.newest(wanted, config.max_memories) if not one.author]
    statements = await asyncio.to_thread(patterns.statements_in, memories)
    fewest, unfounded = config.min_pattern_count, 0
    if (use_model or config.use_model) and len(statements) >= fewest:
        rules, unfounded = await patterns.by_model(runtime, statements, fewest)
    else:
        rules = await asyncio.to_thread(patterns.by_words, statements, fewest)
    path = caller.path(file) if file else await _claude_md(runtime, caller, place)
    body = "\n".join(["## Rules from recurring patterns", "", *(rule.line for rule in rules)])
    diff = marked_block.diff(path, BLOCK, body := body if rules else "")
    lines = []
    for rule in rules:
        lines.append(f"{rule.line}\n  Seen {len(rule.evidence)} times:")
        lines += [
            f"    [{s.id}] {s.time:%Y-%m-%d} {' '.join(s.text.split())[:100]}"
            for s in rule.evidence[:_MOST_CITED]
        ]
    if (rules or diff) and not caller.wants_json:
        await caller.print("\n".join([*lines, "", diff]).rstrip())
    writes = bool(diff) and not dry_run
    if writes and not yes and (answer := await caller.ask("Write it? [y/N] ")) is not None:
        writes = answer.strip().lower().startswith("y")
    if writes:
        marked_block.write(path, BLOCK, body)
        await note_evidence(runtime, path, {s.id for rule in rules for s in rule.evidence})
    said = (
        f"Written to {path}."
        if writes
        else "Nothing was written."
        if diff
        else f"{path} has these already."
    )
    rows = [{"rule": rule.line[2:], "evidence": [s.id for s in rule.evidence]} for rule in rules]
    data = {"file": str(path), "rules": rows, "diff": diff, "written": writes}
    if not (rules or diff):
        said = "Nothing was written." if unfounded else f"Nothing has recurred {fewest} times yet."
    if unfounded:
        said += f" Left out as not borne out by the statements: {unfounded} of the model's rules."
    return Report(data | {"unfounded": unfounded}, said)


async def _claude_md(runtime: Runtime, caller: Caller, place: Place) -> Path:
    if place.global_:
        return paths.claude_folder(caller.env) / "CLAUDE.md"
    if not (folder := (await place.here(runtime, caller)).folder):
        raise UserError("that project's folder is not known; give --file")
    return _claude_md_in(folder)


def _claude_md_in(folder: str) -> Path:
    path, inner = Path(folder, "CLAUDE.md"), Path(folder, ".claude", "CLAUDE.md")
    path = inner if inner.exists() and not path.exists() else path
    if not path.resolve().is_relative_to(folder):
        raise UserError(f"{path} is a link out of the project; to write there, give --file")
    return path


PARTS = Parts(commands=[Command("reflect", reflect)], stores=[Blocks()])
