"""Regular expressions that users write. None can stall the daemon."""

import asyncio
import re
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from functools import lru_cache
from typing import Any

import re2

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.providers.lazy_regex import lazy_regex

_SECONDS = 0.1  # for each search with a pattern that backtracks
_QUICK_STEPS = 2_000_000  # text times pattern; more is searched off the event loop
_LONGEST = 10_000
_MOST_COPIES = 20_000
_ALL_OF = lazy_regex(r"(?:\(\?=\.\*[^()|]*\))+(?:\.\*)?")
_PIECE = lazy_regex(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]|\{(\d++)[\d,]*+\}|.", re.DOTALL)


class Pattern:
    """RE2 where it accepts the pattern, and else `regex` with a timeout. Raises ValueError."""

    def __init__(self, source: str, ignore_case: bool = True) -> None:
        if len(source) > _LONGEST:
            raise ValueError(f"it is longer than {_LONGEST:,} characters")
        self.source = source
        self._backtracking: Any = None
        self._late: Future[str | None] | None = None
        options = re2.Options()
        options.case_sensitive, options.log_errors = not ignore_case, False
        options.never_capture = True
        try:
            self._linear = re2.compile(source.encode(errors="replace"), options)
            is_taken = source.isascii() or not re.search(r"\\[bBwW]", source)  # its words are ASCII
        except re2.error:
            is_taken = False
        if not is_taken:
            self._backtracking = _backtracking(source, ignore_case)

    @property
    def is_linear(self) -> bool:
        return self._backtracking is None

    async def find(self, texts: Iterable[str]) -> str | None:
        """The first text that matches. Raises TimeoutError."""
        texts = list(texts)
        size = len(texts) + sum(map(len, texts))
        if not texts or (self.is_linear and size * self._linear.programsize <= _QUICK_STEPS):
            return self.find_now(texts)
        if self._late and not self._late.done():
            raise TimeoutError
        # RE2 cannot be stopped. On a thread of its own, a slow search holds up nothing else.
        found: Future[str | None] = Future()
        found.set_running_or_notify_cancel()
        threading.Thread(target=self._find_into, args=(found, texts), daemon=True).start()
        try:
            return await asyncio.wait_for(asyncio.wrap_future(found), _SECONDS * 4)
        finally:
            self._late = self._late if found.done() else found

    def _find_into(self, found: Future[str | None], texts: list[str]) -> None:
        try:
            found.set_result(self.find_now(texts))
        except TimeoutError as error:
            found.set_exception(error)

    def count(self, text: str) -> int:
        """Blocks. Raises TimeoutError."""
        if self.is_linear:
            return len(self._linear.findall(text.encode(errors="replace")))
        return len(self._backtracking.findall(text, timeout=_SECONDS, concurrent=True))

    def find_now(self, texts: list[str]) -> str | None:
        if self.is_linear:
            return next((t for t in texts if self._linear.search(t.encode(errors="replace"))), None)
        search, share = self._backtracking.search, _SECONDS / min(len(texts) or 1, 10)
        return next((t for t in texts if search(t, timeout=share, concurrent=True)), None)


compiled = lru_cache(maxsize=1024)(Pattern)


async def find_configured(
    runtime: Runtime, key: str, source: str, texts: Iterable[str]
) -> str | None:
    """For a pattern in config.toml. A bad one matches nothing; `vet` reports it."""
    try:
        return await compiled(source).find(texts)
    except ValueError:
        return None
    except TimeoutError:
        report_slow(runtime, key, source)
        return None


def vet(runtime: Runtime, key: str, sources: Iterable[str]) -> None:
    """Raises or clears the problem of a setting's bad patterns."""
    faults = []
    for source in sources:
        try:
            compiled(source)
        except ValueError as error:
            faults.append(f"{source[:80]} ({error})")
    if faults:
        message = f"{key} has a bad pattern, which is passed over: {'; '.join(faults)}"
        runtime.problems.report_outage(key, message, f"correct it in {runtime.state.config}")
    else:
        runtime.problems.clear(key)


def report_slow(runtime: Runtime, where: str, source: str) -> None:
    runtime.problems.report(
        f"{where}.slow",
        f"A pattern of {where} took too long and was passed over: {source[:80]}",
        "write it without lookarounds or backreferences",
        incident=True,
    )


def _backtracking(source: str, ignore_case: bool) -> Any:
    import regex

    if _copies(source) > _MOST_COPIES:
        raise ValueError("its repeats multiply to too many")
    if _ALL_OF.fullmatch(source):  # else it is tried again from every character
        source = f"(?m)^{source}"
    try:
        return regex.compile(source, regex.IGNORECASE if ignore_case else 0)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(str(error)) from None


def _copies(source: str) -> int:
    """`regex` writes counted repeats out as it compiles, which no timeout covers."""
    groups, last = [0], 1
    for piece in _PIECE.finditer(source):
        if piece[0] == "(":
            groups.append(0)
        elif piece[1]:
            groups[-1] += last * int(piece[1][:9])
            last *= max(int(piece[1][:9]), 1)
        elif not piece[0].isspace():
            last = groups.pop() if piece[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)
