"""Telling what a person typed from what a host or another agent put in a prompt's place."""

import re

from claude_hooks.daemon.hosts.segment import Author
from claude_hooks.providers.lazy_regex import lazy_regex

_MACHINE_OPENINGS = (
    "<task-notification>",
    "<local-command-",
    "<command-name>",
    "<bash-input>",
    "<bash-stdout>",
)
_AGENT_OPENINGS = (
    "<agent-message",
    "<cross-session-message",
    "<teammate-message",
    "Another Claude session sent a message",
    "A peer session sent a message",
)
_WRAPPERS = (
    "system-reminder",
    "system_instruction",
    "system-instruction",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
)
_TEAMMATES_SIGNAL = lazy_regex(
    r'<teammate-message [^>]*>\s*\{"type":"(?:idle_notification|teammate_terminated|shutdown_\w+)"'
    r"[^\n]*\s*</teammate-message>"
)
PLAN_OPENING = "Implement the following plan:\n\n"  # Claude Code's, on a plan accepted by clearing


def is_machine_prompt(prompt: str) -> bool:
    """Claude Code's own, with no request in it."""
    opening = prompt[:200].lstrip()
    if opening.startswith("<teammate-message"):
        return not _TEAMMATES_SIGNAL.sub("", prompt).strip()
    return opening.startswith(_MACHINE_OPENINGS)


def author_by_opening(text: str) -> Author:
    """For when there is no `origin` to go by, as in a hook. `text` is from `typed_text`."""
    if text.startswith(_AGENT_OPENINGS):
        return "agent"
    return "model" if text.startswith(PLAN_OPENING) else "typed"


def typed_text(prompt: str) -> str:
    """The prompt as it was sent: a skill call as `/name args`, and nothing that a host added."""
    if prompt.startswith("<command-message>"):
        return f"{tag_text(prompt, 'command-name')} {tag_text(prompt, 'command-args')}".strip()
    for tag in _WRAPPERS:
        prompt = without_tag(prompt, tag)
    return prompt.strip()


def tag_text(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]


def without_tag(text: str, tag: str) -> str:
    """Drops each closed <tag>...</tag> span."""
    kept, position = [], 0
    opening = re.compile(f"(?<!`)<{tag}[ >]")  # in backticks it is only spoken of
    while (start := opening.search(text, position)) and (
        end := text.find(f"</{tag}>", start.end())
    ) >= 0:
        kept.append(text[position : start.start()])
        position = end + len(tag) + 3
    return "".join(kept) + text[position:]
