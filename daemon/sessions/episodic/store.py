"""The archive as a store for `forget`."""

from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial

from claude_hooks.client.common.redaction.exact import ExactText
from claude_hooks.daemon.core.kept_text import Hint, Masked, Piece, RemainingCopy
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.erasure.masked_memories import masked_memory
from claude_hooks.daemon.memory.store.pieces import memories_for
from claude_hooks.daemon.sessions.episodic import EpisodicConfig, remote
from claude_hooks.daemon.sessions.episodic.archive import (
    EMBED_JOB,
    EpisodicArchive,
    path_of,
    piece_of,
)
from claude_hooks.daemon.turns.forgetting.stores import scrub
from claude_hooks.providers.memory.writer import Writer


class Exchanges:
    label, places = "conversations", ("episodes.db:*",)

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        if path_of(runtime).exists():
            async for page in memories_for(await runtime.service(EpisodicArchive).store(), hint):
                yield list(map(piece_of, page))

    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> list[RemainingCopy]:
        return await self._change(runtime, pieces, Writer.erase)

    async def mask(self, runtime: Runtime, pieces: Sequence[Piece], secret: ExactText) -> Masked:
        rewrite = partial(Writer.rewrite, how=partial(masked_memory, secret.masked))
        copies = await self._change(runtime, pieces, rewrite)
        if pieces:
            await runtime.jobs.add(EMBED_JOB, None, key="")
        return Masked(copies=copies)

    async def _change(
        self, runtime: Runtime, pieces: Sequence[Piece], how: Callable[[Writer, list[str]], None]
    ) -> list[RemainingCopy]:
        if not path_of(runtime).exists():
            return []
        store = await runtime.service(EpisodicArchive).store()
        gone = await store.get(ids := [str(one.key) for one in pieces])
        await store.write(lambda writer: how(writer, ids))
        # Even with none: a run that broke off may have left the text in the journal.
        copies, config = await scrub(store.writer), runtime.config[EpisodicConfig]
        own = {one.session for one in gone if one.session and "host" not in one.metadata}
        for session in own:  # the server is sent them again, as they are now
            await remote.queue(runtime, session)
        if own and config.server_url and not (config.enabled and config.mode == "client"):
            copies.append(
                RemainingCopy(
                    "the episodic server", "what was sent there, since this is no client now"
                )
            )
        return copies
