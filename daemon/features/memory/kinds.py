"""Giving a turn or a note its kind, by rules. The rules know English only."""

import re

from ....providers.memory.records import Kind, Memory
from ....providers.memory.text import prompt_and_result
from ...claude.transcript import Turn
from ...services.memory.query import clipped

_SHORT_PROMPT = 300  # in a longer one, "never" is part of the task rather than a habit
_LONGEST_STATEMENT = 300


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|^(?:>| {4}|\t)[^\n]*", re.DOTALL | re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_QUOTED = re.compile(r'"[^"\n]{0,200}"|`[^`\n]{0,200}`')
_QUESTION = _any(r"\?$", r"^(?:why|what|which|how|where|should|shall|is|are|does|did|if)\b")
_PASSING = _any(r"\b(?:for now|this time|just this once|for the moment|for this (?:task|one))\b")

_LEAD = r"(?:^|[,;:] ?| - )(?:(?:please|and|but|also|so|ok|actually|just|we|you|i|should|must) )*"
_WHAT_CODE_DOES = (
    r"(?:returns?|raises?|throws?|fails?|gets?|is|was|mind|[a-z]+[^se]s|[a-z]{3,}ed)\b"
)
_DO_NOT = r"(?:don['’]?t|do not)"
_HABIT = _any(rf"{_LEAD}(?:always|never) (?!{_WHAT_CODE_DOES})\w", rf"{_LEAD}prefer \w")
_STANDING = _any(
    r"\b(?:from now on|going forward|as a rule|from here on|my preference is)\b",
    r"^in (?:the )?future\b",
    r"\b(?:i|we) (?:\w+ly |always |much )?prefer\b",
    r"\b(?:remember|make sure|be sure)(?: to| that| you| we|[:,])* (?:always|never)\b",
    rf"{_LEAD}{_DO_NOT} (?:ever\b|\w.*\b(?:again|any ?more|in this (?:repo|project|codebase)))",
)
_EVERYWHERE = _any(r"\b(?:in|for|across) (?:all|every|any)(?: of)?(?: my| our)? (?:project|repo)")
_CHOICE = _any(
    r"\b(?:(?:we|i)(?:['’]ve| have)? (?:decided|chose|chosen|settled on|agreed))\b",
    r"^decided\b|\bdecision ?(?::|is\b)",
    r"\b(?:we['’]ll|we will|let['’]?s|we['’]re|we are|we should|we) (?:now )?"
    r"(?:us(?:e|ing) (?!it\b|that\b|this\b)|go(?:ing)? with|switch(?:ing|ed)?\b|stick with|adopt)",
    r"\b(?:switch|mov|migrat|chang)(?:ed|ing)\b.{0,60}\bfrom \S+(?: \S+)? to\b",
    r"\bwe (?:no longer|stopped|replaced|dropped)\b",
)
_INSTEAD = _any(rf"{_LEAD}(?:use|switch|go with)\b.{{0,80}}\b(?:instead|rather than|not)\b")
_REPORTED_CHOICE = _any(r"\b(?:we|i) (?:decided|chose|went with|settled on)\b", r"^\W*decision\b")
_TRAP = _any(
    r"\b(?:gotcha|watch out|beware|be careful|pitfall|footgun|caveat|heads[- ]up)\b",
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
    r"\b(?:not|n['’]t|never|unable to) (?:yet |been |be |able to )*(?:fix|resolv|solv|find)",
    r"\bstill (?:fail|broken)",
)
_TROUBLE = _any(r"\b(?:fix|bug|broken|crash\w*|fail\w*|error|regression|wrong)\b")


def of_turn(turn: Turn) -> Kind:
    prompt, result = "\n".join(turn.prompts), "\n".join(turn.replies) or turn.progress
    if preferences_in(prompt):
        return "preference"
    if _decisions_in(prompt):
        return "decision"
    said = "\n".join(_sentences(result))
    if _TRAP.search(said) or _TRAP.search("\n".join(_sentences(prompt))):
        return "gotcha"
    repaired = turn.edited and (turn.errors or _TROUBLE.search(prompt[:_SHORT_PROMPT]))
    if turn.recovered or ((repaired or _FIXED.search(said)) and not _NOT_FIXED.search(said)):
        return "fix" if result else "general"
    return "decision" if any(map(_REPORTED_CHOICE.search, said.split("\n"))) else "general"


def of_note(text: str) -> Kind:
    if _TRAP.search(clipped(text)):
        return "gotcha"
    return of_turn(Turn(prompts=[text], replies=[text]))


def preferences_in(prompt: str) -> list[str]:
    patterns = (_STANDING, _HABIT) if len(prompt) <= _SHORT_PROMPT else (_STANDING,)
    return _stating(prompt, patterns)


def for_every_project(prompt: str) -> str:
    return " ".join(filter(_EVERYWHERE.search, preferences_in(prompt)))


def statement_of(memory: Memory) -> str:
    """What it lays down, without the work around that. Empty for a turn that lays down none."""
    turn = prompt_and_result(memory.text)
    if turn is None:
        return memory.text.strip()
    if memory.kind not in ("preference", "decision"):
        return ""
    prompt, result = turn
    stated = preferences_in(prompt) or _decisions_in(prompt)
    return " ".join(stated or _stating(result, (_REPORTED_CHOICE,)))


def _decisions_in(prompt: str) -> list[str]:
    return _stating(prompt, (_CHOICE, _INSTEAD) if len(prompt) <= _SHORT_PROMPT else (_CHOICE,))


def _stating(text: str, patterns: tuple[re.Pattern[str], ...]) -> list[str]:
    return [
        sentence
        for sentence in _sentences(text)
        if len(sentence) <= _LONGEST_STATEMENT
        and not _PASSING.search(sentence)
        and any(pattern.search(_QUOTED.sub("x", sentence)) for pattern in patterns)
    ]


def _sentences(text: str) -> list[str]:
    """Those that assert something."""
    parts = (part.strip(" -*") for part in _SENTENCE_END.split(_NOT_PROSE.sub("", clipped(text))))
    return [part for part in parts if part and not _QUESTION.search(part)]
