"""Corrections, and the gates that were made of them, as stores for `forget`."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from typing import Any

from claude_hooks.client.common.files import read_text
from claude_hooks.daemon.core.kept_text import Hint, Piece, RemainingCopy, Store
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.guards.gates import learning, rules
from claude_hooks.daemon.guards.gates.gates_file import LAST_GOOD, GatesFile, file_of
from claude_hooks.daemon.turns.forgetting.stores import (
    JobStore,
    OnlyRemoved,
    Row,
    RowStore,
    digest_of,
    text_in,
)
from claude_hooks.providers.lazy_regex import lazy_regex

_LEARNED = lazy_regex(r'A correction that was made \d+ times says: "(.*)"')


def _sentence_name(sentence: str) -> str:
    return f"correction:{digest_of(sentence)}"


def _correction(row: Row) -> Piece:
    origin, session, prompt = row["source"].split(" ", 2)
    typed = origin == "prompt"
    return Piece(
        text=text_in([row["sentence"], row["target"]]),
        folder=row["project"],
        session=session if typed else None,
        sources=[f"{session}/{prompt}"] if typed else [],
        names=[_sentence_name(row["sentence"])],
    )


def _waiting(seen: learning.SeenCorrection) -> Piece:
    session, _, prompt = seen.turn.partition(" ")
    return Piece(
        text=text_in([one.sentence for one in seen.corrections]),
        folder=seen.project,
        session=session,
        sources=[f"{session}/{prompt}"],
    )


def _settled(row: Row) -> Piece:
    """Its name is made of the correction's words."""
    words = row["name"].split("-")[1:-1]
    return Piece(text=" ".join(words), sources=[f"gate:{row['name']}"])


class _LearnedGates:
    """Each quotes a correction. The gates that the user wrote are settings, and stay."""

    label, places = "gates", (LAST_GOOD,)

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        yield [
            Piece(
                key=name,
                text=sentence,
                folder=str(entry.get("project", "")),
                sources=[_sentence_name(sentence)],
                names=[f"gate:{name}"],
            )
            for name, (sentence, entry) in (await _learned(runtime)).items()
        ]

    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> list[RemainingCopy]:
        if not pieces:
            return []
        learned, names = await _learned(runtime), {str(piece.key) for piece in pieces}
        # A model can forget by id, and must not be able to lift a block in that way.
        blocking = {name for name in names if learned[name][1].get("level") != "warn"}

        def drop(document: rules.Document) -> None:
            going = names - blocking
            document["gates"] = [g for g in document["gates"] if rules.name_of(g, 0) not in going]

        await runtime.service(GatesFile).change(drop)
        return [
            RemainingCopy(
                f"gate {name}", "you made it a block; `claude-hooks gates remove` erases it"
            )
            for name in sorted(blocking)
        ]


async def _learned(runtime: Runtime) -> dict[str, tuple[str, dict[str, Any]]]:
    """By name: the sentence that it quotes, and its entry."""
    if not (path := file_of(runtime)).is_file():
        return {}
    document = rules.parse(await asyncio.to_thread(read_text, path), path)
    return {
        rules.name_of(entry, 0): (quoted[1], entry)
        for entry in document["gates"]
        if isinstance(entry, dict) and (quoted := _LEARNED.fullmatch(str(entry.get("message"))))
    }


# A correction with a mask in it would become a gate that matches nothing.
STORES: tuple[Store, ...] = (
    OnlyRemoved(RowStore("corrections", "corrections", _correction)),
    OnlyRemoved(RowStore("settled corrections", "settled_corrections", _settled)),
    OnlyRemoved(JobStore(learning.LEARN_JOB, learning.SeenCorrection, _waiting)),
    _LearnedGates(),
)
