"""The stream to MongoDB."""

import asyncio
import time
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event, SubagentStop, UserPromptSubmit
from claude_hooks.daemon.telemetry.mongo import MongoConfig
from claude_hooks.daemon.telemetry.mongo.transcripts import TranscriptSpan, pieces
from claude_hooks.daemon.telemetry.streams.mongodb import MongoStream
from claude_hooks.daemon.telemetry.streams.session_events import Json, Observer, SessionEvent

_COLLECTIONS = {"tool_failure": "tool_failures"}
_SETTLING_SECONDS = 1.5  # the last reply reaches the transcript only after Stop


class Write(msgspec.Struct):
    """A stored format. Sent twice, it changes nothing."""

    project: str
    collection: str
    id: str
    time: float
    fields: Json
    time_field: str = "timestamp"
    span: TranscriptSpan | None = (
        None  # read only when its turn comes, so that the outbox stays small
    )


class _Turn(msgspec.Struct):
    offset: int = 0
    prompt_ids: list[str] = []  # more are typed while it runs
    has_ended: bool = False


class Archivist(MongoStream[Write]):
    name, item_type = "mongo", Write

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._observer = Observer(runtime)
        self._turns: Recent[str, _Turn] = Recent()

    @property
    def config(self) -> MongoConfig:
        return self.runtime.config[MongoConfig]

    @property
    def address(self) -> str:
        return self.config.uri

    async def items_for(self, call: Call[Event]) -> Sequence[Write]:
        config = self.config
        happening = await self._observer.observe(call, config, content=True)
        name, family = happening.kind
        writes = []
        if config.tools and family in ("tools", "failures"):
            writes.append(_tool_use(happening))
        if family != "tools" and getattr(config, family):
            fields = happening.fields() | {"full_data": happening.data}
            collection, key = _COLLECTIONS.get(name, name), str(uuid.uuid4())
            writes.append(Write(happening.project, collection, key, call.time, fields))
        if (span := self._span_ended_by(happening)) and config.archives:
            agent = call.event.agent_id if span.prompt_ids is None else ""
            fields = {"session_id": call.event.session_id, "transcript_path": span.path}
            fields |= {"agent_id": agent} if agent else {}
            collection = "subagent_transcript" if agent else "chat_transcript"
            key = agent or call.event.session_id
            writes.append(Write(happening.project, collection, key, call.time, fields, span=span))
        return writes

    async def send(self, item: Write) -> None:
        if item.span is None:
            return await self._upsert(item, item.id, item.fields)
        await asyncio.sleep(min(item.time + _SETTLING_SECONDS - time.time(), _SETTLING_SECONDS))
        reader = pieces(item.span)
        while piece := await asyncio.to_thread(next, reader, None):
            offset, messages = piece
            fields = item.fields | {"offset": offset, "messages": messages}
            await self._upsert(item, f"{item.id}:{offset:012d}", fields)

    async def _upsert(self, item: Write, key: str, fields: Json) -> None:
        from claude_hooks.providers.sinks.mongo import database_name

        database = database_name(self.config.database_prefix + item.project)
        change = {"$set": fields | {item.time_field: datetime.fromtimestamp(item.time, UTC)}}
        await self.client.upsert(database, item.collection, {"_id": key}, change)

    def _span_ended_by(self, happening: SessionEvent) -> TranscriptSpan | None:
        event = happening.call.event
        if isinstance(event, SubagentStop):
            return TranscriptSpan(event.agent_transcript_path) if event.agent_type else None
        has_ended = happening.kind.name == "session_stop"
        if not event.prompt_id or not (has_ended or isinstance(event, UserPromptSubmit)):
            return None
        turn = self._turns.get(event.session_id)
        if turn is None or (turn.has_ended and event.prompt_id not in turn.prompt_ids):
            turn = _Turn(0 if has_ended else happening.call.transcript_size)
        if event.prompt_id not in turn.prompt_ids:
            turn.prompt_ids.append(event.prompt_id)
        turn.has_ended, self._turns[event.session_id] = has_ended, turn
        return (
            TranscriptSpan(event.transcript_path, turn.offset, [*turn.prompt_ids])
            if has_ended
            else None
        )


def _tool_use(happening: SessionEvent) -> Write:
    """A call's two events fill in one document."""
    data, name, call = happening.data, happening.kind.name, happening.call
    call_id = happening.text("tool_use_id")
    fields = {one: data.get(one) for one in ("session_id", "tool_name", "tool_input")}
    fields["tool_use_id"] = call_id
    if name == "pre_tool":
        fields |= {"status": "pre", "full_input": data}
    else:
        failed = name == "tool_failure"
        fields |= {"status": "error" if failed else "complete", "full_output": data}
        fields["tool_output"] = data.get("error" if failed else "tool_response")
    key = uuid.uuid5(uuid.NAMESPACE_OID, f"{call.event.session_id} {call_id or uuid.uuid4()}")
    moment = "timestamp_pre" if name == "pre_tool" else "timestamp_post"
    return Write(happening.project, "tool_use", str(key), call.time, fields, moment)
