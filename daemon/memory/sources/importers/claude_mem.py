"""claude-mem's database: observations and session summaries. Bare prompts are not taken."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import read_text
from claude_hooks.daemon.memory.sources.importers.database import opened
from claude_hooks.daemon.memory.sources.importers.reader import (
    Items,
    Row,
    Skipped,
    json_list,
    json_object,
    kind_of,
    time_of,
)
from claude_hooks.providers.memory.records import Memory

# The folder in which it runs a Claude of its own, to watch the user's sessions.
OBSERVER_FOLDER = "observer-sessions"

_DATA_FOLDER = "CLAUDE_MEM_DATA_DIR"
_SUMMARY = ("investigated", "learned", "completed", "next_steps", "notes")
_MOST_FILES = 20


class ProjectName(str):
    """A folder's name, or REPOSITORY/WORKTREE."""

    __slots__ = ()


def usual_database(env: Mapping[str, str], home: Path) -> Path:
    usual, settings = home / ".claude-mem", {}
    with suppress(OSError, ValueError, UserError):
        settings = json_object(read_text(usual / "settings.json"))
    settings = json_object(settings.get("env")) or settings
    folder = env.get(_DATA_FOLDER) or settings.get(_DATA_FOLDER) or usual
    return Path(str(folder)).expanduser() / "claude-mem.db"


def read(path: Path) -> Items:
    with opened(path) as database:
        sessions = {
            _own_session(row): row.get("content_session_id") or row.get("claude_session_id")
            for row in database.rows("sdk_sessions")
        }
        for table, text_of in (("observations", _observation), ("session_summaries", _summary)):
            for row in database.rows(table):
                if row.get("type") == "sensitive":
                    yield Skipped("marked sensitive")
                    continue
                if row.get("project") == OBSERVER_FOLDER:
                    yield Skipped("about claude-mem's own observer")
                    continue
                columns = ("files_modified", "files_edited", "files_read")
                files = [name for column in columns for name in json_list(row.get(column))]
                yield Memory(
                    text=text_of(row),
                    kind=kind_of(row.get("type")),
                    project=ProjectName(row.get("merged_into_project") or row.get("project") or ""),
                    time=time_of(row.get("created_at"), row.get("created_at_epoch")),
                    session=sessions.get(_own_session(row)) or None,
                    files=list(dict.fromkeys(files))[:_MOST_FILES],
                    tags=json_list(row.get("concepts")),
                    metadata={"type": row.get("type") or "summary"},
                )


def _own_session(row: Row) -> object:
    """Its columns were renamed between versions."""
    return row.get("memory_session_id") or row.get("sdk_session_id")


def _observation(row: Row) -> str:
    prose = (row.get(column) for column in ("title", "subtitle", "narrative", "text"))
    facts = (f"- {fact}" for fact in json_list(row.get("facts")))
    return "\n".join(dict.fromkeys(filter(None, [*prose, *facts])))


def _summary(row: Row) -> str:
    """In the layout of a turn."""
    lines = [f"{c.replace('_', ' ').capitalize()}: {row[c]}" for c in _SUMMARY if row.get(c)]
    parts = {"Prompt": row.get("request"), "Result": "\n".join(lines)}
    return "\n\n".join(f"## {heading}\n{text}" for heading, text in parts.items() if text)
