"""Which project a folder belongs to.

A key is the normalised origin URL, else `commit:` and the root commit, else `path:` and the
folder. When a project gains a stronger key, the weaker one becomes its alias.
"""

import asyncio
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import apsw
from msgspec import Struct

from ...client.errors import UserError
from ...client.files import fingerprint
from ...client.repository import Repository, find_repository
from ...providers.database import Migration
from ...providers.lazy_regex import lazy_regex
from ..claude.decoding import storable
from ..core.commands import Caller
from ..core.runtime import Runtime
from .git import GitError, git

GLOBAL = "global"

MIGRATIONS = (
    Migration(
        "projects",
        """CREATE TABLE projects (key TEXT PRIMARY KEY, folder TEXT NOT NULL DEFAULT '',
            alias_of TEXT, merged_by_user INTEGER NOT NULL DEFAULT 0)""",
    ),
)

_URL = lazy_regex(
    r"[a-z][a-z0-9+.-]*://(?:.*@)?(?P<host>\[.*?\]|[^/:]*)(?::\d*)?(?P<path>.*)", re.I
)
_ANY_REMOTE = r"^remote\..*\.url$"
_SCP = lazy_regex(r"(?:[^/]*@)?(?P<host>[^/:]+):(?P<path>.*)")


class Project(Struct, frozen=True):
    key: str
    folder: str  # the top of the work tree, or the session's starting folder
    aliases: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        if self.key.startswith(("commit:", "path:", "file:")):
            return os.path.basename(self.folder) or self.folder
        return self.key.partition("/")[2] or self.key


def normalise_origin(url: str, top: Path) -> str:
    """One spelling for a remote, whatever the scheme, credentials, port, case or `.git`."""
    url = url.strip()
    found = _URL.fullmatch(url) or _SCP.fullmatch(url)
    if found is None or not found["host"]:
        return f"file:{(top / (unquote(found['path']) if found else url)).resolve()}"
    path = unquote(re.split(r"[?#]", found["path"])[0]).strip("/").lower().removesuffix(".git")
    return f"{found['host'].lower()}/{path}"


