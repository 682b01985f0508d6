"""The one rule for whether a turn may be kept, however it arrived. Blocks."""

from collections.abc import Sequence

from msgspec import Struct

from claude_hooks.client.common import optout
from claude_hooks.client.common.session_facts import UNNOTED_OPT_OUT
from claude_hooks.daemon.hosts.claude.lines import stop_hooks_in
from claude_hooks.daemon.hosts.line_files import lines_from
from claude_hooks.daemon.hosts.segment import Reach
from claude_hooks.daemon.turns.facts import SessionFacts
from claude_hooks.daemon.turns.reach import Looks
from claude_hooks.daemon.turns.record import Reason, Turn
from claude_hooks.daemon.turns.rewinds import edits_stand
from claude_hooks.providers.memory.tombstones import Tombstones, origin_mark, source_mark


class Policy(Struct, frozen=True):
    """The user's settings."""

    capture: bool
    capture_unattended: bool
    marker: str

    def wants(self, *, attended: bool) -> bool:
        return self.capture and (attended or self.capture_unattended)


def verdict(
    turn: Turn,
    reaches: Sequence[Reach],
    policy: Policy,
    facts: SessionFacts,
    tombstones: Tombstones,
    *,
    ran_our_hooks: bool,
    is_pinned: bool,
) -> Reason:
    """Empty if it is admitted. `reaches` are those of its segments, before anything is cut."""
    if any(facts.is_opted_out(turn.session, one) for one in prompt_ids(turn)):
        return "opted out"
    if turn.unattended and not policy.capture_unattended:
        return "opted out"
    if not turn.was_seen_by_a_hook:
        # Before facts were kept, the only trace of an opt-out was that a turn had no record.
        unknowable = ran_our_hooks and facts.captured_since < turn.time < facts.opt_outs_since
        if unknowable or facts.is_opted_out(turn.session):
            return "opted out"
    if any(UNNOTED_OPT_OUT in notice for reach in reaches for notice in reach.hook_notices):
        return "opted out"

    looks = [Looks(reach, policy.marker) for reach in reaches]
    folders = {turn.start_folder, *(note.cwd for note in turn.notes)} - {""}
    for folder in folders.union(*(one.folders for one in looks)):
        if not optout.allows(optout.kept_in(folder.replace("\0", ""), policy.marker), "memory"):
            return "opted out"

    marks = [source_mark(turn.source), origin_mark(turn.key)]
    if not turn.was_seen_by_a_hook:  # a session that is forgotten while it runs can go on
        marks.append(origin_mark(turn.session))
    # A turn that asks to forget something repeats it.
    if any(mark in tombstones for mark in marks) or any(one.forgets for one in looks):
        return "forgotten"

    is_vouched_for = is_pinned or turn.edited_text
    if turn.branch_state == "rewound" and not is_vouched_for and not edits_stand(turn):
        return "rewound"
    return ""


def prompt_ids(turn: Turn) -> set[str]:
    """A subagent's are its launcher's."""
    ids = {segment.id for segment in turn.segments} | {note.prompt_id for note in turn.notes}
    return ids - {""}


def shows_our_hooks(transcript: str) -> bool:
    """Whether our Stop hook has run in that session."""
    from claude_hooks.client.setup import entries  # too slow for every start

    commands = stop_hooks_in(lines_from(transcript, 0))
    return any(entries.runs_shim(one) or one == entries.LABEL for one in commands)
