"""The lines of a failed command's output that say what went wrong."""

from claude_hooks.client.common.redact import shorten
from claude_hooks.providers.lazy_regex import lazy_regex

_MOST_LINES = 3
_LINE_CHARS = 200
_SEARCHED_CHARS = 20_000

_COLOUR = lazy_regex(r"\x1b\[[0-9;]*[A-Za-z]")
_TELLING = lazy_regex(
    r"(?i:\berror|exception\b|\bfatal\b|\bpanic|\bERR!|denied|refused|not found|no such|cannot "
    r"|can't |could not|unable to|timed out|already in use|undefined)|[a-z]Error"
    r"|^(?:FAILED|FAIL:|--- FAIL:|●|✕|×) "  # a test's name
    r"|^\S+:\d+:\d+: [A-Z]+\d+ |^[A-Z]+\d{3,4} "  # a linter's finding
)
# Lines that a tool prints whatever went wrong. Two errors that share one have nothing in common.
_BOILERPLATE = lazy_regex(
    r"(?:Error: )?Exit code \d+$|Traceback |File \"|at \S|raise |except\b|\W*$|=+ .* =+$|_+ .* _+$"
    r"|make(?:\[\d+\])?: \*\*\*|.*complete log of this run|Node\.js v|npm (?:error|ERR!)(?:$| /)"
    r"|npm (?:error|ERR!) (?:For a full report|Fix the upstream|to accept|this command with)"
    r"|(?:Compiling|Checking|Downloading|Downloaded|Collecting) \S|For more information about"
    r"|error: (?:could not compile|aborting due to|test failed, to rerun)|test result:"
    r"|\S+:\d+: \w+$|E (?:AssertionError: )?assert |FAILED \(|Ran (?:all|\d+) test"
    r"|FAIL(?: \S+ \S+s)?$"
    r"|(?:Tests|Test Suites|Test Files|Snapshots|Time|Duration):? \d|Done in \d|exit status \d"
    r"|(?:Found |\W+)?\d+ (?:errors?|problems?|failed|failing|passed|fixable)\b|BUILD FAIL"
    r"|.*(?:ELIFECYCLE|Command failed with exit code)"
)


def error_lines(output: str) -> str:
    """Those that read like an error message, or else the last."""
    text = _COLOUR.sub("", shorten(output, _SEARCHED_CHARS))
    flat = dict.fromkeys(" ".join(line.split())[:_LINE_CHARS] for line in text.splitlines())
    lines = [line for line in flat if not _BOILERPLATE.match(line)]
    telling = [line for line in lines if _TELLING.search(line)] or lines[-1:]
    if len(telling) > _MOST_LINES:  # compilers put the cause first, and interpreters last
        telling = [*telling[: _MOST_LINES - 1], telling[-1]]
    return " | ".join(telling)