class Projects:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._lookups: dict[object, asyncio.Task[tuple[str, bool]]] = {}
        self._aliases: dict[str, str] | None = None

    async def at(self, cwd: str, start_folder: str, env: Mapping[str, str]) -> Project:
        repository = find_repository(cwd) or find_repository(start_folder)
        stamp = repository and fingerprint(repository.common / "config")
        place = (repository, stamp) if repository else start_folder
        if place not in self._lookups:
            if len(self._lookups) > 1000:
                self._lookups.clear()
            lookup = self._identify(repository, start_folder, env)
            self._lookups[place] = self._runtime.spawn(lookup)
        settled = False
        try:
            # Shielded: in a huge history the answer may come too late for this hook only.
            key, settled = await asyncio.shield(self._lookups[place])
        finally:
            if not settled and place in self._lookups and self._lookups[place].done():
                del self._lookups[place]
        return await self.named(key, storable(str(repository.top) if repository else start_folder))

    async def named(self, key: str, folder: str = "") -> Project:
        """The project that `key` stands for today."""
        if self._aliases is None:
            rows = await self._runtime.database.query(
                "SELECT key, alias_of FROM projects WHERE alias_of NOTNULL"
            )
            self._aliases = {alias: target for alias, target in rows}
        key = self._aliases.get(key, key)
        aliases = tuple(alias for alias, target in self._aliases.items() if target == key)
        return Project(key, folder, aliases)

    async def meant_by(self, caller: Caller, name: str | None) -> Project:
        """A folder, or else a key or a folder that is gone."""
        if name is None or caller.path(name).is_dir():
            folder = caller.folder(name)
            return await self.at(folder, folder, caller.env)
        former = str(caller.path(name).resolve())
        for key, folder in (await self.known()).items():
            if key != GLOBAL and (name == key or former == folder or key == f"path:{former}"):
                return await self.named(key)
        raise UserError(f"{name} is neither a folder nor a key in `claude-hooks project list`")

    async def known(self) -> dict[str, str]:
        """Each project's key, and the folder in which it was last seen."""
        query = "SELECT key, folder FROM projects WHERE alias_of ISNULL ORDER BY key"
        return {key: folder for key, folder in await self._runtime.database.query(query)}

    async def labeller(self) -> Callable[[str], str]:
        """From a key to what a reader is shown. A commit says less than its folder does."""
        known = (await self.known()).items()
        labels = {key: _main_top(at) for key, at in known if at and key.startswith("commit:")}
        return lambda key: labels.get(key, key)

    async def locator(self) -> Callable[[str], str]:
        """From a folder to the key of the known project that it lies in, without asking git."""
        keys = {folder: key for key, folder in (await self.known()).items() if folder}
        return lambda folder: next(
            (keys[str(one)] for one in (Path(folder), *Path(folder).parents) if str(one) in keys),
            "",
        )

    async def note(self, keys: Iterable[str]) -> None:
        """Records keys that came with imported memories, so that a repository can adopt them."""
        for key in keys:
            await self._runtime.database.query(
                "INSERT OR IGNORE INTO projects(key) VALUES (?)", key
            )

    async def drop(self, key: str) -> None:
        await self._runtime.database.query("DELETE FROM projects WHERE key = ?", key)

    async def merge(self, source: str, target: str) -> None:
        await self._runtime.database.run(_alias, source, target, by_user=True)
        self._aliases = None

    async def _identify(
        self, repository: Repository | None, start_folder: str, env: Mapping[str, str]
    ) -> tuple[str, bool]:
        """The key, and whether it will hold until the repository's config changes."""
        folder = storable(str(repository.top) if repository else start_folder)
        key, weaker = f"path:{folder}", []
        if repository:
            try:
                key = await self._repository_key(repository, env) or key
                weaker = await self._earlier_commit_keys(repository, key, env)
            except GitError as error:
                return await self._fall_back(folder, error), False
            self._runtime.problems.clear("git")
            weaker += [
                old
                for old in await self.known()
                if f"{old}/".startswith(f"path:{folder}/")
                and (old == f"path:{folder}" or _lies_in(old.removeprefix("path:"), repository))
            ]
        await self._runtime.database.run(_record, key, folder, weaker)
        self._aliases = None
        if repository:
            self._lookups.pop(folder, None)
        return key, not (repository and key.startswith("path:"))

    async def _fall_back(self, folder: str, error: GitError) -> str:
        self._runtime.problems.report(
            "git",
            f"git cannot read {folder} ({error}), so the project is known by its folder alone",
            "make `git status` work there",
        )
        earlier = [key for key, seen_in in (await self.known()).items() if seen_in == folder]
        key = earlier[0] if earlier else f"path:{folder}"
        await self.note([key])
        return key

    async def _repository_key(
        self, repository: Repository, env: Mapping[str, str], hops: int = 3
    ) -> str | None:
        url = await git(self._runtime, repository.top, env, "config", "--get", "remote.origin.url")
        if url:
            key = storable(normalise_origin(url, repository.top))
            local = key.removeprefix("file:").removesuffix("/.git")
            source = find_repository(local) if key.startswith("file:") and hops else None
            if source and str(source.top) == local:  # a clone of a work tree is the same project
                return await self._repository_key(source, env, hops - 1) or key
            return key
        roots, known = await self._root_keys(repository, env), await self.known()
        urls = await git(self._runtime, repository.top, env, "config", "--get-regexp", _ANY_REMOTE)
        for line in urls.splitlines():
            key = storable(normalise_origin(line.partition(" ")[2], repository.top))
            if _lies_in(known.get(key, ""), repository):  # `origin` has been renamed
                return key
        return next((root for root in roots if root in known), roots[0] if roots else None)

    async def _root_keys(self, repository: Repository, env: Mapping[str, str]) -> list[str]:
        """Oldest first, from all branches, so that an orphan branch is no new project."""
        flags = "--max-parents=0", "--first-parent", "--reverse", "--ignore-missing", "--branches"
        roots = await git(self._runtime, repository.top, env, "rev-list", *flags, "HEAD", "--")
        return [f"commit:{root}" for root in roots.split()]

    async def _earlier_commit_keys(
        self, repository: Repository, key: str, env: Mapping[str, str]
    ) -> list[str]:
        """Keys that this repository had before it gained a remote or rewrote its first commit."""
        known = await self.known()
        commits = [k[7:] for k in known if re.fullmatch("commit:[0-9a-f]+", k) and k != key]
        if not commits:
            return []
        # Asking for the objects is instant, while walking a long history is not.
        answer = await git(
            self._runtime,
            repository.top,
            env,
            "cat-file",
            "--batch-check",
            stdin="\n".join(commits),
        )
        present = [f"commit:{found}" for found in re.findall(r"^(\w+) commit ", answer, re.M)]
        if not present:
            return []
        # A commit that was merely fetched from another repository is no earlier key of this one.
        visited = await git(self._runtime, repository.top, env, "rev-list", "-g", "--branches")
        roots = await self._root_keys(repository, env)
        return [
            old
            for old in present
            if (old in roots or old[7:] in visited)
            and not await self._lives_elsewhere(old, known[old], repository, env)
        ]

    async def _lives_elsewhere(
        self, key: str, folder: str, repository: Repository, env: Mapping[str, str]
    ) -> bool:
        """A copy that has gone its own way must not take the original's memory along."""
        other = find_repository(folder) if folder else None
        if other is None or other.common == repository.common:
            return False
        with suppress(GitError):
            return await self._repository_key(other, env) == key
        return False


def _main_top(folder: str) -> str:
    """A project is last seen in whichever of its worktrees, and that may be gone."""
    found = find_repository(folder)
    is_its_own = found and (str(found.top) == folder or ".claude" in Path(folder).parts[-3:])
    return str(found.main_top) if found and is_its_own else folder


def _lies_in(folder: str, repository: Repository) -> bool:
    found = find_repository(folder) if os.path.isdir(folder) else None
    return found is not None and found.common == repository.common


def _record(connection: apsw.Connection, key: str, folder: str, weaker: list[str]) -> None:
    connection.execute(
        "INSERT INTO projects (key, folder) VALUES (?, ?) ON CONFLICT DO UPDATE SET folder = ?2",
        (key, folder),
    )
    if key.startswith("path:"):  # a new, unrelated folder where a repository used to be
        connection.execute(
            "UPDATE projects SET alias_of = NULL WHERE key = ? AND NOT merged_by_user", (key,)
        )
    target = connection.execute(
        "SELECT ifnull(alias_of, key) FROM projects WHERE key=?", (key,)
    ).get
    standing = "SELECT 1 FROM projects WHERE key = ? AND alias_of ISNULL"
    for old in weaker:
        if old != target and connection.execute(standing, (old,)).get:
            _alias(connection, old, target, by_user=False)


def _alias(connection: apsw.Connection, source: str, target: str, *, by_user: bool) -> None:
    connection.execute("UPDATE projects SET alias_of = ? WHERE alias_of = ?", (target, source))
    connection.execute(
        "UPDATE projects SET alias_of = ?, merged_by_user = ? WHERE key = ?",
        (target, by_user, source),
    )
