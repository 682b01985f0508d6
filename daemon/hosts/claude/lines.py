"""The lines of Claude Code's transcripts. Pure."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec import Struct

from claude_hooks.daemon.hosts import line_files
from claude_hooks.daemon.hosts.decoding import decode
from claude_hooks.daemon.hosts.records import Entry, Record


class _Kind(Struct):
    type: str = ""


class _Ids(Struct, rename="camel"):
    type: str = ""
    uuid: str = ""
    prompt_id: str | None = None


def parse(line: bytes) -> Record | None:
    """None for a line that is no part of the conversation. Raises ValueError."""
    # The type is read first: other lines, such as api-request-blob, have a `message` too.
    kind = decode(line, _Kind) if line.strip() else _Kind()
    if kind.type not in ("user", "assistant", "attachment", "system"):
        return None
    return decode(line, Record)


def stop_hooks_in(lines: Iterable[bytes]) -> Iterator[str]:
    """The commands that ran at the end of each turn."""
    for line in lines:
        if b'"stop_hook_summary"' in line:
            with suppress(ValueError):
                yield from (run.command for run in (parse(line) or Record()).hook_infos)


def prompt_ids_in(lines: Iterable[bytes]) -> Iterator[str]:
    """At a glance, so with repeats. Where an older Claude Code wrote none, the line's own id."""
    for line in lines:
        if b'"user"' in line:
            with suppress(ValueError):
                if (ids := decode(line, _Ids)).type == "user":
                    yield ids.prompt_id or ids.uuid


def entries_in(lines: Iterable[bytes], offset: int = 0) -> Iterator[Entry]:
    return line_files.entries_in(lines, offset, lambda line: filter(None, [parse(line)]))
