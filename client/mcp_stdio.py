"""MCP's lines on stdin and stdout: answered in order, while listening for a cancellation."""

import json
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from claude_hooks.client import rpc
from claude_hooks.client.common.errors import UserError

Answering = Callable[[bytes, rpc.Listener], object]

_printing = threading.Lock()


class _Request:
    def __init__(self, request_id: object) -> None:
        self.id = request_id
        self.over = threading.Event()  # answered or cancelled

    def answer(self, line: bytes, answering: Answering, earlier: list["_Request"]) -> None:
        try:
            for one in earlier:
                one.over.wait()
            reply = None if self.over.is_set() else answering(line, self._leave_if_cancelled)
            with _printing:
                if reply and not self.over.is_set():
                    print(json.dumps(reply), flush=True)
        finally:
            self.over.set()

    def _leave_if_cancelled(self, _: rpc.Message) -> None:
        """Hanging up stops a tool that reads. One that writes is finished all the same."""
        if self.over.is_set():
            raise UserError("it was cancelled")


def serve(answering: Answering) -> None:
    unanswered: list[_Request] = []
    for line in filter(bytes.strip, sys.stdin.buffer):
        unanswered = [one for one in unanswered if not one.over.is_set()]
        match _parsed(line):
            case {"method": "notifications/cancelled", "params": {"requestId": cancelled}}:
                for one in unanswered:
                    if one.id == cancelled:
                        one.over.set()
            case message:
                request = _Request(message.get("id"))
                arguments = line, answering, list(unanswered)
                threading.Thread(target=request.answer, args=arguments, daemon=True).start()
                unanswered.append(request)
    for one in unanswered:
        one.over.wait()


def _parsed(line: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(message := json.loads(line), dict):
            return message
    return {}
