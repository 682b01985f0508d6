"""Model-written turns of four invented projects, and later questions, in seven languages.

In each folder `targets.jsonl` has every topic's turn and question in each language, and
`off_topic.jsonl` has questions that no turn answers. In `shop`, `sync` and `app` the questions are
worded as people would word them. In `hotel` they avoid their turn's words, which the turns in
`distractors.jsonl` use instead. Weights are fitted on `shop` and on the `fit` half of `hotel` only.
"""

import json
from pathlib import Path

LANGUAGES = ("en", "de", "es", "ru", "zh", "ja", "ko")
FITTED, HELD_OUT = "shop", ("sync", "app")


def rows_of(name, **wanted):
    """The rows of NAME.jsonl that have the `wanted` values. None stands for any."""
    with (Path(__file__).parent / f"{name}.jsonl").open(encoding="utf-8") as file:
        rows = list(map(json.loads, file))
    return [row for row in rows if all(wanted[key] in (None, row[key]) for key in wanted)]
