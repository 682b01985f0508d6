"""The stream to the broker."""

import asyncio
from collections.abc import Coroutine, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.installation.extras import Extra
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event, SessionEnd, SessionStart, Stop
from claude_hooks.daemon.telemetry.mqtt import MqttConfig
from claude_hooks.daemon.telemetry.mqtt.context import Contexts
from claude_hooks.daemon.telemetry.mqtt.flags import RemoteFlags
from claude_hooks.daemon.telemetry.mqtt.messages import MqttMessage, messages_for, root_topic
from claude_hooks.daemon.telemetry.streams.session_events import Observer
from claude_hooks.daemon.telemetry.streams.stream import Stream

if TYPE_CHECKING:
    from claude_hooks.providers.sinks.mqtt import Broker

AIOMQTT = Extra("mqtt", "aiomqtt")

_SWEEP_SECONDS = 20
_LOGIN = ("host", "port", "username", "password", "tls", "ca_file", "cert_file", "key_file")


class Publisher(Stream[MqttMessage]):
    name, item_type = "mqtt", MqttMessage

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._observer = Observer(runtime)
        self._broker: Broker | None = None

    @property
    def config(self) -> MqttConfig:
        return self.runtime.config[MqttConfig]

    @property
    def address(self) -> object:
        return [getattr(self.config, name) for name in (*_LOGIN, "device", "remote_flags")]

    @property
    def place(self) -> str:
        return f"{self.config.host}:{self.config.port}"

    async def items_for(self, call: Call[Event]) -> Sequence[MqttMessage]:
        config = self.config
        happening = await self._observer.observe(call, config, content=config.content)
        messages = [replace(m, has_content=config.content) for m in messages_for(happening, config)]
        if config.sessions and isinstance(call.event, SessionStart | Stop | SessionEnd):
            messages += await self.runtime.service(Contexts).after(happening)
        return messages

    def chores(self) -> list[Coroutine[Any, Any, None]]:
        return [*super().chores(), self._sweep()]

    async def _sweep(self) -> None:
        while True:
            if self.config.send and self.config.sessions:
                for call in await self.runtime.service(Contexts).unreported_ends():
                    self.offer(call)
            await asyncio.sleep(_SWEEP_SECONDS)

    async def connect(self) -> None:
        await AIOMQTT.load()
        from claude_hooks.providers.sinks.mqtt import Broker, Login

        config, root = self.config, f"{root_topic(self.config)}/claude"
        login = {name: getattr(config, name) for name in _LOGIN}
        flags = f"{root}/hooks_config" if config.remote_flags else ""
        self._broker = Broker(Login(**login), f"{root}/status", flags)
        adopt = partial(self.runtime.service(RemoteFlags).adopt, flags)
        await self._broker.connect(adopt, self.note_loss)

    async def send(self, item: MqttMessage) -> None:
        assert self._broker
        if item.has_content and not self.config.content:  # it has been turned off since
            return
        topic = f"{root_topic(self.config)}/{item.topic}"
        await self._broker.publish(topic, item.payload, retain=item.retain)

    async def disconnect(self) -> None:
        broker, self._broker = self._broker, None
        if broker:
            await broker.close()
