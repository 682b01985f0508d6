"""Giving an Anthropic model its own thinking back. No I/O.

Newer models refuse a thinking block once anything before it has changed or moved, even within its
own message, where one may stand before each call. So a reply goes back exactly as it came, or with
no thinking at all. Its text is not kept here, where redacting and erasing would miss it.
"""

import hashlib
import json

from claude_hooks.providers.chat import Answer, Json, Message, ToolCall

_THINKING = ("thinking", "redacted_thinking")


def kept(body: Json, content: list[Json], answer: Answer) -> Json | None:
    """What `restored` needs, as the first call's `extra`. `body` is the request that was sent."""
    layout = []
    for block in content:
        kind = block.get("type")
        if kind in _THINKING and block.get("signature", True):
            layout.append(block)
        elif kind == "tool_use":
            layout.append({"type": kind})
        elif kind == "text" and (text := block.get("text")):
            if text.isspace():  # the API takes no such block
                return None
            layout.append({"type": kind, "length": len(text)})
    if not any(block["type"] in _THINKING for block in layout):
        return None
    text = answer.text
    margins = [text.removesuffix(text.lstrip()), text.removeprefix(text.rstrip())]
    blocks = _laid_out(layout, margins, Message("assistant", text, answer.calls))
    return {"layout": layout, "margins": margins, "digest": _digest(body, blocks)}


def restored(body_so_far: Json, message: Message) -> list[Json]:
    """The message's blocks with its thinking, or none if that would be refused."""
    extra = message.calls[0].extra if message.calls else None
    if not extra or "layout" not in extra:
        return []
    blocks = _laid_out(extra["layout"], extra["margins"], message)
    return blocks if _digest(body_so_far, blocks) == extra["digest"] else []


def tool_use(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments or {}}


def _laid_out(layout: list[Json], margins: list[str], message: Message) -> list[Json]:
    """The margins are the white space around the text, which callers strip."""
    text, calls, blocks = message.text.strip().join(margins), list(message.calls), []
    for block in layout:
        if block["type"] == "text":
            blocks.append({"type": "text", "text": text[: block["length"]]})
            text = text[block["length"] :]
        elif block["type"] != "tool_use":
            blocks.append(block)
        elif calls:
            blocks.append(tool_use(calls.pop(0)))
    return [] if text or calls else blocks


def _digest(body: Json, blocks: list[Json]) -> str:
    parts = [body.get("system"), body.get("tools"), body["messages"], blocks]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
