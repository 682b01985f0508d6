"""Masking the texts of a record, and leaving its shape and its ids as they are. Pure."""

import json
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from claude_hooks.client.common.redaction.exact import ExactText
from claude_hooks.daemon.core.kept_text import Piece
from claude_hooks.daemon.hosts.segment import Utterance
from claude_hooks.daemon.turns.log import opening_prompt
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.providers.lazy_regex import lazy_regex

T = TypeVar("T")
Mask = Callable[[str], str]

# Any other field of a turn is masked, and so is one that is added later.
_NOT_WORDS_OF_A_TURN = frozenset(
    (
        *("session", "key", "id", "prompt_id", "agent", "segment", "launched_by", "parent"),
        *("last_line", "background_calls", "digest", "prompt_digests", "memory", "step"),
        *("transcript", "start_folder", "folder", "cwd", "project", "branch"),
        *("kind", "role", "author", "status", "left_out", "branch_state"),
    )
)
_ID_OR_TIME = lazy_regex(r"[0-9a-fTZ:.+/ -]{8,}")


def masked_within(value: T, mask: Mask, without: Collection[str] = ()) -> T:
    """Every string in it, keys too. `without` names the fields of structs that are passed over."""
    result: Any = value
    if isinstance(value, str):
        result = mask(value)
    elif isinstance(value, dict):
        result = {mask(key): masked_within(item, mask, without) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        result = type(value)(masked_within(item, mask, without) for item in value)
    elif isinstance(value, Utterance):
        spans = [[len(mask(value.text[:at])) for at in span] for span in value.pasted]
        result = replace(value, text=mask(value.text), pasted=tuple(map(tuple, spans)))
    elif isinstance(value, Struct):
        fields = {name: item for name, item in asdict(value).items() if name not in without}
        result = replace(value, **{n: masked_within(i, mask, without) for n, i in fields.items()})
    return result  # type: ignore[no-any-return]


def masked_event(event: T, mask: Mask) -> T:
    """Something that a turn's record is made of."""
    return masked_within(event, mask, _NOT_WORDS_OF_A_TURN)


def masked_turn(turn: Turn, mask: Mask) -> Turn:
    preamble = len(mask(opening_prompt(turn)[: turn.preamble])) if turn.preamble else 0
    return replace(masked_event(turn, mask), preamble=preamble)


def masked_stored(value: T, secret: ExactText, pieces: Sequence[Piece]) -> T:
    """A column, a line or a file, of which only its store knows the shape. JSON stays JSON.

    `pieces` are what the store reads in it. They tell its words from an id or a folder that
    happens to hold the same characters.
    """
    places = {name for piece in pieces for name in (*owner_of(piece), *piece.sources)}

    def mask(text: str) -> str:
        if not secret.is_in(text):
            return text
        is_a_name = text in places or _ID_OR_TIME.fullmatch(text)
        if is_a_name and not any(text in piece.text for piece in pieces):
            return text
        return secret.masked(text)

    if isinstance(value, bytes):
        return masked_stored(value.decode(), secret, pieces).encode()  # type: ignore[return-value]
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            decoded = json.loads(value)
            if (changed := masked_within(decoded, mask)) != decoded:
                return json.dumps(changed, separators=(",", ":"))  # type: ignore[return-value]
            return value
    return masked_within(value, mask)


def owner_of(piece: Piece) -> tuple[str, ...]:
    return piece.project, piece.folder, piece.session or "", piece.turn


def is_sound(before: Sequence[Piece], after: Sequence[Piece], secret: ExactText) -> bool:
    """Whether a store reads the same owners' pieces in what was rewritten, and not the secret."""
    has_same_owners = set(map(owner_of, before)) == set(map(owner_of, after))
    return has_same_owners and not any(secret.is_in(piece.text) for piece in after)
