"""claude-mem's database: observations and session summaries. Bare prompts are not taken."""

from pathlib import Path

from claude_hooks.daemon.memory.sources.importers.database import opened
from claude_hooks.daemon.memory.sources.importers.reader import (
    Items,
    Row,
    json_list,
    kind_of,
    time_of,
)
from claude_hooks.providers.memory.records import Memory

_SUMMARY = ("investigated", "learned", "completed", "next_steps", "notes")
_MOST_FILES = 20


def read(path: Path) -> Items:
    with opened(path) as database:
        sessions = {
            _own_session(row): row.get("content_session_id") or row.get("claude_session_id")
            for row in database.rows("sdk_sessions")
        }
        for table, text_of in (("observations", _observation), ("session_summaries", _summary)):
            for row in database.rows(table):
                columns = ("files_modified", "files_edited", "files_read")
                files = [name for column in columns for name in json_list(row.get(column))]
                yield Memory(
                    text=text_of(row),
                    kind=kind_of(row.get("type")),
                    project=row.get("merged_into_project") or row.get("project", ""),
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
