"""The coder's one way to write: into a folder of the consultation's own."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.common.redact import redact
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.decoding import storable
from claude_hooks.daemon.opinions.agent.tools import AgentTool
from claude_hooks.daemon.opinions.agent.workspace import Workspace
from claude_hooks.providers.lazy_regex import lazy_regex

_MOST_FILES, _MOST_BYTES = 20, 256 << 10
_NAME = lazy_regex(r"\w[\w.+-]*(?:/\w[\w.+-]*){0,7}")


def folder_of(runtime: Runtime, consultation: str) -> Path:
    return runtime.state.root / "consultations" / consultation


def files_in(folder: Path) -> list[Path]:
    return sorted(one for one in folder.rglob("*") if one.is_file())


def writer_for(folder: Path) -> type[AgentTool]:
    class WriteFile(AgentTool):
        """Write a whole file into the sandbox, which holds up to 20 files and 256 KiB."""

        name = "write_file"
        path: Annotated[str, Meta(max_length=200)]
        content: str

        async def run(self, workspace: Workspace) -> str:
            return _write(
                folder, self.path.removeprefix("./"), redact(storable(self.content)).encode()
            )

    return WriteFile


def _write(folder: Path, name: str, data: bytes) -> str:
    if not _NAME.fullmatch(name):
        raise UserError("the path must be relative, and each part begin with a letter or digit")
    others = [one for one in files_in(folder) if one != folder / name]
    size = len(data) + sum(one.stat().st_size for one in others)
    if len(others) >= _MOST_FILES or size > _MOST_BYTES:
        raise UserError("the sandbox is full")
    (folder / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(folder / name, data, sync=False)
    return f"Wrote {name}."
