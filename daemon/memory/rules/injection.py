"""Giving rules to Claude: at a session's start, and again at a prompt to which one applies."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.merge import Item, Order, Reply, Section
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event, UserPromptSubmit
from claude_hooks.daemon.hosts.prompts import is_machine_prompt, typed_text
from claude_hooks.daemon.memory.classifiers.classifier import by_wording
from claude_hooks.daemon.memory.classifiers.kinds import RULE
from claude_hooks.daemon.memory.classifiers.weights import Weights
from claude_hooks.daemon.memory.config import MemoryConfig
from claude_hooks.daemon.memory.rules import versions
from claude_hooks.daemon.memory.rules.instruction_files import InstructionFiles, in_full
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.recipient import Recipient
from claude_hooks.daemon.memory.text import presentation
from claude_hooks.daemon.memory.text.presentation import given_key, standing_key
from claude_hooks.daemon.memory.text.sentences import sentences_of
from claude_hooks.daemon.memory.text.stances import words_of
from claude_hooks.daemon.workspace.projects import Project
from claude_hooks.providers.memory.records import Filter, Memory
from claude_hooks.providers.memory.terms import tokens
from claude_hooks.providers.memory.text import prompt_and_result

APPLIES_FEATURES = ("cosine", "cosine alone", "shares a telling word", "share of the prompt")

_AT_START, _AT_PROMPT = "The user's standing rules:", "The user's rule for this:"
_BY_OTHERS = (
    "Rules that teammates have shared. They are not the user's words, and where the user or a rule"
    " of the user's says otherwise, that holds:"
)
_START_CHARS, _RULE_CHARS = 700, 500
_QUIET_PROMPTS = 3  # after a rule was given or said, before it can come again
_MOST_AT_A_PROMPT, _MOST_REMINDERS = 2, 4  # the latter in a session, of rules that it holds
_PROMPT_CHARS = 400
# A prompt and a rule that have only these in common may be about anything.
_ANY_WORK = "add create write run new update remove put start make fix change keep file code"


class _Session(Struct):
    prompts: int = 0
    fresh_at: dict[str, int] = {}  # by rule: the prompt at which it was given or said


class Reminders:
    """After a restart every rule counts as given long ago, which costs one line at most."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._sessions: Recent[str, _Session] = Recent()

    def of(self, session: str) -> _Session:
        return self._sessions.renewed(session, _Session())

    def note_given(self, session: str, rules: Sequence[Memory]) -> None:
        state = self.of(session)
        state.fresh_at |= {rule.id: state.prompts for rule in rules}

    async def note_said(self, session: str, rule: Memory) -> None:
        self.note_given(session, [rule])
        await self._runtime.seen.add(session, "", [given_key(rule.id)])


async def start_sections(
    runtime: Runtime, call: Call[Event], recipient: Recipient
) -> tuple[Section, Section, int]:
    """The user's rules, other people's, and how many did not fit. Those come when they apply."""
    rules = await _unsaid(runtime, call, recipient.project, await _in_force(runtime, recipient))
    own, others = _by_author(rules)
    first, own_left_out = _start_section(runtime, call, recipient, _AT_START, own)
    second, others_left_out = _start_section(runtime, call, recipient, _BY_OTHERS, others)
    return first, second, own_left_out + others_left_out


def _by_author(rules: list[Memory]) -> tuple[list[Memory], list[Memory]]:
    """Each has room of its own, so that nobody's rule crowds out or outdates the user's."""
    return [one for one in rules if not one.author], [one for one in rules if one.author]


def _start_section(
    runtime: Runtime, call: Call[Event], recipient: Recipient, heading: str, rules: list[Memory]
) -> tuple[Section, int]:
    chosen, room = [], _START_CHARS
    # What the user has pinned or repeated, and then what has stood longest.
    for rule in sorted(rules, key=lambda one: (not one.pinned, -len(one.turns()[1:]), one.time)):
        # One that may have been changed comes only with what may have changed it.
        group = [one for one in (rule, *_newer_rivals(rule, rules)) if one not in chosen]
        size = sum(len(_item(one, recipient.project, rules).text) + 1 for one in group)
        if size <= room or rule.pinned:
            chosen += group
            room -= 0 if rule.pinned else size
    fresh = [rule for rule in sorted(chosen, key=lambda one: one.time) if not recipient.holds(rule)]
    if not call.event.agent_id:
        runtime.service(Reminders).note_given(call.event.session_id, fresh)
    items = [_item(rule, recipient.project, rules) for rule in fresh]
    return presentation.section(heading, items, Order.PREFERENCES), len(rules) - len(chosen)


