"""The turn log, and the capture jobs on their way to it, as stores for `forget`."""

import os
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import cast

from claude_hooks.client.common.redaction.exact import ExactText
from claude_hooks.daemon.core.kept_text import Hint, Masked, Piece, RemainingCopy
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts import known
from claude_hooks.daemon.turns.forgetting.rewriting import masked_turn
from claude_hooks.daemon.turns.forgetting.selection import memory_name
from claude_hooks.daemon.turns.forgetting.stores import JobStore, text_in
from claude_hooks.daemon.turns.grouping import agent_key
from claude_hooks.daemon.turns.hook_report import CAPTURE_JOB, HookReport
from claude_hooks.daemon.turns.log import TurnLog
from claude_hooks.daemon.turns.open_turns import OpenTurns
from claude_hooks.daemon.turns.record import Turn


class TurnLogStore:
    label, places = "turns", ("state.db:turn_log", "state.db:turn_links")

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        log = TurnLog(runtime.database)
        if hint.names is None:
            async for page in log.pages(hint.session):
                yield [piece_of(turn) for turn in page if turn.left_out in ("", "rewound")]
        else:
            prefix = memory_name("")
            memories = [name.removeprefix(prefix) for name in hint.names if name.startswith(prefix)]
            yield list(map(piece_of, await log.named(hint.names, memories)))

    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> list[RemainingCopy]:
        keys = [cast(tuple[str, str, str], piece.key) for piece in pieces]
        await TurnLog(runtime.database).forget([(session, key) for session, key, _ in keys])
        transcripts = dict.fromkeys(transcript for _, _, transcript in keys)
        return transcript_copies(transcripts)

    async def mask(self, runtime: Runtime, pieces: Sequence[Piece], secret: ExactText) -> Masked:
        log, keys = TurnLog(runtime.database), (cast(tuple[str, str, str], p.key) for p in pieces)
        for session, key, _ in keys:
            if turn := await log.get(f"{session}/{key}"):
                await log.save(masked_turn(turn, secret.masked))
        return Masked()


def transcript_copies(paths: Iterable[str]) -> list[RemainingCopy]:
    return [copy for copy in map(_transcript_copy, paths) if os.path.isfile(copy.where)]


def _transcript_copy(path: str) -> RemainingCopy:
    host = known.of_transcript(path)
    if (file := host.transcripts.file_of(path)) == path:
        return RemainingCopy(path, f"{host.label}'s transcript")
    return RemainingCopy(file, f"{host.label}'s session {host.transcripts.session_of(path)}")


def piece_of(turn: Turn) -> Piece:
    said = [one.text for one in turn.utterances]
    work = [turn.edited, turn.read, turn.commands, turn.repairs, turn.approved, turn.refusals]
    work += [[one.failing for one in turn.segments], [task.subject for task in turn.tasks]]
    work.append(turn.setbacks)
    text = "\n".join([*said, turn.edited_text, text_in(work)])
    if len(turn.folder) > 1:  # else the name of a project's folder would select all its turns
        text = text.replace(os.path.join(turn.folder, ""), "")
    return Piece(
        key=(turn.session, turn.key, turn.transcript),
        text=text.strip(),
        project=turn.project,
        folder=turn.start_folder,
        session=turn.session,
        turn=turn.source,
        sources=[memory_name(turn.memory)] if turn.memory else [],
    )


def _waiting(report: HookReport) -> Piece | None:
    if not report.text:
        return None
    key = agent_key(report.prompt_id) if report.kind == "subagent" else report.prompt_id
    turn = f"{report.session}/{key}" if key else ""
    return Piece(text=report.text, folder=report.cwd, session=report.session, turn=turn)


async def read_open_turns(runtime: Runtime) -> None:
    """Has capture read what the running turns have done so far, so that it can be selected."""
    for session in await runtime.service(OpenTurns).with_unstored_work():
        checkpoint = HookReport(kind="checkpoint", session=session, time=time.time())
        await runtime.jobs.add(CAPTURE_JOB, checkpoint)


STORES = (TurnLogStore(), JobStore(CAPTURE_JOB, HookReport, _waiting))
