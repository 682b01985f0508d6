"""This machine's view of the folder, as a store with an order of changes. It blocks."""

import os
import re
import socket
import time
from collections.abc import Sequence
from pathlib import Path

from claude_hooks.providers.backends import BehindError, Change, Found, Page, Position, Search
from claude_hooks.providers.backends.folder import entries, files
from claude_hooks.providers.backends.folder.contents import Contents
from claude_hooks.providers.backends.folder.entries import Entry
from claude_hooks.providers.backends.folder.index import Index, Known
from claude_hooks.providers.errors import RefusedError, UnreachableError
from claude_hooks.providers.memory.records import digest_of
from claude_hooks.providers.memory.terms import terms
from claude_hooks.providers.memory.text import plain

_PAGE = 200
_MOST_NAMED = 3


class Replica:
    def __init__(self, path: Path, index: Index, birth: str, *, writes: bool) -> None:
        """`birth` differs in a copy of the state folder, which then writes to other files."""
        self.index, self._writes, self._writer = index, writes, _random_name()
        folder = path / files.SUBFOLDER
        if index.setting("path") != str(path):
            _move_to(folder, index)
        if index.setting("birth") != birth:
            _take_name(index, birth)
        self.contents = Contents(folder, index, index.setting("machine"))
        files.stamps(folder)
        if writes:
            files.prepare(folder)
            files.remove_unfinished(folder, self.contents.machine)

    def changes(self, after: Position) -> Page:
        index = self.index
        if after.epoch == index.setting("epoch") and after.number > index.head():
            index.save(epoch=_random_name())  # the index is older than the memories
        epoch, identity = index.setting("epoch"), index.setting("identity")
        restarted = epoch != after.epoch
        number = 0 if restarted else after.number
        # Nothing is given until all is read: the last file may say that it has been forgotten.
        if not self._catch_up():
            return Page([], Position(epoch, number), number + 1, identity, restarted)
        changes, lost, to_write = [], [], list[Entry]()
        arrived = index.arrivals(number, _PAGE)
        with index.connection:
            for _, memory_id in arrived:
                if state := self._take(memory_id):
                    entry, renamed = state
                    changes.append(entry.as_change())
                    to_write += [one for one in renamed if not index.lines_of(one.id)]
                    if self.contents.keeps_dropped_words(entry):
                        to_write.append(entry.restated(self._writer))
                elif known := self._lost(memory_id):
                    if known.header.state == "held":
                        lost.append(memory_id)
                    else:
                        to_write.append(known.header)
        if self._writes:
            self.contents.add(to_write)
        reached = Position(epoch, arrived[-1][0] if arrived else number)
        return Page(changes, reached, index.head(), identity, restarted, lost)

    def commit(self, changes: Sequence[Change], seen: Position) -> Position:
        index = self.index
        if seen.epoch != index.setting("epoch") or not self.contents.scan():
            raise BehindError
        if any(index.number_of(change.id) > seen.number for change in changes):
            raise BehindError
        before, ids = index.head(), {change.id for change in changes}
        self._write(changes)
        self._catch_up()
        arrived = index.arrivals(before, -1)
        is_all_ours = all(one in ids and self._is_as_known(one) for _, one in arrived)
        return Position(seen.epoch, index.head()) if seen.number == before and is_all_ours else seen

    def store(self, changes: Sequence[Change]) -> None:
        """Over whatever is there."""
        while not self.contents.scan():
            continue
        for change in changes:
            self._take(change.id)
        self._write(changes)
        self._catch_up()

    def search(self, search: Search) -> list[Found]:
        """By shared words, and slowly. Recall has no need of it, with its own copy of all."""
        files.stamps(self.contents.folder)
        wanted, scored = set(terms(search.text)), []
        for memory_id in self.index.ids_in(search.projects):
            state = self.contents.state_of(memory_id)
            memory = state[0].memory if state else None
            if not memory or (search.projects and memory.project not in search.projects):
                continue
            if shared := len(wanted.intersection(terms(plain(memory.text)))):
                scored.append((shared, Found(memory)))
        scored.sort(key=lambda one: one[0], reverse=True)
        return [found for _, found in scored[: search.limit]]

    def machines(self) -> list[str]:
        return sorted({files.machine_of(name) for name in self.index.files()} - {""})

    def conflict_copies(self) -> int:
        return sum(map(files.is_conflict_copy, self.index.files()))

    def faults(self) -> list[tuple[str, str]]:
        """Each with its fix."""
        indexed, contents, found = self.index.files().items(), self.contents, []
        if newer := {files.machine_of(name) or name for name, file in indexed if file.newer}:
            fault = f"{_named(newer)} wrote lines in a newer format, which wait unread"
            found.append((fault, "upgrade claude-hooks on this machine"))
        if damaged := {name: file.damaged for name, file in indexed if file.damaged}:
            fault = f"unreadable lines are passed over: {sum(damaged.values())}"
            fix = "delete the lines that are not whole JSON; their machine sends them again"
            found.append((f"{fault} in {_named(set(damaged))}", fix))
        for names, what in (
            (contents.unread, "cannot be read"),
            (contents.unwiped, "cannot be changed, and keeps text that was removed"),
        ):
            if names:
                fault = f"{_named(set(names))} {what} ({min(names.values())})"
                found.append((fault, "let this user read and write all its files"))
        return found

    def _catch_up(self) -> bool:
        return self.contents.scan() and (not self._writes or self.contents.tidy())

    def _take(self, memory_id: str) -> tuple[Entry, list[Entry]] | None:
        """None while the folder has less of it than this machine has seen."""
        state, known = self.contents.state_of(memory_id), self.index.known(memory_id)
        if not state or (known and not state[0].covers(known.header)):
            return None
        entry, is_own = state[0], False
        if known and known.own:
            is_own = not any(o.header.outdates(known.header) for o in self.contents.heads(entry.id))
        self._note_known(entry, is_own)
        return state

    def _lost(self, memory_id: str) -> Known | None:
        """What this machine should write again.

        Another's line is mostly missing only because the file with its successor is late.
        """
        if not (known := self.index.known(memory_id)):
            return None
        heads = self.contents.heads(memory_id)
        if known.header.state == "forgotten" and all(known.header.covers(o.header) for o in heads):
            return known if heads or known.own else None
        if self.contents.is_awaited(memory_id):
            return None
        has_rival = not all(known.header.covers(one.header) for one in heads)
        return known if known.own or has_rival else None

    def _write(self, changes: Sequence[Change]) -> None:
        new = []
        for change in changes:
            known = self.index.known(change.id)
            if not (known or change.memory or change.version):
                continue
            header, digest = known[:2] if known else (None, None)
            entry = entries.following(header, digest, change, self._writer, time.time())
            if known and _is_signed(entry) and not known.signed and entry.header() == header:
                entry = entry.restated(self._writer)
            if entry.header() != header or self._is_missing(entry):
                new.append(entry)
        self.contents.add(new)
        with self.index.connection:
            for entry in new:
                self._note_known(entry, own=True)

    def _is_missing(self, entry: Entry) -> bool:
        if self.contents.is_awaited(entry.id):
            return False
        state = self.contents.state_of(entry.id)
        return not state or not state[0].covers(entry)

    def _is_as_known(self, memory_id: str) -> bool:
        known, heads = self.index.known(memory_id), self.contents.heads(memory_id)
        return known is not None and [one.header for one in heads] == [known.header]

    def _note_known(self, entry: Entry, own: bool) -> None:
        digest = digest_of(entry.memory) if entry.memory else None
        self.index.note_known(Known(entry.header(), digest, own, _is_signed(entry)))


