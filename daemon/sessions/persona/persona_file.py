"""A persona's file, and the words that switch its mode."""

import re
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import read_text
from claude_hooks.providers.lazy_regex import lazy_regex

DEFAULT, OFF = "default", "off"
MOST_CHARS = 2000  # of the common text, and of each mode

_EXAMPLE = Path(__file__).with_name("tinker.md")
_MODE = lazy_regex(r"(?im)^[ \t]*#{1,6}[ \t]*mode[ \t]*:[ \t]*(\S.*?)[ \t#]*$")
_FRONT_MATTER = lazy_regex(r"\A---\s*\n.*?\n---\s*\n", re.DOTALL)
_SWITCH = lazy_regex(
    r"(?:(?:mode|persona)\s*[: ]\s*(?P<after>[\w -]+?)"
    r"|(?P<verb>(?:switch|go) (?:in)?to |enter )?(?:the )?(?P<before>[\w -]+?) mode)"
    r"(?(verb)\b|(?:,? please)?\s*(?:[.!]|$))"
)


class Persona(Struct, frozen=True):
    text: str
    modes: dict[str, str]


def path_of(configured: str, folder: Path) -> Path:
    return folder / Path(configured.strip()).expanduser() if configured.strip() else _EXAMPLE


def read(path: Path) -> Persona:
    try:
        text = _FRONT_MATTER.sub("", "\n".join(read_text(path).splitlines()) + "\n")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    common, *rest = (part.strip() for part in _MODE.split(text))
    if not common and not rest:
        raise UserError(f"{path} is empty")
    if max(map(len, [common, *rest])) > MOST_CHARS:
        raise UserError(f"{path} has a part over the limit of {MOST_CHARS:,} characters")
    names = (" ".join(name.lower().split()) for name in rest[::2])
    return Persona(common, dict(zip(names, rest[1::2], strict=True)))


def mode_asked_for(prompt: str, modes: Collection[str]) -> str | None:
    """Only at its start, so that a prompt can speak of a mode without switching to it."""
    found = _SWITCH.match(" ".join(prompt.partition("\n")[0][:120].lower().split()))
    name = found and (found["after"] or found["before"])
    is_general = name in (DEFAULT, OFF) and found and found[0].startswith("persona")
    return name if name in modes or is_general else None
