"""Setting up a shared folder, PostgreSQL and Hindsight."""

import asyncio
import os
from pathlib import Path

from msgspec.structs import replace

from claude_hooks.client import rpc
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import redact
from claude_hooks.daemon.admin.setup.dialogue import Dialogue
from claude_hooks.daemon.core.breaker import cause_of
from claude_hooks.daemon.memory.backends.config import (
    BackendConfig,
    FolderConfig,
    HindsightConfig,
    PgvectorConfig,
)
from claude_hooks.daemon.memory.backends.links import verified
from claude_hooks.daemon.memory.backends.registry import KINDS
from claude_hooks.providers.errors import ProviderError, RefusedError
from claude_hooks.providers.memory.project_limit import GLOBAL, is_within


async def tried(kind: str, settings: BackendConfig) -> str:
    backend = KINDS[kind].open(settings)
    try:
        return await verified(backend, settings)
    finally:
        await backend.close()


async def share_folder(dialogue: Dialogue, given: str, projects: list[str]) -> str:
    """Turns it on, takes what it holds and sends what is stored. Returns what to tell the user."""
    try:
        await _turn_folder_on(dialogue, given, projects)
    except (ProviderError, TimeoutError) as error:
        raise UserError(f"{cause_of(error)}; name a folder that you can write to") from None
    return await _fill_folder(dialogue)


async def choose_folder(dialogue: Dialogue) -> None:
    current = dialogue.host.config[FolderConfig]

    async def step() -> bool:
        await _turn_folder_on(dialogue, await dialogue.ask("The folder", current.path), [])
        return True

    question = "Share memory between machines through a folder that Syncthing or the like carries?"
    question = "Change the shared folder?" if current.enabled else question
    is_wanted = await dialogue.caller.confirm(f"\n{question}", default=False)
    if is_wanted and await dialogue.until_it_works(step):
        await dialogue.say(await _fill_folder(dialogue))


async def _turn_folder_on(dialogue: Dialogue, given: str, projects: list[str]) -> None:
    if not given:
        raise RefusedError("no folder was named")
    current = dialogue.host.config[FolderConfig]
    path = _whole_path(dialogue, given)
    if Path(path).is_relative_to(dialogue.host.state.root):
        raise RefusedError("that is the state folder, which only this machine may use")
    await tried("folder", replace(current, path=path))
    values = {"path": path, "projects": projects or list(current.projects), "enabled": True}
    dialogue.save({f"providers.folder.{name}": value for name, value in values.items()})


def _whole_path(dialogue: Dialogue, given: str) -> str:
    return os.path.normpath(dialogue.caller.path(os.path.expanduser(given)))


async def _fill_folder(dialogue: Dialogue) -> str:
    await dialogue.say("Exchanging memories with the folder.")
    arguments = {"source": "sqlite", "target": "folder", "again": True}
    request = rpc.request("memory migrate", arguments)
    await asyncio.to_thread(rpc.call, dialogue.host.state, request)
    config = dialogue.host.config[FolderConfig]
    what = ", ".join(config.projects) or "every project and the global memories"
    said = [
        f"This machine now shares {what} through {config.path}. The files are not encrypted."
        " Run the same command on the others; `claude-hooks doctor` says how it stands."
    ]
    if config.projects:
        listed = await asyncio.to_thread(
            rpc.call, dialogue.host.state, rpc.request("project list", as_json=True)
        )
        keys = [GLOBAL, *(row["key"] for row in listed["result"])]
        said += [
            f"But no project here is called {name}; `claude-hooks project list` has their keys."
            for name in config.projects
            if not any(is_within([name], key) for key in keys)
        ]
        said.append(
            "To share every project: claude-hooks config set providers.folder.projects '[]'"
        )
    return "\n".join(said)


async def choose_postgres(dialogue: Dialogue) -> None:
    current = dialogue.host.config[PgvectorConfig]

    async def step() -> None:
        question = "Its address, as postgresql://USER:PASSWORD@HOST/DATABASE (not shown)"
        dsn = await dialogue.ask(question, current.dsn, secret=True)
        await dialogue.say(f"Connected: {await tried('pgvector', replace(current, dsn=dsn))}.")
        secret = redact(dsn) != dsn or ":" in dsn.partition("://")[2].rpartition("@")[0]
        dsn = dialogue.hidden("pgvector_dsn", dsn) if secret else dsn
        dialogue.save({"providers.pgvector.dsn": dsn, "providers.pgvector.enabled": True})
        await dialogue.say(
            "To share earlier memories too: claude-hooks memory migrate sqlite pgvector"
        )

    question = "Change the PostgreSQL settings?" if current.enabled else None
    question = question or "Share memory between machines through PostgreSQL?"
    if await dialogue.caller.confirm(f"\n{question}", default=False):
        await dialogue.until_it_works(step)


async def choose_hindsight(dialogue: Dialogue) -> None:
    current = dialogue.host.config[HindsightConfig]

    async def step() -> None:
        url = await dialogue.ask("Its address", current.url)
        key = await dialogue.ask("Its token, if any", current.api_key, secret=True)
        found = await tried("hindsight", replace(current, url=url, api_key=key))
        await dialogue.say(f"Connected: {found}.")
        values = {"url": url, "api_key": dialogue.hidden("hindsight_api_key", key), "enabled": True}
        dialogue.save({f"providers.hindsight.{name}": value for name, value in values.items()})

    question = "Change the Hindsight settings?" if current.enabled else "Use a Hindsight server?"
    if await dialogue.caller.confirm(f"\n{question}", default=False):
        await dialogue.until_it_works(step)
