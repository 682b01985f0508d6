"""The `episodic` commands."""

import secrets
from collections.abc import Mapping
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.feature_set import RunningFeatures
from claude_hooks.daemon.core.installation import config_editing
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.store.scope import Place
from claude_hooks.daemon.sessions.episodic import EpisodicConfig, intake, remote
from claude_hooks.daemon.sessions.episodic.archive import EpisodicArchive
from claude_hooks.providers.errors import ProviderError
from claude_hooks.providers.memory.records import Filter

SERVER_PROBLEM = "episodic.server"


async def search(
    runtime: Runtime,
    caller: Caller,
    query: Annotated[list[str], Meta(description="What to look for.")],
    *,
    k: Annotated[int, Meta(ge=1, le=100, title="N", description="The most hits.")] = 10,
    project: Annotated[
        str | None, Meta(title="DIR", description="Only this one, and only here.")
    ] = None,
    local: Annotated[bool, Meta(description="In client mode, do not ask the server.")] = False,
) -> Report:
    """Search whole past conversations, by meaning and keyword."""
    words, hits = " ".join(query), None
    if runtime.config[EpisodicConfig].mode == "client" and not (local or project):
        try:
            hits = await remote.search(runtime, words, k)
        except ProviderError as error:
            await caller.note(f"Searching this machine's only: {error}")
    if hits is None:
        projects = (await Place(project).key(runtime, caller),) if project else None
        hits = await runtime.service(EpisodicArchive).search(words, projects, k)
    lines = [
        f"{str(hit.get('time', ''))[:10]} {hit.get('location')}\n  {hit.get('quote')}"
        for hit in hits
    ]
    if await runtime.jobs.due(intake.SYNC_JOB):
        lines.append("Earlier sessions are still being read, so try again later.")
    nothing = "Nothing found. `claude-hooks episodic sync` reads earlier sessions."
    return Report(hits, "\n".join(lines) or nothing)


async def show(
    runtime: Runtime,
    caller: Caller,
    session: Annotated[str, Meta(description="As a hit names it.")],
) -> Report:
    """Print a whole conversation."""
    store = await runtime.service(EpisodicArchive).store()
    if not (found := await store.newest(Filter(session=session.rpartition("/")[2]))):
        raise UserError(f"the archive has no session {session}")
    rows = [{"time": one.time, "text": one.text} for one in reversed(found)]
    return Report(
        rows, "\n\n".join(f"# {one.time:%Y-%m-%d %H:%M}\n{one.text}" for one in reversed(found))
    )


async def sync(runtime: Runtime, caller: Caller) -> Report:
    """Add the transcripts that your coding agents still have."""
    added = await intake.sync(runtime, caller.env)
    stats = await runtime.service(EpisodicArchive).stats()
    said = f"Added {added:,} exchanges; the archive has {stats['conversations']:,} conversations."
    return Report({"added": added} | stats, said)


async def serve(
    runtime: Runtime,
    caller: Caller,
    *,
    host: Annotated[str, Meta(description="Such as 0.0.0.0, for other machines.")] = "",
    port: Annotated[int, Meta(ge=0, le=65535, description="Another than 11435.")] = 0,
) -> Report:
    """Turn on server mode, and make its token."""
    if not remote.token_of(runtime):
        config_editing.keep_secret(runtime, remote.SECRET, secrets.token_urlsafe(32))
    chosen = {"mode": "server", "server_host": host, "server_port": port}
    await _configure(runtime, {key: value for key, value in chosen.items() if value})
    if problem := next((one for one in runtime.problems.all() if one.key == SERVER_PROBLEM), None):
        raise UserError(f"{problem.message}; {problem.fix}")
    config = runtime.config[EpisodicConfig]
    url = f"http://{config.server_host}:{config.server_port}"
    return Report(
        {"url": url}, f"Serving {url}. Clients need the token from `claude-hooks episodic token`."
    )


async def token(runtime: Runtime, caller: Caller) -> Report:
    """Print the token."""
    if not (known := remote.token_of(runtime)):
        raise UserError("there is no token; `claude-hooks episodic serve` makes one")
    return Report({"token": known}, known)


async def connect(
    runtime: Runtime, caller: Caller, url: Annotated[str, Meta(description="The server's.")]
) -> Report:
    """Turn on client mode. The token is asked for, or taken from EPISODIC_TOKEN."""
    if urlsplit(url).scheme not in ("http", "https"):
        raise UserError("give the server as http://HOST:PORT or https://HOST")
    given = caller.env.get(remote.SECRET)
    if not (given or remote.token_of(runtime)):
        given = await caller.ask("The server's token: ", secret=True)
    if given:
        config_editing.keep_secret(runtime, remote.SECRET, given)
    await _configure(runtime, {"mode": "client", "server_url": url})
    for (session,) in await (await runtime.service(EpisodicArchive).store()).reader.query(
        "SELECT DISTINCT session FROM memories"
    ):
        await remote.queue(runtime, session)
    try:
        await remote.check(runtime)
    except ProviderError as error:
        return Report({"connected": False}, f"Saved, but conversations will wait: {error}")
    return Report(
        {"connected": True}, "Connected. Each conversation is sent, redacted, when it ends."
    )


async def _configure(runtime: Runtime, values: Mapping[str, object]) -> None:
    config_editing.write(runtime, {f"episodic.{key}": value for key, value in values.items()})
    await RunningFeatures.of(runtime).apply_config()
