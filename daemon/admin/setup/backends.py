"""Setting up PostgreSQL and Hindsight."""

from msgspec.structs import replace

from claude_hooks.client.common.redact import redact
from claude_hooks.daemon.admin.setup.dialogue import Dialogue
from claude_hooks.daemon.memory.backends.config import (
    BackendConfig,
    HindsightConfig,
    PgvectorConfig,
)
from claude_hooks.daemon.memory.backends.links import verified
from claude_hooks.daemon.memory.backends.registry import KINDS


async def tried(kind: str, settings: BackendConfig) -> str:
    backend = KINDS[kind].open(settings)
    try:
        return await verified(backend, settings)
    finally:
        await backend.close()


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