def _is_signed(entry: Entry) -> bool:
    return bool(entry.memory and entry.memory.author)


def _move_to(folder: Path, index: Index) -> None:
    """A folder that has files of ours is one that was used before, wherever it lies now."""
    if not folder.parent.is_dir():
        raise UnreachableError(f"there is no folder {folder.parent}")
    if files.is_prepared(folder.parent) and not folder.exists():
        raise RefusedError(f"that folder is made by claude-hooks, so use {folder.parents[1]}")
    files.prepare(folder)
    present = {files.machine_of(name) for name in files.stamps(folder)}
    identities = index.setting("identities", {})
    identity = next((one for name, one in identities.items() if name in present), _random_name())
    with index.connection:
        if identity != index.setting("identity"):
            index.clear()
            index.save(identity=identity, epoch=_random_name(), birth="")
        index.save(path=str(folder.parent))


def _take_name(index: Index, birth: str) -> None:
    host = re.sub(r"[^a-z0-9]+", "-", socket.gethostname().partition(".")[0].lower())
    machine = f"{host[:40].strip('-') or 'machine'}-{_random_name()}"
    identities = index.setting("identities", {}) | {machine: index.setting("identity")}
    with index.connection:
        index.save(machine=machine, identities=identities, birth=birth)


def _random_name() -> str:
    return os.urandom(4).hex()


def _named(names: set[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(sorted(names)[:_MOST_NAMED]) + more
