"""A git command line as git reads it, written out again in one plain form."""

from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.daemon.workspace.shell.git_call import git_call
from claude_hooks.daemon.workspace.shell.model import ShellCommand, Word

_PATHS = "--pathspec-from-file= --pathspec-file-nul"
# The options that matter to a rule or take a value (`=`), with each one's short form.
_OPTIONS = {
    "push": "-f/--force --force-with-lease --force-if-includes -n/--dry-run -d/--delete --mirror"
    " --prune -o/--push-option= --repo= --receive-pack= --exec= --recurse-submodules=",
    "branch": "-f/--force -d/--delete -m/--move -c/--copy -l/--list -u/--set-upstream-to= --sort="
    " --format= --points-at=",
    "checkout": "-f/--force -p/--patch -b= -B= --orphan= --conflict= -2/--ours -3/--theirs"
    f" {_PATHS}",
    "switch": "-f/--force --discard-changes -c/--create= -C/--force-create= --orphan= --conflict=",
    "restore": "-S/--staged -W/--worktree -p/--patch -s/--source= --conflict= -2/--ours"
    f" -3/--theirs {_PATHS}",
    "reset": f"--hard {_PATHS}",
    "rm": f"-f/--force -n/--dry-run --cached {_PATHS}",
    "mv": "-f/--force -n/--dry-run",
    "clean": "-f/--force -n/--dry-run -i/--interactive -e/--exclude=",
    "stash": f"-m/--message= {_PATHS}",
    "worktree": "-f/--force -b= -B= --reason=",
    "prune": "-n/--dry-run --expire=",
    "reflog": "-n/--dry-run",
    "update-ref": "-m=",
    "gc": "--prune",
}


class _Option(Struct, frozen=True):
    names: tuple[str, ...]
    takes_value: bool = False


def plain(git: ShellCommand) -> ShellCommand:
    """Its folder is that of `-C`, and its words are the verb, the operands, and then the options.

    Each option is spelt out under all its names, as `NAME` or `NAME=VALUE`, unless a later
    `--no-NAME` has undone it. If there was a `--`, it and what followed it come last.
    """
    if not (call := git_call(git)):
        return git
    arguments = [call.verb, *_read(call.verb, call.arguments)]
    read = replace(git, arguments=arguments, context=call.context)
    read.text = git.text  # a reason quotes the command as it was written
    return read


def _read(verb: str, arguments: list[Word]) -> list[Word]:
    if verb not in _OPTIONS:
        return arguments
    known = [
        _Option(tuple(one.removesuffix("=").split("/")), one.endswith("="))
        for one in _OPTIONS[verb].split()
    ]
    operands, paths, given = list[Word](), list[Word](), dict[_Option, str]()
    words = iter(arguments)
    for word in words:
        if word in ("--", "--end-of-options"):
            paths = [Word("--"), *words]
        elif word.startswith("--no-"):
            given.pop(_named(f"--{word.removeprefix('--no-')}", known), None)
        elif word.startswith("--"):
            name, has_value, value = word.partition("=")
            option = _named(name, known)
            given[option] = next(words, "") if option.takes_value and not has_value else value
        elif word.startswith("-") and word != "-":
            for end, letter in enumerate(word[1:], 2):
                given[option := _named(f"-{letter}", known)] = ""
                if option.takes_value:
                    given[option] = word[end:] or next(words, "")
                    break
        else:
            operands.append(word)
    options = [
        Word(f"{name}={value}" if value else name)
        for option, value in given.items()
        for name in option.names
    ]
    return [*operands, *options, *paths]


def _named(name: str, known: list[_Option]) -> _Option:
    """Git takes any start of a long option that fits only one."""
    fitting = [one for one in known if name in one.names]
    if not fitting and name.startswith("--"):
        fitting = [one for one in known if one.names[-1].startswith(name)]
    return fitting[0] if len(fitting) == 1 else _Option((name,))
