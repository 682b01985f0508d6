"""Making instincts and small learnings of finished turns."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from ....client.errors import UserError
from ....client.files import read_text
from ....client.redact import shorten
from ....providers.lazy_regex import lazy_regex
from ....providers.memory.anchors import DERIVED_FROM
from ....providers.memory.records import Memory
from ...claude.transcript import Repair, essence
from ...core.runtime import Runtime
from ...services.memory import kinds
from ...services.memory.ledger import Entry, Ledger
from ...services.memory.memories import Memories
from ...services.memory.signals import TurnSettled
from ...services.memory.summary import files_of, relative
from ...turns.selection import Piece
from ...turns.stores import Files, text_in
from ...workspace import project_folders
from ...workspace.projects import Project
from . import InstinctsConfig
from .instinct import Instinct, Sighting, name_of

_CORRECTION = lazy_regex(
    r"(?:no|nope|wait|actually|stop)[,.!:;] \W*\w+\W+\w"
    r"|(?:that's|that is|this is) (?:wrong|not (?:what|right|how))"
    r"|(?:wrong|not that|not like that)\b|i (?:said|told you|meant|asked (?:for|you))\b"
    r"|(?:don't|do not) .* instead\b",
    re.IGNORECASE,
)
_NO_CORRECTION = lazy_regex(
    r".*\?$|.*\b(?:looks? (?:good|great|fine)|perfect|ship it)\b"
    r"|no\W+(?:thanks|thank you|need|worries|problem"
    r"|that(?:'s| is) (?:all|fine|it)|I (?:have|did))",
    re.IGNORECASE,
)
_CORRECTION_CHARS = 400
_MOST_PERMISSIONS = 5


async def learn(runtime: Runtime, signal: TurnSettled) -> None:
    entry, config = signal.entry, runtime.config[InstinctsConfig]
    if entry.open:
        return
    memories = runtime.service(Memories)
    project = await memories.project_named(entry.project)
    recent = await Ledger(runtime.database).latest(entry.session, 5)
    before = next((one for one in recent if one.time < entry.time and not one.barred), None)
    found = [
        one
        for repair in _repairs(entry, before)
        for one in _reinforce(runtime, project, entry, repair)
    ]
    found += _correction(entry, before) if config.corrections and before else []
    if config.permissions:
        # With memory warnings on, a refusal is stored there, with what worked instead.
        settings = runtime.config.values()
        told = settings["memory_warnings.enabled"] and settings["memory_warnings.remember_refusals"]
        found += _permissions(entry, refusals=not told)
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


STORE = Files("instincts", "projects/*/instincts/*.md", _pieces, _rewrite)


def stored(paths: Iterator[Path]) -> Iterator[tuple[Path, Instinct]]:
    for path in paths:
        with suppress(OSError, UserError, ValueError):
            yield path, Instinct.read(read_text(path))


def _repairs(entry: Entry, before: Entry | None) -> list[Repair]:
    """Also where one turn ended on the failure, and the next mended it."""
    turn = entry.turn
    passed = [essence(one) for one in turn.commands if one not in turn.failing]
    return turn.repairs + [
        Repair(command, error, turn.edited)
        for command, error in (before.turn.failing.items() if before and turn.edited else ())
        if any(one.startswith(essence(command)) for one in passed)
    ]


def _reinforce(runtime: Runtime, project: Project, entry: Entry, repair: Repair) -> list[Memory]:
    """From its first repeat on, it is a memory too. Until then the turn's own serves."""
    if not repair.error:
        return []
    path = project_folders.folder_of(runtime, project) / "instincts" / f"{name_of(repair.error)}.md"
    instinct = next((one for _, one in stored(iter([path]))), Instinct(project.key))
    said = " ".join("".join(entry.turn.replies[-1:]).partition("\n\n")[0].split())
    repair = Repair(repair.command, repair.error, files_of(repair.files, entry.folder))
    instinct.add(Sighting(entry.source, entry.time, repair, said[:_CORRECTION_CHARS]))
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
    return [memory] * (len(instinct.sightings) > 1)


def _correction(entry: Entry, before: Entry) -> list[Memory]:
    said = " ".join("".join(entry.turn.prompts[:1]).replace("’", "'").split())
    if len(said) > _CORRECTION_CHARS or not _CORRECTION.match(said) or _NO_CORRECTION.match(said):
        return []
    if kinds.preferences_in(said):  # the turn itself is kept as a standing rule
        return []
    task = " ".join(shorten(" ".join(before.turn.prompts), 160).split())
    memory = _learning(
        entry, "correction", f"The user corrected: {said}\nThe task was: {task}", "decision"
    )
    memory.metadata = {
        DERIVED_FROM: [entry.source, before.source],
        "statement": said,
        "turn": entry.source,
    }
    return [memory]


def _permissions(entry: Entry, *, refusals: bool) -> list[Memory]:
    found = []
    for call, allowed in entry.turn.permissions.items():
        if allowed and call in entry.turn.commands:  # an approved edit says nothing
            found.append(
                _learning(entry, "approved", f"The user approved running `{call}`.", "general")
            )
        elif not allowed and refusals:
            text = f"The user refused permission for `{relative(call, entry.folder)}`."
            found.append(_learning(entry, "refused", text, "decision"))
    return found[:_MOST_PERMISSIONS]


def _learning(entry: Entry, tag: str, text: str, kind: str) -> Memory:
    return Memory(
        text=text,
        kind=kind,
        project=entry.project,
        session=entry.session,
        tags=["learning", tag],
        metadata={DERIVED_FROM: [entry.source]},
    )
