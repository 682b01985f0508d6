"""The settings that every sink has."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import REMOTE, OptInTable


class QueueConfig(OptInTable, frozen=True):
    queue_size: Annotated[
        int, Meta(ge=1, le=10**6, description="Events that may wait; then the oldest are dropped.")
    ] = 10_000


class Families(QueueConfig, frozen=True):
    send: Annotated[bool, REMOTE, Meta(description="Whether any event is sent.")] = True
    sessions: Annotated[bool, REMOTE, Meta(description="Starts and ends of sessions.")] = True
    prompts: Annotated[bool, REMOTE, Meta(description="Prompts.")] = True
    tools: Annotated[bool, REMOTE, Meta(description="Tool calls.")] = True
    failures: Annotated[bool, REMOTE, Meta(description="Failures of tools.")] = True
    stops: Annotated[bool, REMOTE, Meta(description="Ends of turns.")] = True
    notifications: Annotated[bool, REMOTE, Meta(description="Notifications.")] = True
    subagents: Annotated[bool, REMOTE, Meta(description="Starts and stops of subagents.")] = True
    compaction: Annotated[bool, REMOTE, Meta(description="Compaction.")] = True
    permissions: Annotated[bool, REMOTE, Meta(description="Requests and denials.")] = True
    tasks: Annotated[bool, REMOTE, Meta(description="Tasks, as created and completed.")] = True
    teammates: Annotated[bool, REMOTE, Meta(description="Idle teammates.")] = True
    usage: Annotated[bool, REMOTE, Meta(description="Tokens of a session or subagent.")] = True
