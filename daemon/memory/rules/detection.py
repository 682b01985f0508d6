"""Whether a user's words lay down a rule. `training/rules.py` fits on the same features."""

import math
import re
from collections.abc import Sequence
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.classifiers.classifier import Classifier, likeliest
from claude_hooks.daemon.memory.classifiers.weights import Head, Weights
from claude_hooks.daemon.memory.text.sentences import rows_of, sentences_of
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.providers.lazy_numpy import NDArray, dtypes, np
from claude_hooks.providers.memory.vectors import Matrix

MOST_RULES = 6  # of one turn
SAID_FEATURES = ("sentence", "length of prompt")
WRITTEN_FEATURES = ("sentence", "likeness", "commands")

_LONGEST_SENTENCE = 400
_SHORT_PROMPT = 80
_MOST_WRITTEN = 8
_DOUBT_WITHOUT_VECTORS = 1  # in log odds, as are the next two
_MARGIN = 1  # by which a sentence must be fleeting to be no rule, or lasting to confirm one
_MARGIN_FOR_EVERY_PROJECT = 2  # a mistake there gives one project's words to all the others


class Statement(Struct, frozen=True):
    sentence: str
    is_sure: bool = False
    may_confirm: bool = False  # a suggestion that it repeats
    is_for_every_project: bool = False
    written_as: str = ""  # by Claude, in CLAUDE.md or the like
    leans: bool = False  # on what was said before it, as "never do that again" does


def own_sentences(turn: Turn) -> list[str]:
    """Only what the user typed in an attended session, and no command's name."""
    if turn.agent:
        return []
    words = re.sub(r"^/[\w:-]+(?:\s|$)", "", turn.own_words)
    found = chain(sentences_of(words), sentences_of(turn.own_answers))
    return [one for one in dict.fromkeys(found) if len(one) <= _LONGEST_SENTENCE]


def written_sentences(turn: Turn) -> list[str]:
    """The first that Claude added to its instructions or its memory."""
    return sentences_of("\n".join(turn.texts("instruction")))[:_MOST_WRITTEN]


def said_features(log_odds: float, prompt: str) -> list[float]:
    """In a long prompt, "never" is more often about the task."""
    length = len(prompt) + sum(char >= "\u3000" for char in prompt)  # such a character says more
    return [log_odds, math.log(max(length / _SHORT_PROMPT, 1))]


def written_features(
    log_odds: NDArray[dtypes.float64], said: Matrix, written: Matrix, commands: int
) -> tuple[list[float], int]:
    """For a turn in which Claude wrote instructions, and the sentence that it most likely wrote.

    Few rules say "always". The surer sign is that Claude wrote the words down, and did little else.
    """
    likeness = (said @ written.T).max(axis=1)
    features = [float(log_odds.max()), float(likeness.max()), math.log1p(commands)]
    return features, int(np.argmax(_standardised(log_odds) + _standardised(likeness)))


def _standardised(values: NDArray[dtypes.floating]) -> NDArray[dtypes.float64]:
    return np.asarray((values - values.mean()) / (values.std() or 1), np.float64)


async def is_a_rule(runtime: Runtime, note: str) -> bool:
    """Of a short note that was stored with no kind. It does not wait for a missing model."""
    if len(note) > _LONGEST_SENTENCE or not (sentences := sentences_of(note)):
        return False
    odds = await runtime.service(Classifier).log_odds("rule_sentence", sentences[:MOST_RULES])
    return _is_enough(runtime.service(Weights).head("rule_said"), said_features(odds.max(), note))


def _is_enough(head: Head, features: list[float]) -> bool:
    return bool(head.probability(features) >= head.thresholds["enough"])


async def statements_in(runtime: Runtime, sentences: Sequence[str], turn: Turn) -> list[Statement]:
    """Rules and suggestions, in their order. Raises UnavailableError without the model."""
    head, classifier = runtime.service(Weights).head, runtime.service(Classifier)
    if not (chosen := likeliest(head("rule_sentence"), sentences, MOST_RULES)):
        return []
    vectors = await classifier.vectors(chosen)
    rows, written_down = rows_of(chosen, vectors), None
    odds = head("rule_sentence").log_odds(rows)
    if written := written_sentences(turn):
        theirs = await classifier.vectors(written)
        features, at = written_features(odds, vectors, theirs, len(turn.commands))
        if _is_enough(head("rule_written"), features):
            written_down = at
    statements = []
    for at, sentence in enumerate(chosen):
        features = said_features(odds[at], turn.own_words)
        is_sure = at == written_down or _is_enough(head("rule_said"), features)
        if at != written_down and _is_fleeting(runtime, rows[at], -_MARGIN if is_sure else 0):
            continue
        if is_sure or _is_enough(head("rule_suggestion"), features):
            statement = _described(runtime, sentence, rows[at], is_sure)
            if at == written_down:
                nearest = written[int(np.argmax(theirs @ vectors[at]))]
                statement = replace(statement, written_as=nearest)
            statements.append(statement)
    return statements


def plainest_in(runtime: Runtime, sentences: Sequence[str], turn: Turn) -> list[Statement]:
    """The rules that their wording alone leaves in no doubt, for while the model is missing."""
    head = runtime.service(Weights).head
    chosen = likeliest(head("rule_sentence"), sentences, MOST_RULES)
    rows = rows_of(chosen, None)
    odds = head("rule_sentence").log_odds(rows) - _DOUBT_WITHOUT_VECTORS
    return [
        _described(runtime, sentence, rows[at], is_sure=True)
        for at, sentence in enumerate(chosen)
        if _is_enough(head("rule_said"), said_features(odds[at], turn.own_words))
        and not _is_fleeting(runtime, rows[at])
    ]


def _is_fleeting(runtime: Runtime, row: Matrix, margin: float = 0) -> bool:
    """A complaint, hearsay or a wish for today, which may well say "always" or "never"."""
    return bool(runtime.service(Weights).head("fleeting").log_odds(row) > -margin)


def _described(runtime: Runtime, sentence: str, row: Matrix, is_sure: bool) -> Statement:
    head = runtime.service(Weights).head
    is_everywhere = bool(head("every_project").log_odds(row) > _MARGIN_FOR_EVERY_PROJECT)
    return Statement(
        sentence,
        is_sure,
        may_confirm=not _is_fleeting(runtime, row, _MARGIN),
        is_for_every_project=is_sure and is_everywhere,
        leans=bool(head("leaning").log_odds(row) > 0),
    )
