import gzip
import json
import socket
import threading
import zlib
from itertools import pairwise

import brotli
import psutil
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.daemon.proxy import tap
from claude_hooks.daemon.proxy.phrases import Phrases
from claude_hooks.daemon.usage.records import PHRASE_CATEGORIES, ProxyRecord
from tests.support.servers import is_alive
from tests.support.stand_ins.upstream import STREAM, chunk, message, read_message, sse, whole
from tests.support.user import eventually, write_files

COMPRESSORS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": brotli.compress,
    "zstd": zstandard.compress,
}
LIMITS = "anthropic-ratelimit-unified-5h-utilization: 0.42"


def test_paths_headers_bytes_and_errors_pass_unchanged_on_a_warm_connection(proxy, upstream):
    sent = ["x-api-key: k", "X-Twice: 1", "X-Twice: 2", "Cookie: a=b", "Content-Encoding: gzip"]
    replied = ["Set-Cookie: a=1", "Set-Cookie: b=2", "Location: /elsewhere", "X-Name: Zoë"]
    for line, status in (
        ("POST /v1/messages?beta=true", "529 Overloaded"),
        ("PUT //a%2Fb/../c%0a?x=%20&x=+", "307 Moved"),
        ("DELETE /v1/files/1", "429 Too Many"),
    ):
        body = bytes(range(256)) * 8000
        upstream.answer = whole(body[::-1], *replied, "Keep-Alive: timeout=5", status=status)
        first, headers, answer = proxy.ask(body, *sent, "Connection: x-hop", "x-hop: 1", line=line)
        assert (first, answer) == (f"HTTP/1.1 {status}", body[::-1])
        assert list(map(": ".join, headers)) == [*replied, f"Content-Length: {len(body)}"]
        first, headers, arrived = upstream.requests[-1]
        assert (first, arrived) == (f"{line} HTTP/1.1", body)
        assert list(map(": ".join, headers[1:])) == [*sent, f"Content-Length: {len(body)}"]
    assert upstream.connections == 1
    proxy.ask(line="GET /v1/models")
    assert [name for name, _ in upstream.requests[-1][1]] == ["Host"]


def test_it_streams_and_hangs_up_upstream_when_the_client_leaves(proxy, upstream):
    closed = threading.Event()

    def answer(connection):
        connection.sendall(STREAM + chunk(sse("so far") + b"first\n"))
        connection.recv(1)
        closed.set()

    upstream.answer = answer
    with proxy.open(message()) as reply:
        assert b"first\n" in iter(reply.readline, b"")
    assert closed.wait(10)
    (record,) = proxy.log(1)
    assert (record["error"], record["usage"]["input_tokens"]) == ("client_left", 12)


def test_an_upstream_that_breaks_off_stalls_or_is_away(proxy, upstream):
    upstream.answer = lambda c: (c.sendall(STREAM + chunk(b"half")), c.shutdown(socket.SHUT_RDWR))
    with proxy.open(message()) as reply:
        assert reply.read().endswith(b"half\r\n")  # and no last chunk
    proxy.set(stall_seconds=0.3)
    upstream.answer = lambda connection: connection.recv(1)
    assert "504" in proxy.ask(message())[0]
    proxy.set(upstream="http://127.0.0.1:1")
    first, _, body = proxy.ask(message())
    assert "502" in first and json.loads(body)["error"]["type"] == "api_error"


def test_the_log_holds_figures_and_no_credential_or_text(user, proxy, upstream):
    proxy.set(scan_stop_phrases=True)
    asked = message("a private question", output_config={"effort": "high"}, tools=[{}, {}])
    headers = ["x-api-key: hunter2", "anthropic-beta: one,two", "x-claude-code-agent-id: a1"]
    for name, compress in COMPRESSORS.items():
        body = compress(sse("A private answer. Should I con", "tinue?"))
        kinds = "Content-Type: text/event-stream", f"Content-Encoding: {name}"
        upstream.answer = whole(body, *kinds, LIMITS)
        assert proxy.ask(asked, *headers, line="POST /v1/messages?key=hunter2")[2] == body
    expected = {
        **{"model_requested": "claude-a", "model_delivered": "claude-b", "effort": "high"},
        **{"num_tools": 2, "agent_type": "subagent", "beta_features": ["one", "two"]},
        "usage": {"input_tokens": 12, "output_tokens": 210, "cache_read_input_tokens": 300},
        **{"tool_use_counts": {"Read": 1}, "thinking_signature_bytes": 4},
        "stop_phrase_counts": {"permission_seeking": 1},
    }
    for record in proxy.log(4):
        assert {name: record[name] for name in expected} == expected
    assert b"hunter2" not in user.stored_bytes() and b"private" not in user.stored_bytes()
    user.ctl("start")  # a status line does not wait long for a daemon that is starting
    assert "5h 42%" in user.cli("statusline").stdout


