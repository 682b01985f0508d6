"""The blocks that `reflect` has written into the user's files, which `forget` only names."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable, Sequence
from pathlib import Path

from claude_hooks.client.common import paths
from claude_hooks.daemon.core.kept_text import Hint, Piece, RemainingCopy
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.store.memories import Memories, is_running
from claude_hooks.daemon.turns.forgetting.selection import ANYTHING, memory_name
from claude_hooks.daemon.workspace import marked_block
from claude_hooks.daemon.workspace.projects import Projects

BLOCK = "reflect"

_SETTING = "reflected"


async def note_evidence(runtime: Runtime, path: Path, ids: Iterable[str]) -> None:
    evidence = await _evidence(runtime) | {str(path): sorted(ids)}
    await runtime.service(Memories).store.set_setting(_SETTING, json.dumps(evidence))


async def _evidence(runtime: Runtime) -> dict[str, list[str]]:
    """By file: the memories behind its rules."""
    return dict(json.loads(await runtime.service(Memories).store.setting(_SETTING) or "{}"))


class Blocks:
    label, places = "rules in CLAUDE.md", ()

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        if hint.names is None or not is_running(runtime):
            return
        # An earlier version noted no evidence, so its blocks may hold anything.
        sources = {paths.claude_folder() / "CLAUDE.md": [ANYTHING]}
        for folder in filter(None, (await runtime.service(Projects).known()).values()):
            for name in ("CLAUDE.md", ".claude/CLAUDE.md"):
                sources[Path(folder, name)] = [ANYTHING]
        for path, ids in (await _evidence(runtime)).items():
            sources[Path(path)] = list(map(memory_name, ids))
        yield [Piece(key=path, text="", sources=names) for path, names in sources.items()]

    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> list[RemainingCopy]:
        what = "rules that `reflect` wrote; run it again to make them from what is left"
        return [
            RemainingCopy(str(piece.key), what)
            for piece in pieces
            if await asyncio.to_thread(marked_block.is_in, Path(str(piece.key)), BLOCK)
        ]
