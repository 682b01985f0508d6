"""The daemon's end of the transport on Windows: a named pipe that only its owner can open."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from typing import Any

from claude_hooks.client import transport
from claude_hooks.client.common.paths import State

assert sys.platform == "win32"

import _winapi
import ctypes
from asyncio import windows_events, windows_utils
from ctypes import wintypes

Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]

_REJECT_REMOTE_CLIENTS = 0x8  # and byte mode, which is 0
_TOKEN_QUERY, _TOKEN_USER = 0x8, 1
_BUFFER_BYTES = 1 << 16


class _SecurityAttributes(ctypes.Structure):
    _fields_ = (
        ("size", wintypes.DWORD),
        ("descriptor", wintypes.LPVOID),
        ("inherit", wintypes.BOOL),
    )


def _own_sid() -> str:
    security, token, text = ctypes.windll.advapi32, wintypes.HANDLE(), wintypes.LPWSTR()
    user, size = ctypes.create_string_buffer(256), wintypes.DWORD()
    if not (
        security.OpenProcessToken(wintypes.HANDLE(-1), _TOKEN_QUERY, ctypes.byref(token))
        and security.GetTokenInformation(token, _TOKEN_USER, user, len(user), ctypes.byref(size))
        and security.ConvertSidToStringSidW(wintypes.LPVOID.from_buffer(user), ctypes.byref(text))
    ):
        raise ctypes.WinError()
    _winapi.CloseHandle(token.value)
    return str(text.value)


def _owner_only() -> _SecurityAttributes:
    """The owner is allowed, and nothing is inherited.

    Network logons are not denied, since an SSH session is one. The pipe's mode keeps other
    machines out.
    """
    sid, descriptor = _own_sid(), wintypes.LPVOID()
    convert = ctypes.windll.advapi32.ConvertStringSecurityDescriptorToSecurityDescriptorW
    if not convert(f"O:{sid}D:P(A;;GA;;;{sid})", 1, ctypes.byref(descriptor), None):
        raise ctypes.WinError()
    return _SecurityAttributes(ctypes.sizeof(_SecurityAttributes), descriptor, False)


class _PrivatePipeServer(windows_events.PipeServer):
    """asyncio's own pipe lets everyone read, remote clients too, and takes no options."""

    _attributes = _owner_only()

    def _server_pipe_handle(self: Any, first: bool) -> windows_utils.PipeHandle | None:
        if self.closed():
            return None
        mode = _winapi.PIPE_ACCESS_DUPLEX | _winapi.FILE_FLAG_OVERLAPPED
        handle = _winapi.CreateNamedPipe(
            self._address,
            mode | _winapi.FILE_FLAG_FIRST_PIPE_INSTANCE * first,
            _REJECT_REMOTE_CLIENTS,
            _winapi.PIPE_UNLIMITED_INSTANCES,
            *(_BUFFER_BYTES, _BUFFER_BYTES, _winapi.NMPWAIT_WAIT_FOREVER),
            ctypes.addressof(self._attributes),
        )
        self._free_instances.add(pipe := windows_utils.PipeHandle(handle))
        return pipe


class PipeListener:
    def __init__(self, state: State, handler: Handler) -> None:
        self._address, self._handler = transport.address(str(state)), handler
        self._servers: list[windows_events.PipeServer] = []

    async def open(self) -> None:
        def protocol() -> asyncio.StreamReaderProtocol:
            return asyncio.StreamReaderProtocol(asyncio.StreamReader(1 << 20), self._handler)

        loop = asyncio.get_running_loop()
        assert isinstance(loop, asyncio.ProactorEventLoop)
        windows_events.PipeServer = _PrivatePipeServer  # type: ignore[misc]
        self._servers = await loop.start_serving_pipe(protocol, self._address)

    async def mend(self) -> None:
        """A pipe has no file to lose."""

    def close(self) -> None:
        for server in self._servers:
            server.close()


def notify_ready() -> None:
    """The task scheduler has no such notion."""
