"""The memories that a prompt is never given, however well they match. Pure."""

from claude_hooks.daemon.memory.classifiers.kinds import is_rule_or_suggestion
from claude_hooks.daemon.memory.rules.echoes import is_only_an_echo
from claude_hooks.daemon.memory.text.gists import is_unanswered
from claude_hooks.providers.memory.records import Memory


def objection_to(memory: Memory) -> str:
    """Empty if there is none."""
    if is_rule_or_suggestion(memory) or is_only_an_echo(memory):
        return "a rule, which is given as one"
    if memory.type == "entity":
        return "only a name"
    if is_unanswered(memory):
        return "nothing came of it"
    return ""
