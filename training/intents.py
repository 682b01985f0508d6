"""Heads on one text's vector: what a prompt means, and what a remark or a reply reports."""

import numpy as np
from msgspec.structs import replace

from claude_hooks.daemon.memory.capture.placement import outcome_of, prompt_of
from claude_hooks.daemon.memory.text.query import MAX_TOKENS, analyse, for_embedding
from training.fitting import fit_head, report
from training.turns import records_of
from training.vectors import vectors_of
from training.written import is_held_out, later_stories, lines_by_label, stories

_REAL_WEIGHT = 0.15  # real prompts are many, and some of those taken for negatives are not
_STRENGTH = 0.03
# By intent, the other headings of intents.txt that count for it, and those that count neither way.
_INCLUDED = {"reversal": ["complaint"], "chore": ["thanks"]}
_NEITHER = {
    "past": ["resume"],
    "reply": ["reversal", "complaint", "chore", "thanks"],
    "chore": ["reply"],
    "thanks": ["chore"],
}


def fit(projects, folder):
    written = lines_by_label("intents.txt")
    real = [
        (project.turns[index], prompt_of(record))
        for project in projects
        for index, record in records_of(project).items()
    ]
    subjects = [(label, text, analyse(text).subject_words) for label, text in real]
    real_cases = {
        "past": [(text, False) for _, text in real],
        "resume": [(text, False) for _, text in real],
        "reversal": [(text, bool(label.overturns)) for label, text in real],
        "complaint": [(text, False) for label, text in real if not label.overturns],
        "thanks": [(text, False) for label, text in real if not label.chore],
        "chore": [(text, label.chore) for label, text in real],
        "reply": [
            (text, label.continues)
            for label, text, words in subjects
            if label.continues is False or (label.continues and words < 4 and not label.chore)
        ],
    }
    heads = {name: _fit(name, _sided(name, written), cases) for name, cases in real_cases.items()}
    heads["chore-prompt"] = heads.pop("chore")  # `chore` knows what came of it too
    narration = [
        (for_embedding(remark), False)
        for project in projects
        for record in records_of(project).values()
        for remark in record.texts("remark")[:1]
        if len(remark) < 70 and record.key[0] < "4"  # a quarter of them
    ]
    finding = _fit("finding", lines_by_label("remarks.txt"), narration)
    heads["finding"] = replace(finding, thresholds={"finding": 0.6})
    return heads | {"retraction": _fit_retraction(projects)}


def _sided(name, written):
    """The written examples for and against one intent."""
    ours = [text for label in (name, *_INCLUDED.get(name, ())) for text in written[label]]
    left_out = (name, *_INCLUDED.get(name, ()), *_NEITHER.get(name, ()))
    return {name: ours} | {
        label: texts for label, texts in written.items() if label not in left_out
    }


def _fit_retraction(projects):
    """Whether a reply says that something was taken out, replaced or mistaken."""
    told = stories() + later_stories()
    written = {
        "retraction": [story.reversal[1] for story in told],
        "work": [story.work[1] for story in told],
        "addition": [story.addition[1] for story in told],
    }
    real = [
        (outcome_of(record), bool(project.turns[index].overturns))
        for project in projects
        for index, record in records_of(project).items()
    ]
    return _fit("retraction", written, real)


def _fit(name, written, real):
    """The shipped head has all examples. One without a fifth of them is scored on that fifth."""
    cases = [
        (for_embedding(text), label == name, is_held_out(place))
        for label, texts in written.items()
        for place, text in enumerate(texts)
    ]
    weights = np.array([1] * len(cases) + [_REAL_WEIGHT] * len(real))
    texts, labels, held = zip(*cases, *((text, label, False) for text, label in real), strict=True)
    rows, labels, held = vectors_of(texts, MAX_TOKENS), np.array(labels), np.array(held)
    trial = fit_head(rows[~held], labels[~held], strength=_STRENGTH, row_weights=weights[~held])
    report(f"{name}, on written examples held out", labels[held], trial.probability(rows[held]))
    return fit_head(rows, labels, strength=_STRENGTH, row_weights=weights)
