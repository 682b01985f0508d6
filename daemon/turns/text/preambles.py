"""Finding the text that a host puts before prompt after prompt, whatever it calls it."""

import hashlib
from itertools import islice

from claude_hooks.providers.lazy_regex import lazy_regex

REPEATS = 3  # different prompts that must begin with it
_SHORTEST = 120
_COMPARED_CHARS = 12
_MOST_CANDIDATES = 40
_BOUNDARY = lazy_regex(r"</[\w-]{1,40}>\s*|\n\s*\n\s*")
# The same failure is often pasted again, with another question after it.
_FAILURE = lazy_regex(r"(?m)^(?:Traceback |\s+at \S|\w*(?:Error|Exception)\b|ERROR\b|FAIL)")


def openings_of(prompt: str) -> dict[str, int]:
    """Each beginning that could be a preamble: its length, by its hash."""
    ends = (found.end() for found in _BOUNDARY.finditer(prompt, _SHORTEST))
    failure = _FAILURE.search(prompt)
    limit = failure.start() if failure else len(prompt) - 1
    return {_hash_of(prompt[:end]): end for end in islice(ends, _MOST_CANDIDATES) if end <= limit}


def hash_of_rest(prompt: str, length: int) -> str:
    """Of its start alone, so that a request which is sent again with a change counts once."""
    return _hash_of(prompt[length : length + _COMPARED_CHARS])


def _hash_of(text: str) -> str:
    return hashlib.sha256(text.strip().encode(errors="replace")).hexdigest()[:12]
