"""One kept connection to an MQTT broker."""

import asyncio
import os
import ssl
import sys
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

import aiomqtt

from claude_hooks.providers.errors import RefusedError, UnreachableError

T = TypeVar("T")

ONLINE, OFFLINE = "online", "offline"

_SECONDS = 10


@dataclass(frozen=True)
class Login:
    host: str
    port: int
    username: str = ""
    password: str = ""
    tls: bool = False
    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""

    def context(self) -> ssl.SSLContext | None:
        if not self.tls:
            return None
        authority, own, key = map(os.path.expanduser, (self.ca_file, self.cert_file, self.key_file))
        try:
            context = ssl.create_default_context(cafile=authority or None)
            if own:
                context.load_cert_chain(own, key or None, password="")
        except OSError as error:
            raise RefusedError(f"a certificate file cannot be read ({error})") from None
        return context


class Broker:
    """`status_topic` holds ONLINE while we are connected, and else OFFLINE, by a last will."""

    def __init__(self, login: Login, status_topic: str, followed_topic: str = "") -> None:
        self._login, self._status, self._followed = login, status_topic, followed_topic
        self._client: aiomqtt.Client | None = None
        self._reading: asyncio.Task[None] | None = None

    async def connect(
        self, on_message: Callable[[bytes], object], on_loss: Callable[[], object]
    ) -> None:
        """`on_message` gets what the followed topic holds: nothing, if none is retained."""
        loop = asyncio.get_running_loop()

        def told(payload: bytes) -> None:
            loop.call_soon_threadsafe(on_message, payload)

        context = await asyncio.to_thread(self._login.context)
        await self._run(self._connect(context, told, partial(loop.call_soon_threadsafe, on_loss)))

    async def publish(self, topic: str, payload: str, *, retain: bool = False) -> None:
        """Returns once the broker has it."""
        if self._client is None:
            raise UnreachableError("it is not connected")
        await self._run(self._client.publish(topic, payload, qos=1, retain=retain))

    async def close(self) -> None:
        await self._run(self._close())

    async def _connect(
        self,
        context: ssl.SSLContext | None,
        on_message: Callable[[bytes], object],
        on_loss: Callable[[], object],
    ) -> None:
        login = self._login
        client = self._client = aiomqtt.Client(
            login.host,
            login.port,
            username=login.username or None,
            password=login.password or None,
            tls_context=context,
            will=aiomqtt.Will(self._status, OFFLINE, qos=1, retain=True),
            timeout=_SECONDS,
            keepalive=30,
            max_queued_incoming_messages=100,
        )
        await client.__aenter__()
        if self._followed:
            await client.subscribe(self._followed, qos=1)
        # Any retained message comes before the answer to this.
        await client.publish(self._status, ONLINE, qos=1, retain=True)
        if self._followed and not len(client.messages):
            on_message(b"")

        async def read() -> None:
            with suppress(aiomqtt.MqttError):
                async for message in client.messages:
                    on_message(message.payload)
            on_loss()

        self._reading = asyncio.create_task(read())

    async def _close(self) -> None:
        client, reading, self._client, self._reading = self._client, self._reading, None, None
        is_connected = reading is not None and reading.cancel()
        if client and is_connected:  # a polite end cancels the will
            with suppress(aiomqtt.MqttError):
                await client.publish(self._status, OFFLINE, qos=1, retain=True, timeout=0.5)
        if client:
            with suppress(aiomqtt.MqttError, TimeoutError):
                await asyncio.wait_for(client.__aexit__(None, None, None), 0.5)

    async def _run(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            if sys.platform == "win32":
                return await asyncio.wrap_future(
                    asyncio.run_coroutine_threadsafe(work, _selector())
                )
            return await work
        except aiomqtt.MqttError as error:
            raise UnreachableError(str(error)) from None


@cache
def _selector() -> asyncio.AbstractEventLoop:
    """aiomqtt watches its socket, which the loop that serves Windows' named pipes cannot do."""
    loop = asyncio.SelectorEventLoop()
    threading.Thread(target=loop.run_forever, name="mqtt", daemon=True).start()
    return loop
