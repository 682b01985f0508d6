"""The rows of the knowledge graph, each a memory."""

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.store.intake import accepted_text
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.providers.memory import anchors
from claude_hooks.providers.memory.records import Memory

TAG = "graph"


async def stored_name(runtime: Runtime, name: str, projects: tuple[str, ...]) -> str | None:
    """As an entity of that name, in any case, is spelt in the store."""
    rows = await runtime.service(Memories).store.anchored([anchors.entity(name)], projects)
    return next((row.graph.get("entity") for row in rows if row.type == "entity"), None)


def accepted_name(name: str) -> str:
    return " ".join(accepted_text(name).split())


def entity(project: str, name: str, kind: str) -> Memory:
    return _row(project, "entity", f"{name} ({kind})", entity=name, entity_type=kind)


def observation(project: str, name: str, content: str) -> Memory:
    return _row(project, "observation", f"{name}: {accepted_text(content).strip()}", entity=name)


def relation(project: str, source: str, verb: str, target: str) -> Memory:
    source, verb, target = map(accepted_name, (source, verb, target))
    return _row(
        project,
        "relation",
        f"{source} {verb} {target}",
        entity=source,
        relation=verb,
        target=target,
    )


def _row(project: str, row_type: str, text: str, **graph: str) -> Memory:
    return Memory(text=accepted_text(text), project=project, tags=[TAG], type=row_type, graph=graph)
