"""The client's side: sending conversations to a server, and searching there."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any
from urllib.parse import quote, urlencode

import msgspec

from claude_hooks.daemon.core.config import read_secrets
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.sessions.episodic import EpisodicConfig
from claude_hooks.daemon.sessions.episodic.archive import EpisodicArchive
from claude_hooks.providers.errors import RefusedError, UnreachableError
from claude_hooks.providers.http import Http, bearer
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.text import prompt_and_result

PUSH_JOB = "episodic.push"
SECRET = "EPISODIC_TOKEN"


class _Found(msgspec.Struct):
    results: list[dict[str, Any]]


def token_of(host: Host) -> str:
    return (host.config[EpisodicConfig].token or read_secrets(host.state).get(SECRET, "")).strip()


async def queue(runtime: Runtime, session: str, delay: float = 0) -> None:
    if runtime.config[EpisodicConfig].mode == "client":
        await runtime.jobs.add(PUSH_JOB, session, key=session, delay=delay)


async def push(runtime: Runtime, session: str) -> None:
    """Made afresh from the archive, and so redacted and without what is opted out or forgotten."""
    if runtime.config[EpisodicConfig].mode != "client":
        return
    exchanges = await runtime.service(EpisodicArchive).conversation(session)
    names = {
        "X-Project": exchanges[-1].project if exchanges else "none",
        "X-Session-Id": session,
        "X-Source-Host": socket.gethostname(),
    }
    headers = {name: quote(value, safe="/:") for name, value in names.items()}
    async with (
        _server(runtime) as http,
        http.open("POST", "/ingest", _transcript(exchanges), headers),
    ):
        pass


async def search(runtime: Runtime, query: str, count: int) -> list[dict[str, Any]]:
    async with _server(runtime) as http:
        path = f"/search?{urlencode({'q': query, 'limit': count})}"
        return (await http.json("GET", path, None, _Found)).results


async def check(runtime: Runtime) -> None:
    async with _server(runtime) as http:
        await http.json("GET", "/health", None, dict[str, Any])


@asynccontextmanager
async def _server(runtime: Runtime) -> AsyncIterator[Http]:
    config = runtime.config[EpisodicConfig]
    if not (token := token_of(runtime)):
        raise RefusedError(f"there is no token; run `claude-hooks secret set {SECRET}`")
    async with aclosing(Http(config.server_url, bearer(token))) as http:
        try:
            async with asyncio.timeout(config.timeout):
                yield http
        except TimeoutError:
            raise UnreachableError(f"{http.place} did not answer in {config.timeout:g} s") from None


def _transcript(exchanges: list[Memory]) -> bytes:
    records = (
        {
            "type": role,
            "promptId": (one.source or one.id).rpartition("/")[2],
            "timestamp": one.time,
            "origin": {"kind": "human"},
            "message": {"role": role, "content": text},
        }
        for one in exchanges
        for role, text in zip(
            ("user", "assistant"), prompt_and_result(one.text) or (), strict=False
        )
    )
    return msgspec.json.Encoder().encode_lines(list(records))
