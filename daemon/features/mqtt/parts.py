"""What MQTT adds to the daemon."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ....client.errors import UserError
from ....client.files import read_text
from ....providers.lazy_regex import lazy_regex
from ...claude.events import Event
from ...core.feature import Call, Check
from ...core.runtime import Runtime
from ...services.extras import Integration
from ...services.framing import one_line
from ...services.telemetry.happenings import hooks_for
from ...services.telemetry.parts import parts_of
from . import MqttConfig, context
from .flags import RemoteFlags
from .publishing import AIOMQTT, Publisher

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
        checks.append(Check("remote flags", finding + f"; ignored: {ignored}" * bool(ignored)))
    return checks


PARTS = replace(
    parts_of(Publisher, Integration(AIOMQTT, _suggested), hooks_for(_offer), [context.STORE]),
    live_checks=_live_checks,
)
