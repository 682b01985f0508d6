"""What OpenWolf keeps in a project's .wolf/ folder."""

import json
from pathlib import Path

from claude_hooks.client.common.files import read_text
from claude_hooks.client.common.redact import redact_within
from claude_hooks.daemon.core.framing import listed, one_line
from claude_hooks.daemon.core.merge import Item
from claude_hooks.daemon.hosts.decoding import storable
from claude_hooks.providers.lazy_regex import lazy_regex

_MOST_RULES, _MOST_BUGS = 8, 3
_LARGEST_BYTES = 8 << 20
_SECTION = lazy_regex(r"(?ims)^#+ *do[- ]not[- ]repeat\b[^\n]*$(.*?)(?=^#{1,2} |\Z)")
_COMMENT = lazy_regex(r"(?s)<!--.*?(?:-->|\Z)")
_ENTRY = lazy_regex(r"(?m)^(?:[-*] +|(?=\[?\d{4}-\d\d))(.+(?:\n +.+)*)")


def items(folder: Path) -> tuple[list[Item], str]:
    """The newest of each, and what was wrong with the files, if anything."""
    section = _SECTION.search(_COMMENT.sub("", _text(folder / "cerebrum.md")))
    rules = _ENTRY.findall(section[1])[-_MOST_RULES:] if section else []
    bugs, fault = [], ""
    try:
        bugs = _bugs(json.loads(_text(folder / "buglog.json") or "[]"))
    except (ValueError, RecursionError) as error:
        fault = f"{folder / 'buglog.json'} is not valid JSON ({error})"
    return [
        Item(listed("Do not repeat", map(_shown, rules)), "wolf:rules"),
        Item(listed("Recent bugs", map(_shown, bugs)), "wolf:bugs"),
    ], fault


def _bugs(log: object) -> list[str]:
    rows = log.get("bugs") if isinstance(log, dict) else log
    bugs = [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []
    bugs.sort(key=lambda bug: str(bug.get("last_seen") or bug.get("timestamp") or ""))
    return [
        f"{_shown(str(bug.get('error_message', '')))[:90]} ({bug.get('file', '?')})."
        f" Fix: {bug.get('fix', 'none noted')}"
        for bug in reversed(bugs[-_MOST_BUGS:])
    ]


def _text(path: Path) -> str:
    readable = path.is_file() and not path.is_symlink() and path.stat().st_size <= _LARGEST_BYTES
    return read_text(path, "replace") if readable else ""


def _shown(text: str) -> str:
    return one_line(storable(redact_within(text, 1000)), 200)
