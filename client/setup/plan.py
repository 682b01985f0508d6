"""A plan is a list of steps. Computing one changes nothing."""

import argparse
import sys
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from claude_hooks.client.terminal import confirm, say

_MOST_LISTED = 8


@dataclass(frozen=True)
class SetupStep:
    description: str
    apply: Callable[[], object]
    detail: str = ""  # shown in a dry run
    by_hand: str = ""  # what the user has to do instead, where we cannot


def as_one(description: str, steps: list[SetupStep]) -> list[SetupStep]:
    def apply() -> None:
        for step in steps:
            step.apply()

    detail = "\n".join(step.description for step in steps)
    return [SetupStep(description, apply, detail)] if steps else []


def carry_out(steps: list[SetupStep], options: argparse.Namespace) -> bool:
    """False if the plan was only shown."""
    by_hand = [step.by_hand for step in steps if step.by_hand]
    for instruction in by_hand:
        say(f"{instruction}\n")
    steps = [step for step in steps if not step.by_hand]
    ask = bool(steps) and may_ask(options)
    if not steps:
        say("Nothing else to change." if by_hand else "Nothing to change.")
    elif options.dry_run or ask:
        say("Plan:\n" + "\n".join(_described(step, options.dry_run) for step in steps))
    if options.dry_run or (ask and not confirm("Go ahead?", default=not options.purge)):
        say("Nothing was changed.")
        return False
    for step in steps:
        if not ask:  # else the plan has just been shown
            say(f"  - {step.description}")
        sys.stdout.flush()
        step.apply()
    return True


def may_ask(options: argparse.Namespace) -> bool:
    return not options.non_interactive and sys.stdin.isatty()


def listed(files: Sequence[Path]) -> str:
    shown = ", ".join(map(str, files[:_MOST_LISTED]))
    return f"{shown} and {len(files) - _MOST_LISTED} more" if len(files) > _MOST_LISTED else shown


def _described(step: SetupStep, in_detail: bool) -> str:
    detail = textwrap.indent(step.detail.rstrip(), " " * 8) if in_detail else ""
    return "\n".join(filter(None, [f"  - {step.description}", detail]))
