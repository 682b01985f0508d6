"""The heads `recall`, `recall-by-words` and `revises`, from sessions replayed into a store."""

import asyncio
import functools
import sys
from collections import Counter, defaultdict

import numpy as np
from msgspec.structs import replace

from benchmarks.sessions.scoring import Given, count_recall, percent
from claude_hooks.daemon.memory.classifiers.weights import read_head
from claude_hooks.daemon.memory.config import MemoryConfig
from training import recall_cases
from training.fitting import fit_head, report

# The benchmark's own limits are 45 and 25. The margin is for projects that were not seen,
# and for what a session's start and the overturning memories add.
_MOST_NOISE, _LEAST_USEFUL = 40, 28
_TOPIC_WORTH = 0.4  # a memory on the prompt's topic counts as this much of one that it needs
_WRITTEN_WEIGHT = 0.5
# With no keyword to go by there is more doubt, which must not make it silent in other languages.
_ACROSS_LANGUAGES = 2
_SURE = 0.4
_REVISES = 0.25
_WRITTEN_REVISION_WEIGHT = 2
_OUR_LABELS = "is from our own labels"  # they are more generous, which this column absorbs


def fit(projects, folder):
    heads = functools.cache(lambda name: read_head(name, folder))
    return fit_to(asyncio.run(recall_cases.gather(projects, heads)), projects)


def fit_to(cases, projects):
    fitted = {}
    for name, asked in cases.prompts.items():
        head = _fit_recall(asked)
        likely = _threshold(head, asked, [one for one in projects if one.is_shared])
        fitted[name] = replace(head, thresholds={"likely": likely, "sure": _SURE})
    features, labels, is_real = zip(*cases.revisions, strict=True)
    rows, labels = np.array([list(one.values()) for one in features]), np.array(labels)
    weights = np.where(is_real, 1, _WRITTEN_REVISION_WEIGHT)
    head = fit_head(rows, labels, names=list(features[0]), strength=3, row_weights=weights)
    for name, part in (("real", np.array(is_real)), ("written", ~np.array(is_real))):
        report(
            f"revises, on {name} cases fitted to",
            labels[part],
            head.probability(rows[part]),
            _REVISES,
        )
    return fitted | {"revises": replace(head, thresholds={"revises": _REVISES})}


def _fit_recall(asked):
    names = list(next(hit.features for one in asked for hit in one.hits))
    rows, labels, weights = [], [], []
    for one in asked:
        weight = 1 if one.project else _WRITTEN_WEIGHT
        for hit in one.hits:
            worth = 1 if hit.is_useful else (_TOPIC_WORTH if hit.is_topic else 0)
            for label, share in ((True, worth), (False, 1 - worth)):
                if share:
                    is_ours = bool(one.project and not one.project.is_shared)
                    rows.append([*(hit.features[name] for name in names), is_ours])
                    labels.append(label)
                    is_across = label and not one.project and hit.features.get("across languages")
                    weights.append(weight * share * (_ACROSS_LANGUAGES if is_across else 1))
    head = fit_head(rows, labels, names=[*names, _OUR_LABELS], strength=20, row_weights=weights)
    return replace(head, weights=head.weights[:-1], features=names)


def counts_at(threshold, head, asked, projects):
    """What the benchmark would count, but for a session's start."""
    given, held = defaultdict(list), set()
    for one in (one for one in asked if one.project in projects and one.hits):
        chances = head.probability([[hit.features[n] for n in head.features] for hit in one.hits])
        for at in np.argsort(-chances)[: MemoryConfig().recall_k]:
            hit, session = one.hits[at], one.project.turns[one.index].session
            if chances[at] >= threshold and (session, hit.id) not in held:
                held.add((session, hit.id))
                given[one.project].append(Given(one.index, hit.turns))
    return sum((count_recall(project.turns, given[project]) for project in projects), Counter())


def _threshold(head, asked, projects):
    """The lowest that keeps within the limits, since that meets most needs."""
    for threshold in np.arange(0.08, _SURE, 0.01).round(2).tolist():
        counts = counts_at(threshold, head, asked, projects)
        useful, noise = (percent(counts, name, "given") for name in ("useful", "noise"))
        if noise <= _MOST_NOISE and useful >= _LEAST_USEFUL:
            break
    met = percent(counts, "needs met", "needs")
    figures = f"useful {useful:.0f}, noise {noise:.0f}, needs met {met:.0f}"
    print(f"recall from {threshold}, on projects fitted to: {figures}", file=sys.stderr)
    return threshold
