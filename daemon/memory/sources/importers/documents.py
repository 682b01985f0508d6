"""Sources that are Markdown: reflect's notes and agents' memory files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import read_text
from claude_hooks.client.common.repository import find_repository
from claude_hooks.daemon.memory.sources.importers import reader
from claude_hooks.daemon.memory.sources.importers.reader import (
    Fault,
    Items,
    Skipped,
    kind_of,
    time_of,
)
from claude_hooks.daemon.memory.sources.markdown import (
    MarkdownNote,
    memories_of,
    parse_yaml,
    read_note,
)
from claude_hooks.daemon.memory.sources.mirror import source_of
from claude_hooks.providers.memory.records import Memory

_LESSON = ("key_insight", "symptoms", "problem", "root_cause", "fix", "rule")
_KEPT = ("id", "confidence", "learning_type", "category", "scope")
_AGENTS_HOMES = (".claude", ".codex", ".copilot", ".gemini")


def is_learning(path: Path) -> bool:
    if path.parent.parent.name == ".learnings":
        return True
    try:
        return read_note(path).front.keys() >= {"title", "created", "confidence"}
    except UserError:
        return False  # either reader will name it


def read_learning(path: Path) -> Items:
    note = read_note(path)
    yield from [Fault(note.fault)] if note.fault else []
    if note.has_expired or note.word("superseded_by"):
        yield Skipped("expired" if note.has_expired else "superseded")
        return
    project = str(path.parents[3]) if path.match("docs/solutions/*/*") else ""
    said = {key.replace("_", " ").capitalize(): note.word(key) for key in _LESSON}
    lesson = [f"{key}: {text}" for key, text in said.items() if text and text not in note.body]
    memory = Memory(
        text="\n".join(filter(None, [note.word("title"), *lesson, note.body.strip()])),
        kind=kind_of(note.word("learning_type")),
        project=project,
        time=time_of(note.word("updated"), note.word("created"), note.time),
        tags=note.tags,
        metadata=note.metadata | {key: note.word(key) for key in _KEPT if note.word(key)},
        source=source_of("reflect", note.word("id") or path),
    )
    yield memory
    if (sidecar := path.with_suffix(".entities.yaml")).is_file():
        try:
            yield from _graph(parse_yaml(read_text(sidecar)), memory)
        except UserError as error:
            yield Fault(f"{sidecar}: {error}")


def read_agent_file(path: Path) -> Items:
    note = read_note(path)
    yield from [Fault(note.fault)] if note.fault else []
    if note.has_expired:
        yield Skipped("expired")
    else:
        yield from memories_of(note, "agents", path.name, _project_of(note))


def _project_of(note: MarkdownNote) -> str:
    path = note.path
    if any(folder.name in _AGENTS_HOMES for folder in path.parents[:2]):
        return ""
    repository = find_repository(str(path.parent))
    folder = path.parents[1] if path.parent.name == ".agents" else path.parent
    return str(repository.top if repository else folder)


def _graph(sidecar: dict[str, Any], note: Memory) -> Iterator[Memory]:
    place, rows = (note.project, note.time), []
    for one in _records(sidecar.get("entities"), "name", "type"):
        rows.append(reader.entity(one["name"], one["type"], *place))
        if one.get("description"):
            rows.append(reader.observation(one["name"], one["description"], *place))
    for one in _records(sidecar.get("relationships"), "source", "type", "target"):
        if not one.keys() & {"tvalid_end", "superseded_by"}:
            rows.append(reader.relation(one["source"], one["type"], one["target"], *place))
    for row in rows:
        row.metadata = {key: note.metadata[key] for key in {"forget_after"} & note.metadata.keys()}
        yield row


def _records(listed: object, *needed: str) -> Iterator[dict[str, str]]:
    for item in listed if isinstance(listed, list) else ():
        pairs = item.items() if isinstance(item, dict) else ()
        record = {k: v for k, v in pairs if isinstance(v, str) and v not in ("", "null", "~")}
        if record.keys() >= set(needed):
            yield record
