"""Finding one turn in a transcript, and making it safe to keep."""

import os
from typing import IO, NamedTuple

import msgspec

from ....client.redact import redact_within, shorten
from ...claude.prompts import without_tag
from ...claude.transcript import Reader, Turn
from .presentation import RECALL_TAG

PROMPT_CHARS = 16_000
REPLY_CHARS = 32_000
_COMMAND_CHARS = 200
_MOST = 50  # of each list that a turn keeps


class Sighting(NamedTuple):
    turn: Turn | None
    exact: bool  # it has the prompt id; otherwise it is merely the last turn
    unreadable: int
    bytes_read: int


def safe_text(text: str, limit: int) -> str:
    """Without secrets, and without our own injected text, which would feed on itself."""
    return redact_within(without_tag(text, RECALL_TAG).replace("\0", ""), limit).strip()


def made_safe(turn: Turn) -> Turn:
    commands = [safe_text(command, 4000) for command in turn.commands[-_MOST:]]
    return msgspec.structs.replace(
        turn,
        prompts=[safe_text(prompt, PROMPT_CHARS) for prompt in turn.prompts],
        replies=[safe_text(reply, REPLY_CHARS) for reply in turn.replies],
        progress=safe_text(turn.progress, REPLY_CHARS),
        edited=[safe_text(path, 1000) for path in dict.fromkeys(turn.edited)],
        read=[safe_text(path, 1000) for path in dict.fromkeys(turn.read)],
        commands=[" ".join(shorten(command, _COMMAND_CHARS).split()) for command in commands],
    )


def absorb(turn: Turn, more: Turn) -> None:
    """Adds what `turn` lacks. Reading the same lines twice changes nothing."""
    turn.prompts = _texts(turn.prompts + more.prompts)
    turn.replies = _texts(turn.replies + more.replies)
    turn.progress = more.progress or turn.progress
    for name in ("edited", "read", "commands", "background_calls", "folders"):
        union = dict.fromkeys([*getattr(turn, name), *getattr(more, name)])
        setattr(turn, name, list(union)[-_MOST:])


def same_text(one: str, other: str) -> bool:
    return one.split() == other.split()


def locate(path: str, prompt_id: str, offset: int, size: int) -> Sighting:
    """The turn with this id at or after `offset`, else the last one to start before `size`."""
    if not os.path.isfile(path):  # as with `--no-session-persistence`
        return Sighting(None, False, 0, 0)
    with open(path, "rb") as file:
        sighting = _scan(file, prompt_id, offset if _starts_line(file, offset) else 0, size)
        if sighting.turn is None and offset:  # the file was rewritten, or events crossed
            return _scan(file, prompt_id, 0, size)
        return sighting


def _scan(file: IO[bytes], prompt_id: str, offset: int, size: int) -> Sighting:
    file.seek(offset)
    reader, found = Reader(offset), None
    for turn in reader.turns(file):
        exact = turn.prompt_id == prompt_id
        if exact or turn.start < size:
            found = turn
        if exact:
            break
    exact = found is not None and found.prompt_id == prompt_id
    return Sighting(found and made_safe(found), exact, reader.unreadable, reader.offset - offset)


def _starts_line(file: IO[bytes], offset: int) -> bool:
    file.seek(max(offset - 1, 0))
    return b"\n" in file.read(2)


def _texts(texts: list[str]) -> list[str]:
    """Drops repeats, and a message that is only the opening or closing part of another."""
    kept: dict[str, str] = {}
    for text in texts:
        flat = " ".join(text.split())
        if flat and not any(_is_part(flat, whole) for whole in kept):
            kept = {key: value for key, value in kept.items() if not _is_part(key, flat)}
            kept[flat] = text
    return list(kept.values())


def _is_part(part: str, whole: str) -> bool:
    return whole == part or whole.startswith(part + " ") or whole.endswith(" " + part)
