"""The files that a command would delete, overwrite or open up."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.daemon.guards.safety_scan import git_losses, searches
from claude_hooks.daemon.guards.safety_scan.forms import is_rehearsal
from claude_hooks.daemon.workspace.shell.model import UNKNOWN, ShellCommand, Word
from claude_hooks.providers.lazy_regex import lazy_regex

Harm = Literal["tree", "file", "revert", "permissions", "overwrite", "append"]

_LISTERS = ("find", "get-childitem", "ls", "fd", "fdfind")
_FILTERS = ("grep", "rg", "where-object", "where", "?", "awk", "head", "tail")
_FIND_NAMES = ("-name", "-iname", "-path", "-ipath", "-wholename", "-filter", "-include")
_FIND_TESTS = lazy_regex(r"-(?:i?regex|[acm](?:time|min)|newer\w*|size|user|perm|lname|xtype)")
_FD_VALUED = (
    "-e --extension -t --type -E --exclude -d --max-depth --min-depth -S --size -j --threads"
    " --changed-within --changed-before -o --owner"
)


class Target(Struct, frozen=True):
    harm: Harm
    path: str  # as it was given, after expansion
    cwd: str | None
    names: tuple[str, ...] = ()  # only what fits one of these globs, anywhere below the path
    spared: tuple[str, ...] = ()  # paths and globs, from the same folder


def targets(command: ShellCommand) -> Iterator[Target]:
    for target in _targets(command):
        yield target
        if former := command.context.former_cwd:
            yield replace(target, cwd=former)


def _targets(command: ShellCommand) -> Iterator[Target]:
    cwd, replaces = command.context.cwd, command.replaces_outputs and not command.has("-a")
    yield from (
        Target("overwrite" if replaces else "append", word, cwd) for word in command.outputs
    )
    if command.program in ("cp", "sed"):
        yield from (Target("append", word, cwd) for word in command.changed_files)
    if is_rehearsal(command):
        return
    if command.program == "git" and (specs := git_losses.reverted(command)):
        for target in _named("revert", specs.included, cwd):
            yield replace(target, spared=tuple(specs.excluded))
    elif found := _harm(command):
        harm, words = found
        if command.program == "find":
            yield from _listed(harm, command, [])
        yield from _named(harm, words, cwd)


def _named(harm: Harm, words: list[Word], cwd: str | None) -> Iterator[Target]:
    of_a_list: Harm = "tree" if harm == "file" else harm
    for word in filter(None, words):
        lister = next((one for one in word.origins if one.program in _LISTERS), None)
        if lister and word.startswith(UNKNOWN):
            yield from _listed(of_a_list, lister, word.origins)
        elif word == UNKNOWN and any(one.program == "git" for one in word.origins):
            yield Target(of_a_list, ".", cwd, ("*",))
        elif word == UNKNOWN and (search := next(filter(searches.lists_files, word.origins), None)):
            names, roots = searches.sought(search)
            for root in roots or [Word(".")]:
                yield Target(of_a_list, root, search.context.cwd, tuple(names))
        else:
            yield Target(harm, word, cwd)


def _harm(command: ShellCommand) -> tuple[Harm, list[Word]] | None:
    match command.program:
        case "rm" | "grm":
            return "tree" if command.has("-r", "-R", "--recursive") else "file", command.operands()
        case "rimraf":
            return "tree", command.operands()
        case "shred" | "unlink" | "truncate":
            return "file", command.operands("-n -s")
        case "remove-item":
            words = command.operands("-filter -include -exclude -erroraction -ea")
            deep = any(
                re.fullmatch(r"-r(?:f|e\w*)?(?::\$true)?|/s", w, re.I) for w in command.arguments
            )
            words = [word for word in words if not re.fullmatch(r"/\w", word)]
            return "tree" if deep else "file", words or [Word.of(UNKNOWN, command.stdin.sources)]
        case "find" if "-delete" in command.arguments:
            return "tree", []
        case "rsync" if not command.has("-n") and any(f.startswith("--del") for f in command.flags):
            destination = command.operands("-e --exclude --include --filter")[-1:]
            return "tree", [Word(re.sub(r"^[\w.@-]{2,}:", UNKNOWN, one)) for one in destination]
        case "robocopy" if {"/mir", "/purge"} & {word.lower() for word in command.arguments}:
            return "tree", command.arguments[1:2]
        case "mv" if command.arguments[-1:] == ["/dev/null"]:
            return "tree", command.operands()[:-1]
        case "chmod" | "chown" | "chgrp" | "chattr" | "setfacl":
            modes = sum(bool(re.fullmatch(r"-[rwxX]+|--reference.*", w)) for w in command.arguments)
            return "permissions", command.operands()[0 if modes else 1 :]
        case "icacls" | "takeown" if len(command.arguments) > 1:
            return "permissions", [word for word in command.arguments if word[:1] != "/"][:1]
    return None


def _listed(harm: Harm, lister: ShellCommand, pipeline: Sequence[ShellCommand]) -> Iterator[Target]:
    words = lister.arguments
    if "-empty" in words:
        return
    names = lister.values(*_FIND_NAMES)
    if lister.program == "find":
        words = [word for word in words if word not in ("-L", "-H", "-P")]
        ends = (at for at, word in enumerate(words) if word[:1] in "-(!")
        roots = words[: next(ends, len(words))]
        acts = words.index(Word("-delete")) if "-delete" in words else len(words)
        names = [name for name in names if name in words[:acts] and not _is_negated(name, words)]
    elif lister.program in ("fd", "fdfind"):
        names, roots = _sought_by_fd(replace(lister, arguments=words[: lister.own_words]))
    else:
        roots = lister.operands(" ".join(_FIND_NAMES))
    narrowed = any(map(_FIND_TESTS.fullmatch, words)) or any(
        c.program in _FILTERS for c in pipeline
    )
    for root in roots or [Word(".")]:
        yield Target(harm, root, lister.context.cwd, tuple(names or (["*"] if narrowed else [])))


def _sought_by_fd(fd: ShellCommand) -> tuple[list[Word], list[Word]]:
    """Globs that take in all that it would find, and the folders where it looks."""
    pattern, *roots = fd.operands(_FD_VALUED) or [Word()]
    if fd.has("-g", "--glob"):
        glob = str(pattern)
    elif re.fullmatch(r"\^?(?:[\w.-]|\\\.)+\$?", pattern) and pattern != ".":
        text = pattern.strip("^$").replace("\\", "")
        glob = ("" if pattern[0] == "^" else "*") + text + ("" if pattern[-1] == "$" else "*")
    else:
        glob = "*"
    extensions = [Word(f"*.{one.lstrip('.')}") for one in fd.values("-e", "--extension")]
    return extensions if extensions and glob == "*" else [Word(glob)], roots


def _is_negated(name: Word, words: list[Word]) -> bool:
    at = words.index(name) if name in words else 0
    return not {"!", "-not"}.isdisjoint(words[max(at - 2, 0) : at]) or words[at + 1 : at + 3] == [
        "-prune",
        "-o",
    ]
