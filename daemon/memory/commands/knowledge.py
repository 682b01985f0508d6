"""The knowledge graph. Each entity, observation and relation is a memory, and so feeds recall.

The arguments have the shapes of MCP's reference memory server, which models know.
"""

import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.search import closeness
from claude_hooks.daemon.memory.store import knowledge_rows
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.scope import Place
from claude_hooks.daemon.memory.text.presentation import byline
from claude_hooks.daemon.workspace.projects import GLOBAL
from claude_hooks.providers.memory import anchors
from claude_hooks.providers.memory.records import Filter, Memory

_BEHIND_THE_NEAREST = 0.1  # bare names are fairly near to any short query
_SEARCHED = 30

Name = Annotated[str, Meta(min_length=1, max_length=200)]


class Entity(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    name: Name
    entity_type: Name
    observations: list[str] = []


class Observations(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    entity_name: Name
    contents: list[str]


class Relation(
    msgspec.Struct,
    forbid_unknown_fields=True,
    rename={"source": "from", "target": "to", "relation": "relationType"},
):
    source: Name
    target: Name
    relation: Name


async def create_entities(
    runtime: Runtime,
    caller: Caller,
    entities: Annotated[
        list[Entity], Meta(title="JSON", description="Each is {name, entityType, observations}.")
    ],
    *,
    place: Place,
) -> Report:
    """Add entities to the knowledge graph, such as services, people or tables.

    One that exists only gains the observations.
    """
    project, rows, names = await place.key(runtime, caller), [], dict[str, str]()
    for entity in entities:
        name, kind = (
            knowledge_rows.accepted_name(entity.name),
            knowledge_rows.accepted_name(entity.entity_type),
        )
        known = names.get(name.casefold()) or await knowledge_rows.stored_name(
            runtime, name, (project,)
        )
        if not known:
            rows.append(knowledge_rows.entity(project, name, kind))
            if caller.is_model and runtime.service(Memories).is_forgotten(rows[-1], project):
                raise UserError(f"the user had {name} forgotten (nothing was added)")
        name = names[name.casefold()] = known or name
        rows += [
            knowledge_rows.observation(project, name, content) for content in entity.observations
        ]
    return await _store(runtime, caller, rows)


async def add_observations(
    runtime: Runtime,
    caller: Caller,
    observations: Annotated[
        list[Observations], Meta(title="JSON", description="Each is {entityName, contents}.")
    ],
    *,
    place: Place,
) -> Report:
    """Add facts to entities of the knowledge graph."""
    project, rows = await place.key(runtime, caller), []
    for group in observations:
        given = knowledge_rows.accepted_name(group.entity_name)
        if not (name := await knowledge_rows.stored_name(runtime, given, (project, GLOBAL))):
            raise UserError(f"there is no entity {given}; create it first (nothing was added)")
        rows += [knowledge_rows.observation(project, name, content) for content in group.contents]
    return await _store(runtime, caller, rows)


async def create_relations(
    runtime: Runtime,
    caller: Caller,
    relations: Annotated[
        list[Relation], Meta(title="JSON", description="Each is {from, to, relationType}.")
    ],
    *,
    place: Place,
) -> Report:
    """Link entities of the knowledge graph. Put the relation in the active voice."""
    project, rows = await place.key(runtime, caller), []
    for one in relations:
        rows.append(knowledge_rows.relation(project, one.source, one.relation, one.target))
    return await _store(runtime, caller, rows)


async def search_nodes(
    runtime: Runtime,
    caller: Caller,
    query: Annotated[str, Meta(min_length=1, description="A name, a type or plain words.")],
    *,
    k: Annotated[int, Meta(ge=1, le=_SEARCHED, title="N", description="The most entities.")] = 10,
    place: Place,
) -> Report:
    """Find entities of the knowledge graph, with their observations and relations."""
    memories, projects = runtime.service(Memories), (await place.key(runtime, caller), GLOBAL)
    question = await memories.ask_patiently(query)
    results = await memories.search(
        question, Filter(projects, tags=(knowledge_rows.TAG,)), _SEARCHED
    )
    least = max((hit.cosine or 0 for hit in results.hits), default=0) - _BEHIND_THE_NEAREST
    fitting = [
        hit
        for hit in results.hits
        if hit.matched_terms or (closeness.is_close(hit, results) and (hit.cosine or 0) >= least)
    ]
    names = [query.strip(), *(hit.memory.graph.get("entity", "") for hit in fitting)]
    names = list(dict.fromkeys(name.casefold() for name in names))[: k + 1]
    rows = (await memories.store.anchored(list(map(anchors.entity, names)), projects))[::-1]
    entities = list(filter(None, (_entity(name, rows) for name in names)))[:k]
    relations = [
        {
            "from": row.graph.get("entity"),
            "to": row.graph["target"],
            "relationType": row.graph.get("relation"),
            "id": row.id,
        }
        for row in rows
        if "target" in row.graph
    ]
    lines = []
    for entity in entities:
        lines.append(f"[{entity['id']}] {entity['name']} ({entity['entityType']})")
        lines += [f"  - {observation}" for observation in entity["observations"]]
    lines += [f"[{r['id']}] {r['from']} {r['relationType']} {r['to']}" for r in relations]
    return Report(
        {"entities": entities, "relations": relations}, "\n".join(lines) or "Nothing found."
    )


def _entity(folded_name: str, rows: list[Memory]) -> dict[str, Any] | None:
    own = [row for row in rows if row.graph.get("entity", "").casefold() == folded_name]
    head = next((row for row in own if row.type == "entity"), None)
    if head is None:
        return None
    typed = re.fullmatch(r".* \((.+)\)", head.text)  # `memory edit` may have corrected it
    return {
        "id": head.id,
        "name": head.graph["entity"],
        "entityType": typed[1] if typed else head.graph.get("entity_type", ""),
        "observations": [
            row.text.removeprefix(f"{row.graph['entity']}: ") + byline(row.author)
            for row in own
            if row.type == "observation"
        ],
    }


async def _store(runtime: Runtime, caller: Caller, rows: list[Memory]) -> Report:
    memories = runtime.service(Memories)
    stored = await memories.put([(row, None) for row in rows], update=not caller.is_model)
    data = [
        {"id": one.id or None, "type": row.type, "text": row.text, "outcome": one.outcome}
        for row, one in zip(rows, stored, strict=True)
    ]
    lines = [f"[{one['id']}] {one['outcome']}: {one['text']}" for one in data]
    return Report(data, "\n".join(lines) or "Nothing to add.")
