"""Telling a source's format, and where each usually lies. Blocks."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Self

from claude_hooks.client.common import builtin_memory, paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.memory.sources.importers import (
    builtin_notes,
    claude_mem,
    documents,
    hive_mind,
    predecessor,
)
from claude_hooks.daemon.memory.sources.importers.database import is_database, opened
from claude_hooks.daemon.memory.sources.importers.reader import Fault, Items
from claude_hooks.daemon.memory.sources.markdown import SUFFIXES
from claude_hooks.daemon.workspace.nesting import repository_of
from claude_hooks.daemon.workspace.trust import LEADS_OUT, is_untrusted_link

READERS: dict[str, Callable[[Path], Items]] = {
    "sqlite": predecessor.read_sqlite,
    "hive-mind": hive_mind.read,
    "claude-mem": claude_mem.read,
    "reflect": documents.read_learning,
    "agents": documents.read_agent_file,
}
_AGENTS_FILES = ("MEMORY.md", "AGENTS.md", "GEMINI.md")
_DATABASES = ("claude-mem.db", "claude-hooks-memory.db")
_SKIPPED = (".git", ".venv", "node_modules")


class Surroundings(NamedTuple):
    """What a source's place says about it."""

    trusted: Collection[str]
    claude_folder: Path
    builtin_folder: Path  # of Claude Code's own memory here, which a setting may have moved

    @classmethod
    def of(cls, env: Mapping[str, str], cwd: str, trusted: Collection[str]) -> Self:
        own = builtin_memory.find(cwd, env)
        return cls(trusted, paths.claude_folder(env).resolve(), own.folder.resolve())

    def is_builtin_note(self, path: Path) -> bool:
        is_placed = path.match("projects/*/memory/*") or path.parent == self.builtin_folder
        return is_placed and path.suffix.lower() in SUFFIXES

    def is_users(self, path: Path) -> bool:
        """Anyone may have put such a folder into a repository."""
        repository = repository_of(str(path.parent))
        is_trusted = not repository or str(repository.top) in self.trusted
        return is_trusted or path.is_relative_to(self.claude_folder)


def format_of(path: Path) -> str:
    if path.suffix.lower() in SUFFIXES:
        return "reflect" if documents.is_learning(path) else "agents"
    if path.is_file() and is_database(path):
        with opened(path) as database:
            if "memory_frames" in database.tables:
                return "hive-mind"
            if {"observations", "sdk_sessions"} <= set(database.tables):
                return "claude-mem"
            if predecessor.memory_tables(database):
                return "sqlite"
    raise UserError(
        f"{path} is in no format that `import` knows; name one with --format, or use"
        " `memory import` for JSON Lines and `memory restore` for a backup"
    )


def read(path: Path, forced: str | None, around: Surroundings) -> Items:
    """A folder stands for the sources in it, of which one may fail without stopping the rest."""
    if path.name == builtin_memory.INDEX and around.is_builtin_note(path):
        path = path.parent  # the index stands for its notes
    if not path.is_dir():
        yield from _read_file(path, forced, around)
        return
    if not (files := list(_sources_in(path, forced, around))):
        raise UserError(f"{path} holds nothing to import; for plain notes, use `notes add`")
    for file in files:
        try:
            refuse_untrusted_link(file, around.trusted)
            yield from _read_file(file, forced, around)
        except (UserError, OSError) as error:
            yield Fault(str(error))


def refuse_untrusted_link(path: Path, trusted: Collection[str]) -> None:
    if is_untrusted_link(path, trusted):
        raise UserError(f"{path} {LEADS_OUT}")


def usual_places(env: Mapping[str, str], here: Path) -> list[tuple[str, Path]]:
    home, claude = Path(env.get(paths.HOME_VARIABLE) or Path.home()), paths.claude_folder(env)

    def moved(variable: str, usual: str) -> Path:
        return Path(env.get(variable) or home / usual).expanduser()

    agents = [home / ".codex/memories", home / ".codex/AGENTS.md", home / ".copilot/AGENTS.md"]
    agents += [home / ".gemini/GEMINI.md", here / ".agents/MEMORY.md"]
    agents += [here / name for name in _AGENTS_FILES]
    agents += builtin_memory.usual_folders(env)
    if (own := builtin_memory.find(str(here), env)).moved_by and any(own.folder.glob("*.md")):
        agents += [] if own.folder in agents else [own.folder]
    places = {
        "sqlite": [claude / "claude-hooks-memory.db"],
        "claude-mem": [claude_mem.usual_database(env, home)],
        "hive-mind": sorted(moved("HIVE_MIND_DATA_DIR", ".hive-mind").rglob("*.mind")),
        "reflect": [moved("GLOBAL_LEARNINGS_PATH", ".learnings") / "documents"],
        "agents": agents,
    }
    if any(map(documents.is_learning, here.glob("docs/solutions/*/*.md"))):
        places["reflect"].append(here / "docs/solutions")
    return [(name, path) for name, found in places.items() for path in found if path.exists()]


def _read_file(path: Path, forced: str | None, around: Surroundings) -> Items:
    name = forced or format_of(path)
    if name == "agents" and around.is_builtin_note(path):
        # The name is Claude Code's spelling of a folder. One that has been moved names none.
        project = path.parents[1].name if path.match("projects/*/memory/*") else ""
        yield from builtin_notes.read(path, project, around.trusted, is_users=around.is_users(path))
        return
    try:
        yield from READERS[name](path)
    except KeyError as error:
        raise UserError(f"{path} lacks {error}, which {name} has; check --format") from None


def _sources_in(folder: Path, forced: str | None, around: Surroundings) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in _SKIPPED)
        for path in (Path(parent, name) for name in sorted(names)):
            if path.suffix.lower() in SUFFIXES:
                known = path.name in _AGENTS_FILES or path.parent.name in ("memory", "memories")
                known = known or around.is_builtin_note(path)
                markdown = forced in ("reflect", "agents")
                if markdown or (not forced and (known or documents.is_learning(path))):
                    yield path
            elif (path.suffix == ".mind" or path.name in _DATABASES) and (
                not forced or forced == format_of(path)
            ):
                yield path
