"""The heads that tell whether a rule replaces an earlier one, or repeats it.

In examples/pairs/, `OLDER => NEWER` stands under `# replaces`, `# adds` or `# repeats`. More pairs
are put together from instructions and frames. Of a `# choice` only one value can hold, and of a
`# several` or a `# ban` all can. A subject is held out with all its pairs. The frames are not, so
the report is on the pairs that were written out whole.
"""

import functools
import itertools
import random
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from claude_hooks.daemon.memory.classifiers.weights import read_head
from claude_hooks.daemon.memory.rules import comparison
from claude_hooks.daemon.memory.text.sentences import MAX_TOKENS
from training.fitting import fit_head
from training.rules import said_in
from training.sentences import EXAMPLES, FOLDS, fold_of, report
from training.vectors import vectors_of

_WEIGHT_OF_WHOLE = 4
_NEAREST_REAL = 5
_STRENGTH, _NAMED_SCALE = 1.0, 0.5
# The share of those above each threshold that must be right.
_PRECISION = {
    "replaces": {"sure": 0.98, "likely": 0.75},
    "repeats": {"sure": 0.995, "likely": 0.92},
}


class Pair(NamedTuple):
    older: str
    newer: str
    label: str
    fold: int
    is_whole: bool = False


def _sections(path):
    sections = defaultdict(list)
    for line in path.read_text().splitlines():
        if line.startswith("# "):
            lines = sections[line[2:]]
        else:
            lines.append(line)
    return sections


def _put_together(sections, chance):
    def said(frame, text, **values):
        return chance.choice(sections[frame][0].split(" | ")).format(text, **values)

    subjects = []
    for kind in ("choice", "several", "ban"):
        for line in sections[kind]:
            subject, *values = line.split(" | ")
            for old, new in itertools.permutations(values, 2):
                subjects.append((kind, subject, old, new))
    for kind, subject, old, new in subjects:
        first, second = subject.replace("_", old), subject.replace("_", new)
        _, other, other_old, other_new = chance.choice([s for s in subjects if s[0] == "choice"])
        if kind == "ban":
            yield Pair(first, second, "adds", fold_of(subject))
            yield Pair(first, said("also", second), "adds", fold_of(subject))
            continue
        newer = [(said("always", first), "repeats")]
        if other_old != old and other != subject:
            newer.append((said("change", other.replace("_", other_new), old=other_old), "adds"))
        if sections["never"] and chance.random() < 0.5:
            newer += [(said("never", first), "replaces"), (said("never", second), "adds")]
        if kind == "choice":
            newer += [(said("change", second, old=old), "replaces") for _ in range(3)]
            newer.append((said("always", second), "replaces"))
            newer.append((said("again", first, other=new), "repeats"))
            terse = said("terse", "", old=old, other=new)
            yield Pair(terse, said("again", first, other=new), "repeats", fold_of(subject))
            yield Pair(terse, said("again", second, other=old), "replaces", fold_of(subject))
            newer.append((said("elsewhere", second, old=old), "adds"))
            newer.append((said("passing", second, old=old), "adds"))
        else:
            newer += [(said(frame, second), "adds") for frame in ("always", "also", "also")]
            newer.append((said("again", second, other=other_old), "adds"))
        for text, label in newer:
            yield Pair(said("always", first), text, label, fold_of(subject))


def written_pairs():
    chance = random.Random(0)
    for path in sorted(EXAMPLES.glob("pairs/*.txt")):
        sections = _sections(path)
        yield from _put_together(sections, chance)
        for label in ("replaces", "adds", "repeats"):
            for line in sections[label]:
                yield Pair(*line.split(" => "), label, fold_of(line), is_whole=True)


def _real_pairs(projects):
    """What else a user said about a rule's subject, in turns that state none, changes no rule."""
    for at, project in enumerate(projects):
        turns = list(said_in(project, at % FOLDS))
        others = sorted({s for turn in turns if turn.rule is None for s in turn.sentences[:3]})
        vectors = vectors_of(others, MAX_TOKENS)
        for rule in (turn.sentences[turn.rule] for turn in turns if turn.rule is not None):
            nearest = np.argsort(-vectors @ vectors_of([rule], MAX_TOKENS)[0])[:_NEAREST_REAL]
            yield from (Pair(rule, others[one], "other", at % FOLDS) for one in nearest)


def _threshold(labels, probabilities, weights, precision):
    order = np.argsort(-probabilities)
    right = np.cumsum((labels * weights)[order]) / np.cumsum(weights[order])
    enough = np.flatnonzero(right >= precision)
    return round(float(probabilities[order][enough[-1]]), 4) if len(enough) else 1.0


def _head(name, label, pairs, rows, names):
    rows, labels = np.array(rows), np.array([pair.label == label for pair in pairs])
    folds, is_whole = np.array([p.fold for p in pairs]), np.array([p.is_whole for p in pairs])
    weights = np.where(is_whole, _WEIGHT_OF_WHOLE, 1.0)
    if label == "repeats":  # a real one may well repeat its rule
        weights[[pair.label == "other" for pair in pairs]] = 1e-6

    def fitted(chosen):
        how = {"names": names, "strength": _STRENGTH, "named_scale": _NAMED_SCALE}
        return fit_head(rows[chosen], labels[chosen], row_weights=weights[chosen], **how)

    unseen = np.zeros(len(pairs))
    for fold in range(FOLDS):
        unseen[folds == fold] = fitted(folds != fold).probability(rows[folds == fold])
    thresholds = {}
    for level, precision in _PRECISION[label].items():
        thresholds[level] = _threshold(labels, unseen, weights, precision)
        report(f"{name}, {level}", labels[is_whole], unseen[is_whole] >= thresholds[level])
    return replace(fitted(folds >= 0), thresholds=thresholds)


def fit(projects, folder):
    pairs = [*dict.fromkeys(written_pairs()), *_real_pairs(projects)]
    heads, fitted = functools.cache(lambda name: read_head(name, folder)), {}
    for suffix in ("", "-by-words"):
        named, subjects = [], []
        for older, newer, *_ in pairs:
            texts = [] if suffix else comparison.texts_to_embed(newer, older)
            vectors = dict(zip(texts, vectors_of(texts, MAX_TOKENS), strict=True))
            features = comparison.features_of(newer, older, vectors, heads)
            named.append(list(features.values()))
            subjects.append(np.concatenate([*comparison.subject_of(newer, older, vectors), []]))
        for label, rows in (("replaces", np.hstack([subjects, named])), ("repeats", named)):
            name = f"rule_{label}{suffix}"
            fitted[name] = _head(name, label, pairs, rows, list(features))
    return fitted
