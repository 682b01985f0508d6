"""Taking another machine's changes from a shared store. Where both changed, no text is lost."""

import secrets
from collections.abc import Callable

from msgspec.structs import replace

from .changes import STALE, Outbox
from .records import Memory, digest_of
from .vectors import Matrix
from .writing import Writer, inheriting

Admit = Callable[[Memory], Memory | None]
"""Gives the memory without any history that was forgotten here, or None if all of it was."""


class Receiver:
    """For one transaction."""

    def __init__(self, writer: Writer, backend: str, admit: Admit) -> None:
        self.moves: set[tuple[str, str]] = set()  # of memories, from one project to another
        self._writer, self._admit = writer, admit
        self._outbox = Outbox(writer.connection, backend)

    def gone(self, memory_id: str) -> None:
        """It was merged into another there. If it has changed here, it stays."""
        if copy := self._outbox.copy_of(memory_id):
            ours = self._writer.get(memory_id)
            if ours and copy.digest not in (None, digest_of(ours)):
                self._outbox.note(memory_id, STALE, None)
            else:
                self._writer.remove(memory_id)
                self._outbox.note(memory_id, self._outbox.change_of(memory_id), None)

    def arrived(self, theirs: Memory, matrix: Matrix | None) -> None:
        writer, outbox = self._writer, self._outbox
        ours, copy = writer.get(theirs.id), outbox.copy_of(theirs.id)
        if ours is None and copy and copy.change < outbox.change_of(theirs.id):
            return  # it was removed here, which the store is about to learn
        base = copy.digest if copy else None
        if ours and base is None and not _is_same_memory(ours, theirs):
            writer.rename(ours.id)
            ours = None
        if ours is None or digest_of(ours) == base:
            memory = replace(theirs, uses=ours.uses, used=ours.used) if ours else theirs
        else:
            memory = ours if digest_of(theirs) == base else _merged(ours, theirs)
        if not (admitted := self._admit(memory)):
            return
        if ours and ours.project != admitted.project:
            self.moves.add((ours.project, admitted.project))
        stored, embedded = writer.adopt(admitted, matrix if admitted.text == theirs.text else None)
        in_step = digest_of(stored) == digest_of(theirs) and (matrix is not None or not embedded)
        if not in_step:
            outbox.save(sent=0)
        outbox.note(theirs.id, outbox.change_of(theirs.id) if in_step else STALE, digest_of(theirs))


def _is_same_memory(ours: Memory, theirs: Memory) -> bool:
    """Ids are short, so two machines may each have made up the same one."""
    texts = {one.text for one in ours.versions()} & {one.text for one in theirs.versions()}
    return (bool(texts) and ours.project == theirs.project) or ours.time == theirs.time


def _merged(ours: Memory, theirs: Memory) -> Memory:
    if any(old.text == ours.text for old in theirs.history) and ours.text != theirs.text:
        return inheriting(theirs, ours)
    if all(one.text != theirs.text for one in ours.versions()):
        outvoted = replace(theirs.as_revision("edited"), id=secrets.token_hex(4), source=None)
        ours = replace(ours, history=[outvoted, *ours.history])
    return inheriting(ours, theirs)
