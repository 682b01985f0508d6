"""hive-mind's .mind files: frames, open tasks and the knowledge graph."""

from pathlib import Path

from claude_hooks.daemon.memory.sources.importers import reader
from claude_hooks.daemon.memory.sources.importers.database import Foreign, opened
from claude_hooks.daemon.memory.sources.importers.reader import Items, Skipped, json_object, time_of
from claude_hooks.providers.memory.records import Memory


def read(path: Path) -> Items:
    workspace = path.parent.name if path.parent.parent.name == "workspaces" else ""
    with opened(path) as database:
        projects = {row.get("gop_id"): row.get("project_id") for row in database.rows("sessions")}
        for row in database.rows("memory_frames"):
            if (importance := row.get("importance")) in ("temporary", "deprecated"):
                yield Skipped(f"marked {importance}")
                continue
            yield Memory(
                text=row.get("content", ""),
                project=projects.get(row.get("gop_id")) or workspace,
                time=time_of(row.get("created_at")),
                metadata=json_object(row.get("metadata")) | {"importance": importance},
            )
        yield from _awareness(database, workspace)
        yield from _graph(database, workspace)


def _awareness(database: Foreign, project: str) -> Items:
    for row in database.rows("awareness"):
        memory = Memory(
            text=f"{row.get('category', 'note').capitalize()}: {row.get('content', '')}",
            project=project,
            time=time_of(row.get("created_at")),
        )
        yield reader.until(row.get("expires_at"), memory)


def _graph(database: Foreign, project: str) -> Items:
    names = {}
    for row in database.rows("knowledge_entities"):
        if row.get("valid_to"):
            yield Skipped("no longer valid")
            continue
        name, time = row["name"], time_of(row.get("recorded_at"))
        names[row["id"]] = name
        yield reader.entity(name, row["entity_type"], project, time)
        for key, value in json_object(row.get("properties")).items():
            yield reader.observation(name, f"{key}: {value}", project, time)
    for row in database.rows("knowledge_relations"):
        source, target = names.get(row["source_id"]), names.get(row["target_id"])
        if source and target and not row.get("valid_to"):
            time = time_of(row.get("recorded_at"))
            yield reader.relation(source, row["relation_type"], target, project, time)
        else:
            yield Skipped("no longer valid")
