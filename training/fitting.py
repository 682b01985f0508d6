"""One way to fit a head, and to write it down."""

import sys

import msgspec
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from claude_hooks.daemon.memory.classifiers.weights import Head

_DIGITS = 4


def fit_head(rows, labels, *, names=(), strength=1.0, row_weights=None, named_scale=1.0):
    """The last columns are `names`, and any before them an embedding's.

    Named columns are standardised to `named_scale`, so that the penalty weighs them alike. That
    is folded into the weights, so the head takes them as they come. `strength` is the penalty's.
    """
    rows = np.asarray(rows, np.float64)
    centre, spread = rows.mean(axis=0), np.ones(rows.shape[1])
    if names:
        spread[-len(names) :] = np.maximum(rows[:, -len(names) :].std(axis=0), 1e-6) / named_scale
    model = LogisticRegression(C=1 / strength, max_iter=2000)
    model.fit((rows - centre) / spread, labels, sample_weight=row_weights)
    weights = (model.coef_[0] / spread).round(_DIGITS)
    bias = round(float(model.intercept_[0] - weights @ centre), _DIGITS)
    return Head(weights.tolist(), bias, list(names))


def write_head(path, head):
    path.write_bytes(msgspec.json.encode(head) + b"\n")


def report(name, labels, probabilities, threshold=0.5):
    chosen = probabilities >= threshold
    right = int((chosen & labels).sum())
    area = roc_auc_score(labels, probabilities)
    found = f"{right} of {labels.sum()} found, {chosen.sum() - right} false, among {len(labels)}"
    print(f"{name}: AUC {area:.2f}; {found}", file=sys.stderr, flush=True)
