"""In the worker process: the project's files as another model may see them."""

import json
import os
import posixpath
import re
import stat
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path

from claude_hooks.client.common import optout
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import redact
from claude_hooks.client.common.redaction.private import find_private
from claude_hooks.client.common.redaction.shapes import find_key_blocks
from claude_hooks.client.common.redaction.spans import Span, masked
from claude_hooks.daemon.workspace.secret_files import is_secret_file
from claude_hooks.providers.lazy_regex import lazy_regex

MOST_BYTES = 2 << 20

_LINE = lazy_regex(".+")
_UNCLOSED = lazy_regex(r"<(?=\s*private\b)", re.IGNORECASE)


class VisibleFiles:
    """`listed` are those that git does not ignore."""

    def __init__(self, root: str, listed: list[str], marker: str) -> None:
        self.root, self._listed, self._marker = root, listed, marker

    @cached_property
    def names(self) -> dict[str, None]:
        """In order, and without what is withheld."""
        folders = {name.rpartition("/")[0] for name in self._listed}
        barred = {
            one for one in folders if optout.nearest_marker(f"{self.root}/{one}", self._marker)
        }
        return dict.fromkeys(
            name
            for name in sorted(self._listed)
            if name.rpartition("/")[0] not in barred and not is_secret_file(name)
        )

    def relative(self, given: str) -> str:
        """Empty for the root."""
        name = posixpath.normpath(given.strip().replace("\\", "/") or ".")
        name = (name + "/").removeprefix(Path(self.root).as_posix() + "/")[:-1]
        if name.partition("/")[0] == ".." or os.path.isabs(name):
            raise UserError(f"{given} is outside the project")
        return "" if name == "." else name

    def below(self, given: str) -> list[str]:
        start = self.relative(given)
        found = [n for n in self.names if not start or n == start or n.startswith(f"{start}/")]
        if not found:
            raise UserError(f"there is nothing at {given or '.'}, or it is withheld")
        return found

    def raw_text(self, name: str) -> str:
        """Never to be shown. A link counts only if its target could be read by its own name."""
        if name in self.names:
            target = Path(os.path.realpath(Path(self.root, name)))
            if not target.is_relative_to(self.root):
                raise UserError(f"{name} leads outside the project")
            if target.relative_to(self.root).as_posix() in self.names:
                return _read(target, name)
        raise UserError(f"there is no file {name}, or it is ignored or holds secrets")

    def lines(self, name: str) -> list[str]:
        return _redacted_lines(self.raw_text(name))


def _read(path: Path, name: str) -> str:
    try:
        if not stat.S_ISREG((status := path.stat()).st_mode) or status.st_size > MOST_BYTES:
            raise UserError(f"{name} is no plain file of up to 2 MB")
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"{name} cannot be read ({error.strerror})") from None
    if "\0" in (text := data.decode(json.detect_encoding(data), "replace")):
        raise UserError(f"{name} is binary")
    return text.replace("\r\n", "\n")


@lru_cache(16)
def _redacted_lines(text: str) -> list[str]:
    """Each keeps its number."""
    blocks = [*find_key_blocks(text), *(span for span, inside in find_private(text) if inside)]
    text = masked(text, (line for block in blocks for line in _lines_of(block, text)))
    text = _UNCLOSED.sub("‹", text)  # in a file it is code or prose, and hides nothing
    lines = text.removesuffix("\n").split("\n") if text else []
    together = redact("\n".join(lines)).split("\n")
    return together if len(together) == len(lines) else list(map(redact, lines))


def _lines_of(block: Span, text: str) -> Iterator[Span]:
    for line in _LINE.finditer(text, block.start, block.end):
        yield Span(*line.span())
