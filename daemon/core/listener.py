"""The daemon's end of the transport: all that is particular to UNIX sockets on this side."""

import asyncio
import os
import socket
import stat
import struct
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from ...client import transport
from ...client.errors import UserError
from ...client.paths import State
from .log import log

Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


@asynccontextmanager
async def listening(state: State, handler: Handler) -> AsyncIterator[None]:
    """The caller holds the lock, so any socket found at the address is a dead one."""
    path = Path(transport.address(str(state)))
    _make_private(path.parent)
    path.unlink(missing_ok=True)  # noqa: ASYNC240  (nothing else is running yet)

    async def admit(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if (uid := _peer_uid(writer.get_extra_info("socket"))) == os.getuid():
            await handler(reader, writer)
        else:
            log.warning("refused a connection from user %d", uid)
            writer.close()

    # uvloop and asyncio 3.13 remove the file on close, unless a successor has replaced it.
    server = await asyncio.start_unix_server(admit, path, backlog=1024, limit=1 << 20)
    try:
        yield
    finally:
        server.close()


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
