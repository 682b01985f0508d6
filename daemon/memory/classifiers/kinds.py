"""Telling what kind of thing a piece of work, a note or a prompt is, in any language."""

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.classifiers.classifier import Classifier, by_wording
from claude_hooks.daemon.memory.text.sentences import sentences_of
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.providers.memory.records import Kind, Memory
from claude_hooks.providers.memory.text import prompt_and_result

# A key of a memory's metadata: what it lays down, where its text alone would suggest otherwise.
STATEMENT = "statement"
RULES_SAID = "rules_said"  # another, of a task's: the sources of the rules that were said in it
RULE, SUGGESTION = RULE_KINDS = ("preference", "suggestion")

_AT_EACH_END = 6  # sentences of a text; among many more, one would always seem to be a warning
_LONGEST_OBJECTION = 400


def is_rule_or_suggestion(memory: Memory) -> bool:
    """These are given as rules or not at all, and never recalled."""
    return memory.kind in RULE_KINDS


async def kind_of(
    runtime: Runtime, asked: str, outcome: str, *, edited: bool, recovered: bool
) -> Kind:
    """Of a piece of work. Never `preference`: a rule is a memory of its own."""
    finds = runtime.service(Classifier).finds
    request, result = _statements(asked), _statements(outcome)
    if await finds("decision", request):
        return "decision"
    if await finds("gotcha", [*result, *request]):
        return "gotcha"
    is_repair = recovered or (edited and await finds("trouble", sentences_of(asked)[:3]))
    if await finds("fix", result) or (result and is_repair):
        return "fix"
    return "decision" if await finds("decision", result) else "general"


async def of_note(runtime: Runtime, text: str) -> Kind:
    finds, sentences = runtime.service(Classifier).finds, _statements(text)
    kinds: tuple[Kind, ...] = ("gotcha", "decision", "fix")
    for kind in kinds:
        if await finds(kind, sentences):
            return kind
    return "general"


async def objection_in(runtime: Runtime, turn: Turn) -> str:
    """Its opening prompt, if that corrects the turn before: "No, that belongs in the importer"."""
    opening = [one.own_words for one in turn.utterances if one.role == "prompt"][:1]
    said = " ".join("".join(opening).split())
    if len(said) > _LONGEST_OBJECTION:
        return ""
    return (
        said if await runtime.service(Classifier).finds("correction", _statements(said)[:1]) else ""
    )


async def redirects(runtime: Runtime, turn: Turn) -> bool:
    """Whether its prompt says what to do instead of something."""
    return await runtime.service(Classifier).finds("redirection", sentences_of(turn.own_words)[:3])


def warning_in(text: str) -> str:
    return "".join(by_wording("gotcha", _statements(text))[:1])


def rules_in(text: str) -> list[str]:
    """The sentences that read like a rule, by their wording alone."""
    return by_wording("rule_sentence", _statements(text))


def statement_of(memory: Memory) -> str:
    """What it lays down, without the work around that. Empty for work that lays down nothing."""
    turn = prompt_and_result(memory.text)
    if turn is None:
        return memory.text.strip()
    if memory.kind != "decision":
        return ""
    if STATEMENT in memory.metadata:
        return str(memory.metadata[STATEMENT])
    stated = (by_wording("decision", _statements(part)) for part in turn)
    return " ".join(next(filter(None, stated), []))


def _statements(text: str) -> list[str]:
    found = [one for one in dict.fromkeys(sentences_of(text)) if not one.endswith(("?", "？"))]
    return found[:_AT_EACH_END] + found[_AT_EACH_END:][-_AT_EACH_END:]
