"""What git and the file system say about a checkout, for deciding which project it is."""

import asyncio
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial

from msgspec import Struct

from claude_hooks.client.common.repository import Repository
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.decoding import storable
from claude_hooks.daemon.workspace.folder_stamps import FolderStamp, birth_of
from claude_hooks.daemon.workspace.git import GitError, git
from claude_hooks.daemon.workspace.identity.origins import is_remote, normalise_origin
from claude_hooks.daemon.workspace.identity.tables import Checkout

_COMMIT_KEY = r"commit:([0-9a-f]+)(?:#\w+)?"


class Evidence(Struct):
    checkout: Checkout  # as it is now, with no key yet
    before: Checkout | None  # as it was when last seen
    remotes: list[str] = []
    roots: list[str] = []  # as keys, oldest first. Only if they are needed: it takes long
    held_commits: list[str] = []  # the known keys whose commit is in this repository
    same_history: bool = True  # as before its origin changed
    cloned_from: str = ""  # the key of the work tree that is its origin


def bare_checkout(repository: Repository | None, folder: str) -> Checkout:
    git_folder = str(repository.common.resolve()) if repository else ""
    birth = birth_of(git_folder or folder) or FolderStamp(0, "")
    return Checkout(storable(folder), storable(git_folder), *birth, key="", origin="", head="")


async def gather(
    runtime: Runtime,
    repository: Repository,
    env: Mapping[str, str],
    checkout: Checkout,
    before: Checkout | None,
    known_keys: Collection[str],
) -> Evidence:
    ask = partial(git, runtime, repository.top, env)

    async def present(commits: Collection[str]) -> list[str]:
        """Asking for the objects is instant, while walking a long history is not."""
        said = await ask("cat-file", "--batch-check", stdin="\n".join(commits)) if commits else ""
        return re.findall(r"^(\w+) commit ", said, re.MULTILINE)

    urls, head = await asyncio.gather(
        ask("config", "--get-regexp", r"^remote\..*\.url$"),
        ask("rev-parse", "-q", "--verify", "HEAD"),
    )
    remotes = {
        name: storable(normalise_origin(url, repository.top))
        for name, _, url in (line.partition(" ") for line in urls.splitlines())
        if url
    }
    # With no time of creation to go by, its commits tell whether the repository was replaced.
    is_unsure = before and before.head and not (before.born and checkout.born)
    if before and is_unsure and not await present([before.head]):
        before = None
    origin = remotes.get("remote.origin.url", "")
    checkout = checkout._replace(origin=origin, head=head or (before.head if before else ""))
    evidence = Evidence(checkout, before, list(remotes.values()))
    if not origin and not (before and before.key.startswith("commit:")):
        # From all branches, so that an orphan branch is no new project.
        flags = "--max-parents=0", "--first-parent", "--reverse", "--ignore-missing", "--branches"
        roots = await ask("rev-list", *flags, "HEAD", "--")
        evidence.roots = [f"commit:{root}" for root in roots.split()]
    if before is None:
        commits = {key: found[1] for key in known_keys if (found := re.fullmatch(_COMMIT_KEY, key))}
        held = await present(set(commits.values()))
        evidence.held_commits = [key for key, commit in commits.items() if commit in held]
    elif origin and origin != before.origin and before.head and is_remote(before.key):
        evidence.same_history = False
        with suppress(GitError):  # the commit is gone
            newest = "--count=1", "--sort=-committerdate", "--format=%(objectname)"
            fetched = await ask("for-each-ref", *newest, "refs/remotes/origin")
            bases = [await ask("merge-base", before.head, tip) for tip in (head, fetched) if tip]
            evidence.same_history = all(bases)
    return evidence
