"""Following one command into whatever it runs in turn. The languages' readers call this."""

import os
import re
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Literal

from claude_hooks.client.common.repository import find_repository
from claude_hooks.daemon.workspace.shell import inline
from claude_hooks.daemon.workspace.shell.git_call import GitCall, alias_in, git_call
from claude_hooks.daemon.workspace.shell.model import (
    LONGEST_TEXT,
    UNKNOWN,
    CommandContext,
    PipedText,
    Script,
    ShellCommand,
    TooLargeError,
    Word,
)
from claude_hooks.daemon.workspace.shell.paths import resolved
from claude_hooks.daemon.workspace.shell.scope import ShellState
from claude_hooks.daemon.workspace.shell.wrappers import Wrapper, unwrap
from claude_hooks.providers.lazy_regex import lazy_regex

Language = Literal["bash", "powershell", "rough"]
Reader = Callable[["ShellReading", str, ShellState, PipedText], PipedText]

_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "source", "."})
# The options whose value is given to a shell.
_TAKING_CODE = {
    **dict.fromkeys(("su", "runuser", "flock", "script", "sg"), ("-c", "--command")),
    "nix-shell": ("--run", "--command"),
    "nodemon": ("-x", "--exec"),
}
_RUNNING_EACH_OPERAND = ("concurrently", "hyperfine")
# The words after which the rest is a command.
_RUNNING_THE_REST = {"mise": ("--",), "devbox": ("--",), "nix": ("-c", "--command")}
_FD_ACTIONS = ("-x", "--exec", "-X", "--exec-batch")
_FD_PLACEHOLDER = lazy_regex(r"\{(?:/|//|\.|/\.)?\}")
_INTERPRETER = lazy_regex(r"python[\d.]*|py|pypy3?|node|ruby|perl|php")
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_MAKING_FOLDERS = (
    "mkdir",
    "mktemp",
    "git",
    "gh",
    "tar",
    "unzip",
    "cp",
    "mv",
    "npx",
    "cargo",
    "set",
)
_MOST_SOURCES = 32


class OutOfTimeError(TooLargeError):
    def __init__(self) -> None:
        super().__init__("it is too long to be checked in time")


