"""Giving a turn or a note its kind, by rules. The rules know English only."""

import re

from ....providers.lazy_regex import lazy_regex
from ....providers.memory.records import Kind, Memory
from ....providers.memory.text import prompt_and_result
from ...core.runtime import Runtime
from ...turns.record import Turn
from .query import analyse, clipped

# A key of a memory's metadata: what it lays down, where its text alone would suggest otherwise.
STATEMENT = "statement"

RULE, SUGGESTION = RULE_KINDS = ("preference", "suggestion")

_SHORT_PROMPT = 300  # in a longer one, "never" is part of the task rather than a habit
_LONGEST_STATEMENT = 300


def _any(*patterns: str) -> re.Pattern[str]:
    return lazy_regex("|".join(patterns), re.IGNORECASE)


_NOT_PROSE = lazy_regex(r"```.*?(?:```|\Z)|^(?:>| {4}|\t)[^\n]*", re.DOTALL | re.MULTILINE)
_SENTENCE_END = lazy_regex(r"(?<=[.!?])\s+|\n+")
_QUOTED = lazy_regex(r'"[^"\n]{0,200}"|`[^`\n]{0,200}`')
_QUESTION = _any(r"\?$", r"^(?:why|what|which|how|where|should|shall|is|are|does|did|if)\b")
_REQUEST = _any(r"^(?:can|could|would|will) you (?:please )?(?:always|never)\b")
_PASSING = _any(
    r"\b(?:for now|this time|just this once|for the moment|temporarily|yet)\b",
    r"\bfor this (?:task|one|file|run|test|case)\b|\bjust to (?:check|test|see|try|be sure)\b",
)

