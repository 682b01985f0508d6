"""What a session starts with of the primer: only the work that was left unfinished. Pure."""

from datetime import datetime

from msgspec import Struct

from claude_hooks.daemon.core.framing import one_line
from claude_hooks.daemon.memory.continuity.session_context.primer import Primer, PrimerStep
from claude_hooks.daemon.memory.continuity.session_context.reply_labels import firm

_MOST_LINES, _MOST_NAMED = 2, 3
_ASKED_CHARS, _ENTRY_CHARS, _FAILURE_CHARS = 80, 110, 150
_LINE_CHARS = 400


class Unfinished(Struct):
    """One task's line."""

    memory: str  # empty for a wrap-up's note, and for a chore
    time: float
    asked: str
    facts: list[str] = []
    sources: list[str] = []
    machine: str = ""  # on which it was left, if that is another
    origin: str = ""  # the host in which it was left, if that is known

    @property
    def title(self) -> str:
        return f"unfinished: {self.asked or ' '.join(self.facts)}"

    def __str__(self) -> str:
        head = f"[{self.memory}] " if self.memory else ""
        asked = f" Asked: {one_line(self.asked, _ASKED_CHARS)} →" if self.asked else ""
        day = datetime.fromtimestamp(self.time).date()
        where = f" On {self.machine}." if self.machine else ""
        return one_line(f"{head}{day}{where}{asked} {' | '.join(self.facts)}", _LINE_CHARS)


def unfinished_in(primer: Primer, last_commit: float, session: str) -> list[Unfinished]:
    """Newest first, after what `wrapup` was told. `session` is the one that is starting."""
    asked = {one.memory: one.asked for one in reversed(primer.steps) if one.memory and one.asked}
    asked |= {one.memory: one.asked for one in primer.work if one.memory}  # as it was edited
    lines: dict[str, Unfinished] = {}

    def add(step: PrimerStep, fact: str, sources: list[str]) -> None:
        new = Unfinished(step.memory or "", step.time, asked.get(step.memory or "", ""))
        line = lines.setdefault(step.memory or step.source, new)
        line.time = max(line.time, step.time)
        line.origin = step.origin
        line.facts.append(fact)
        line.sources += [step.source, *sources]
        line.sources += [one.source for one in primer.steps if one.memory == line.memory]

    for step, failure in primer.failures(last_commit)[:1]:
        add(step, one_line(failure, _FAILURE_CHARS), [])
    if (last := primer.last_word) and last.blockers:
        add(last, _listed("Blocked", last.blockers), [])
    if (tasks := primer.open_tasks) and (owner := _owner_of_tasks(primer)):
        add(owner, _listed("Next", tasks), primer.task_turns)
    elif last and last.memory and firm(last.next):  # after a chore it is only "push" and the like
        add(last, _listed("Next", firm(last.next)), [])
    elif last and last.session != session and _was_left(last, primer, last_commit):
        add(last, _how_left(last), [])
    newest = sorted(lines.values(), key=lambda line: line.time, reverse=True)
    return [*_noted(primer), *newest][:_MOST_LINES]


def _noted(primer: Primer) -> list[Unfinished]:
    if not (note := primer.note):
        return []
    facts = [f"Next: {note.next}"] if note.next else []
    facts += [_listed("Blocked", note.blockers)] if note.blockers else []
    origin = next((step.origin for step in primer.steps if step.session == note.session), "")
    return [Unfinished("", note.time, "", facts, [note.name], origin=origin)]


def _owner_of_tasks(primer: Primer) -> PrimerStep | None:
    """The last turn that worded one, or else the last of their session."""
    own = [step for step in primer.steps if step.session == primer.tasks_session]
    wording = [step for step in own if step.source in primer.task_turns]
    return next(reversed(wording or own), None)


def _was_left(step: PrimerStep, primer: Primer, last_commit: float) -> bool:
    """Not if its session went on, or its work has been committed."""
    later = [one for one in primer.steps if one.time > step.time]
    went_on = any(one.session == step.session or one.committed for one in later)
    return bool(step.stopped) and not went_on and not step.is_before(last_commit)


def _how_left(step: PrimerStep) -> str:
    if step.stopped == "planned":
        return "The plan was approved, and not carried out."
    said = f', at "{step.last_remark}"' if step.last_remark else ""
    edited = f" ({_listed('edited', step.edited)})" if step.edited else ""
    return f"Not finished{said}{edited}"


def _listed(label: str, entries: list[str]) -> str:
    shown = "; ".join(one_line(entry, _ENTRY_CHARS) for entry in entries[:_MOST_NAMED])
    more = len(entries) - _MOST_NAMED
    return f"{label}: {shown}" + (f"; and {more} more" if more > 0 else "")
