"""The records of a transcript. Claude Code's lines decode into them, and other hosts build them."""

import zlib
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

# Of a tool call. One that was cut short has run, but has neither passed nor failed.
Outcome = Literal["done", "failed", "refused", "not run", "running", "cut short"]

ENDINGS = ("stop_hook_summary", "turn_duration")  # the subtypes that show a turn to be over
REFUSED, WORDS_AT_REFUSAL = "The user doesn't want", "the user said:\n"  # in a call's result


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
    unattended: bool = False  # as is one whose entry point is an SDK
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


class Entry(NamedTuple):
    """One line of a transcript, or the like, between two offsets."""

    records: Sequence[Record] | None  # None if it is unreadable
    start: int
    end: int


def prompt(text: str) -> Record:
    return Record(type="user", message=TranscriptMessage(text))


def said(text: str) -> Record:
    """By the model."""
    return Record(type="assistant", message=TranscriptMessage(text))


def call(tool: str, arguments: Any, output: str = "", outcome: Outcome = "done") -> list[Record]:
    """And its result. Of one that the user refused, `output` is what they said."""
    # One that has no result must not be taken for the next call of its tool.
    name = f"{tool} {zlib.crc32(ascii(arguments).encode())}" if outcome == "running" else tool
    made = Block(type="tool_use", id=name, name=tool, input=arguments)
    if outcome == "refused":
        output = f"{REFUSED} this; {WORDS_AT_REFUSAL}{output}"
    result = Block(type="tool_result", tool_use_id=tool, content=output, is_error=outcome != "done")
    denial = outcome if outcome in ("not run", "cut short") else None
    found = [
        Record(type="assistant", message=TranscriptMessage([made])),
        Record(type="user", message=TranscriptMessage([result]), tool_denial_kind=denial),
    ]
    return found[:1] if outcome == "running" else found


def overheard(text: str) -> Record:
    """Text that reached the model and is not kept, but may show a secret with its label."""
    return Record(type="user", message=TranscriptMessage([Block(type="tool_result", content=text)]))


def attached(path: str) -> Record:
    return Record(type="attachment", attachment=Attachment(type="file", path=path))


def ending() -> Record:
    return Record(type="system", subtype=ENDINGS[-1])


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
