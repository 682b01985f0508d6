"""Remote models from behind a proxy, which here answers in the server's place."""

import base64
import shutil
import socketserver
import ssl
import subprocess
import threading
from contextlib import aclosing

import pytest

from claude_hooks.providers import routes
from claude_hooks.providers.errors import ProviderError
from claude_hooks.providers.http import Http
from tests.support.servers import free_port
from tests.support.stand_ins.scripted import Scripted, says

REMOTE = "http://models.invalid"  # which only the proxy knows


def behind(user, **variables):
    user.env = {name: one for name, one in user.env.items() if not name.lower().endswith("_proxy")}
    user.env |= variables
    user.use(
        openai_compatible={"url": f"{REMOTE}/v1"},
        chat={"retries": 0},
        llamafile={"binary_url": f"{REMOTE}/engine", "embedding_url": f"{REMOTE}/model"},
        embedding={"fallback": "llamafile"},
    )


async def fetch(url, **env):
    async with aclosing(Http(url)) as client:
        client.env = env
        return await client.json("GET", "", None, object)


def test_the_daemon_reaches_a_remote_model_through_the_shells_proxy(user):
    with Scripted(says("ok")) as proxy:
        behind(user, HTTP_PROXY=proxy.url)
        user.cli("chat", "Hello", "--model", "openai://m")
    assert proxy.requests[-1].path == f"{REMOTE}/v1/chat/completions"


def test_models_are_asked_and_pulled_through_a_socks_proxy(user):
    def answer(request):
        files = {"/engine": b"#!/bin/sh\n", "/model": b"GGUF"}
        return request.reply(files[request.path]) if request.path in files else says("ok")(request)

    class Socks(socketserver.StreamRequestHandler):
        def handle(self):
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\5\0")
            self.rfile.read(self.rfile.read(5)[-1] + 2)
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            remote.server.finish_request(self.request, self.client_address)

    with (
        Scripted(answer) as remote,
        socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as proxy,
    ):
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        behind(user, ALL_PROXY=f"socks://127.0.0.1:{proxy.server_address[1]}/")
        assert "ok" in user.cli("chat", "Hello", "--model", "openai://m").stdout
        assert user.cli("models", "pull", "--yes").stdout.count("Pulled") == 2
        proxy.shutdown()


@pytest.mark.parametrize(("name", "scheme"), [("http_proxy", ""), ("ALL_PROXY", "http://")])
async def test_a_proxy_is_named_as_for_curl_and_gets_its_password(name, scheme):
    with Scripted(lambda request: request.reply({})) as proxy:
        await fetch(REMOTE, **{name: f"{scheme}pat:a%40b@127.0.0.1:{proxy.port}"})
    login = proxy.requests[0].headers["Proxy-Authorization"].removeprefix("Basic ")
    assert base64.b64decode(login) == b"pat:a@b"


def test_an_exempt_host_is_reached_directly():
    env = {"ALL_PROXY": "proxy:3128", "NO_PROXY": "other, .invalid"}
    assert routes.proxy_for("https", "models.invalid:8443", env) is None


@pytest.mark.parametrize("scheme", ["http", "socks4"])
async def test_a_proxy_that_fails_is_blamed_without_its_password(scheme):
    with pytest.raises(ProviderError, match="the proxy in HTTP_PROXY") as caught:
        await fetch(REMOTE, HTTP_PROXY=f"{scheme}://pat:hunter2@127.0.0.1:{free_port()}")
    assert "hunter2" not in str(caught.value)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
async def test_the_certificate_that_claude_code_trusts_is_trusted(tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)  # noqa: ASYNC221
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with Scripted(lambda request: request.reply({"ok": True})) as remote:
        remote.server.socket = context.wrap_socket(remote.server.socket, server_side=True)
        url = f"https://127.0.0.1:{remote.port}"
        assert await fetch(url, NODE_EXTRA_CA_CERTS=str(certificate), CURL_CA_BUNDLE="/gone")
        with pytest.raises(ProviderError, match="CERTIFICATE_VERIFY_FAILED"):
            await fetch(url)


@pytest.mark.parametrize(
    ("listed", "place"),
    [("a, 10.0.0.0/8", "10.1.2.3:11434"), ("*.lan", "gpu.lan"), ("fd00::1", "[fd00::1]:80")],
)
def test_no_proxy_takes_ranges_and_wildcards(listed, place):
    env = {"ALL_PROXY": "http://proxy.example:3128", "NO_PROXY": listed}
    assert routes.proxy_for("http", place, env) is None
    assert routes.proxy_for("http", "192.0.2.1", env)
