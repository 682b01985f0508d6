"""A branch's primer: what was done, the next step and the blockers. Pure, and a stored format."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal

import msgspec

from claude_hooks.client.common.hosts import CLAUDE, LABELS
from claude_hooks.daemon.core.framing import one_line
from claude_hooks.daemon.hosts.calls import essence
from claude_hooks.daemon.hosts.segment import Task
from claude_hooks.daemon.memory.capture.task_text import concluding
from claude_hooks.daemon.memory.classifiers.kinds import rules_in
from claude_hooks.daemon.memory.continuity.commands import commits, is_check, parts_of
from claude_hooks.daemon.memory.continuity.session_context.reply_labels import (
    closing_of,
    outcome_of,
)
from claude_hooks.daemon.memory.files.sketches import is_inside
from claude_hooks.daemon.memory.text.file_names import files_of
from claude_hooks.daemon.turns.forgetting.selection import any_turn_of
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.providers.lazy_regex import lazy_regex

MOST_STEPS = 30  # with the other sections, under 100 lines

_MOST_TASKS, _MOST_BLOCKERS, _MOST_FILES = 10, 5, 4
_FAILURES_LAST = 5  # turns, after which one that nobody has tried again is taken as abandoned
_ASKED_CHARS = 120
_LIKELY_A_CHORE = 0.5
_OPEN = ("in_progress", "pending")
# The command was mistyped, or run in the wrong place. The project is none the worse.
_MISTAKEN = lazy_regex(
    r"(?i)command not found|(?:script|file or directory) not found|missing script|no rule to make"
    r"|no tests? (?:files )?(?:found|ran)|(?:unknown|unrecognized) (?:option|argument|flag)"
    r"|(?:unknown|unrecognized) (?:sub)?command|^usage:|\bcd:"
)

Stopped = Literal["", "broken off", "planned"]


class PrimerStep(msgspec.Struct, kw_only=True):
    """One turn."""

    source: str
    session: str
    memory: str | None  # its task's; None for a chore, which only counts for its commands
    time: float
    asked: str  # empty if it only stated a rule
    done: str  # empty if it never answered
    edited: list[str]
    next: list[str]
    blockers: list[str]
    failing: dict[str, str]
    passed: list[str]
    ended: float = 0  # an older file does not say
    stopped: Stopped = ""  # short of its end
    last_remark: str = ""  # of one that was broken off
    rewritten: bool = False  # by the user, and so it stands for its whole task
    chore: bool = False  # though it is kept in a task
    overturns: bool = False  # an earlier step of its task
    concluded_by: str = ""  # the source of the step that said how its task stood, up to this one
    host: str = ""  # empty for Claude Code

    @classmethod
    def of(cls, turn: Turn, ended: float = 0, earlier: Sequence[Turn] = ()) -> "PrimerStep":
        # The last may only answer a Stop hook or a background task.
        reply = max(reversed(turn.replies), key=len, default="")
        closing = closing_of("".join(turn.replies[-1:]))
        closing = closing if closing.next or closing.blockers else closing_of(reply)
        edited = files_of(turn.edited, turn.folder)
        return cls(
            source=turn.source,
            session=turn.session,
            memory=turn.memory,
            time=turn.time,
            asked=one_line(" ".join(map(_without_rules, turn.prompts)), _ASKED_CHARS),
            done=outcome_of(reply) or ("Done." if reply else ""),
            edited=edited,
            next=closing.next,
            blockers=closing.blockers,
            failing={
                command: said for command, said in turn.failing.items() if _blocks(command, turn)
            },
            passed=list(map(essence, turn.passed)),
            ended=ended,
            stopped=_how_stopped(turn, edited),
            last_remark="" if reply else one_line(turn.outcome, _ASKED_CHARS),
            rewritten=bool(turn.edited_text),
            chore=_is_chore(turn),
            overturns=bool(turn.step and turn.step.overturns),
            concluded_by=concluding([*earlier, turn]).source if turn.step else "",
            host=turn.host,
        )

    @property
    def committed(self) -> bool:
        return any(map(commits, self.passed))

    @property
    def origin(self) -> str:
        return LABELS.get(self.host or CLAUDE, "")

    def is_before(self, moment: float) -> bool:
        return (self.ended or self.time) < moment

    def __str__(self) -> str:
        more = len(self.edited) - _MOST_FILES
        files = ", ".join(self.edited[:_MOST_FILES]) + (f" and {more} more" if more > 0 else "")
        day = datetime.fromtimestamp(self.time).date()
        asked = f" Asked: {self.asked} →" if self.asked else ""
        return f"{day}{asked} {self.done or '(unfinished)'}" + (f" ({files})" if files else "")


class WrapupNote(msgspec.Struct):
    """What `wrapup` was told."""

    session: str
    time: float
    next: str = ""
    blockers: list[str] = []
    sources: list[str] = []  # the turns that it sums up; an older file names none

    @property
    def name(self) -> str:
        """By which a wrap-up, or a session that was given it, names it."""
        return f"primer-note:{self.session}:{self.time}"

    def made_from(self) -> list[str]:
        return self.sources or [any_turn_of(self.session)]


class Primer(msgspec.Struct, kw_only=True):
    project: str
    branch: str
    steps: list[PrimerStep] = []  # oldest first
    tasks: dict[str, Task] = {}
    tasks_session: str = ""
    task_sources: dict[str, str] = {}  # the turn that worded each; an older file names none
    note: WrapupNote | None = None

    def add(self, turn: Turn, ended: float = 0, others: Sequence[Turn] = ()) -> None:
        """The same turn may come again. Tasks and a note hold until later work has edited files.

        `others` hold the earlier steps of its task, oldest first.
        """
        earlier = [one for one in others if _is_earlier_step(one, turn)]
        known = [one for one in self.steps if one.source == turn.source]
        step = PrimerStep.of(turn, ended or max((one.ended for one in known), default=0), earlier)
        rest = [one for one in self.steps if one.source != step.source]
        self.steps = sorted([*rest, step], key=lambda one: one.time)[-MOST_STEPS:]
        if not turn.was_seen_by_a_hook and not turn.edited_text and self.steps[-1] is not step:
            return  # imported from before what is known, so its tasks are long past
        if not turn.edited_text:
            self._drop_what_is_outdated(step, turn)
        self._add_tasks(step, turn)

    def _drop_what_is_outdated(self, step: PrimerStep, turn: Turn) -> None:
        moved_on = step.edited or (
            step.memory and step.passed and self.note and step.session != self.note.session
        )
        if self.note and moved_on and step.time > self.note.time:
            self.note = None
        if step.session != self.tasks_session and (turn.tasks or step.edited):
            self.tasks, self.tasks_session = {}, step.session

    def _add_tasks(self, step: PrimerStep, turn: Turn) -> None:
        if turn.edited_text:
            for key in [key for key, source in self.task_sources.items() if source == turn.source]:
                if key in self.tasks and self.tasks[key].subject not in turn.edited_text:
                    del self.tasks[key]
        for task in turn.tasks:
            known = self.tasks.get(task.id, task)
            self.tasks[task.id] = Task(
                task.id, task.subject or known.subject, task.status or known.status
            )
            if task.subject:
                self.task_sources[task.id] = step.source
            if task.id == "*":
                self.tasks = {}
        self.tasks = {key: task for key, task in self.tasks.items() if task.status in _OPEN}
        self.task_sources = {k: turn for k, turn in self.task_sources.items() if k in self.tasks}

    @property
    def work(self) -> list[PrimerStep]:
        """One for each task, newest first: how it was asked for, and how it ended."""
        by_memory: dict[str, list[PrimerStep]] = {}
        for step in reversed(self.steps):
            if step.memory:
                by_memory.setdefault(step.memory, []).insert(0, step)
        tasks = (steps for steps in by_memory.values() if not all(one.chore for one in steps))
        return [one for one in map(_as_one, tasks) if one.asked or one.edited]

    @property
    def open_tasks(self) -> list[str]:
        tasks = sorted(
            (t for t in self.tasks.values() if t.subject), key=lambda t: _OPEN.index(t.status)
        )
        return [
            task.subject + (" (in progress)" if task.status == _OPEN[0] else "") for task in tasks
        ]

    @property
    def task_turns(self) -> list[str]:
        """The sources of those that worded the open tasks."""
        return [self.task_sources.get(key) or any_turn_of(self.tasks_session) for key in self.tasks]

    @property
    def next_steps(self) -> list[str]:
        found = [self.note.next] if self.note and self.note.next else []
        found += self.open_tasks[:_MOST_TASKS]
        found += self.last_word.next if self.last_word else []
        return list(dict.fromkeys(found))

    def blockers(self, last_commit: float = 0) -> list[str]:
        found = [*(self.note.blockers if self.note else ())]
        found += self.last_word.blockers if self.last_word else []
        found += [line for _, line in self.failures(last_commit)]
        return list(dict.fromkeys(found))[:_MOST_BLOCKERS]

    def failures(self, last_commit: float) -> list[tuple[PrimerStep, str]]:
        """Newest first. After later edits or commits, nobody knows whether a check still fails."""
        failing: dict[str, PrimerStep] = {}
        for step in self.steps[-_FAILURES_LAST:]:
            if step.edited or step.committed:
                failing = {}
            failing = {c: one for c, one in failing.items() if not _is_covered(c, step.passed)}
            failing |= dict.fromkeys(filter(is_check, step.failing), step)
        return [
            (step, one_line(f"`{command}` fails: {step.failing[command]}", 300).removesuffix(":"))
            for command, step in reversed(failing.items())
            if not step.is_before(last_commit)
        ]

    @property
    def last_word(self) -> PrimerStep | None:
        """The last turn, passing over chores, and those that say and change nothing."""
        telling = (
            s
            for s in reversed(self.steps)
            if s.next
            or s.blockers
            or s.overturns
            or (s.memory and (s.stopped or (not s.chore and (s.edited or s.passed))))
        )
        return next(telling, None)

    def sections(self, last_commit: float = 0) -> list[tuple[str, list[str]]]:
        return [
            ("Exact Next Step", self.next_steps),
            ("Open Blockers", self.blockers(last_commit)),
            ("Completed", list(map(str, self.work))),
        ]

    def markdown(self, name: str, last_commit: float = 0) -> str:
        title = f"# {name}" + (f", on {self.branch}" if self.branch else "")
        parts = [
            "\n".join([f"## {head}", *(f"- {one}" for one in lines)])
            for head, lines in self.sections(last_commit)
        ]
        return "\n\n".join([title, *parts]) + "\n"


def _without_rules(prompt: str) -> str:
    """Rules are given as preferences, and only while they stand."""
    for rule in rules_in(prompt):
        prompt = prompt.replace(rule, "")
    return prompt.lstrip(". \n")


def _is_chore(turn: Turn) -> bool:
    """One that planned or never answered only looks like one, for want of an outcome."""
    is_judged = bool(turn.replies) and not (turn.texts("plan") or turn.edited_text)
    return is_judged and bool(turn.step and turn.step.chore >= _LIKELY_A_CHORE)


def _is_earlier_step(one: Turn, turn: Turn) -> bool:
    is_same_task = bool(one.step and turn.step and one.step.task == turn.step.task)
    return is_same_task and one.key != turn.key and one.time <= turn.time


def _as_one(steps: list[PrimerStep]) -> PrimerStep:
    steps = [one for one in steps if one.rewritten][-1:] or steps
    overturned_at = max((at for at, one in enumerate(steps) if one.overturns), default=0)
    holding = {one.source: one for one in steps[overturned_at:]}
    # The step that the last one names may have been forgotten or rewound since.
    conclusions = (holding.get(one.concluded_by or one.source) for one in reversed(steps))
    return msgspec.structs.replace(
        next(filter(None, conclusions), steps[-1]),
        asked=next((one.asked for one in steps if one.asked), ""),
        edited=list(dict.fromkeys(name for one in steps for name in one.edited)),
    )


def _how_stopped(turn: Turn, edited: list[str]) -> Stopped:
    has_begun = any(map(is_inside, edited))  # a plan's own file lies elsewhere
    if turn.texts("plan") and not has_begun:
        return "planned"
    # Accepting a plan with a cleared context reads as refusing it, and the next session has it.
    handed_over = [one.role for one in turn.utterances[-1:]] == ["rejected plan"]
    is_open_again = turn.step and turn.step.overturns
    if not turn.replies and not handed_over and (has_begun or turn.commands or is_open_again):
        return "broken off"
    return ""


def _blocks(command: str, turn: Turn) -> bool:
    """Whether a real check failed, and the turn did nothing afterwards that speaks against it."""
    if not is_check(command) or _MISTAKEN.search(turn.failing[command]):
        return False
    later = turn.commands[turn.commands.index(command) + 1 :] if command in turn.commands else []
    setbacks = [one for one in turn.setbacks if one.command == command]
    later += [one for setback in setbacks for one in setback.followed_by]
    later = [one for one in later if one not in turn.failing]
    checks = [part.split() for one in later for part in parts_of(one) if is_check(part)]
    failed = parts_of(command)[-1].split()
    return not (
        any(map(commits, later))
        or _is_covered(command, map(essence, later))
        or (checks and any(one.edited for one in setbacks))
        or any(words[0] == failed[0] or words[-1] == failed[-1] for words in checks)
    )


def _is_covered(failed: str, passed: Iterable[str]) -> bool:
    """By the same command, or a wider one: `pytest` covers `pytest tests/a.py`."""
    return any(one.startswith(essence(failed)) or essence(failed).startswith(one) for one in passed)
