"""Serving one connection: the handshake, then one hook event or one command."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from claude_hooks.client import transport, wire
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.common.paths import State
from claude_hooks.daemon.core.feature_set import RunningFeatures
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving import dispatch
from claude_hooks.daemon.core.serving.replay import SpoolReplay
from claude_hooks.daemon.core.serving.requests import run_command
from claude_hooks.daemon.core.serving.succession import Succession
from claude_hooks.daemon.core.serving.watch import holds_lock

_STALL_SECONDS = 10.0
_EXIT_SECONDS = 0.004  # a shim's socket closes too early to tell that it has gone
_KEY_BYTES = 32


def current_key(state: State) -> bytes:
    """Read for each connection, so that a replaced or lost key file heals itself."""
    with suppress(FileNotFoundError):
        if len(key := transport.read_key(str(state))) >= _KEY_BYTES:
            return key
    key = os.urandom(_KEY_BYTES).hex().encode()
    write_atomically(Path(transport.key_file(str(state))), key, sync=False)
    return key


class _Channel:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def authenticate(self, state: State) -> None:
        hello = await self._read_frame(wire.MAX_HANDSHAKE_FRAME)
        if not hello.startswith(wire.MAGIC) or len(hello) != len(wire.MAGIC) + wire.NONCE_BYTES:
            raise wire.ProtocolError("not our handshake")
        nonce = os.urandom(wire.NONCE_BYTES)
        self._signer = wire.Signer(
            current_key(state), hello[len(wire.MAGIC) :] + nonce, daemon=True
        )
        self._writer.write(wire.frame(nonce + self._signer.proof))
        self._signer.check_proof(await self._read_frame(wire.MAX_HANDSHAKE_FRAME))

    async def receive(self) -> bytes:
        content = await self._read_frame(wire.MAX_FRAME)
        if len(content) > wire.LARGE:
            return await asyncio.to_thread(self._signer.open, content)
        return self._signer.open(content)

    async def send(self, body: bytes) -> None:
        if self._writer.is_closing():
            raise ConnectionResetError("the client has left")
        self._writer.write(self._signer.seal(body))
        await self._writer.drain()

    async def deliver(self, output: bytes, saved: bool) -> bool:
        """Returns once the shim has left: whether it printed the output."""
        receipts: list[bytes] = []
        with suppress(ConnectionError, TimeoutError):
            await self.send((wire.HANDLED if saved else wire.UNSAVED) + output)
            if not output:
                await asyncio.sleep(_EXIT_SECONDS)
            async with asyncio.timeout(_STALL_SECONDS):
                while len(receipts) < 2:
                    receipts.append(await self.receive())
        return wire.DELIVERED in receipts

    async def send_message(self, message: dict[str, Any]) -> None:
        body = msgspec.json.encode(message)
        if len(body) > wire.MAX_PAYLOAD:
            raise UserError("the answer is over the limit of 32 MiB; ask for fewer items")
        await self.send(wire.MESSAGE + body)

    async def receive_chunk(self) -> bytes:
        return (await self.receive())[1:]

    async def _read_frame(self, limit: int) -> bytes:
        try:
            length = wire.frame_length(await self._reader.readexactly(4), limit)
            return await self._reader.readexactly(length)
        except asyncio.IncompleteReadError:
            raise ConnectionResetError("the client has left") from None


class Server:
    def __init__(self, runtime: Runtime, lock: int, succession: Succession) -> None:
        self._runtime, self._lock, self._succession = runtime, lock, succession
        self._replay = SpoolReplay(runtime)
        self._connections: set[asyncio.Task[Any]] = set()
        self._finished = False
        self._replay.poke()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._finished:  # with the features stopping, its event would pass as handled
            return writer.close()
        self._connections.add(task := _this_task())
        try:
            await self._converse(_Channel(reader, writer))
        except wire.ProtocolError as error:
            log.warning("refused a connection: %s", error)
        except (ConnectionError, TimeoutError) as error:
            log.debug("a client left or stalled: %r", error)
        except Exception:
            log.exception("a connection failed")
        finally:
            self._connections.discard(task)
            self._runtime.trailing.discard(task)
            writer.close()

    async def finish(self, seconds: float) -> None:
        """Lets requests in progress end, then cancels the rest."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.sleep(0.01)  # for what has been accepted and not yet handed to us
                while self._connections:
                    await asyncio.wait(self._connections)
        self._finished = True
        for task in self._connections:
            task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    async def _converse(self, channel: _Channel) -> None:
        runtime = self._runtime
        if not holds_lock(runtime, self._lock):  # it would store into deleted files
            return runtime.stopping.set()
        async with asyncio.timeout(_STALL_SECONDS):
            await channel.authenticate(runtime.state)
            body = await channel.receive()
        await RunningFeatures.of(runtime).refresh()
        self._replay.poke()
        if body[:1] == wire.HOOK:
            await self._answer_hook(channel, body)
        elif body[:1] == wire.MESSAGE:
            await run_command(runtime, body[1:], channel.send_message, channel.receive_chunk)

    async def _answer_hook(self, channel: _Channel, body: bytes) -> None:
        runtime, (fields, env, payload) = self._runtime, wire.unpack_hook(body)
        with runtime.jobs.held():  # until the shim's exit, which Claude Code is waiting for too
            outcome = await dispatch.handle(runtime, fields, env, payload)
            runtime.trailing.add(_this_task())
            delivered = await channel.deliver(outcome.output, outcome.saved)
        await dispatch.follow_up(runtime, outcome, delivered=delivered)
        if python := fields.get("python"):
            self._succession.hear_of(python)


def _this_task() -> asyncio.Task[Any]:
    task = asyncio.current_task()
    assert task
    return task
