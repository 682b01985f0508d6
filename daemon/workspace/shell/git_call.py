"""What git's own options, those before the verb, do to a command."""

from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.daemon.workspace.shell.model import CommandContext, ShellCommand, Word
from claude_hooks.daemon.workspace.shell.paths import resolved

_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")


class GitCall(Struct, frozen=True):
    verb: Word
    arguments: list[Word]
    context: CommandContext  # its folder is that of `-C`
    aliases: dict[str, str]  # that `-c` gives


def git_call(git: ShellCommand) -> GitCall | None:
    """None if it has no verb."""
    words, context, aliases = iter(git.arguments), git.context, dict[str, str]()
    for word in words:
        if not word.startswith("-") or word in ("--help", "-h"):
            return GitCall(word, list(words), context, aliases)
        name, has_value, attached = word.partition("=")
        if name not in _WITH_VALUE:
            continue
        value = attached if has_value else next(words, "")
        if name in ("-C", "--work-tree"):
            former = context.former_cwd and resolved(value, context.former_cwd)
            context = replace(context, cwd=resolved(value, context.cwd), former_cwd=former)
        elif name == "--git-dir" and not git.has("--work-tree"):
            context = replace(context, cwd=None)
        elif name == "-c":
            key, _, text = value.partition("=")
            aliases |= alias_in(key, text)
    return None


def alias_in(key: str, value: str) -> dict[str, str]:
    """The alias that a setting makes, if any. Git ignores the case of its name."""
    section, _, name = key.lower().partition(".")
    return {name: value} if section == "alias" else {}
