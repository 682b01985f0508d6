import io
import json
import shutil
import socket
import socketserver
import subprocess
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection
from urllib.request import urlopen

import pytest

from claude_hooks.client import system
from tests.support import claude_rig
from tests.support.claude_rig import MockAPI, Reply
from tests.support.servers import free_port
from tests.support.stand_ins.service_managers import fake_manager
from tests.support.stand_ins.upstream import Proxy, Upstream, message, read_message
from tests.support.user import User, eventually

pytestmark = pytest.mark.slow  # nearly each test installs the product


def base_url(user):
    return json.loads(user.settings.read_text()).get("env", {}).get("ANTHROPIC_BASE_URL")


def set_env(user, **env):
    user.settings.write_text(json.dumps(json.loads(user.settings.read_text()) | {"env": env}))


def test_a_gateway_becomes_the_upstream_and_disable_undoes_it_all(user, upstream):
    set_env(user, ANTHROPIC_BASE_URL=f"{upstream.url}/gw", OTHER="1")
    before = json.loads(user.settings.read_text())
    user.use(proxy={"listen_port": (port := free_port())})
    said = user.cli("enable", "proxy").stderr
    assert "Remote Control" in said and base_url(user) == f"http://127.0.0.1:{port}"
    urlopen(f"{base_url(user)}/v1/messages", b"{}").close()
    assert (
        upstream.requests[0][0].startswith("POST /gw/v1/messages") and user.checks()["proxy"]["ok"]
    )
    user.cli("proxy", "setup")
    user.cli("disable", "proxy")
    assert json.loads(user.settings.read_text()) == before and not user.proxy_pid
    assert "/gw" not in user.state.config.read_text()


def test_nothing_is_written_unless_it_answers(user):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        user.use(proxy={"listen_port": taken.getsockname()[1]})
        assert "Address already in use" in user.cli("enable", "proxy", code=1).stderr
    assert base_url(user) is None and user.json("config", "get", "proxy.enabled") is False
    user.use(proxy={"listen_host": "0.0.0.0", "listen_port": free_port()})
    assert "needs a token" in user.cli("enable", "proxy", code=1).stderr


def test_a_session_starts_it_even_where_all_else_is_opted_out(user, proxy):
    (folder := user.folder()).joinpath(".claude-hooks-disable").touch()
    system.end_process(user.proxy_pid, force=True)
    eventually(lambda: not user.proxy_pid)
    assert not user.checks()["proxy"]["ok"]
    user.session(folder).start()
    eventually(lambda: user.cli("proxy", "status", code=None).returncode == 0)
    user.use(proxy=proxy.config | {"enabled": False})
    user.call("ping")
    assert base_url(user) is None and not user.proxy_pid


def test_another_machine_connects_with_the_token_in_its_path(user, proxy, upstream, tmp_path):
    token = user.json("proxy", "share")["url"].rpartition("/")[2]
    assert "403" in proxy.ask(message())[0] and token not in user.state.config.read_text()
    other, url = User(tmp_path / "other"), f"http://127.0.0.1:{proxy.port}/{token}"
    try:
        assert "no claude-hooks proxy" in other.cli("install", "--proxy-url", url + "x").stdout
        assert base_url(other) is None
        other.cli("install", "--proxy-url", url)
        assert base_url(other) == url == base_url(user) and not other.proxy_pid
        proxy.ask(message(), line=f"POST /{token}/v1/messages")
        assert upstream.requests[0][0] == "POST /v1/messages HTTP/1.1"
        assert token not in str(proxy.log(1))
        other.cli("install", "--uninstall")
        assert not other.settings.exists() or base_url(other) is None
    finally:
        other.close()


