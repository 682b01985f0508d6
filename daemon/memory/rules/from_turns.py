"""Making rules of a turn's words, in the background, and taking them back."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from claude_hooks.daemon.core.breaker import UnavailableError, cause_of
from claude_hooks.daemon.core.framing import one_line
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.classifiers.classifier import Classifier, likeliest
from claude_hooks.daemon.memory.classifiers.kinds import RULE, SUGGESTION, is_rule_or_suggestion
from claude_hooks.daemon.memory.classifiers.weights import Weights
from claude_hooks.daemon.memory.rules import comparison, detection, echoes
from claude_hooks.daemon.memory.rules.comparison import Relation
from claude_hooks.daemon.memory.rules.detection import Statement
from claude_hooks.daemon.memory.rules.injection import Reminders
from claude_hooks.daemon.memory.rules.instruction_files import WRITTEN_DOWN
from claude_hooks.daemon.memory.rules.notices import Notice
from claude_hooks.daemon.memory.rules.store import Rules
from claude_hooks.daemon.memory.rules.upgrade import PARTED
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.pieces import rule_sources
from claude_hooks.daemon.memory.text.presentation import keys_of
from claude_hooks.daemon.memory.text.sentences import sentences_of
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.daemon.turns.recorder import Recorder
from claude_hooks.daemon.turns.signals import TurnBegan
from claude_hooks.daemon.workspace.projects import GLOBAL
from claude_hooks.providers.memory import anchors
from claude_hooks.providers.memory.records import Filter, Memory, Revision
from claude_hooks.providers.memory.tombstones import source_mark
from claude_hooks.providers.memory.writer import DuplicateError, Writer

JUDGE_JOB = "rules"

_BATCH = 20
_RETRY_SECONDS = 60
_CONTEXT_CHARS = 120
_LONGEST_REPLY, _LONGEST_CONFIRMATION = 400, 60
_FAILURE_PROBLEM = "rules-unread"
_QUOTING, _ARROW = 'Claude said "', " → "
_SET_WAITING = "UPDATE turns_to_judge SET awaits_model = 1"


async def take_from(runtime: Runtime, turns: list[Turn], *, imported: bool) -> None:
    """For every turn that settles, be it a chore, and again when it has grown. Oldest first."""
    if sources := [turn.source for turn in turns if not turn.agent]:
        query = "REPLACE INTO turns_to_judge SELECT value, ?, 0, 0 FROM json_each(?)"
        await runtime.database.query(query, imported, json.dumps(sources))
        await runtime.jobs.add(JUDGE_JOB, None, key="")


async def take_early(runtime: Runtime, signal: TurnBegan) -> None:
    """A plain rule shows in the prompt alone, and can then be told of when its turn ends."""
    if signal.turn.own_words:
        await take_from(runtime, [signal.turn], imported=False)


async def resume(runtime: Runtime) -> None:
    """Also when the model that was missing may have come, or a fault may have passed."""
    if await runtime.database.query("SELECT 1 FROM turns_to_judge LIMIT 1"):
        await runtime.database.query("UPDATE turns_to_judge SET failed = 0 WHERE failed")
        await runtime.jobs.add(JUDGE_JOB, None, key="")


async def withdraw(runtime: Runtime, turn: Turn) -> None:
    """For a turn that was rewound or is left out."""
    memories, sources = runtime.service(Memories), rule_sources(turn.source)
    is_private = turn.left_out not in ("", "rewound")

    def is_its(version: Memory | Revision) -> bool:
        return version.source in sources or (is_private and _quotes(version, turn.source))

    holders = await echoes.holders_of(runtime, sources)
    if is_private:
        holders += await quoting(runtime, [turn.source])
    else:
        holders = [one for one in holders if not _is_kept(one, one)]
    for rule in holders:
        await runtime.service(Rules).take_back(rule, is_its)
    if holders and is_private:
        await memories.store.writer.scrub()


async def quoting(runtime: Runtime, turns: list[str]) -> list[Memory]:
    """The rules and suggestions that quote Claude's answer in one of these turns."""
    names = list(map(anchors.derived_from, turns))
    found = await runtime.service(Memories).store.anchored(names, None)
    return list(filter(is_rule_or_suggestion, found))