# A false preference is given to every later session, while a missed one is still recalled.
_FILLER = (
    r"(?:(?:please|and|but|also|so|ok|actually|just|btw|you|should|must|make sure|be sure to"
    r"|i (?:want|need) you to|(?:can|could|would|will) you) )*"
)
_LEAD = rf"(?:^|[,;:] ?| - ){_FILLER}"
_NO_ORDER = (
    r"(?:is|was|mind|seen|saw|got|said|had|did|been|heard|knew|thought|forget"
    r"|[a-z]+[^se]s|(?:raise|time|crashe)s|[a-z]{3,}ed)\b"
)
_RULE = rf"(?:always|never) (?!{_NO_ORDER})\w"
_PREFER = (
    r"prefer (?!(?:the )?(?:first|second|third|last|former|latter|other|previous|old|new)\b"
    r"|(?:this|that|it|option|your)\b)\w"
)
_DO_NOT = r"(?:don['’]?t|do not)"
_HABIT = _any(
    rf"^{_FILLER}(?:{_RULE}|{_PREFER})",
    rf"^(?:in|for|on|when|whenever|before|after|no|now|note|rule|important|btw)\b[^,;:]*"
    rf"[,;:]? {_FILLER}(?:we )?{_RULE}",
    rf"[,;:] (?:and|but|please|also) {_FILLER}{_RULE}",
    rf"{_LEAD}(?:always|never) (?:use|run|commit|push|ask|write|add|put|keep|edit|touch)\b",
    rf"^{_FILLER}we (?:should |must )?{_RULE}(?!.*\b(?:fix|bug|why|can you)\b)",
    rf"^{_FILLER}(?:{_DO_NOT}|stop|no) [^,;]*\b(?:in|to|for|on) (?:every \w+|commits|commit"
    r" messages|prs|pull requests|comments|docstrings|(?:your )?(?:replies|responses|answers))\b",
)
_STANDING = _any(
    r"\b(?:from now on|going forward(?! (?:a|an|the|to|in|one|and)\b)|as a rule|from here on)\b",
    r"^in (?:the )?future\b|\bmy preference is\b",
    rf"\b(?:i|we) (?:\w+ly |always |much )?{_PREFER}",
    r"\bremember(?: to| that| you| we|[:,])* (?:always|never)\b",
    rf"{_LEAD}(?:we )?{_DO_NOT} (?:ever\b|(?!(?:have|need)(?! to)|see|know|get|think)\w[^,;]*"
    r"\b(?:ever again|any ?more|in this (?:repo|project|codebase)))",
)
_TASK = _any(r"^(?:please )?(?:add|make|implement|create|write|build|refactor|change|update)\b")
_ASIDE = _any(r"^(?:also|and|please|btw|remember)\b")
_EVERYWHERE = _any(r"\b(?:in|for|across) (?:all|every|any)(?: of)?(?: my| our)? (?:project|repo)")
_CHOICE = _any(
    r"\b(?:(?:we|i)(?:['’]ve| have)? (?:decided|chose|chosen|settled on|agreed))\b",
    r"^decided\b|\bdecision ?(?::|is\b)",
    r"\b(?:we['’]ll|we will|let['’]?s|we['’]re|we are|we should|we) (?:now )?"
    r"(?:us(?:e|ing) (?!it\b|that\b|this\b)|go(?:ing)? with|switch(?:ing|ed)?\b|stick with|adopt)",
    r"\b(?:switch|mov|migrat|chang)(?:ed|ing)\b.{0,60}\bfrom \S+(?: \S+)? to\b",
    r"\bwe (?:no longer|stopped|replaced|dropped)\b",
)
_INSTEAD = _any(
    rf"{_LEAD}(?:we )?(?:use|switch|go with)\b.{{0,80}}\b(?:instead|rather than|not)\b",
    rf"^{_FILLER}stop [a-z]+ing (?!the\b|th[aeio]|it\b|an?\b)\w",
)
_REPORTED_CHOICE = _any(r"\b(?:we|i) (?:decided|chose|went with|settled on)\b", r"^\W*decision\b")
_TRAP = _any(
    r"\b(?:gotcha|watch out|beware|(?:be careful|^careful)(?! and\b)|pitfall|footgun)\b",
    r"\b(?:caveat|heads[- ]up)\b(?!\W*(?:is that )?i\b)",  # "I have not run it" is about the turn
    r"\bsilently (?:fail|ignor|drop|skip|trunc|overwrit|swallow)|\bfails silently\b",
    r"\b(?:only works|won['’]t work|doesn['’]t work|breaks) (?:if|when|unless|with)\b",
    r"\bmust\b.{0,80}\b(?:otherwise|or else|or it|or the)\b",
    rf"\b(?:{_DO_NOT}|never) edit\b.{{0,60}}\b(?:by hand|manually|directly|generated)\b",
)
_FIXED = _any(
    r"\b(?:fixed|resolved|solved|the fix|fix:|root cause|cause (?:was|is)|caused by|workaround)",
    r"\b(?:problem|bug|issue) was\b",
    r"\b(?:works?|pass(?:es)?|succeeds?|builds?) (?:now|again)\b|\bnow (?:work|pass|succeed)",
)
_NOT_FIXED = _any(
    r"(?:not|n['’]t|never|unable to) (?:yet |been |be |able to )*(?:fix|resolv|solv|find)",
    r"\bstill (?:fail|broken)|\bfails the same way\b",
)
_TROUBLE = _any(r"\b(?:fix|bug|broken|crash\w*|fail\w*|error|regression|wrong)\b")


def of_turn(turn: Turn) -> Kind:
    if rules_in(turn):
        return "preference"
    if _decisions_in(turn.own_words):
        return "decision"
    prompt = "" if turn.agent else "\n".join(turn.prompts)
    return _of_work(prompt, turn.outcome, edited=bool(turn.edited), recovered=turn.recovered)


async def kind_of(
    runtime: Runtime, asked: str, outcome: str, *, edited: bool, recovered: bool
) -> Kind:
    """Of a piece of work. Never `preference`: a rule is a memory of its own."""
    if _decisions_in(asked):
        return "decision"
    return _of_work(asked, outcome, edited=edited, recovered=recovered)


def is_rule_or_suggestion(memory: Memory) -> bool:
    """These are given as rules or not at all, and never recalled."""
    return memory.kind in RULE_KINDS


def rules_in(turn: Turn) -> list[str]:
    """Beside something pasted, "never" is as likely to be about that as in any long prompt."""
    is_long = sum(map(len, turn.prompts)) > _SHORT_PROMPT
    stated = preferences_in(turn.own_words, in_long_prompt=is_long)
    # In an answer, a bare "never" is about what was asked.
    return stated + preferences_in(turn.own_answers, in_long_prompt=True)


