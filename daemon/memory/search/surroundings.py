"""What surrounds a hit of a session's question: its age, and what that session is doing."""

import apsw
from msgspec import Struct

from claude_hooks.providers.embedding import Vector
from claude_hooks.providers.lazy_numpy import NDArray, dtypes, np
from claude_hooks.providers.memory.index.arrays import Places
from claude_hooks.providers.memory.index.scope import Index
from claude_hooks.providers.memory.records import Memory

MOST_SESSIONS = 30  # past this, a memory gets no older
_NEWEST, _OWN = 3, 2


class Surroundings(Struct, frozen=True):
    """The cosines are with the mean of all its passages, and None without vectors."""

    sessions_since: int  # other sessions that have stored something later
    is_recent: bool = False  # among the other sessions' newest few
    whole: float | None = None
    distinct: float | None = None  # with what the whole project shares taken from both
    near_own_work: float = 0  # the same with the session's latest memory for the question


class OwnWork(Struct, frozen=True):
    memories: list[Memory]  # the session's latest
    coverage: float  # the share of the question's keyword weight that one of them holds


def own_and_newest(index: Index, session: str | None) -> tuple[Places, Places]:
    """The session's own latest memories, and the other sessions'."""
    if session is None:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    recent = index.recent()
    is_own = index.is_of(session, recent)
    return recent[is_own][:_OWN], recent[~is_own][:_NEWEST]


def surroundings_of(
    connection: apsw.Connection,
    index: Index,
    places: Places,
    session: str,
    own: Places,
    question: Vector | None,
) -> list[Surroundings]:
    others = index.recent()[~index.is_of(session, index.recent())]
    codes = dict.fromkeys(index.columns["session"][others].tolist())
    ranks = {code: rank for rank, code in enumerate(codes)}
    ages = [
        0 if is_own else min(ranks.get(code, MOST_SESSIONS), MOST_SESSIONS)
        for code, is_own in zip(
            index.columns["session"][places].tolist(), index.is_of(session, places), strict=True
        )
    ]
    newest = (places[:, None] == others[:_NEWEST]).any(axis=1).tolist()
    if question is None or len(question) != index.dimensions or not len(places):
        return list(map(Surroundings, ages, newest))
    means, noise = index.wholes(connection, np.concatenate([places, own[:1]]))
    centre, embedded = index.centre(connection), index.columns["embedded"]
    apart = means - centre
    wholes = means @ question / _lengths(means, noise)
    apart /= _lengths(apart, noise)[:, None]
    asked = question - centre
    distincts = apart @ asked / np.linalg.norm(asked)
    has_own_work = len(own) and embedded[own[0]]
    near = apart @ apart[-1] if has_own_work else np.zeros(len(apart))
    return [
        Surroundings(ages[at], newest[at], float(wholes[at]), float(distincts[at]), float(near[at]))
        if embedded[place]
        else Surroundings(ages[at], newest[at])
        for at, place in enumerate(places)
    ]


def _lengths(vectors: Vector, noise: NDArray[dtypes.floating]) -> Vector:
    lengths: Vector = np.sqrt(np.maximum((vectors**2).sum(axis=1) - noise, 0.01))
    return lengths
