"""The memory feature's commands and tools."""

from functools import partial

from msgspec.structs import replace

from claude_hooks.daemon.core.commands import Command, Tool, Workplace, never
from claude_hooks.daemon.memory.commands import (
    add,
    bench,
    edit,
    find,
    health,
    knowledge,
    transfer,
)
from claude_hooks.daemon.memory.commands.demonstration import demonstrate
from claude_hooks.daemon.memory.commands.forget import forget
from claude_hooks.daemon.memory.commands.mark import mark
from claude_hooks.daemon.memory.commands.mask import mask
from claude_hooks.daemon.memory.commands.restore import restore
from claude_hooks.daemon.memory.commands.timeline import timeline
from claude_hooks.daemon.memory.commands.why import why
from claude_hooks.daemon.memory.rules import commands as rules
from claude_hooks.daemon.memory.sources import transcripts
from claude_hooks.daemon.memory.store import backups, offline
from claude_hooks.daemon.memory.sync import exchange, postgres
from claude_hooks.daemon.memory.sync.migrate import migrate


def _has_graph(place: Workplace) -> bool:
    return offline.has_graph(place.state)


_SHARED = {"global": "For every project."}
_NARROWING = ("since", "until", "session", "file", "pinned", "page")
_FILTERS = {
    "since": "YYYY-MM-DD, today or yesterday.",
    "until": "Inclusive.",
    "session": "Its id.",
    "file": "Or a folder.",
    "pinned": "",
    "page": "",
}
_STORE = Tool(
    "memory_store",
    ("text", "kind", "tag", "file", "global"),
    "adds",
    wording=_SHARED | {"text": "", "kind": "", "tag": "", "file": "Those that it is about."},
)
_SEARCH = Tool(
    "memory_search",
    ("query", "k", "kind", "tag", "days", *_NARROWING),
    wording=_FILTERS | {"query": "Plain words.", "kind": "", "tag": "All of them."},
)
_TIMELINE = Tool("memory_timeline", ("id", *_NARROWING), wording=_FILTERS)
_GET = Tool("memory_get", ("id",), wording={"id": "As shown in brackets."})
_MARK = Tool("memory_mark", ("id", "verdict"), "adds", wording={"id": ""})
_FORGET = Tool(
    "memory_forget",
    ("ids",),
    "destroys",
    description="Erase memories and all that was made from them. Use it only when the user asks.",
    wording={"ids": ""},
)
_COUNT = Tool("memory_count", ("global",), in_use=never)
_SAVE_RULE = Tool("rule_save", ("text", "global"), "adds", wording=_SHARED)

_graph_tool = partial(
    Tool,
    in_use=_has_graph,
    wording=_SHARED | {"entities": "", "observations": "", "relations": ""},
)
_ENTITIES = _graph_tool("create_entities", ("entities", "global"), "adds")
_OBSERVATIONS = _graph_tool("add_observations", ("observations", "global"), "adds")
_RELATIONS = _graph_tool("create_relations", ("relations", "global"), "adds")
_NODES = _graph_tool("search_nodes", ("query", "k"))

_ON_MEMORIES = [
    Command("memory add", add.add, tool=_STORE),
    Command("memory search", find.search, tool=_SEARCH),
    Command("memory list", find.list_newest, reads=True),
    Command("memory timeline", timeline, tool=_TIMELINE),
    Command("memory show", find.show, tool=_GET),
    Command("memory edit", edit.edit),
    Command("memory mark", mark, tool=_MARK),
    Command("memory pin", edit.pin),
    Command("memory unpin", edit.unpin),
    Command("memory reinstate", edit.reinstate),
    Command("memory forget", forget, tool=_FORGET),
    Command("memory mask", mask),
    Command("memory import", transfer.import_file),
    Command("memory export", transfer.export, reads=True),
    Command("memory backup", backups.backup),
    Command("memory restore", restore),
    Command("memory stats", find.stats, tool=_COUNT),
    Command("rules", rules.list_rules, reads=True),
    Command("rules add", rules.add, tool=_SAVE_RULE),
    Command("rules accept", rules.accept),
    Command("rules edit", edit.edit_rule),
    Command("rules drop", rules.drop),
    Command("import transcripts", transcripts.import_transcripts),
    Command("knowledge create", knowledge.create_entities, tool=_ENTITIES),
    Command("knowledge observe", knowledge.add_observations, tool=_OBSERVATIONS),
    Command("knowledge relate", knowledge.create_relations, tool=_RELATIONS),
    Command("knowledge search", knowledge.search_nodes, tool=_NODES),
]

COMMANDS = [
    *(replace(command, function=exchange.in_step(command.function)) for command in _ON_MEMORIES),
    Command("memory migrate", migrate),
    Command("memory try", demonstrate),
    Command("why", why, reads=True),
    Command("bench recall", bench.recall, reads=True),
    Command("pgvector backup", postgres.backup),
    Command("pgvector restore", postgres.restore),
    Command("pgvector canary", postgres.canary),
    Command("model download", health.download_model, offline=True),
    Command("model load", health.load_model, hidden=True),
]
