"""A `memory mask` from its plan to its end, and naming the files that still hold the secret."""

import asyncio
from collections.abc import Iterable, Mapping
from pathlib import Path

from claude_hooks.client.common import install_record
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import learn_named, save_known
from claude_hooks.client.common.redaction.exact import ExactText
from claude_hooks.daemon.core.kept_text import RemainingCopy
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts import known
from claude_hooks.daemon.memory.erasure import carry_out
from claude_hooks.daemon.memory.rules.echoes import ended_mark
from claude_hooks.daemon.memory.store import backups
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.text.sentences import sentences_of
from claude_hooks.daemon.turns.forgetting.erasure import ErasurePlan, Erasures, every_store
from claude_hooks.daemon.turns.forgetting.masking import (
    MaskingOutcome,
    carry_out_masking,
    plan_masking,
    plan_masking_within,
)
from claude_hooks.daemon.turns.forgetting.selection import memory_name
from claude_hooks.daemon.turns.forgetting.stores import scrub
from claude_hooks.daemon.turns.log import TurnLog

_CHUNK_BYTES = 4 << 20


async def preview(runtime: Runtime, secret: ExactText) -> ErasurePlan:
    """The plan that `mask_everywhere` would carry out now."""
    async with runtime.service(Erasures).lock, runtime.service(backups.Backups).lock:
        return await plan_masking(runtime, secret, await every_store(runtime))


async def mask_everywhere(
    runtime: Runtime, secret: ExactText, env: Mapping[str, str]
) -> tuple[ErasurePlan, MaskingOutcome]:
    """Each step finds its work by the text, so running it again mends one that broke off."""
    stores = await every_store(runtime)
    async with runtime.service(Erasures).alone(), runtime.service(backups.Backups).lock:
        await asyncio.to_thread(_learn, secret)  # first, so that nothing new is stored with it
        plan = await plan_masking(runtime, secret, stores)
        outcome = await _carry_out(runtime, plan, secret)
    copies = outcome.copies + await carry_out.users_own(runtime)
    named = {copy.where for copy in copies}
    found = await asyncio.to_thread(_files_left, runtime, secret, env)
    outcome.copies = list(dict.fromkeys(copies + [c for c in found if c.where not in named]))
    return plan, outcome


async def mask_as_elsewhere(runtime: Runtime, secret: ExactText, ids: Iterable[str]) -> None:
    """In memories that another machine has masked, and in their turns, backups and the like.

    It reaches no further than forgetting them would, and is not learnt: the secret was inferred,
    and nobody here has seen a preview.
    """
    stores, names = await every_store(runtime), frozenset(map(memory_name, ids))
    async with runtime.service(Erasures).alone(), runtime.service(backups.Backups).lock:
        await _carry_out(runtime, await plan_masking_within(runtime, secret, names, stores), secret)


def _learn(secret: ExactText) -> None:
    learn_named(secret.spellings)
    try:
        save_known()
    except OSError as error:
        raise UserError(
            f"nothing was masked, since known-secrets cannot be written ({error}); mend that"
        ) from None


async def _carry_out(runtime: Runtime, plan: ErasurePlan, secret: ExactText) -> MaskingOutcome:
    await _keep_rules_ended(runtime, plan, secret)
    outcome = await carry_out_masking(runtime, plan, secret)
    outcome.copies += await scrub(runtime.database)
    log.info("mask %d memories", len(carry_out.memory_ids(plan)))
    return outcome


async def _keep_rules_ended(runtime: Runtime, plan: ErasurePlan, secret: ExactText) -> None:
    """A dropped rule is barred by its words, which its turn is about to spell otherwise."""
    memories, sources = runtime.service(Memories), {piece.turn for _, piece in plan.pieces()}
    marks = [
        ended_mark(turn.source, secret.masked(sentence))
        for turn in await TurnLog(runtime.database).named(sources, ())
        for sentence in sentences_of(turn.own_words)
        if ended_mark(turn.source, sentence) in memories.tombstones
    ]
    await memories.store.write(lambda _: memories.tombstones.add(marks))


def _files_left(runtime: Runtime, secret: ExactText, env: Mapping[str, str]) -> list[RemainingCopy]:
    """The state folder is searched too, so that no place is passed over in silence."""
    state = runtime.state
    own = [path for path in sorted(state.root.rglob("*")) if state.models not in path.parents]
    places: dict[str, Iterable[Path]] = {}
    for host in known.every():
        sessions, histories = known.own_files(host, install_record.environments(state, env))
        places[f"{host.label}'s transcript"] = sessions
        places[f"{host.label}'s prompt history"] = histories
    places["it still has those characters, as a setting, an id or a folder's name may"] = own
    return [
        RemainingCopy(secret.masked(str(path)), what)
        for what, files in places.items()
        for path in files
        if path.is_file() and (secret.is_in(path.name) or _holds(path, secret))
    ]


def _holds(path: Path, secret: ExactText) -> bool:
    overlap = max(len(one.encode()) for one in secret.spellings)
    try:
        with path.open("rb") as file:
            chunk = b""
            while more := file.read(_CHUNK_BYTES):
                if secret.is_in_bytes(chunk := chunk[-overlap:] + more):
                    return True
    except OSError:
        return False
    return False
