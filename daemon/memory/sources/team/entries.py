"""A memory as an entry of the team's file, and an entry as a teammate's memory."""

import re
from datetime import UTC, datetime, time
from pathlib import Path, PureWindowsPath

from claude_hooks.client.common.redact import redact
from claude_hooks.daemon.memory.classifiers.kinds import RULE
from claude_hooks.daemon.memory.rules.instruction_files import in_full
from claude_hooks.daemon.memory.sources.mirror import source_of
from claude_hooks.daemon.memory.sources.team.file_format import Entry
from claude_hooks.daemon.memory.store.intake import accepted_tags, accepted_text
from claude_hooks.providers.memory.records import FOLLOWED, Memory, now
from claude_hooks.providers.memory.text import prompt_and_result

_ASKED, _RESULT = "**Asked:** ", "**Result:** "
_NOBODY = "the team"
_MOST_FILES = 5
_UNIQUE_ID_CHARS = 8


def entry_of(memory: Memory, author: str, top: str) -> Entry:
    """Of a task, only the request and the conclusion."""
    text = in_full(memory) if memory.kind == RULE else memory.text
    if task := prompt_and_result(text):
        labelled = zip((_ASKED, _RESULT), task, strict=True)
        text = "\n\n".join(label + part.strip() for label, part in labelled if part.strip())
    files = [one for one in memory.files if _is_within(one) and "," not in one]
    return Entry(
        text=_without_private(text, memory, top),
        kind=memory.kind,
        id=memory.id,
        author=author,
        day=memory.time.astimezone(UTC).date() if memory.time.timestamp() else None,
        tags=tuple(_without_private(tag, memory, top) for tag in memory.tags),
        files=tuple(map(redact, files[:_MOST_FILES])),
    )


def _without_private(text: str, memory: Memory, top: str) -> str:
    """Secrets may have become known since it was stored."""
    home = Path.home()
    text = re.sub(rf"{re.escape(top)}[/\\](?=[\w.])", "", text)
    text = re.sub(rf"{re.escape(top)}(?![\w-])", ".", text)
    if home.name:
        # It may have been stored on another of the user's machines.
        anywhere = rf"(?:/home/|/Users/|[A-Z]:\\Users\\){re.escape(home.name)}"
        homes = [re.escape(str(home.resolve())), re.escape(str(home)), anywhere]
        homes.append(re.sub(r"[^A-Za-z0-9]", "-", str(home)) + "(?=-)")  # in a transcript's path
        text = re.sub(rf"(?<![\w.])(?:{'|'.join(homes)})(?!\w)", "~", text)
    for session in {memory.session or "", *(turn.partition("/")[0] for turn in memory.turns())}:
        if len(session) >= _UNIQUE_ID_CHARS:
            text = text.replace(session, "SESSION")
    return redact(text)


def has_unique_id(entry: Entry) -> bool:
    """An import may have numbered its memories from 1, as a teammate's did."""
    return len(entry.id) >= _UNIQUE_ID_CHARS


def source_for(entry: Entry, project: str) -> str:
    return source_of(FOLLOWED, project, entry.key, "" if has_unique_id(entry) else entry.author)


def followed_id(entry: Entry, project: str) -> str:
    """The same after it has been away on another branch."""
    return source_for(entry, project)[-_UNIQUE_ID_CHARS:]


def memory_of(entry: Entry, project: str) -> Memory:
    """Raises UserError. It has an author whoever is named: anyone can write any name there."""
    text, source = entry.text, source_for(entry, project)
    if entry.kind != RULE and text.startswith(_ASKED) and f"\n\n{_RESULT}" in text:
        asked, _, result = text.removeprefix(_ASKED).partition(f"\n\n{_RESULT}")
        text = f"## Prompt\n{asked}\n\n## Result\n{result}"
    noon = datetime.combine(entry.day, time(12), UTC) if entry.day else None
    return Memory(
        id=followed_id(entry, project),
        text=accepted_text(text),
        kind=entry.kind,
        project=project,
        time=min(noon, now()) if noon else datetime.fromtimestamp(0, UTC),
        files=[redact(one) for one in entry.files if _is_within(one)],
        tags=accepted_tags(list(entry.tags)),
        source=source,
        author=redact(entry.author) or _NOBODY,
    )


def _is_within(name: str) -> bool:
    path = PureWindowsPath(name)  # which knows both separators, and drives
    return not (path.anchor or ".." in path.parts or name.startswith("~"))
