"""The lines of a transcript, as far as we read them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from claude_hooks.daemon.hosts.decoding import decode


class Block(Struct):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    is_error: bool | None = None
    content: Any = None


class TranscriptMessage(Struct):
    content: str | list[Block] = ""
    model: str | None = None

    @property
    def blocks(self) -> list[Block]:
        if isinstance(self.content, str):
            return [Block(type="text", text=self.content)]
        return self.content


class PromptOrigin(Struct):
    kind: str = "human"


class Attachment(Struct):
    type: str = ""
    prompt: Any = None
    origin: PromptOrigin | None = None
    filename: Any = None
    path: Any = None
    content: Any = None
    snippet: Any = None


class HookRun(Struct):
    command: str = ""


class Permission(Struct):
    source: str = ""


class Record(Struct, rename="camel"):
    type: str = ""
    subtype: str = ""
    uuid: str = ""
    parent_uuid: str | None = ""  # None on the first line of a conversation
    prompt_id: str | None = None
    prompt_source: str = ""
    timestamp: str = ""
    cwd: str = ""
    entrypoint: str = ""
    git_branch: str | None = None
    is_meta: bool = False
    is_sidechain: bool = False
    is_compact_summary: bool = False
    is_api_error_message: bool = False
    tool_denial_kind: str | None = None
    permission_decision: Permission | None = None
    origin: PromptOrigin | None = None
    message: TranscriptMessage = msgspec.field(default_factory=TranscriptMessage)
    attachment: Attachment | None = None
    hook_infos: list[HookRun] = []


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


def text_in(content: Any) -> str:
    """Of a tool's result or a queued prompt, which is a text or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""


def strings_in(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for one in value for text in strings_in(one)]
    return [value] if isinstance(value, str) else []
