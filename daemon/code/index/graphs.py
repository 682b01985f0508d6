"""The daemon's way to a work tree's graph, which is brought up to date before every answer."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, TypeVarTuple

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.code.index.config import CodeGraphConfig
from claude_hooks.daemon.code.index.languages import is_source
from claude_hooks.daemon.core.processes.worker import Worker
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.workspace.git import files_in
from claude_hooks.daemon.workspace.project_folders import file_name

if TYPE_CHECKING:
    from claude_hooks.daemon.code.index.store import GraphStore

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


def folder_of(runtime: Runtime, root: str) -> Path:
    return runtime.state.root / "graphs" / file_name(root)


async def sources(runtime: Runtime, root: str, env: Mapping[str, str]) -> list[str]:
    config = runtime.config[CodeGraphConfig]
    found = list(filter(is_source, await files_in(runtime, Path(root), env, config.exclude)))
    if len(found) > config.max_files:
        raise UserError(
            f"{root} has {len(found):,} source files, which is over code_graph.max_files;"
            " raise that, or add to code_graph.exclude"
        )
    return found


async def query_graph(
    runtime: Runtime,
    root: str,
    paths: list[str],
    question: Callable[["GraphStore", *Arguments], T],
    *arguments: *Arguments,
) -> T:
    """`paths` are the project's `sources`. `question` runs in the worker process."""
    from claude_hooks.daemon.code.index.worker_entry import (
        answer,  # not at the daemon's start, for which a hook waits
    )

    folder = folder_of(runtime, root)
    result: T = await runtime.service(Worker).call(answer, root, folder, paths, question, arguments)
    return result
