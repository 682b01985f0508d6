"""What a command in the turn log was for. Pure.

The log has commands on one line and cut short, which the shell reader could not parse.
"""

from collections.abc import Iterator

from claude_hooks.daemon.hosts.calls import LAUNCHER
from claude_hooks.providers.lazy_regex import lazy_regex

_MESSAGE = lazy_regex(r""""[^"]*(?:"|$)|'[^']*(?:'|$)|<<.*""")
_SEPARATOR = lazy_regex(r" ?(?:&&|\|\||;) ?")
_OUTPUT = lazy_regex(r" \d?>(?:&\d| ?/dev/null)| \\(?= )")
_LOOKING = lazy_regex(
    r"(?:ls|cat|grep|rg|find|which|type|test|head|tail|sed -n|awk|diff|stat|file|cd|pwd|echo|wc"
    r"|tree|sleep|true|env|printenv|ps|pgrep|lsof|jq|\[+|#"
    r"|git (?:-C \S+ )?(?:status|diff|log|show|branch|blame|grep|ls-files|rev-parse|check-ignore))"
    r"(?: |$)|\S+ (?:--version|--help)$"
)
_BEFORE_A_CHECK = rf"(?:rtk )?{LAUNCHER}(?:\S*/)?"
_CHECK = lazy_regex(
    rf"{_BEFORE_A_CHECK}(?:pytest|unittest|tox|nox|mypy|pyright|ruff|flake8|pylint|pre-commit|jest"
    r"|vitest|mocha|playwright|tsc|eslint|biome|rspec|rubocop|phpunit|phpstan|golangci-lint|ctest"
    r"|xcodebuild|make$"
    r"|(?:npm|pnpm|yarn|bun|deno|turbo|nx|make|just|mise|task|cargo|go|dotnet|swift|mix|mvnw?"
    r"|gradlew?|rake|bazel|zig|flutter|dart|composer) (?:\S+ ){0,3}?"
    r"(?:tests?|lint|build|compile|check|typecheck|type-check|tsc|vet|clippy|verify|ci))(?![\w./])"
)
_COMMIT = lazy_regex(r"\bgit (?:-[Cc] \S+ )*commit\b")


def parts_of(command: str) -> list[str]:
    """Each command of a list, without where its output goes, and without those that only look."""
    parts = (_OUTPUT.sub("", part).strip() for part in _split(command))
    return [part for part in parts if part and not _LOOKING.match(part)]


def folder_of(command: str) -> str:
    """The `cd` with which it begins, if any."""
    first = next(_split(command)).strip()
    return first if first.startswith("cd ") and len(first.split()) == 2 else ""


def is_check(command: str) -> bool:
    """Whether all that it does is to test, build or lint."""
    parts = parts_of(command)
    return bool(parts) and all(map(_CHECK.match, parts))


def commits(command: str) -> bool:
    return bool(_COMMIT.search(command))


def _split(command: str) -> Iterator[str]:
    unquoted, start = _MESSAGE.sub(lambda found: "_" * len(found[0]), command), 0
    spans = []
    for separator in _SEPARATOR.finditer(unquoted):
        spans.append((start, separator.start()))
        start = separator.end()
    for first, last in (*spans, (start, len(command))):
        yield command[first : first + len(unquoted[first:last].partition(" | ")[0])]
