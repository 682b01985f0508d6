"""The replies that the proxy makes itself, in the Messages API's forms."""

import msgspec
from aiohttp import web

from claude_hooks.daemon.proxy.request_facts import RequestFacts


def error(status: int, kind: str, message: str) -> web.Response:
    detail = {"type": kind, "message": f"claude-hooks-proxy: {message}"}
    return web.json_response({"type": "error", "error": detail}, status=status)


def empty_reply(asked: RequestFacts, message_id: str) -> web.Response:
    usage = {"input_tokens": 0, "output_tokens": 0}
    message = {"id": message_id, "type": "message", "role": "assistant"}
    opening = message | {"model": asked.model, "usage": usage, "stop_sequence": None}
    if not asked.stream:
        content = [{"type": "text", "text": "Ready."}]
        return web.json_response(opening | {"content": content, "stop_reason": "end_turn"})
    events: dict[str, dict[str, object]] = {
        "message_start": {"message": opening | {"content": [], "stop_reason": None}},
        "content_block_start": {"index": 0, "content_block": {"type": "text", "text": ""}},
        "content_block_delta": {"index": 0, "delta": {"type": "text_delta", "text": "Ready."}},
        "content_block_stop": {"index": 0},
        "message_delta": {
            "delta": {"stop_reason": "end_turn", "stop_sequence": None},
            "usage": usage,
        },
        "message_stop": {},
    }
    body = b"".join(
        b"event: %s\ndata: %s\n\n" % (kind.encode(), msgspec.json.encode({"type": kind} | fields))
        for kind, fields in events.items()
    )
    return web.Response(body=body, content_type="text/event-stream")
