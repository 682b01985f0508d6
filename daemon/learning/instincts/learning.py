"""Making instincts and small learnings of finished turns."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import read_text
from claude_hooks.client.common.redact import shorten
from claude_hooks.daemon.core.kept_text import Piece
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.calls import essence
from claude_hooks.daemon.hosts.segment import Repair
from claude_hooks.daemon.learning.instincts import InstinctsConfig
from claude_hooks.daemon.learning.instincts.instinct import Instinct, Occurrence, name_of
from claude_hooks.daemon.memory.classifiers import kinds
from claude_hooks.daemon.memory.rules.detection import is_a_rule
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.refusals import Refusals
from claude_hooks.daemon.memory.text.file_names import files_of, relative
from claude_hooks.daemon.turns.corrections import Corrections, corrections_in
from claude_hooks.daemon.turns.forgetting.stores import FileStore, text_in
from claude_hooks.daemon.turns.log import TurnLog
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.daemon.turns.signals import TurnSettled
from claude_hooks.daemon.workspace import project_folders
from claude_hooks.daemon.workspace.projects import Project
from claude_hooks.providers.memory.anchors import DERIVED_FROM
from claude_hooks.providers.memory.records import Memory

_FIX_CHARS = 400
_MOST_PERMISSIONS = 5


async def learn(runtime: Runtime, signal: TurnSettled) -> None:
    turn, config = signal.turn, runtime.config[InstinctsConfig]
    if turn.open:
        return
    memories = runtime.service(Memories)
    project = await memories.project_named(turn.project)
    before = await TurnLog(runtime.database).before(turn)
    corrections = corrections_in(turn)
    found = [
        one
        for repair in _repairs(turn, before)
        for one in _reinforce(runtime, project, turn, repair)
    ]
    if config.corrections and before and (said := await kinds.objection_in(runtime, turn)):
        # One that is a rule is kept as that.
        found += [] if await is_a_rule(runtime, said) else [_objection(turn, before, said)]
    if config.permissions:
        stored_elsewhere = runtime.service(Refusals).are_stored_in_full
        found += _permissions(turn, corrections, refusals=not stored_elsewhere)
    if found:
        await memories.put(
            [(msgspec.structs.replace(one, project=project.key), None) for one in found]
        )


def _pieces(path: Path) -> Iterator[Piece]:
    instinct = Instinct.read(read_text(path))
    for one in instinct.sightings:
        yield Piece(
            key=one.source,
            text=text_in([one.repair, one.fix]),
            project=instinct.project,
            session=one.source.partition("/")[0],
            sources=[one.source],
        )


def _rewrite(path: Path, sources: set[str]) -> None:
    instinct = Instinct.read(read_text(path))
    instinct.sightings = [one for one in instinct.sightings if one.source not in sources]
    if instinct.sightings:
        project_folders.write(path, instinct.markdown().encode())
    else:
        path.unlink()


STORE = FileStore("instincts", "projects/*/instincts/*.md", _pieces, _rewrite)


def stored(paths: Iterator[Path]) -> Iterator[tuple[Path, Instinct]]:
    for path in paths:
        with suppress(OSError, UserError, ValueError):
            yield path, Instinct.read(read_text(path))


def _repairs(turn: Turn, before: Turn | None) -> list[Repair]:
    """Also where one turn ended on the failure, and the next mended it."""
    passed = list(map(essence, turn.passed))
    return turn.repairs + [
        Repair(command, error, turn.edited)
        for command, error in (before.failing.items() if before and turn.edited else ())
        if any(one.startswith(essence(command)) for one in passed)
    ]


def _reinforce(runtime: Runtime, project: Project, turn: Turn, repair: Repair) -> list[Memory]:
    """From its first repeat on, it is a memory too. Until then the turn's own serves."""
    if not repair.error:
        return []
    path = project_folders.folder_of(runtime, project) / "instincts" / f"{name_of(repair.error)}.md"
    instinct = next((one for _, one in stored(iter([path]))), Instinct(project.key))
    said = " ".join("".join(turn.replies[-1:]).partition("\n\n")[0].split())
    repair = Repair(repair.command, repair.error, files_of(repair.files, turn.folder))
    instinct.add(Occurrence(turn.source, turn.time, repair, said[:_FIX_CHARS]))
    project_folders.write(path, instinct.markdown().encode())
    memory = Memory(
        text=f"{instinct.advice} (Seen {len(instinct.sightings)} times.)",
        kind="fix",
        project=project.key,
        files=repair.files,
        tags=["instinct"],
        source=f"instinct:{project.key}:{path.stem}",
        metadata={
            "confidence": instinct.confidence,
            DERIVED_FROM: [s.source for s in instinct.sightings],
        },
    )
    return [memory] if len(instinct.sightings) > 1 else []


def _objection(turn: Turn, before: Turn, said: str) -> Memory:
    task = " ".join(shorten(" ".join(before.prompts), 160).split())
    memory = _learning(
        turn, "correction", f"The user corrected: {said}\nThe task was: {task}", "decision"
    )
    memory.metadata = {
        DERIVED_FROM: [turn.source, before.source],
        kinds.STATEMENT: said,
        "turn": turn.source,
    }
    return memory


def _permissions(turn: Turn, corrections: Corrections, *, refusals: bool) -> list[Memory]:
    found = [
        _learning(turn, "approved", f"The user approved running `{command}`.", "general")
        for command in turn.approved
    ]
    for refused in corrections.refusals if refusals else ():
        if refused.turn is turn:
            text = f"The user refused permission for `{relative(refused.subject, turn.folder)}`."
            found.append(_learning(turn, "refused", text, "decision"))
    return found[:_MOST_PERMISSIONS]


def _learning(turn: Turn, tag: str, text: str, kind: str) -> Memory:
    return Memory(
        text=text,
        kind=kind,
        project=turn.project,
        session=turn.session,
        tags=["learning", tag],
        metadata={DERIVED_FROM: [turn.source]},
    )
