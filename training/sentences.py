"""The heads that read one sentence, fitted to the model-written sentences in examples/.

A line `# LABEL...` there labels the lines below it. `said/` is what users type, and `answered/`
what Claude replies. `lasting/` is more of what users type, for the heads that only rules need.
A fifth of them is held out for the report, and then fitted to as well.
"""

import functools
import zlib
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score

from claude_hooks.daemon.memory.classifiers.weights import Head
from claude_hooks.daemon.memory.text.sentences import MAX_TOKENS, rows_of, sentences_of
from training.turns import records_of
from training.vectors import vectors_of

EXAMPLES = Path(__file__).parent / "examples"
FOLDS = 5

_SCALE = 2  # of the rows, against the penalty
_WEIGHT_WITHOUT_VECTORS = 0.3
_WEIGHT_OF_POSITIVE, _STRENGTH = 3, 0.3
_ONE_REAL_IN = 11
_DIGITS = 3


@functools.cache
def examples_in(pattern):
    """Each sentence's labels."""
    examples = {}
    for path in sorted(EXAMPLES.glob(pattern)):
        for line in path.read_text().splitlines():
            if line.startswith("# "):
                labels = frozenset(line[2:].split())
            else:
                examples[line] = labels
    return examples


def fold_of(sentence):
    return zlib.crc32(sentence.encode()) % FOLDS


def sparse_rows(sentences, *, with_vectors=True):
    parts = (sentences[at : at + 500] for at in range(0, len(sentences), 500))
    rows = (rows_of(one, vectors_of(one, MAX_TOKENS) if with_vectors else None) for one in parts)
    return sparse.vstack(list(map(sparse.csr_matrix, rows)), format="csr")


def log_odds(head, rows):
    return rows @ np.array(head.weights) + head.bias


class Sentences:
    """Labelled sentences, to fit a head to any part of."""

    def __init__(self, texts, labels, weights):
        self.labels, self._weights = np.array(labels), np.array(weights, float)
        self.rows = sparse_rows(texts)
        self._words = sparse_rows(texts, with_vectors=False)

    def fit(self, chosen, strength):
        chosen = chosen & (self._weights > 0)
        rows = sparse.vstack([self.rows[chosen], self._words[chosen]]) * _SCALE
        weights = self._weights[chosen]
        model = LogisticRegression(
            C=1 / strength, solver="liblinear", dual=True, tol=0.01, max_iter=1000, random_state=0
        )
        model.set_params(intercept_scaling=3).fit(
            rows,
            np.tile(self.labels[chosen], 2),
            sample_weight=np.concatenate([weights, _WEIGHT_WITHOUT_VECTORS * weights]),
        )
        fitted = (model.coef_[0] * _SCALE).round(_DIGITS) + 0.0
        return Head(fitted.tolist(), round(float(model.intercept_[0]), _DIGITS))


def report(name, labels, found):
    right = (labels & found).sum()
    print(f"{name}: found {right} of {labels.sum()} held-out examples, and {found.sum() - right}"
          f" of the {(~labels).sum()} others")  # fmt: skip


def _head(name, examples, positive, weight_of_recall):
    """Its bias is moved so that 0 is the best cut, by F-score, for sentences it had not seen.

    That is found without the fifth that the report is on.
    """
    texts = list(examples)
    labels = np.array([bool(examples[text] & positive) for text in texts])
    sentences = Sentences(texts, labels, np.where(labels, _WEIGHT_OF_POSITIVE, 1))
    folds, odds = np.array(list(map(fold_of, texts))), np.zeros(len(texts))
    for fold in range(FOLDS):
        head = sentences.fit(folds != fold, _STRENGTH)
        odds[folds == fold] = log_odds(head, sentences.rows[folds == fold])

    def score(cut):
        return fbeta_score(labels[folds > 0], odds[folds > 0] > cut, beta=weight_of_recall)

    cut = max(np.arange(-2, 2, 0.25), key=score)
    report(name, labels[folds == 0], odds[folds == 0] > cut)
    head = sentences.fit(folds >= 0, _STRENGTH)
    return replace(head, bias=round(float(head.bias - cut), _DIGITS))


def _ordinary(projects):
    """A sample of real sentences. Nearly none is a warning, and the examples lack their variety."""
    turns = [turn for project in projects for turn in records_of(project).values()]
    found = (one for turn in turns for one in sentences_of(f"{turn.own_words}\n{turn.outcome}")[:8])
    return {one: frozenset() for one in found if zlib.crc32(one.encode()) % _ONE_REAL_IN == 1}


def fit(projects, folder):
    said, answered = examples_in("said/*.txt"), examples_in("answered/*.txt")
    rules = {text: labels for text, labels in said.items() if "rule" in labels}
    more = said | examples_in("lasting/*.txt")
    fleeting = {"complaint", "today", "hearsay", "report", "workaround"}
    lasting = {text: labels for text, labels in more.items() if labels & {"rule", *fleeting}}
    # "Do it that way from now on" may or may not confirm something.
    assents = {text: labels for text, labels in more.items() if "leaning" not in labels}
    # A rule may well be a choice or a warning too, and is labelled as neither.
    others = {text: labels for text, labels in said.items() if "rule" not in labels}
    unsure = {"passing", "rule", "decision"}
    steering = {text: labels for text, labels in said.items() if not labels & unsure}
    steering |= {text: labels for text, labels in said.items() if "redirect" in labels}
    unchanging = {"passing", "task", "question", "complaint", "today"}
    changes = {text: labels for text, labels in more.items() if labels & {"change", *unchanging}}
    # Many corrections insist on something too, and are not labelled so.
    firsts = {text: labels for text, labels in more.items() if "correction" not in labels}
    # Many reports are of trouble, and are not labelled so.
    requests = {text: labels for text, labels in others.items() if labels & {"task", "chat"}}
    plan = {
        "trouble": (requests, {"trouble"}, 1),
        "change": (changes, {"change"}, 0.5),
        "every_project": (more, {"everywhere"}, 0.25),
        "fleeting": (lasting, fleeting, 1.2),
        "confirming": (assents, {"confirming"}, 1.5),
        "insisting": (firsts, {"insisting"}, 1.5),
        "leaning": (rules, {"leaning"}, 1),
        "correction": (said, {"correction"}, 0.7),
        "redirection": (steering, {"correction", "redirect"}, 1),
        "decision": (others | answered, {"decision"}, 0.5),
        "gotcha": (_ordinary(projects) | others | answered, {"gotcha"}, 0.5),
        "fix": (others | answered, {"fix"}, 0.7),
    }
    return {name: _head(name, *how) for name, how in plan.items()}
