"""What MQTT adds to the daemon."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import read_text
from claude_hooks.daemon.core.feature import Call, Check
from claude_hooks.daemon.core.framing import one_line
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event
from claude_hooks.daemon.telemetry.mqtt import MqttConfig, context
from claude_hooks.daemon.telemetry.mqtt.flags import RemoteFlags
from claude_hooks.daemon.telemetry.mqtt.publisher import AIOMQTT, Publisher
from claude_hooks.daemon.telemetry.streams.extras import Integration
from claude_hooks.daemon.telemetry.streams.parts import parts_of
from claude_hooks.daemon.telemetry.streams.session_events import hooks_for
from claude_hooks.providers.lazy_regex import lazy_regex

_ASSIGNMENT = lazy_regex(r"""^\s*(?:export\s+)?(\w+)\s*=\s*["']?([^\s"'#]*)""", re.MULTILINE)


def _suggested(env: Mapping[str, str]) -> dict[str, Any]:
    known: dict[str, str] = {}
    with suppress(OSError, UserError):
        found = _ASSIGNMENT.findall(read_text(Path.home() / ".mad" / "mqtt.env"))
        known = {name.upper(): value for name, value in found}
    known |= {name.upper(): value.strip() for name, value in env.items() if value.strip()}
    port = known.get("MADNESS_MQTT_PORT", "")
    return {
        "mqtt.host": known.get("MADNESS_MQTT_HOST"),
        "mqtt.port": int(port) if port.isdecimal() else port,
        "mqtt.device": known.get("DENA"),
        "mqtt.content": known.get("CLAUDE_HOOKS_MQTT_CONTENT") == "1",
    }


def _offer(runtime: Runtime, call: Call[Event]) -> None:
    if runtime.config[MqttConfig].send:
        runtime.service(Publisher).offer(call)


async def _live_checks(runtime: Runtime) -> list[Check]:
    checks = [await runtime.service(Publisher).check()]
    if runtime.config[MqttConfig].remote_flags:
        ignored = one_line(", ".join(runtime.service(RemoteFlags).ignored), 200)
        finding = f"{len(runtime.config_file.overrides.values)} in force"
        checks.append(Check("remote flags", finding + (f"; ignored: {ignored}" if ignored else "")))
    return checks


PARTS = replace(
    parts_of(Publisher, Integration(AIOMQTT, _suggested), hooks_for(_offer), [context.STORE]),
    live_checks=_live_checks,
)