def test_a_fault_in_logging_touches_no_request_and_is_told(user, proxy, upstream):
    upstream.answer = whole(b"no gzip", "Content-Encoding: gzip")
    assert proxy.ask(b"{not json")[2] == b"no gzip"
    assert "not read" in proxy.log(1)[0]["detail"]
    (log,) = user.state.root.glob("proxy/*.jsonl")
    log.unlink()
    log.mkdir()
    assert proxy.ask(message())[2] == b"no gzip"
    eventually(lambda: "not logged" in user.checks()["proxy"]["finding"])
    user.session(user.home).start()
    eventually(lambda: "proxy.faults" in user.problems())


def test_warmups_and_priming_have_a_switch_each(user, proxy, upstream):
    priming = ["x-claude-code-agent-id: a1", "user-agent: claude-cli/2.1.358 (external, sdk-cli)"]
    proxy.ask(message("Warmup"))
    proxy.set(block_warmup=True)
    reply = json.loads(proxy.ask(message([{"type": "text", "text": "Warmup"}]))[2])
    assert (reply["role"], reply["stop_reason"], reply["model"]) == (
        "assistant",
        "end_turn",
        "claude-a",
    )
    events = list(tap.events_in(proxy.ask(message("Warmup", stream=True))[2]))
    assert [events[0]["type"], events[-1]["type"]] == ["message_start", "message_stop"]
    assert len(upstream.requests) == 1
    proxy.ask(message("Warmup the cache"))
    proxy.ask(message("Find the bug"), *priming)
    assert len(upstream.requests) == 3 and proxy.log(5)[4]["is_sdk_priming"]
    proxy.set(block_sdk_priming=True)
    proxy.ask(message("Find the bug"), *priming)
    assert len(upstream.requests) == 3 and proxy.log(6)
    assert user.json("usage")["total"]["warmups_blocked"] == 3


@pytest.mark.slow
def test_a_restart_lets_a_stream_finish(user, proxy, upstream):
    release, old = threading.Event(), psutil.Process(user.proxy_pid)
    ordinary = upstream.answer
    upstream.answer = lambda c: (
        c.sendall(STREAM),
        release.wait(30),
        c.sendall(chunk(b"end") + chunk(b"")),
    )
    with proxy.open(message()) as reply:
        eventually(lambda: upstream.requests)
        user.cli("proxy", "restart")
        upstream.answer = ordinary
        assert user.proxy_pid != old.pid and "200" in proxy.ask(message())[0]
        with pytest.raises(psutil.TimeoutExpired):  # it stays for its stream
            old.wait(1.5)
        release.set()
        assert read_message(reply)[2] == b"end"
    eventually(lambda: not is_alive(old))
    assert len(proxy.log(2)) == 2


def test_it_holds_200_streams_at_once(proxy, upstream):
    together = threading.Barrier(200, timeout=30)
    upstream.answer = lambda c: (
        c.sendall(STREAM),
        together.wait(),
        c.sendall(chunk(b"x") + chunk(b"")),
    )
    replies = [proxy.open(message()) for _ in range(200)]
    for reply in replies:
        with reply:
            assert read_message(reply)[2] == b"x"


def test_a_web_page_gets_nothing(proxy, upstream):
    for header in ("Origin: https://example.com", "Host: example.com"):
        assert "403" in proxy.ask(message(), header)[0]
    assert not upstream.requests


@given(st.lists(st.integers(0, 60), max_size=6), st.sampled_from([b"\n", b"\r\n"]))
def test_the_text_is_the_same_however_it_was_cut(cuts, newline):
    text = "It is a known limitation, and the simplest fix is to wait. ✓"
    places = [0, *sorted(cuts), len(text)]
    stream = sse(*(text[a:b] for a, b in pairwise(places))).replace(b"\n", newline)
    assert (
        tap.Tap(ProxyRecord(ts="", method="", path="")).read(stream + b"data: {", True)
        == f"\n{text}"
    )


def test_each_category_has_phrases(tmp_path):
    (phrases := Phrases()).refresh(tmp_path / "phrases.yaml")
    text = (
        "That is a pre-existing bug. Want me to continue? This is a good stopping point, with one"
        " known limitation. The session is getting long. The simplest fix… oh wait, my mistake."
    )
    assert phrases.count(text) == dict.fromkeys(PHRASE_CATEGORIES, 1)
    assert phrases.count("I fixed the bug and all the tests pass.") == {}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_users_phrases_as_they_save_them(tmp_path, encoding):
    path, phrases = tmp_path / "p.yaml", Phrases()
    write_files(
        tmp_path, {"p.yaml": "Simplest_Fix:\r\n  - quick hack\r\n  - '('\r\n".encode(encoding)}
    )
    phrases.refresh(path)
    assert phrases.count("A Quick hack") == {"simplest_fix": 1} and "passed over" in phrases.fault
    path.write_text("a: [")
    phrases.refresh(path)
    assert phrases.count("quick hack") == {"simplest_fix": 1} and "p.yaml" in phrases.fault
