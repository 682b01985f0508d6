"""The tools as a model is offered them. Each is a struct of its arguments."""

import asyncio
from collections.abc import Iterable
from typing import Annotated, ClassVar

import msgspec
from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import redact, shorten
from claude_hooks.daemon.code.index import graphs
from claude_hooks.daemon.code.index.config import CodeGraphConfig
from claude_hooks.daemon.core.commands import json_schema
from claude_hooks.daemon.hosts.decoding import storable
from claude_hooks.daemon.opinions.agent import file_tools
from claude_hooks.daemon.opinions.agent.files import VisibleFiles
from claude_hooks.daemon.opinions.agent.workspace import Workspace
from claude_hooks.providers.chat import ToolCall, ToolOffer
from claude_hooks.providers.errors import ProviderError
from claude_hooks.providers.memory.records import Filter

Place = Annotated[str, Meta(description="A file or folder, from the project's top.")]

_SECONDS = 90


class AgentTool(msgspec.Struct):
    name: ClassVar[str]

    async def run(self, workspace: Workspace) -> str:
        raise NotImplementedError


class Survey(AgentTool):
    """Describe the project: its languages, top folders, README and manifests."""

    name = "survey_project"

    async def run(self, workspace: Workspace) -> str:
        return await workspace.look(file_tools.survey_project)


class ListFiles(AgentTool):
    """List one folder."""

    name = "list_files"
    path: Place = "."

    async def run(self, workspace: Workspace) -> str:
        return await workspace.look(file_tools.list_files, self.path)


class Glob(AgentTool):
    """Find files by a pattern such as src/**/*.py."""

    name = "glob"
    pattern: Annotated[str, Meta(min_length=1, max_length=500)]

    async def run(self, workspace: Workspace) -> str:
        return await workspace.look(file_tools.glob, self.pattern)


class Grep(AgentTool):
    """Find lines by a regular expression."""

    name = "grep"
    pattern: Annotated[str, Meta(min_length=1)]
    path: Place = "."
    case_insensitive: bool = False

    async def run(self, workspace: Workspace) -> str:
        return await workspace.look(file_tools.grep, self.pattern, self.path, self.case_insensitive)


class ReadFile(AgentTool):
    """Read a file, or a range of it, with line numbers."""

    name = "read_file"
    path: Place
    start_line: Annotated[int, Meta(ge=0)] = 1
    end_line: Annotated[int, Meta(ge=0, description="0 for the end.")] = 0

    async def run(self, workspace: Workspace) -> str:
        return await workspace.look(file_tools.read_file, self.path, self.start_line, self.end_line)


class Lookup(AgentTool):
    """Find where a function or class is defined, who uses it and what it uses."""

    name = "lookup_symbol"
    symbol: Annotated[str, Meta(min_length=1, max_length=200)]

    async def run(self, workspace: Workspace) -> str:
        from claude_hooks.daemon.code.index import symbols

        runtime, root = workspace.runtime, workspace.root
        if not runtime.config[CodeGraphConfig].enabled or not workspace.is_project:
            raise UserError("there is no code graph here; use grep")
        sources = await graphs.sources(runtime, root, workspace.env)
        _, text = await graphs.query_graph(runtime, root, sources, symbols.lookup, self.symbol)
        if any(name in text for name in await workspace.look(_withheld, sources)):
            raise UserError("the answer names a file that is withheld; use grep")
        return redact(text)


class Recall(AgentTool):
    """Search notes on earlier work in this project. They are dated, and may be out of date."""

    name = "recall_memory"
    query: Annotated[str, Meta(min_length=1, max_length=4000)]
    k: Annotated[int, Meta(ge=1, le=10)] = 5

    async def run(self, workspace: Workspace) -> str:
        from claude_hooks.daemon.memory.backends.explicit_search import search_everywhere
        from claude_hooks.daemon.memory.store.memories import required
        from claude_hooks.daemon.memory.text.gists import gist
        from claude_hooks.daemon.memory.text.presentation import byline

        runtime, root = workspace.runtime, workspace.root
        project = await required(runtime).project(root, root, workspace.env, registers=False)
        found = await search_everywhere(runtime, self.query, Filter(project.recalled_keys), self.k)
        lines = [
            f"[{one.id}] {one.time:%Y-%m-%d}{byline(one.author)}"
            f" {gist(one, 800, found.term_weights, hit.passage)}"
            for hit in found.hits[: self.k]
            for one in [hit.memory]
        ]
        return "\n".join(lines) or "Nothing found."


_TOOLS: dict[str, type[AgentTool]] = {
    one.name: one for one in (Survey, ListFiles, Glob, Grep, ReadFile, Lookup, Recall)
}


class Toolbox:
    def __init__(
        self, workspace: Workspace, names: Iterable[str], more: Iterable[type[AgentTool]] = ()
    ) -> None:
        self._workspace = workspace
        self._tools = {name: _TOOLS[name] for name in names if workspace.is_project}
        self._tools |= {one.name: one for one in more}

    def offers(self) -> list[ToolOffer]:
        schemas = {name: json_schema(one) for name, one in self._tools.items()}
        return [ToolOffer(name, one.pop("description"), one) for name, one in schemas.items()]

    async def run(self, call: ToolCall) -> str:
        """A fault is a result too, from which the model can recover."""
        if call.arguments is None:
            return "Error: the arguments must be one JSON object"
        if call.name not in self._tools:
            return f"Error: there is no tool {call.name[:80]}; there are: {', '.join(self._tools)}"
        kind = self._tools[call.name]
        given = {name: value for name, value in call.arguments.items() if value is not None}
        if unknown := given.keys() - kind.__struct_fields__:
            known = ", ".join(kind.__struct_fields__) or "none"
            return f"Error: there is no argument {min(unknown)[:80]}; there are: {known}"
        try:
            tool = msgspec.convert(given, kind, strict=False)
            text = await asyncio.wait_for(tool.run(self._workspace), _SECONDS)
        except TimeoutError:
            text = f"Error: it took over {_SECONDS} s"
        except (UserError, ProviderError, msgspec.ValidationError, ValueError, OSError) as error:
            text = f"Error: {error}"
        return shorten(storable(text), file_tools.MOST_CHARS)


def _withheld(files: VisibleFiles, names: list[str]) -> list[str]:
    return [name for name in names if name not in files.names]
