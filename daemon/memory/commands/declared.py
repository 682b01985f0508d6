"""The memory feature's commands and tools."""

from msgspec.structs import replace

from claude_hooks.daemon.core.commands import Command, Tool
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
from claude_hooks.daemon.memory.store import backups
from claude_hooks.daemon.memory.sync import exchange, postgres
from claude_hooks.daemon.memory.sync.migrate import migrate

_NARROWING = ("since", "until", "session", "file", "pinned", "page")
_STORE = Tool("memory_store", ("text", "kind", "tag", "file", "global"), "adds")
_SEARCH = Tool("memory_search", ("query", "k", "kind", "tag", "days", *_NARROWING))
_TIMELINE = Tool("memory_timeline", ("id", *_NARROWING))
_SAVE_RULE = Tool("rule_save", ("text", "global"), "adds")
_ENTITIES = Tool("create_entities", ("entities", "global"), "adds")
_OBSERVATIONS = Tool("add_observations", ("observations", "global"), "adds")
_RELATIONS = Tool("create_relations", ("relations", "global"), "adds")
_NODES = Tool("search_nodes", ("query", "k"))

_ON_MEMORIES = [
    Command("memory add", add.add, tool=_STORE),
    Command("memory search", find.search, tool=_SEARCH),
    Command("memory list", find.list_newest),
    Command("memory timeline", timeline, tool=_TIMELINE),
    Command("memory show", find.show, tool=Tool("memory_get", ("id",))),
    Command("memory edit", edit.edit),
    Command("memory mark", mark, tool=Tool("memory_mark", ("id", "verdict"), "adds")),
    Command("memory pin", edit.pin),
    Command("memory unpin", edit.unpin),
    Command("memory reinstate", edit.reinstate),
    Command("memory forget", forget, tool=Tool("memory_forget", ("ids",), "destroys")),
    Command("memory mask", mask),
    Command("memory import", transfer.import_file),
    Command("memory export", transfer.export),
    Command("memory backup", backups.backup),
    Command("memory restore", restore),
    Command("memory stats", find.stats, tool=Tool("memory_count", ("global",))),
    Command("rules", rules.list_rules),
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
    Command("why", why),
    Command("bench recall", bench.recall),
    Command("pgvector backup", postgres.backup),
    Command("pgvector restore", postgres.restore),
    Command("pgvector canary", postgres.canary),
    Command("model download", health.download_model, offline=True),
    Command("model load", health.load_model, hidden=True),
]
