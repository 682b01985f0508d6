"""Telling a source's format, and where each usually lies. Blocks."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

from claude_hooks.client.common import paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.memory.sources.importers import (
    claude_mem,
    documents,
    hive_mind,
    predecessor,
)
from claude_hooks.daemon.memory.sources.importers.database import is_database, opened
from claude_hooks.daemon.memory.sources.importers.reader import Fault, Items
from claude_hooks.daemon.memory.sources.markdown import SUFFIXES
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


def read(path: Path, forced: str | None, trusted: Collection[str]) -> Items:
    """A folder stands for the sources in it, of which one may fail without stopping the rest."""
    if not path.is_dir():
        yield from _read_file(path, forced)
        return
    if not (files := list(_sources_in(path, forced))):
        raise UserError(f"{path} holds nothing to import; for plain notes, use `notes add`")
    for file in files:
        try:
            refuse_untrusted_link(file, trusted)
            yield from _read_file(file, forced)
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
    agents += sorted({file.parent for file in claude.glob("projects/*/memory/*.md")})
    places = {
        "sqlite": [claude / "claude-hooks-memory.db"],
        "claude-mem": [moved("CLAUDE_MEM_DATA_DIR", ".claude-mem") / "claude-mem.db"],
        "hive-mind": sorted(moved("HIVE_MIND_DATA_DIR", ".hive-mind").rglob("*.mind")),
        "reflect": [moved("GLOBAL_LEARNINGS_PATH", ".learnings") / "documents"],
        "agents": agents,
    }
    if any(map(documents.is_learning, here.glob("docs/solutions/*/*.md"))):
        places["reflect"].append(here / "docs/solutions")
    return [(name, path) for name, found in places.items() for path in found if path.exists()]


def _read_file(path: Path, forced: str | None) -> Items:
    name = forced or format_of(path)
    try:
        yield from READERS[name](path)
    except KeyError as error:
        raise UserError(f"{path} lacks {error}, which {name} has; check --format") from None


def _sources_in(folder: Path, forced: str | None) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in _SKIPPED)
        for path in (Path(parent, name) for name in sorted(names)):
            if path.suffix.lower() in SUFFIXES:
                known = path.name in _AGENTS_FILES or path.parent.name in ("memory", "memories")
                markdown = forced in ("reflect", "agents")
                if markdown or (not forced and (known or documents.is_learning(path))):
                    yield path
            elif (path.suffix == ".mind" or path.name in _DATABASES) and (
                not forced or forced == format_of(path)
            ):
                yield path
