"""Reading Bash, by way of tree-sitter."""

import time
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache, partial

import tree_sitter
import tree_sitter_bash
from tree_sitter import Node

from claude_hooks.daemon.workspace.shell.expansion import Expander
from claude_hooks.daemon.workspace.shell.model import (
    LONGEST_TEXT,
    UNKNOWN,
    Loop,
    PipedText,
    TooLargeError,
    Word,
)
from claude_hooks.daemon.workspace.shell.reading import ShellReading
from claude_hooks.daemon.workspace.shell.respelling import respelt
from claude_hooks.daemon.workspace.shell.scope import ShellState
from claude_hooks.providers.lazy_regex import lazy_regex

# A pipeline with a syntax error takes the parser quadratic memory, in one step that holds the GIL.
MOST_PIPES = 1000

_CHUNK = 1024
_PIPE, _PIPE_IN_BYTES = lazy_regex(r"(?<!\|)\|(?!\|)"), lazy_regex(rb"(?<!\|)\|(?!\|)")
_MERE_TEXT = (
    *("heredoc_body", "heredoc_content", "heredoc_redirect", "comment"),
    *("string", "string_content", "raw_string", "ansi_c_string"),
)
_CHAINS = ("list", "pipeline", "negated_command")
_NESTED = ("command_substitution", "process_substitution", "parenthesized_expression")
_OPERATORS = ("|", "|&", "&&", "||")
_STATEMENTS = frozenset(
    {*_CHAINS, "redirected_statement", "command", "subshell", "variable_assignment", "comment"}
    | {"compound_statement", "for_statement", "while_statement", "if_statement", "case_statement"}
    | {"function_definition", "c_style_for_statement"}
)
_CHOOSING = ("list", "if_statement", "redirected_statement")
_LEAVES = lazy_regex(r"\b(?:break|exit|return)\b")
_WRITING = (">", ">>", "&>", "&>>", ">|")


@cache
def _grammar() -> tree_sitter.Language:
    return tree_sitter.Language(tree_sitter_bash.language())


def read(reading: ShellReading, text: str, scope: ShellState, stdin: PipedText) -> PipedText:
    text = text.replace("\r\n", "\n")
    _refuse_long_pipelines(reading, text)
    source, root = _parsed(reading, text)
    if root.has_error and (other := respelt(text)) != text:
        source, root = _parsed(reading, other)
    statements = root.children
    # A shell replaces itself with a lone command, and is then not there to be matched.
    if not scope.context.shell_text and [node.type for node in statements] != ["command"]:
        scope.change(shell_text=text)
    printed = _Walk(reading, source).block(statements, scope, stdin)
    if root.has_error:
        reading.script.parsed = False
        broken = (node.start_byte for node in statements if node.has_error)
        start = source.rfind(b"\n", 0, 0 if root.is_error else next(broken, 0)) + 1
        reading.read("rough", source[start:].decode(errors="replace"), scope, stdin)
    return printed


def _refuse_long_pipelines(reading: ShellReading, text: str) -> None:
    """A copy without pipes is safe to parse, and shows which are mere text, as in a table."""
    if text.count("|") <= MOST_PIPES:
        return
    _, root = _parsed(reading, _PIPE.sub(" ", text))
    pipes = 0
    for found in _PIPE_IN_BYTES.finditer(text.encode(errors="replace")):
        reading.check_time()
        node = root.descendant_for_byte_range(*found.span())
        if node is None or node.type not in _MERE_TEXT:
            pipes += 1
        if pipes > MOST_PIPES:
            raise TooLargeError(f"it has more than {MOST_PIPES:,} pipes")


def _parsed(reading: ShellReading, text: str) -> tuple[bytes, Node]:
    source = text.encode(errors="replace")

    def chunk(at: int, _: object) -> bytes:
        """Some inputs take the parser quadratic time. Fed piecemeal, it can be cut short."""
        return source[at : at + _CHUNK] if time.monotonic() < reading.deadline else b""

    root = tree_sitter.Parser(_grammar()).parse(chunk).root_node
    reading.check_time()
    return source, root


