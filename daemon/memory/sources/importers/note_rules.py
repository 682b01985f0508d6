"""The standing instructions in Claude Code's own notes, each worded to stand alone."""

import re

from claude_hooks.daemon.memory.classifiers.classifier import by_wording
from claude_hooks.daemon.memory.text.sentences import sentences_of
from claude_hooks.providers.lazy_regex import lazy_regex

_LABEL = lazy_regex(r"(?im)(?:^[-* ]*|\*\*|(?<=[.!] ))(why|how to apply)(?::\*\*|\*\*:|:)\s*")
_BULLET = lazy_regex(r"(?m)^[ \t]*(?:[-*+]|\d+[.)])\s+")
# The classifier was fitted on prompts, and takes a fact such as "Tests use pytest" for a rule.
_ORDER = lazy_regex(
    r"(?i)(?:always|never|don['’]t|do not|use|prefer|avoid|run|ask|keep"
    r"|(?:the )?user (?:always |never )?(?:prefers|wants))\b"
)
_ANY_SUBJECT = lazy_regex(r"(?i)memory|note|rule|preference|feedback|convention|workflow|general")
_LONGEST_INSTRUCTION = 400
_BRIEF = 300  # a session's start has room for few that are longer


def of_note(note_type: str, body: str, summaries: list[str]) -> str:
    """Empty if it is no rule. The first paragraph is what a session is given, and nothing is lost.

    The user's guidance has the type `feedback`. Any other note must open with an order.
    """
    lead, *labelled = _LABEL.split(body)
    opening, _, more = lead.strip().partition("\n\n")
    if opening.endswith(":"):  # with the list that it leads into
        listed, _, more = more.partition("\n\n")
        opening = f"{opening}\n{listed}"
    if note_type == "reference" or not (note_type == "feedback" or _is_an_order(opening)):
        return ""
    candidates = [one for one in map(_in_one_line, [opening, *summaries]) if _stands_alone(one)]
    if not candidates:
        return ""
    instruction = next(filter(_reads_as_a_rule, candidates), candidates[0])
    given, rest = instruction, [] if instruction == _in_one_line(opening) else [opening]
    pairs = zip(labelled[::2], labelled[1::2], strict=True)
    for label, text in sorted(pairs, key=lambda pair: pair[0].lower() != "why"):
        first, _, further = text.strip().partition("\n\n")
        part = f"{label.capitalize()}: {_in_one_line(first)}"
        if label.lower() == "why" or len(given) + len(part) < _BRIEF:
            given = f"{given} {part}"
        else:
            rest.append(part)
        rest.append(further)
    return "\n\n".join(filter(None, map(str.strip, [given, more, *rest])))


def parted(section: str, heading: str) -> tuple[list[str], str]:
    """The orders in a list, and the rest of the text. One with lines below it stays with those."""
    subject = heading.rpartition(" > ")[2]
    scope = f" Applies to: {subject}." if subject and not _ANY_SUBJECT.search(subject) else ""
    rules, rest, lines, is_in_context = [], [], section.split("\n"), False
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        is_item = bool(_BULLET.match(line)) and not line[0].isspace()
        is_whole = not following.strip() or following[0] in "-*+"
        if is_item and is_whole and not is_in_context and _is_an_order(line):
            rules.append(_in_one_line(line) + scope)
        else:
            rest.append(line)
        # After "If the build fails:", or within a block of code, an order does not stand alone.
        is_in_context = is_in_context or line.rstrip("* ").endswith(":") or line.startswith("```")
    return list(dict.fromkeys(rules)), "\n".join(rest).strip()


def _is_an_order(text: str) -> bool:
    line = _in_one_line(text)
    if not (_ORDER.match(line) and _stands_alone(line)) or text.lstrip()[:1].isdigit():
        return False  # a numbered line is a step
    return bool(by_wording("rule_sentence", sentences_of(line)[:1]))


def _reads_as_a_rule(line: str) -> bool:
    return bool(_ORDER.match(line) or by_wording("rule_sentence", sentences_of(line)))


def _stands_alone(line: str) -> bool:
    """Not so "Don't do that again"."""
    first = sentences_of(line)[:1]
    return bool(first) and len(line) <= _LONGEST_INSTRUCTION and not by_wording("leaning", first)


def _in_one_line(text: str) -> str:
    """Without bullets and bold type, and with a full stop after each item."""
    plain = re.sub(r"(?<![\w/*])\*\*(?=\w)([^*\n]+)\*\*", r"\1", text)
    items = filter(None, (" ".join(item.split()) for item in _BULLET.split(plain)))
    return " ".join(item if item[-1] in ".!?:;。" else f"{item}." for item in items)
