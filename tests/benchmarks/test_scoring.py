"""The measures of the benchmark on real sessions."""

from benchmarks.sessions.data import Turn
from benchmarks.sessions.scoring import Given, count_recall, count_rules

LABELS = [
    ("a", {"rule": "use tabs"}),
    ("a", {}),
    ("b", {"overturns": [0]}),
    ("c", {"useful": [1], "topic": [2]}),
    ("c", {"useful": [0]}),
]
TURNS = [Turn(at, session, "", [], **labels) for at, (session, labels) in enumerate(LABELS)]


def counted(*given):
    return count_recall(TURNS, [Given(at, frozenset(turns)) for at, turns in given])


def test_a_memory_counts_by_its_best_turn_against_this_and_later_prompts():
    counts = counted((3, [0]), (3, [2]), (4, [1]))
    assert [counts[name] for name in ("useful", "topic", "noise")] == [1, 1, 1]
    assert (counts["needs met"], counts["needs"]) == (1, 2)


def test_an_overturned_turn_is_alone_unless_the_session_has_what_overturned_it():
    cases = ([(3, [0])], [(3, [0]), (4, [2])], [(3, [0, 2])], [(3, [2]), (4, [0])], [(2, [0])])
    assert [counted(*given)["overturned alone"] for given in cases] == [1, 1, 0, 0, 0]


def test_a_rule_is_right_if_one_of_its_turns_states_one():
    counts = count_rules(TURNS, [[0, 3], [0], [1]])
    assert [counts[f"rules {name}"] for name in ("kept", "right", "made")] == [1, 2, 3]
