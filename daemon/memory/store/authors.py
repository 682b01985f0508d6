"""Whose a memory is. The user's own have no author here, and get their name as they leave."""

import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.config import MemoryConfig
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.workspace.git import GitError, git
from claude_hooks.providers.memory import anchors
from claude_hooks.providers.memory.records import Mark, Memory, author_named

NAMING = "run `git config --global user.name NAME` or `claude-hooks config set memory.author NAME`"

# A key of someone else's metadata. Their pin and mark are no word of this user's, but must not be
# lost, since the author may prove to be the user under another name.
_AUTHORS_OWN = "authors_own"
_GIT_NAME_SECONDS = 30


class _Opinion(Struct):
    pinned: bool = False
    mark: Mark | None = None


class Identity(Struct, frozen=True):
    name: str  # empty if the user has none
    known_as: frozenset[str]  # casefolded

    def is_named(self, author: str) -> bool:
        return author.casefold() in self.known_as

    def leaving(self, memory: Memory) -> Memory:
        """As an export or a shared back end gets it."""
        return _as_its_author_has_it(memory) if memory.author else replace(memory, author=self.name)

    def arriving(self, memory: Memory) -> Memory:
        """As it is stored here. One with no author is from before there were any."""
        author = author_named(memory.author)
        if not author or self.is_named(author):
            return replace(memory, author="")
        metadata = memory.metadata
        if memory.pinned or memory.mark:
            opinion = msgspec.to_builtins(_Opinion(memory.pinned, memory.mark))
            metadata = metadata | {_AUTHORS_OWN: opinion}
        mark = memory.mark if memory.is_marked("wrong") else None
        return replace(memory, author=author, pinned=False, mark=mark, metadata=metadata)


class Authors:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._git_name, self._asked_at = "", -float("inf")
        self._claimed: frozenset[str] = frozenset()

    async def user(self, folder: str = "") -> Identity:
        """A command gives its folder, whose repository may have a name of its own for the user."""
        if folder or time.monotonic() - self._asked_at > _GIT_NAME_SECONDS:
            self._git_name = await self._git_name_in(Path.home())
            self._asked_at = time.monotonic()
        await self.claim()
        local = await self._git_name_in(Path(folder)) if folder else ""
        known = self.as_last_known()
        return Identity(known.name or local, known.known_as | _folded(local))

    def as_last_known(self) -> Identity:
        """For a hook, which cannot wait for git."""
        name = author_named(self._runtime.config[MemoryConfig].author) or self._git_name
        return Identity(name, self._names())

    async def name_in(self, repository: str) -> str:
        """That of the user's commits there."""
        configured = author_named(self._runtime.config[MemoryConfig].author)
        return configured or await self._git_name_in(Path(repository))

    async def claim(self) -> None:
        """What came under a name that has since proved to be the user's is their own."""
        names, store = self._names(), self._runtime.service(Memories).store
        new = list(map(anchors.by, names - self._claimed))
        if new and (ids := [one.id for one in await store.anchored(new, None)]):
            await store.write(lambda writer: writer.rewrite(ids, _claimed))
        self._claimed = names

    def _names(self) -> frozenset[str]:
        config = self._runtime.config[MemoryConfig]
        return _folded(config.author, self._git_name, *config.other_names)

    async def _git_name_in(self, folder: Path) -> str:
        with suppress(GitError):
            return author_named(await git(self._runtime, folder, {}, "config", "user.name"))
        return ""


def _folded(*names: str) -> frozenset[str]:
    return frozenset(author_named(name).casefold() for name in names) - {""}


def _as_its_author_has_it(memory: Memory) -> Memory:
    metadata, opinion = dict(memory.metadata), _Opinion()
    with suppress(msgspec.ValidationError):
        opinion = msgspec.convert(metadata.pop(_AUTHORS_OWN, {}), _Opinion)
    return replace(memory, pinned=opinion.pinned, mark=opinion.mark, metadata=metadata)


def _claimed(memory: Memory) -> Memory:
    own = _as_its_author_has_it(memory)
    return replace(own, author="", pinned=own.pinned or memory.pinned, mark=memory.mark or own.mark)