class ShellReading:
    def __init__(self, readers: Mapping[Language, Reader], deadline: float) -> None:
        self.script = Script()
        self.deadline = deadline
        self.functions: dict[str, Callable[[ShellState, PipedText], PipedText]] = {}
        self._readers = readers
        self._traps: list[tuple[ShellCommand, ShellState]] = []
        self._downloads: dict[str | None, ShellCommand] = {}  # by the file that each has written
        self._chars = 0
        self._files: dict[str | None, str] = {}  # that it has written, and may go on to run
        self._git_aliases: dict[str, str] = {}  # that it has set with `git config`

    def check_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTimeError

    def finish(self) -> None:
        for trap, scope in self._traps[:]:
            self._run_code("bash", trap, trap.arguments[:1], scope.inner())

    def may_be_missing(self, context: CommandContext) -> bool:
        """Whether the folder is not there, and nothing has been run that would make it or stop."""
        if context.place != "here" or not context.cwd or os.path.isdir(context.cwd):
            return False
        return not any(one.program in _MAKING_FOLDERS for one in self.script.commands[-200:])

    def read(self, language: Language, text: str, scope: ShellState, stdin: PipedText) -> PipedText:
        return self._readers[language](self, text, scope, stdin)

    def run(
        self,
        words: Sequence[Word],
        scope: ShellState,
        stdin: PipedText,
        outputs: Sequence[Word] = (),
        *,
        appends: bool = False,
    ) -> PipedText:
        """Returns what the command prints."""
        self.check_time()
        self._chars += sum(map(len, words))
        if self._chars > 8 * LONGEST_TEXT:
            raise TooLargeError("it expands to too much text")
        name, *arguments = words or [Word(":")]
        command = ShellCommand(
            _program(name), arguments, scope.context, stdin, [*outputs], not appends
        )
        command.executes = _makers(name)
        self.script.commands.append(command)
        if scope.context.loop:
            scope.context.loop.commands.append(command)
        _change_scope(command, scope)
        if "/" in name and (text := self._file(name, scope, command)):
            self._run_file(command, text, scope)
        if command.program in ("curl", "wget"):
            named = [*command.values("-o", "-O", "--output"), *outputs]
            named += [Word(url.rpartition("/")[2]) for url in arguments if "://" in url]
            self._downloads |= {resolved(one, scope.context.cwd): command for one in named}
        printed = self._follow(command, scope)
        if printed is None:
            sources = (
                *stdin.sources,
                *(one for word in arguments for one in word.origins),
                command,
            )
            printed = PipedText(self._printed(command, scope), sources[-_MOST_SOURCES:])
        if command.program == "tee":
            command.outputs += command.operands()
        if printed.text and command.outputs:
            command.written = printed.text
            self._files |= {
                resolved(one, scope.context.cwd): printed.text for one in command.outputs
            }
        return printed

    def _follow(self, command: ShellCommand, scope: ShellState) -> PipedText | None:
        """None if it runs nothing else."""
        program, arguments = command.program, command.arguments
        if function := self.functions.pop(program, None):  # so that it cannot call itself
            (inner := scope.inner()).give_arguments(arguments)
            printed = function(inner, command.stdin)
            self.functions[program], command.own_words = function, 0
            return printed
        if program in _TAKING_CODE and (code := command.values(*_TAKING_CODE[program])):
            return self._run_code("bash", command, code[:1], scope.inner())
        if found := unwrap(command):
            return self._run_wrapped(command, *found, scope)
        if program in _SHELLS:
            return self._run_shell(command, scope)
        if _INTERPRETER.fullmatch(program):
            return self._run_interpreter(command, scope)
        if program in ("powershell", "pwsh", "cmd", "invoke-expression"):
            marks = [at for at, w in enumerate(arguments) if re.fullmatch(r"-c\w*|/+[ck]", w, re.I)]
            unmarked = arguments if program[0] == "i" else []
            code = arguments[marks[0] + 1 :] if marks else unmarked
            return self._run_code("powershell", command, code, scope.inner())
        if program == "trap" and arguments:
            self._traps.append((command, scope))
        elif program == "find":
            self._run_actions(command, scope)
        elif program in ("fd", "fdfind"):
            self._run_fd_action(command, scope)
        elif program in _RUNNING_EACH_OPERAND:
            for one in [*command.operands(), *command.values("--prepare", "--cleanup")]:
                self._run_code("bash", command, [one], scope.inner())
        elif (at := _place_of(_RUNNING_THE_REST.get(program, ()), arguments)) is not None:
            command.own_words = at
            return self.run(arguments[at + 1 :], scope.inner(), command.stdin)
        elif program == "git" and (call := git_call(command)):
            return self._run_git(command, call, scope)
        return None

    def _run_git(self, git: ShellCommand, call: GitCall, scope: ShellState) -> PipedText | None:
        if call.verb in ("rebase", "difftool"):
            for one in git.values("-x", "--exec", "--extcmd"):
                self._run_code("bash", git, [one], scope.inner())
        elif call.verb == "config":
            for key, value in pairwise(call.arguments):
                self._git_aliases |= alias_in(key, value)
        elif call.verb.lower() in (aliases := self._git_aliases | call.aliases):
            text = aliases.pop(call.verb.lower())  # so that it cannot call itself
            outer, self._git_aliases = self._git_aliases, aliases
            printed = self._run_git_alias(git, call, text, scope.inner())
            self._git_aliases = outer
            return printed
        return None

    def _run_git_alias(
        self, git: ShellCommand, call: GitCall, text: str, scope: ShellState
    ) -> PipedText | None:
        scope.context = call.context
        if not text.startswith("!"):
            try:
                words = list(map(Word, ["git", *shlex.split(text)]))
            except ValueError:  # git refuses an unclosed quote too
                return None
            return self.run([*words, *call.arguments], scope, git.stdin)
        cwd = call.context.cwd
        if cwd and call.context.place == "here" and (repository := find_repository(cwd)):
            scope.change(cwd=str(repository.top))
        scope.give_arguments(call.arguments)
        code = f'{text[1:]} "$@"' if call.arguments else text[1:]
        return self._run_code("bash", git, [Word(code)], scope) if code else None

    def _run_code(
        self, language: Language, command: ShellCommand, words: Sequence[Word], scope: ShellState
    ) -> PipedText:
        """With no words, the code is its input."""
        if not words or words == ["-"]:
            command.executes = command.stdin.sources
            return self.read(language, command.stdin.text or "", scope, PipedText())
        command.executes, command.own_words = _makers(words[0]), command.own_words or 0
        scope.variables["_"] = [Word.of(UNKNOWN, (o for word in words for o in word.origins))]
        return self.read(language, " ".join(words).replace(UNKNOWN, "${_}"), scope, command.stdin)

    def _run_wrapped(
        self, command: ShellCommand, wrapper: Wrapper, words: Sequence[Word], scope: ShellState
    ) -> PipedText | None:
        program, command.own_words = command.program, len(command.arguments) - len(words)
        if program in ("eval", "command", "builtin"):  # these act on the shell itself
            scope.descend()
            inner = scope
        elif wrapper.place:
            inner = scope.inner(place=wrapper.place, cwd=None, shell_text="")
            inner.env, inner.variables = {"HOME": "/home/user"}, {}
        else:
            inner = scope.inner(timed=scope.context.timed or program.endswith("timeout"))
        if program == "env" and (folders := command.values("-C", "--chdir")):
            inner.change(cwd=resolved(folders[0], scope.context.cwd))
        if wrapper.joins or (program == "sudo" and not words and command.has("-s", "-i")):
            printed = self._run_code("bash", command, words, inner)
        elif program in ("xargs", "parallel"):
            printed = self.run(_with_input(command, words), inner, PipedText())
        else:
            printed = self.run(words, inner, command.stdin) if words else PipedText()
        scope.depth -= inner is scope
        return printed

    def _run_shell(self, command: ShellCommand, scope: ShellState) -> PipedText | None:
        operands, inner = command.operands("-o -O --rcfile"), scope.inner()
        if command.has("-n", "--version") and not command.has("-s", "-c"):
            return None
        if command.has("-c") and not command.has("-s") and operands:
            inner.assign("0", operands[1:2] or [Word(UNKNOWN)])
            inner.give_arguments(operands[2:])
            return self._run_code("bash", command, operands[:1], inner)
        if not operands or command.has("-s") or operands[0] in ("-", "/dev/stdin"):
            return self._run_code("bash", command, [], inner)
        command.executes = _makers(operands[0])
        if text := self._file(operands[0], scope, command):
            inner.give_arguments(operands[1:])
            return self.read("bash", text, inner, command.stdin)
        return None

    def _run_interpreter(self, command: ShellCommand, scope: ShellState) -> PipedText | None:
        python = command.program.startswith("py")
        operands = command.operands("-W -X -I" if python else "")
        if python and re.match(r"-m\w", "".join(command.arguments[:1])):
            return None
        code = command.values(*(["-c"] if python else ["-e", "-E", "--eval", "-r", "-p"]))
        if code and code[:1] == operands[:1]:  # and not an option of a script's own
            text, command.executes = code[0], _makers(code[0])
        elif not operands or operands[0] == "-":
            text, command.executes = Word(command.stdin.text or ""), command.stdin.sources
        elif not (text := Word(self._file(operands[0], scope))):
            command.executes = _makers(operands[0])
            words = command.arguments[command.arguments.index(operands[0]) :]
            return self.run(words, scope.inner(), command.stdin)  # as `-m pip` or `manage.py`
        self._run_inline(text, scope)
        return None

    def _run_file(self, command: ShellCommand, text: str, scope: ShellState) -> None:
        if text.startswith("#!") and _INTERPRETER.search(text.partition("\n")[0]):
            self._run_inline(text, scope)
        else:
            (inner := scope.inner()).give_arguments(command.arguments)
            self.read("bash", text, inner, command.stdin)

    def _run_inline(self, code: str, scope: ShellState) -> None:
        for effect in inline.effects(code, scope.home):
            if isinstance(effect, str):
                self.read("bash", effect, scope.inner(), PipedText())
            else:
                self.run(list(map(Word, effect)), scope.inner(), PipedText())

    def _run_actions(self, find: ShellCommand, scope: ShellState) -> None:
        action: list[Word] | None = None
        for word in [*find.arguments, Word(";")]:
            if action is None:
                action = [] if word in _FIND_ACTIONS else None
            elif word in (";", "+"):
                self.run(action, scope.inner(), PipedText())
                action = None
            else:
                action.append(
                    Word.of(word.replace("{}", UNKNOWN), [find]) if "{}" in word else word
                )

    def _run_fd_action(self, fd: ShellCommand, scope: ShellState) -> None:
        if (at := _place_of(_FD_ACTIONS, fd.arguments)) is None:
            return
        fd.own_words, action = at, fd.arguments[at + 1 :]
        action = action[: _place_of([";"], action)]
        if not any(map(_FD_PLACEHOLDER.search, action)):
            action.append(Word("{}"))
        words = [
            Word.of(_FD_PLACEHOLDER.sub(UNKNOWN, word), [fd]) if "{" in word else word
            for word in action
        ]
        self.run(words, scope.inner(), PipedText())

    def _file(self, name: str, scope: ShellState, runner: ShellCommand | None = None) -> str:
        """Its text, if this command line has written it."""
        path = resolved(name, scope.context.cwd) if self._files or self._downloads else None
        if path and runner and path in self._downloads:
            runner.executes = (self._downloads[path],)
        return self._files.get(path, "") if path else ""

    def _printed(self, command: ShellCommand, scope: ShellState) -> str | None:
        match command.program, command.arguments:
            case "echo" | "write-output", words:
                text = " ".join(word for word in words if word not in ("-e", "-n"))
                return text.replace("\\n", "\n") if "-e" in words else text
            case "printf", [form, *values]:
                return "\n".join([re.sub(r"%s|\\n", "\n", form), *values])
            case ("cat", [] | ["-"]) | ("tee", _):
                return command.stdin.text
            case "cat", [name]:
                return self._file(name, scope) or None
            case "git", ["rev-parse", "--show-toplevel"] if scope.context.cwd:
                return str(found.top) if (found := find_repository(scope.context.cwd)) else None
            case ("realpath", [name]) | ("readlink", ["-f", name]):
                return resolved(name, scope.context.cwd)
            case "dirname", [name] if UNKNOWN not in name:
                return os.path.dirname(name) or "."
            case "join-path", words:
                return "/".join(command.operands())
            case "pwd", _:
                return scope.context.cwd
            case "mktemp", _ if all("/" not in word for word in command.arguments):
                return "/tmp/tmp.XXXXXX"
            case "mktemp", _:
                return os.path.join(
                    *command.values("-p"), *command.operands("-p") or [Word("tmp.XXXXXX")]
                )
        return None


