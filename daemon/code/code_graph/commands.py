"""`claude-hooks graph`. What answers is imported on use, to keep the daemon's start short."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.repository import find_repository
from claude_hooks.daemon.code.index import graphs
from claude_hooks.daemon.code.index.languages import SUFFIXES
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.framing import counted
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.workspace.git import changes as git_status
from claude_hooks.daemon.workspace.git import diff
from claude_hooks.daemon.workspace.nesting import is_home
from claude_hooks.daemon.workspace.trust import top_of

if TYPE_CHECKING:
    from claude_hooks.daemon.code.index.symbols import GraphAnswer

Folder = Annotated[str | None, Meta(title="DIR", description="A folder of another project.")]
Name = Annotated[
    str, Meta(min_length=1, description="NAME, Class.NAME, FILE, FILE:NAME or FILE:LINE.")
]
Depth = Annotated[int, Meta(ge=1, le=50, title="N", description="How many calls away to look.")]
Count = Annotated[int, Meta(ge=1, le=2000, title="N", description="The most symbols to show.")]

_PATIENCE_SECONDS = 0.5


async def build(
    runtime: Runtime,
    caller: Caller,
    *,
    export: Annotated[bool, Meta(description="Also write graphify-out/ in the project.")] = False,
    project: Folder = None,
) -> Report:
    """Bring the code graph up to date. The other graph commands do so too."""
    from claude_hooks.daemon.code.code_graph import graphify_export, overview

    root = _root(runtime, caller, project)
    if export:
        return caller.prose(*await _ask(runtime, caller, root, graphify_export.export, root))
    return caller.prose(*await _ask(runtime, caller, root, overview.build))


async def info(runtime: Runtime, caller: Caller, *, project: Folder = None) -> Report:
    """Show what the code graph holds, and which files it skips."""
    from claude_hooks.daemon.code.code_graph import overview

    return caller.prose(
        *await _ask(runtime, caller, _root(runtime, caller, project), overview.info)
    )


async def lookup(
    runtime: Runtime,
    caller: Caller,
    pattern: Annotated[str, Meta(min_length=1, description="A name, part of one, or a glob.")],
    *,
    project: Folder = None,
) -> Report:
    """Find where a function or class is defined, who uses it and what it uses."""
    from claude_hooks.daemon.code.index import symbols

    root = _root(runtime, caller, project)
    return caller.prose(
        *await _ask(runtime, caller, root, symbols.lookup, _within(caller, root, pattern))
    )


async def impact(
    runtime: Runtime, caller: Caller, symbol: Name, *, max_depth: Depth = 5, project: Folder = None
) -> Report:
    """List the callers, tests and memories that a change to a symbol or file could touch."""
    from claude_hooks.daemon.code.code_graph import file_memories, reach

    root = _root(runtime, caller, project)
    name = _within(caller, root, symbol)
    data, text = await _ask(runtime, caller, root, reach.impact, name, max_depth)
    is_foreign = caller.is_model and root != top_of(caller.folder(None))
    memories = (
        [] if is_foreign else await file_memories.about(runtime, root, caller.env, data["files"])
    )
    return caller.prose(data | {"memories": memories}, text + file_memories.listing(memories))


async def changes(
    runtime: Runtime,
    caller: Caller,
    *,
    base: Annotated[
        str, Meta(title="REF", description="Compare with where the branch left this.")
    ] = "HEAD",
    max_depth: Depth = 5,
    include_untracked: Annotated[bool, Meta(description="Count new files as changed.")] = False,
    project: Folder = None,
) -> Report:
    """List the symbols that have been changed or removed, and what they reach."""
    from claude_hooks.daemon.code.code_graph import differences

    root = _root(runtime, caller, project)
    if not (repository := find_repository(root)):
        raise UserError(f"{root} is no git repository, so there is nothing to compare with")
    if base.startswith("-"):
        raise UserError(f"{base} is no branch or commit")
    sources = [f":(icase)*.{suffix}" for suffix in SUFFIXES]
    patch = await diff(
        runtime, repository, caller.env, "-U100000", "--merge-base", base, "--", *sources
    )
    rows = await git_status(runtime, repository, caller.env, "-uall")
    untracked = [path for letters, path in rows if letters == "??"]
    new = untracked if include_untracked else []
    data, text = await _ask(runtime, caller, root, differences.changes, patch, new, max_depth)
    left_out = [path for path in untracked if path.rpartition(".")[2].lower() in SUFFIXES]
    if left_out and not include_untracked:
        files = counted(len(left_out), "untracked source file")
        text += f"\nLeft out: {files}, which --include-untracked adds."
    return caller.prose(data, text)


async def trace(
    runtime: Runtime,
    caller: Caller,
    entrypoint: Name,
    *,
    max_depth: Depth = 8,
    max_nodes: Count = 200,
    project: Folder = None,
) -> Report:
    """Show what a function calls, and what those call, as a tree."""
    from claude_hooks.daemon.code.code_graph import reach

    root = _root(runtime, caller, project)
    arguments = _within(caller, root, entrypoint), max_depth, max_nodes
    return caller.prose(*await _ask(runtime, caller, root, reach.trace, *arguments))


async def mermaid(
    runtime: Runtime,
    caller: Caller,
    center: Annotated[
        str | None, Meta(description="A symbol; without one, the main files.")
    ] = None,
    *,
    depth: Depth = 2,
    top_n: Count = 15,
    project: Folder = None,
) -> Report:
    """Draw the calls around a symbol, or the imports between files, in Mermaid."""
    from claude_hooks.daemon.code.code_graph import diagrams

    root = _root(runtime, caller, project)
    arguments = center and _within(caller, root, center), depth, top_n
    return caller.prose(*await _ask(runtime, caller, root, diagrams.mermaid, *arguments))


async def clusters(runtime: Runtime, caller: Caller, *, project: Folder = None) -> Report:
    """Group the functions and classes that call one another."""
    from claude_hooks.daemon.code.code_graph import diagrams

    return caller.prose(
        *await _ask(runtime, caller, _root(runtime, caller, project), diagrams.clusters)
    )


async def _ask(
    runtime: Runtime,
    caller: Caller,
    root: str,
    question: Callable[..., "GraphAnswer"],
    *arguments: Any,
) -> "GraphAnswer":
    paths = await graphs.sources(runtime, root, caller.env)
    asking = asyncio.ensure_future(graphs.query_graph(runtime, root, paths, question, *arguments))
    try:
        if not (await asyncio.wait([asking], timeout=_PATIENCE_SECONDS))[0]:
            await caller.progress(f"Indexing {len(paths):,} files", 0)
        return await asking
    finally:
        asking.cancel()


def _root(runtime: Runtime, caller: Caller, given: str | None) -> str:
    folder = caller.folder(given)
    runtime.refuse_if_opted_out(caller, folder)
    if is_home(root := top_of(folder)):
        raise UserError("the home folder is not indexed; run this in a project's folder")
    return root


def _within(caller: Caller, root: str, name: str) -> str:
    """A path as the caller would type it, from the project's top."""
    file, colon, rest = name.rpartition(":") if ":" in name[2:] else (name, "", "")
    path = os.path.realpath(os.path.join(caller.cwd, file.replace("\0", "")))
    if os.path.isfile(path) and Path(path).is_relative_to(root):
        return Path(path).relative_to(root).as_posix() + colon + rest
    return name
