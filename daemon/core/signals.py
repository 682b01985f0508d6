"""What the core tells the features that listen, through `Runtime.tell`."""

from msgspec import Struct

from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.merge import Merged
from claude_hooks.daemon.hosts.events import Event


class HookAnswered(Struct, frozen=True):
    """The shim has left. This is told under an opt-out too, so a listener looks at `call.kept`."""

    call: Call[Event]
    merged: Merged
    delivered: bool


class ToolAnswered(Struct, frozen=True):
    """A model has been sent the result of one of our MCP tools."""

    caller: Caller
    text: str
