"""The user's own deny and ask rules, which Claude Code would hold against a rewrite only."""

import re
from collections.abc import Iterator

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.setup import settings
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.hosts.events import PreToolUse
from claude_hooks.daemon.workspace import claude_settings
from claude_hooks.daemon.workspace.shell.model import UNKNOWN, Script
from claude_hooks.providers.lazy_regex import lazy_regex

_RULE = lazy_regex(r"\b(Bash|Read|Edit)\b(?:\((.*?)\)(?=[\s,\"']|$))?", re.DOTALL)
_RULE_FLAGS = ("--disallowedTools", "--disallowed-tools", "--settings")


def could_match(call: Call[PreToolUse], script: Script) -> bool:
    """Errs towards yes, which costs only a rewrite."""
    try:
        rules = [found.groups("") for rule in _rules(call) for found in _RULE.finditer(rule)]
    except (UserError, OSError):
        return True
    texts = [call.event.command.casefold(), *(one.text.casefold() for one in script.commands)]
    guessed = not script.parsed or any(UNKNOWN in one.program for one in script.commands)
    for tool, content in rules:
        # A path rule also binds commands, such as `cat`, that name the file.
        pieces = re.split(
            r":\*|[*\s]+" if tool == "Bash" else r"[*/~]+|^\.(?=/)|[\[{].*", content.casefold()
        )
        pieces = list(filter(None, pieces))[0 if tool == "Bash" else -1 :]
        by_glob = tool != "Bash" and any("*" in text for text in texts)
        if (
            guessed
            or by_glob
            or any(_holds_in_order(text, pieces, whole=tool == "Bash") for text in texts)
        ):
            return True
    return False


def _holds_in_order(text: str, pieces: list[str], *, whole: bool) -> bool:
    at = 0
    for piece in pieces:
        is_short_name = whole and at == 0 and len(piece) <= 3  # `rm` is not in `format`
        boundary = r"(?<!\w)" if is_short_name else ""
        if not (found := re.compile(boundary + re.escape(piece)).search(text, at)):
            return False
        at = found.end()
    return True


def _rules(call: Call[PreToolUse]) -> Iterator[str]:
    words = claude_settings.command_line(call)
    for at, word in enumerate(words):
        if word.partition("=")[0] in _RULE_FLAGS:
            yield from words[at:]
    for file in claude_settings.files(call, words):
        if isinstance(permissions := settings.load(file).get("permissions"), dict):
            yield from (
                str(rule) for kind in ("deny", "ask") for rule in permissions.get(kind) or ()
            )
