"""Typed configuration: one struct a table, with errors that name the file, line and key."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

import msgspec
from msgspec import Meta

from claude_hooks.client.common.errors import UserError, in_plain_words
from claude_hooks.client.common.files import file_stamp, read_text, write_atomically
from claude_hooks.client.common.optout import DEFAULT_MARKER
from claude_hooks.client.common.paths import State
from claude_hooks.providers.lazy_regex import lazy_regex

_REFERENCE = lazy_regex(r"\$\{(\w+)\}")


REMOTE = Meta(extra={"remote": True})
"""Marks a switch that `Overrides` may set. Only telemetry and notifications have such."""


class Overrides(msgspec.Struct):
    """Switches that another machine has set. A stored format."""

    source: str = ""
    needs: list[str] = []  # the user's own switches, without which these count for nothing
    values: dict[str, bool] = {}


class Table(msgspec.Struct, frozen=True, kw_only=True):
    """One table of config.toml. Every field has a default and a description."""


class FeatureTable(Table, frozen=True):
    enabled: Annotated[bool, Meta(description="Whether the feature runs.")] = True


class OptInTable(FeatureTable, frozen=True):
    enabled: Annotated[bool, Meta(description="Whether the feature runs.")] = False


class General(Table, frozen=True):
    disable_marker_filename: Annotated[
        str, Meta(pattern=r"^[^/\\\x00]+$", description="The name of the opt-out marker.")
    ] = DEFAULT_MARKER


class Context(Table, frozen=True):
    prompt_chars: Annotated[
        int, Meta(ge=0, le=9999, description="The most that is added to a prompt or tool result.")
    ] = 2500
    session_start_chars: Annotated[
        int, Meta(ge=0, le=9999, description="The most that is added when a session starts.")
    ] = 5000
    show_titles: Annotated[
        bool, Meta(description="Show you the titles of what is recalled, in one line.")
    ] = True


class Guards(Table, frozen=True):
    on_failure: Annotated[
        Literal["pass", "ask"], Meta(description="For a tool call whose guard is late or away.")
    ] = "pass"
    log_days: Annotated[
        int, Meta(ge=0, le=36500, description="How long decisions are kept; 0 logs none.")
    ] = 90


class Mcp(Table, frozen=True):
    all_tools: Annotated[
        bool, Meta(description="List every tool of the features that are on, in use or not.")
    ] = False


class Logging(Table, frozen=True):
    level: Annotated[
        Literal["debug", "info", "warning", "error"], Meta(description="The least that is logged.")
    ] = "info"
    max_bytes: Annotated[int, Meta(ge=1024, description="The size at which it rotates.")] = 2 << 20
    backup_count: Annotated[int, Meta(ge=1, le=99, description="Rotated files to keep.")] = 3


Schema = Mapping[str, type[Table]]
CORE_TABLES: Schema = {
    "": General,
    "context": Context,
    "guards": Guards,
    "mcp": Mcp,
    "logging": Logging,
}
T = TypeVar("T", bound=Table)


class Config:
    def __init__(self, tables: Mapping[str, Table]) -> None:
        self.tables = tables
        self._by_type = {type(table): table for table in tables.values()}

    def __getitem__(self, kind: type[T]) -> T:
        table = self._by_type[kind]
        assert isinstance(table, kind)
        return table

    def changed(self, values: Mapping[str, Any]) -> "Config":
        tables = dict(self.tables)
        for key, value in values.items():
            table, _, name = key.rpartition(".")
            tables[table] = msgspec.structs.replace(tables[table], **{name: value})
        return Config(tables)

    def values(self) -> dict[str, Any]:
        return {
            f"{name}.{key}".lstrip("."): value
            for name, table in self.tables.items()
            for key, value in msgspec.to_builtins(table).items()
        }


def fields(schema: Schema) -> dict[str, msgspec.structs.FieldInfo]:
    """Every key, by its dotted name."""
    return {
        f"{name}.{field.name}".lstrip("."): field
        for name, kind in schema.items()
        for field in _fields_of(kind)
    }


_fields_of = cache(msgspec.structs.fields)  # which evaluates every annotation


def remote_keys(schema: Schema) -> set[str]:
    return {key for key, field in fields(schema).items() if REMOTE in get_args(field.type)}


def keys_in(text: str, schema: Schema) -> set[str]:
    return {key for key, _ in _flattened(tomllib.loads(text), schema)}


def unknown_key(key: str, schema: Schema) -> str:
    known = [*fields(schema), *filter(None, schema)]
    same_name = [name for name in known if name.endswith(f".{key.lower().rpartition('.')[2]}")]
    close = difflib.get_close_matches(key.lower(), known, 1, 0.75) or same_name
    return f"unknown key {key}; " + (
        f"did you mean {close[0]}?" if close else "`claude-hooks config show` lists the keys"
    )


def parse(
    text: str,
    path: Path,
    schema: Schema,
    variables: Mapping[str, str] | None,
    *,
    only_these: bool = False,
) -> Config:
    """Without `variables`, each ${NAME} is left as written. `only_these` ignores other tables."""
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # Before Python 3.14 the error has no fields, and its place is only in its words.
        found = re.search(r"at line (\d+)", str(error))
        number = int(found[1]) if found else text.rstrip().count("\n") + 1
        key = re.match(r"\s*([\w.-]+)\s*=", text.split("\n")[number - 1])
        cause = in_plain_words(error).rpartition(" (at ")[0]
        where = f"{path}, line {number}: " + (f"{key[1]}: " if key else "")
        raise UserError(f"{where}not valid TOML ({cause})") from None
    document = {name: one for name, one in document.items() if name in schema or not only_these}
    chosen: dict[str, dict[str, Any]] = {name: {} for name in schema}
    for key_name, value in _flattened(document, schema):
        try:
            if key_name in schema:
                raise UserError(f"{key_name} is a table; write [{key_name}] with keys below it")
            table, _, name = key_name.rpartition(".")
            known = fields({table: schema[table]}) if table in schema else {}
            if key_name not in known:
                raise UserError(unknown_key(key_name, schema))
            chosen[table][name] = _checked(key_name, value, known[key_name].type, variables)
        except UserError as error:
            raise UserError(f"{path}, line {_line_of(key_name, text, schema)}: {error}") from None
    return Config({name: kind(**chosen[name]) for name, kind in schema.items()})


def _flattened(document: dict[str, Any], schema: Schema, prefix: str = "") -> Iterator[Any]:
    for name, value in document.items():
        key = prefix + name
        if isinstance(value, dict) and any(f"{table}.".startswith(f"{key}.") for table in schema):
            yield from _flattened(value, schema, f"{key}.")
        else:
            yield key, value


def _resolved(key: str, value: Any, variables: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {name: _resolved(key, item, variables) for name, item in value.items()}
    if isinstance(value, list):
        return [_resolved(key, item, variables) for item in value]
    if not isinstance(value, str):
        return value
    for name in _REFERENCE.findall(value):
        if name not in variables:
            raise UserError(f"{key} needs ${{{name}}}; run `claude-hooks secret set {name}`")
    return _REFERENCE.sub(lambda match: variables[match[1]], value)


def _checked(key: str, value: Any, kind: Any, variables: Mapping[str, str] | None) -> Any:
    value = value if variables is None else _resolved(key, value, variables)
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        choices = msgspec.json.schema(kind).get("enum")
        cause = f"expected one of {', '.join(choices)}" if choices else str(error)
        # msgspec's errors have no fields. This one quotes a pattern too long for a person to read.
        if "regex" in cause and len(cause) > 80:
            cause = f"that is not of the right form. {msgspec.json.schema(kind)['description']}"
        raise UserError(f"{key}: {cause[0].lower()}{cause[1:]}") from None


def _line_of(key: str, text: str, schema: Schema) -> int:
    """The first line by which the key is set. The parser itself keeps no positions."""
    lines = text.split("\n")
    for count in range(1, len(lines) + 1):
        with suppress(tomllib.TOMLDecodeError):
            if key in dict(_flattened(tomllib.loads("\n".join(lines[:count])), schema)):
                return count
    return 1


def read_secrets(state: State) -> dict[str, str]:
    try:
        return msgspec.convert(json.loads(read_text(state.secrets)), dict[str, str])
    except FileNotFoundError:
        return {}
    except (ValueError, msgspec.ValidationError):
        raise UserError(
            f"{state.secrets} is damaged; delete it and set each secret again"
        ) from None


class ConfigFile:
    """config.toml as last read. While it is broken, `current` is the last good one."""

    def __init__(self, state: State, schema: Schema, *, only_these: bool = False) -> None:
        self.schema, self._only_these = schema, only_these
        self.error: str | None = None
        self.text = ""
        self.overrides = Overrides()  # those in force
        self._state = state
        self._seen: object = None
        self.current = parse("", state.config, schema, None)
        self.refresh()
        if self.error:
            with suppress(UserError, OSError):
                self._adopt(read_text(state.last_good_config))

    def refresh(self) -> bool:
        """Reads the file again if it has changed. It is cheap enough for every request."""
        state = self._state
        seen = file_stamp(state.config), file_stamp(state.secrets), file_stamp(state.overrides)
        if seen == self._seen:
            return False
        self._seen = seen
        try:
            self._adopt(read_text(self._state.config) if seen[0] else "")
            self.error = None
        except UserError as error:
            self.error = str(error)
        except OSError as error:
            self.error = f"{error.filename}: {error.strerror}"
        return True

    def keep_as_last_good(self) -> None:
        if not self.error:
            with suppress(OSError):
                write_atomically(self._state.last_good_config, self.text.encode(), sync=False)

    def _adopt(self, text: str) -> None:
        variables = os.environ | read_secrets(self._state)
        own = parse(text, self._state.config, self.schema, variables, only_these=self._only_these)
        self.overrides = self._allowed_overrides(own)
        self.current, self.text = own.changed(self.overrides.values), text

    def _allowed_overrides(self, own: Config) -> Overrides:
        try:
            found = msgspec.json.decode(self._state.overrides.read_bytes(), type=Overrides)
        except (OSError, msgspec.MsgspecError):
            return Overrides()
        if not found.needs or not all(map(own.values().get, found.needs)):
            return Overrides()
        keys = remote_keys(self.schema) & found.values.keys()
        return Overrides(found.source, found.needs, {key: found.values[key] for key in keys})