async def follow_edit(runtime: Runtime, turn: str, answer: str) -> None:
    """The user has rewritten what Claude said in it."""

    def text_of(version: Memory | Revision) -> str:
        own_words = version.text.partition(f'"{_ARROW}')[2]
        is_due = _quotes(version, turn) and version.text.startswith(_QUOTING) and own_words
        return _with_answer(answer, own_words) if is_due else version.text

    def requoted(rule: Memory) -> Memory:
        history = [replace(old, text=text_of(old)) for old in rule.history]
        return replace(rule, text=text_of(rule), history=history)

    for rule in await quoting(runtime, [turn]):
        with suppress(DuplicateError):  # another rule says just that already
            await runtime.service(Memories).change(rule.id, requoted)
        await runtime.seen.drop(keys_of(rule.id))


async def judge_waiting(runtime: Runtime, _: None) -> None:
    """They wait in a table, not as jobs, so that thousands can wait for the model at no cost."""
    query = """SELECT source, imported, awaits_model FROM turns_to_judge WHERE NOT failed
        ORDER BY awaits_model, rowid LIMIT ?"""
    waiting = await runtime.database.query(query, _BATCH)
    for source, imported, awaits_model in waiting:
        await runtime.jobs.give_way()
        try:
            try:
                await _judge(runtime, source, bool(imported), has_model=True)
            except UnavailableError:
                if awaits_model:
                    await runtime.jobs.add(JUDGE_JOB, None, key="model", delay=_RETRY_SECONDS)
                    return
                await _judge(runtime, source, bool(imported), has_model=False)
        except Exception as error:  # a boundary: the turns behind it are still judged
            await _set_aside(runtime, source, error)
    if waiting:
        await runtime.jobs.add(JUDGE_JOB, None, key="")
    elif not await runtime.database.query("SELECT 1 FROM turns_to_judge WHERE failed LIMIT 1"):
        runtime.problems.clear(_FAILURE_PROBLEM)


async def _set_aside(runtime: Runtime, source: str, error: Exception) -> None:
    log.error("judging the rules of %s failed", source, exc_info=error)
    await runtime.database.query("UPDATE turns_to_judge SET failed = 1 WHERE source = ?", source)
    runtime.problems.report(
        _FAILURE_PROBLEM,
        f"A turn could not be read for rules ({cause_of(error)}), and is tried again at each start",
        "if a rule is missing from `claude-hooks rules`, run `claude-hooks rules add TEXT`",
    )


async def _judge(runtime: Runtime, source: str, imported: bool, *, has_model: bool) -> None:
    """The model runs outside the recorder's lock. A turn that changed meanwhile waits again."""
    recorder, statements = runtime.service(Recorder), []
    async with recorder.lock:
        turn = await recorder.log.get(source)
    # An edited turn no longer says which of its words the user typed.
    is_readable = turn is not None and not turn.left_out and not turn.edited_text
    confirms = turn is not None and is_readable and await _is_a_confirmation(runtime, turn)
    if turn and is_readable and not confirms:
        statements = await _statements_in(runtime, turn, has_model)
    async with recorder.lock:
        if await recorder.log.get(source) != turn:
            return
        if turn and confirms:
            await _confirm(runtime, turn, Notice(turn.session, imported))
        elif turn and is_readable:
            await _apply(runtime, turn, statements, Notice(turn.session, imported))
        done = "DELETE FROM turns_to_judge" if has_model else _SET_WAITING
        await runtime.database.query(f"{done} WHERE source = ?", source)


async def _statements_in(runtime: Runtime, turn: Turn, has_model: bool) -> list[Statement]:
    sentences = detection.own_sentences(turn)
    if has_model:
        found = await detection.statements_in(runtime, sentences, turn)
    else:
        found = detection.plainest_in(runtime, sentences, turn)
    by_sentence = {one.sentence: one for one in found}
    if len(turn.own_words) <= _LONGEST_REPLY:
        for sentence in await _changes_of_rule(runtime, turn, sentences):
            statement = by_sentence.get(sentence, Statement(sentence))
            by_sentence[sentence] = replace(statement, is_sure=True)
        for sentence in await _insistences(runtime, turn, sentences):
            statement = by_sentence.get(sentence, Statement(sentence))
            by_sentence[sentence] = replace(statement, may_confirm=True)
    return [by_sentence[one] for one in sentences if one in by_sentence]


