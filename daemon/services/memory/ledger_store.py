"""The ledger of turns, and the capture jobs on their way to it, as stores for `forget`."""

import os
import time
from collections.abc import AsyncIterator, Sequence
from typing import cast

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.services.memory.ledger import Entry, Ledger
from claude_hooks.daemon.services.memory.moments import CAPTURE_JOB, Moment
from claude_hooks.daemon.turns.erasure import Copy, Hint
from claude_hooks.daemon.turns.selection import Piece, memory_name
from claude_hooks.daemon.turns.stores import Jobs, text_in

_NOT_WORDS = (
    *("prompt_id", "time", "launched_by", "background_calls", "folders", "branch"),
    *("id", "status"),  # of a task
)


class LedgerStore:
    label, places = "turns", ("state.db:turns",)

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        yield [_piece(entry) for entry in await Ledger(runtime.database).all()]

    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> list[Copy]:
        copies = []
        for piece in pieces:
            session, key, transcript = cast(tuple[str, str, str], piece.key)
            delete = "DELETE FROM turns WHERE session = ? AND key = ?"
            await runtime.database.query(delete, session, key)
            if os.path.isfile(transcript):  # noqa: ASYNC240
                copies.append(Copy(transcript, "Claude Code's transcript"))
        return copies


def _piece(entry: Entry) -> Piece:
    # Paths are made relative, or the name of a project's folder would select all its turns.
    text = text_in(entry.turn, _NOT_WORDS)
    return Piece(
        key=(entry.session, entry.key, entry.transcript),
        text=text.replace(os.path.join(entry.folder, ""), "") if len(entry.folder) > 1 else text,
        project=entry.project,
        session=entry.session,
        turn=entry.source,
        sources=[memory_name(entry.memory)] if entry.memory else [],
    )


def _waiting(moment: Moment) -> Piece | None:
    if not moment.text:
        return None
    key = f"agent-{moment.prompt_id}" if moment.kind == "subagent" else moment.prompt_id
    turn = f"{moment.session}/{key}" if key else ""
    return Piece(text=moment.text, folder=moment.cwd, session=moment.session, turn=turn)


async def read_open_turns(runtime: Runtime) -> None:
    """Has capture read what the running turns have done so far, so that it can be selected."""
    for session in {entry.session for entry in await Ledger(runtime.database).still_open()}:
        moment = Moment(kind="checkpoint", session=session, time=time.time())
        await runtime.jobs.add(CAPTURE_JOB, moment)


STORES = (LedgerStore(), Jobs(CAPTURE_JOB, Moment, _waiting))
