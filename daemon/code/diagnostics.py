"""What a checker finds in a file, which of it is new, and how the model is told."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from claude_hooks.client.common.files import read_text
from claude_hooks.client.common.redact import redact_within
from claude_hooks.daemon.core.framing import one_line, section
from claude_hooks.daemon.core.merge import Item, Order, Section

K = TypeVar("K")

LARGEST_FILE = 2 << 20

_MESSAGE_CHARS = 300


class Diagnostic(Struct, frozen=True):
    file: str
    line: int
    column: int
    severity: str  # error, warning or empty
    message: str
    source: str
    code: str = ""
    text: str = ""  # of its line, by which it is known again after it has moved

    @property
    def identity(self) -> tuple[str, ...]:
        wording = "".join(one for one in self.message if not one.isdigit())  # it may cite a line
        return self.file, self.source, self.code, wording

    def shown(self, cwd: str) -> str:
        path = Path(self.file)
        name = path.relative_to(cwd).as_posix() if path.is_relative_to(cwd) else self.file
        message = one_line(redact_within(self.message, 4 * _MESSAGE_CHARS), _MESSAGE_CHARS)
        label = " ".join(filter(None, [self.source, self.code]))
        severity = f" {self.severity}:" if self.severity else ""
        return one_line(f"{name}:{self.line}:{self.column}:{severity} {message} [{label}]", 600)


def introduced(before: Iterable[Diagnostic], after: Sequence[Diagnostic]) -> list[Diagnostic]:
    """Each earlier one accounts for a later one: on an unchanged line, else on any."""
    unmatched = Counter((one.identity, one.text) for one in before)
    moved = [one for one in after if not _take(unmatched, (one.identity, one.text))]
    edited = Counter(identity for identity, _ in unmatched.elements())
    return [one for one in moved if not _take(edited, one.identity)]


def line_of(lines: Sequence[str], number: int) -> str:
    return "".join(lines[number - 1 : number]).strip()


def source_text(path: Path) -> str | None:
    """None for what is missing, huge or binary."""
    try:
        if path.is_file() and path.stat().st_size <= LARGEST_FILE:
            return None if "\0" in (text := read_text(path, "replace")) else text
    except (OSError, ValueError):
        pass
    return None


def items_of(found: Sequence[Diagnostic], cwd: str, notes: Mapping[Diagnostic, str]) -> list[Item]:
    """Keyed by place, so that of two checkers' findings at one place only the first is given."""
    counts, items = Counter[str](), []
    for one in found:
        counts[place := f"diagnostic:{one.file}:{one.line}:{one.column}"] += 1
        items.append(Item(one.shown(cwd) + notes.get(one, ""), f"{place}:{counts[place]}"))
    return items


def report(
    heading: str, items: Sequence[Item], most: int, order: Order = Order.DIAGNOSTICS
) -> Section:
    """The heading has the count, since the budget may drop any item."""
    return section(order, heading, items[:most], "diagnostics")


def _take(counts: Counter[K], key: K) -> bool:
    if counts[key] <= 0:
        return False
    counts[key] -= 1
    return True
