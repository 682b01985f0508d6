"""The embedding model's download, and memory's lines in `doctor`."""

import asyncio
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

from msgspec import Meta

from claude_hooks.client import rpc
from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.feature import Check
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.store import backups
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.text.presentation import counted
from claude_hooks.daemon.models.embedding.service import Embedding
from claude_hooks.daemon.models.embedding.sources import (
    DOWNLOADED,
    download_folder,
    fix_for,
    own_folder,
    spec_of,
)
from claude_hooks.daemon.models.embedding_config import EmbeddingConfig
from claude_hooks.providers.embedding import ModelError, minilm
from claude_hooks.providers.embedding.builtin.files import is_whole
from claude_hooks.providers.memory import staging
from claude_hooks.providers.memory.records import Filter


def needs_model(host: Host) -> bool:
    """Whichever model searches, the classifiers read the built-in one's vectors."""
    return not is_whole(download_folder(host))


async def download_model(
    host: Host,
    caller: Caller,
    *,
    source: Annotated[
        str, Meta(description="A folder with its model.safetensors and tokenizer.json, if offline.")
    ] = "",
) -> Report:
    """Download the built-in model, granite-embedding-107m-multilingual (223 MB; 112 MB is kept)."""
    from claude_hooks.providers.embedding.builtin.download import download

    loop, folder = asyncio.get_running_loop(), download_folder(host)

    def on_progress(done: int, total: int) -> None:
        asyncio.run_coroutine_threadsafe(caller.progress("Downloading", done, total), loop).result()

    host.state.create()
    originals = caller.path(source) if source else None
    try:
        await asyncio.to_thread(download, folder, on_progress, originals)
    except ModelError as error:
        raise UserError(
            f"{error}; {_without_model(host)} until `claude-hooks model download` succeeds"
        ) from None
    rpc.call_if_running(host.state, "model load", seconds=30)
    return Report({"folder": str(folder)}, f"The model is in {folder}.")


async def load_model(runtime: Runtime, caller: Caller) -> Report:
    """Load the model if it has arrived, and embed what waits for it."""
    memories = runtime.service(Memories)
    embedder = await memories.vectors.ready()
    await memories.start()
    return Report(embedder and embedder.name)


def checks(host: Host) -> Iterator[Check]:
    folder, own = download_folder(host), own_folder(host)
    if own and host.config[EmbeddingConfig].primary == "builtin" and not own.is_dir():
        finding = f"missing or damaged in {own}; recall uses keywords only"
        yield Check("model", finding, fix_for(spec_of(host, "builtin")))
    elif needs_model(host):
        finding = f"missing or damaged in {folder}; {_without_model(host)}"
        yield Check("model", finding, fix_for(DOWNLOADED))
    else:
        yield Check("model", str(folder))


def _without_model(host: Host) -> str:
    if spec_of(host, host.config[EmbeddingConfig].primary) != DOWNLOADED:
        return "prompts and turns cannot be classified"
    if (host.state.models / minilm.NAME).is_dir():
        return "recall uses the previous model or keywords"
    return "recall uses keywords"


async def live_checks(runtime: Runtime) -> list[Check]:
    memories = runtime.service(Memories)
    await memories.vectors.ready()
    await memories.check_for_damage()
    backup_check = await backups.check(runtime)
    if damage := memories.unmended_damage():
        return [Check(damage.key, damage.message, damage.fix), backup_check]
    groups = await memories.store.tally(Filter())
    count, embedded = sum(group[2] for group in groups), sum(group[3] for group in groups)
    finding = f"{counted(count)}, {count - embedded:,} waiting for a vector"
    if written := await memories.store.last_write():
        finding += f"; last good write {datetime.fromtimestamp(written):%Y-%m-%d %H:%M}"
    return [Check("memory", finding), backup_check, *await _embedder_checks(runtime, count)]


async def _embedder_checks(runtime: Runtime, count: int) -> list[Check]:
    """Each server gets a real request."""
    embedding, store, found = runtime.service(Embedding), runtime.service(Memories).store, []
    wanted, embedding.unusable = embedding.wanted, ""
    breakers = [route.breaker for route in wanted.routes if not wanted.in_process] if wanted else []
    for route in wanted.routes[1:] if wanted else ():
        route.mismatch = ""  # the user may have mended it
    for breaker in breakers or filter(None, [None if wanted else embedding.first_contact]):
        well = await breaker.probe_now()
        assert breaker.outage
        if not well:
            message = breaker.outage.message.replace("{}", breaker.fault)
            found.append(Check(breaker.outage.key, message, breaker.outage.fix))
    if wanted := embedding.wanted:
        routes = ", then ".join(str(route.spec) for route in wanted.routes)
        finding = f"{routes}; {wanted.dimensions} dimensions, cosines scaled by {wanted.scale:.2f}"
        if wanted.name != store.embedder:
            staged = await store.reader.run(staging.count)
            finding += f"; {staged:,} of {count:,} re-embedded, while {store.embedder} serves"
        found.append(Check("embedder", finding))
    return found
