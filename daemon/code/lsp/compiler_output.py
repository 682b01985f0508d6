"""Reading what compilers and type checkers print."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from claude_hooks.daemon.code.diagnostics import Diagnostic
from claude_hooks.providers.lazy_regex import lazy_regex

_LEVEL = r"(?P<level>(?:fatal )?error|warning|note|help|info)"
_FORMS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        # tsc
        rf"^(?P<file>\S[^\n]{{0,400}}?)\((?P<line>\d+),(?P<column>\d+)\): "
        rf"{_LEVEL} (?P<code>\w+): (?P<text>.*)",
        # rustc, for people
        rf"^{_LEVEL}(?:\[(?P<code>\w+)\])?: (?P<text>.*)\n"
        r" +--> (?P<file>.*?):(?P<line>\d+):(?P<column>\d+)",
        # mypy, go vet, gcc, and rustc in short
        r"^(?:vet: )?(?P<file>(?:\w:)?[^\s:][^\n:]{0,400}\.\w+):(?P<line>\d+):"
        r"(?:(?P<column>\d+):)? "
        rf"(?:{_LEVEL}(?:\[(?P<code>\w+)\])?: )?(?P<text>.*)",
    )
]
_COLOUR = lazy_regex(r"\x1b\[[0-9;]*[mK]")


def parse(output: str, root: str, source: str) -> list[Diagnostic]:
    lines = _COLOUR.sub("", output).splitlines()
    plain = "\n".join(line[:2000] for line in lines if not line.startswith("{"))
    rows = [found.groupdict("") for form in _FORMS for found in form.finditer(plain)]
    rows += [row for line in lines if line.startswith("{") for row in _from_cargo(line)]
    found = (
        Diagnostic(
            os.path.normpath(os.path.join(root, row["file"])),
            int(row["line"][:9]),
            int(row["column"][:9] or 1),
            row["level"].removeprefix("fatal ") or "error",
            row["text"],
            source,
            row["code"],
        )
        for row in rows
    )
    return [one for one in dict.fromkeys(found) if one.severity in ("error", "warning")]


def _from_cargo(line: str) -> Iterator[dict[str, str]]:
    with suppress(msgspec.MsgspecError, LookupError, TypeError):
        message = msgspec.json.decode(line)["message"]
        for span in [one for one in message["spans"] if one["is_primary"]][:1]:
            while span.get("expansion") and _is_foreign(span["file_name"]):
                span = span["expansion"]["span"] | {"label": span.get("label")}
            yield {
                "file": str(span["file_name"]),
                "line": str(span["line_start"]),
                "column": str(span["column_start"]),
                "level": str(message["level"]),
                "text": ": ".join(filter(None, [message["message"], span.get("label")])),
                "code": (message.get("code") or {}).get("code", ""),
            }


def _is_foreign(file: str) -> bool:
    """Another crate's macro can be mended only where it is used. cargo's own paths are relative."""
    return os.path.isabs(file) or file.startswith(("<", "/"))
