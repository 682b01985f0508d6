"""In the worker process: the tools that read files."""

import re
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.framing import counted
from claude_hooks.daemon.opinions.agent.files import VisibleFiles
from claude_hooks.daemon.workspace.patterns import Pattern
from claude_hooks.providers.lazy_regex import lazy_regex

MOST_CHARS = 12_000  # of one result

_LINE_CHARS = 400
_GREP_SECONDS = 10
_MANIFESTS = lazy_regex(
    r"(?i)readme.*|claude\.md|agents\.md|pyproject\.toml|package\.json|cargo\.toml|go\.mod|pom\.xml"
)


def read_file(files: VisibleFiles, path: str, start_line: int, end_line: int | None) -> str:
    lines, start = files.lines(name := files.relative(path)), max(start_line, 1)
    if not (wanted := lines[start - 1 : end_line or None]):
        raise UserError(f"{name} has {counted(len(lines), 'line')}, and none in that range")
    numbered = (f"{at}: {_cut(line)}" for at, line in enumerate(wanted, start))
    return _capped(f"{name}, {counted(len(lines), 'line')}", numbered, "read on with start_line")


def list_files(files: VisibleFiles, path: str) -> str:
    start = files.relative(path)
    rests = (name.removeprefix(f"{start}/" if start else "") for name in files.below(path))
    entries = Counter("".join(rest.partition("/")[:2]) for rest in rests)
    lines = (
        f"{one} ({counted(n, 'file')})" if one[-1] == "/" else one for one, n in entries.items()
    )
    return _capped(f"{start or '.'}:", lines, "use glob")


def glob(files: VisibleFiles, pattern: str) -> str:
    """A star crosses folders too, which errs on the side of finding."""
    patterns = [one := files.relative(pattern), one.replace("**/", "")]
    if choice := re.search(r"\{([^{}]*)\}", one):
        patterns = [p.replace(choice[0], word) for p in patterns for word in choice[1].split(",")]
    found = [
        name
        for name in files.names
        if any(fnmatchcase(name, p) or fnmatchcase(name.rpartition("/")[2], p) for p in patterns)
    ]
    return _capped(counted(len(found), "file"), found, "narrow the pattern")


def grep(files: VisibleFiles, pattern: str, path: str, case_insensitive: bool) -> str:
    try:
        wanted = Pattern(f"(?m){pattern}", case_insensitive)
    except ValueError as error:
        raise UserError(f"the pattern is no regular expression: {error}") from None
    found: list[str] = []
    size, deadline, heading = 0, time.monotonic() + _GREP_SECONDS, "Matches:"
    for name in files.below(path):
        if size > MOST_CHARS or time.monotonic() > deadline:
            heading = f"Matches, in the files before {name} only:"
            break
        try:
            # Matched again once redacted, or a secret could be guessed letter by letter.
            with suppress(UserError):
                lines = files.lines(name) if wanted.count(files.raw_text(name)) else []
                for at, line in enumerate(lines, 1):
                    if size <= MOST_CHARS and wanted.count(line):
                        found.append(f"{name}:{at}: {line.strip()[:200]}")
                        size += len(found[-1]) + 1
        except TimeoutError:
            raise UserError("the pattern takes too long; simplify it") from None
    return _capped(heading, found or ["none"], "narrow the pattern or the path")


def survey_project(files: VisibleFiles) -> str:
    kinds = Counter(PurePosixPath(name).suffix for name in files.names)
    common = ", ".join(f"{n} {kind}" for kind, n in kinds.most_common(10) if kind)
    lines = list_files(files, "").split("\n")[1:60]
    for name in filter(_MANIFESTS.fullmatch, files.names):
        with suppress(UserError):
            lines += ["", *read_file(files, name, 1, 30).split("\n")]
    return _capped(f"{counted(len(files.names), 'file')}: {common}", lines, "use the other tools")


def _cut(line: str) -> str:
    return line[:_LINE_CHARS] + (" [cut]" if len(line) > _LINE_CHARS else "")


def _capped(heading: str, lines: Iterable[str], advice: str) -> str:
    kept, room = [heading], MOST_CHARS - len(heading) - 60
    for line in lines:
        if (room := room - len(line) - 1) < 0:
            return "\n".join([*kept, f"[There is more; {advice}.]"])
        kept.append(line)
    return "\n".join(kept)
