"""The files that a git command would revert, and the branch that it would overwrite.

Commands come in the form that `git_options.plain` gives them.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from claude_hooks.client.common.repository import find_repository
from claude_hooks.daemon.guards.safety_scan.forms import Form
from claude_hooks.daemon.workspace.shell.model import UNKNOWN, ShellCommand, Word
from claude_hooks.daemon.workspace.shell.paths import resolved
from claude_hooks.providers.lazy_regex import lazy_regex

_REVERTING = [
    Form("git checkout|restore !-b|-B|-p|--orphan|--ours|--theirs"),
    Form("git rm -f !--cached"),
]
_MAGIC = lazy_regex(r":(?:\(([^)]*)\)|([/!^]*):?)(.*)", re.DOTALL)
_ONLY_A_PATH = lazy_regex(r"^[.:]|[*?]|\.[a-z]{1,4}$|/$")


class Pathspecs(Struct):
    included: list[Word] = []  # as paths and globs
    excluded: list[str] = []


class Overwriting(Struct, frozen=True):
    branch: str
    new_tip: str


def reverted(git: ShellCommand) -> Pathspecs | None:
    staged_only = git.has("--staged") and not git.has("--worktree")
    if staged_only or not any(form.fits(git) for form in _REVERTING):
        return None
    if git.has("--pathspec-from-file"):  # the list may not be written yet, so it may name any file
        return Pathspecs([Word.of(UNKNOWN, [git])])
    verb, *words = git.operands()
    if verb == "checkout" and "--" in git.arguments:
        words = git.arguments[git.arguments.index(Word("--")) + 1 :]
    elif verb == "checkout" and words and not _is_a_path(words[0], git):
        words = words[1:]
    specs = Pathspecs()
    for word in words:
        _add(specs, word, git.context.cwd)
    if specs.excluded and not specs.included:
        specs.included.append(Word("."))
    return specs


def overwritten(git: ShellCommand) -> Iterator[Overwriting]:
    verb, *words = git.operands() or [Word()]
    named = git.values("-B") if verb in ("checkout", "worktree") else []
    if verb == "switch":
        named = git.values("-C")
    if named:
        starts = words[2:] if verb == "worktree" else words  # after `add PATH`
        yield Overwriting(named[0], starts[0] if starts else "HEAD")
    elif verb == "branch" and words and git.has("-f", "-M", "-C") and not git.has("-d", "-D"):
        if git.has("-m", "-M", "-c", "-C"):
            yield Overwriting(words[-1], words[0] if len(words) > 1 else "HEAD")
        else:
            yield Overwriting(words[0], words[1] if len(words) > 1 else "HEAD")


def _is_a_path(word: Word, git: ShellCommand) -> bool:
    """With no `--`, checkout's first word is a branch if there is one of that name."""
    cwd = git.context.cwd
    if git.context.place != "here" or not cwd or UNKNOWN in word:
        return bool(_ONLY_A_PATH.search(word))
    exists = os.path.lexists(resolved(word, cwd) or "")
    return bool(exists or _ONLY_A_PATH.search(word)) and not _is_a_branch(word, cwd)


def _is_a_branch(name: str, cwd: str) -> bool:
    if repository := find_repository(cwd):
        with suppress(OSError):
            if os.path.isfile(f"{repository.common}/refs/heads/{name}"):
                return True
            packed = (repository.common / "packed-refs").read_text("utf-8", "replace")
            return f" refs/heads/{name}\n" in packed
    return False


def _add(specs: Pathspecs, word: Word, cwd: str | None) -> None:
    if not (magic := _MAGIC.fullmatch(word)):
        specs.included.append(word)
        return
    kinds, path = {*(magic[1] or "").split(","), *(magic[2] or "")}, magic[3]
    if "icase" in kinds:
        path = re.sub("[A-Za-z]", lambda found: f"[{found[0]}{found[0].swapcase()}]", path) + "*"
    if "glob" in kinds:
        path = path.replace("**/", "*")
    if kinds & {"top", "/"} and cwd and (repository := find_repository(cwd)):
        path = os.path.join(repository.top, path)
    if kinds & {"exclude", "!", "^"}:
        specs.excluded.append(path)
    else:
        specs.included.append(Word.of(path or ".", word.origins))
