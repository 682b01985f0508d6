"""A trusted project's own settings: .claude-hooks/lsp-engine.toml and cclsp.json."""

import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from claude_hooks.client.common.errors import UserError, in_plain_words
from claude_hooks.client.common.files import file_stamp, read_text

T = TypeVar("T")

FILE = ".claude-hooks/lsp-engine.toml"

Words = Annotated[list[str], Meta(min_length=1)]


class ServerSettings(Struct, rename="camel"):
    extensions: list[str]
    command: Words
    root_dir: str = "."
    initialization_options: dict[str, Any] = {}

    def __post_init__(self) -> None:
        self.extensions = [suffix_of(f".{one}") for one in self.extensions]

    def takes(self, root: str, path: Path) -> bool:
        folder = os.path.normpath(os.path.join(root, self.root_dir))
        return suffix_of(path.name) in self.extensions and path.is_relative_to(folder)


class _Table(Struct, forbid_unknown_fields=True):
    pass


class Preload(_Table):
    max_files: Annotated[int, Meta(ge=0)] = 200
    use_code_graph: bool = True


class CompileAware(_Table):
    enabled: bool = False
    commands: dict[str, Words] = {}  # by the extension of the files that set each off
    debounce_seconds: Annotated[float, Meta(ge=0)] = 1.5
    timeout_seconds: Annotated[float, Meta(gt=0)] = 300


class SessionLocks(_Table):
    debounce_seconds: Annotated[float, Meta(ge=0)] = 30
    query_timeout_ms: Annotated[int, Meta(ge=0)] = 500


class MemoryLimits(_Table):
    max_files_per_lsp: Annotated[int, Meta(ge=1)] = 500


class Settings(_Table):
    servers: list[ServerSettings] = []
    preload: Preload = field(default_factory=Preload)
    compile_aware: CompileAware = field(default_factory=CompileAware)
    session_locks: SessionLocks = field(default_factory=SessionLocks)
    memory: MemoryLimits = field(default_factory=MemoryLimits)


class _Cclsp(Struct):
    servers: list[ServerSettings]


_TYPESCRIPT = "ts tsx mts cts js jsx mjs cjs"
_USUAL = (
    ("py pyi", "pyright-langserver --stdio"),
    ("py pyi", "basedpyright-langserver --stdio"),
    ("py pyi", "pylsp"),
    (_TYPESCRIPT, "typescript-language-server --stdio"),
    ("go", "gopls"),
    ("rs", "rust-analyzer"),
    ("c h cc cpp cxx hpp", "clangd"),
    ("java", "jdtls"),
    ("rb", "ruby-lsp"),
)
_OWN_PROGRAMS = ("node_modules/.bin", ".venv/bin", ".venv/Scripts", "venv/bin")


def suffix_of(path: str) -> str:
    return path.rpartition(".")[2].strip().lower()


def settings_of(root: str, env: Mapping[str, str]) -> Settings:
    """Raises UserError."""
    own, shared = Path(root, FILE), Path(root, env.get("CCLSP_CONFIG_PATH") or "cclsp.json")
    return _read(own, file_stamp(own), shared, file_stamp(shared))


def usual_servers() -> Iterator[ServerSettings]:
    """For files that no configured one takes, in the order of preference."""
    return (ServerSettings(extensions.split(), command.split()) for extensions, command in _USUAL)


def search_path(root: str, env: Mapping[str, str]) -> str:
    """The session's, and then the project's own tools."""
    folders = [
        *filter(os.path.isabs, os.get_exec_path(env)),
        *(f"{root}/{one}" for one in _OWN_PROGRAMS),
    ]
    return os.pathsep.join(folders)


@lru_cache(maxsize=64)
def _read(own: Path, has_own: object, shared: Path, has_shared: object) -> Settings:
    settings = _parsed(own, Settings) if has_own else Settings()
    settings.servers += _parsed(shared, _Cclsp).servers if has_shared else []
    return settings


def _parsed(path: Path, kind: type[T]) -> T:
    try:
        text = read_text(path)
        return msgspec.convert(tomllib.loads(text) if kind is Settings else json.loads(text), kind)
    except (ValueError, OSError, msgspec.ValidationError) as error:
        raise UserError(f"{path}: {in_plain_words(error)}") from None
