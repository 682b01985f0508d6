"""The heads that tell a rule.

`rule_sentence` reads a sentence. `rule_said` and `rule_suggestion` weigh that with the prompt's
length, and `rule_written` with what Claude wrote into its instructions. These three are fitted to
scores that the first gave to sentences it had not seen. A threshold is where the training
projects get one wrong rule or suggestion in so many turns.
"""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from claude_hooks.daemon.memory.rules import detection
from claude_hooks.daemon.memory.text.sentences import MAX_TOKENS
from training.fitting import fit_head
from training.sentences import EXAMPLES, FOLDS, Sentences, examples_in, fold_of, log_odds, report
from training.turns import records_of
from training.vectors import vectors_of

_TURNS_FOR_EACH_WRONG = {"said": 500, "written": 500, "suggestion": 40}
_NEVER_HELD_OUT = FOLDS
_STRENGTH = 0.5
_WEIGHT_OF_REAL_RULE, _WEIGHT_OF_RULE_IN_LONG_PROMPT = 2, 0.15
# Four in ten examples are rules, and one real prompt in fifty.
_WEIGHT_OF_EXAMPLE_AS_TURN = {True: 0.1, False: 0.5}


@dataclass
class Said:
    """A turn's own sentences."""

    fold: int
    prompt: str
    sentences: list[str]
    rule: int | None  # the place of the sentence that states one
    written: tuple[str, ...] = ()
    commands: int = 0


def said_in(project, fold):
    for index, record in records_of(project).items():
        turn, sentences, place = project.turns[index], detection.own_sentences(record), None
        if turn.rule and sentences:
            wording = turn.prompt[slice(*turn.quote)] if turn.quote else turn.rule
            label, *vectors = vectors_of([wording, *sentences], MAX_TOKENS)
            place = int(np.argmax(np.array(vectors) @ label))
        if sentences:
            written = tuple(detection.written_sentences(record))
            yield Said(fold, record.own_words, sentences, place, written, len(record.commands))


def framed():
    """One instruction, said to last and said in passing, shows that its subject does not decide.

    In examples/frames.txt each language has a line of instructions, and lines of frames for them.
    """
    lines = (EXAMPLES / "frames.txt").read_text().splitlines()
    for label, line in zip(lines[::2], lines[1::2], strict=True):
        if label == "# instruction":
            instructions = line.split(" | ")
            continue
        for at, frame in enumerate(line.split(" | ")):
            for text in (frame.replace("_", one) for one in instructions[at % 2 :: 2]):
                yield Said(_NEVER_HELD_OUT, text, [text], 0 if label == "# rule" else None)


def _sentences_of(examples, real):
    """A prompt that was sent again counts once. The rest of a rule's prompt may be either."""
    texts, labels, weights, seen = [], [], [], set()
    for number, turn in enumerate([*examples, *real]):
        for place, sentence in enumerate(turn.sentences):
            is_rule = place == turn.rule
            weight = _WEIGHT_OF_REAL_RULE if is_rule and number >= len(examples) else 1
            is_telling = is_rule or (turn.rule is None and sentence not in seen)
            seen.add(sentence)
            texts.append(sentence)
            labels.append(is_rule)
            weights.append(weight if is_telling else 0)
    return Sentences(texts, labels, weights)


def _threshold(name, probabilities_of_wrong, turns):
    allowed = turns // _TURNS_FOR_EACH_WRONG[name]
    return round(float(np.sort(probabilities_of_wrong)[::-1][allowed]) + 0.0001, 4)


def _said_head(name, turns, odds, is_real):
    """Real rules in long prompts are seldom plain, and are mostly left to `suggestion`."""
    rows = [detection.said_features(o.max(), t.prompt) for o, t in zip(odds, turns, strict=True)]
    labels = np.array([turn.rule is not None for turn in turns])
    weights = np.where(is_real, 1, [_WEIGHT_OF_EXAMPLE_AS_TURN[one] for one in labels])
    if name == "said":
        weights[is_real & labels & (np.array(rows)[:, 1] > 0)] = _WEIGHT_OF_RULE_IN_LONG_PROMPT
    head = fit_head(rows, labels, names=detection.SAID_FEATURES, row_weights=weights)
    probabilities = head.probability(rows)
    threshold = _threshold(name, probabilities[is_real & ~labels], is_real.sum())
    report(f"rule_{name}", labels[~is_real], probabilities[~is_real] >= threshold)
    report(f"rule_{name}, real turns", labels[is_real], probabilities[is_real] >= threshold)
    return replace(head, thresholds={"enough": threshold})


def _written_head(turns, odds, real_turns):
    rows, labels = [], []
    for own_odds, turn in zip(odds, turns, strict=True):
        if turn.written:
            said, written = (vectors_of(one, MAX_TOKENS) for one in (turn.sentences, turn.written))
            rows.append(detection.written_features(own_odds, said, written, turn.commands)[0])
            labels.append(turn.rule is not None)
    head = fit_head(rows, labels, names=detection.WRITTEN_FEATURES)
    wrong = head.probability(rows)[~np.array(labels)]
    threshold = _threshold("written", wrong, real_turns)
    report("rule_written, real turns", np.array(labels), head.probability(rows) >= threshold)
    return replace(head, thresholds={"enough": threshold})


def fit(projects, folder):
    examples = [
        Said(fold_of(text), text, [text], 0 if "rule" in labels else None)
        for text, labels in examples_in("said/*.txt").items()
    ]
    real = [one for at, project in enumerate(projects) for one in said_in(project, at % FOLDS)]
    frames, turns = list(framed()), [*examples, *real]
    sentences = _sentences_of([*frames, *examples], real)
    folds = np.array([turn.fold for turn in (*frames, *turns) for _ in turn.sentences])
    unseen_odds = np.zeros(len(folds))
    for fold in range(FOLDS):
        head = sentences.fit(folds != fold, _STRENGTH)
        unseen_odds[folds == fold] = log_odds(head, sentences.rows[folds == fold])
    odds = np.split(unseen_odds[len(frames) :], np.cumsum([len(t.sentences) for t in turns[:-1]]))
    is_real = np.arange(len(turns)) >= len(examples)
    return {
        "rule_sentence": sentences.fit(folds >= 0, _STRENGTH),
        "rule_said": _said_head("said", turns, odds, is_real),
        "rule_suggestion": _said_head("suggestion", turns, odds, is_real),
        "rule_written": _written_head(turns, odds, len(real)),
    }
