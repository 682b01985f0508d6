"""Commands: one typed function gives the RPC method, CLI verb, MCP tool and reference page.

A command is `async def name(runtime, caller, POSITIONAL..., *, OPTION...) -> Report`. Each
parameter is `Annotated[type, Meta(description=...)]`, or a struct whose fields are such options.
"""

import inspect
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.paths import State
from claude_hooks.daemon.core.config import Config

Secret = Annotated[str, msgspec.Meta(extra={"secret": True})]
"""Read from the terminal or stdin, never from the command line."""

_IN_WORDS = ("query", "text")  # as a command's last argument, these need no quotes
_TYPE_NAMES = {bool: "flag", int: "integer", float: "number"}
_TOLD_TO_A_MODEL = ("description", "type", "enum", "items", "properties", "required", "anyOf")


class Report(msgspec.Struct, frozen=True):
    data: Any  # for --json
    text: str = ""
    exit_code: int = 0


class Caller(msgspec.Struct, frozen=True):
    """The process that asked, and the way back to it."""

    cwd: str
    env: Mapping[str, str]
    wants_json: bool
    send: Callable[[dict[str, Any]], Awaitable[None]]
    receive_chunk: Callable[[], Awaitable[bytes]] | None = None
    is_model: bool = False  # it came as an MCP tool call
    only_reads: bool = False  # so a folder that it is run in does not become a project

    def prose(self, data: Any, text: str) -> Report:
        """A model gets the text too, which costs it fewer tokens than JSON."""
        return Report(text if self.is_model else data, text)

    def path(self, given: str) -> Path:
        return Path(self.cwd, Path(given).expanduser())

    def folder(self, given: str | None) -> str:
        folder = self.path(given or ".")
        if not folder.is_dir():
            raise UserError(f"{given or self.cwd} is not a folder")
        return str(folder.resolve())

    async def print(self, line: str) -> None:
        await self.send({"line": line})

    async def write(self, text: str) -> None:
        await self.send({"text": text})

    async def note(self, remark: str) -> None:
        await self.send({"note": remark})

    async def progress(self, label: str, done: int, total: int | None = None) -> None:
        await self.send({"progress": [label, done, total]})

    async def ask(self, question: str, *, secret: bool = False) -> str | None:
        """A line from the user, or None if there is nobody to ask."""
        if self.receive_chunk is None or self.is_model:
            return None
        await self.send({"ask": question, "secret": secret})
        return msgspec.json.decode(await self.receive_chunk(), type=str | None)

    async def edit(self, text: str) -> str | None:
        """The text as the user saves it in their editor, or None if there is nobody to ask."""
        if self.receive_chunk is None or self.is_model:
            return None
        await self.send({"edit": text})
        return msgspec.json.decode(await self.receive_chunk(), type=str | None)

    async def confirm(self, question: str, *, default: bool) -> bool:
        """No answer is no."""
        while (
            answer := await self.ask(f"{question} [{'Y/n' if default else 'y/N'}] ")
        ) is not None:
            if (word := answer.strip().lower()) in ("", "y", "yes", "n", "no"):
                return word.startswith("y") if word else default
        return False

    async def text(self, given: str, most_bytes: int) -> str:
        """`-` stands for stdin. Past `most_bytes`, it is cut somewhat after that."""
        if given != "-" or self.is_model:
            return given
        data = b""
        async for chunk in self.read("-"):
            if len(data) <= 2 * most_bytes:
                data += chunk
        return data.decode(json.detect_encoding(data), "replace")

    async def read(self, path: str) -> AsyncIterator[bytes]:
        """The caller opens the file, so that pipes and `-` work."""
        assert self.receive_chunk
        while True:
            await self.send({"read": path})
            if not (chunk := await self.receive_chunk()):
                return
            yield chunk


class Workplace(msgspec.Struct, frozen=True):
    """Where a session runs. It is all that is known with the daemon down."""

    folder: str
    state: State
    config: Config


def never(_: Workplace) -> bool:
    """For a tool that programs call, and that a model can do without."""
    return False


class Tool(msgspec.Struct, frozen=True):
    """Marks a command as an MCP tool. Models get only the parameters that are named here."""

    name: str
    parameters: tuple[str, ...]  # "root=project" offers `project` as `root`
    effect: Literal["reads", "adds", "destroys"] = "reads"
    server: str = ""  # another MCP server than our own, whose tools answer in plain text
    # Whether to list it to a session, which pays for that. It may block briefly. A tool that is
    # not listed can still be called.
    in_use: Callable[[Workplace], bool] = lambda _: True
    # Where the command's own words suit only the command line:
    description: str = ""
    wording: Mapping[str, str] = {}  # by parameter; "" if its name says enough


