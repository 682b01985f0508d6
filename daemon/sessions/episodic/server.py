"""The server's routes. Names are only ever values in the database, and so cannot choose a path."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from urllib.parse import unquote

from aiohttp import web
from msgspec.structs import replace

from claude_hooks.client import wire
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.http_guard import refusal
from claude_hooks.client.common.redact import learn, redact
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.claude.lines import entries_in
from claude_hooks.daemon.hosts.decoding import storable
from claude_hooks.daemon.hosts.folding import TranscriptReader
from claude_hooks.daemon.sessions.episodic import EpisodicConfig
from claude_hooks.daemon.sessions.episodic.archive import EpisodicArchive, exchange, path_of
from claude_hooks.daemon.sessions.episodic.intake import SYNC_JOB
from claude_hooks.daemon.sessions.episodic.remote import token_of
from claude_hooks.daemon.turns.machine import advance
from claude_hooks.daemon.turns.text.cleaning import clean_segment
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.records import Memory

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_MOST_RESULTS = 100
_PLAIN_NAME = lazy_regex(r"\w[\w.-]{0,199}")


def application(runtime: Runtime, host: str) -> web.Application:
    routes = _Routes(runtime)

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not (token := token_of(runtime)):
            return _error(503, "the server has no token")
        if (refused := refusal(request, host, token)) is not None:
            return refused
        try:
            return await handler(request)
        except UserError as error:
            return _error(400, str(error))

    served = web.Application(client_max_size=wire.MAX_PAYLOAD, middlewares=[guard])
    served.add_routes(
        [
            web.get("/health", routes.health),
            web.get("/search", routes.search),
            web.get("/stats", routes.stats),
            web.post("/ingest", routes.ingest),
            web.post("/sync", routes.sync),
        ]
    )
    return served


class _Routes:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._archive = runtime, runtime.service(EpisodicArchive)

    async def health(self, _: web.Request) -> web.Response:
        path = path_of(self._runtime)
        return web.json_response(
            {"status": "ok", "archive": str(path), "archive_exists": path.exists()}
        )

    async def search(self, request: web.Request) -> web.Response:
        query = (request.query.get("q") or request.query.get("query") or "").strip()
        limit = request.query.get("limit", "10")
        if not query or not re.fullmatch("[1-9][0-9]{0,8}", limit):
            raise UserError("give a query as q, and any limit as a positive number")
        try:
            async with asyncio.timeout(self._runtime.config[EpisodicConfig].timeout):
                results = await self._archive.search(query, None, min(int(limit), _MOST_RESULTS))
        except TimeoutError:
            return _error(504, "the search took too long")
        return web.json_response({"query": query, "count": len(results), "results": results})

    async def stats(self, _: web.Request) -> web.Response:
        stats = await self._archive.stats()
        return web.json_response(stats | {"stdout": json.dumps(stats), "returncode": 0})

    async def ingest(self, request: web.Request) -> web.Response:
        """It takes the place of what that machine sent of the session before."""
        project = redact(storable(unquote(request.headers.get("X-Project", ""))))[:500] or "unknown"
        session, host = (
            unquote(request.headers.get(name, "")) for name in ("X-Session-Id", "X-Source-Host")
        )
        if (
            not all(map(_PLAIN_NAME.fullmatch, (session, host := host or "remote")))
            or not project.isprintable()
        ):
            raise UserError("X-Session-Id and X-Source-Host take letters, digits, _, . and -")
        body = await request.read()
        exchanges, unreadable = await asyncio.to_thread(_parsed, body, project, session, host)
        if body.strip() and not exchanges:
            raise UserError("the body holds no conversation in Claude Code's JSON Lines")
        await self._archive.put(exchanges, await self._archive.conversation(session, host))
        counts = {"bytes": len(body), "exchanges": len(exchanges), "unreadable_lines": unreadable}
        names = {"project": project, "session_id": session, "path": path_of(self._runtime).name}
        return web.json_response({"status": "ok", **names, **counts})

    async def sync(self, _: web.Request) -> web.Response:
        await self._runtime.jobs.add(SYNC_JOB, None, key="")
        return web.json_response({"status": "ok", "stdout": "a sync is queued", "returncode": 0})


def _parsed(body: bytes, project: str, session: str, host: str) -> tuple[list[Memory], int]:
    reader = TranscriptReader(overhear=lambda text, _: learn(text))
    segments = [
        clean_segment(one) for one, _ in reader.segments(entries_in(body.splitlines(keepends=True)))
    ]
    turns, _ = advance(session, {}, segments)
    found = [
        exchange(replace(turn, key=turn.key[:200], project=project), host)
        for turn in turns.values()
        if turn.prompts and not turn.left_out
    ]
    return found, reader.unreadable


def _error(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)