def authorship(turn: Turn, memory: Memory) -> dict[str, str]:
    """The metadata by which the turn's memory lays down no more than the user did."""
    stated = rules_in(turn) or _decisions_in(turn.own_words)
    prompt, _ = prompt_and_result(memory.text) or ("", "")
    seeming = preferences_in(prompt) or _decisions_in(prompt)
    if stated != seeming or (memory.kind == "decision" and (turn.unattended or turn.agent)):
        return {STATEMENT: " ".join(stated)}
    return {}


def is_foreign(memory: Memory) -> bool:
    """Some words in it read like a rule or a decision, and are not the user's."""
    return STATEMENT in memory.metadata and prompt_and_result(memory.text) is not None


def _of_words(prompt: str, result: str) -> Kind:
    if preferences_in(prompt):
        return "preference"
    return "decision" if _decisions_in(prompt) else _of_work(prompt, result)


def _of_work(prompt: str, result: str, *, edited: bool = False, recovered: bool = False) -> Kind:
    said = "\n".join(_sentences(result))
    if warning_in(result) or warning_in(prompt):
        return "gotcha"
    repaired = edited and _TROUBLE.search(prompt[:_SHORT_PROMPT])
    if recovered or ((repaired or _FIXED.search(said)) and not _NOT_FIXED.search(said)):
        return "fix" if result else "general"
    return "decision" if any(map(_REPORTED_CHOICE.search, said.split("\n"))) else "general"


def of_note(text: str) -> Kind:
    if _TRAP.search(clipped(text)):
        return "gotcha"
    return _of_words(text, text)


def of_memory(memory: Memory) -> Kind:
    if (turn := prompt_and_result(memory.text)) is None:
        return of_note(memory.text)
    return _of_words(str(memory.metadata.get(STATEMENT, turn[0])), turn[1])


def warning_in(text: str) -> str:
    return next(filter(_TRAP.search, _sentences(text)), "")


def preferences_in(prompt: str, *, in_long_prompt: bool = False) -> list[str]:
    """A rule that follows a task is taken to be about that task, unless it is set apart."""
    is_long = in_long_prompt or len(prompt) > _SHORT_PROMPT
    stated, tasked = [], is_long
    for sentence in _sentences(prompt):
        apart = not tasked or (_ASIDE.search(sentence) and not is_long)
        if _states(sentence, (_STANDING, _HABIT) if apart else (_STANDING,)):
            stated.append(sentence)
        elif _TASK.search(sentence):
            tasked = True
    return stated


def for_every_project(rules: list[str]) -> str:
    return " ".join(filter(_EVERYWHERE.search, rules))


def statement_of(memory: Memory) -> str:
    """What it lays down, without the work around that. Empty for a turn that lays down none."""
    turn = prompt_and_result(memory.text)
    if turn is None:
        return memory.text.strip()
    if memory.kind not in ("preference", "decision"):
        return ""
    if is_foreign(memory):
        return str(memory.metadata[STATEMENT])
    prompt, result = turn
    stated = preferences_in(prompt) or _decisions_in(prompt)
    return " ".join(stated or _stating(result, (_REPORTED_CHOICE,)))


def holds_other_work(memory: Memory) -> bool:
    """Its prompt laid something down, and also asked for something else."""
    prompt, _ = prompt_and_result(memory.text) or ("", "")
    statement = statement_of(memory)
    others = [part for part in _SENTENCE_END.split(prompt) if part.strip(" -*") not in statement]
    return analyse(clipped(" ".join(others))).subject_words >= 2 and statement[:20] in prompt


def _decisions_in(prompt: str) -> list[str]:
    return _stating(prompt, (_CHOICE, _INSTEAD) if len(prompt) <= _SHORT_PROMPT else (_CHOICE,))


def _stating(text: str, patterns: tuple[re.Pattern[str], ...]) -> list[str]:
    return [sentence for sentence in _sentences(text) if _states(sentence, patterns)]


def _states(sentence: str, patterns: tuple[re.Pattern[str], ...]) -> bool:
    return (
        len(sentence) <= _LONGEST_STATEMENT
        and not _PASSING.search(sentence)
        and any(pattern.search(_QUOTED.sub("x", sentence)) for pattern in patterns)
    )


def _sentences(text: str) -> list[str]:
    """Those that assert something."""
    parts = (part.strip(" -*") for part in _SENTENCE_END.split(_NOT_PROSE.sub("", clipped(text))))
    return [
        part for part in parts if part and (_REQUEST.search(part) or not _QUESTION.search(part))
    ]