async def _changes_of_rule(runtime: Runtime, turn: Turn, sentences: list[str]) -> list[str]:
    """As "we switched to pnpm", which is a rule only because it goes against one.

    A workaround gives itself away by its reason, which may be in the sentence before.
    """
    changes = []
    for sentence in await _bearing_on(runtime, turn, sentences, RULE, "change", ["replaces"]):
        at = sentences.index(sentence)
        if await runtime.service(Classifier).finds(
            "change", [" ".join(sentences[max(at - 1, 0) : at + 1])]
        ):
            changes.append(sentence)
    return changes


async def _insistences(runtime: Runtime, turn: Turn, sentences: list[str]) -> list[str]:
    """As "I told you, tabs", which counts only because it repeats a suggestion."""
    repeating: list[Relation] = ["repeats", "may repeat"]
    return await _bearing_on(runtime, turn, sentences, SUGGESTION, "insisting", repeating)


async def _bearing_on(
    runtime: Runtime, turn: Turn, sentences: list[str], kind: str, head: str, ways: list[Relation]
) -> list[str]:
    """The sentence that the head finds, if it bears in one of these ways on one of that kind."""
    memories = runtime.service(Memories)
    chosen = likeliest(runtime.service(Weights).head(head), sentences, 1)
    key = (await memories.project_named(turn.project)).key
    found = await memories.store.newest(Filter((key,), (kind,)))
    texts = [one.text for one in found if not one.author]
    if not (texts and chosen and await runtime.service(Classifier).finds(head, chosen)):
        return []
    return chosen if set(ways) & set(await comparison.relations(runtime, chosen[0], texts)) else []


async def _is_a_confirmation(runtime: Runtime, turn: Turn) -> bool:
    """As "yes, remember that", after a turn that made a rule or a suggestion, or once had."""
    if len(turn.own_words) > _LONGEST_CONFIRMATION or not turn.own_words:
        return False
    if not (sources := await _sources_before(runtime, turn)):
        return False
    was_dropped = any(source_mark(one) in runtime.service(Memories).tombstones for one in sources)
    if not (was_dropped or await echoes.holders_of(runtime, sources)):
        return False
    return await runtime.service(Classifier).finds("confirming", [turn.own_words])


async def _confirm(runtime: Runtime, turn: Turn, notice: Notice) -> None:
    """Of several suggestions, nothing says which is meant, so the last one is."""
    sources = await _sources_before(runtime, turn)
    holders = await echoes.holders_of(runtime, sources)
    if holders and all(one.kind == SUGGESTION for one in holders):
        rule = await runtime.service(Rules).accept(
            max(holders, key=lambda one: one.source or ""), notice
        )
        if not notice.imported:
            await runtime.service(Reminders).note_said(turn.session, rule)


async def _sources_before(runtime: Runtime, turn: Turn) -> list[str]:
    before = await runtime.service(Recorder).log.before(turn)
    return rule_sources(before.source) if before else []


async def _apply(runtime: Runtime, turn: Turn, statements: list[Statement], notice: Notice) -> None:
    memories, rules = runtime.service(Memories), runtime.service(Rules)
    project = (await memories.project_named(turn.project)).key
    sources = rule_sources(turn.source)
    made = await _revised(runtime, turn, project)
    barred = [
        one
        for one in sources
        if source_mark(one) in memories.tombstones or echoes.ended_mark(one) in memories.tombstones
    ]
    free = [one for one in sources[:-1] if one not in (*made, *barred)]
    for statement in statements:
        new = await _memory_of(runtime, turn, statement, project)
        if holder := next((h for h, v in made.values() if statement.sentence in v.text), None):
            if statement.written_as:
                await memories.change(holder.id, partial(_written_down, statement.written_as))
            if holder.kind == SUGGESTION and statement.is_sure:
                await rules.accept(holder, notice)
            continue
        if echoes.ended_mark(turn.source, new.text) in memories.tombstones:
            continue
        # What was dropped comes back only when the user says it again, and plainly.
        is_said_anew = turn.was_seen_by_a_hook and statement.is_sure and not barred
        if free and (is_said_anew or not memories.is_forgotten(new, new.project)):
            new.source = free.pop(0)
            rule = await rules.lay_down(new, notice, may_confirm=statement.may_confirm)
            if rule.kind == RULE and not notice.imported:
                await runtime.service(Reminders).note_said(turn.session, rule)
    if statements or barred:
        await echoes.mark_tasks(runtime, [turn.source])


