"""What the commands that put a question to another model share."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import redact
from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.hosts.decoding import storable
from claude_hooks.daemon.workspace.trust import top_of

Question = Annotated[str, Meta(title="TEXT", description="What to ask; - reads it from stdin.")]
Cwd = Annotated[str | None, Meta(title="DIR", description="The project; else this folder's.")]

_MOST_CHARS = 200_000


async def text_of(caller: Caller, given: str) -> str:
    text = storable(await caller.text(given, 4 * _MOST_CHARS)).replace("\0", "").strip()
    if not 0 < len(text) <= _MOST_CHARS:
        raise UserError(f"the text must have 1 to {_MOST_CHARS:,} characters")
    return redact(text)


def root_of(caller: Caller, cwd: str | None) -> str:
    return top_of(caller.folder(cwd))


def cost(seconds: float, input_tokens: int, output_tokens: int) -> str:
    return f"{seconds:.1f} s · {input_tokens:,} tokens in, {output_tokens:,} out"
