"""A branch's primer: what was done, the next step and the blockers. Pure, and a stored format."""

from collections.abc import Iterable
from datetime import datetime

import msgspec

from ....providers.lazy_regex import lazy_regex
from ...claude.calls import essence
from ...claude.segment import Task
from ...services.framing import listed, one_line
from ...services.memory.kinds import preferences_in
from ...services.memory.summary import files_of
from ...turns.record import Turn
from ...turns.selection import any_turn_of
from .closing import closing_of, outcome_of

MOST_STEPS = 30  # with the other sections, under 100 lines

_MOST_TASKS, _MOST_BLOCKERS, _MOST_FILES = 10, 5, 4
_FAILURES_LAST = 5  # turns, after which one that nobody has tried again is taken as abandoned
_ASKED_CHARS = 120
_OPEN = ("in_progress", "pending")
# These fail in the ordinary course of looking around.
_LOOKING = lazy_regex(
    r"(?:cd \S+ && )?(?:ls|cat|grep|rg|find|which|test|head|tail|sed|diff|stat|cd|pgrep|\[) "
)


class Step(msgspec.Struct, kw_only=True):
    """One turn."""

    source: str
    session: str
    memory: str | None  # None for a chore, which only counts for its commands
    time: float
    asked: str  # empty if it only stated a rule
    done: str  # empty if it never answered
    edited: list[str]
    next: list[str]
    blockers: list[str]
    failing: dict[str, str]
    passed: list[str]

    @classmethod
    def of(cls, turn: Turn) -> "Step":
        # The last may only answer a Stop hook or a background task.
        reply = max(reversed(turn.replies), key=len, default="")
        closing = closing_of("".join(turn.replies[-1:]))
        closing = closing if closing.next or closing.blockers else closing_of(reply)
        return cls(
            source=turn.source,
            session=turn.session,
            memory=turn.memory,
            time=turn.time,
            asked=one_line(" ".join(map(_without_rules, turn.prompts)), _ASKED_CHARS),
            done=outcome_of(reply) or ("Done." if reply else ""),
            edited=files_of(turn.edited, turn.folder),
            next=closing.next,
            blockers=closing.blockers,
            failing={
                command: said
                for command, said in turn.failing.items()
                if not _LOOKING.match(command)
                and "command not found" not in said
                and not _is_covered(command, map(essence, _after(command, turn)))
            },
            passed=list(map(essence, turn.passed)),
        )

    def __str__(self) -> str:
        more = len(self.edited) - _MOST_FILES
        files = ", ".join(self.edited[:_MOST_FILES]) + f" and {more} more" * (more > 0)
        day = datetime.fromtimestamp(self.time).date()
        asked = f" Asked: {self.asked} →" * bool(self.asked)
        return f"{day}{asked} {self.done or '(unfinished)'}" + f" ({files})" * bool(files)


class Note(msgspec.Struct):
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
    steps: list[Step] = []  # oldest first
    tasks: dict[str, Task] = {}
    tasks_session: str = ""
    task_sources: dict[str, str] = {}  # the turn that worded each; an older file names none
    note: Note | None = None

    def add(self, turn: Turn) -> None:
        """The same turn may come again. Tasks and a note hold until later work has edited files."""
        step = Step.of(turn)
        others = [one for one in self.steps if one.source != step.source]
        self.steps = sorted([*others, step], key=lambda one: one.time)[-MOST_STEPS:]
        if not turn.edited_text:
            self._drop_what_is_outdated(step, turn)
        self._add_tasks(step, turn)

    def _drop_what_is_outdated(self, step: Step, turn: Turn) -> None:
        moved_on = step.edited or (
            step.memory and step.passed and self.note and step.session != self.note.session
        )
        if self.note and moved_on and step.time > self.note.time:
            self.note = None
        if step.session != self.tasks_session and (turn.tasks or step.edited):
            self.tasks, self.tasks_session = {}, step.session

    def _add_tasks(self, step: Step, turn: Turn) -> None:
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

    def sources(self, steps: int) -> set[str]:
        """Of what `brief` shows."""
        failing = [step for step in self.steps[-_FAILURES_LAST:] if step.failing]
        found = {step.source for step in (*self.work[:steps], *self._last_word(), *failing)}
        found |= {
            self.task_sources.get(key) or any_turn_of(self.tasks_session) for key in self.tasks
        }
        return found | {self.note.name} if self.note else found

    @property
    def work(self) -> list[Step]:
        """Newest first."""
        return [one for one in reversed(self.steps) if one.memory and (one.asked or one.edited)]

    @property
    def next_steps(self) -> list[str]:
        tasks = sorted(
            (t for t in self.tasks.values() if t.subject), key=lambda t: _OPEN.index(t.status)
        )
        found = [self.note.next] if self.note and self.note.next else []
        found += [
            t.subject + " (in progress)" * (t.status == _OPEN[0]) for t in tasks[:_MOST_TASKS]
        ]
        return list(
            dict.fromkeys(found + [line for step in self._last_word() for line in step.next])
        )

    @property
    def blockers(self) -> list[str]:
        failing: dict[str, str] = {}
        for step in self.steps[-_FAILURES_LAST:]:
            mended = [c for c in failing if _is_covered(c, step.passed)]
            failing = {c: said for c, said in failing.items() if c not in mended} | step.failing
        found = [*(self.note.blockers if self.note else ())]
        found += [line for step in self._last_word() for line in step.blockers]
        found += [one_line(f"`{c}` fails: {said}", 300) for c, said in reversed(failing.items())]
        return list(dict.fromkeys(found))[:_MOST_BLOCKERS]

    def _last_word(self) -> list[Step]:
        """The last reply, passing over those that neither speak of it nor changed anything."""
        telling = (
            s
            for s in reversed(self.steps)
            if s.next or s.blockers or (s.memory and s.done and (s.edited or s.passed))
        )
        return [step for step in [next(telling, None)] if step]

    def sections(self) -> list[tuple[str, list[str]]]:
        return [
            ("Exact Next Step", self.next_steps),
            ("Open Blockers", self.blockers),
            ("Completed", list(map(str, self.work))),
        ]

    def markdown(self, name: str) -> str:
        title = f"# {name}" + f", on {self.branch}" * bool(self.branch)
        parts = [
            "\n".join([f"## {head}", *(f"- {one}" for one in lines)])
            for head, lines in self.sections()
        ]
        return "\n\n".join([title, *parts]) + "\n"

    def brief(self, steps: int) -> list[str]:
        """For the model, in the order of their claim on the budget."""
        done = list(map(str, self.work[:steps]))
        return [
            listed("Next", self.next_steps),
            listed("Blockers", self.blockers),
            listed("Done, newest first", done),
        ]


def _without_rules(prompt: str) -> str:
    """Rules are given as preferences, and only while they stand."""
    for rule in preferences_in(prompt):
        prompt = prompt.replace(rule, "")
    return prompt.lstrip(". \n")


def _after(command: str, turn: Turn) -> list[str]:
    later = turn.commands[turn.commands.index(command) + 1 :] if command in turn.commands else []
    return [one for one in later if one not in turn.failing]


def _is_covered(failed: str, passed: Iterable[str]) -> bool:
    """By the same command, or a wider one: `pytest` covers `pytest tests/a.py`."""
    return any(one.startswith(essence(failed)) or essence(failed).startswith(one) for one in passed)
