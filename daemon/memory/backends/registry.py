"""The kinds of back end. A kind's code is imported only when it is opened."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from claude_hooks.daemon.core.config import Schema
from claude_hooks.daemon.core.installation.packages import entry_points
from claude_hooks.daemon.memory.backends import config

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from claude_hooks.providers.backends import Backend
    from claude_hooks.providers.mcp import McpClient

ENTRY_POINTS = "claude_hooks.backends"


class BackendKind(Struct, frozen=True):
    settings: type[config.BackendConfig]
    open: Callable[..., "Backend"]  # given its settings, and the file for its `index`
    batch: int = 10  # changes in one `store`
    shared: bool = False  # it is a `Shared` one
    text_only: bool = False  # it has no use for our vectors
    by_session: bool = False  # it gets summaries of sessions, and is asked as one starts
    searched: bool = True  # at a prompt
    index: str = ""  # a file that it keeps in the state folder


def mcp_client(settings: config.McpConfig) -> "McpClient":
    from claude_hooks.providers.mcp import McpClient

    return McpClient(settings.mcp_url, settings.headers, settings.command, settings.env)


def _pgvector(settings: config.PgvectorConfig) -> "Backend":
    from claude_hooks.providers.backends.postgres.backend import Postgres

    return Postgres(settings.dsn, settings.schema)


def _folder(settings: config.FolderConfig, index: Path | None = None) -> "Backend":
    from claude_hooks.providers.backends.folder.backend import Folder

    return Folder(settings.path, index, writes=settings.store_mode == "auto")


def _qdrant(settings: config.QdrantConfig) -> "Backend":
    from claude_hooks.providers.backends.qdrant import Qdrant

    return Qdrant(mcp_client(settings), settings.collection)


def _memory_kg(settings: config.McpConfig) -> "Backend":
    from claude_hooks.providers.backends.memory_kg import MemoryKg

    return MemoryKg(mcp_client(settings))


def _hindsight(settings: config.HindsightConfig) -> "Backend":
    from claude_hooks.providers.backends.hindsight import Hindsight

    return Hindsight(settings.url, settings.api_key, settings.bank)


def _plugin(point: "EntryPoint", settings: config.PluginConfig) -> "Backend":
    backend: Backend = point.load()(settings.options)
    return backend


KINDS = {
    point.name: BackendKind(config.PluginConfig, partial(_plugin, point))
    for point in entry_points(ENTRY_POINTS)
    if point.name.isidentifier() and point.name != "sqlite_vec"
} | {
    "pgvector": BackendKind(config.PgvectorConfig, _pgvector, batch=200, shared=True),
    "folder": BackendKind(
        config.FolderConfig,
        _folder,
        batch=200,
        shared=True,
        text_only=True,
        searched=False,
        index="folder.db",
    ),
    "qdrant": BackendKind(config.QdrantConfig, _qdrant, text_only=True),
    "memory_kg": BackendKind(config.McpConfig, _memory_kg, text_only=True),
    "hindsight": BackendKind(config.HindsightConfig, _hindsight, by_session=True, searched=False),
}

TABLES: Schema = {"providers.sqlite_vec": config.LocalConfig} | {
    f"providers.{name}": kind.settings for name, kind in KINDS.items()
}
