"""A model-written set of turns and later questions about them, in seven languages.

All belong to one invented project, a hotel booking site. `targets.jsonl` has each topic's turn and
question in each language, `distractors.jsonl` has other turns, and `off_topic.jsonl` has questions
that no turn answers. Weights may be fitted on the `fit` half only.
"""

import json
from pathlib import Path

LANGUAGES = ("en", "de", "es", "ru", "zh", "ja", "ko")
HALVES = ("fit", "held-out")


def rows_of(name, **wanted):
    """The rows of NAME.jsonl that have the `wanted` values. None stands for any."""
    with Path(__file__).with_name(f"{name}.jsonl").open(encoding="utf-8") as file:
        rows = list(map(json.loads, file))
    return [row for row in rows if all(wanted[key] in (None, row[key]) for key in wanted)]