@pytest.mark.parametrize(
    ("manager", "program"),
    [("systemd", "systemctl"), ("launchd", "launchctl"), ("windows", "schtasks")],
)
def test_it_has_a_service_of_its_own_from_install_to_uninstall(newcomer, model, manager, program):
    user = newcomer
    start = f"{user.programs}/claude-hooks-proxy --service '{user.state}' >/dev/null 2>&1 & exit"
    calls = fake_manager(user, program, f'case "$*" in *start*proxy*|*/run*proxy*) {start};; esac')
    user.state.create()
    user.add_model(model)
    user.use(proxy={"listen_port": free_port()})
    user.cli("install", "--groups", "proxy", "--service", manager)
    (file,) = [p for p in user.home.rglob("claude-hooks-proxy.*")]
    assert (
        base_url(user)
        and "claude-hooks-proxy" in calls.read_text()
        and user.checks()["proxy"]["ok"]
    )
    assert "Nothing to change" in user.cli("install").stdout
    if manager == "systemd" and shutil.which("systemd-analyze"):
        verify = ["systemd-analyze", "verify", "--user", "--man=no", "--recursive-errors=no", file]
        subprocess.run(verify, env=user.env | {"XDG_RUNTIME_DIR": str(user.home)}, check=True)
    user.cli("install", "--uninstall")
    assert not file.exists() and not user.proxy_pid
    assert not user.settings.exists() or base_url(user) is None


class Wiretap(socketserver.ThreadingTCPServer):
    """Relays to a port, and keeps what passed each way."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.onward, self.streams = port, []
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, near, _):
        def relay(source, target):
            self.streams.append(kept := bytearray())
            with suppress(OSError):
                while data := source.recv(1 << 16):
                    kept += data
                    target.sendall(data)

        with socket.create_connection(("127.0.0.1", self.onward)) as far:
            threading.Thread(target=relay, args=(far, near), daemon=True).start()
            relay(near, far)

    def messages(self):
        self.shutdown()
        self.server_close()
        found = []
        for stream in map(io.BytesIO, self.streams):
            while (one := read_message(stream))[0]:
                own = [h for h in one[1] if h[0].lower() not in ("host", "connection")]
                found.append((one[0], own, one[2]))
        return sorted(found)


def test_claude_code_works_through_it_with_the_same_bytes_on_both_sides(claude, user):
    replies = [Reply(tools=[("Bash", {"command": "touch made"})], thinking="hm"), Reply("Done.")]
    with MockAPI(replies) as api:
        behind = Wiretap(api.server_port)
        proxy = Proxy(user, behind.url)
        before = Wiretap(proxy.port)
        set_env(user, ANTHROPIC_BASE_URL=before.url)
        args = ["--allowedTools", "Bash"]
        result = claude_rig.run(claude, user.home, project := user.folder(), "Go", args=args)
    assert "Done." in result.stdout and (project / "made").exists()
    assert len(passed := before.messages()) >= 4 and passed == behind.messages()
    first = next(one for one in proxy.log(2) if one.get("tool_use_counts"))
    assert (first["cc_version"][:7], first["cc_entrypoint"]) == ("2.1.358", "sdk-cli")
    total = user.json("usage")["total"]  # which the transcript tells of too
    assert (total["requests"], total["output"], total["tool_calls"]) == (2, 84, 1)


def test_a_new_port_is_followed_however_it_is_set(user, proxy):
    user.cli("config", "set", "proxy.listen_port", port := free_port())
    assert base_url(user) == f"http://127.0.0.1:{port}"
    proxy.set(listen_port=(port := free_port()))
    user.session(user.folder()).start()
    eventually(lambda: base_url(user) == f"http://127.0.0.1:{port}")
    problem = eventually(lambda: user.problems().get("proxy.faults"))
    assert "restart any session" in problem["message"]


def test_it_does_not_connect_to_itself(user, proxy):
    assert "own proxy" in user.cli("proxy", "connect", base_url(user), code=1).stderr
    assert user.json("proxy", "status")["running"]


def test_a_draining_proxy_keeps_its_upstream(user, proxy, upstream):
    release, usual = threading.Event(), upstream.answer
    idle = HTTPConnection("127.0.0.1", proxy.port)
    idle.connect()
    upstream.answer = lambda connection: (release.wait(30), connection.sendall(usual))
    with proxy.open(message()), Upstream() as other, closing(idle):
        eventually(lambda: upstream.requests)
        upstream.answer = usual
        user.cli("disable", "proxy")
        user.use(proxy=proxy.config | {"upstream": other.url})
        idle.request("POST", "/v1/messages", b"{}")
        assert idle.getresponse().status == 200
        release.set()
    assert (len(upstream.requests), other.requests) == (2, [])
