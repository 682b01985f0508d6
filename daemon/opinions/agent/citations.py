"""In the worker process: checking each `path:line` of a text against the file.

The file and the lines must exist. Where the text says that some `code` stands there, it must: near
them, in the block that they head, or heading one around them. A critic judges the rest.
"""

import re
from itertools import takewhile
from pathlib import PurePosixPath

import msgspec

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.framing import counted
from claude_hooks.daemon.opinions.agent.citation_forms import CITATION, MARK, code_said_at, spans_of
from claude_hooks.daemon.opinions.agent.files import VisibleFiles
from claude_hooks.providers.lazy_regex import lazy_regex

_WORD = lazy_regex(r"\w+")
_SOURCE = lazy_regex(
    r".*\.(py[ix]?|[cm]?[jt]sx?|go|rs|java|kt|rb|php|swift|scala|[ch](pp|xx)?|cc|cs|sh|ps1|lua|sql"
    r"|exs?|vue|svelte|s?css|html?|md|rst|txt|toml|ya?ml|json|xml|ini|cfg|tf|proto)"
    r"|(.*/)?(Docker|Make|Gem|Rake)file"
)
_NO_FILE = lazy_regex(r"[A-Z][a-z]+\.js:\d+|[\w.-]+:(80|443|8080|8443)")  # a version, or a port
_NEAR = 2  # lines, for a decorator or a signature that is wrapped


class Citation(msgspec.Struct, frozen=True):
    text: str
    fault: str = ""


class Checked(msgspec.Struct, frozen=True):
    text: str  # with each fault marked
    citations: list[Citation]


def check(files: VisibleFiles, text: str) -> Checked:
    text, citations = MARK.sub("", text), []
    suffixes = {PurePosixPath(name).suffix for name in files.names} - {""}

    def marked(found: re.Match[str]) -> str:
        path, names = _meant(files, found["path"])
        cited = f"{path}:{found['lines']}"
        is_file = PurePosixPath(path).suffix in suffixes or _SOURCE.fullmatch(path)
        if not names and (not is_file or _NO_FILE.fullmatch(cited)):
            return found[0]
        faults = [_fault(files, name, found) for name in names[:20]] or ["no such file"]
        citations.append(Citation(cited, fault := min(faults, key=bool)))
        return found[0] + (f" [unverified: {fault}]" if fault else "")

    return Checked(CITATION.sub(marked, text), citations)


def summary(citations: list[Citation]) -> str:
    faulty = sum(bool(one.fault) for one in citations)
    return (
        f"{counted(len(citations), 'citation')}, {faulty or 'none'} unverified" if citations else ""
    )


def _meant(files: VisibleFiles, written: str) -> tuple[str, list[str]]:
    """Words, markup or an ellipsis may stand before the path."""
    last = re.split(r" |(?:\.\.\.|…)/", written)[-1]
    for path in (written, last, re.sub(r"^[^!-~]*[\[_/]?", "", last)):
        if names := _candidates(files, path):
            return path, names
    return last.lstrip("["), []


def _candidates(files: VisibleFiles, path: str) -> list[str]:
    try:
        name = files.relative(path)
    except UserError:
        return []
    return [name] if name in files.names else [n for n in files.names if n.endswith(f"/{name}")]


def _fault(files: VisibleFiles, name: str, found: re.Match[str]) -> str:
    try:
        lines, spans = files.lines(name), spans_of(found)
    except UserError:
        return "the file cannot be read"
    if not all(1 <= first <= last <= len(lines) for first, last in spans):
        return f"the file has lines 1 to {len(lines)}"
    if not all("".join(lines[first - 1 : last]).strip() for first, last in spans):
        return "that line is empty"
    if not (code := code_said_at(found)) or _candidates(files, code):
        return ""
    if any(_holds("\n".join(_around(lines, *span)), code) for span in spans):
        return ""
    places = [at for at, line in enumerate(lines, 1) if _holds(line, code)]
    nearest = min(places, key=lambda at: abs(at - spans[0][0]), default=0)
    return "that code is " + (f"at line {nearest}" if nearest else "not in the file")


def _holds(text: str, code: str) -> bool:
    words = _WORD.findall(code)
    if re.fullmatch(r"[\w.:#]+(\(.*\))?", code):  # a name, which may be qualified or called
        words = _WORD.findall(code.partition("(")[0])[-1:]
    return set(words) <= set(_WORD.findall(text)) if words else code.strip() in text


def _around(lines: list[str], first: int, last: int) -> list[str]:
    """Blocks are known by their indentation."""
    own = depth = _indent(lines[first - 1])
    inside = takewhile(lambda one: one.strip()[:1] in "){" or _indent(one) > own, lines[first:])
    found = [*lines[max(first - 1 - _NEAR, 0) : last + _NEAR], *inside]
    for line in reversed(lines[: first - 1]):
        if line.strip() and _indent(line) < depth and line.strip()[0] not in "){#/":
            found.append(line)
            depth = _indent(line)
    return found


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
