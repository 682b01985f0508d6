"""Sending a back end the changes that it lacks."""

import asyncio
from collections.abc import Sequence

from msgspec import Struct

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.links import Link, Links
from claude_hooks.daemon.memory.store.authors import Authors
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.sync.outbox import OnProgress, in_outbox, space_of
from claude_hooks.daemon.memory.sync.pull import take
from claude_hooks.providers.backends import BehindError, Change, Position, Shared
from claude_hooks.providers.errors import RefusedError
from claude_hooks.providers.memory.changes import STALE, ChangeOutbox, SentVersion, Waiting
from claude_hooks.providers.memory.records import digest_of

_MOST_REFUSALS = 5  # in a row; then it is the back end that is at fault, not the memory


class Sending(Struct):
    """One pass over the log. A change that is refused stays in it, and holds up no other."""

    runtime: Runtime
    link: Link
    everything: bool = False  # from before the back end was on, too
    only_from: str = ""  # another back end, to send only what that one holds
    on_progress: OnProgress | None = None
    count: int = 0
    refusal: RefusedError | None = None
    _refusals: int = 0

    async def run(self) -> None:
        runtime, link = self.runtime, self.link
        await self._notice_name()
        progress = await in_outbox(runtime, link, ChangeOutbox.progress)
        after, everything = 0 if self.everything else progress.sent, self.everything
        done = total = 0
        if self.on_progress:
            total = await in_outbox(runtime, link, lambda o: o.count(after, everything=everything))
        while not runtime.service(Links).paused:
            await runtime.jobs.give_way()
            try:
                async with link.lock:
                    batch = await self._next(after)
                    await self._send_or_divide(await self._chosen(batch))
            except BehindError:
                await take(runtime, link)
                progress = await in_outbox(runtime, link, ChangeOutbox.progress)
                after = min(after, progress.sent)
                continue
            if not batch:
                break
            after, done = batch[-1].number, done + len(batch)
            if self.on_progress:
                await self.on_progress(done, max(done, total))
        if self.refusal:
            raise self.refusal

    async def _notice_name(self) -> None:
        """What a shared store got before the user had a name is sent again."""
        store, setting = self.runtime.service(Memories).store, f"named.{self.link.name}"
        name = (await self.runtime.service(Authors).user()).name
        if self.link.kind.shared and name and not await store.setting(setting):
            await in_outbox(self.runtime, self.link, ChangeOutbox.doubt_all)
            await store.set_setting(setting, 1)

    async def _next(self, after: int) -> list[Waiting]:
        whole = not self.link.kind.text_only

        def read(outbox: ChangeOutbox) -> list[Waiting]:
            batch = outbox.waiting(
                after, self.link.kind.batch, everything=self.everything, with_vectors=whole
            )
            if not (self.refusal or self.everything):
                outbox.save(sent=after if batch else outbox.latest())
            return batch

        return await in_outbox(self.runtime, self.link, read)

    async def _chosen(self, batch: list[Waiting]) -> list[Waiting]:
        if not self.only_from:
            return batch
        ids = [one.id for one in batch]
        held = await in_outbox(self.runtime, self.link, lambda o: o.of(self.only_from).held(ids))
        return [one for one in batch if one.id in held]

    async def _send_or_divide(self, batch: Sequence[Waiting]) -> None:
        try:
            await self._send(batch)
            self._refusals = 0
        except RefusedError as error:
            if len(batch) > 1:
                for one in batch:
                    await self._send_or_divide([one])
                return
            self.refusal, self._refusals = error, self._refusals + 1
            if self._refusals >= _MOST_REFUSALS:
                raise

    async def _send(self, batch: Sequence[Waiting]) -> None:
        if not batch:
            return
        runtime, link, backend = self.runtime, self.link, self.link.backend
        copies = {one.id: _copy_once_sent(one) for one in batch}
        user = await runtime.service(Authors).user()
        signed = {one.id: user.leaving(one.memory) for one in batch if one.memory}
        changes = [
            Change(one.id, signed.get(one.id), one.vectors, one.erased, copies[one.id].version)
            for one in batch
            if one.vectors is not None
            or one.copy.change == STALE
            or copies[one.id].version != one.copy.version
        ]
        await in_outbox(runtime, link, lambda outbox: outbox.expect(list(copies)))
        progress = await in_outbox(runtime, link, ChangeOutbox.progress)
        seen = Position(progress.epoch, progress.taken)
        async with asyncio.timeout(link.settings.timeout + len(batch)):
            if link.kind.shared:
                assert isinstance(backend, Shared)
                seen = await backend.commit(changes, space_of(runtime), seen)
            elif changes:
                await backend.store(changes, space_of(runtime))

        def note(outbox: ChangeOutbox) -> None:
            for memory_id, copy in copies.items():
                outbox.note(memory_id, copy)
            outbox.save(taken=seen.number)

        await in_outbox(runtime, link, note)
        self.count += len(changes)


def _copy_once_sent(one: Waiting) -> SentVersion:
    digest = digest_of(one.memory) if one.memory else None
    return SentVersion(
        one.number, digest, one.copy.version + (not digest or digest != one.copy.digest)
    )
