"""Where a project's own files, such as primers and slots, lie in the state folder."""

import hashlib
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from claude_hooks.client.common.files import write_atomically
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.workspace.projects import Project


def root(runtime: Runtime) -> Path:
    return runtime.state.root / "projects"


def folder_of(runtime: Runtime, project: Project) -> Path:
    """Brings over what lies under the project's earlier keys, where it has none of that name."""
    folder = root(runtime) / file_name(project.key)
    for former in (root(runtime) / file_name(alias) for alias in project.aliases):
        for path in former.glob("*/*"):
            with suppress(OSError):
                if not (target := folder / path.relative_to(former)).exists():
                    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    path.rename(target)
    return folder


@lru_cache(maxsize=256)
def file_name(text: str) -> str:
    """Readable, and distinct even where a file system ignores case."""
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
    return f"{re.sub('[^A-Za-z0-9]+', '-', text)[-48:].strip('-')}-{digest}".lstrip("-")


def write(path: Path, data: bytes, *, sync: bool = False) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(path, data, sync=sync)
