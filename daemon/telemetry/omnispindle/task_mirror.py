"""The stream from Claude Code's tasks to the collection."""

import os
import uuid
from collections.abc import Sequence

import msgspec

from claude_hooks.client.common.redact import redact_within
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event, PostToolUse, TaskCreated, TaskEvent
from claude_hooks.daemon.telemetry.omnispindle import OmnispindleConfig
from claude_hooks.daemon.telemetry.streams.mongodb import MongoStream
from claude_hooks.daemon.telemetry.streams.session_events import Json, project_name
from claude_hooks.daemon.workspace.trust import project_folder

COLLECTION = "todos"
ACTIVE = ("in_progress", "blocked", "pending", "initial")

_MOST_FILES = 100


class TaskChange(msgspec.Struct):
    """A stored format."""

    id: str
    if_new: Json
    if_active: Json


class Mirror(MongoStream[TaskChange]):
    name, item_type = "omnispindle", TaskChange

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._edited: Recent[str, list[str]] = Recent()  # since the last task was completed

    @property
    def config(self) -> OmnispindleConfig:
        return self.runtime.config[OmnispindleConfig]

    @property
    def address(self) -> str:
        return self.config.uri

    async def items_for(self, call: Call[Event]) -> Sequence[TaskChange]:
        event, now = call.event, int(call.time)
        if isinstance(event, PostToolUse) and event.edited_file:
            files = self._edited.renewed(event.session_id, [])
            name = event.edited_file.removeprefix(project_folder(call) + os.sep)
            if name not in files and len(files) < _MOST_FILES:
                files.append(name)
        if not isinstance(event, TaskEvent):
            return []
        todo: Json = {
            "description": redact_within(event.task_subject, 500),
            "notes": redact_within(event.task_description, 2000),
            "project": project_name(call).lower(),
            "priority": "Medium",
            "status": "in_progress",
            "target_agent": "AI",
            "created_at": now,
            "updated_at": now,
            "metadata.claude_task_id": event.task_id,
            "metadata.claude_session_id": event.session_id,
            "metadata.source": "claude_code_task_hook",
            "metadata.files": [],
        }
        if_active: Json = {}
        if not isinstance(event, TaskCreated):
            edited = self._edited.pop(event.session_id, [])
            if_active = {"status": "review", "updated_at": now, "metadata.files": edited}
        key = uuid.uuid5(uuid.NAMESPACE_OID, f"{event.session_id} {event.task_id}")
        return [TaskChange(str(key), todo, if_active)]

    async def send(self, item: TaskChange) -> None:
        place, key = (self.config.database, COLLECTION), {"id": item.id}
        await self.client.upsert(*place, key, {"$setOnInsert": item.if_new})
        if item.if_active:  # else the user has settled it
            active = key | {"status": {"$in": ACTIVE}}
            await self.client.update(*place, active, {"$set": item.if_active})
