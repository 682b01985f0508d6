"""A plan is a list of steps. Computing one changes nothing."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Step:
    description: str
    apply: Callable[[], object]
    detail: str = ""  # shown in a dry run
