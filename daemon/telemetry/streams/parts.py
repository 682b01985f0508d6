"""What any feature with a stream adds to the daemon."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.feature import Check, Hook, Parts, Preparation
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.kept_text import Hint, Piece, RemainingCopy, Store
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.telemetry.streams.extras import Integration
from claude_hooks.daemon.telemetry.streams.outbox import Outbox
from claude_hooks.daemon.telemetry.streams.stream import Stream
from claude_hooks.daemon.turns.forgetting.selection import any_turn_of
from claude_hooks.daemon.turns.forgetting.stores import Row, RowStore, text_in

_NOT_WORDS = ("cwd", "project", "transcript_path", "topic", "collection", "span")


class _Unsent(RowStore):
    """One sink's events. A turn's are not told from the rest of its session's, so all those go."""

    def __init__(self, kind: type[Stream[Any]]) -> None:
        super().__init__(
            f"events waiting for {kind.name}",
            "outbox",
            self._piece,
            "outbox.db",
            lambda runtime: runtime.service(Outbox).database,
        )
        self._kind = kind

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        await runtime.service(self._kind).write_down()
        async for page in super().pieces(runtime, hint):
            yield page

    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> list[RemainingCopy]:
        stream, copies = runtime.service(self._kind), await super().remove(runtime, pieces)
        if stream.config.enabled and stream.keeps_content:
            copies.append(RemainingCopy(stream.name, f"what was already sent to {stream.place}"))
        return copies

    def _piece(self, row: Row) -> Piece | None:
        if row["sink"] != self._kind.name:
            return None
        return Piece(
            text=text_in(row["item"], _NOT_WORDS),
            project=row["project"],
            session=row["session"],
            sources=[any_turn_of(row["session"])],
        )


def parts_of(
    kind: type[Stream[Any]],
    integration: Integration,
    hooks: Sequence[Hook],
    stores: Sequence[Store] = (),
) -> Parts:
    async def set_up(host: Host, caller: Caller) -> Report:
        await integration.set_up(host, caller)
        return Report(None)

    async def live_checks(runtime: Runtime) -> list[Check]:
        return [await runtime.service(kind).check()]

    set_up.__doc__ = f"Set up {kind.name}: its package, and settings from your environment."
    command = f"set-up-{kind.name}"
    return Parts(
        hooks=hooks,
        commands=[Command(command, set_up, offline=True, hidden=True)],
        stores=[_Unsent(kind), *stores],
        start=lambda runtime: runtime.service(kind).start(),
        stop=lambda runtime: runtime.service(kind).stop(),
        live_checks=live_checks,
        wire=integration.set_up,
        preparations=[Preparation(command, integration.is_needed)],
    )
