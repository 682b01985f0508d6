"""pip, as the installer runs it, with only a SOCKS proxy."""

import base64
import http.client
import http.server
import io
import os
import socketserver
import sys
import threading
import zipfile
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.setup import bootstrap
from claude_hooks.client.setup.socks_bridge import Bridges

INDEX = "index.invalid"  # which only the proxy knows
WHEEL = "sample-1-py3-none-any.whl"
PASSWORD = os.urandom(8).hex()


def wheel():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("sample-1.dist-info/METADATA", "Name: sample\nVersion: 1\n")
        archive.writestr("sample-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    return data.getvalue()


class ProxyAndIndex(http.server.BaseHTTPRequestHandler):
    """Speaks SOCKS5 with a login, and then answers in the index's place."""

    def counted(self):
        return self.rfile.read(self.rfile.read(1)[0]).decode()

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\2")
        self.rfile.read(1)
        if (self.counted(), self.counted()) != ("pat", PASSWORD):
            return self.wfile.write(b"\1\1")
        self.wfile.write(b"\1\0")
        self.rfile.read(4)
        assert self.counted() == INDEX and self.rfile.read(2)
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        super().handle()

    def do_GET(self):
        assert "Proxy-Authorization" not in self.headers
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        page = f'<a href="/{WHEEL}">{WHEEL}</a>'.encode()
        self.wfile.write(wheel() if self.path == f"/{WHEEL}" else page)


@pytest.fixture
def proxy(monkeypatch):
    """Sets ALL_PROXY to it, with that scheme and password."""
    for name in [one for one in os.environ if one.lower().endswith("_proxy") or "PIP_" in one]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), ProxyAndIndex) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        address = f"127.0.0.1:{server.server_address[1]}"
        yield lambda scheme, password=PASSWORD: monkeypatch.setenv(
            "ALL_PROXY", f"{scheme}://pat:{password}@{address}/"
        )
        server.shutdown()


def download(folder):
    pip = [sys.executable, "-m", "pip", "download", "sample", "--no-cache-dir", "--retries", "0"]
    pip += ["--disable-pip-version-check", "-i", f"http://{INDEX}", "--trusted-host", INDEX]
    bootstrap._run(pip, folder, "it failed")


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["socks", "socks5"])
def test_pip_gets_its_packages(proxy, tmp_path, scheme):
    proxy(scheme)
    download(tmp_path)
    assert (tmp_path / WHEEL).exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scheme", "cause"), [("socks5", "in ALL_PROXY .* refuses the user"), ("socks4", "SOCKS4")]
)
def test_a_proxy_that_will_not_do_is_named(proxy, tmp_path, capsys, scheme, cause):
    proxy(scheme, wrong := PASSWORD[::-1])
    with pytest.raises(UserError, match=cause) as raised:
        download(tmp_path)
    assert wrong not in str(raised.value) + capsys.readouterr().err


def test_a_tunnel_as_for_https_is_only_for_who_has_the_bridges_login(proxy):
    proxy("socks5h")
    with Bridges() as bridges:
        bridge = urlsplit(bridges.env["ALL_PROXY"])

        def status(**headers):
            with closing(http.client.HTTPConnection(bridge.hostname, bridge.port)) as client:
                client.set_tunnel(INDEX, 443, headers)
                client.request("GET", "/")
                return client.getresponse().status

        login = base64.b64encode(f"{bridge.username}:{bridge.password}".encode()).decode()
        assert status(**{"Proxy-Authorization": f"Basic {login}"}) == 200
        with pytest.raises(OSError, match="407"):
            status()
