"""Whether a turn is a chore, which task it belongs to, and what it found and overturned. Pure.

Each verdict is a fitted head's. Without the built-in model, a head with the suffix `-by-words`
stands in, which was fitted without the features that need vectors.
"""

import math
from collections.abc import Mapping, Sequence

from claude_hooks.daemon.memory.capture.options import options_picked
from claude_hooks.daemon.memory.classifiers.weights import Head, Heads
from claude_hooks.daemon.memory.text.file_names import files_of
from claude_hooks.daemon.memory.text.query import analyse, clipped, for_embedding, names_a_subject
from claude_hooks.daemon.memory.text.sentences import sentences_of
from claude_hooks.daemon.turns.record import Step, Turn
from claude_hooks.providers.embedding import Vector
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.terms import terms

Vectors = Mapping[str, Vector]  # by each of `texts_to_embed`; empty without the model
Features = dict[str, float]

MOST_STEPS = 12  # a longer task is no longer one subject, and each step rewrites all of it
_SHORT_BUT_MEANT = 0.3  # a decision and "Noted." is as brief as any chore
_BARE_REPORT_CHARS = 120
_THANKS_BYTES = 400  # with their answer
_CLEARLY, _BEYOND_DOUBT = 1, 2  # in log-odds
_FEW_SUBJECT_WORDS = 4
STEPS_TO_AN_ATTEMPT = 3
_REMARKS_WEIGHED = 4
_SHORTEST_REMARK_BYTES = 45
_COMPARED_CHARS = 3000
_HANDING_IN = lazy_regex(r"\bgit (?:commit|push)\b|\bgh pr (?:create|merge)\b")


def texts_to_embed(turn: Turn, task: Sequence[Turn]) -> list[str]:
    """`task` is the one that it may carry on, with its turns in order."""
    compared = [turn, *task[:1], *task[-1:]]
    texts = [text for one in compared for text in (prompt_of(one), outcome_of(one))]
    return list(dict.fromkeys([*texts, *_weighed_remarks(turn).values()]))


def judge(turn: Turn, task: Sequence[Turn], vectors: Vectors, heads: Heads) -> Step | None:
    """None for a chore. A turn that has a memory keeps it, and stays in its task."""
    suffix = "" if vectors else "-by-words"
    findings = findings_of(turn, vectors, heads)
    head = heads(f"chore{suffix}")
    own_vectors = [vectors[prompt_of(turn)], vectors[outcome_of(turn)]] if vectors else []
    chore = head.judge(chore_features(turn, vectors, heads), *own_vectors)
    is_a_choice = bool(task) and _picks_an_option(turn, task[-1])
    if not is_a_choice and _is_plainly_a_chore(turn, vectors, heads):
        chore = 1
    is_a_complaint = bool(task) and _is_a_complaint(turn, vectors, heads)
    must_be_kept = turn.memory or findings or _has_substance(turn)
    if is_a_choice or is_a_complaint or not _asks_for_a_chore(turn, vectors, heads):
        chore = min(chore, _SHORT_BUT_MEANT) if turn.outcome else chore
    elif chore >= head.thresholds["chore"] and not must_be_kept:
        return None
    key, overturned = turn.step.task if turn.step else turn.key, ""
    if task and task[0].step:
        features = pair_features(turn, task, vectors, heads)
        # Such a prompt means nothing by itself, whatever the work that came of it looks like.
        is_bare = analyse(clipped("\n".join(turn.prompts))).subject_words <= _FEW_SUBJECT_WORDS
        continues = (is_bare and (is_a_choice or is_a_complaint)) or _holds(
            heads(f"continues{suffix}"), "continues", features
        )
        if continues and len(task) < MOST_STEPS and not turn.memory:
            key = task[0].step.task
        if key == task[0].step.task:
            if is_a_complaint:
                overturned = _last_attempt(task).key
            elif _holds(heads(f"undoes{suffix}"), "undoes", features):
                overturned = task[-1].key
    return Step(task=key, chore=round(chore, 2), overturns=overturned, findings=findings)


def only_asks_what_was(turn: Turn, vectors: Vectors, heads: Heads) -> bool:
    """One question about earlier work, answered without a command or a file."""
    if not vectors or turn.memory or turn.commands or turn.read or _has_substance(turn):
        return False
    is_about_the_past = heads("past").log_odds(vectors[prompt_of(turn)]) >= _BEYOND_DOUBT
    return bool(is_about_the_past) and len(sentences_of("\n".join(turn.prompts))) == 1


