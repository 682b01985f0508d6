"""Asking about a risky call that a gotcha or a decision speaks against."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from claude_hooks.client.common import optout
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.guards.memory_warnings import MemoryWarningsConfig
from claude_hooks.daemon.guards.memory_warnings.index import WarningIndex, warnings_in
from claude_hooks.daemon.guards.memory_warnings.ruled_out import (
    TOOLS,
    Ban,
    bans_in,
    without_version,
)
from claude_hooks.daemon.guards.verdicts import Finding, quoted
from claude_hooks.daemon.hosts.events import Event, PostToolUse, PreToolUse, ToolEvent
from claude_hooks.daemon.memory.store.memories import Memories, is_running
from claude_hooks.daemon.workspace import patterns
from claude_hooks.daemon.workspace.projects import GLOBAL
from claude_hooks.daemon.workspace.shell.model import ShellCommand
from claude_hooks.daemon.workspace.shell.scripts import script_of
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.terms import terms

KEY = "memory_warnings.risky_patterns"
REFUSED = "refused"  # a memory's tag, and the key in its metadata for what was refused
SUBJECT_CHARS = 300

_CANDIDATES, _MOST_COMMANDS, _MOST_SHOWN, _MOST_PENDING = 20, 5, 2, 256
_RISKY = (
    r"^(?:rm|rmdir|mv|dd|chmod|chown|kill|pkill|killall|truncate|dropdb|rsync|remove-item) "
    r"|^git .*\b(?:push|reset|rebase|clean|merge|revert|restore|stash|amend|tag)\b"
    r"|[ ./:_-](?:migrat|deploy|publish|release|destroy|delete|drop|truncate|prune|purge|flush"
    r"|reset|rollback|downgrade|upgrade|update|(?:un)?install|apply|restart|seed|clean|wipe|down\b|add\b)"
    r"|^(?:migrat|deploy|release|publish|seed|reset)"
)
_NOT_RISKY = frozenset(
    {"cat", "ls", "head", "tail", "find", "cd", "wc", "less", "sed", "diff", "test"}
)
# The shell reader takes these for wrappers, though their own verbs are as risky as npm's.
_ALSO_WRAPPERS = ("yarn", "pnpm", "bun")
_READING_GIT = lazy_regex(r"git (?:add|diff|show|status|log|blame|commit(?!.* --amend))\b")
_AGAINST_EDITING = lazy_regex(
    r"(?:never|not|n't|avoid) (?:\w+ ){0,2}?(?:hand-)?(?:edit|touch|modif|chang)"
    r"|(?:it|file) is (?:auto-?)?generated|\w\.\w+`? is (?:auto-?)?generated|overwritten|frozen",
    re.IGNORECASE,
)
_STATEMENT = lazy_regex(r"(?i)\b(drop|truncate|delete)(?: table| from| if exists)* (\w+)")
_WORD_PART = lazy_regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\dA-Za-z_]+")
_EDITING = frozenset(terms("edit touch modify change generated overwritten frozen"))
_DELETING = frozenset(terms("rm delete remove wipe clear clean"))


class Pending:
    """Warnings whose calls have not run. One is repeated until the user lets its call through."""

    def __init__(self, _: Runtime) -> None:
        self.by_call: Recent[tuple[str, str], list[str]] = Recent(_MOST_PENDING)


class Subject(Struct, frozen=True):
    """What a sentence has to name, for it to be about a call."""

    action: frozenset[str]  # as terms: the program and its first verb
    objects: tuple[str, ...]
    is_edit: bool = False
    program: str = ""
    verb: str = ""

    def demands(self) -> Iterator[list[frozenset[str]]]:
        """The terms that such a sentence is sure to hold."""
        if program := terms(self.program):
            yield [frozenset(program[-1:])]  # for a rule against the program itself
        if len(self.action) > 1:
            yield [frozenset([term]) for term in self.action]
        for one in self.objects:
            stem = re.sub(r"(?<=\w\w)\.\w+$", "", one)  # an extension is too common to help
            named = [frozenset([term]) for term in terms(" ".join(_WORD_PART.findall(stem)))]
            verbs = _EDITING if self.is_edit else self._acts
            if named:
                yield named if _is_distinct(one) and not self.is_edit else [*named, verbs]

    @property
    def _acts(self) -> frozenset[str]:
        return self.action | _DELETING if self.action <= _DELETING else self.action

    def is_named_in(self, sentence: str, *, is_rule: bool) -> bool:
        bans = bans_in(sentence) if self.program else set()
        if bans & {Ban(self.program), Ban(self.program, self.verb)}:
            return True
        if self.program in TOOLS and bans:
            return False  # "don't use pip, we use uv" names both words of `uv pip`
        named = [
            one
            for one in self.objects
            if re.search(rf"(?<![\w.-]){re.escape(one)}(?![\w-]|\.\w)", sentence, re.I)
        ]
        if self.is_edit:
            return bool(named and _AGAINST_EDITING.search(sentence))
        words = set(terms(sentence))
        # "Don't forget that we install with pnpm" has both words of `pnpm install`.
        is_apart = f"{self.program} {self.verb}" not in sentence.lower()
        if is_rule and self.program in TOOLS and is_apart:
            return any(map(_is_distinct, named))
        if len(self.action) > 1 and self.action <= words:
            return True
        return any(_is_distinct(one) or self._acts & words for one in named)


async def judge(runtime: Runtime, call: Call[PreToolUse]) -> list[Finding]:
    subjects = await _subjects(runtime, call)
    if not subjects or not has_memory(runtime, call):
        return []
    memories, event = runtime.service(Memories), call.event
    project = await memories.project(call.cwd, call.start_folder, call.env, registers=False)
    # By keywords alone: it must name the call, and a vector would take longer than all the guards.
    sought = [demand for one in subjects for demand in one.demands()]
    candidates = await runtime.service(WarningIndex).holding(
        sought, (project.key, GLOBAL), _CANDIDATES
    )
    if not candidates:
        return []
    held = await runtime.seen.items(event.session_id)
    found = [
        (memory, sentence)
        for memory in candidates
        if not memory.is_marked("wrong")
        if _key(memory.id) not in held and (sentence := _bearing(memory, subjects, event))
    ][:_MOST_SHOWN]
    if found and event.session_id:
        pending = runtime.service(Pending).by_call
        pending[event.session_id, event.tool_use_id] = [_key(memory.id) for memory, _ in found]
    return [
        Finding(
            "ask",
            "memory_warnings",
            memory.id,
            f"{_citation(memory)} says: {quoted(sentence, 400)}",
        )
        for memory, sentence in found
    ]


def _citation(memory: Memory) -> str:
    if memory.author:
        return f"A {memory.kind} that {memory.author} has shared"
    return f"A {memory.kind} noted on {memory.time:%Y-%m-%d}"


async def note_passed(runtime: Runtime, call: Call[PostToolUse]) -> None:
    event = call.event
    keys = runtime.service(Pending).by_call.pop((event.session_id, event.tool_use_id), [])
    await runtime.seen.add(event.session_id, "", keys)


def has_memory(runtime: Runtime, call: Call[Event]) -> bool:
    return is_running(runtime) and optout.allows(call.kept, "memory")


def subject_of(event: ToolEvent) -> str:
    return quoted(event.command or event.edited_file, SUBJECT_CHARS)


async def _subjects(runtime: Runtime, call: Call[PreToolUse]) -> list[Subject]:
    if path := call.event.edited_file:
        return [Subject(frozenset(), _spellings(path, call.cwd), is_edit=True)]
    commands = (await script_of(call)).commands
    left = {one.code: one for one in commands if one.own_words is None}
    left |= {one.text: one for one in commands if one.program in _ALSO_WRAPPERS}
    own = runtime.config[MemoryWarningsConfig].risky_patterns
    risky: list[ShellCommand] = []
    for pattern in (*own, _RISKY):
        if pattern is _RISKY:
            left = {
                t: c
                for t, c in left.items()
                if c.program not in _NOT_RISKY and not _READING_GIT.match(t)
            }
        while len(risky) < _MOST_COMMANDS and (
            text := await patterns.find_configured(runtime, KEY, pattern, left)
        ):
            risky.append(left.pop(text))
    # Any other call of a tool concerns only a rule against that tool.
    others = dict.fromkeys(_program_and_verb(one) for one in commands if one not in risky)
    tools = [Subject(frozenset(), (), program=p, verb=v) for p, v in others if p in TOOLS]
    return [*(_subject(one, call.cwd) for one in risky), *tools[:_MOST_COMMANDS]]


def _subject(command: ShellCommand, cwd: str) -> Subject:
    operands = [word[:200] for word in command.operands("-C")[:12]]
    on_files = command.program in ("rm", "rmdir", "mv", "chmod", "chown", "remove-item", "dropdb")
    is_sql = command.program.endswith(("sql", "sqlite3", "mariadb"))
    if is_sql and (statement := _STATEMENT.search(command.text)):
        return Subject(frozenset(terms(statement[1])), (statement[2],))
    verb = "" if on_files or not operands else operands.pop(0)
    verb += f" {operands.pop(0)}" if verb == "compose" and operands else ""
    objects = [
        one
        for word in operands
        if on_files or word not in command.values("-r")
        for one in _spellings(word, cwd)
    ]
    action = frozenset(terms(f"{command.program.partition('.')[0]} {verb}"))
    if "." in command.program and not verb:
        objects.append(command.program)
    return Subject(action, tuple(objects), False, *_program_and_verb(command))


def _program_and_verb(command: ShellCommand) -> tuple[str, str]:
    words = [command.program, *command.operands("-C")]
    if command.program.startswith("python") and command.has("-m"):
        words = words[1:] or words
    verb = "".join(words[1:2])
    return without_version(words[0]), "install" if verb == "i" else verb


def _spellings(path: str, cwd: str) -> tuple[str, ...]:
    """The path from here, its last part, and the folders that it lies in."""
    given = Path(path.rstrip("/*"))
    inner = given.relative_to(cwd) if given.is_relative_to(cwd) else given
    folders = (
        [f"{folder.as_posix()}/" for folder in inner.parents[:-1]]
        if not inner.is_absolute()
        else []
    )
    return tuple(
        one for one in dict.fromkeys([inner.as_posix(), inner.name, *folders]) if len(one) > 2
    )


def _bearing(memory: Memory, subjects: list[Subject], event: ToolEvent) -> str:
    """The words of the memory that speak against the call, if any do."""
    is_rule = memory.kind == "preference"
    if not (subjects := [one for one in subjects if is_rule or one.action or one.objects]):
        return ""
    if REFUSED in memory.metadata:
        # A refused edit says nothing about the next one of that file.
        return (
            memory.text if event.command and memory.metadata[REFUSED] == subject_of(event) else ""
        )
    return next(
        (
            s
            for s in warnings_in(memory)
            if any(one.is_named_in(s, is_rule=is_rule) for one in subjects)
            and not _advises(s, event)
        ),
        "",
    )


def _advises(sentence: str, event: ToolEvent) -> bool:
    """Whether the call already does as the sentence says: "use `pnpm install`, not npm"."""
    needed = re.search(r"\b(?:needs|requires|pass|add) `?(--[\w-]+)", sentence)
    branch = re.search(r"\bto (?:the )?`?(main|master|release|production|staging)\b", sentence)
    named = len(event.command.split()) > 3 and "push" in event.command
    if (needed and needed[1] in event.command) or (
        branch and named and branch[1] not in event.command
    ):
        return True
    start = " ".join(event.command.split()[:2])
    advice = rf"(?<!not )(?<!n't )(?<!never )\b(?:use|run|prefer|with|via) `?{re.escape(start)}"
    found = re.search(advice + r"([^`,.;]*)", sentence, re.IGNORECASE) if start else None
    flags = re.findall(r" --?\w[\w-]*", found[1]) if found else []
    return (
        bool(found)
        and not re.search(r"\bbefore|\bfirst|\bonly", sentence, re.I)
        and all(f in event.command for f in flags)
    )


def _is_distinct(name: str) -> bool:
    return re.search(r"\w[/._]\w", name) is not None


def _key(memory_id: str) -> str:
    return f"warned:{memory_id}"
