"""Finding the commands and paths that an English text forbids."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.sentences import split_sentences

PROGRAMS = frozenset(
    """npm npx yarn pnpm bun node pip pip3 python python3 poetry uv conda pytest unittest jest black
    flake8 git gh docker docker-compose podman kubectl helm terraform aws gcloud az sudo rm mv
    curl wget cargo gradle mvn brew apt apt-get chmod psql mysql sed grep rsync ssh pkill
    alembic prisma composer bundle rails dotnet""".split()  # noqa: SIM905
)
VERBS = frozenset(
    """install uninstall add rm run push pull commit merge rebase reset stash checkout clean amend
    apply destroy delete deploy publish up down compose build migrate downgrade upgrade update exec
    prune restore test audit fix""".split()  # noqa: SIM905
)
_NOT = r"(?:don't|dont|do not|never|stop|quit|avoid|not to|(?:must|should)(?: not|n't)|no more)"
_RUN = r"(?:use|using|run|running|call|calling|execute|executing)"
_TOUCH = (
    r"(?:(?:hand-)?edit|touch|modify|chang|delet|remov|overwrit|rewrit|writ(?:e|ing) to)(?:e|ing)?"
)
_FILLER = r"(?: (?:ever|just|manually|directly|hand|the|file|files|folder|in|under|anything))*"
_PROHIBITION = lazy_regex(
    rf"(?<!\bI )(?<!\bit )(?<!\bthey )\b{_NOT}{_FILLER}"
    rf"(?: (?:(?P<touch>{_TOUCH})|(?P<run>{_RUN})))?{_FILLER} ",
    re.I,
)
_REPLACEMENT = lazy_regex(rf"\b{_RUN} \S.{{0,60}}?,? (?:instead of|rather than|not|never) ", re.I)
_BOLD = lazy_regex(r"(?<!/)\*\*([^*\n]{1,200})\*\*")
_MARKED = lazy_regex(r"""`[^`]+`|"[^"]+"|'[^']+'""")
_LISTED = lazy_regex(rf"(?:(?:{_MARKED.pattern})(?:,? (?:or |and )?)?)+")
_PATH = lazy_regex(r"[\w.~*-]*(?:/[\w.*/-]*|\.[A-Za-z]\w*)|Makefile|Dockerfile")
_COMMAND = lazy_regex(r"[A-Za-z./-][\w./+-]*(?: [^\s(){}]+){0,7}")
_FENCED = lazy_regex(r"```.*?(?:```|\Z)", re.DOTALL)
_LONGEST_SENTENCE = 400


class Prohibition(NamedTuple):
    kind: Literal["command", "path"]
    target: str
    sentence: str


def prohibitions_in(text: str) -> Iterator[Prohibition]:
    text = _BOLD.sub(r"\1", _FENCED.sub("", text).replace("’", "'"))
    for sentence in split_sentences(text):
        sentence = " ".join(sentence.split()).lstrip("-*# ")
        if len(sentence) <= _LONGEST_SENTENCE and not sentence.endswith("?"):
            yield from _prohibitions(sentence)


def _prohibitions(sentence: str) -> list[Prohibition]:
    for found in (*_PROHIBITION.finditer(sentence), *_REPLACEMENT.finditer(sentence)):
        rest, about_files = sentence[found.end() :], bool(found.groupdict().get("touch"))
        listed = _LISTED.match(rest)
        marked = [one[1:-1] for one in _MARKED.findall(listed[0])] if listed else []
        if about_files:
            names = marked or [rest.partition(" ")[0].rstrip(".,;:!")]
            targets = [one.removeprefix("./").rstrip("/*") for one in names if _PATH.fullmatch(one)]
        elif marked:
            targets = list(filter(_is_command, marked))
        else:
            targets = [
                _bare_command(rest, ordered=found[0].strip().lower().endswith(("stop", "quit")))
            ]
        if any(targets):
            return [
                Prohibition("path" if about_files else "command", one, sentence)
                for one in targets
                if one
            ]
    return []


def _is_command(text: str) -> bool:
    """A lone word in backticks is as likely to be a name in code."""
    known = text.split()[0] in PROGRAMS if text.strip() else False
    return bool(_COMMAND.fullmatch(text)) and (
        known or " " in text or bool(re.match(r"--|\S*/", text))
    )


def _bare_command(text: str, *, ordered: bool) -> str:
    """A known program with the verbs and flags after it. `ordered`: as in "stop docker"."""
    program, *rest = re.split(r"[,;:!]|(?<! )\.(?: |$)", text)[0].split() or [""]
    if re.match(r"(?i)force[- ]push", text):
        return "git push --force"
    words = [program if program.startswith("./") else program.lower()]
    for word in rest:
        if word not in VERBS and not re.fullmatch(r"--?\w[\w-]*|\.", word):
            break
        words.append(word)
    following = rest[len(words) - 1 :][:2]
    if ordered or following[:1] in (["without"], ["unless"], ["with"], ["until"]):
        return ""  # a gate on the command itself would be too wide
    words += following[1:] if following[:1] == ["to"] and "push" in words else []
    known = words[0] in PROGRAMS or program.startswith("./") or (program == "make" and words[1:])
    return " ".join(words) if known else ""