def _holds(head: Head, verdict: str, features: Features) -> bool:
    return head.judge(features) >= head.thresholds[verdict]


def _picks_an_option(turn: Turn, last: Turn) -> bool:
    return bool(options_picked("\n".join(turn.prompts), last.outcome))


def _is_a_complaint(turn: Turn, vectors: Vectors, heads: Heads) -> bool:
    """That what was done has not helped, as in "still broken"."""
    return bool(vectors and heads("complaint").log_odds(vectors[prompt_of(turn)]) >= 0)


def _last_attempt(task: Sequence[Turn]) -> Turn:
    """A question may have come between a fix and the news that it failed."""
    recent = reversed(task[-STEPS_TO_AN_ATTEMPT:])
    return next((turn for turn in recent if turn.edited or turn.commands), task[-1])


def findings_of(turn: Turn, vectors: Vectors, heads: Heads) -> tuple[int, ...]:
    """Without the model all that are long enough count, if the turn did some work."""
    remarks, head = _weighed_remarks(turn), heads("finding")
    if not vectors:
        return tuple(remarks) if _has_substance(turn) else ()
    bar = head.thresholds["finding"]
    return tuple(at for at, text in remarks.items() if head.probability(vectors[text]) >= bar)


def chore_features(turn: Turn, vectors: Vectors, heads: Heads) -> Features:
    prompt = "\n".join(turn.prompts)
    features = {
        "edited files": math.log1p(len(edited_in_project(turn))),
        "read files": math.log1p(len(turn.read)),
        "commands": math.log1p(len(turn.commands)),
        "handed in": _has_handed_in(turn),
        "prompt length": _length(prompt),
        "subject words": math.log1p(min(analyse(clipped(prompt)).subject_words, 20)),
        "is a command": prompt.startswith("/"),
        "outcome length": _length(turn.outcome),
        "outcome subject words": math.log1p(min(analyse(clipped(turn.outcome)).subject_words, 20)),
    }
    if vectors:
        features["outcome finding"] = float(heads("finding").log_odds(vectors[outcome_of(turn)]))
    return features


def pair_features(turn: Turn, task: Sequence[Turn], vectors: Vectors, heads: Heads) -> Features:
    last, prompt = task[-1], "\n".join(turn.prompts)
    edited, touched = set(edited_in_project(turn)), {*turn.edited, *turn.read}
    touched_before = {path for one in task for path in (*one.edited, *one.read)}
    said_before = _terms_of(*(text for one in task[-2:] for text in (*one.prompts, one.outcome)))
    subject_words = analyse(clipped(prompt)).subject_words
    features = {
        "prompt length": _length(prompt),
        "subject words": math.log1p(min(subject_words, 20)),
        "names no subject": subject_words == 0,
        "steps": math.log(len(task)),
        "prompt's new words": math.log1p(min(len(_terms_of(prompt) - said_before), 20)),
        "prompt's known words": _share(_terms_of(prompt), said_before),
        "outcome's known words": _share(_terms_of(turn.outcome), said_before),
        "same files": _share(touched, touched_before),
        "other files only": bool(touched and touched_before and not touched & touched_before),
        "edits the same files": _share(edited, set(edited_in_project(last))),
        "edits": bool(edited),
        "last edited": bool(edited_in_project(last)),
        "last asked back": last.outcome.rstrip("*_ \n").endswith(("?", "？")),
        "last handed in": _has_handed_in(last),
        "last said nothing": not last.outcome,
        "other branch": turn.branch != last.branch,
        "picks an option": _picks_an_option(turn, last),
    }
    if vectors:
        asked, ended = vectors[prompt_of(turn)], vectors[outcome_of(turn)]
        features |= {
            "prompt near last prompt": float(asked @ vectors[prompt_of(last)]),
            "prompt near last outcome": float(asked @ vectors[outcome_of(last)]),
            "outcome near last outcome": float(ended @ vectors[outcome_of(last)]),
            "outcome near first outcome": float(ended @ vectors[outcome_of(task[0])]),
            "is a reply": float(heads("reply").log_odds(asked)),
            "is a reversal": float(heads("reversal").log_odds(asked)),
            "is a complaint": float(heads("complaint").probability(asked)),
            "outcome retracts": float(heads("retraction").log_odds(ended)),
        }
    return features


