"""An HTTP proxy on loopback that leads to the user's SOCKS5 proxy.

pip speaks SOCKS only with a package that it would have to download first, and aiohttp not at all.
This runs under Python 3.6 and imports nothing of ours, since install.py needs it to fetch another
Python.
"""

import base64
import hmac
import os
import socket
import socketserver
import threading
from contextlib import suppress
from typing import Dict, List
from urllib.parse import unquote, urlsplit

_SCHEMES = ("socks://", "socks5://", "socks5h://")
_NO_LOGIN, _PASSWORD = 0, 2
_CONNECT_TO_NAME = b"\5\1\0\3"
_ADDRESS_BYTES = {1: 4, 4: 16}  # by its type; a name says its own length
_CONNECT_SECONDS = 30
_LONGEST_LINE = 65536


class Bridges:
    """Within it, `env` is this process's environment with a bridge for each SOCKS5 proxy."""

    def __init__(self) -> None:
        self.env = dict(os.environ)
        self._bridges: Dict[str, _Bridge] = {}

    def __enter__(self) -> "Bridges":
        for name, url in os.environ.items():
            if name.lower().endswith("_proxy") and url.lower().startswith(_SCHEMES):
                if url not in self._bridges:
                    self._bridges[url] = _Bridge(name, url)
                self.env[name] = self._bridges[url].own_url
        return self

    def __exit__(self, *_: object) -> None:
        for bridge in self._bridges.values():
            bridge.shutdown()
            bridge.server_close()

    @property
    def fault(self) -> str:
        """The cause and the fix, if a proxy has failed."""
        return next((one.fault for one in self._bridges.values() if one.fault), "")


class _Bridge(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, variable: str, socks_url: str) -> None:
        super().__init__(("127.0.0.1", 0), _Request)
        self.variable, self.socks_url, self.fault = variable, socks_url, ""
        # Other users of this machine can reach the port, and must not get to use the proxy.
        login = "pip:" + os.urandom(16).hex()
        self.authorization = b"Basic " + base64.b64encode(login.encode())
        self.own_url = f"http://{login}@127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()


class _Request(socketserver.StreamRequestHandler):
    server: _Bridge
    rbufsize = 0  # what follows the headers is relayed from the socket itself

    def handle(self) -> None:
        with suppress(OSError, ValueError):
            method, target, _ = self.rfile.readline(_LONGEST_LINE).decode("latin-1").split()
            headers = list(iter(lambda: self.rfile.readline(_LONGEST_LINE).strip(), b""))
            if any(map(self._is_our_login, headers)):
                self._forward(method, target, headers)
            else:
                self.wfile.write(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")

    def _is_our_login(self, header: bytes) -> bool:
        return hmac.compare_digest(header.partition(b":")[2].strip(), self.server.authorization)

    def _forward(self, method: str, target: str, headers: List[bytes]) -> None:
        url = urlsplit("//" + target if method == "CONNECT" else target)
        try:
            far = _connect(self.server.socks_url, url.hostname or "", url.port or 80)
        except (OSError, ValueError) as error:
            # A ValueError quotes the address, which may hold the password.
            cause = error if isinstance(error, OSError) else "its address is malformed"
            self.server.fault = (
                f"the SOCKS proxy in {self.server.variable} does not lead to {url.hostname}"
                f" ({cause}); start or correct that proxy, or unset the variable"
            )
            self.wfile.write(b"HTTP/1.1 502 Bad Gateway\r\n\r\n")
            return
        with far:
            if method == "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                path = url._replace(scheme="", netloc="").geturl() or "/"
                first = f"{method} {path} HTTP/1.1".encode("latin-1")
                kept = [h for h in headers if not h.lower().startswith((b"proxy-", b"connection:"))]
                far.sendall(b"\r\n".join([first, *kept, b"Connection: close", b"", b""]))
            threading.Thread(target=_relay, args=(self.connection, far), daemon=True).start()
            _relay(far, self.connection)


def _connect(socks_url: str, host: str, port: int) -> socket.socket:
    """By RFC 1928 and 1929. The proxy looks the name up, since it may be the only one that can."""
    proxy = urlsplit(socks_url)
    far = socket.create_connection((proxy.hostname, proxy.port or 1080), _CONNECT_SECONDS)
    try:
        methods = [_NO_LOGIN, _PASSWORD] if proxy.username else [_NO_LOGIN]
        far.sendall(b"\5" + _counted(bytes(methods)))
        version, method = _receive(far, 2)
        if version != 5 or method not in methods:
            raise OSError("it wants a login, or does not speak SOCKS5")
        if method == _PASSWORD:
            login = (unquote(part or "").encode() for part in (proxy.username, proxy.password))
            far.sendall(b"\1" + b"".join(map(_counted, login)))
            if _receive(far, 2)[1]:
                raise OSError("it refuses the user name or password")
        far.sendall(_CONNECT_TO_NAME + _counted(host.encode("idna")) + port.to_bytes(2, "big"))
        _, failure, _, kind = _receive(far, 4)
        if failure:
            raise OSError(f"it answers with error {failure}")
        _receive(far, (_ADDRESS_BYTES.get(kind) or _receive(far, 1)[0]) + 2)
    except BaseException:
        far.close()
        raise
    far.settimeout(None)
    return far


def _counted(data: bytes) -> bytes:
    return bytes([len(data)]) + data


def _receive(source: socket.socket, count: int) -> bytes:
    data = b""
    while len(data) < count:
        part = source.recv(count - len(data))
        if not part:
            raise OSError("it hung up")
        data += part
    return data


def _relay(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        for data in iter(lambda: source.recv(65536), b""):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
