"""The `[providers.NAME]` tables."""

import re
from typing import Annotated, Any, Literal

from msgspec import Meta

from claude_hooks.daemon.core.config import Table

RecallK = Annotated[int, Meta(ge=0, le=5, description="The most that it gives one prompt.")]

CANARY = "pgvector-canary"  # the name of its job, its problem and the time at which it passed


class LocalConfig(Table, frozen=True):
    recall_k: RecallK = 5


class BackendConfig(Table, frozen=True):
    enabled: Annotated[bool, Meta(description="Whether it is used.")] = False
    recall_k: RecallK = 5
    store_mode: Annotated[
        Literal["auto", "off"], Meta(description="Whether it is sent what is stored.")
    ] = "auto"
    recall_seconds: Annotated[
        float, Meta(gt=0, le=0.7, description="The longest that a hook waits for it.")
    ] = 0.5
    timeout: Annotated[float, Meta(gt=0, description="Seconds for any other request.")] = 10

    @property
    def address(self) -> object:
        """Changes when it may be another store."""
        return None


class SharedConfig(BackendConfig, frozen=True):
    projects: Annotated[
        tuple[Annotated[str, Meta(min_length=1)], ...],
        Meta(description='Only these: keys, patterns with *, or "global". If empty, all.'),
    ] = ()


class FolderConfig(SharedConfig, frozen=True):
    path: Annotated[str, Meta(description="A folder that Syncthing, Dropbox or git carries.")] = ""

    @property
    def address(self) -> object:
        return self.path


class PgvectorConfig(SharedConfig, frozen=True):
    dsn: Annotated[str, Meta(description="postgresql://USER:${PASSWORD}@HOST/DATABASE")] = ""
    schema: Annotated[
        str, Meta(pattern="^[a-z_][a-z0-9_]{0,39}$", description="The schema of our tables.")
    ] = "claude_hooks"
    canary_hours: Annotated[
        float, Meta(ge=0, description="Between backups that are tried out; 0 for none.")
    ] = 24
    backups_kept: Annotated[int, Meta(ge=1, description="How many of those to keep.")] = 3

    @property
    def address(self) -> object:
        place, _, query = self.dsn.rpartition("@")[2].partition("?")
        return place, re.findall(r"\b(?:host|port|dbname|database)=[^&]*", query), self.schema


class McpConfig(BackendConfig, frozen=True):
    mcp_url: Annotated[str, Meta(description="Its streamable HTTP address.")] = ""
    headers: Annotated[dict[str, str], Meta(description="Sent to that address.")] = {}
    command: Annotated[tuple[str, ...], Meta(description="Else the program, for stdio.")] = ()
    env: Annotated[dict[str, str], Meta(description="Variables for that program.")] = {}

    @property
    def address(self) -> object:
        """A new key, or a new version of the program, is no new store."""
        places = {k: v for k, v in self.env.items() if re.search("URL|PATH|COLLECTION", k)}
        places.pop("PATH", None)
        return self.mcp_url or sorted(places.items()) or self.command


class QdrantConfig(McpConfig, frozen=True):
    collection: Annotated[str, Meta(description="Unless the server sets its own.")] = "memory"

    @property
    def address(self) -> object:
        return super().address, self.collection


class HindsightConfig(BackendConfig, frozen=True):
    url: Annotated[str, Meta(description="Where it listens.")] = "http://localhost:8888"
    api_key: Annotated[str, Meta(description="Its token, best written as ${NAME}.")] = ""
    bank: Annotated[str, Meta(min_length=1, description="It is created.")] = "claude-sessions"

    @property
    def address(self) -> object:
        return self.url, self.bank


class PluginConfig(BackendConfig, frozen=True):
    options: Annotated[dict[str, Any], Meta(description="Given to its factory.")] = {}

    @property
    def address(self) -> object:
        return self.options
