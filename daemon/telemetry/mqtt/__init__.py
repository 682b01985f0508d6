"""Publish what sessions do to an MQTT broker."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.feature import Feature, parts_in
from claude_hooks.daemon.telemetry.streams.config import Families


class MqttConfig(Families, frozen=True):
    host: Annotated[str, Meta(min_length=1, description="The broker.")] = "localhost"
    port: Annotated[int, Meta(ge=1, le=65535, description="Its port; often 8883 for TLS.")] = 1883
    device: Annotated[str, Meta(description="In every topic; else this machine's name.")] = ""
    username: Annotated[str, Meta(description="For a broker with logins.")] = ""
    password: Annotated[str, Meta(description="Best written as ${NAME}.")] = ""
    tls: Annotated[bool, Meta(description="Whether to use TLS, and check the certificate.")] = False
    ca_file: Annotated[str, Meta(description="The authority to trust; else the system's.")] = ""
    cert_file: Annotated[str, Meta(description="Our own certificate, if one is wanted.")] = ""
    key_file: Annotated[str, Meta(description="Its key, if that is in another file.")] = ""
    content: Annotated[
        bool, Meta(description="Also send prompts, commands, paths, errors and tasks, redacted.")
    ] = False
    context_file: Annotated[
        bool, Meta(description="Also write the context to claude-session-context.json in .git.")
    ] = True
    remote_flags: Annotated[
        bool, Meta(description="Let the hooks_config topic switch telemetry and notifications.")
    ] = False


FEATURE = Feature(
    "mqtt",
    "Publish what sessions do to an MQTT broker.",
    parts_in(__name__),
    MqttConfig,
    group="mqtt",
)
