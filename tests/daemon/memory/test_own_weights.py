"""A `memory.weights_folder` that is not all it should be."""

import json
import shutil

import pytest

from claude_hooks.daemon.memory.classifiers.weights import SHIPPED, read_folder
from tests.support.session import ids_in

RECALL = json.loads((SHIPPED / "recall.json").read_text())


@pytest.fixture
def weights(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "weights")


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (None, "recall.json cannot be read"),
        ('{"weights": [0.1,', "recall.json is damaged"),
        ('{"weights": [[0.1]], "bias": 0}', "recall.json is damaged"),
        (json.dumps(RECALL | {"weights": [0.1, 0.2]}), "recall.json has 2 weights, not"),
        (json.dumps(RECALL | {"features": ["luck"]}), "recall.json is for other features"),
        (json.dumps(RECALL | {"thresholds": {}}), "recall.json lacks the threshold"),
    ],
    ids=["missing", "cut", "nested", "short", "features", "thresholds"],
)
def test_a_bad_file_is_named_and_costs_only_itself(weights, content, fault):
    (weights / "recall.json").unlink()
    if content:
        (weights / "recall.json").write_text(content)
    heads, (said,) = read_folder(weights)
    assert said.startswith(fault) and "recall" not in heads and "chore" in heads


def test_memory_works_meanwhile_and_the_problem_clears_when_mended(user, weights):
    for name in ("recall", "recall-by-words", "chore", "chore-by-words"):
        (weights / f"{name}.json").write_text('{"weights": [1], "bias": 0}')
    user.cli("config", "set", "memory.weights_folder", str(weights))
    session = user.session(folder := user.folder())
    session.turn("Why is the orders page slow?", "It lacked the customer index.", edits=["db.py"])
    user.settle()
    assert len(ids_in(user.session(folder).prompt("the orders page is slow again"))) == 1
    assert "has 1 weights" in user.problems()["memory.weights"]["message"]
    shutil.copytree(SHIPPED, weights, dirs_exist_ok=True)
    user.session(folder).start()
    user.settle()
    assert "memory.weights" not in user.problems()
