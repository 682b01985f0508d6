"""The archive as a store for `forget`."""

from collections.abc import AsyncIterator, Sequence

from claude_hooks.daemon.core.kept_text import Hint, Piece, RemainingCopy
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.store.pieces import memories_for
from claude_hooks.daemon.sessions.episodic import EpisodicConfig, remote
from claude_hooks.daemon.sessions.episodic.archive import EpisodicArchive, path_of, piece_of
from claude_hooks.daemon.turns.forgetting.stores import scrub


class Exchanges:
    label, places = "conversations", ("episodes.db:*",)

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        if path_of(runtime).exists():
            async for page in memories_for(await runtime.service(EpisodicArchive).store(), hint):
                yield list(map(piece_of, page))

    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> list[RemainingCopy]:
        if not pieces:
            return []
        store, ids = (
            await runtime.service(EpisodicArchive).store(),
            [str(one.key) for one in pieces],
        )
        gone = await store.get(ids)
        await store.write(lambda writer: writer.erase(ids))
        copies, config = await scrub(store.writer), runtime.config[EpisodicConfig]
        own = {one.session for one in gone if one.session and "host" not in one.metadata}
        for session in own:  # the server is sent them again, without these
            await remote.queue(runtime, session)
        if own and config.server_url and not (config.enabled and config.mode == "client"):
            copies.append(
                RemainingCopy(
                    "the episodic server", "what was sent there, since this is no client now"
                )
            )
        return copies
