"""Labelled hits for `training/recall.py`: of real sessions' prompts, and of written questions."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec.structs import replace

from benchmarks.languages import FITTED, LANGUAGES, rows_of
from benchmarks.sessions.data import Project
from claude_hooks.daemon.memory.capture import revisions
from claude_hooks.daemon.memory.recall import chances
from claude_hooks.daemon.memory.recall.eligibility import objection_to
from claude_hooks.daemon.memory.text.query import (
    MAX_TOKENS,
    clipped,
    for_embedding,
    names_a_subject,
)
from claude_hooks.providers.memory.records import Memory
from training.replaying import memory_of, placed, put, question_of, scratch_store, search_for
from training.turns import records_of
from training.vectors import vectors_of
from training.written import later_stories, lines_by_label, stories, turn_of


@dataclass(frozen=True)
class LabelledHit:
    id: str
    turns: frozenset[int]
    features: dict[str, float]
    is_useful: bool
    is_topic: bool


@dataclass(frozen=True)
class Asked:
    project: Project | None  # None for a written question
    index: int
    hits: list[LabelledHit]


@dataclass(repr=False)  # asyncio.run spells out its result, and this one would take gigabytes
class Cases:
    prompts: dict[str, list[Asked]] = field(default_factory=lambda: defaultdict(list))  # by head
    revisions: list[tuple[dict[str, float], bool, bool]] = field(default_factory=list)


async def gather(projects, heads):
    cases = Cases()
    for project in projects:
        async with scratch_store() as store:
            await _Scene(store, heads, cases, project.name).replay(project)
    async with scratch_store() as store:
        await _written_questions(store, heads, cases)
        await _written_stories(store, heads, cases)
        await _written_revisions(store, heads, cases)
        await _everyday_questions(store, heads, cases)
    return cases


class _Scene:
    """One project of a store."""

    def __init__(self, store, heads, cases, name):
        self._store, self._heads, self._cases, self._name = store, heads, cases, name
        self._turns_of = {}  # by a memory's id
        self._own = defaultdict(set)  # by session

    async def replay(self, project):
        records, tasks, counts = records_of(project), defaultdict(list), Counter()
        index_of = {record.source: index for index, record in records.items()}
        for index, record in records.items():
            label, session = project.turns[index], record.session
            if label.prompt and record.prompts:
                asked = record.prompts[0], session, counts[session]
                await self.ask(*asked, label.useful, label.topic, project, index)
            counts[session] += 1
            if task := placed(record, tasks[session], self._heads):
                tasks[session], turns = task, [index_of[one.source] for one in task]
                overturned = {old for at in turns for old in project.turns[at].overturns}
                await self.add(memory_of(task), turns, overturned, is_real=True)

    async def add(self, memory, turns, overturned=None, *, is_real=False):
        memory, matrix = await put(self._store, replace(memory, project=self._name))
        self._turns_of[memory.id] = frozenset(turns)
        self._own[memory.session].add(memory.id)
        if overturned is None:
            return memory
        question, others = revisions.question_for(memory, matrix), frozenset([memory.id])
        results = await search_for(self._store, question, self._name, others, revisions.COMPARED)
        ends = vectors_of(revisions.ends_of(memory), MAX_TOKENS)
        signs = revisions.signs_of_reversal(ends, self._heads)
        for hit, features in revisions.candidates_in(results, memory, signs):
            label = not self._turns_of[hit.memory.id].isdisjoint(overturned)
            self._cases.revisions.append((features, label, is_real))
        return memory

    async def remove(self, memory):
        await self._store.write(lambda writer: writer.remove(memory.id))

    async def ask(self, prompt, session, turns_before, useful, topic=(), project=None, index=0):
        if turns_before and not names_a_subject(prompt):
            return
        (vector,) = vectors_of([for_embedding(clipped(prompt))], MAX_TOKENS)
        for head, known in (("recall", vector), ("recall-by-words", None)):
            question = question_of(prompt, session, with_vector=known is not None)
            own = frozenset(self._own[session])
            results = await search_for(self._store, question, self._name, own, chances.CANDIDATES)
            situation = chances.Situation(turns_before, chances.intents_of(known, self._heads))
            eligible = [hit for hit in results.hits if not objection_to(hit.memory)]
            hits, rows = [], chances.features_of(results, situation, eligible)
            for hit, row in zip(results.hits, rows, strict=True):
                turns = self._turns_of[hit.memory.id]
                labels = not turns.isdisjoint(useful), not turns.isdisjoint(topic)
                hits.append(LabelledHit(hit.memory.id, turns, row, *labels))
            self._cases.prompts[head].append(Asked(project, index, hits))


def _written(number, prompt, reply, *, edited=(), is_note=False):
    """Each is of a session of its own, and a higher number is later."""
    time = datetime.fromtimestamp(1.7e9 + 3600 * number, UTC)
    if is_note:
        return Memory(text=reply, project="", time=time)
    memory = memory_of([turn_of(prompt, reply, edited=edited, session=f"written-{number}")])
    return replace(memory, time=time, chore=0.05)


async def _written_questions(store, heads, cases):
    """Real prompts seldom ask outright. These do, in each language, with and without an answer."""
    chance, prompts = random.Random(0), lines_by_label("intents.txt")
    for number, language in enumerate([*LANGUAGES, "en"]):
        scene, as_notes = (
            _Scene(store, heads, cases, f"questions-{number}"),
            number == len(LANGUAGES),
        )
        targets = rows_of("hotel/targets", language=language, half="fit")
        turns = chance.sample(targets, 16) + chance.sample(rows_of("hotel/distractors"), 30)
        chance.shuffle(turns)
        for at, turn in enumerate(turns):
            await scene.add(_written(at, turn["prompt"], turn["answer"], is_note=as_notes), [at])
        for asking in dict.fromkeys([language, chance.choice(LANGUAGES)]):
            for row in rows_of("hotel/targets", language=asking, half="fit"):
                answers = [at for at, turn in enumerate(turns) if turn.get("topic") == row["topic"]]
                await scene.ask(row["question"], "", chance.choice([0, 0, 2, 8]), answers)
            for row in rows_of("hotel/off_topic", language=asking, half="fit"):
                await scene.ask(row["question"], "", 0, [])
        for prompt in chance.sample(prompts["resume"], 0 if as_notes else 8):
            await scene.ask(prompt, "", 0, [len(turns) - 1])


async def _written_stories(store, heads, cases):
    """In projects of a few memories, as every project is at first."""
    chance, told, prompts = random.Random(0), stories(), lines_by_label("intents.txt")
    for number, story in enumerate(told):
        others = [one for one in told if one is not story]
        await _buried(_Scene(store, heads, cases, f"buried-{number}"), story, others, chance)
        for size, is_note in ((1, False), (2, True), (5, False)):
            scene = _Scene(store, heads, cases, f"story-{number}-{size}")
            *around, stranger, another = chance.sample(others, size + 1)
            order = chance.sample([story, *around], size)
            edits = chance.random() < 0.6
            for at, one in enumerate(order):
                memory = _written(
                    at, *one.work, edited=[one.file] if edits else [], is_note=is_note
                )
                await scene.add(memory, [at])
            own = [order.index(story)]
            await scene.ask(story.question, "", chance.choice([0, 0, 3]), own)
            await scene.ask(story.work[0], "", chance.choice([0, 0, 3]), own)
            for prompt in (stranger.question, another.work[0], chance.choice(prompts["chore"])):
                await scene.ask(prompt, "", 0, [])
            await scene.ask(chance.choice(prompts["reply"]), "", 0, [])
            later = (
                (story.reversal, story, own),
                (story.addition, story, []),
                (another.work, another, []),
            )
            for said, one, overturned in later:
                memory = _written(size, *said, edited=[one.file] if edits else [])
                await scene.remove(await scene.add(memory, [size], overturned))


async def _written_revisions(store, heads, cases):
    """A later session changes a piece of work, or only adds to it, with other work in between."""
    chance, told = random.Random(0), later_stories()
    for number, story in enumerate(told):
        scene = _Scene(store, heads, cases, f"revision-{number}")
        rest = [one for one in told if one is not story]
        stranger, *others = chance.sample(rest, chance.choice([2, 4, 7]))
        order, edits = chance.sample([story, *others], len(others) + 1), chance.random() < 0.8
        for at, one in enumerate(order):
            await scene.add(_written(at, *one.work, edited=[one.file] if edits else []), [at])
        later = (
            (story.reversal, story, [order.index(story)]),
            (story.addition, story, []),
            (stranger.reversal, stranger, []),  # of work that was never stored
        )
        for said, one, overturned in later:
            memory = _written(len(order), *said, edited=[one.file] if edits else [])
            await scene.remove(await scene.add(memory, [len(order)], overturned))


async def _everyday_questions(store, heads, cases):
    """Questions in ordinary words. A third of the answers are missing, and so are asked in vain."""
    chance = random.Random(0)
    for language in LANGUAGES:
        scene = _Scene(store, heads, cases, f"everyday-{language}")
        turns = chance.sample(rows_of(f"{FITTED}/targets", language=language), 16)
        for at, turn in enumerate(turns):
            await scene.add(_written(at, turn["prompt"], turn["answer"]), [at])
        for asking in LANGUAGES if language == "en" else [language]:
            for row in rows_of(f"{FITTED}/targets", language=asking):
                answers = [at for at, turn in enumerate(turns) if turn["topic"] == row["topic"]]
                await scene.ask(row["question"], "", chance.choice([0, 0, 2, 8]), answers)
            for row in rows_of(f"{FITTED}/off_topic", language=asking):
                await scene.ask(row["question"], "", 0, [])


async def _buried(scene, story, others, chance):
    """What is asked about is one line in the middle of a long reply."""
    around = [row["answer"] for row in rows_of("hotel/distractors", language="en")]
    half = len(around) // 2
    reply = "\n".join([*around[:half], " ".join(story.work), *around[half:]])
    await scene.add(_written(0, "Go through the backlog", reply), [0])
    for prompt in (story.question, story.work[0]):
        await scene.ask(prompt, "", 0, [0])
    await scene.ask(chance.choice(others).question, "", 0, [])
