"""A panel of skeptics, each of whom checks a claim alone."""

from itertools import cycle

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.framing import one_line
from claude_hooks.daemon.opinions.consultants import prompts
from claude_hooks.daemon.opinions.consultants.council import together
from claude_hooks.daemon.opinions.consultants.records import Verdict
from claude_hooks.daemon.opinions.consultants.run import Run

_MEANINGS = {"true": True, "confirmed": True, "false": False, "refuted": False}


async def judge(run: Run) -> str:
    turn = run.turn
    turn.verdicts = await together(_judge(run, *one) for one in enumerate(turn.claims, 1))
    if not any(one.reasons for one in turn.verdicts):
        raise UserError(f"no skeptic gave an answer: {turn.gaps[-1]}")
    return "\n".join(
        f"- {one.verdict.upper()}: {one.claim}"
        + "".join(f"\n  - {why}" for why in one.reasons if one.verdict != "upheld")
        for one in turn.verdicts
    )


async def _judge(run: Run, number: int, claim: str) -> Verdict:
    record = run.record
    seats = zip(range(1, record.settings.skeptics + 1), cycle(record.cast["skeptic"]))
    asked = next((one.question for one in reversed(record.turns) if not one.claims), "")
    prompt = prompts.sections(("It answers", asked), ("Claim", claim))
    said = await together(
        run.hear(f"skeptic {number}.{at}", "skeptic", prompt, models=[model]) for at, model in seats
    )
    votes = {_MEANINGS.get(prompts.verdict_in(text)) for text in said}
    reasons = list(dict.fromkeys(one_line(text, 400) for text in said if text))
    if len(votes) == 1 and None not in votes:
        return Verdict(claim, "upheld" if True in votes else "refuted", reasons)
    return Verdict(claim, "disputed" if votes - {None} else "unchecked", reasons)
