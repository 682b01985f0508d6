"""Taking another machine's changes from a shared store. Where both changed, no text is lost."""

from collections.abc import Callable

from msgspec.structs import replace

from claude_hooks.providers.memory import rows
from claude_hooks.providers.memory.changes import STALE, ChangeOutbox, SentVersion
from claude_hooks.providers.memory.records import Memory, changed_fields, content_hash, digest_of
from claude_hooks.providers.memory.vectors import Matrix
from claude_hooks.providers.memory.writer import Writer, inheriting

_GATHERED = {"pinned", "tags", "history"}

Admit = Callable[[Memory], Memory]
"""Lifts any tombstone of its text, and gives it without the history that was forgotten here."""


class Receiver:
    """For one transaction."""

    def __init__(
        self, writer: Writer, backend: str, admit: Admit, mask: Callable[[Memory], Memory]
    ) -> None:
        """`mask` takes out the secrets that were masked here, which others may not know of."""
        self.moves: set[tuple[str, str]] = set()  # of memories, from one project to another
        self._writer, self._admit, self._mask = writer, admit, mask
        self._outbox = ChangeOutbox(writer.connection, backend)

    def gone(self, memory_id: str, version: int, forgotten: bool) -> None:
        """If it was forgotten there, it has been erased here already."""
        if not (copy := self._outbox.copy_of(memory_id)):
            return
        if ours := self._writer.get(memory_id):
            have_news = version < copy.version or copy.digest not in (None, digest_of(ours))
        else:
            have_news = self._outbox.is_erased(memory_id) and not forgotten
        if not have_news:
            self._writer.remove(memory_id)
        self._note(memory_id, not have_news, None, max(version, copy.version))

    def arrived(self, theirs: Memory, version: int, matrix: Matrix | None) -> None:
        ours, copy = self._writer.get(theirs.id), self._outbox.copy_of(theirs.id)
        digest, base = digest_of(theirs), copy.digest if copy else None
        if copy and (version < copy.version or (not ours and self._removal_holds(theirs, copy))):
            self._note(theirs.id, False, digest, max(version, copy.version))
            return
        if (masked := self._mask(theirs)) != theirs:  # its digest then differs, so it is sent back
            theirs, matrix = masked, matrix if masked.text == theirs.text else None
        if ours and base is None and not is_same_memory(ours, theirs):
            self._writer.rename(ours.id)
            ours = None
        if copy and version == copy.version and digest != base:
            base = None  # each has a version of that number: one from before a restore, one after
        memory = self._admit(merged(ours, theirs, base) if ours else theirs)
        if ours and ours.project != memory.project:
            self.moves.add((ours.project, memory.project))
        twin = self._twin_that_stays(memory)
        stored, embedded = self._writer.adopt(
            memory, matrix if memory.text == theirs.text else None
        )
        if twin:
            self._writer.adopt(inheriting(twin, stored), None)
        in_step = digest_of(stored) == digest and (matrix is not None or not embedded)
        self._note(theirs.id, in_step and not twin, digest, version)

    def _twin_that_stays(self, memory: Memory) -> Memory | None:
        """Of two in the store with one text, all machines keep the same, or both would go."""
        same_text = rows.select(self._writer.connection, *rows.with_texts([memory.text]))
        for twin in same_text.values():
            if (twin.project, twin.author) == (
                memory.project,
                memory.author,
            ) and twin.id < memory.id:
                return twin if self._outbox.copy_of(twin.id) else None
        return None

    def _removal_holds(self, theirs: Memory, copy: SentVersion) -> bool:
        """One that the store has yet to learn of. A mere merge gives way to their change."""
        if copy.change == self._outbox.change_of(theirs.id) or (
            copy.digest is None and copy.version
        ):
            return False  # it knew, and the memory has been brought back since
        return self._outbox.is_erased(theirs.id) or copy.digest in (None, digest_of(theirs))

    def _note(self, memory_id: str, in_step: bool, digest: bytes | None, version: int) -> None:
        change = self._outbox.change_of(memory_id) if in_step else STALE
        self._outbox.note(memory_id, SentVersion(change, digest, version))


def is_same_memory(ours: Memory, theirs: Memory) -> bool:
    """Ids are short, so two machines may each have made up the same one."""
    texts = {one.text for one in ours.versions()} & {one.text for one in theirs.versions()}
    return (bool(texts) and ours.project == theirs.project) or ours.time == theirs.time


def merged(ours: Memory, theirs: Memory, base: bytes | None) -> Memory:
    """Each field from whoever has changed it since `base`. Where both have, ours leads."""
    here, there = (changed_fields(one, base or b"") for one in (ours, theirs))
    if base is None and _has_said(theirs, ours.text) and not _has_said(ours, theirs.text):
        here -= {"text", "source"}
    return merged_by_fields(ours, theirs, here, there)


def merged_by_fields(ours: Memory, theirs: Memory, here: set[str], there: set[str]) -> Memory:
    """`here` and `there` are the fields that each has changed."""
    memory = replace(ours, **{name: getattr(theirs, name) for name in there - here})
    both = inheriting(ours, theirs)
    memory = replace(memory, **{name: getattr(both, name) for name in here & there & _GATHERED})
    if "text" in there and not _has_said(memory, theirs.text):
        # Its id is the same wherever this is worked out.
        name = content_hash(theirs.id + theirs.text).hex()[:8]
        outvoted = replace(theirs.as_revision("edited"), id=name, source=None)
        memory.history = [outvoted, *memory.history]
    return memory


def _has_said(memory: Memory, text: str) -> bool:
    return any(one.text == text for one in memory.versions())
