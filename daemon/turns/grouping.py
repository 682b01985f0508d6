"""Which notes and segments of a session make up which turn. Pure.

The answer depends only on which there are, and never on the order in which they came.
"""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.daemon.hosts.segment import Segment
from claude_hooks.daemon.turns.record import HookNote


class Group(Struct):
    notes: list[HookNote] = []
    segments: list[Segment] = []


def agent_key(agent: str) -> str:
    return f"agent-{agent}"


def key_of(segment: Segment) -> str:
    return agent_key(segment.agent) if segment.agent else segment.id


def grouped(notes: Iterable[HookNote], segments: Iterable[Segment]) -> dict[str, Group]:
    """By each turn's key."""
    by_key = _longest(segments)
    own = sorted((one for one in by_key.values() if not one.agent), key=lambda one: one.start)
    placed = [_placed(note, by_key, own) for note in _distinct(notes)]
    launchers = {call: key for key, one in by_key.items() for call in one.background_calls}

    keys: dict[HookNote, str] = {}
    keys_by_id = {
        note.prompt_id: note.segment
        for note in placed
        if note.kind == "prompt" and note.prompt_id and note.segment
    }
    latest = ""
    for note in placed:
        if note.agent:
            keys[note] = agent_key(note.agent)
        elif note.segment or note.prompt_id:
            keys[note] = note.segment or keys_by_id.get(note.prompt_id, note.prompt_id)
        else:  # with neither an id nor a transcript, an ending is that of the last prompt
            keys[note] = latest if latest and note.kind != "prompt" else str(note.time)
        if note.kind == "prompt":
            latest = keys[note]

    # A report of background work belongs to the turn that began that work.
    reports = {keys[note]: note.launched_by for note in placed if note.launched_by}
    reports |= {key: one.launched_by for key, one in by_key.items() if one.launched_by}

    firsts: dict[str, str] = {}

    def first(key: str) -> str:
        """A report can begin more work, which reports in its turn."""
        chain = {key}
        while key not in firsts and (earlier := launchers.get(reports.get(key, ""))):
            if earlier in chain:
                break
            chain.add(key := earlier)
        firsts.update(dict.fromkeys(chain, firsts.get(key, key)))
        return firsts[key]

    groups: dict[str, Group] = defaultdict(Group)
    for key, segment in sorted(by_key.items(), key=lambda item: item[1].start):
        groups[first(key)].segments.append(segment)
    for note in placed:
        held = by_key.get(keys[note])
        is_held = held is not None and _holds(held, note)
        groups[first(keys[note])].notes.append(replace(note, utterance=None) if is_held else note)
    return groups


def _longest(segments: Iterable[Segment]) -> dict[str, Segment]:
    """Of the readings of each. One that starts elsewhere is from a file that was rewritten."""
    kept: dict[str, Segment] = {}
    for segment in segments:
        known = kept.get(key_of(segment))
        if known is None or segment.start != known.start or segment.end > known.end:
            kept[key_of(segment)] = segment
    return kept


def _distinct(notes: Iterable[HookNote]) -> list[HookNote]:
    """Oldest first. An event that was both handled and spooled comes twice."""
    kept: dict[object, HookNote] = {}
    for note in sorted(notes, key=lambda one: (one.time, one.kind != "prompt", one.digest)):
        identity = note.kind, note.agent, note.prompt_id or note.size, note.digest
        known = kept.setdefault(identity, note)
        if note.segment and not known.segment:
            kept[identity] = replace(known, segment=note.segment)
    return list(kept.values())


def _placed(note: HookNote, by_key: dict[str, Segment], in_order: list[Segment]) -> HookNote:
    if note.segment or note.agent:
        return note
    if note.prompt_id in by_key:
        return replace(note, segment=note.prompt_id)
    for segment in in_order:
        lacks_id = not (note.prompt_id and segment.has_prompt_id)
        was_current = segment.start < note.size <= segment.end
        if note.kind != "prompt":
            belongs = was_current and (lacks_id or _holds_reply(segment, note))
        elif was_current and _holds_prompt(segment, note, first=1):
            belongs = True  # it was typed while that turn ran, and has an id of its own
        else:
            belongs = lacks_id and _came_before_work(note, segment) and _holds_prompt(segment, note)
        if belongs:
            return replace(note, segment=segment.id)
    return note


def _came_before_work(note: HookNote, segment: Segment) -> bool:
    """Else it is a later prompt in the same words."""
    return note.size <= (segment.work_start or segment.end)


def _holds(segment: Segment, note: HookNote) -> bool:
    if note.kind != "prompt":
        return _holds_reply(segment, note)
    is_its_opening = note.size <= segment.start and note.prompt_id == segment.id
    has_prompt = bool(segment.prompt_digests)
    return _holds_prompt(segment, note) or (is_its_opening and has_prompt)


def _holds_prompt(segment: Segment, note: HookNote, first: int = 0) -> bool:
    prompts = [
        _flat(utterance.text) for utterance in segment.utterances if utterance.role == "prompt"
    ]
    same_text = note.utterance is not None and _flat(note.utterance.text) in prompts[first:]
    return same_text or note.digest in segment.prompt_digests[first:]


def _holds_reply(segment: Segment, note: HookNote) -> bool:
    """A Stop's reply can be only a part of the transcript's."""
    if note.utterance is None:
        return False
    reply = f" {_flat(note.utterance.text)} "
    said = (f" {_flat(one.text)} " for one in segment.utterances if one.role in ("reply", "remark"))
    return any(whole.startswith(reply) or whole.endswith(reply) for whole in said)


def _flat(text: str) -> str:
    return " ".join(text.split())
