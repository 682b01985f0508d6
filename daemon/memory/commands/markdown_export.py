"""`memory export --markdown`: one document, or a folder with a note for each memory."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterable
from pathlib import Path

import msgspec

from claude_hooks.client.common.files import write_atomically
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.framing import cut
from claude_hooks.daemon.memory.text.presentation import counted
from claude_hooks.daemon.workspace.project_folders import file_name
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.text import plain

_TITLE_CHARS = 70
_SHOWN = ("id", "author", "time", "kind", "project", "tags", "files", "commit", "pinned")


async def export_markdown(
    caller: Caller, pages: AsyncIterator[dict[int, Memory]], to: str | None
) -> Report:
    count = 0
    async for page in pages:
        count += len(page)
        if to:
            await asyncio.to_thread(_write_notes, caller.path(to), page.values())
            await caller.progress("Exporting", count)
        else:
            for memory in page.values():
                await caller.print(_entry(memory))
    if not to:
        return Report(None)
    return Report({"exported": count}, f"Wrote {counted(count)} to {caller.path(to)}.")


def _write_notes(folder: Path, memories: Iterable[Memory]) -> None:
    import yaml

    for memory in memories:
        front = yaml.safe_dump(_facts(memory), allow_unicode=True, sort_keys=False)
        # An imported id may hold anything, so it never reaches a path as it is.
        name = file_name(memory.id) if re.search("[^0-9a-f]", memory.id) else memory.id
        words = "-".join(re.findall(r"\w+", _title(memory).lower()))[:40]
        path = folder / file_name(memory.project) / f"{memory.time:%Y-%m-%d}-{words}-{name}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, f"---\n{front}---\n\n{_body(memory)}\n".encode(), sync=False)


def _entry(memory: Memory) -> str:
    facts = (
        f"- {name}: {', '.join(value) if isinstance(value, list) else value}"
        for name, value in _facts(memory).items()
    )
    return "\n".join([f"# {_title(memory)}", "", *facts, "", _body(memory), ""])


def _facts(memory: Memory) -> dict[str, object]:
    facts = {name: getattr(memory, name) for name in _SHOWN}
    facts["time"] = memory.time.replace(microsecond=0)
    facts["forget_after"] = memory.metadata.get("forget_after")
    return {name: msgspec.to_builtins(value) for name, value in facts.items() if value}


def _title(memory: Memory) -> str:
    line = plain(memory.text).strip().partition("\n")[0].lstrip("# ")
    return cut(line, _TITLE_CHARS)


def _body(memory: Memory) -> str:
    return plain(memory.text) if memory.text.startswith("<observation ") else memory.text
