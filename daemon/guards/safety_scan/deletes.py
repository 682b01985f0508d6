"""Judging what would happen to files. Git is asked only about those inside the project."""

import asyncio
import os
import time
from collections import defaultdict
from fnmatch import fnmatch
from pathlib import Path

from claude_hooks.client.common.repository import Repository, find_repository
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.framing import counted
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.guards.safety_scan import git_losses, places
from claude_hooks.daemon.guards.safety_scan.forms import is_rehearsal
from claude_hooks.daemon.guards.safety_scan.git_losses import Overwriting
from claude_hooks.daemon.guards.safety_scan.moves import Moves
from claude_hooks.daemon.guards.safety_scan.places import Places
from claude_hooks.daemon.guards.safety_scan.rules import DEVICE, SYSTEM_PATH
from claude_hooks.daemon.guards.safety_scan.targets import Target, targets
from claude_hooks.daemon.guards.verdicts import quoted
from claude_hooks.daemon.hosts.events import Event
from claude_hooks.daemon.workspace.git import GitError, changes, git
from claude_hooks.daemon.workspace.shell.model import UNKNOWN, ShellCommand
from claude_hooks.daemon.workspace.shell.paths import resolved
from claude_hooks.daemon.workspace.shell.scripts import FINISHING_SECONDS
from claude_hooks.providers.lazy_regex import lazy_regex

NAMES = (
    "delete.outside",
    "delete.project",
    "delete.unsaved",
    "delete.unknown",
    "git.overwrite-branch",
    "system.permissions",
    "system.files",
)

Objection = tuple[ShellCommand, str, str]  # with the rule and the reason

_SETTINGS = lazy_regex(
    r"/\.(?:(?:ssh|aws|gnupg|kube)(?:/|$)|(?:bash|zsh)rc$|\w*profile$|gitconfig$)"
)
_MOST_PATHSPECS = 200


class FileJudge:
    """`examine` each command, and then `ask_git` about what is still in doubt."""

    def __init__(self, call: Call[Event]) -> None:
        self._call, self._places = call, Places(call)
        self._doubts: dict[Repository, list[tuple[ShellCommand, Target, Path]]] = defaultdict(list)
        self._branches: list[tuple[ShellCommand, Repository, Overwriting]] = []
        self._moves = Moves()

    def examine(self, command: ShellCommand) -> Objection | None:
        if command.context.place == "new container":
            return None
        self._moves.note(command)
        if command.program == "git":
            self._note_branches(command)
        for named in dict.fromkeys(targets(command)):
            for target in (named, *self._moves.before(named)):
                if found := self._judge(command, target):
                    return command, *found
        return None

    def works_in_scratch(self, command: ShellCommand) -> bool:
        cwd = command.context.cwd
        return bool(cwd) and self._places.is_scratch(places.real(cwd or "", follow=True))

    async def ask_git(self, runtime: Runtime) -> list[Objection]:
        found = []
        for repository, doubts in self._doubts.items():
            specs = [str(path) for _, _, path in doubts][:_MOST_PATHSPECS]
            specs = specs if len(doubts) <= _MOST_PATHSPECS else []
            try:
                async with self._in_time():
                    rows = await changes(runtime, repository, self._call.env, "-uall", "--", *specs)
                    found += await asyncio.to_thread(_losses, repository.top, doubts, rows)
            except (GitError, TimeoutError) as error:
                reason = f"may lose unsaved work: git could not tell ({str(error) or 'too slow'})"
                found.append((doubts[0][0], _rule_for(doubts[0][1]), reason))
        for command, repository, overwriting in self._branches:
            if reason := await self._lost_commits(runtime, repository, overwriting):
                found.append((command, "git.overwrite-branch", reason))
        return found

    def _in_time(self) -> asyncio.Timeout:
        return asyncio.timeout(self._call.deadline - FINISHING_SECONDS - time.monotonic())

    def _note_branches(self, command: ShellCommand) -> None:
        cwd = command.context.cwd
        if command.context.place != "here" or not cwd or is_rehearsal(command):
            return
        for one in git_losses.overwritten(command):
            if UNKNOWN not in one.branch and (repository := find_repository(cwd)):
                self._branches.append((command, repository, one))

    async def _lost_commits(
        self, runtime: Runtime, repository: Repository, overwriting: Overwriting
    ) -> str:
        """Those that no other branch, remote or tag has. Empty if there are none."""
        branch, tip = overwriting.branch, overwriting.new_tip
        kept = [f"--exclude={branch}", "--branches", "--remotes", "--tags"]
        kept += [] if UNKNOWN in tip or tip.startswith("-") else [tip]
        query = ["rev-list", "--count", "--ignore-missing", f"refs/heads/{branch}", "--not", *kept]
        try:
            async with self._in_time():
                lost = int(await git(runtime, repository.top, self._call.env, *query, "--") or 0)
        except (GitError, TimeoutError) as error:
            return f"may lose commits: git could not tell ({str(error) or 'too slow'})"
        return f"drops {counted(lost, 'commit')} that only {quoted(branch)} has" if lost else ""

    def _judge(self, command: ShellCommand, target: Target) -> tuple[str, str] | None:
        here, harm = command.context.place == "here", target.harm
        given = resolved(target.path, target.cwd)
        if harm == "overwrite":
            if given and here and self._is_setting(Path(given)) and os.path.exists(given):
                return "system.files", f"replaces {quoted(given)}"
            return _overwritten(given or "", command)
        if harm == "append":
            return _overwritten(given or "", command)
        if given is None:
            remote_build = not here and places.is_usually_built(Path(target.path))
            if harm in ("file", "permissions") or remote_build:
                return None
            if harm == "revert":
                return "git.discard", "discards uncommitted changes"
            return "delete.unknown", "deletes a tree at a path that cannot be told from the command"
        path = places.real(given, follow=target.path.endswith(("/", "/."))) if here else Path(given)
        if here and (project := self._places.project_of(path)):
            return self._judge_inside(command, target, path, project)
        shown = quoted(given)
        strays = ".." in target.path and not self.works_in_scratch(command)
        if not strays and self._places.is_scratch(path / (target.names or ("",))[0]):
            return None
        vital = (
            bool(SYSTEM_PATH.match(given)) or self._is_all_of_home(path) or self._is_setting(path)
        )
        if harm == "permissions":
            broad = command.has("-R", "--recursive") or not _restricts(command)
            wanted = (vital and broad) or _opens_up(command)
            wanted = wanted and "container" not in command.context.place
            return ("system.permissions", f"changes who may use {shown}") if wanted else None
        if harm == "revert":
            return "git.discard", f"discards uncommitted changes in {shown}"
        if (
            harm == "file"
            and not vital
            and not (path.name.startswith("*") and path.suffix != ".log")
        ):
            return None
        if not here and places.is_usually_built(path):
            return None
        what = f"in {shown}" if target.names else shown
        return "delete.outside", f"deletes {what}, outside the project"

    def _is_setting(self, path: Path) -> bool:
        return bool(_SETTINGS.search(path.as_posix())) and path.is_relative_to(self._places.home)

    def _is_all_of_home(self, path: Path) -> bool:
        return self._places.home.is_relative_to(path.parent if path.name == "*" else path)

    def _judge_inside(
        self, command: ShellCommand, target: Target, path: Path, project: Path
    ) -> tuple[str, str] | None:
        inner, harm = path.relative_to(project), target.harm
        whole = str(inner) in (".", "*", ".*") and not target.names and UNKNOWN not in target.path
        if harm == "permissions":
            opened = whole and _opens_up(command)
            return (
                ("system.permissions", "changes who may use all of the project") if opened else None
            )
        if harm == "revert" and whole and not target.spared:
            return "git.discard", "discards every uncommitted change"
        hidden = str(inner).startswith(".") and fnmatch(".git", str(inner))
        if harm == "tree" and (whole or hidden or _is_history(inner) or ".git" in target.names):
            return "delete.project", "deletes the whole project, or its history"
        names_built = target.names and all(places.is_generated(Path(n)) for n in target.names)
        if (
            (harm == "file" and not places.is_glob(path.name))
            or places.is_generated(inner)
            or names_built
        ):
            return None
        if harm != "revert" and not places.is_glob(str(inner)) and not os.path.lexists(path):
            return None
        if repository := find_repository(str(path if path == project else path.parent)):
            self._doubts[repository].append((command, target, path))
        elif not any(places.is_usually_built(inner / name) for name in target.names or [""]):
            return _rule_for(target), f"loses {quoted(str(inner))}, which is in no git repository"
        return None