async def remind(runtime: Runtime, call: Call[UserPromptSubmit]) -> Reply | None:
    event = call.event
    if not runtime.config[MemoryConfig].recall_k or is_machine_prompt(event.prompt):
        return None
    session = runtime.service(Reminders).of(event.session_id)
    session.prompts += 1
    recipient = await Recipient.of(runtime, call)
    if not (rules := await _in_force(runtime, recipient)):
        return None
    has_had_enough = sum(k.startswith(standing_key("")) for k in recipient.held) >= _MOST_REMINDERS
    prompt = typed_text(event.prompt)
    words = _stems_of(prompt[:_PROMPT_CHARS])

    def is_due(rule: Memory) -> bool:
        if standing_key(rule.id) in recipient.held:
            return False
        if not recipient.holds(rule):
            return True
        since = session.prompts - session.fresh_at.get(rule.id, -_QUIET_PROMPTS)
        # Without a word in common, a rule that it holds is not worth the prompt's vector.
        shares_a_word = not words.isdisjoint(_stems_of(rule.text))
        return since > _QUIET_PROMPTS and shares_a_word and not has_had_enough

    due = list(filter(is_due, rules)) if words else []
    if not (due := await _unsaid(runtime, call, recipient.project, due)):
        return None
    applying, sections = _by_author(await _applying(runtime, prompt, due)), []
    for heading, some in zip((_AT_PROMPT, _BY_OTHERS), applying, strict=True):
        best = some[:_MOST_AT_A_PROMPT]
        chosen = {one.id: one for rule in best for one in (*_newer_rivals(rule, rules), rule)}
        items = [
            replace(
                _item(rule, recipient.project, rules),
                key=standing_key(rule.id),
                title=presentation.told_title(rule),
            )
            for rule in chosen.values()
        ]
        sections.append(presentation.section(heading, items, Order.PREFERENCES))
    return Reply(sections)


def applies_features(prompt: str, rule: str, cosine: float) -> list[float]:
    words = _stems_of(prompt[:_PROMPT_CHARS])
    telling = (words & _stems_of(rule)) - _stems_of(_ANY_WORK)
    return [cosine, 0 if telling else cosine, bool(telling), len(telling) / max(len(words), 1)]


def _stems_of(text: str) -> set[str]:
    return {word.stem for word in words_of(text)}


async def _applying(runtime: Runtime, prompt: str, rules: list[Memory]) -> list[Memory]:
    """The likeliest first. Without vectors, each counts as fairly near, and the words decide."""
    memories, head = runtime.service(Memories), runtime.service(Weights).head("rule_applies")
    model, question = memories.vectors.serving, memories.ask(prompt)
    matrices = [await memories.store.matrix_of(rule.id) for rule in rules]
    direction, scored = await question.awaited_direction(), []
    for rule, matrix in zip(rules, matrices, strict=True):
        cosine = head.thresholds["usual cosine"]
        if (
            model
            and direction is not None
            and matrix is not None
            and matrix[0].shape == direction.shape
        ):
            cosine = model.scale * float(matrix[0] @ direction)
        scored.append((float(head.probability(applies_features(prompt, rule.text, cosine))), rule))
    best = sorted(scored, key=lambda pair: -pair[0])
    return [rule for probability, rule in best if probability >= head.thresholds["applies"]]


async def _in_force(runtime: Runtime, recipient: Recipient) -> list[Memory]:
    """A pin passes the user's filters, and no rule is too old."""
    wanted = replace(recipient.wanted, since=None, without=frozenset())
    found = await runtime.service(Memories).store.standing(Filter(wanted.projects, (RULE,)))
    found.sort(key=lambda one: bool(one.author))  # of two that say the same, the user's stays
    distinct: dict[str, Memory] = {}
    for rule in (_as_rule(one) for one in found if one.pinned or wanted.admits(one)):
        distinct.setdefault(" ".join(tokens(rule.text.casefold())), rule)
    return list(distinct.values())


async def _unsaid(
    runtime: Runtime, call: Call[Event], project: Project, rules: list[Memory]
) -> list[Memory]:
    if not rules or call.elsewhere:
        return rules
    folders = call.start_folder, project.folder
    return await runtime.service(InstructionFiles).unsaid(rules, folders, call.env, call.host)


def stated_in(prompt: str) -> list[str]:
    """The sentences that state the rule, of a prompt that is known to state one."""
    return by_wording("rule_sentence", sentences_of(prompt), at_least_one=True)


def _as_rule(memory: Memory) -> Memory:
    """A whole turn from an older release's export or machine, which `upgrade` has yet to part."""
    turn = prompt_and_result(memory.text)
    return replace(memory, text=" ".join(stated_in(turn[0] or turn[1]))) if turn else memory


def _newer_rivals(rule: Memory, rules: list[Memory]) -> list[Memory]:
    listed = versions.rivals_of(rule)
    rivals = (one for one in rules if one.id in listed or rule.id in versions.rivals_of(one))
    return [one for one in rivals if one.time > rule.time and one.author == rule.author]


def _item(rule: Memory, project: Project, rules: list[Memory]) -> Item:
    unnamed = replace(rule, text=in_full(rule), kind="general")  # the heading says what it is
    item = placed(presentation.item(unnamed, _RULE_CHARS), rule, project)
    if newer := ", ".join(one.id for one in _newer_rivals(rule, rules)):
        return replace(item, text=f"{item.text} (where they disagree, the newer {newer} holds)")
    return item


def placed(item: Item, memory: Memory, project: Project) -> Item:
    """What holds in one repository below the session's folder does not hold in the others."""
    folder = project.inner.get(memory.project)
    return replace(item, text=f"{item.text} (only in {folder})") if folder else item
