"""Whether a command does what a failed one was to do, in another way. Pure."""

from itertools import pairwise

from claude_hooks.daemon.hosts.calls import unlaunched
from claude_hooks.daemon.memory.continuity.commands import is_check, parts_of
from claude_hooks.providers.lazy_regex import lazy_regex

CUT = "[…]"  # where the log has shortened a command

_COMPARED_OF_A_CUT = 50
# Getting past a safeguard, or throwing work away, is for the user to decide each time.
_OVERRIDING = lazy_regex(
    r"--no-verify|--no-gpg-sign|--force\b(?!-re)|--insecure|--break-system|--no-check-cert"
    r"|\bgit\b.* (?:push|add)\b.* -f\b|^curl.* -k\b|\bcommit\b"
    r"|\bgit\b.* (?:reset --hard|checkout (?:-- |\.)|restore |clean |stash drop|branch -D)"
    r"|\b(?:HUSKY|LEFTHOOK|SKIP|\w*NO_VERIFY|\w*REJECT_UNAUTHORIZED)="
)
# These change what is printed, so a command that passes with them has passed by itself.
_COSMETIC = lazy_regex(r"-(?:[qsx]|v+)$|--(?:quiet|silent|verbose|tb|(?:no-)?color|reporter)\b")
# With these it does less, or something else.
_OTHER_WORK = lazy_regex(r"--(?:help|dry-run|continue|abort|skip)$")
_FEWER_CHECKS = lazy_regex(
    r"-(?:[kmt]|run)$|--(?:grep|filter|ignore|deselect|exclude|test-?[nN]ame|collect-only|lf)"
)


def is_overriding(part: str) -> bool:
    return bool(_OVERRIDING.search(part))


def variant(failed: str, worked: str) -> str:
    """The part of `worked` that does the same to the same things, by another program or option."""
    before, after = parts_of(failed), parts_of(worked)
    for old in (part for part in before if part not in after):
        for new in (part for part in after if part not in before):
            if not is_overriding(new) and _does_the_same(old, new):
                return new
    return ""


def _does_the_same(old: str, new: str) -> bool:
    if CUT in old + new:  # as a script after `python -c` is; only its launcher can be compared
        starts = [unlaunched(one)[:_COMPARED_OF_A_CUT] for one in (old, new)]
        first, other = (one.partition(" ")[0] for one in (old, new))
        return starts[0] == starts[1] and first != other and "=" not in first
    if _telling_words(old) == _telling_words(new):
        return False
    before, after = _words(old), _words(new)
    added = [word for word in after if word not in before]
    if any(map(_OTHER_WORK.match, added)):
        return False
    if is_check(new) and any(map(_FEWER_CHECKS.match, added)):
        return False
    lost = [
        word
        for previous, word in pairwise(before)
        if word not in after and word[:1] != "-" and (previous[:1] != "-" or previous in after)
    ]
    values = [
        word
        for option, word in pairwise(after)
        if {option, word} <= {*added} and option[:1] == "-" and "=" not in option
        if not _COSMETIC.match(option)
    ]
    return not lost and _object_of(before) == _object_of([w for w in after if w not in values])


def _telling_words(part: str) -> list[str]:
    return [word for word in part.split() if not _COSMETIC.match(word)]


def _words(part: str) -> list[str]:
    """From the program's name on."""
    program, *rest = unlaunched(part).split() or [""]
    return [program.rpartition("/")[2], *(word.strip("'\"") for word in rest)]


def _object_of(words: list[str]) -> str:
    return next((word for word in reversed(words) if not word.startswith("-")), "")
