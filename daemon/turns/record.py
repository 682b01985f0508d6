"""The one record of a turn. It is a stored format, and all its text is redacted."""

from typing import Literal

from msgspec import Struct

from claude_hooks.daemon.hosts.segment import (
    Refusal,
    Repair,
    Role,
    Segment,
    Setback,
    Task,
    Utterance,
)
from claude_hooks.daemon.turns.text.pasted import authored

Reason = Literal["", "opted out", "forgotten", "rewound"]


class HookNote(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """What a hook saw: a prompt, or an ending. A transcript can lag behind it, or be missing."""

    kind: Literal["prompt", "end", "close"]  # the last is our own, for a turn that never ended
    prompt_id: str = ""
    agent: str = ""
    time: float
    size: int = 0  # of the transcript at that moment
    cwd: str = ""
    unattended: bool = False
    host: str = ""  # empty for Claude Code
    machine: bool = False
    launched_by: str = ""
    digest: str = ""  # of its text; empty if it had none
    utterance: Utterance | None = None  # until a segment holds it
    segment: str = ""  # the one that it is known to belong to


class Step(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """A turn's place in a task, as it was judged when the turn was stored."""

    task: str  # the key of the turn that opened it
    chore: float = 0  # how likely it is to hold nothing worth knowing
    overturns: str = ""  # the key of an earlier step that did not hold
    findings: tuple[int, ...] = ()  # which of its remarks say what was found


class Turn(Struct, kw_only=True, omit_defaults=True):
    """A prompt and all the work that came of it, or a subagent's task and work."""

    session: str
    key: str
    notes: list[HookNote] = []
    segments: list[Segment] = []  # the prompt's own, then those of its background work's reports
    open: bool = False
    left_out: Reason = ""  # all but a rewound turn then hold no text
    branch_state: Literal["", "rewound", "taken up again"] = ""
    frozen: bool = False  # edited, or from an older release: no reading changes its text
    edited_text: str = ""  # its memory's, as the user has rewritten it

    # Set by the recorder.
    transcript: str = ""
    start_folder: str = ""
    project: str = ""
    folder: str = ""
    preamble: int = 0  # characters at the start of the first prompt that a host put there
    settled: float | None = None  # when what derives from it last followed it; None if it lags
    memory: str | None = None  # that of its task; None for a chore
    step: Step | None = None  # None for a chore too, and for a turn from an older release
    precedes_gap: bool = False  # the turn after it was forgotten

    @property
    def source(self) -> str:
        """How all that is made from it names it."""
        return f"{self.session}/{self.key}"

    @property
    def time(self) -> float:
        seen = [note.time for note in self.notes if note.kind != "close"]
        return min(seen or [one.time for one in self.segments[:1] or self.notes])

    @property
    def answered(self) -> float | None:
        """When its last Stop came."""
        return max(
            (one.time for one in self.notes if one.kind == "end" and one.digest), default=None
        )

    @property
    def was_seen_by_a_hook(self) -> bool:
        return any(note.kind != "close" for note in self.notes)

    @property
    def cwd(self) -> str:
        return next((one.cwd for one in self._parts() if one.cwd), self.start_folder)

    @property
    def agent(self) -> str:
        return next((one.agent for one in self._parts() if one.agent), "")

    @property
    def host(self) -> str:
        """Empty for Claude Code."""
        return next((one.host for one in self._parts() if one.host), "")

    @property
    def unattended(self) -> bool:
        return any(one.unattended for one in self._parts())

    @property
    def machine(self) -> bool:
        """Claude Code opened it, and nobody asked for anything in it."""
        return any(one.machine for one in self._parts()) and not self.texts("prompt")

    @property
    def utterances(self) -> list[Utterance]:
        utterances = [utterance for segment in self.segments for utterance in segment.utterances]
        utterances += [note.utterance for note in self.notes if note.utterance]
        if self.preamble and utterances and utterances[0].role == "prompt":
            utterances[:1] = _with_preamble_apart(utterances[0], self.preamble)
        if not self.unattended:
            return utterances
        return [
            Utterance(one.role, "script", one.text) if one.author in ("typed", "pasted") else one
            for one in utterances
        ]

    def texts(self, *roles: Role) -> list[str]:
        return [utterance.text for utterance in self.utterances if utterance.role in roles]

    @property
    def prompts(self) -> list[str]:
        return self.texts("prompt")

    @property
    def own_words(self) -> str:
        """What the user typed, in an attended session. Nothing else can lay down a rule."""
        if self.branch_state == "rewound":
            return ""
        words = (
            utterance.own_words
            for utterance in self.utterances
            if utterance.role in ("prompt", "refusal")
        )
        return "\n".join(filter(None, words))

    @property
    def own_answers(self) -> str:
        """What the user typed in answer to the model's questions."""
        answers = (one.own_words for one in self.utterances if one.role == "answer")
        return "" if self.branch_state == "rewound" else "\n".join(filter(None, answers))

    @property
    def replies(self) -> list[str]:
        if self.agent:  # only its last word reaches its launcher
            return self.texts("handback") or self.texts("reply")[-1:]
        return self.texts("reply")

    @property
    def outcome(self) -> str:
        """Of a turn that was broken off, its last remark."""
        return "\n\n".join(self.replies or self.texts("remark")[-1:])

    @property
    def errors(self) -> list[str]:
        return self.texts("error")

    @property
    def edited(self) -> list[str]:
        return list(dict.fromkeys(path for one in self.segments for path in one.edited))

    @property
    def read(self) -> list[str]:
        return list(dict.fromkeys(path for one in self.segments for path in one.read))

    @property
    def commands(self) -> list[str]:
        return list(dict.fromkeys(command for one in self.segments for command in one.commands))

    @property
    def failing(self) -> dict[str, str]:
        return next((one.failing for one in reversed(self.segments) if one.commands), {})

    @property
    def passed(self) -> list[str]:
        failing = self.failing
        return [command for command in self.commands if command not in failing]

    @property
    def recovered(self) -> bool:
        return any(one.recovered for one in self.segments)

    @property
    def repairs(self) -> list[Repair]:
        return [repair for one in self.segments for repair in one.repairs]

    @property
    def setbacks(self) -> list[Setback]:
        return [setback for one in self.segments for setback in one.setbacks]

    @property
    def approved(self) -> list[str]:
        return [command for one in self.segments for command in one.approved]

    @property
    def refusals(self) -> list[Refusal]:
        return [refusal for one in self.segments for refusal in one.refusals]

    @property
    def tasks(self) -> list[Task]:
        return [task for one in self.segments for task in one.tasks]

    @property
    def branch(self) -> str:
        return self.segments[0].branch if self.segments else ""

    def content(self) -> tuple[object, ...]:
        """All that anything is derived from."""
        work = self.edited, self.read, self.commands, self.failing, self.repairs, self.tasks
        return (
            self.utterances,
            work,
            self.approved,
            self.refusals,
            self.open,
            self.left_out,
            self.branch_state,
        )

    def _parts(self) -> list[HookNote | Segment]:
        return [*self.notes, *self.segments]


def _with_preamble_apart(prompt: Utterance, length: int) -> list[Utterance]:
    """The rest is judged anew, since a long preamble makes a prompt look pasted."""
    rest = Utterance("prompt", prompt.author, prompt.text[length:])
    if prompt.author in ("typed", "pasted"):
        known = [(start - length, end - length) for start, end in prompt.pasted if start >= length]
        rest = authored("prompt", rest.text, known)
    return [Utterance("preamble", "script", prompt.text[:length]), rest]