class Command(msgspec.Struct, frozen=True, dict=True):
    name: str
    function: Callable[..., Awaitable[Report]]
    offline: bool = False  # takes a Host rather than a Runtime, and works with the daemon down
    hidden: bool = False
    tool: Tool | None = None
    # Both go without saying for a tool that reads:
    reads: bool = False  # it stores nothing under a project
    interruptible: bool = False  # it can be stopped at any point, and is when its caller leaves

    @property
    def is_reading_tool(self) -> bool:
        return self.tool is not None and self.tool.effect == "reads"

    @property
    def summary(self) -> str:
        return " ".join((self.function.__doc__ or "").partition("\n\n")[0].split())

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())[2:]

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "summary": self.summary,
            "offline": self.offline,
            "hidden": self.hidden,
            "parameters": [_describe(parameter) for parameter in self.flat_parameters()],
        }

    def describe_tool(self) -> dict[str, Any]:
        """As MCP's tools/list wants it. The whole docstring is the description."""
        assert self.tool
        offered = self._tool_parameters()
        required = [name for name, p in offered.items() if p.default is p.empty]
        properties = {name: json_schema(p.annotation) for name, p in offered.items()}
        for name in self.tool.wording.keys() & properties.keys():
            properties[name]["description"] = self.tool.wording[name]
        return {
            "name": self.tool.name,
            "description": self.tool.description or " ".join((self.function.__doc__ or "").split()),
            "inputSchema": {
                "type": "object",
                "properties": {name: _lean(schema) for name, schema in properties.items()},
                "required": required,
            },
            "annotations": {
                "readOnlyHint": self.tool.effect == "reads",
                "destructiveHint": self.tool.effect == "destroys",
                "openWorldHint": False,
            },
        }

    def from_tool(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """A tool call's arguments as the command's. Models write null for "not given"."""
        offered = self._tool_parameters()
        if unknown := arguments.keys() - offered.keys():
            raise UserError(f"there is no argument {min(unknown)}; there are: {', '.join(offered)}")
        return {offered[name].name: value for name, value in arguments.items() if value is not None}

    def _tool_parameters(self) -> dict[str, inspect.Parameter]:
        flat = {parameter.name.rstrip("_"): parameter for parameter in self.flat_parameters()}
        names = (one.partition("=") for one in (self.tool.parameters if self.tool else ()))
        return {name: flat[own or name] for name, _, own in names}

    def flat_parameters(self) -> Iterator[inspect.Parameter]:
        for parameter in self._parameters:
            if _is_struct(parameter.annotation):
                for field in msgspec.structs.fields(parameter.annotation):
                    default = field.default_factory() if callable(field.default_factory) else None
                    default = parameter.empty if field.required else default
                    yield parameter.replace(
                        name=field.name,
                        annotation=field.type,
                        default=default if field.default is msgspec.NODEFAULT else field.default,
                    )
            else:
                yield parameter

    def bind(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        flat = {parameter.name: parameter for parameter in self.flat_parameters()}
        if unknown := arguments.keys() - flat.keys():
            raise UserError(f"{self.name} takes no {min(unknown)}; it takes: {', '.join(flat)}")
        values = {name: _value(parameter, arguments) for name, parameter in flat.items()}
        return {
            p.name: p.annotation(**{name: values[name] for name in p.annotation.__struct_fields__})
            if _is_struct(p.annotation)
            else values[p.name]
            for p in self._parameters
        }


def _value(parameter: inspect.Parameter, arguments: Mapping[str, Any]) -> Any:
    if parameter.name not in arguments:
        if parameter.default is parameter.empty:
            raise UserError(f"{parameter.name} is required")
        return parameter.default
    try:
        return msgspec.convert(arguments[parameter.name], parameter.annotation)
    except msgspec.ValidationError as error:
        raise UserError(f"{parameter.name.rstrip('_')}: {error}") from None


def json_schema(annotation: Any) -> Any:
    """With definitions inlined, since not every client follows references."""
    schema = msgspec.json.schema(annotation)
    definitions = schema.pop("$defs", {})

    def inlined(node: Any) -> Any:
        if isinstance(node, list):
            return [inlined(item) for item in node]
        if not isinstance(node, dict):
            return node
        node = definitions.get(node.get("$ref", "").rpartition("/")[2], {}) | node
        return {key: inlined(value) for key, value in node.items() if key not in ("$ref", "title")}

    return inlined(schema)


def _lean(schema: dict[str, Any]) -> dict[str, Any]:
    """Without bounds, defaults and "or null". A call that is out of bounds is told the bound."""
    kinds = [one for one in schema.get("anyOf", ()) if one != {"type": "null"}]
    if len(kinds) == 1:
        schema = kinds[0] | schema | {"anyOf": None}
    lean = {key: schema[key] for key in _TOLD_TO_A_MODEL if schema.get(key)}
    if "items" in lean:
        lean["items"] = _lean(lean["items"])
    if "properties" in lean:
        lean["properties"] = {name: _lean(one) for name, one in lean["properties"].items()}
    return lean


def _is_struct(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, msgspec.Struct)


def _type_name(kind: Any) -> str:
    return "json" if _is_struct(kind) else _TYPE_NAMES.get(kind, "text")


def kind_and_meta(annotation: Any) -> tuple[Any, msgspec.Meta]:
    if get_origin(annotation) is not Annotated:
        return annotation, msgspec.Meta()
    kind, *_, meta = get_args(annotation)
    return kind, meta


def _describe(parameter: inspect.Parameter) -> dict[str, Any]:
    kind, meta = kind_and_meta(parameter.annotation)
    if get_origin(kind) in (Union, UnionType):
        kind = next(member for member in get_args(kind) if member is not NoneType)
    many = get_origin(kind) is list
    kind = get_args(kind)[0] if many else kind
    name = parameter.name.rstrip("_").replace("_", "-")
    choices = list(get_args(kind)) if get_origin(kind) is Literal else []
    listed = f" One of: {', '.join(choices)}." if choices else ""
    required = parameter.default is parameter.empty
    positional = parameter.kind is not parameter.KEYWORD_ONLY
    shown = "the current folder" if parameter.default == "." else parameter.default
    default = f" Default: {shown}." if shown and not required else ""
    return {
        "name": parameter.name,
        "flag": f"-{name}" if len(name) == 1 else f"--{name}",
        "metavar": meta.title or name.upper(),
        "type": "secret" if meta.extra else _type_name(kind),
        "many": many,
        "words": positional and parameter.name in _IN_WORDS and not many,
        "positional": positional,
        "required": required,
        "choices": choices,
        "help": f"{meta.description or ''}{listed}{default}".strip(),
    }
