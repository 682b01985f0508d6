"""What MongoDB adds to the daemon."""

from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event
from claude_hooks.daemon.telemetry.mongo import MongoConfig
from claude_hooks.daemon.telemetry.mongo.archive import Archivist
from claude_hooks.daemon.telemetry.streams.extras import Integration
from claude_hooks.daemon.telemetry.streams.mongodb import PYMONGO
from claude_hooks.daemon.telemetry.streams.parts import parts_of
from claude_hooks.daemon.telemetry.streams.session_events import hooks_for


def _offer(runtime: Runtime, call: Call[Event]) -> None:
    if runtime.config[MongoConfig].send:
        runtime.service(Archivist).offer(call)


_INTEGRATION = Integration(PYMONGO, lambda env: {"mongo.uri": env.get("CLAUDE_MONGO_URI")})

PARTS = parts_of(Archivist, _INTEGRATION, hooks_for(_offer))
