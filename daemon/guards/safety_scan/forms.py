"""The small language in which rules describe commands.

A form is a program and then terms, each with alternatives joined by `|`:

    git push -f|--force     verbs come in order, and a flag anywhere
    git clean -f !-n        this flag must be absent
    git push ~+*            some argument fits this glob (`!~`: none does)
    az ... delete           any verbs may come between
"""

import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import translate
from functools import cached_property

from claude_hooks.daemon.workspace.shell.model import ShellCommand

_HARMLESS = ("--help", "-help", "--dry-run", "--dryrun", "-whatif", "--what-if", "--simulate")


class ScanRule:
    def __init__(
        self,
        name: str,
        reason: str,
        *forms: str,
        when: Callable[[ShellCommand], bool] | None = None,
    ) -> None:
        self.name, self.reason = name, reason
        self.forms = [Form(form) for form in forms]
        self._when = when

    def applies(self, command: ShellCommand, form: "Form") -> bool:
        return form.fits(command) and (self._when is None or self._when(command))


class Form:
    def __init__(self, text: str) -> None:
        programs, *self._terms = text.split()
        self.programs = programs.split("|")

    def fits(self, command: ShellCommand) -> bool:
        if is_rehearsal(command) or not _has_verbs(command.arguments, self._verbs):
            return False
        for wanted, flags, glob in self._conditions:
            found = any(map(glob.match, command.arguments)) if glob else command.has(*flags)
            if found != wanted:
                return False
        return True

    @cached_property
    def _verbs(self) -> list[re.Pattern[str] | None]:
        return [
            None if term == "..." else _glob(term) for term in self._terms if term[0] not in "-!~"
        ]

    @cached_property
    def _conditions(self) -> list[tuple[bool, list[str], re.Pattern[str] | None]]:
        terms = [
            (term[0] != "!", term.removeprefix("!")) for term in self._terms if term[0] in "-!~"
        ]
        return [
            (wanted, term.split("|"), _glob(term[1:]) if term[0] == "~" else None)
            for wanted, term in terms
        ]


class ScanRules:
    def __init__(self, rules: Iterable[ScanRule]) -> None:
        self._by_program: dict[str, list[tuple[ScanRule, Form]]] = {}
        for rule in rules:
            for form in rule.forms:
                for program in form.programs:
                    self._by_program.setdefault(program, []).append((rule, form))

    def against(self, command: ShellCommand) -> Iterator[ScanRule]:
        """`mkfs.ext4` has the rules of `mkfs`, and `pip3.12` those of `pip3`."""
        known = self._by_program.get(command.program.partition(".")[0], ())
        return (rule for rule, form in known if rule.applies(command, form))


def is_rehearsal(command: ShellCommand) -> bool:
    words = command.arguments
    if command.program in ("sudo", "doas"):  # the flags are another command's
        return False
    return command.has(*_HARMLESS) or "help" in words[:1] or words[-1:] == ["-h"]


def _glob(alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, alternatives.split("|"))), re.IGNORECASE)


def _has_verbs(words: Iterable[str], verbs: list[re.Pattern[str] | None]) -> bool:
    """No tool's options are known, so the word after a flag may be its value, or may not."""
    reached, after_flag = {0}, False
    for word in words:
        if len(verbs) in reached or not reached:
            break
        if word.startswith("-"):
            after_flag = "=" not in word
            continue
        following = set(reached) if after_flag else set()
        for at in reached:
            if (verb := verbs[at]) is None:
                following.add(at)
                if not after_flag and (last := verbs[at + 1]) and last.match(word):
                    following.add(at + 2)
            elif verb.match(word):
                following.add(at + 1)
        reached, after_flag = following, False
    return len(verbs) in reached
