"""The model's download behind a SOCKS proxy."""

import http.server
import socketserver
import threading

import pytest

from claude_hooks.providers.embedding.builtin import NAME, download, files
from tests.support.isolation import published_model

HUB = "hub.invalid"  # which only the proxy knows
DIGESTS = {one.path: one.sha256 for one in (download.TOKENIZER, download.WEIGHTS)}


class ProxyAndHub(http.server.BaseHTTPRequestHandler):
    """Speaks SOCKS5, and then answers in the hub's place."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        *_, length = self.rfile.read(5)
        self.server.asked_for.add(self.rfile.read(length + 2)[:-2].decode())
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        super().handle()

    def do_HEAD(self):
        file = self.server.folder / self.path.rpartition("/")[2]
        if not file.is_file():
            return self.send_error(404)
        self.send_response(200)
        self.send_header("X-Repo-Commit", download.REVISION)
        self.send_header("ETag", DIGESTS[file.name])
        self.send_header("Content-Length", str(file.stat().st_size))
        self.end_headers()
        return file

    def do_GET(self):
        if file := self.do_HEAD():
            self.wfile.write(file.read_bytes())


@pytest.mark.slow
@pytest.mark.real_processes
def test_it_is_downloaded_with_the_spelling_that_gnome_uses(newcomer, model):
    user = newcomer.allow_downloads()
    user.env = {name: one for name, one in user.env.items() if not name.lower().endswith("_proxy")}
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), ProxyAndHub) as proxy:
        proxy.folder, proxy.asked_for = published_model(), set()
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        env = {
            "ALL_PROXY": f"socks://127.0.0.1:{proxy.server_address[1]}/",
            "HF_ENDPOINT": f"http://{HUB}",
            "HF_HOME": str(user.folder()),
        }
        try:
            user.cli("model", "download", env=env)
        finally:
            proxy.shutdown()
    assert proxy.asked_for == {HUB} and files.is_whole(user.state.models / NAME)
