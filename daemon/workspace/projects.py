"""Which project a folder, or a turn's work, belongs to.

A key is the normalised origin URL, else `commit:` and the root commit, else `path:` and the
folder. A key that a project has given up becomes its alias. identity/decision.py has the rules.
"""

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import file_stamp
from claude_hooks.client.common.repository import Repository, find_repository
from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.decoding import storable
from claude_hooks.daemon.workspace import nesting
from claude_hooks.daemon.workspace.folder_stamps import birth_of
from claude_hooks.daemon.workspace.git import GitError
from claude_hooks.daemon.workspace.identity.decision import choose, choose_without_creating
from claude_hooks.daemon.workspace.identity.evidence import Evidence, bare_checkout, gather
from claude_hooks.daemon.workspace.identity.tables import Checkout, Registry

GLOBAL = "global"

_MOST_LOOKUPS = 1000
_MOST_LOCAL_CLONES = 3  # in a row, each the origin of the next

T = TypeVar("T")
_Place = tuple[Repository | str, object, bool]  # with its stamp, and whether it may be registered


class Project(Struct, frozen=True):
    key: str
    folder: str  # the top of the work tree, or the session's starting folder
    aliases: tuple[str, ...] = ()
    # The repositories below it in which its sessions have worked, with their folders.
    inner: dict[str, str] = {}

    @property
    def name(self) -> str:
        if self.key.startswith(("commit:", "path:", "file:")):
            return os.path.basename(self.folder) or self.folder
        return self.key.partition("/")[2] or self.key

    @property
    def recalled_keys(self) -> tuple[str, ...]:
        """Whose memories its sessions are given."""
        return tuple(dict.fromkeys([self.key, *self.inner, GLOBAL]))


class _Links(Struct, frozen=True):
    targets: dict[str, str]  # by alias
    aliases: dict[str, list[str]]  # by target
    inner: dict[str, dict[str, str]]


