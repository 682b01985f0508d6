"""Claude Code's own memory: an index, and a file for each note. Blocks.

Each section keeps the source that any agent's file would give it, even where it becomes a rule. So
a later import changes it in place, and what the user has edited or forgotten stays so.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from claude_hooks.client.common.builtin_memory import INDEX, pointer_in
from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.memory.classifiers.kinds import RULE, SUGGESTION
from claude_hooks.daemon.memory.sources.importers import note_rules
from claude_hooks.daemon.memory.sources.importers.reader import Fault, Items, NoteNow, Skipped
from claude_hooks.daemon.memory.sources.markdown import MarkdownNote, memories_of, read_note
from claude_hooks.daemon.memory.sources.mirror import source_of
from claude_hooks.daemon.memory.text.stances import words_of
from claude_hooks.daemon.workspace.trust import is_untrusted_link
from claude_hooks.providers.memory.records import Memory

ORIGIN = "agents"


def read(path: Path, project: str, trusted: Collection[str], *, is_users: bool) -> Items:
    """The rules in a folder that may not be the user's own are only suggested."""
    note = read_note(path)
    yield from [Fault(note.fault)] if note.fault else []
    if note.has_expired:
        yield Skipped("expired")
        return
    if path.name == INDEX:
        memories = list(_of_index(note, project))
    else:
        memories = _of_note(note, project, _summaries_of(note, trusted))
    sources = frozenset(str(one.source) for one in memories)
    text = "\n".join([note.body, *(one.text for one in memories)])
    yield NoteNow(note.metadata["path"], project, text, sources)
    for memory in memories:
        yield memory if is_users or memory.kind != RULE else replace(memory, kind=SUGGESTION)


def _of_index(index: MarkdownNote, project: str) -> Iterator[Memory]:
    """What it says itself. A line's summary of a note goes with that note."""
    own = [line for line in index.body.split("\n") if not _points_to_a_note(line, index.path)]
    for section in memories_of(replace(index, body="\n".join(own)), ORIGIN, INDEX, project):
        citation, _, body = section.text.partition("\n")
        rules, rest = note_rules.parted(body, section.metadata["heading"])
        for rule in rules:
            digest = source_of("", rule).lstrip(":")
            yield replace(_as_rule(section, rule), source=f"{section.source}.{digest}")
        if any(map(str.isalnum, rest)):
            yield replace(section, text=f"{citation}\n{rest}")


def _points_to_a_note(line: str, index: Path) -> bool:
    pointer = pointer_in(line)
    if pointer is None or pointer.file == INDEX:
        return False
    with suppress(OSError):  # a name that no file can have
        return index.with_name(pointer.file).is_file()
    return False


def _of_note(note: MarkdownNote, project: str, summaries: list[str]) -> list[Memory]:
    if not any(memories_of(note, ORIGIN, note.path.name, project)):
        note = replace(note, body="\n\n".join(summaries))
    if not (memories := list(memories_of(note, ORIGIN, note.path.name, project))):
        return []
    first = memories[0]
    body, heading = first.text.partition("\n")[2], first.metadata["heading"]
    if rule := note_rules.of_note(_type_of(note), body, [note.word("description"), heading]):
        first = _as_rule(first, rule)
    said = _stems("\n".join(one.text for one in [first, *memories[1:]]))
    for summary in summaries:
        if not _stems(summary) <= said:
            first.text += f"\n\nIn short: {summary}"
            said |= _stems(summary)
    return [first, *memories[1:]]


def _summaries_of(note: MarkdownNote, trusted: Collection[str]) -> list[str]:
    """Its own and the index's, either of which may say what its text does not."""
    index, summaries = note.path.with_name(INDEX), [note.word("description")]
    with suppress(UserError):  # there is none, or its own reading names the fault
        lines = [] if is_untrusted_link(index, trusted) else read_note(index).body.split("\n")
        for pointer in filter(None, map(pointer_in, lines)):
            if pointer.file == note.path.name:
                summaries.append(pointer.summary or pointer.title)
    return list(dict.fromkeys(filter(None, summaries)))


def _type_of(note: MarkdownNote) -> str:
    """Claude Code has written it both at the top and under `metadata`."""
    nested = note.front.get("metadata")
    inner = nested.get("type") if isinstance(nested, dict) else ""
    return (note.word("type") or str(inner or "")).lower()


def _as_rule(section: Memory, text: str) -> Memory:
    metadata = {key: value for key, value in section.metadata.items() if key != "heading"}
    return replace(section, text=text, kind=RULE, metadata=metadata)


def _stems(text: str) -> set[str]:
    return {word.stem for word in words_of(text)}
