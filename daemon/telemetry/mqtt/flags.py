"""Remote flags: switches that a retained topic sets."""

from typing import Any

import msgspec

from claude_hooks.client.common.files import write_atomically
from claude_hooks.daemon.core.config import Overrides, remote_keys
from claude_hooks.daemon.core.feature_set import RunningFeatures
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.decoding import decode

PROBLEM = "mqtt.flags"

_MOST_BYTES = 1 << 16
_WITH_CONTENT = ("mongo.", "omnispindle.", "mqtt.prompts")  # these can only be turned off
# crochetomancy's names for them.
_OLD_NAMES = {
    "session_mqtt": ["mqtt.sessions"],
    "notification_mqtt": ["mqtt.notifications"],
    "subagent_mqtt": ["mqtt.subagents"],
    "compact_mqtt": ["mqtt.compaction"],
    "permission_mqtt": ["mqtt.permissions"],
    "teammate_idle_mqtt": ["mqtt.teammates"],
    "stop_mqtt": ["mqtt.stops"],
    "task_mqtt": ["mqtt.tasks"],
    "activity_heartbeat": ["mqtt.tools"],
    "usage_stats": ["mqtt.usage", "mongo.usage"],
    "mongo_logging": ["mongo.send"],
    "task_sync": ["omnispindle.mirror_tasks"],
    "tts_notify": ["speech.attention", "speech.subagent_done", "speech.turn_done"],
}


class RemoteFlags:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.ignored: list[str] = []

    def adopt(self, topic: str, payload: bytes) -> None:
        """They are kept in a file, and so hold while the broker is away."""
        runtime = self._runtime
        try:
            if len(payload) > _MOST_BYTES:
                raise ValueError("it is over 64 KiB")
            given = decode(payload.strip() or b"{}", dict[str, Any])
        except ValueError as error:
            message = f"{topic} holds no JSON object of flags ({error}), so the earlier ones stay"
            return runtime.problems.report(PROBLEM, message, "publish it again")
        runtime.problems.clear(PROBLEM)
        allowed, self.ignored = remote_keys(runtime.config_file.schema), []
        values: dict[str, bool] = {}
        for name, value in given.items():
            keys = allowed.intersection(_OLD_NAMES.get(name, [name]))
            if keys and isinstance(value, bool):
                values |= {k: value for k in keys if not value or not k.startswith(_WITH_CONTENT)}
            else:
                self.ignored.append(name)
        if values != runtime.config_file.overrides.values or not values:
            overrides = Overrides(topic, ["mqtt.enabled", "mqtt.remote_flags"], values)
            if values:
                write_atomically(runtime.state.overrides, msgspec.json.encode(overrides))
            else:
                runtime.state.overrides.unlink(missing_ok=True)
            runtime.spawn(RunningFeatures.of(runtime).refresh())