class Projects:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._lookups: dict[_Place, asyncio.Task[tuple[str, bool]]] = {}
        self._links: _Links | None = None
        self._choosing = asyncio.Lock()
        self.count_memories: Callable[[str], int] = lambda _: 0  # the memory service sets it

    async def at(
        self, cwd: str, start_folder: str, env: Mapping[str, str], *, registers: bool = True
    ) -> Project:
        """Without `registers`, a new project gets the key that it would have, and is not kept."""
        repository = nesting.session_repository(cwd, start_folder)
        folder = str(repository.top) if repository else start_folder
        for given in dict.fromkeys([cwd, start_folder]):
            if not os.access(given, os.F_OK) and (former := await self._gone(given, repository)):
                return former
            if repository and given.startswith(folder):
                break
        stamp = file_stamp(repository.common / "config") if repository else birth_of(folder)
        place = repository or folder, stamp, registers
        if place not in self._lookups:
            if len(self._lookups) > _MOST_LOOKUPS:
                self._lookups.clear()
            identifying = self._identify(repository, folder, env, registers=registers)
            self._lookups[place] = self._runtime.spawn(identifying)
        settled = False
        try:
            # Shielded: in a huge history the answer may come too late for this hook only.
            key, settled = await asyncio.shield(self._lookups[place])
        finally:
            if not settled and place in self._lookups and self._lookups[place].done():
                del self._lookups[place]
        return await self.named(key, storable(folder))

    async def of_work(
        self,
        cwd: str,
        start_folder: str,
        edited: Sequence[str],
        read: Sequence[str],
        env: Mapping[str, str],
        when: float | None = None,
    ) -> Project:
        """Where a turn is filed, from the absolute paths of its files.

        With `when`, the turn's time, it goes to the project that had the folder then.
        """
        cwd, start_folder = nesting.real_path(cwd), nesting.real_path(start_folder)
        folder = await asyncio.to_thread(nesting.folder_of_work, cwd, start_folder, edited, read)
        project = await self.at(folder, start_folder, env)
        if when and (former := await self._use(lambda r: _key_at(r, project.folder, when))):
            return await self.named(former, project.folder)
        outer = await self.at(start_folder, start_folder, env)
        is_inner = outer.key != project.key and Path(project.folder).is_relative_to(outer.folder)
        if is_inner and outer.inner.get(project.key) != project.folder:
            insert = "INSERT OR REPLACE INTO inner_projects VALUES (?, ?, ?)"
            await self._runtime.database.query(insert, outer.key, project.key, project.folder)
            self._links = None
        return project

    async def named(self, key: str, folder: str = "") -> Project:
        """The project that `key` stands for today."""
        links = self._links = self._links or await self._read_links()
        key = links.targets.get(key, key)
        return Project(key, folder, tuple(links.aliases.get(key, ())), links.inner.get(key, {}))

    async def meant_by(
        self, caller: Caller, name: str | None, *, registers: bool = False
    ) -> Project:
        """A folder, or else a key or a folder that is gone."""
        if name is None or caller.path(name).is_dir():
            folder = caller.folder(name)
            return await self.at(folder, folder, caller.env, registers=registers)
        former = str(caller.path(name).resolve())
        for key, folder in (await self.known()).items():
            if key != GLOBAL and (name == key or former == folder or key == f"path:{former}"):
                return await self.named(key)
        if (project := await self.named(name)).key != name:  # an alias
            return project
        raise UserError(f"{name} is neither a folder nor a key in `claude-hooks project list`")

    async def has_seen(self, folder: str) -> bool:
        """Whether a project has had this folder, or its checkout in another place."""
        repository = nesting.repository_of(folder)
        checkout = bare_checkout(repository, str(repository.top) if repository else folder)
        known = await self.known()
        return checkout.folder in known.values() or bool(await self._last_seen(checkout))

    async def folders(self) -> set[str]:
        """Where each project was last seen and, if that is a worktree, its main one."""
        seen = set(filter(None, (await self.known()).values()))
        return seen | set(map(_main_top, seen))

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
        for key in list(keys):
            await self._use(partial(Registry.note, key=key))

    async def drop(self, key: str) -> None:
        await self._use(lambda registry: registry.drop(key))

    async def merge(self, source: str, target: str) -> None:
        await self._use(lambda registry: registry.alias(source, target, lasting=True))
        self._links = None

    async def _use(self, action: Callable[[Registry], T]) -> T:
        return await self._runtime.database.run(lambda connection: action(Registry(connection)))

    async def _read_links(self) -> _Links:
        query = self._runtime.database.query
        aliased, inner = await asyncio.gather(
            query("SELECT key, alias_of FROM projects WHERE alias_of NOTNULL"),
            query("SELECT outer_key, key, folder FROM inner_projects"),
        )
        links = _Links({alias: target for alias, target in aliased}, {}, {})
        for alias, target in aliased:
            links.aliases.setdefault(target, []).append(alias)
        for outer, key, folder in inner:
            outer, key = links.targets.get(outer, outer), links.targets.get(key, key)
            if outer != key:
                links.inner.setdefault(outer, {})[key] = folder
        return links

    async def _gone(self, folder: str, around: Repository | None) -> Project | None:
        """A spooled or imported turn's folder may have been deleted or moved since."""
        below = storable(str(around.top)) if around else ""
        found = await self._use(lambda r: r.key_of_gone_folder(storable(folder), below))
        return await self.named(*found) if found else None

    async def _identify(
        self,
        repository: Repository | None,
        folder: str,
        env: Mapping[str, str],
        clones: int = _MOST_LOCAL_CLONES,
        *,
        registers: bool = True,
    ) -> tuple[str, bool]:
        """The key, and whether it will hold until the repository's config changes."""
        checkout = bare_checkout(repository, folder)
        if not checkout.inode:  # it is gone, and was never seen
            key = f"path:{checkout.folder}"
            if registers:
                await self._use(lambda registry: registry.note(key, checkout.folder))
            return key, False
        before = await self._last_seen(checkout)
        evidence = Evidence(checkout, before)
        if repository:
            known = await self.known()
            try:
                evidence = await gather(self._runtime, repository, env, checkout, before, known)
            except GitError as error:
                return await self._fall_back(checkout, before, error, registers), False
            self._runtime.problems.clear("git")
            if clones and (source := _work_tree_at(evidence.checkout.origin)):
                evidence.cloned_from, _ = await self._identify(
                    source, str(source.top), env, clones - 1, registers=registers
                )
        else:
            await self._tell_of_dotfiles(folder, env)
        key = await self._choose(evidence, before, registers)
        if not (registers or await self._last_seen(checkout)):
            return key, False
        self._forget_other_lookups(repository, folder)
        return key, not (repository and key.startswith("path:"))

    async def _choose(self, evidence: Evidence, before: Checkout | None, registers: bool) -> str:
        decide = choose if registers else choose_without_creating
        async with self._choosing:
            # Another of its worktrees may have been identified while git was asked.
            if (latest := await self._last_seen(evidence.checkout)) != before:
                evidence.before = latest
            key = await self._runtime.database.run(decide, evidence, self.count_memories)
        self._links = None
        return key

    async def _last_seen(self, checkout: Checkout) -> Checkout | None:
        def find(registry: Registry) -> Checkout | None:
            registry.notice_restored_home(birth_of(self._runtime.state.root))
            return next((one for one in registry.checkouts() if one.is_same(checkout)), None)

        return await self._use(find)

    def _forget_other_lookups(self, repository: Repository | None, folder: str) -> None:
        """A new repository has taken in the folders below it, which may yet lose it again."""
        for place in list(self._lookups) if repository else ():
            where, lookup = place[0], self._lookups[place]
            if isinstance(where, str) and where.startswith(folder) and lookup.done():
                del self._lookups[place]

    async def _tell_of_dotfiles(self, folder: str, env: Mapping[str, str]) -> None:
        """Earlier versions made one project of all the folders in a home that is a repository."""
        if not (home := find_repository(folder)):
            return
        if any(map(self.count_memories, await self._unclaimed_at(storable(str(home.top))))):
            self._runtime.problems.report(
                "project.home",
                f"The folders in {home.top} are now separate projects. What they stored until now"
                " stays with the repository there",
                "to read it, run `claude-hooks memory list --project ~`",
                incident=True,
            )
            await self._identify(home, str(home.top), env)  # which claims it, so this is said once

    async def _unclaimed_at(self, folder: str) -> list[str]:
        query = "SELECT key FROM projects WHERE folder = ? AND NOT claimed AND alias_of ISNULL"
        return [key for (key,) in await self._runtime.database.query(query, folder)]

    async def _fall_back(
        self, checkout: Checkout, before: Checkout | None, error: GitError, registers: bool
    ) -> str:
        folder = checkout.folder
        self._runtime.problems.report(
            "git",
            f"git cannot read {folder} ({error}), so the project is known by its folder alone",
            "make `git status` work there",
        )
        if before:
            return before.key
        if earlier := await self._unclaimed_at(folder):
            return earlier[0]
        return await self._choose(Evidence(checkout, None), None, registers)


def _work_tree_at(origin: str) -> Repository | None:
    """A clone of a work tree is the same project."""
    local = origin.removeprefix("file:").removesuffix("/.git")
    source = find_repository(local) if origin.startswith("file:") else None
    return source if source and str(source.top) == local else None


def _key_at(registry: Registry, folder: str, when: float) -> str | None:
    """Of the checkout that had the folder then, if a later one has it now."""
    present = bare_checkout(nesting.repository_of(folder), folder)
    if present.born <= when * 1e9:
        return None
    earlier = [
        one for one in registry.checkouts() if one.folder == folder and one.born <= when * 1e9
    ]
    return max(earlier, key=lambda one: one.born).key if earlier else None


def _main_top(folder: str) -> str:
    """A project is last seen in whichever of its worktrees, and that may be gone."""
    found = find_repository(folder)
    is_its_own = found and (str(found.top) == folder or ".claude" in Path(folder).parts[-3:])
    return str(found.main_top) if found and is_its_own else folder
