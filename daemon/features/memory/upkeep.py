"""The embedding model's download, and memory's lines in `doctor`."""

import asyncio
from collections.abc import Iterator
from datetime import datetime

from ....client import rpc
from ....client.errors import UserError
from ....providers.embedding import minilm
from ....providers.memory.records import Filter
from ...core.commands import Caller, Report
from ...core.feature import Check
from ...core.host import Host
from ...core.runtime import Runtime
from ...services.embedding import download_folder, model_fix, own_folder
from ...services.memory.memories import Memories
from . import backups
from .presentation import counted


def needs_model(host: Host) -> bool:
    return not own_folder(host) and bool(minilm.wrong_files(download_folder(host)))


async def download_model(host: Host, caller: Caller) -> Report:
    """Download the embedding model, all-MiniLM-L6-v2 (24 MB)."""
    loop, folder = asyncio.get_running_loop(), download_folder(host)

    def on_progress(done: int, total: int) -> None:
        asyncio.run_coroutine_threadsafe(caller.progress("Downloading", done, total), loop).result()

    host.state.create()
    try:
        await asyncio.to_thread(minilm.download, folder, on_progress)
    except minilm.ModelError as error:
        raise UserError(
            f"{error}; recall uses keywords until `claude-hooks model download` succeeds"
        ) from None
    rpc.ask(host.state, "model load", seconds=30)
    return Report({"folder": str(folder)}, f"The model is in {folder}.")


async def load_model(runtime: Runtime, caller: Caller) -> Report:
    """Load the model if it has arrived, and embed what waits for it."""
    memories = runtime.service(Memories)
    embedder = await memories.ready()
    await memories.start()
    return Report(embedder and embedder.name)


def checks(host: Host) -> Iterator[Check]:
    folder = own_folder(host) or download_folder(host)
    if needs_model(host) or not folder.is_dir():
        finding = f"missing or damaged in {folder}; recall uses keywords only"
        yield Check("model", finding, model_fix(host))
    else:
        yield Check("model", str(folder))


async def live_checks(runtime: Runtime) -> list[Check]:
    memories = runtime.service(Memories)
    await memories.ready()
    await memories.check_for_damage()
    backup_check = await backups.check(runtime)
    if damage := memories.unmended_damage():
        return [Check(damage.key, damage.message, damage.fix), backup_check]
    groups = await memories.store.tally(Filter())
    count, embedded = sum(group[2] for group in groups), sum(group[3] for group in groups)
    finding = f"{counted(count)}, {count - embedded:,} waiting for a vector"
    if written := await memories.store.last_write():
        finding += f"; last good write {datetime.fromtimestamp(written):%Y-%m-%d %H:%M}"
    return [Check("memory", finding), backup_check]
