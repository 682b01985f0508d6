"""Heads that place a turn in a task: `chore`, `continues` and `undoes`, and their stand-ins."""

import functools
import random

import numpy as np
from msgspec.structs import replace
from sklearn.model_selection import GroupKFold

from claude_hooks.daemon.memory.capture import placement
from claude_hooks.daemon.memory.classifiers.weights import read_head
from claude_hooks.daemon.memory.text.query import MAX_TOKENS
from training.fitting import fit_head, report
from training.turns import records_of
from training.vectors import vectors_of
from training.written import later_stories, lines_by_label, stories, turn_of

# A turn that is taken for a chore is not recalled at all, and two tasks in one memory show only
# the second's conclusion, and "did not hold" is said as a fact. So each needs more than even odds.
_THRESHOLDS = {"chore": 0.7, "continues": 0.7, "undoes": 0.6}
_WRITTEN = "written"
_WRITTEN_WEIGHTS = {"undoes": 0.2}  # written reversals are plainer and commoner than real ones


def fit(projects, folder):
    heads = functools.cache(lambda name: read_head(name, folder))
    chores, pairs = _written_cases()
    for project in projects:
        chores += [
            (project.name, record, project.turns[index].chore)
            for index, record in records_of(project).items()
        ]
        pairs += _real_pairs(project)
    fitted = {}
    for suffix, embed in (("", vectors_for), ("-by-words", lambda *_: {})):
        cases = []
        for group, turn, is_chore in chores:
            vectors = embed(turn, [])
            texts = (placement.prompt_of(turn), placement.outcome_of(turn)) if vectors else ()
            named = placement.chore_features(turn, vectors, heads)
            cases.append((group, [vectors[text] for text in texts], named, is_chore))
        fitted[f"chore{suffix}"] = _fit("chore", suffix, cases, strength=0.5, named_scale=0.2)
        judged = [
            (group, placement.pair_features(turn, task, embed(turn, task), heads), labels)
            for group, turn, task, labels in pairs
        ]
        for name in ("continues", "undoes"):
            cases = [(g, [], named, labels[name]) for g, named, labels in judged if name in labels]
            fitted[f"{name}{suffix}"] = _fit(name, suffix, cases, strength=3)
    return fitted


def vectors_for(turn, task):
    texts = placement.texts_to_embed(turn, task)
    return dict(zip(texts, vectors_of(texts, MAX_TOKENS), strict=True))


def _real_pairs(project):
    """Each turn with the task before it, as the labels have them."""
    tasks = {}
    for index, record in records_of(project).items():
        label = project.turns[index]
        if label.chore:
            continue
        task = tasks.setdefault(label.session, [])
        if task:
            labels = {} if label.continues is None else {"continues": label.continues}
            if label.continues is not False:
                labels["undoes"] = task[-1][0] in label.overturns
            yield project.name, record, [turn for _, turn in task[-placement.MOST_STEPS :]], labels
        if not label.continues:
            task.clear()
        task.append((index, record))


def _written_cases():
    """Short turns, with and without files, which real sessions have few of."""
    chance, told = random.Random(0), stories()
    prompts, remarks = lines_by_label("intents.txt"), lines_by_label("remarks.txt")
    chores = [
        (turn_of(text, chance.choice(remarks["narration"])), True) for text in prompts["chore"]
    ]
    chores += [(turn_of(chance.choice(prompts["chore"]), t), False) for t in remarks["finding"]]
    chores += [(turn_of(text, "Done."), False) for text in prompts["task"]]
    chores += [(turn_of(text, "Understood."), False) for text in prompts["reversal"][::2]]
    chores += [
        (turn_of(text, chance.choice(remarks["pleasantry"])), True) for text in prompts["thanks"]
    ]
    pairs = []
    for text in prompts["complaint"][::2]:  # the second fix is often in another file
        story, other = chance.sample(told, 2)
        task = [turn_of(*story.work, edited=[story.file])]
        turn = turn_of(text, story.reversal[1], edited=[chance.choice([story, other]).file])
        pairs.append((_WRITTEN, turn, task, {"continues": True, "undoes": True}))
    for story in later_stories():
        task = [turn_of(*story.work, edited=[story.file])]
        for said, undoes in ((story.reversal, True), (story.addition, False)):
            pairs.append((_WRITTEN, turn_of(*said, edited=[story.file]), task, {"undoes": undoes}))
    for story in told:
        chores += [(turn_of(*turn), False) for turn in (story.work, story.reversal)]
        for with_files in (True, False):
            task = [turn_of(*story.work, edited=[story.file] if with_files else [])]
            for said, undoes in ((story.reversal, True), (story.addition, False)):
                turn = turn_of(*said, edited=[story.file] if with_files else [])
                pairs.append((_WRITTEN, turn, task, {"continues": True, "undoes": undoes}))
            for other in chance.sample([one for one in told if one is not story], 3):
                turn = turn_of(*other.work, edited=[other.file] if with_files else [])
                pairs.append((_WRITTEN, turn, task, {"continues": False}))
    return [(_WRITTEN, turn, is_chore) for turn, is_chore in chores], pairs


def _fit(name, suffix, cases, **options):
    groups, vectors, named, labels = zip(*cases, strict=True)
    names, labels, groups = list(named[0]), np.array(labels), np.array(groups)
    rows = np.array(
        [
            np.concatenate([*own, list(one.values())])
            for own, one in zip(vectors, named, strict=True)
        ]
    )
    scores, real = np.zeros(len(rows)), groups != _WRITTEN
    weights = np.where(real, 1, _WRITTEN_WEIGHTS.get(name, 1))
    fit_rows = functools.partial(fit_head, names=names, **options)
    for fitted, held in GroupKFold(3).split(rows, groups=groups):
        head = fit_rows(rows[fitted], labels[fitted], row_weights=weights[fitted])
        scores[held] = head.probability(rows[held])
    report(f"{name}{suffix}, on projects held out", labels[real], scores[real], _THRESHOLDS[name])
    head = fit_rows(rows, labels, row_weights=weights)
    return replace(head, thresholds={name: _THRESHOLDS[name]})
