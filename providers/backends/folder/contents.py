"""The lines in the folder, by way of the index: reading, adding and wiping them. It blocks."""

import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from claude_hooks.providers.backends.folder import damage, entries, files
from claude_hooks.providers.backends.folder.entries import Entry
from claude_hooks.providers.backends.folder.index import Index, Line

_STEP_SECONDS = 0.5  # of one call's work, far below the time after which a drive counts as hung
_LEAST_WASTE = 16 * 1024  # bytes for which a file is worth writing again


class Contents:
    def __init__(self, folder: Path, index: Index, machine: str) -> None:
        self.folder, self.index, self.machine = folder, index, machine
        self.unread: dict[str, str] = {}  # files, with the cause
        self.unwiped: dict[str, str] = {}

    def has_changed(self) -> bool:
        return files.stamps(self.folder) != {n: f.stamp for n, f in self.index.files().items()}

    def scan(self) -> bool:
        """Reads the files that have changed. False if there are more to read."""
        stamps, indexed = files.stamps(self.folder), self.index.files()
        until, self.unread = time.monotonic() + _STEP_SECONDS, {}
        for name in indexed.keys() - stamps.keys():
            with self.index.connection:
                self.index.announce(self.index.drop_file(name))
        for name in sorted(stamps):
            if name in indexed and indexed[name].stamp == stamps[name]:
                continue
            try:
                with suppress(FileNotFoundError):
                    self._read_file(name)
            except PermissionError as error:  # it holds up no other
                self.unread[name] = error.strerror or ""
                continue
            if time.monotonic() > until:
                return False
        return True

    def heads(self, memory_id: str) -> list[Line]:
        """The lines that no other outdates, each once."""
        latest: list[Line] = []
        distinct = {one.checksum: one for one in self.index.lines_of(memory_id) if not one.torn}
        # Of a wiped line and a copy that is whole, the copy comes first.
        for line in sorted(distinct.values(), key=lambda o: (-o.header.version, _is_wiped(o))):
            is_behind = Entry.covers if _is_wiped(line) else Entry.outdates
            if not any(is_behind(head.header, line.header) for head in latest):
                latest.append(line)
        return latest

    def state_of(self, memory_id: str) -> tuple[Entry, list[Entry]] | None:
        """As `entries.combined`. None if it has no line, or its latest has yet to arrive."""
        heads = self.heads(memory_id)
        found = [entry for one in heads if not _is_wiped(one) and (entry := self._entry(one))]
        return entries.combined(found) if heads and len(found) == len(heads) else None

    def keeps_dropped_words(self, state: Entry) -> bool:
        """Whether one of its concurrent lines says more than they do together."""
        heads = self.heads(state.id)
        found = map(self._entry, heads) if len(heads) > 1 else ()
        return any(entry and entries.says_more(entry, state) for entry in found)

    def is_awaited(self, memory_id: str) -> bool:
        """Whoever wiped a line had written a later one first."""
        return any(map(_is_wiped, self.heads(memory_id)))

    def add(self, new: Sequence[Entry]) -> None:
        self._append([msgspec.json.encode(entry) for entry in new])

    def tidy(self) -> bool:
        """Takes out what is outdated. False if there is more to do."""
        until, self.unwiped = time.monotonic() + _STEP_SECONDS, {}
        changed, own = set[str](), set[str]()
        is_done = True
        with self.index.connection:
            for memory_id in self.index.untidy():
                if time.monotonic() > until and not self.unwiped:
                    is_done = False
                    break
                own |= self._tidy(memory_id, changed)
        self._wipe_damaged(partial(damage.is_forgotten, state_of=self._header_of), changed)
        for name in changed:
            with suppress(FileNotFoundError):
                self._read_file(name)
        for name, file in self.index.files().items():
            if files.machine_of(name) != self.machine:
                continue
            if files.is_conflict_copy(name):
                if is_done and not (file.damaged or file.newer):
                    self._absorb(name)
            elif name in own - changed and self._is_wasteful(name, file.size):
                self._compact(name)
        return is_done and not changed

    def _tidy(self, memory_id: str, changed: set[str]) -> set[str]:
        """Returns this machine's files that have a line of it to spare."""
        if not (state := self.state_of(memory_id)):
            self.index.mark_tidy(memory_id)  # until its latest line arrives
            return set()
        is_tidy = True
        heads = {line.checksum for line in self.heads(memory_id)}
        kept, wasteful = set[int](), set[str]()
        for line in self.index.lines_of(memory_id):
            if line.torn:
                is_outdated = state[0].outdates(line.header)
            else:
                is_outdated = line.checksum not in heads
            if is_outdated and line.header.state == "held":
                try:
                    self._wipe(line, state[0], changed)
                except OSError as error:
                    self.unwiped[line.file], is_tidy = error.strerror or "", False
            if self._is_own(line.file):
                is_spent = is_outdated or line.checksum in kept
                self.index.mark_spent(line, is_spent)
                if is_spent:
                    wasteful.add(line.file)
                kept.add(line.checksum)
        if is_tidy:
            self.index.mark_tidy(memory_id)
        return wasteful

    def _wipe(self, line: Line, present: Entry, changed: set[str]) -> None:
        """Only if it says more than the present one: to change another's file risks a conflict."""
        text = self._text(line)
        if (old := entries.decode(text)) and not entries.says_more(old, present):
            return
        if old:  # first, since nothing else may tell whose a damaged copy is
            self._wipe_damaged(partial(damage.has_dropped_text, old=old, present=present), changed)
        stub = msgspec.json.encode(old.wiped()) if old else b""
        files.overwrite(self.folder / line.file, line.start, text, stub)
        changed.add(line.file)

    def _wipe_damaged(self, is_meant: Callable[[bytes], bool], changed: set[str]) -> None:
        for name in self.index.damaged_files():
            path = self.folder / name
            try:
                with suppress(FileNotFoundError):
                    for start, part in damage.unindexed_parts(path.read_bytes()):
                        if is_meant(part):
                            files.overwrite(path, start, part, b"")
                            changed.add(name)
            except OSError as error:
                self.unwiped[name] = error.strerror or ""

    def _header_of(self, memory_id: str) -> Entry | None:
        return next((line.header for line in self.heads(memory_id)), None)

    def _is_wasteful(self, name: str, size: int) -> bool:
        return self.index.spent_bytes(name) > max(size / 2, _LEAST_WASTE)

    def _compact(self, name: str) -> None:
        """It stays even if it is empty, and is used again: git cannot merge a deletion."""
        data = bytearray((self.folder / name).read_bytes())
        for line in reversed(self.index.lines_in(name, spent=True)):
            end = line.start + line.length
            if zlib.crc32(data[line.start : end]) == line.checksum:
                del data[line.start : end]
        kept = b"".join(text + b"\n" for text in data.splitlines() if text.strip())
        files.rewrite(self.folder / name, kept)
        self._read_file(name)

    def _absorb(self, copy: str) -> None:
        """What only a conflict copy of one of our files has goes into a proper one."""
        wanted = []
        for line in self.index.lines_in(copy, spent=False):
            same = [o for o in self.index.lines_of(line.header.id) if o.checksum == line.checksum]
            is_head = line.checksum in {one.checksum for one in self.heads(line.header.id)}
            if is_head and all(files.is_conflict_copy(one.file) for one in same):
                wanted.append(self._text(line))
        self._append(wanted)
        (self.folder / copy).unlink(missing_ok=True)
        with self.index.connection:
            self.index.announce(self.index.drop_file(copy))

    def _append(self, lines: Sequence[bytes]) -> None:
        waiting, number = list(lines), 0
        sizes = {name: file.size for name, file in self.index.files().items()} if lines else {}
        while waiting:
            name = files.name_of(self.machine, number := number + 1)
            room, batch = files.FULL_BYTES - sizes.get(name, 0), []
            while waiting and room > 0:
                batch.append(waiting.pop(0))
                room -= len(batch[-1]) + 1
            if batch:
                files.append(self.folder / name, batch)
                self._read_file(name)

    def _read_file(self, name: str) -> None:
        path = self.folder / name
        stamp, data = files.stamp_of(path), path.read_bytes()
        with self.index.connection:
            self.index.announce(self.index.note_file(name, stamp, data))

    def _is_own(self, name: str) -> bool:
        return files.machine_of(name) == self.machine and not files.is_conflict_copy(name)

    def _entry(self, line: Line) -> Entry | None:
        if line.header.state != "held":
            return line.header
        return entries.decode(self._text(line))

    def _text(self, line: Line) -> bytes:
        text = files.read(self.folder / line.file, line.start, line.length)
        if zlib.crc32(text) == line.checksum:
            return text
        raise MovedError(line.file)


class MovedError(Exception):
    """A file has changed since it was read. The argument is its name."""


def _is_wiped(line: Line) -> bool:
    return line.header.state == "outdated"
