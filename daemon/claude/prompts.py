"""Telling what a person typed from what Claude Code put in a prompt's place."""

import re

_MACHINE_OPENINGS = (
    "<task-notification>",
    "<local-command-",
    "<command-name>",
    "<bash-input>",
    "<bash-stdout>",
    "<teammate-message",
)
_WRAPPERS = ("system-reminder", "ide_opened_file", "ide_selection", "ide_diagnostics")


def is_machine_prompt(prompt: str) -> bool:
    return prompt[:200].lstrip().startswith(_MACHINE_OPENINGS)


def typed_text(prompt: str) -> str:
    """The prompt as it was typed: a skill call as `/name args`, and no added reminders."""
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
    opening = re.compile(f"<{tag}[ >]")
    while (start := opening.search(text, position)) and (
        end := text.find(f"</{tag}>", start.end())
    ) >= 0:
        kept.append(text[position : start.start()])
        position = end + len(tag) + 3
    return "".join(kept) + text[position:]
