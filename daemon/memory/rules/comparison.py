"""Whether a rule repeats an earlier one, replaces it, or stands beside it.

A cosine says that two rules have one subject, but not that they agree: "always use pnpm" is as
near to "always use yarn" as to "we use pnpm". So the heads that `training/pairs.py` fits also read
which words were swapped, and which are turned down.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal

from claude_hooks.daemon.core.breaker import UnavailableError
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.classifiers.classifier import Classifier
from claude_hooks.daemon.memory.classifiers.weights import Heads, Weights
from claude_hooks.daemon.memory.text.sentences import rows_of
from claude_hooks.daemon.memory.text.stances import Stance, words_of
from claude_hooks.providers.embedding import Vector
from claude_hooks.providers.lazy_numpy import np

Relation = Literal["repeats", "may repeat", "replaces", "may disagree", ""]
Vectors = Mapping[str, Vector]  # by each of `texts_to_embed`; empty without the model

_MOST_COMPARED = 6
_LONGEST = 600
_FEW = 3  # words of a swap


async def relations(runtime: Runtime, newer: str, older: Sequence[str]) -> list[Relation]:
    """To each of the older ones. Only the nearest are read closely."""
    if not older:
        return []
    classifier, vectors, ours = runtime.service(Classifier), {}, _stems(words_of(newer))
    nearness = {one: float(len(ours & _stems(words_of(one)))) for one in older}
    with suppress(UnavailableError):
        vector, *theirs = await classifier.vectors([newer, *older])
        nearness = {text: float(one @ vector) for text, one in zip(older, theirs, strict=True)}
        texts = list({text for one in _nearest(nearness) for text in texts_to_embed(newer, one)})
        vectors = dict(zip(texts, await classifier.vectors(texts), strict=True))
    heads = runtime.service(Weights).head
    found = {one: relation(newer, one, vectors, heads) for one in _nearest(nearness)}
    return [found.get(one, "") for one in older]


def relation(newer: str, older: str, vectors: Vectors, heads: Heads) -> Relation:
    if newer.casefold().split() == older.casefold().split():
        return "repeats"
    if max(len(newer), len(older)) > _LONGEST:
        return ""
    suffix, features = "" if vectors else "-by-words", features_of(newer, older, vectors, heads)
    replacing, repeating = heads(f"rule_replaces{suffix}"), heads(f"rule_repeats{suffix}")
    replaces = replacing.judge(features, *subject_of(newer, older, vectors))
    repeats = repeating.judge(features)
    if replaces >= replacing.thresholds["sure"]:
        return "replaces"
    if repeats >= repeating.thresholds["likely"] and repeats > replaces:
        # However alike they are, a word more may be a thing more to do.
        is_sure = features["same words"] or repeats >= repeating.thresholds["sure"]
        is_plain = features["same order"] and not features["new words"]
        return "repeats" if is_sure and is_plain else "may repeat"
    return "may disagree" if replaces >= replacing.thresholds["likely"] else ""


def texts_to_embed(newer: str, older: str) -> list[str]:
    return [newer, older, *filter(None, _swapped(newer, older))]


def subject_of(newer: str, older: str, vectors: Vectors) -> list[Vector]:
    """The swapped words' vector. Two languages rule each other out, and two folders do not."""
    if not vectors:
        return []
    come, gone = _swapped(newer, older)
    return [(vectors[come] + vectors[gone]) / 2 if come and gone else 0 * vectors[newer]]


def features_of(newer: str, older: str, vectors: Vectors, heads: Heads) -> dict[str, float]:
    new, old = words_of(newer), words_of(older)
    ours, theirs = _stems(new), _stems(old)
    wanted, unwanted = _stems(new, wanted=True), _stems(new, wanted=False)
    was_wanted, was_unwanted = _stems(old, wanted=True), _stems(old, wanted=False)
    come, gone = ours - theirs, theirs - ours
    turned = (unwanted - wanted) & was_wanted | (wanted - unwanted) & (was_unwanted - was_wanted)
    kept = len(wanted & was_wanted | unwanted & was_unwanted) / max(len(theirs), 1)
    is_swap = bool(wanted & was_wanted and 0 < len(come) <= _FEW and 0 < len(gone) <= _FEW)
    row = rows_of([newer], np.array([vectors[newer]]) if vectors else None)
    change = float(np.clip(heads("change").log_odds(row)[0], -3, 3))
    features = {
        "share of the older": _share(theirs, ours),
        "share of the newer": _share(ours, theirs),
        "share kept as it was": kept,
        "new words": math.log1p(len(come)),
        "new wanted words": math.log1p(len(come & wanted)),
        "words left out": math.log1p(len(gone)),
        "no word in common": not ours & theirs,
        "same words": bool(new) and new.keys() == old.keys(),
        "same order": [one for one in new if one in old] == [one for one in old if one in new],
        "wants all that the older wants": bool(was_wanted) and was_wanted <= wanted,
        "insists": float(np.clip(heads("insisting").log_odds(row)[0], -3, 3)),
        "only adds": bool(come) and not gone and not turned,
        "swaps": is_swap,
        "swaps a number": all(any(map(str.isdigit, one)) for one in (come, gone)),
        "both forbid": not wanted and not was_wanted,
        "only the newer forbids": not wanted and bool(was_wanted),
        "turns a word round": bool(turned),
        "share turned round": _share(theirs, turned),
        "turns round all that it forbids": bool(turned) and unwanted <= theirs,
        "turns round and adds nothing": bool(turned) and not come,
        "forbids something new": math.log1p(len(unwanted - theirs)),
        "both forbid one thing": bool(unwanted & was_unwanted),
        "is a change": change,
        "is a change that swaps": change * is_swap,
        "is a change that turns round": change * bool(turned),
    }
    if vectors:
        arrived, left = _swapped(newer, older)
        features["cosine"] = float(vectors[newer] @ vectors[older])
        features["swaps any words"] = bool(arrived and left)
        features["cosine of the swap"] = (
            float(vectors[arrived] @ vectors[left]) if arrived and left else 0
        )
    return features


def _nearest(nearness: dict[str, float]) -> list[str]:
    return sorted(nearness, key=lambda one: -nearness[one])[:_MOST_COMPARED]


def _swapped(newer: str, older: str) -> tuple[str, str]:
    """The words that only the newer has, and those that only the older has, as they are spelt."""
    new, old = words_of(newer), words_of(older)

    def only_in(words: dict[Stance, str], others: dict[Stance, str]) -> str:
        own = (spelt for word, spelt in words.items() if word not in others)
        return " ".join(dict.fromkeys(own))

    return only_in(new, old), only_in(old, new)


def _stems(words: Mapping[Stance, str], *, wanted: bool | None = None) -> set[str]:
    return {word.stem for word in words if wanted in (None, word.is_wanted)}


def _share(some: set[str], among: set[str]) -> float:
    return len(some & among) / len(some) if some else 0
