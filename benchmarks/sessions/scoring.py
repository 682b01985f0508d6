"""The measures, from what each session was given and from the labels. Pure."""

from collections import Counter, defaultdict
from dataclasses import dataclass


@dataclass(frozen=True)
class Given:
    """A memory, other than a standing rule, that a session was given."""

    at: int  # the turn at whose prompt, or before whose prompt, it came
    turns: frozenset[int]  # that it held at the time


def verdict_on(given, turns):
    """By its best turn, against this prompt and the session's later ones."""
    rest = [turn for turn in turns[given.at :] if turn.session == turns[given.at].session]
    if any(given.turns.intersection(turn.useful) for turn in rest):
        return "useful"
    return "topic" if any(given.turns.intersection(turn.topic) for turn in rest) else "noise"


def count_recall(turns, all_given):
    counts, by_session = Counter(), defaultdict(list)
    for given in all_given:
        by_session[turns[given.at].session].append(given)
        counts["given"] += 1
        counts[verdict_on(given, turns)] += 1

    def held_at(index):
        so_far = (one for one in by_session[turns[index].session] if one.at <= index)
        return set().union(*(one.turns for one in so_far))

    for turn in turns:
        counts["needs"] += bool(turn.useful)
        counts["needs met"] += not held_at(turn.index).isdisjoint(turn.useful)
    for given in all_given:
        known = held_at(given.at)
        known |= {one.index for one in turns if one.session == turns[given.at].session}
        reversals = [
            {later.index for later in turns[: given.at] if old in later.overturns}
            for old in given.turns
        ]
        counts["overturned"] += any(reversals)
        counts["overturned alone"] += any(one and known.isdisjoint(one) for one in reversals)
    counts["sessions"] = len({turn.session for turn in turns})
    return counts


def count_rules(turns, rules):
    """`rules` holds the turns of each rule that is in force at the end."""
    stated = {turn.index for turn in turns if turn.rule}
    return Counter(
        {
            "rules stated": len(stated),
            "rules kept": len(stated & set().union(*rules)),
            "rules made": len(rules),
            "rules right": sum(not stated.isdisjoint(one) for one in rules),
        }
    )


def percent(counts, part, whole):
    return 100 * counts[part] / counts[whole] if counts[whole] else float("nan")