class _Walk:
    def __init__(self, reading: ShellReading, source: bytes) -> None:
        self._reading = reading
        self._words = Expander(source, self._substitute, reading.check_time)
        self._text = self._words.text

    def block(self, nodes: Sequence[Node], scope: ShellState, stdin: PipedText) -> PipedText:
        """Runs the statements that lie in these nodes, however deep."""
        printed: list[PipedText] = []
        waiting, commands = list(reversed(nodes)), self._reading.script.commands
        while waiting:
            self._reading.check_time()
            node = waiting.pop()
            if node.type in _STATEMENTS:
                detached = bool(waiting) and waiting[-1].type == "&"
                start = len(commands)
                printed += self._chain(
                    node, scope.inner(background=True) if detached else scope, stdin
                )
                if (
                    (loop := scope.context.loop)
                    and node.type in _CHOOSING
                    and _LEAVES.search(self._text(node))
                ):
                    loop.tests.append(commands[start:])
            elif node.type in _NESTED:
                self._substitute(node, scope)
            else:
                waiting += reversed(node.children)
        texts = [one.text for one in printed if one.text is not None]
        sources = tuple(source for one in printed[-8:] for source in one.sources)
        known = 0 < len(texts) == len(printed) and sum(map(len, texts)) <= LONGEST_TEXT
        return PipedText("\n".join(texts) if known else None, sources)

    def _substitute(self, node: Node, scope: ShellState) -> PipedText:
        return self.block(node.children, scope.inner(), PipedText())

    def _chain(self, node: Node, scope: ShellState, stdin: PipedText) -> list[PipedText]:
        """Returns what each of its pipelines prints."""
        printed: list[PipedText] = []
        operator, checked, before, tested = "", False, scope.context.cwd, False
        for link, redirects in _links(node):
            if link.type in _OPERATORS:
                operator, checked = link.type, checked or link.type == "||"
            elif link.type == "comment":
                self._reading.script.comments.append(self._text(link))
            elif link.type == "variable_assignment":
                self._assign(link, scope, perhaps=tested)
            elif link.is_named:
                given = printed.pop() if operator in ("|", "|&") and printed else stdin
                printed.append(self._statement(link, redirects, scope, given))
                tested = link.type == "test_command"
        if scope.context.cwd != before:
            failed = not checked and self._reading.may_be_missing(scope.context)
            scope.change(former_cwd=before if failed else None)
        return printed

    def _statement(
        self, node: Node, redirects: list[Node], scope: ShellState, stdin: PipedText
    ) -> PipedText:
        words: list[Word] = []
        outputs: list[Word] = []
        if node.type == "command":
            for child in node.children:
                if child.type.endswith("_redirect"):
                    redirects = [child, *redirects]
                elif child.type == "variable_assignment":
                    self._assign(child, scope.inner())
                else:
                    words += self._words.of(child, scope)
        for redirect in redirects:
            stdin = self._redirect(redirect, scope, words, outputs) or stdin
        if node.type == "command":
            appends = any(">>" in self._text(one).partition("\n")[0] for one in redirects)
            return self._reading.run(words, scope, stdin, outputs, appends=appends)
        printed = self._compound(node, scope, stdin)
        return (
            self._reading.run([Word("cat")], scope, printed, outputs, appends=True)
            if outputs
            else printed
        )

    def _compound(self, node: Node, scope: ShellState, stdin: PipedText) -> PipedText:
        if node.type == "function_definition" and (name := node.child_by_field_name("name")):
            self._reading.functions[self._text(name).lower()] = partial(self.block, node.children)
            return PipedText()
        if node.type == "subshell":
            return self.block(node.children, scope.inner(), stdin)
        outer_loop, children = scope.context.loop, node.children
        if node.type == "for_statement":
            values = node.children_by_field_name("value")
            words = [word for value in values for word in self._words.of(value, scope)]
            scope.assign(self._text(children[1]), words or scope.values("@"))
            children = children[-1:]
        elif node.type == "while_statement":
            tests, start = (
                node.children_by_field_name("condition"),
                len(self._reading.script.commands),
            )
            loop = Loop(
                self._text(node), " ".join(map(self._text, tests)), children[0].type == "until"
            )
            scope.change(loop=loop)
            scope.descend()
            self.block(tests, scope, stdin)
            scope.depth -= 1
            loop.tests.append(self._reading.script.commands[start:])
            children = children[-1:]
        elif node.type == "case_statement":
            children = self._cases(node, scope)
        scope.descend()
        printed = self.block(children, scope, stdin)
        scope.depth -= 1
        if scope.context.loop is not outer_loop:
            scope.change(loop=outer_loop)
        return printed

    def _cases(self, node: Node, scope: ShellState) -> list[Node]:
        """The one that is taken, or all if that cannot be told."""
        value, *others = self._words.value(node.children[1], scope)
        cases = [child for child in node.children if child.type == "case_item"]
        if others or UNKNOWN in value:
            return cases
        for case in cases:
            globs = (self._text(one).strip("\"'") for one in case.children_by_field_name("value"))
            if any("$" in glob or fnmatchcase(value, glob) for glob in globs):
                return [case]
        return []

    def _assign(self, node: Node, scope: ShellState, *, perhaps: bool = False) -> None:
        name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        if name:
            values = self._words.value(value, scope) if value else [Word()]
            former = scope.variables.get(self._text(name), []) if perhaps else []
            scope.assign(self._text(name), [*values, *former])

    def _redirect(
        self, node: Node, scope: ShellState, words: list[Word], outputs: list[Word]
    ) -> PipedText | None:
        """Adds to `words` and `outputs`, and returns the input that it gives, if any."""
        given = None
        if node.type == "heredoc_redirect":
            for child in node.children_by_field_name("argument"):
                words += self._words.of(child, scope)
            for child in node.children_by_field_name("redirect"):
                self._redirect(child, scope, words, outputs)
            given = self._words.heredoc(node, scope)
            for code in self._words.backticks(node):
                self._reading.read("bash", code, scope.inner(), PipedText())
        elif node.type == "herestring_redirect":
            given = self._words.value(node.children[-1], scope)[0]
        elif named := node.children_by_field_name("destination"):
            if node.children[0].type == "<" and named[0].type == "process_substitution":
                words += [word for one in named[1:] for word in self._words.of(one, scope)]
                return self._substitute(named[0], scope)
            # The grammar takes the arguments after a redirection for more destinations.
            target, *others = [w for one in named for w in self._words.of(one, scope)] or [Word()]
            words += others
            kinds = [child.type for child in node.children]
            if "<" in kinds:
                return self._reading.run([Word("cat"), target], scope, PipedText())
            if any(kind in _WRITING for kind in kinds):
                outputs.append(target)
        return None if given is None else PipedText(given, given.origins)


def _links(node: Node) -> Iterator[tuple[Node, list[Node]]]:
    """The statements and operators of a chain in order, each with its redirections.

    The grammar hangs the last command's redirections on the whole chain, and what follows a
    heredoc's marker on the heredoc.
    """
    waiting: list[tuple[Node, list[Node]]] = [(node, [])]
    while waiting:
        node, redirects = waiting.pop()
        if node.type in _CHAINS:
            *earlier, last = node.children
            waiting += [(last, redirects), *((child, []) for child in reversed(earlier))]
        elif node.type == "redirected_statement":
            own = [child for child in node.children if child.type.endswith("_redirect")]
            for heredoc in (one for one in own if one.type == "heredoc_redirect"):
                rest = (
                    c for c in heredoc.children if c.type in _STATEMENTS or c.type in _OPERATORS
                )
                waiting += [(child, []) for child in rest][::-1]
            body = node.child_by_field_name("body")
            waiting.append((body or node.children[0], [*own, *redirects]))
        else:
            yield node, redirects
