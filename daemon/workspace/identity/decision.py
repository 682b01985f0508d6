"""Deciding which project a checkout is.

Joining two projects cannot be undone, so it needs good evidence. Where there are two readings,
they stay apart and a doubt is recorded, of which the user is told.
"""

import os
import zlib
from collections.abc import Callable
from pathlib import Path

import apsw

from claude_hooks.daemon.workspace.folder_stamps import birth_of
from claude_hooks.daemon.workspace.identity import origins
from claude_hooks.daemon.workspace.identity.evidence import Evidence
from claude_hooks.daemon.workspace.identity.tables import Checkout, ProjectRecord, Registry
from claude_hooks.daemon.workspace.nesting import repository_of

FOLLOWED = "followed"  # as the reason of a doubt: they were joined, and the user is only told

_REPLACED = "had this folder before"
_SAME_HISTORY = "has the same first commit"
_EARLIER = "is what this checkout was before its origin changed"
_BELOW = "was a folder in this repository"
_OTHER_HOST = "differs only in its host's name"


def choose(connection: apsw.Connection, evidence: Evidence, count: Callable[[str], int]) -> str:
    """Records the checkout, and returns its key. `count` says how many memories a key has."""
    return _Choice(Registry(connection), evidence, count).make()


def choose_without_creating(
    connection: apsw.Connection, evidence: Evidence, count: Callable[[str], int]
) -> str:
    """The same key. Nothing is recorded if it would be that of a new and empty project."""
    registry = Registry(connection)
    known = registry.records()
    connection.execute("SAVEPOINT choice")
    key = choose(connection, evidence, count)
    project = registry.resolve(key)
    if not (count(key) or any(registry.resolve(one) == project for one in known)):
        connection.execute("ROLLBACK TO choice")
    connection.execute("RELEASE choice")
    return key