async def _revised(
    runtime: Runtime, turn: Turn, project: str
) -> dict[str, tuple[Memory, Memory | Revision]]:
    """What it has made before, by source: the holder, and its own version in that.

    As it grew, its words may have proved not to be the user's, or its work may have moved.
    """
    memories, sources = runtime.service(Memories), rule_sources(turn.source)
    own_words = f"{turn.own_words}\n{turn.own_answers}"

    def is_unsaid(holder: Memory, version: Memory | Revision) -> bool:
        # What it leans on may stand before an arrow, but the user may have typed one too.
        wordings = [version.text, *version.text.split(_ARROW)[1:]]
        said = any(one in own_words for text in wordings for one in sentences_of(text))
        return version.source in sources and not (said or turn.frozen or _is_kept(holder, version))

    made: dict[str, tuple[Memory, Memory | Revision]] = {}
    for holder in await echoes.holders_of(runtime, sources):
        if any(is_unsaid(holder, one) for one in holder.versions()):
            await runtime.service(Rules).take_back(holder, partial(is_unsaid, holder))
        elif holder.source in sources and holder.project not in (project, GLOBAL):
            await memories.store.write(partial(_move, holder, project))
        for version in holder.versions():
            if version.source in sources and not is_unsaid(holder, version):
                made[version.source] = holder, version
    return made


def _is_kept(holder: Memory, version: Memory | Revision) -> bool:
    """Only the user ends a rule that they have pinned, or have had since release 0.2.0."""
    is_old = PARTED in version.metadata or (version.source or "").endswith(f"/{GLOBAL}")
    return holder.pinned or is_old


async def _memory_of(runtime: Runtime, turn: Turn, statement: Statement, project: str) -> Memory:
    memory = Memory(
        text=statement.sentence,
        kind=RULE if statement.is_sure else SUGGESTION,
        project=GLOBAL if statement.is_for_every_project else project,
        time=datetime.fromtimestamp(turn.time, UTC),
        session=turn.session,
    )
    if statement.written_as:
        memory = _written_down(statement.written_as, memory)
    if not statement.leans:
        return memory
    # It is given alone later, so it takes along what it leans on.
    sentences = detection.own_sentences(turn)
    questions = turn.texts("question") if statement.sentence in turn.own_answers else []
    if questions:
        memory.text = f"{one_line(questions[-1], _CONTEXT_CHARS)} → {memory.text}"
    elif at := sentences.index(statement.sentence):
        memory.text = f"{one_line(sentences[at - 1], 2 * _CONTEXT_CHARS)} {memory.text}"
    elif len(sentences) > 1:
        memory.text = f"{memory.text} {one_line(sentences[1], 2 * _CONTEXT_CHARS)}"
    elif (before := await runtime.service(Recorder).log.before(turn)) and before.outcome:
        memory.text = _with_answer(before.outcome, memory.text)
        memory.metadata[anchors.DERIVED_FROM] = [before.source]
    return memory


def _with_answer(answer: str, own_words: str) -> str:
    if not (sentences := sentences_of(answer)):
        return own_words
    return f'{_QUOTING}{one_line(sentences[0], _CONTEXT_CHARS)}"{_ARROW}{own_words}'


def _quotes(version: Memory | Revision, turn: str) -> bool:
    return turn in version.metadata.get(anchors.DERIVED_FROM, ())


def _written_down(line: str, rule: Memory) -> Memory:
    return replace(
        rule, metadata=rule.metadata | {WRITTEN_DOWN: one_line(line, 2 * _CONTEXT_CHARS)}
    )


def _move(rule: Memory, project: str, writer: Writer) -> None:
    writer.adopt(replace(rule, project=project), None)
