"""`claude-hooks-proxy`: listening, following the config, and stopping without cutting a stream."""

import argparse
import asyncio
import logging
import os
import re
import signal
import sys
import time
from contextlib import suppress

from claude_hooks.client import launch, system
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import is_same_file
from claude_hooks.client.common.http_guard import LOOPBACK
from claude_hooks.client.common.http_server import HttpServer
from claude_hooks.client.common.paths import State
from claude_hooks.client.common.redact import remember_in
from claude_hooks.daemon.core.config import ConfigFile
from claude_hooks.daemon.core.installation.packages import product_version
from claude_hooks.daemon.proxy.forwarding import Forwarder
from claude_hooks.daemon.proxy.journal import Journal
from claude_hooks.daemon.usage.config import ProxyConfig, ProxyFiles

if sys.platform == "win32":
    from asyncio import run
else:
    from uvloop import run

_WATCH_SECONDS = 0.5
_LULL_SECONDS = 30  # for which it goes on accepting, in the hope of a moment with no stream
_NOT_WORTH_RESTARTING = 78


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="claude-hooks-proxy", description="Run the API proxy in the foreground."
    )
    parser.add_argument("--lock-fd", type=int, help=argparse.SUPPRESS)
    parser.add_argument(
        "--service", metavar="DIR", help="run under a manager, on this state folder"
    )
    options = parser.parse_args()
    state = State(options.service)
    remember_in(state.known_secrets)
    try:
        os.umask(0o077)
        os.chdir("/")
        state.create()
        if sys.stderr is None:  # under pythonw.exe
            sys.stderr = ProxyFiles(state).stderr.open("w", encoding="utf-8")
        logging.disable()  # aiohttp would print requests, and with them the token
        sys.setswitchinterval(0.0005)
        run(_Proxy(state, _lock(state, options.lock_fd)).serve())
    except (UserError, OSError) as error:
        print(message := f"claude-hooks-proxy: {error}", file=sys.stderr)
        with suppress(OSError):
            ProxyFiles(state).stderr.write_text(message, "utf-8")
        managed = 0 if sys.platform == "darwin" else _NOT_WORTH_RESTARTING
        sys.exit(managed if options.service and isinstance(error, UserError) else 1)


def _lock(state: State, inherited: int | None) -> int:
    files = ProxyFiles(state)
    lock = None if inherited is None else system.inherited_lock(inherited)
    for _ in range(20):  # a `status` holds it for an instant
        if (lock := lock or system.take_lock(files.lock)) is not None:
            launch.record_pid(lock, os.getpid())
            files.stop.unlink(missing_ok=True)
            return lock
        time.sleep(0.01)
    raise UserError("it is already running")


class _Proxy:
    def __init__(self, state: State, lock: int) -> None:
        self._files, self._lock = ProxyFiles(state), lock
        self._file = ConfigFile(state, {"proxy": ProxyConfig}, only_these=True)
        self._journal = Journal(state)
        self._config = self._wanted = self._file.current[ProxyConfig]
        self._is_draining = False
        self._version = product_version()
        self._fault = ""
        self._refused: ProxyConfig | None = None

    async def serve(self) -> None:
        stopping = asyncio.Event()
        if sys.platform != "win32":
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        self._forwarder = Forwarder(self._current, self._journal, self._health)
        server = HttpServer(
            self._forwarder.application(),
            handler_cancellation=True,
            auto_decompress=False,
            read_bufsize=4 << 20,
            max_line_size=1 << 16,
            max_field_size=1 << 16,
        )
        try:
            await self._listen(server, self._config)
            while not stopping.is_set() and self._is_wanted():
                with suppress(TimeoutError):
                    await asyncio.wait_for(stopping.wait(), _WATCH_SECONDS)
                await self._follow_address(server)
            if stopping.is_set():  # a manager starts the next one only once this one has gone
                await self._until_quiet(min(_LULL_SECONDS, self._config.drain_seconds))
            self._is_draining = True
            await server.stop_listening()
            os.close(self._lock)  # a successor can now start, while the last streams finish
            await self._until_quiet(self._config.drain_seconds)
        finally:
            await server.close()
            await self._forwarder.close()
            self._journal.close()

    def _current(self) -> ProxyConfig:
        """A new address, and the token that goes with it, count only once it listens there."""
        # Once it is stopping, or its table is gone, the defaults would send a gateway's key astray.
        if not self._is_draining and self._file.refresh() and self._has_table():
            self._wanted = self._file.current[ProxyConfig]
        wanted = self._wanted
        if _address(wanted) == _address(self._config) and not _lacks_token(wanted):
            self._config = wanted
        return self._config

    def _has_table(self) -> bool:
        return bool(re.search(r"""(?m)^[\s\["']*proxy\b""", self._file.text))

    def _is_wanted(self) -> bool:
        return is_same_file(self._files.lock, self._lock) and not self._files.stop.exists()

    async def _listen(self, server: HttpServer, config: ProxyConfig) -> None:
        if _lacks_token(config):
            raise UserError("beyond loopback it needs a token; run `claude-hooks proxy share`")
        await server.listen(*_address(config))
        self._config, self._fault = config, ""

    async def _follow_address(self, server: HttpServer) -> None:
        before, wanted = self._current(), self._wanted
        if wanted is before or wanted is self._refused:
            return
        try:
            await self._listen(server, wanted)
        except (UserError, OSError) as error:
            await self._listen(server, before)
            self._refused, self._fault = wanted, str(error)

    async def _until_quiet(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._forwarder.in_flight and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.02)

    def _health(self) -> dict[str, object]:
        journal, config = self._journal, self._config
        faults = [self._fault, journal.phrases.fault if config.scan_stop_phrases else ""]
        faults.append(
            journal.fault and f"{journal.dropped} requests were not logged ({journal.fault})"
        )
        return {
            "name": "claude-hooks-proxy",
            "pid": os.getpid(),
            "version": self._version,
            "environment": sys.prefix,
            "streams": self._forwarder.in_flight,
            "faults": list(filter(None, faults)),
        }


def _address(config: ProxyConfig) -> tuple[str, int]:
    return config.listen_host, config.listen_port


def _lacks_token(config: ProxyConfig) -> bool:
    return config.listen_host not in LOOPBACK and not config.token


if __name__ == "__main__":
    main()