class _Choice:
    def __init__(self, registry: Registry, evidence: Evidence, count: Callable[[str], int]) -> None:
        self._registry, self._evidence, self._count = registry, evidence, count
        self._checkout = evidence.checkout
        self._records, self._checkouts = registry.records(), registry.checkouts()
        self._doubts: dict[str, str] = {}

    def make(self) -> str:
        before = self._evidence.before
        if before:
            key = self._key_of_familiar(before)
            if (before.git_folder or before.folder) != self._place:
                self._registry.drop_doubts_about(before.key)  # it was moved, and not replaced
        else:
            key = self._key_of_new()
            self._doubt_predecessors(key)
        for other, reason in self._doubts.items():
            if not (reason == _REPLACED and self._has_moved_away(other)):
                self._registry.doubt(key, other, reason)
        self._registry.save(self._checkout._replace(key=key))
        return key

    @property
    def _place(self) -> str:
        return self._checkout.git_folder or self._checkout.folder

    def _key_of_familiar(self, before: Checkout) -> str:
        origin, old = self._checkout.origin, self._registry.resolve(before.key)
        if origin and origin != before.origin:
            return self._follow_origin(old, self._evidence.cloned_from or origin)
        if origin or old in self._evidence.remotes:
            return before.key
        if before.origin and self._is_used_elsewhere(old):  # as a template's clone is cut loose
            self._doubts[old] = _EARLIER
            return self._own_key()
        if before.key == old and old.startswith("path:") and self._evidence.roots:
            key = self._own_key()
            self._registry.alias(old, self._registry.resolve(key), lasting=False)
            return key
        return before.key

    def _follow_origin(self, old: str, new: str) -> str:
        target = self._registry.resolve(new)
        if target == old:  # back to a former origin
            if self._is_passing_alias(new):
                self._registry.end_alias(new)
                self._registry.alias(old, new, lasting=False)
            return new
        if self._is_passing_alias(new):
            self._end_alias(new)
            target = new
        is_vacant = not self._has_memories(target) and self._evidence.same_history
        if is_vacant and origins.is_ssh_alias(target, old):
            # The real host stays the key, since other machines know it by that.
            self._registry.alias(target, old, lasting=True)
        elif is_vacant and origins.is_ssh_alias(old, target):
            self._registry.alias(old, target, lasting=True)
        elif self._is_used_elsewhere(old):
            self._doubts[old] = _EARLIER
        elif not origins.is_remote(old):
            self._adopt(old, target, _EARLIER)
        elif is_vacant and origins.has_same_name(old, target):
            self._registry.alias(old, target, lasting=False)
            self._doubts[old] = FOLLOWED
        else:
            self._doubts[old] = _EARLIER
        return new

    def _key_of_new(self) -> str:
        evidence = self._evidence
        key = evidence.cloned_from or self._checkout.origin
        if not key:
            key = self._key_of_renamed_remote() or self._own_key()
        elif not evidence.cloned_from and self._is_passing_alias(key):
            self._end_alias(key)
        if self._checkout.git_folder:
            self._adopt_commit_keys(key)
            self._adopt_folders(key)
        self._consider_other_hosts(key)
        return key

    def _consider_other_hosts(self, key: str) -> None:
        for record in self._records.values():
            is_alias = origins.is_ssh_alias(key, record.key)
            is_free = not (record.claimed or record.alias_of) and self._registry.resolve(key) == key
            if is_alias and is_free and self._was_here(record):
                # Its origin was changed before this version first saw it.
                self._registry.alias(key, record.key, lasting=True)
            elif is_alias or origins.is_ssh_alias(record.key, key):
                self._doubts[record.key] = _OTHER_HOST

    def _key_of_renamed_remote(self) -> str | None:
        records = filter(None, map(self._records.get, self._evidence.remotes))
        return next((one.key for one in records if not one.claimed and self._was_here(one)), None)

    def _own_key(self) -> str:
        """By its first commit or its path. If another has that key, it gets a suffix."""
        roots = self._evidence.roots
        plain = next((root for root in roots if root in self._records), None)
        plain = plain or (roots[0] if roots else f"path:{self._checkout.folder}")
        mark = f"{self._checkout.born or self._place} {self._checkout.inode}"
        suffixed = f"{plain}#{zlib.crc32(mark.encode()):08x}"
        if self._count(suffixed):  # the registry has been lost, and the memories have not
            return suffixed
        if plain not in self._records or self._may_claim(self._records[plain]):
            return plain
        self._doubts[plain] = _SAME_HISTORY if roots else _REPLACED
        return suffixed

    def _may_claim(self, record: ProjectRecord) -> bool:
        if record.claimed or (record.alias_of and not record.merged_by_user):
            return False
        if record.key.startswith("path:"):
            birth = birth_of(record.key.removeprefix("path:"))
            return birth is not None and not birth.is_after(record.since)
        return not self._is_used_elsewhere(record.key)

    def _adopt_commit_keys(self, key: str) -> None:
        """From before it gained a remote or rewrote its first commit, unseen by this version."""
        for record in map(self._records.get, self._evidence.held_commits):
            if record is None or record.alias_of or record.key == key:
                continue
            if not record.claimed and self._was_here(record):
                self._adopt(record.key, self._registry.resolve(key), _SAME_HISTORY)
            elif not self._is_used_elsewhere(record.key):
                self._doubts[record.key] = _SAME_HISTORY

    def _adopt_folders(self, key: str) -> None:
        """Those that were projects until `git init`. Several may be several clients' work."""
        folders = {
            record.key: record.key.removeprefix("path:")
            for record in self._records.values()
            if record.key.startswith("path:")
            and self._lies_here(record.key.removeprefix("path:"))
            and self._may_claim(record)
        }
        for plain in self._checkouts:
            if not plain.git_folder and self._lies_here(plain.folder) and plain.is_still_there():
                folders[plain.key] = plain.folder
                self._registry.remove(plain)
        target = self._registry.resolve(key)
        is_one_project = sum(map(self._has_memories, folders)) <= 1
        for old, folder in folders.items():
            if old == target:
                continue
            is_merged = self._registry.resolve(old) != old
            if not is_merged and (is_one_project or folder == self._checkout.folder):
                self._adopt(old, target, _BELOW)
            else:
                self._doubts[old] = _BELOW

    def _adopt(self, old: str, target: str, reason: str) -> None:
        if self._has_memories(old) and self._has_memories(target):
            self._doubts[old] = reason
        else:
            self._registry.alias(old, target, lasting=False)

    def _doubt_predecessors(self, key: str) -> None:
        for checkout in self._checkouts:
            both_remote = origins.is_remote(checkout.key) and self._checkout.origin
            if checkout.folder == self._checkout.folder and not both_remote:
                self._doubts.setdefault(checkout.key, _REPLACED)
        for record in self._records.values():  # of which no more is known than the folder
            if not record.claimed and record.folder == self._checkout.folder:
                self._doubts.setdefault(record.key, _REPLACED)
        self._doubts.pop(key, None)

    def _has_moved_away(self, key: str) -> bool:
        """Whether the checkout that had this folder has been seen in another, and is there."""
        rows = [one for one in self._checkouts if one.key == key]
        here = [one for one in rows if one.folder == self._checkout.folder]
        elsewhere = [one for one in rows if one not in here and one.is_still_there()]
        return any(former.is_same(one) for former in here for one in elsewhere)

    def _is_passing_alias(self, key: str) -> bool:
        record = self._records.get(key)
        return bool(record and record.alias_of and not record.merged_by_user)

    def _end_alias(self, key: str) -> None:
        """The former origin may lead on to the new one, or be a repository of its own."""
        self._doubts[self._registry.resolve(key)] = "had this origin before"
        self._registry.end_alias(key)

    def _has_memories(self, key: str) -> bool:
        aliases = (one.key for one in self._records.values() if one.alias_of == key)
        return any(map(self._count, (key, *aliases)))

    def _is_used_elsewhere(self, key: str) -> bool:
        record = self._records.get(key)
        if record and not record.claimed and record.folder and not self._was_here(record):
            return os.path.exists(os.path.join(record.folder, ".git"))
        return any(
            self._registry.resolve(other.key) == key
            and not other.is_same(self._checkout)
            # A clone of this work tree goes wherever this one does.
            and other.origin.removesuffix("/.git") != f"file:{self._checkout.folder}"
            and other.is_still_there()
            for other in self._checkouts
        )

    def _was_here(self, record: ProjectRecord) -> bool:
        """In any of this repository's worktrees."""
        found = repository_of(record.folder) if os.path.isdir(record.folder) else None
        return found is not None and str(found.common.resolve()) == self._checkout.git_folder

    def _lies_here(self, folder: str) -> bool:
        if not Path(folder).is_relative_to(self._checkout.folder):
            return False
        found = repository_of(folder)
        return found is not None and str(found.top) == self._checkout.folder
