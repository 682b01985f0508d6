"""What each role is told, and reading what it says. No I/O."""

import re

from claude_hooks.daemon.opinions.agent.loop import GROUND_RULES
from claude_hooks.daemon.opinions.consultants import RoleName, Strictness
from claude_hooks.providers.lazy_regex import lazy_regex

_VERDICT_FORM = """End in this form:
CORRECTIONS:
- each wrong claim or citation, and what is right (or: none)
VERDICT: accept, or more if something that matters is still unknown
RESEARCH:
- with `more`, each question that is still to be answered"""
_DUTIES: dict[RoleName, str] = {
    "planner": "Split the question into parts that can be researched apart. Answer only with a"
    " numbered list of them, as few as will do.",
    "researcher": "Answer your part from the project's own files. Report facts, each with its"
    " citation, and what you could not find.",
    "tool_executor": "Carry out the researcher's plan with your tools. Report what you found, with"
    " citations and short quotations, and no opinion.",
    "critic": "Check the research against the files: open the lines that it cites, and look"
    f" for what it missed. {_VERDICT_FORM}",
    "meta_critic": f"Weigh the critics, and check what they dispute. {_VERDICT_FORM}",
    "coder": "If the question calls for code, write it with write_file, which writes to a folder"
    " apart from the project. Then say briefly what you wrote. Nothing is run.",
    "synthesizer": "Write the final answer from the research. The critic's corrections overrule it."
    " Keep the citations, leave out what is marked unverified, and say what remains unknown.",
    "adversary": "Try to refute the answer. List only objections that the files support, or say"
    " that you found none.",
    "skeptic": "Try to disprove the claim from the files. Give your grounds briefly, and"
    " end with the line `VERDICT: true`, `VERDICT: false` or `VERDICT: unknown`.",
    "distiller": "Condense these notes into at most ten lasting facts about the project.",
}
_STRICTNESS: dict[Strictness, str] = {
    "lax": "Object only to what would change the answer.",
    "normal": "Check the claims that the answer will rest on.",
    "strict": "Check every citation, and accept no claim without one.",
    "adversarial": "Assume that the research is wrong, and hunt for counter-examples.",
}
LENSES = ("whether the cited lines say what is claimed", "what was overlooked", "the reasoning")
PLAN_ONLY = (
    "You have no tools. List what a colleague should read or search for, to answer your part."
)

_ITEM = lazy_regex(r"(?m)^\s*(?:\d+[.)]|[-*•])\s+(\S.*)")
_LABEL = r"(?im)^[ \t#*_>]*{}[*_]* ?(?::[*_]*|$)"


def system(role: RoleName) -> str:
    name = role.replace("_", " ")
    return (
        f"You are the {name} of a council on a software project. {GROUND_RULES}\n\n{_DUTIES[role]}"
    )


def sections(*parts: tuple[str, str]) -> str:
    return "\n\n".join(f"## {heading}\n{text}" for heading, text in parts if text)


def manner(strictness: Strictness, focus: str) -> str:
    return f"Be {strictness}. {_STRICTNESS[strictness]}" + (f" Focus on: {focus}" if focus else "")


def items_in(text: str, most: int) -> list[str]:
    items = dict.fromkeys(one.strip() for one in _ITEM.findall(text))
    return [one for one in items if one.lower().strip(". ") != "none"][:most]


def verdict_in(text: str) -> str:
    found = re.findall(r"(?i)\bverdict[*_]* ?[:\n][\s*_`]*([a-z]+)", text)
    return found[-1].lower() if found else ""


def block_in(text: str, label: str) -> str:
    *before, rest = re.split(_LABEL.format(label), text)
    if not before:
        return ""
    return re.split(_LABEL.format("(?:verdict|research|corrections)"), rest)[0].strip()


def further_questions(critique: str, most: int) -> list[str]:
    """Empty if the critic accepts the research."""
    if verdict_in(critique) not in ("more", "needs", "revise", "reject"):
        return []
    asked = block_in(critique, "research")
    return items_in(asked, most) or [asked or "Settle the critic's objections."]
