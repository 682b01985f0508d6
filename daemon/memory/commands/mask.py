"""`memory mask`: from the secret to a preview, and from what was done to a report."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import MASK
from claude_hooks.client.common.redaction.exact import ExactText, is_like_the_mask
from claude_hooks.client.common.redaction.known import SHORTEST
from claude_hooks.daemon.core.commands import Caller, Report, Secret
from claude_hooks.daemon.core.framing import one_line
from claude_hooks.daemon.core.kept_text import Rewritable
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.erasure import carry_out, mask_secret
from claude_hooks.daemon.memory.erasure.stores import MEMORIES
from claude_hooks.daemon.memory.rules import attendance
from claude_hooks.daemon.turns.forgetting.erasure import ErasurePlan

_LONGEST = 4096
_MOST_MEMORIES_UNASKED, _MOST_PIECES_UNASKED = 5, 20  # the second in any one store
_SHOWN_FOR_EACH_STORE, _EXCERPT_CHARS = 10, 120
_ROTATE = "Change the secret where it is used. Masking cannot undo who has seen it."


async def mask(
    runtime: Runtime,
    caller: Caller,
    secret: Secret,
    *,
    yes: Annotated[bool, Meta(description="Even if it stands in many places.")] = False,
    dry_run: Annotated[bool, Meta(description="Only show where it stands.")] = False,
) -> Report:
    """Mask one secret, typed at the prompt or piped in, in every project, and keep its turns."""
    if attendance.is_unattended(caller):
        raise UserError("only an attended session can mask a secret; run this in a terminal")
    exact = _accepted(secret)
    # A running turn is left to its end, when it can join its task. The secret is known by then.
    await carry_out.settle_capture(runtime, open_turns=False)
    plan = await mask_secret.preview(runtime, exact)
    rows = _rows(plan, exact)
    counts = Counter(row["store"] for row in rows)
    for line in () if caller.wants_json else _lines(rows):
        await caller.print(line)

    is_much = counts[MEMORIES.label] > _MOST_MEMORIES_UNASKED
    is_much = is_much or max(counts.values(), default=0) > _MOST_PIECES_UNASKED
    data: dict[str, Any] = {"masked": [], "counts": counts, "pieces": rows, "copies": plan.unread}
    if dry_run or (is_much and not yes and not await _confirmed(caller, counts)):
        found = f"It stands in {_listed(counts)}." if rows else "It is stored nowhere."
        advice = "Leave out --dry-run" if dry_run else "If it is no ordinary word, add --yes"
        unread = [f"  {copy.where}: {copy.what}" for copy in plan.unread]
        lines = [found, *unread, f"Nothing was masked. {advice} to mask it."]
        return Report(data, "\n".join(lines), 1 if rows else 0)

    async with attendance.command(runtime, caller, is_on_rules=False):
        plan, outcome = await mask_secret.mask_everywhere(runtime, exact, caller.env)
    lines = []
    if outcome.rewritten:
        lines.append(f"Masked it in {_listed(outcome.rewritten)}.")
    if outcome.removed:
        lines.append(f"Removed the pieces that held it from {_listed(outcome.removed)}.")
    if not plan.pieces():
        lines.append("It was found in nothing that can be masked. If it should be, check its case.")
    lines.append("It is masked in all that is stored from now on.")
    if outcome.copies:
        lines.append("Copies that may still hold it:")
        lines += [f"  {copy.where}: {copy.what}" for copy in outcome.copies]
    data |= {"masked": carry_out.memory_ids(plan), "copies": outcome.copies, "advice": _ROTATE}
    data |= {"rewritten": outcome.rewritten, "removed": outcome.removed}
    return Report(data, "\n".join([*lines, _ROTATE]), int(outcome.has_failed))


def _accepted(given: str) -> ExactText:
    secret = given.strip()
    if len(secret.splitlines()) > 1:
        raise UserError("that is several lines; mask each line by itself")
    if len(secret) < SHORTEST:
        raise UserError(
            f"a secret of under {SHORTEST} characters would match too much;"
            " use `claude-hooks memory forget` on its memory"
        )
    if len(secret) > _LONGEST:
        raise UserError(f"that is over the limit of {_LONGEST:,} characters; give only the secret")
    if is_like_the_mask(secret):
        raise UserError(f"{MASK} is the mask itself; give only the text that is still to be masked")
    return ExactText(secret)


async def _confirmed(caller: Caller, counts: Mapping[str, int]) -> bool:
    """Where the secret was piped in, stdin has ended, and that is no."""
    question = f"Mask it in {_listed(counts)}? That cannot be undone."
    return not caller.wants_json and await caller.confirm(question, default=False)


def _rows(plan: ErasurePlan, secret: ExactText) -> list[dict[str, Any]]:
    return [
        {
            "store": store.label,
            "project": piece.project,
            "session": piece.session,
            "id": piece.key if store is MEMORIES else None,
            "action": "rewrite" if isinstance(store, Rewritable) else "remove",
            "text": _excerpt(piece.text, secret),
        }
        for store, piece in plan.pieces()
        if piece.text
    ]


def _excerpt(text: str, secret: ExactText) -> str:
    """Around its first place. A piece that only goes along may spell it in some other way."""
    if (first := min(secret.spans(text), default=None)) is None:
        return ""
    start = max(first.start - _EXCERPT_CHARS // 3, 0)
    return ("…" if start else "") + one_line(secret.masked(text[start:]), _EXCERPT_CHARS)


def _lines(rows: list[dict[str, Any]]) -> list[str]:
    lines, listed = [], Counter[str]()
    for row in (row for row in rows if row["text"]):
        listed[row["store"]] += 1
        if listed[row["store"]] <= _SHOWN_FOR_EACH_STORE:
            fate = ", to be removed" if row["action"] == "remove" else ""
            lines.append(f"[{row['id'] or row['store']}{fate}] {row['text']}")
    if len(lines) < listed.total():
        lines.append("… --json lists them all.")
    return lines


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{label} ({count:,})" for label, count in counts.items())
