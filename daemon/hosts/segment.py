"""What a transcript says of one prompt and the work that followed it. Stored in the turn log."""

from typing import Literal

from msgspec import Struct

Author = Literal["typed", "pasted", "chosen", "script", "agent", "model", "tool"]
Role = Literal[
    "prompt",  # the opening one, or one that came while the turn ran
    "preamble",  # what a host puts before its prompts
    "remark",  # between tool calls
    "reply",  # with which the model stopped
    "plan",  # approved
    "rejected plan",
    "question",
    "answer",
    "refusal",  # words typed on refusing a call
    "handback",  # a subagent's report
    "instruction",  # lines that it added to CLAUDE.md or the like
    "error",
]


class Utterance(Struct, frozen=True, omit_defaults=True):
    """One message, or the like, and who wrote it."""

    role: Role
    author: Author
    text: str
    pasted: tuple[tuple[int, int], ...] = ()  # the spans of a typed text that were not typed

    @property
    def own_words(self) -> str:
        """What the user typed."""
        if self.author != "typed":
            return ""
        kept, start = [], 0
        for first, last in (*self.pasted, (len(self.text), len(self.text))):
            kept.append(self.text[start:first].strip())
            start = last
        return "\n".join(filter(None, kept))


class Task(Struct):
    """A change to Claude Code's task list. A field that did not change is empty."""

    id: str  # "*" clears the list
    subject: str = ""
    status: str = ""


class Repair(Struct):
    """A command failed, files were edited, and it passed."""

    command: str
    error: str
    files: list[str]


class Setback(Struct, omit_defaults=True):
    """A command's last failure, and what was done from then until it passed."""

    command: str
    error: str
    followed_by: list[str] = []  # the first commands that succeeded
    edited: list[str] = []
    passed_as: str = ""  # empty if it never did
    in_own_edits: bool = False  # all of `edited` were being written before it first failed
    unedited: int = 0  # how many of `followed_by` came before the first edit


class Refusal(Struct, omit_defaults=True):
    """A call that the user refused at the permission prompt."""

    subject: str  # the command, or the file
    is_edit: bool = False
    followed_by: list[str] = []  # the first calls of its kind that then succeeded


class Segment(Struct, kw_only=True, omit_defaults=True):
    id: str  # the prompt's, or where Claude Code gives none, that of its line
    has_prompt_id: bool = True
    agent: str = ""  # the subagent in whose transcript it lies
    host: str = ""  # empty for Claude Code
    start: int = 0  # offsets in its transcript
    work_start: int = 0  # of the model's first line, if there is one yet
    end: int = 0
    time: float = 0
    cwd: str = ""
    branch: str = ""
    unattended: bool = False
    machine: bool = False  # Claude Code opened it, and there is no prompt
    launched_by: str = ""  # the call whose completion opened it
    finished: bool = False  # the transcript shows that it has ended
    parent: str = ""  # the line that it follows
    last_line: str = ""
    prompt_digests: list[str] = []

    utterances: list[Utterance] = []
    edited: list[str] = []
    written: dict[str, str] = {}  # by file, one line that was put there; once clean, its digest
    read: list[str] = []
    commands: list[str] = []  # that ran
    failing: dict[str, str] = {}  # commands that did not pass later, with what they printed
    recovered: bool = False  # a command failed, and later passed
    repairs: list[Repair] = []
    setbacks: list[Setback] = []
    approved: list[str] = []  # commands that the user let through
    refusals: list[Refusal] = []
    tasks: list[Task] = []
    background_calls: list[str] = []


class Reach(Struct):
    """All that a segment may have looked at. It is whole and not redacted, and is never stored."""

    folders: set[str] = set()
    paths: set[tuple[str, str]] = set()  # each with the folder that it is relative to
    commands: list[tuple[str, str, str]] = []  # the tool, the command and its folder
    tools: set[str] = set()
    hook_notices: list[str] = []