def _program(name: str) -> str:
    """`/usr/bin/RM.exe` is `rm`, and npx's `prisma@5` is `prisma`."""
    name = name.replace("\\", "/").rpartition("/")[2].lower().partition("@")[0]
    return name.removesuffix(".exe").removesuffix(".cmd")


def _place_of(marks: Sequence[str], words: Sequence[Word]) -> int | None:
    return next((at for at, word in enumerate(words) if word in marks), None)


def _makers(code: Word) -> tuple[ShellCommand, ...]:
    """Of code that is wholly other commands' output."""
    return code.origins if code == UNKNOWN else ()


def _change_scope(command: ShellCommand, scope: ShellState) -> None:
    if command.program in ("cd", "pushd", "popd", "set-location"):
        folder = next(iter(command.operands()), scope.home if command.program == "cd" else "-")
        before = scope.values("PWD")
        folder = scope.values("OLDPWD")[0] if folder == "-" else folder
        scope.change(cwd=resolved(folder, scope.context.cwd))
        scope.assign("OLDPWD", before)
    elif command.program == "read":
        for name in command.operands("-d -p -t -n -u"):
            scope.assign(name, [Word.of(UNKNOWN, command.stdin.sources)])


def _with_input(xargs: ShellCommand, words: Sequence[Word]) -> list[Word]:
    """The command that it would make from its input."""
    if ":::" in words:
        return [word for word in words if word not in (":::", "{}")]
    own = xargs.arguments[: xargs.own_words]
    marks = [*xargs.values("-I", "-J"), *(w[2:] for w in own if w.startswith("-I") and w[2:]), "{}"]
    items = [Word.of(one, xargs.stdin.sources) for one in (xargs.stdin.text or UNKNOWN).split()]
    if not items or not any(marks[0] in word for word in words):
        return [*(words or [Word("echo")]), *items]
    return [
        made
        for word in words
        for made in (
            [Word.of(word.replace(marks[0], item), item.origins) for item in items[:_MOST_SOURCES]]
            if marks[0] in word
            else [word]
        )
    ]
