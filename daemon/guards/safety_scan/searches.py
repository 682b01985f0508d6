"""Searches of files' contents that print the files' names, as `rg -l` does."""

from msgspec import Struct

from claude_hooks.daemon.workspace.shell.model import ShellCommand, Word


class _Searcher(Struct, frozen=True):
    listing: str  # the options with which it prints names
    valued: str  # those that take the next word
    no_pattern: str  # those with which the first operand is a path, and no pattern
    globs: str = ""  # those that limit it to some names


_COMMON = "-A -B -m --after-context --before-context --max-count"
_GREP = _Searcher(
    "-l -L --files-with-matches --files-without-match",
    f"{_COMMON} -C -e -f -d -D --regexp --file --include --exclude --exclude-dir",
    "-e -f --regexp --file",
    "--include",
)
_SEARCHERS = {
    **dict.fromkeys(("grep", "egrep", "fgrep", "ggrep"), _GREP),
    "rg": _Searcher(
        "-l --files --files-with-matches --files-without-match",
        f"{_COMMON} -C -e -f -g -t -T -d -j -E --regexp --file --glob --iglob --type --type-not"
        " --max-depth --max-filesize --threads --encoding --ignore-file --sort --color",
        "-e -f --regexp --file --files",
        "-g --glob",
    ),
    "ag": _Searcher(
        "-l -L -g --files-with-matches --files-without-matches",
        f"{_COMMON} -G --file-search-regex --ignore --ignore-dir --depth",
        "",
    ),
    "ack": _Searcher(
        "-l -L -f -g --files-with-matches --files-without-matches",
        f"{_COMMON} -t -T --type --ignore-dir",
        "-f",
    ),
}


def lists_files(command: ShellCommand) -> bool:
    searcher = _SEARCHERS.get(command.program)
    return searcher is not None and command.has(*searcher.listing.split())


def sought(search: ShellCommand) -> tuple[list[Word], list[Word]]:
    """Globs that take in all that it could find, and the paths where it looks."""
    searcher = _SEARCHERS[search.program]
    operands = search.operands(searcher.valued)
    roots = operands if search.has(*searcher.no_pattern.split()) else operands[1:]
    globs = [one for one in search.values(*searcher.globs.split()) if not one.startswith("!")]
    names = [one.rpartition("/")[2] for one in globs]
    if not names or any(not name or "{" in name for name in names):
        names = ["*"]
    return list(map(Word, names)), roots
