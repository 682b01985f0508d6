"""Heads on one text's vector: what a prompt means, and whether a remark is a finding."""

import numpy as np
from msgspec.structs import replace

from claude_hooks.daemon.memory.capture.judging import prompt_of
from claude_hooks.daemon.services.memory.query import MAX_TOKENS, analyse, for_embedding
from training.fitting import fit_head, report
from training.turns import records_of
from training.vectors import vectors_of
from training.written import is_held_out, lines_by_label

_REAL_WEIGHT = 0.15  # real prompts are many, and some of those taken for negatives are not
_STRENGTH = 0.03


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
        "chore": [(text, label.chore) for label, text in real],
        "reply": [
            (text, label.continues)
            for label, text, words in subjects
            if label.continues is False or (label.continues and words < 4 and not label.chore)
        ],
    }
    alike = {
        "past": ["resume"],
        "reply": ["reversal", "chore"],
        "chore": ["reply"],
    }  # neither for nor against
    heads = {
        name: _fit(name, {k: v for k, v in written.items() if k not in alike.get(name, ())}, cases)
        for name, cases in real_cases.items()
    }
    heads["chore-prompt"] = heads.pop("chore")  # `chore` knows what came of it too
    narration = [
        (for_embedding(remark), False)
        for project in projects
        for record in records_of(project).values()
        for remark in record.texts("remark")[:1]
        if len(remark) < 70 and record.key[0] < "4"  # a quarter of them
    ]
    finding = _fit("finding", lines_by_label("remarks.txt"), narration)
    return heads | {"finding": replace(finding, thresholds={"finding": 0.6})}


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
