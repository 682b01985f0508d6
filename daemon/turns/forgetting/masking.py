"""Masking one secret in every store: rewritten where a store can, and else removed by the piece."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from claude_hooks.client.common.redaction.exact import ExactText
from claude_hooks.daemon.core.kept_text import Hint, Masked, Piece, RemainingCopy, Rewritable, Store
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.turns.forgetting.erasure import (
    ErasurePlan,
    Erasures,
    choose,
    failure,
    make_plan,
)
from claude_hooks.daemon.turns.forgetting.selection import (
    ANYTHING,
    Criteria,
    Selection,
    any_turn_of,
)


class MaskingOutcome(Struct):
    """The counts are of pieces, by their stores' labels."""

    rewritten: Counter[str]
    removed: Counter[str]
    copies: list[RemainingCopy]
    has_failed: bool


async def plan_masking(runtime: Runtime, secret: ExactText, stores: Sequence[Store]) -> ErasurePlan:
    """The pieces that hold it. Unlike in an erasure, none takes its turn along."""
    plan = ErasurePlan(Selection(Criteria(exact=secret)), stores)

    def holds_it(store: Store, piece: Piece) -> bool:
        if isinstance(store, Rewritable) or any_turn_of(piece.session or "") not in piece.sources:
            return secret.is_in(piece.text)
        return secret.is_in(piece.text) or secret.is_in_any_case(piece.text)  # as a title has it

    await choose(runtime, plan, holds_it, Hint())
    await _add_what_goes_along(runtime, plan)
    return plan


async def plan_masking_within(
    runtime: Runtime, secret: ExactText, names: frozenset[str], stores: Sequence[Store]
) -> ErasurePlan:
    """Of the pieces that forgetting these names would remove, those that hold it."""
    plan = await make_plan(runtime, Selection(names=names), stores)
    plan.selection = Selection(Criteria(exact=secret))
    for _, chosen in plan.chosen:
        for key, piece in list(chosen.items()):
            if not secret.is_in(piece.text) and ANYTHING not in piece.sources:
                del chosen[key]
    await _add_what_goes_along(runtime, plan)
    return plan


async def _add_what_goes_along(runtime: Runtime, plan: ErasurePlan) -> None:
    """With a piece that must be removed, as a gate does with its correction."""
    removing = ErasurePlan(plan.selection, ())
    removing.chosen = [one for one in plan.chosen if not isinstance(one[0], Rewritable)]
    removing.unread = plan.unread
    followed: set[str] = set()

    def is_named(_: Store, piece: Piece) -> bool:
        return not followed.isdisjoint(piece.sources)

    while new := {name for _, piece in removing.pieces() for name in piece.names} - followed:
        followed |= new
        await choose(runtime, removing, is_named, Hint(names=frozenset(new)))


async def carry_out_masking(
    runtime: Runtime, plan: ErasurePlan, secret: ExactText
) -> MaskingOutcome:
    """One store's failure stops no other."""
    outcome = MaskingOutcome(Counter(), Counter(), list(plan.unread), bool(plan.unread))
    for watch in runtime.service(Erasures).watches:
        watch.selections.append(plan.selection)
    for store, chosen in plan.chosen:
        pieces = list(chosen.values())
        try:
            masked = Masked(left=pieces)
            if isinstance(store, Rewritable):
                masked = await store.mask(runtime, pieces, secret)
            outcome.copies += [*masked.copies, *await store.remove(runtime, masked.left)]
        except Exception as error:  # a boundary
            outcome.copies.append(failure(store, "masking there", error))
            outcome.has_failed = True
        else:
            outcome.rewritten += Counter({store.label: len(pieces) - len(masked.left)})
            outcome.removed += Counter({store.label: sum(bool(one.text) for one in masked.left)})
    return outcome
