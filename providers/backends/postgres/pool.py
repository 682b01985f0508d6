"""The asyncpg pool, with errors in one line that holds no password."""

import asyncio
import importlib
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from claude_hooks.providers.errors import RefusedError, UnreachableError

if TYPE_CHECKING:
    import asyncpg

Connection = Any  # asyncpg's connection and its pool's stand-in share no type

# By SET, since PgBouncer refuses them at start-up.
_SETTINGS = {
    "hnsw.iterative_scan": "relaxed_order",  # or a filter leaves few of the 40 rows that it reads
    "hnsw.max_scan_tuples": "5000",
    "plan_cache_mode": "force_custom_plan",  # a small project is best scanned, a large one not
    "jit": "off",
    "idle_in_transaction_session_timeout": "60s",  # a sleeping laptop must not keep the lock
}
_CONNECT_SECONDS = 10
_TLS_FILES = ("sslrootcert", "sslcert", "sslkey", "sslcrl")
# Connection, rollback, resources, shutdown; and a lost table, which connecting again makes anew.
_PASSING = ("08", "40", "53", "57", "42P01", "3F000")


class Pool:
    def __init__(self, dsn: str) -> None:
        self._dsn = dsn.strip()
        self._pool: asyncpg.Pool[Any] | None = None
        self._listener: Connection = None

    async def open(self) -> None:
        """Drops any earlier connections, which may be dead without knowing it."""
        self.close()
        if not self._dsn.startswith(("postgresql://", "postgres://")):
            raise RefusedError("the dsn must look like postgresql://USER:PASSWORD@HOST/DATABASE")
        await asyncio.to_thread(_check_tls_files, self._dsn)
        await asyncio.to_thread(importlib.import_module, "asyncpg")
        import asyncpg

        with _translated():
            try:
                self._pool = await asyncpg.create_pool(
                    self._dsn,
                    min_size=1,
                    max_size=4,
                    max_inactive_connection_lifetime=0,
                    reset=_no_reset,
                    timeout=_CONNECT_SECONDS,
                    init=_configure,
                    server_settings={"application_name": "claude-hooks"},
                )
            except (ValueError, IndexError) as error:
                raise RefusedError(_fault_in_dsn(str(error))) from None

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        if (pool := self._pool) is None:
            raise UnreachableError("it is not connected")
        with _translated():
            connection = await pool.acquire()
            try:
                yield connection
            except asyncio.CancelledError:
                connection.terminate()  # a polite end would wait for a server that may hang
                raise
            finally:
                await pool.release(connection, timeout=1)

    async def listen(
        self, channel: str, on_notice: Callable[[str], object], on_loss: Callable[[], object]
    ) -> None:
        import asyncpg

        with _translated():
            listener = self._listener = await asyncpg.connect(self._dsn, timeout=_CONNECT_SECONDS)

            def on_end(_: object) -> None:
                if self._listener is listener:
                    self._listener = None
                    on_loss()

            def on_message(_connection: object, _pid: int, _channel: str, payload: object) -> None:
                on_notice(str(payload))

            listener.add_termination_listener(on_end)
            await listener.add_listener(channel, on_message)

    @property
    def is_listening(self) -> bool:
        return self._listener is not None

    def close(self) -> None:
        parts, self._pool, self._listener = (self._pool, self._listener), None, None
        for part in filter(None, parts):
            part.terminate()


def _check_tls_files(dsn: str) -> None:
    """asyncpg's error would not say that a file is meant, nor which."""
    for name, path in parse_qsl(dsn.partition("?")[2]):
        if name in _TLS_FILES and not os.path.isfile(path):
            raise RefusedError(f"{name}={path} in the dsn is no file; give the file's whole path")


def _fault_in_dsn(said: str) -> str:
    """Only asyncpg's words on TLS are passed on, since its others may quote the password."""
    first_line = said.partition("\n")[0]
    if said.startswith(("root certificate file", "cannot determine location")):
        return f"{first_line}; add sslrootcert=FILE to the dsn, with the server's CA certificate"
    if said.startswith(("`ssl", "direct TLS", "Unsupported TLS")):
        return first_line
    return "the dsn is malformed; percent-encode its password"


async def _configure(connection: Connection) -> None:
    await connection.execute("; ".join(f"SET {name} = '{one}'" for name, one in _SETTINGS.items()))


async def _no_reset(_: object) -> None:
    """A reset would undo the settings, and cost each search a round trip."""


@contextmanager
def _translated() -> Iterator[None]:
    import asyncpg

    try:
        yield
    except asyncpg.PostgresError as error:
        passing = (error.sqlstate or "").startswith(_PASSING)
        message = error.args[0]  # without the detail and the hint
        raise (UnreachableError if passing else RefusedError)(message) from None
    except ConnectionRefusedError:
        raise UnreachableError("connection refused") from None
    except (OSError, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
        raise UnreachableError(str(error) or "no answer in time") from None
