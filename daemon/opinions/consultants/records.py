"""A consultation as it is stored."""

from typing import Literal, NamedTuple

import msgspec

from claude_hooks.daemon.opinions.agent.citations import Citation
from claude_hooks.daemon.opinions.agent.loop import Thread
from claude_hooks.daemon.opinions.consultants import ConsultantsConfig, Effort, RoleName, Strictness

KIND = "consultation"

Status = Literal["running", "waiting", "done", "failed", "cancelled"]


class Tier(NamedTuple):
    rounds: int
    questions: int  # in one round
    steps: int  # of one role, and likewise the next two
    tokens: int
    seconds: float


TIERS = {
    "low": Tier(1, 2, 4, 60_000, 300),
    "medium": Tier(2, 3, 8, 150_000, 600),
    "high": Tier(3, 4, 12, 300_000, 900),
    "max": Tier(5, 5, 20, 600_000, 1800),
}


class Part(msgspec.Struct, kw_only=True):
    """What one role did at one point."""

    system: str
    thread: Thread
    text: str | None = None  # its answer, with citations checked
    fault: str = ""
    seconds: float = 0

    @property
    def is_over(self) -> bool:
        return self.text is not None or bool(self.fault)


class Verdict(msgspec.Struct):
    claim: str
    verdict: Literal["upheld", "refuted", "disputed", "unchecked"]
    reasons: list[str]


class Inquiry(msgspec.Struct, kw_only=True):
    """A question, a follow-up or a panel."""

    question: str
    effort: Effort
    began: float
    claims: list[str] = []  # only a panel has any
    status: Status = "running"
    checkpoint: bool = False
    waits_until: float = 0
    brief: str | None = None  # empty if the checkpoint passed without one
    rounds: int = 0
    findings: str = ""  # the research and the critique
    answer: str = ""
    error: str = ""
    gaps: list[str] = []
    citations: list[Citation] = []
    verdicts: list[Verdict] = []
    seconds: float = 0
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def is_over(self) -> bool:
        return self.status not in ("running", "waiting")


class Consultation(msgspec.Struct, kw_only=True):
    id: str
    root: str
    project: str
    settings: ConsultantsConfig  # as when its latest turn began, and likewise the cast
    cast: dict[RoleName, list[str]]
    strictness: Strictness
    focus: str = ""
    is_open: bool = True
    turns: list[Inquiry] = []