def prompt_of(turn: Turn) -> str:
    return for_embedding(clipped("\n".join(turn.prompts)))


def outcome_of(turn: Turn) -> str:
    return for_embedding(clipped(turn.outcome))


def edited_in_project(turn: Turn) -> list[str]:
    """Not Claude Code's own plans and notes, which lie elsewhere."""
    return [path for path in files_of(turn.edited, turn.folder) if "/.claude/" not in path]


def _is_plainly_a_chore(turn: Turn, vectors: Vectors, heads: Heads) -> bool:
    """The head has seen few turns as bare as "run the tests" and "All pass."."""
    if _has_substance(turn):
        return False
    if _is_only_thanks(turn, vectors, heads) or _asks_where_work_stopped(turn, vectors, heads):
        return True
    if names_a_subject("\n".join(turn.prompts)):
        return False
    if not (turn.commands or names_a_subject(turn.outcome)):
        return True
    return bool(
        vectors
        and len(turn.outcome) <= _BARE_REPORT_CHARS
        and heads("chore-prompt").log_odds(vectors[prompt_of(turn)]) >= _CLEARLY
        and heads("finding").log_odds(vectors[outcome_of(turn)]) < _CLEARLY
    )


def _is_only_thanks(turn: Turn, vectors: Vectors, heads: Heads) -> bool:
    """As a task's last step, "Glad it works!" would pass for its conclusion."""
    is_brief = len("".join([*turn.prompts, turn.outcome]).encode()) <= _THANKS_BYTES
    if not vectors or not is_brief or turn.commands or turn.read:
        return False
    return bool(heads("thanks").log_odds(vectors[prompt_of(turn)]) >= 0)


def _asks_where_work_stopped(turn: Turn, vectors: Vectors, heads: Heads) -> bool:
    """Its answer only repeats the last task, and would then pass for that."""
    prompt = "\n".join(turn.prompts)
    if not vectors or analyse(clipped(prompt)).subject_words > _FEW_SUBJECT_WORDS:
        return False
    asked = vectors[prompt_of(turn)]
    return all(heads(name).log_odds(asked) >= _CLEARLY for name in ("past", "resume"))


def _asks_for_a_chore(turn: Turn, vectors: Vectors, heads: Heads) -> bool:
    """Whatever came of it, a turn that asked for anything else is kept."""
    prompt = "\n".join(turn.prompts)
    subject_words = analyse(clipped(prompt)).subject_words
    if _has_handed_in(turn) or _is_only_thanks(turn, vectors, heads):
        return True
    if _asks_where_work_stopped(turn, vectors, heads):
        return True
    if not vectors:
        return subject_words <= (1 if turn.commands else 0)
    odds = float(heads("chore-prompt").log_odds(vectors[prompt_of(turn)]))
    if turn.commands:
        return not subject_words or odds >= 0
    # With nothing run, "no merge commits please" is an instruction and not an errand.
    return odds >= _CLEARLY or not (subject_words or len(prompt.split()) > 2)


def _has_substance(turn: Turn) -> bool:
    """Whatever its words are like."""
    was_cured = turn.recovered or any(setback.passed_as for setback in turn.setbacks)
    return bool(turn.edited or was_cured or turn.texts("plan", "answer", "refusal"))


def _weighed_remarks(turn: Turn) -> dict[int, str]:
    """The longest, by their places. Each costs an embedding, and a finding is seldom short."""
    remarks = dict(enumerate(turn.texts("remark")))
    longest = sorted(remarks, key=lambda at: len(remarks[at]))[-_REMARKS_WEIGHED:]
    return {
        at: for_embedding(clipped(remarks[at]))
        for at in sorted(longest)
        if len(remarks[at].encode()) >= _SHORTEST_REMARK_BYTES and remarks[at] != turn.outcome
    }


def _has_handed_in(turn: Turn) -> bool:
    return any(map(_HANDING_IN.search, turn.commands))


def _length(text: str) -> float:
    """In bytes, which come nearer than characters to being the same in any script."""
    return math.log1p(min(len(text.encode()), 4000))


def _terms_of(*texts: str) -> set[str]:
    return {term for text in texts for term in terms(text[:_COMPARED_CHARS])}


def _share(some: set[str], among: set[str]) -> float:
    return len(some & among) / len(some) if some else 0
