"""The tables of projects, and of the folders in which they have been seen."""

import time
from pathlib import Path
from typing import NamedTuple

import apsw

from claude_hooks.daemon.workspace.folder_stamps import FolderStamp, birth_of
from claude_hooks.providers.database import Migration

MIGRATIONS = (
    Migration(
        "projects",
        """CREATE TABLE projects (key TEXT PRIMARY KEY, folder TEXT NOT NULL DEFAULT '',
            alias_of TEXT, merged_by_user INTEGER NOT NULL DEFAULT 0)""",
    ),
    Migration(
        "checkouts",
        """ALTER TABLE projects ADD COLUMN claimed INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE projects ADD COLUMN since REAL NOT NULL DEFAULT 0;
        UPDATE projects SET since = unixepoch('subsec');
        CREATE TABLE checkouts (folder TEXT, git_folder TEXT, born INTEGER, inode TEXT,
            key TEXT, origin TEXT, head TEXT, PRIMARY KEY (folder, git_folder, born));
        CREATE TABLE inner_projects (outer_key TEXT, key TEXT, folder TEXT,
            PRIMARY KEY (outer_key, key));
        CREATE TABLE project_doubts (key TEXT, other TEXT, reason TEXT,
            state TEXT NOT NULL DEFAULT 'new', PRIMARY KEY (key, other));
        CREATE TABLE state_folder_birth (born INTEGER)""",
    ),
)


class ProjectRecord(NamedTuple):
    key: str
    folder: str  # in which it was last seen
    alias_of: str | None
    merged_by_user: bool
    claimed: bool  # by a row of `checkouts`. A key from an import or an earlier version is not
    since: float


class Checkout(NamedTuple):
    """A work tree, or a folder outside git. The row stays when the folder goes."""

    folder: str
    git_folder: str  # the one that its worktrees share; empty outside git
    born: int  # of the git folder, or else of the folder; 0 if that is not known
    inode: str
    key: str
    origin: str
    head: str

    def is_same(self, other: "Checkout") -> bool:
        """The same repository or folder, though it may have moved."""
        if bool(self.git_folder) != bool(other.git_folder):
            return False
        if (self.git_folder or self.folder) == (other.git_folder or other.folder):
            return self.born == other.born or not (self.born and other.born)
        return bool(self.born) and (self.born, self.inode) == (other.born, other.inode)

    def is_still_there(self) -> bool:
        birth = birth_of(self.git_folder or self.folder)
        return birth is not None and self.born in (0, birth.nanoseconds)


class Registry:
    """Runs on the database's thread."""

    def __init__(self, connection: apsw.Connection) -> None:
        self._execute = connection.execute

    def records(self) -> dict[str, ProjectRecord]:
        rows = self._execute(f"SELECT {', '.join(ProjectRecord._fields)} FROM projects")
        return {row[0]: ProjectRecord(*row) for row in rows}

    def checkouts(self) -> list[Checkout]:
        """The one that was seen last comes first."""
        return [
            Checkout(*row) for row in self._execute("SELECT * FROM checkouts ORDER BY rowid DESC")
        ]

    def resolve(self, key: str) -> str:
        return self._execute("SELECT alias_of FROM projects WHERE key = ?", (key,)).get or key

    def note(self, key: str, folder: str = "") -> None:
        self._execute(
            "INSERT OR IGNORE INTO projects (key, folder, since) VALUES (?, ?, ?)",
            (key, folder, time.time()),
        )

    def save(self, checkout: Checkout) -> None:
        self.note(checkout.key)
        self._execute("UPDATE projects SET claimed = 1 WHERE key = ?", (checkout.key,))
        self._execute(
            "UPDATE projects SET folder = iif(key = ?1, ?2, '')"
            " WHERE key = ?1 OR (folder = ?2 AND alias_of ISNULL)",
            (self.resolve(checkout.key), checkout.folder),
        )
        for sibling in self.checkouts():  # its other worktrees, and where it was before a move
            if sibling.is_same(checkout):
                self.remove(sibling)
                if sibling.folder != checkout.folder:
                    self._insert(checkout._replace(folder=sibling.folder))
        self._insert(checkout)

    def remove(self, checkout: Checkout) -> None:
        self._execute(
            "DELETE FROM checkouts WHERE (folder, git_folder, born) = (?, ?, ?)", checkout[:3]
        )

    def alias(self, source: str, target: str, *, lasting: bool) -> None:
        """One that is not lasting ends when a new checkout has `source` as its origin."""
        self.note(target)
        self._execute("UPDATE projects SET alias_of = ? WHERE alias_of = ?", (target, source))
        self.note(source)
        self._execute(
            "UPDATE projects SET alias_of = ?, merged_by_user = ?, claimed = 1 WHERE key = ?",
            (target, lasting, source),
        )

    def end_alias(self, key: str) -> None:
        self._execute("UPDATE projects SET alias_of = NULL WHERE key = ?", (key,))

    def doubt(self, key: str, other: str, reason: str) -> None:
        self._execute(
            "INSERT OR IGNORE INTO project_doubts (key, other, reason) VALUES (?, ?, ?)",
            (key, other, reason),
        )

    def drop_doubts_about(self, other: str) -> None:
        self._execute("DELETE FROM project_doubts WHERE other = ?", (other,))

    def drop(self, key: str) -> None:
        for table in ("projects", "checkouts", "inner_projects", "project_doubts"):
            self._execute(f"DELETE FROM {table} WHERE key = ?", (key,))

    def notice_restored_home(self, state_birth: FolderStamp | None) -> None:
        """If the state folder is a copy, so are the projects, and their births say nothing."""
        born = state_birth.nanoseconds if state_birth else 0
        before = self._execute("SELECT born FROM state_folder_birth").get
        if before == born:
            return
        self._execute("DELETE FROM state_folder_birth")
        self._execute("INSERT INTO state_folder_birth VALUES (?)", (born,))
        if before is not None:
            self._execute("UPDATE projects SET since = ?", (time.time(),))
            for checkout in reversed(self.checkouts()):
                if not checkout.is_still_there():
                    self.remove(checkout)
                    self._insert(checkout._replace(born=0))

    def key_of_gone_folder(self, folder: str, below: str) -> tuple[str, str] | None:
        """The key and top of the innermost project, deeper than `below`, that held the folder."""
        tops = {one.folder: one.key for one in self.records().values() if not one.claimed}
        tops |= {one.folder: one.key for one in reversed(self.checkouts())}
        for top in map(str, (Path(folder), *Path(folder).parents)):
            if top == below:
                break
            # A project outside git does not take in the folders below it.
            if top in tops and (top == folder or not tops[top].startswith("path:")):
                return None if birth_of(top) else (tops[top], top)
        return None

    def _insert(self, checkout: Checkout) -> None:
        self._execute("INSERT OR REPLACE INTO checkouts VALUES (?, ?, ?, ?, ?, ?, ?)", checkout)
