"""A corpus: a filter, and the ids that it selected. It holds no text of theirs."""

import re
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import get_args

import msgspec
from msgspec.structs import replace

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import write_atomically
from claude_hooks.daemon.core.kept_text import Piece
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.search import closeness
from claude_hooks.daemon.memory.store.memories import required
from claude_hooks.daemon.turns.forgetting.stores import FileStore
from claude_hooks.providers.memory.records import Filter, Kind, Memory

MOST_MEMORIES = 5000

_MOST_MATCHED = 200


class Corpus(msgspec.Struct, kw_only=True):
    """A stored format."""

    name: str
    projects: tuple[str, ...] | None
    terms: list[str]
    ids: list[str] = []
    built: datetime | None = None


def folder(runtime: Runtime) -> Path:
    return runtime.state.root / "corpora"


def path_of(runtime: Runtime, name: str) -> Path:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name.lower()):
        raise UserError("a corpus's name is up to 40 letters, digits, _ and -")
    return folder(runtime) / f"{name.lower()}.json"


def load(runtime: Runtime, name: str) -> Corpus:
    try:
        return msgspec.json.decode(path_of(runtime, name).read_bytes(), type=Corpus)
    except FileNotFoundError:
        raise UserError(f"there is no corpus {name}; see `claude-hooks corpus list`") from None
    except msgspec.MsgspecError:
        raise UserError(f"the corpus {name} is damaged; save it again") from None


async def build(runtime: Runtime, corpus: Corpus) -> Corpus:
    """Selects afresh, and saves it."""
    path, memories = path_of(runtime, corpus.name), required(runtime)
    wanted, until, words = _parsed(corpus.terms)
    keys = corpus.projects and [(await memories.project_named(key)).key for key in corpus.projects]
    wanted = replace(wanted, projects=tuple(keys) if keys else None)
    if words:
        results = await memories.search(await memories.ask_patiently(words), wanted, _MOST_MATCHED)
        found = [
            h.memory for h in results.hits if h.matched_terms or closeness.is_close(h, results)
        ]
    else:
        found = await memories.store.newest(wanted, -1 if until else MOST_MEMORIES)
    corpus.ids = [one.id for one in found if not until or one.time <= until][:MOST_MEMORIES]
    corpus.built = datetime.now(UTC)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    write_atomically(path, msgspec.json.encode(corpus))
    return corpus


async def members(runtime: Runtime, corpus: Corpus) -> list[Memory]:
    """As they are now, and without those that have been forgotten."""
    return await required(runtime).store.heirs(corpus.ids)


def _pieces(path: Path) -> list[Piece]:
    """Its terms are the user's words."""
    corpus = msgspec.json.decode(path.read_bytes(), type=Corpus)
    project = corpus.projects[0] if corpus.projects else ""
    return [Piece(text=" ".join([corpus.name, *corpus.terms]), project=project)]


STORE = FileStore("corpora", "corpora/[!.]*.json", _pieces)


def _parsed(terms: list[str]) -> tuple[Filter, datetime | None, str]:
    values: dict[str, list[str]] = {"tag": [], "kind": [], "since": [], "until": [], "": []}
    for term in terms:
        name, colon, value = term.partition(":")
        name = "kind" if name == "category" else name
        values[name if colon and name in values else ""].append(
            value if colon and name in values else term
        )
    if unknown := set(values["kind"]) - set(get_args(Kind)):
        raise UserError(f"there is no kind {min(unknown)}; there are: {', '.join(get_args(Kind))}")
    since, until = _moment(values["since"], time.min), _moment(values["until"], time.max)
    wanted = Filter(
        None, tuple(values["kind"]), tuple(values["tag"]), since.timestamp() if since else None
    )
    return wanted, until, " ".join(values[""])


def _moment(given: list[str], of_day: time) -> datetime | None:
    try:
        return datetime.combine(date.fromisoformat(given[-1]), of_day, UTC) if given else None
    except ValueError:
        raise UserError(f"{given[-1]} is no date; write it as 2026-03-31") from None
