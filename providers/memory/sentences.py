"""Cutting text into sentences, in any language. A line break also ends one."""

from claude_hooks.providers.lazy_regex import lazy_regex

_AFTER_A_STOP = r"(?<=[.!?])(?<!\b\w\.[^\W\d]\.)"  # but not that of "e.g."
_OTHER_ENDS = r"(?<=[。！？])|\n+"
# The classifiers' weights were fitted to what this gives. Fit them again if it changes.
_END_IF_NUMBERED = lazy_regex(rf"{_AFTER_A_STOP}(?<!\d\.)\s+|{_OTHER_ENDS}")
_END_OR_CODE = lazy_regex(
    rf"(?P<code>`[^`\n]{{0,200}}`)|{_AFTER_A_STOP}(?<!\bvs\.)(?<! \.)\s+|{_OTHER_ENDS}"
)


def split_sentences(text: str, *, numbered: bool = False) -> list[str]:
    """Each with its closing mark; some may be empty. Commands such as `git add . -v` stay whole.

    `numbered` is for prose with lists. It keeps "1." with its item instead, and so runs on after a
    sentence that ends in a digit.
    """
    sentences, start = [], 0
    for found in (_END_IF_NUMBERED if numbered else _END_OR_CODE).finditer(text):
        if found.lastgroup != "code":
            sentences.append(text[start : found.start()])
            start = found.end()
    return [*sentences, text[start:]]


def split_clauses(text: str) -> list[str]:
    """As sentences, but a semicolon ends one too."""
    return split_sentences(text.replace("; ", ";\n"))
