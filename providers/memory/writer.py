"""Changing memories. One `Writer` lives for one transaction."""

import json
import secrets
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

import apsw
import msgspec

from claude_hooks.providers.database import Value
from claude_hooks.providers.memory import anchors, rows, vectors
from claude_hooks.providers.memory.indexer import CountedTerms, Indexer, counted_terms
from claude_hooks.providers.memory.records import Memory, content_hash, now
from claude_hooks.providers.memory.vectors import Matrix

_MOST_REPEATS = 20  # merged texts kept in one history; a scheduled job repeats itself for ever


class Stored(NamedTuple):
    id: str
    outcome: Literal["added", "updated", "known", "differs", "forgotten"]


class DuplicateError(Exception):
    """Another memory of the project has this text. The argument is its id."""


class Writer:
    def __init__(self, connection: apsw.Connection) -> None:
        self.connection = connection
        self.changed: set[int] = set()  # rows
        self.used: dict[int, tuple[int, float]] = {}  # by row: how often, and when last
        self.indexer = Indexer(connection)
        self.terms_by_text: Mapping[str, CountedTerms] = {}  # that the caller has cut already

    def put(self, memory: Memory, matrix: Matrix | None, update: bool) -> Stored:
        """Idempotent on the text within a project; a known `source` is updated if `update`.

        Someone else's memory never changes the user's own, and gives way to the same words.
        """
        project, digest = self._project_number(memory.project), content_hash(memory.text)
        twin, earlier = self._one("hash = ? AND project = ?", digest, project), None
        if memory.source is not None:
            earlier = self._one("source = ? AND project = ?", memory.source, project)
        if twin and self._is_by_another(twin[1]) and not memory.author:
            self.delete(twin[0])
            twin, earlier = None, None if earlier == twin else earlier
        if memory.author and earlier and not self._is_by_another(earlier[1]):
            return Stored(earlier[1], "known" if twin == earlier else "differs")
        if twin and twin == earlier and not update and memory.id == self._free_id(memory.id):
            # Its turn was recovered from a transcript, and now the memory itself is restored.
            memory = inheriting(memory, self._at(twin[0]))
            self.delete(twin[0])
            twin = earlier = None
        if twin:
            if update and earlier and earlier != twin:
                self._fold_into(twin[0], earlier[0])
            return Stored(twin[1], "known")
        if earlier and not update:
            return Stored(earlier[1], "differs")
        if earlier:
            self.replace(earlier[0], inheriting(memory, self._at(earlier[0])))
            return Stored(earlier[1], "updated")
        if heir := self._heir(memory, digest, project, update):
            return Stored(heir, "known")
        memory = self._succeeding(memory, project)
        is_taken = memory.source is not None and self._one("source = ?", memory.source)
        source = None if is_taken else memory.source
        memory = msgspec.structs.replace(memory, id=self._free_id(memory.id), source=source)
        self._insert(None, project, memory, matrix, digest)
        return Stored(memory.id, "added")

    def replace(self, row: int, memory: Memory) -> None:
        """Keeps the row's id, and its vectors if the text is the same."""
        old = self._at(row)
        matrix = vectors.of_memory(self.connection, row) if old.text == memory.text else None
        self.delete(row)
        memory = msgspec.structs.replace(memory, id=old.id)
        self._insert(row, self._project_number(memory.project), memory, matrix)

    def get(self, memory_id: str) -> Memory | None:
        return next(iter(rows.select(self.connection, "id = ?", [memory_id]).values()), None)

    def remove(self, memory_id: str) -> None:
        if found := self._one("id = ?", memory_id):
            self.delete(found[0])

    def rename(self, memory_id: str) -> None:
        if found := self._one("id = ?", memory_id):
            memory, matrix = self._at(found[0]), vectors.of_memory(self.connection, found[0])
            self.delete(found[0])
            memory.id = self._free_id("")
            self._insert(found[0], self._project_number(memory.project), memory, matrix)

    def adopt(self, memory: Memory, matrix: Matrix | None) -> tuple[Memory, bool]:
        """Stores it under its own id, and folds in any other with its text.

        Returns what is stored, and whether that has vectors.
        """
        project = self._project_number(memory.project)
        same_text = "hash = ? AND project = ? AND id != ?"
        if twin := self._one(same_text, content_hash(memory.text), project, memory.id):
            other = self._at(twin[0])
            if memory.author and not other.author:
                self.remove(memory.id)
                return memory, False
            memory = inheriting(memory, other)
            self.delete(twin[0])
        if self._one("source = ? AND id != ?", memory.source, memory.id):
            memory = msgspec.structs.replace(memory, source=None)
        found = self._one("id = ?", memory.id)
        row = found[0] if found else self._insert(None, project, memory, None)
        if found and self._at(row) != memory:
            self.replace(row, memory)
        if matrix is not None and not vectors.keys_of(self.connection, row):
            vectors.write(self.connection, row, matrix)
            self.changed.add(row)
        return memory, bool(vectors.keys_of(self.connection, row))

    def change(self, memory_id: str, how: Callable[[Memory], Memory]) -> Memory | None:
        """Reads and replaces in one step. None if there is no such memory."""
        if not (found := self._one("id = ?", memory_id)):
            return None
        memory = how(self._at(found[0]))
        project = self._project_number(memory.project)
        twin = self._one("hash = ? AND project = ?", content_hash(memory.text), project)
        if twin and twin != found:
            raise DuplicateError(twin[1])
        self.replace(found[0], memory)
        return memory

    def rewrite(self, ids: Iterable[str], how: Callable[[Memory], Memory]) -> None:
        """Leaves no earlier text behind. Two that come to have the same text are merged."""
        for memory_id in ids:
            if not (found := self._one("id = ?", memory_id)):
                continue
            if (memory := how(old := self._at(found[0]))) == old:
                continue
            same_text = "hash = ? AND project = ? AND id != ?"
            project = self._project_number(memory.project)
            if not (twin := self._one(same_text, content_hash(memory.text), project, memory.id)):
                self.replace(found[0], memory)
                continue
            # Each machine chooses alike, and a rule stays in force. The user's own comes first.
            (gone_row, gone), (kept_row, kept) = sorted(
                [(found[0], memory), (twin[0], how(self._at(twin[0])))],
                key=lambda one: (
                    not one[1].author,
                    one[1].kind == "preference",
                    one[1].time,
                    one[1].id,
                ),
            )
            gone.history = [gone.as_revision("merged"), *gone.history]
            self.delete(gone_row)
            self.replace(kept_row, inheriting(kept, gone))

    def absorb(self, newer: Memory, older: Memory, reason: Literal["merged", "superseded"]) -> bool:
        """Moves `older` into the history of `newer`, unless either has changed meanwhile."""
        heir, gone = (
            self._one("id = ? AND hash = ?", memory.id, content_hash(memory.text))
            for memory in (newer, older)
        )
        if not heir or not gone or (older := self._at(gone[0])).pinned:
            return False
        if newer.author or older.author:
            return False  # only its author may say that it is outdated, or outdates another
        older.history.insert(0, older.as_revision(reason))
        if reason == "superseded":
            older.mark = None  # it was of what the newer one reverses
        self.delete(gone[0])
        self.replace(heir[0], inheriting(self._at(heir[0]), older))
        return True

    def reinstate(self, heir_id: str, former_id: str) -> Stored | None:
        """Undoes `absorb`. None if the history no longer holds `former_id`."""
        if not (found := self._one("id = ?", heir_id)):
            return None
        heir = self._at(found[0])
        for revision in heir.history:
            if revision.id == former_id:
                heir.history.remove(revision)
                self.replace(found[0], heir)
                former = msgspec.structs.replace(
                    revision.as_memory(heir.project), author=heir.author
                )
                return self.put(former, None, update=True)
        return None

    def note_use(self, ids: Sequence[str]) -> None:
        condition, values = rows.among("id", ids)
        update = f"UPDATE memories SET uses = uses + 1, used = ? WHERE {condition}"
        for row, uses, used in self.connection.execute(
            f"{update} RETURNING row, uses, used", [now().timestamp(), *values]
        ):
            self.used[row] = uses, used

    def erase(self, ids: Collection[str]) -> None:
        """Removes memories, and revisions from histories, leaving no word of them in the index."""
        condition, values = rows.among("id", list(ids))
        found = self.connection.execute(f"SELECT row FROM memories WHERE {condition}", values)
        doomed: list[int] = [row for (row,) in found]
        for row in doomed:
            self.delete(row)
        former = rows.anchored([anchors.former_id(one) for one in ids])
        for row, heir in rows.select(self.connection, *former).items():
            heir.history = [revision for revision in heir.history if revision.id not in ids]
            self.replace(row, heir)
        # An id in a history counts too: elsewhere it may still be a memory.
        logged = f"SELECT id, 1 FROM changes WHERE {condition}"
        self.connection.execute(f"INSERT OR REPLACE INTO changes (id, erased) {logged}", values)
        if self.changed:
            self.connection.execute("DELETE FROM projects WHERE size = 0")

    def delete(self, row: int) -> None:
        project, text = self.connection.execute(
            "SELECT project, text FROM memories JOIN contents USING (row) WHERE row = ?", (row,)
        ).get
        self.indexer.remove(row, project, text)
        vectors.erase(self.connection, row)
        for table in ("memories", "contents", "anchors"):
            self.connection.execute(f"DELETE FROM {table} WHERE row = ?", (row,))
        self.changed.add(row)

    def set_vectors(self, embedded: Iterable[tuple[int, str, Matrix]]) -> None:
        """Passes over a row that has changed or gone since its text was read."""
        for row, text, matrix in embedded:
            if self._one("row = ? AND hash = ?", row, content_hash(text)):
                vectors.write(self.connection, row, matrix)
                self.changed.add(row)

    def move_project(self, source: str, target: str) -> None:
        execute = self.connection.execute
        execute("DELETE FROM projects WHERE key = ? AND size = 0", (target,))
        execute("UPDATE OR IGNORE projects SET key = ? WHERE key = ?", (target, source))
        number = self._project_number(target)
        while batch := rows.select(self.connection, "key = ? LIMIT 500", [source]):
            for row, memory in batch.items():
                if twin := self._one("hash = ? AND project = ?", content_hash(memory.text), number):
                    self._fold_into(twin[0], row)
                else:
                    self.replace(row, msgspec.structs.replace(memory, project=target))
        execute("DELETE FROM projects WHERE key = ?", (source,))

    def _at(self, row: int) -> Memory:
        return rows.select(self.connection, "row = ?", [row])[row]

    def _fold_into(self, kept: int, row: int) -> None:
        stays, gone = self._at(kept), self._at(row)
        if stays.author and not gone.author:
            self.delete(kept)
            self.replace(row, msgspec.structs.replace(gone, project=stays.project))
        else:
            self.delete(row)
            self.replace(kept, inheriting(stays, gone))

    def _is_by_another(self, memory_id: str) -> bool:
        query = "SELECT 1 FROM by_others WHERE id = ?"
        return bool(self.connection.execute(query, (memory_id,)).get)

    def _succeeding(self, memory: Memory, project: int) -> Memory:
        """An import may bring a memory that has, elsewhere, taken the place of one of ours."""
        for revision in memory.history:
            found = self._one("hash = ? AND project = ?", content_hash(revision.text), project)
            if not found:
                continue
            ours = self._at(found[0])
            if ours.author != memory.author:
                continue
            if ours.time <= revision.time or (ours.source and ours.source == revision.source):
                self.delete(found[0])
                memory = inheriting(memory, ours)
        return memory

    def _heir(self, memory: Memory, digest: bytes, project: int, update: bool) -> str | None:
        """The memory that has taken this one's place. Saying an old thing anew is no repeat."""
        names = [anchors.edited_source(memory.source)] if memory.source else []
        names += [anchors.former_hash(digest.hex())] if memory.source or not update else []
        is_known = "SELECT 1 FROM anchors WHERE name = ? LIMIT 1"
        if not any(self.connection.execute(is_known, (name,)).get for name in names):
            return None  # as for nearly every row of an import
        condition, values = rows.anchored(names)
        found = rows.select(self.connection, f"{condition} AND +project = ?", [*values, project])
        for heir in (one for one in found.values() if one.author == memory.author):
            for revision in heir.history:
                same_turn = revision.source == memory.source and memory.source
                if (
                    same_turn
                    or (not update and memory.time <= heir.time)
                    or memory.id in (revision.id, heir.id)
                ):
                    return heir.id
        return None

    def _insert(
        self,
        row: int | None,
        project: int,
        memory: Memory,
        matrix: Matrix | None,
        digest: bytes = b"",
    ) -> int:
        execute = self.connection.execute
        terms, length = self.terms_by_text.get(memory.text) or counted_terms(memory.text)
        execute(
            """INSERT INTO memories (row, id, project, hash, source, kind, time, session, tags,
                pinned, uses, used, length, signs)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            (
                row,
                memory.id,
                project,
                digest or content_hash(memory.text),
                memory.source,
                memory.kind,
                memory.time.timestamp(),
                memory.session,
                json.dumps(memory.tags),
                memory.pinned,
                memory.uses,
                memory.used and memory.used.timestamp(),
                length,
                None if matrix is None else vectors.signs(matrix).tobytes(),
            ),
        )
        row = self.connection.last_insert_rowid()
        execute(
            "INSERT INTO contents VALUES (?, ?, ?)", (row, memory.text, rows.details_of(memory))
        )
        if memory.author:
            execute("INSERT OR IGNORE INTO by_others VALUES (?)", (memory.id,))
        else:
            execute("DELETE FROM by_others WHERE id = ?", (memory.id,))
        for name in anchors.of(memory):
            execute("INSERT INTO anchors VALUES (?, ?)", (name, row))
        self.indexer.add(row, project, terms)
        if matrix is not None:
            vectors.insert(self.connection, row, matrix)
        self.changed.add(row)
        return row

    def _one(self, condition: str, *values: Value) -> tuple[int, str] | None:
        query = f"SELECT row, id FROM memories WHERE {condition}"
        found: tuple[int, str] | None = self.connection.execute(query, values).get
        return found

    def _free_id(self, wanted: str) -> str:
        while not wanted or self._one("id = ?", wanted):
            wanted = secrets.token_hex(4)
        return wanted

    def _project_number(self, key: str) -> int:
        number = self.connection.execute("SELECT number FROM projects WHERE key = ?", (key,)).get
        if number is None:
            self.connection.execute("INSERT INTO projects (key) VALUES (?)", (key,))
            return self.connection.last_insert_rowid()
        return int(number)


def inheriting(memory: Memory, earlier: Memory) -> Memory:
    """With what the user and use have added to `earlier`."""
    if memory.author != earlier.author:
        return memory
    distinct = {revision.id: revision for revision in (*memory.history, *earlier.history)}
    history = sorted(distinct.values(), key=lambda revision: revision.time, reverse=True)
    repeats = [revision for revision in history if revision.reason == "merged"]
    dropped = {revision.id for revision in repeats[_MOST_REPEATS:]}
    return msgspec.structs.replace(
        memory,
        pinned=memory.pinned or earlier.pinned,
        mark=memory.mark or earlier.mark,
        tags=list(dict.fromkeys([*memory.tags, *earlier.tags])),
        history=[revision for revision in history if revision.id not in dropped],
        uses=max(memory.uses, earlier.uses),
        used=max(filter(None, (memory.used, earlier.used)), default=None),
    )
