"""The state machine that makes every turn's record: turns and events in, actions out. Pure.

Live, spooled, recovered and imported turns differ only in which events they bring. Events may be
late, repeated or out of order, and lead to the same turns.
"""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.daemon.hosts.segment import Author, Segment, Utterance
from claude_hooks.daemon.turns.grouping import Group, grouped
from claude_hooks.daemon.turns.record import HookNote, Reason, Turn
from claude_hooks.daemon.turns.rewinds import mark_rewound


class LeftOut(Struct, frozen=True):
    key: str
    reason: Reason


class Edited(Struct, frozen=True):
    """The user has rewritten the turn's memory."""

    key: str
    text: str
    prompt: str
    result: str


Event = HookNote | Segment | LeftOut | Edited


class Save(Struct, frozen=True):
    turn: Turn
    before: Turn | None


class Remove(Struct, frozen=True):
    """It has turned out to be a part of another turn."""

    turn: Turn


Action = Save | Remove
Turns = Mapping[str, Turn]


def advance(session: str, turns: Turns, events: Sequence[Event]) -> tuple[Turns, list[Action]]:
    """`turns` are the session's, by key: its latest, and any that the events name."""
    notes = [note for turn in turns.values() for note in turn.notes]
    notes += [event for event in events if isinstance(event, HookNote)]
    segments = [segment for turn in turns.values() for segment in turn.segments]
    segments += [event for event in events if isinstance(event, Segment)]

    after = {
        key: _turn_of(session, key, group, turns) for key, group in grouped(notes, segments).items()
    }
    after |= {key: replace(turn) for key, turn in turns.items() if turn.frozen}
    for event in events:
        if isinstance(event, LeftOut) and event.key in after:
            _leave_out(after[event.key], event.reason)
        elif isinstance(event, Edited) and event.key in after:
            after[event.key] = _edited(after[event.key], event)
    _close_overtaken(after.values())
    mark_rewound(after.values())
    for turn in after.values():
        if turn.branch_state == "taken up again" and turn.left_out == "rewound":
            turn.left_out = ""
    _spread_to_subagents(after)

    actions: list[Action] = [Remove(turn) for key, turn in turns.items() if key not in after]
    for key, turn in after.items():
        if turn.left_out not in ("", "rewound"):
            after[key] = turn = without_text(turn)
        if turn != (before := turns.get(key)):
            if before is None or turn.content() != before.content():
                turn.settled = None
            actions.append(Save(turn, before))
    return after, actions


def without_text(turn: Turn) -> Turn:
    """All that stays is what tells its later events from another turn's."""
    segments = [
        Segment(
            id=one.id,
            has_prompt_id=one.has_prompt_id,
            agent=one.agent,
            start=one.start,
            work_start=one.work_start,
            end=one.end,
            time=one.time,
            machine=one.machine,
            launched_by=one.launched_by,
            parent=one.parent,
            last_line=one.last_line,
            prompt_digests=one.prompt_digests,
            background_calls=one.background_calls,
        )
        for one in turn.segments
    ]
    notes = [replace(note, utterance=None, cwd="") for note in turn.notes]
    places = dict.fromkeys(("transcript", "start_folder", "project", "folder"), "")
    return replace(turn, notes=notes, segments=segments, open=False, edited_text="", **places)


def launcher_key(turn: Turn) -> str:
    """Of a subagent's turn. Its own transcript knows best, since a later turn may have begun."""
    ids = [one.id for one in turn.segments if one.has_prompt_id]
    ids += [note.prompt_id for note in turn.notes]
    return ids[0] if turn.agent and ids else ""


def _turn_of(session: str, key: str, group: Group, earlier: Turns) -> Turn:
    turn = replace(
        earlier.get(key) or Turn(session=session, key=key),
        notes=group.notes,
        segments=group.segments,
    )
    has_ended = any(note.kind != "prompt" for note in group.notes)
    turn.open = not has_ended and not any(one.finished for one in group.segments)
    # A part that was left out while it stood alone takes the whole turn with it.
    for part in {one.id for one in group.segments} | {one.prompt_id for one in group.notes}:
        if part in earlier and not turn.agent and earlier[part].left_out not in ("", "rewound"):
            _leave_out(turn, earlier[part].left_out)
    return turn


def _leave_out(turn: Turn, reason: Reason) -> None:
    weakest_first = ("", "rewound", "forgotten", "opted out")
    turn.left_out = max(turn.left_out, reason, key=weakest_first.index)


def _is_later(turn: Turn, other: Turn) -> bool:
    if turn.segments and other.segments:
        return turn.segments[0].start > other.segments[0].start
    return turn.time > other.time


def _close_overtaken(turns: Iterable[Turn]) -> None:
    own = [turn for turn in turns if not turn.agent]
    for turn in own:
        turn.open = turn.open and not any(_is_later(other, turn) for other in own)


def _spread_to_subagents(turns: Turns) -> None:
    """What a subagent read reaches its launcher's reply, and its task holds its launcher's."""
    owners = {one.id: turn for turn in turns.values() if not turn.agent for one in turn.segments}
    pairs = [
        (turn, launcher)
        for turn in turns.values()
        if (launcher := owners.get(launcher_key(turn)) or turns.get(launcher_key(turn)))
    ]
    for subagent, launcher in pairs:
        if subagent.left_out == "opted out":
            _leave_out(launcher, "opted out")
    for subagent, launcher in pairs:
        if launcher.left_out in ("opted out", "rewound"):
            _leave_out(subagent, launcher.left_out)
        elif subagent.left_out == "rewound" and not launcher.left_out:
            subagent.left_out = ""


def _edited(turn: Turn, edit: Edited) -> Turn:
    """Of its work, only what the new text still names stays, so no old value can show through."""
    author: Author = next(
        (utterance.author for utterance in turn.utterances if utterance.role == "prompt"), "typed"
    )
    utterances = [
        Utterance("prompt", author, edit.prompt),
        Utterance("reply", "typed", edit.result),
    ]
    utterances += [one for one in turn.utterances if one.role == "error" and one.text in edit.text]
    bare = without_text(turn).segments or [Segment(id=turn.key, agent=turn.agent, time=turn.time)]
    failing = turn.failing.items()
    bare[0] = replace(
        bare[0],
        cwd=turn.cwd,
        branch=turn.branch,
        unattended=turn.unattended,
        host=turn.host,
        utterances=[utterance for utterance in utterances if utterance.text],
        edited=turn.edited,
        read=turn.read,
        commands=[command for command in turn.commands if command in edit.text],
        failing={name: said for name, said in failing if name in edit.text and said in edit.text},
    )
    notes = [replace(note, utterance=None) for note in turn.notes]
    return replace(
        turn, notes=notes, segments=bare, frozen=True, open=False, preamble=0, edited_text=edit.text
    )
