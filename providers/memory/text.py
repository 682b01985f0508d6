"""How a memory's text is divided: its plain words, its title and its passages."""

import html
import re

MAX_PASSAGES = 256
_PASSAGE_CHARS = 600  # about 150 tokens; longer passages blur into their average
_TITLE_CHARS = 400

_TURN_HEADING = re.compile(r"^## (?:Prompt|Result|Errors|Files touched|Commands)\n", re.MULTILINE)
_XML_NOISE = re.compile(r"<(type|title|subtitle|cwd)>[^<]*</\1>|<[^<>]*>")


def plain(text: str) -> str:
    """Without the markup that all turn summaries share, which would make them all look alike."""
    if text.startswith("## Prompt\n") or text.startswith("## Result\n"):
        return _TURN_HEADING.sub("", text)
    if text.startswith("<observation "):
        lines = html.unescape(_XML_NOISE.sub("", text)).splitlines()
        return "\n".join(filter(None, map(str.strip, lines)))
    return text


def prompt_and_result(text: str) -> tuple[str, str] | None:
    """The two main parts of a turn's summary, or None for any other text."""
    if text.startswith("<observation "):
        prompt, result = (
            html.unescape(text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0])
            for tag in ("prompt", "result")
        )
        return (prompt, result) if prompt or result else None
    if not text.startswith(("## Prompt\n", "## Result\n")):
        return None
    text = "\n\n" + text
    for heading in ("Commands", "Files touched", "Errors"):
        before, _, body = text.rpartition(f"\n\n## {heading}\n")
        if before and all(line.startswith("- ") for line in body.split("\n")):
            text = before  # any other is a heading within the reply
    prompt, _, result = text.partition("\n\n## Result\n")
    return prompt.removeprefix("\n\n## Prompt\n"), result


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
