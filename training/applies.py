"""The head that tells whether a rule applies to a prompt.

In examples/applies.txt a line `# RULE` stands above prompts that it applies to. The prompts of
other rules, and all other examples that are no rules, stand for those that it does not.
"""

import msgspec
import numpy as np
from msgspec.structs import replace

from claude_hooks.daemon.memory.rules.injection import APPLIES_FEATURES, applies_features
from claude_hooks.daemon.memory.text.sentences import MAX_TOKENS
from claude_hooks.daemon.models.embedding.calibration import Calibration, centred
from claude_hooks.daemon.models.embedding.spaces import BUILTIN_CALIBRATION
from training.fitting import fit_head
from training.sentences import EXAMPLES, examples_in, report
from training.vectors import vectors_of

_PAIRS_FOR_EACH_WRONG = 100


def _prompts_by_rule():
    by_rule = {}
    for line in (EXAMPLES / "applies.txt").read_text().splitlines():
        if line.startswith("# "):
            prompts = by_rule[line[2:]] = []
        else:
            prompts.append(line)
    return by_rule


def _cosines(prompts, rules):
    """On the scale that search gives every embedder."""
    scale = msgspec.json.decode(BUILTIN_CALIBRATION.read_bytes(), type=Calibration)
    queries = centred(vectors_of(prompts, MAX_TOKENS), np.array(scale.query_centre))
    documents = centred(vectors_of(rules, MAX_TOKENS), np.array(scale.document_centre))
    return scale.scale * queries @ documents.T


def fit(projects, folder):
    by_rule = _prompts_by_rule()
    others = [text for text, labels in examples_in("said/*.txt").items() if "rule" not in labels]
    prompts = list(dict.fromkeys([*(one for own in by_rule.values() for one in own), *others]))
    cosines = _cosines(prompts, list(by_rule))
    rows, labels = [], []
    for prompt, row in zip(prompts, cosines, strict=True):
        for (rule, own), cosine in zip(by_rule.items(), row, strict=True):
            rows.append(applies_features(prompt, rule, cosine))
            labels.append(prompt in own)
    labels = np.array(labels)
    head = fit_head(rows, labels, names=APPLIES_FEATURES)
    probabilities = head.probability(rows)
    threshold = np.quantile(probabilities[~labels], 1 - 1 / _PAIRS_FOR_EACH_WRONG)
    report("rule_applies, not held out", labels, probabilities >= threshold)
    thresholds = {"applies": threshold, "usual cosine": np.median(cosines.ravel()[labels])}
    rounded = {name: round(float(value), 4) for name, value in thresholds.items()}
    return {"rule_applies": replace(head, thresholds=rounded)}
