"""How a memory's text is divided: its plain words, its title and its passages."""

import html
import re

MAX_PASSAGES = 256
_PASSAGE_CHARS = 600  # about 150 tokens; longer passages blur into their average
_TITLE_CHARS = 400

_TURN_HEADING = re.compile(r"^## (?:Prompt|Result|Errors|Files touched|Commands)\n", re.MULTILINE)
_XML_NOISE = re.compile(r"<(type|title|cwd)>[^<]*</\1>|<[^<>]*>")


def plain(text: str) -> str:
    """Without the markup that all turn summaries share, which would make them all look alike."""
    if text.startswith("## Prompt\n") or text.startswith("## Result\n"):
        return _TURN_HEADING.sub("", text)
    if text.startswith("<observation "):
        lines = html.unescape(_XML_NOISE.sub("", text)).splitlines()
        return "\n".join(filter(None, map(str.strip, lines)))
    return text


def title(text: str) -> str:
    """The first line, if there are more. It tends to say what the rest is about."""
    first, _, rest = text.strip().partition("\n")
    return first[:_TITLE_CHARS] if rest else ""


def passages(text: str) -> list[str]:
    """Consecutive parts, cut at a line or word where one is near."""
    parts, start = [], 0
    while len(text) - start >= _PASSAGE_CHARS * 5 // 4:
        earliest, end = start + _PASSAGE_CHARS // 2, start + _PASSAGE_CHARS
        cuts = (text.rfind("\n", earliest, end), text.rfind(" ", earliest, end), end)
        end = next(cut for cut in cuts if cut > 0)
        parts.append(text[start:end])
        start = end
    return [*parts, text[start:]][:MAX_PASSAGES]
