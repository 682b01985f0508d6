"""The daemon's end of the transport: all that is particular to UNIX sockets on this side."""

import asyncio
import os
import re
import socket
import stat
import struct
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from claude_hooks.client import transport
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import file_stamp
from claude_hooks.client.common.paths import State
from claude_hooks.daemon.core.log import log

Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


_ACTIVATED_FD = 3


def _is_activated() -> bool:
    return os.environ.get("LISTEN_PID") == str(os.getpid()) and os.environ.get("LISTEN_FDS") == "1"


class SocketListener:
    """The caller holds the lock, so any socket found at the address is dead, or else systemd's."""

    def __init__(self, state: State, handler: Handler) -> None:
        self._path, self._handler = Path(transport.address(str(state))), handler
        self._servers: list[asyncio.Server] = []
        self._bound: int | None = None  # the inode of the socket's file

    async def open(self) -> None:
        if _is_activated():
            os.set_inheritable(_ACTIVATED_FD, False)
            await self._serve(socket.socket(fileno=os.dup(_ACTIVATED_FD)))
            with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
                probe.setblocking(False)
                probe.connect(str(self._path))  # its file may have been replaced since
                self._bound = self._inode()
        await self.mend()

    async def mend(self) -> None:
        """Makes the socket anew if its file has been deleted."""
        if self._bound is None or self._bound != self._inode():
            _make_private(self._path.parent)
            self._path.unlink(missing_ok=True)
            fresh = socket.socket(socket.AF_UNIX)
            fresh.bind(str(self._path))
            await self._serve(fresh)
            self._bound = self._inode()

    def close(self) -> None:
        """The file stays, since it may be systemd's, or by now a successor's."""
        for server in self._servers:
            server.close()

    @staticmethod
    def pass_on() -> None:
        """For the program that is about to take this process over."""
        if _is_activated():
            os.set_inheritable(_ACTIVATED_FD, True)

    async def _serve(self, bound: socket.socket) -> None:
        self._servers.append(
            await asyncio.start_unix_server(
                self._admit, sock=bound, backlog=1024, limit=1 << 20, cleanup_socket=False
            )
        )

    async def _admit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if (uid := _peer_uid(writer.get_extra_info("socket"))) == os.getuid():
            await self._handler(reader, writer)
        else:
            log.warning("refused a connection from user %d", uid)
            writer.close()

    def _inode(self) -> int | None:
        stamp = file_stamp(self._path)
        return stamp.inode if stamp else None


def notify_ready() -> None:
    """Tells systemd, if that has started us."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(b"READY=1", re.sub("^@", "\0", address))


def _make_private(folder: Path) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid():
        raise UserError(f"{folder} is not a folder of yours; remove it")
    folder.chmod(0o700)


def _peer_uid(peer: socket.socket) -> int:
    if sys.platform == "linux":
        credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    else:
        credentials = peer.getsockopt(0, socket.LOCAL_PEERCRED, 76)
    # The uid is the second field of both Linux's ucred and the BSDs' xucred.
    return int(struct.unpack_from("II", credentials)[1])