def _losses(
    top: Path, doubts: list[tuple[ShellCommand, Target, Path]], rows: list[tuple[str, str]]
) -> list[Objection]:
    for command, target, path in doubts:
        inner = path.relative_to(top).as_posix()
        globs = ["*"] if inner == "." else [inner, f"{inner}/*"]
        within = [row for row in rows if _fits(row[1].rstrip("/"), inner, globs)]
        lost = [name for letters, name in within if _is_lost(letters, name, target)]
        lost = [name for name in lost if not _is_spared(top / name, target)]
        if lost:
            more = f" and {len(lost) - 1} more files" if len(lost) > 1 else ""
            return [
                (command, _rule_for(target), f"loses uncommitted work: {quoted(lost[0])}{more}")
            ]
    return []


def _fits(name: str, inner: str, globs: list[str]) -> bool:
    return f"{name}/".startswith(f"{inner}/") or any(fnmatch(name, glob) for glob in globs)


def _is_spared(file: Path, target: Target) -> bool:
    globs = filter(None, (resolved(one, target.cwd) for one in target.spared if UNKNOWN not in one))
    return any(file.is_relative_to(glob) or fnmatch(str(file), glob) for glob in globs)


def _is_lost(letters: str, name: str, target: Target) -> bool:
    path = Path(name)
    untracked = letters == "??"
    spared = target.harm == "revert" or (target.harm == "file" and not target.path.endswith("*"))
    if "D" in letters or (untracked and (spared or places.is_usually_built(path))):
        return False
    spellings = (*path.parts, f"./{name}")
    return not target.names or any(fnmatch(one, glob) for one in spellings for glob in target.names)


def _rule_for(target: Target) -> str:
    return "git.discard" if target.harm == "revert" else "delete.unsaved"


def _is_history(inner: Path) -> bool:
    after = inner.parts[inner.parts.index(".git") + 1 :] if ".git" in inner.parts else None
    return after in ((), ("*",), ("objects",), ("refs",), ("objects", "*"), ("refs", "*"))


def _overwritten(path: str, command: ShellCommand) -> tuple[str, str] | None:
    if DEVICE.match(path):
        return "disk.overwrite", f"writes over the disk {quoted(path)}"
    if path.startswith(("/etc/", "/boot/")) and "container" not in command.context.place:
        return "system.files", f"writes to {quoted(path)}"
    return None


def _opens_up(command: ShellCommand) -> bool:
    modes = {"000", "777", "0777", "666", "a+rwx", "a+w", "o+w", "ugo+rwx"}
    return command.has("-R", "--recursive") and not modes.isdisjoint(command.arguments)


def _restricts(command: ShellCommand) -> bool:
    modes = {"600", "700", "400", "644", "0600", "0700", "0644", "+x", "u+x"}
    return not modes.isdisjoint(command.arguments)
