"""The supervisor, with the real llama-server behind a stand-in for the llamafile."""

import hashlib
import json
import socket
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.feature_set import offline_host
from claude_hooks.daemon.models import commands, files
from tests.support import servers
from tests.support.gguf_models import MINILM, SMOL, gguf_of
from tests.support.stand_ins.scripted import Scripted
from tests.support.user import eventually


@pytest.fixture
def engine(user, llama):
    """Configures the engine, and returns a function that gives its starts so far."""

    def configure(before="", labels=("a",), **settings):
        binary = servers.llamafile_stand_in(user.home / "llama file", before)
        models = {label: {"gguf": str(gguf_of(SMOL)), "ctx": 512} for label in labels}
        common = {"binary": str(binary), "threads": 1, "models": models}
        user.use(llamafile=common | settings, chat={"retries": 0})
        log = Path(f"{binary}.log")
        return lambda: log.read_text().splitlines() if log.exists() else []

    return configure


def models(user, *words, **options):
    return user.run("claude-hooks-models", *words, **options)


def states(user):
    return {row["label"]: row["state"] for row in json.loads(models(user, "list", "--json").stdout)}


def chat(user, label="a", max_tokens=4):
    text = "Write a long story about a lighthouse."
    return user.call("chat", text=text, model=[f"llamafile://{label}"], max_tokens=max_tokens)


def test_many_callers_start_one_engine_on_loopback_with_a_key(user, engine):
    starts = engine()
    user.call("ping")
    assert not starts()
    with ThreadPoolExecutor(6) as pool:
        assert all(answer["text"] for answer in pool.map(lambda _: chat(user), range(6)))
    (start,) = starts()
    (process,) = user.children("llama-server")
    (address,) = [c.laddr for c in process.net_connections() if c.status == "LISTEN"]
    assert address.ip == "127.0.0.1" and process.environ()["LLAMA_API_KEY"] not in start
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(f"http://127.0.0.1:{address.port}/v1/chat/completions", b"{}")
    models(user, "stop")
    assert states(user) == {"a": "stopped"} and not servers.is_alive(process)


def test_it_is_reaped_when_idle_but_never_during_a_request(user, engine):
    starts = engine(idle_seconds=0.05)
    assert chat(user, max_tokens=30)["output_tokens"] == 30
    eventually(lambda: not user.children("llama-server"))
    assert chat(user)["text"] and len(starts()) == 2


def test_it_falls_back_from_the_gpu_and_stays_on_the_cpu(user, engine):
    starts = engine('case "$*" in *"--gpu auto"*) echo "CUDA error" >&2; exit 1;; esac')
    for _ in range(2):
        models(user, "start", "a")
        models(user, "stop", "a")
    assert ["--gpu disable" in start for start in starts()] == [False, True, True]


def test_one_that_keeps_crashing_is_backed_off_and_its_last_words_are_told(user, engine):
    starts = engine('echo "error: out of cheese" >&2; exit 1', gpu="off")
    for _ in range(6):
        with pytest.raises(UserError, match="out of cheese"):
            chat(user)
    assert len(starts()) == 2 and "cheese" in user.checks()["engine.a"]["finding"]
    engine(gpu="off")
    models(user, "start", "a")
    user.children("llama-server")[0].kill()
    eventually(lambda: states(user) != {"a": "running"})


@pytest.mark.parametrize("victim", ["daemon", "tether"])
def test_no_orphan_is_left_after_kill_9(user, engine, victim):
    engine()
    models(user, "start", "a")
    (process,) = user.children("llama-server")
    doomed = [process, process.parent()]
    (psutil.Process(user.pid) if victim == "daemon" else process.parent()).kill()
    eventually(lambda: not any(map(servers.is_alive, doomed)))


def test_the_least_recently_used_is_evicted_and_each_has_its_own_idle_time(user, engine):
    engine(labels="abc", max_chat_models=2)
    for label in "abac":
        models(user, "start", label)
    assert states(user) == {"a": "running", "b": "stopped", "c": "running"}
    models(user, "add", "d", "--gguf", gguf_of(SMOL), "--ctx", 256, "--idle", 0.1)
    models(user, "start", "d")
    eventually(lambda: states(user) == dict.fromkeys("abd", "stopped") | {"c": "running"})
    models(user, "remove", "c")
    eventually(lambda: not user.children("llama-server"))


def test_a_model_in_use_is_not_evicted(user, engine):
    engine(labels="ab", max_chat_models=1)
    with ThreadPoolExecutor(2) as pool:
        answers = pool.map(lambda label: chat(user, label, 12), "ab")
        assert [answer["output_tokens"] for answer in answers] == [12, 12]
    assert len(user.children("llama-server")) == 1


def test_a_plain_llama_server_will_do_and_a_busy_port_is_named(user, llama):
    user.cli("config", "set", "llamafile.binary", llama)
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        models(user, "add", "a", "--gguf", gguf_of(SMOL), "--ctx", 256, "--port", port)
        assert f"port {port} cannot be used" in models(user, "start", "a", code=1).stderr
    assert f"port {port}" in models(user, "start", "a").stdout
    models(user, "stop")
    assert states(user) == {"a": "stopped"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["add", "a.b", "--gguf", "m.gguf"], "a label takes"),
        (["add", "a", "--gguf", "none.gguf"], "there is no model file"),
        (["add", "a", "--gguf", ".claude.json"], "not a GGUF file"),
        (["add", "a", "--gguf", "m.gguf", "--sha256", "0" * 64], "has the SHA-256"),
        (["add", "a", "--gguf", "m.gguf", "--idle", "-1"], "llamafile.models"),
        (["remove", "a"], "there is no local model a"),
        (["start"], "models pull"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(user, words, cause):
    (user.home / "m.gguf").write_bytes(b"GGUF")
    assert cause in models(user, *words, code=1).stderr
    assert not user.state.config.exists()


def serves(data, cut=None):
    def step(request):
        start = int(request.headers.get("Range", "bytes=0-")[6:-1])
        extent = {"Content_Range": f"bytes {start}-{len(data) - 1}/{len(data)}"} if start else {}
        request.begin(206 if start else 200, Content_Length=len(data) - start, **extent)
        request.wfile.write(data[start:cut])
        time.sleep(0.05 if cut else 0)

    return step


def test_pull_resumes_asks_about_an_unknown_checksum_and_pins_it(user, llama, tmp_path):
    program = servers.llamafile_stand_in(tmp_path / "engine").read_bytes()
    weights = gguf_of(MINILM).read_bytes()
    digest = hashlib.sha256(weights).hexdigest()
    with (
        Scripted(serves(program)) as first,
        Scripted(serves(weights, 5_000_000), serves(weights)) as second,
    ):
        settings = {"binary_url": f"{first.url}/llamafile", "embedding_url": f"{second.url}/m.gguf"}
        user.use(llamafile=settings | {"binary_sha256": "0" * 64})
        assert "it was deleted" in models(user, "pull", code=1).stderr
        user.use(
            llamafile=settings | {"binary_sha256": hashlib.sha256(program).hexdigest().upper()}
        )
        assert digest in models(user, "pull", code=1).stderr
        assert "not accepted" in models(user, "pull", stdin=b"n\n", code=1).stderr
        assert not list(user.state.models.rglob("*.gguf"))
        models(user, "pull", stdin=b"y\n")
        models(user, "pull")
    ranges = [request.headers["Range"] for request in second.requests]
    assert ranges == [None, "bytes=4999999-", *[f"bytes={len(weights) - 1}-"] * 2]
    assert user.json("config", "get", "llamafile.embedding_sha256") == digest
    assert "running" in models(user, "start").stdout


def test_pull_starts_over_where_ranges_are_ignored_and_refuses_a_web_page(user, llama):
    def ignores_ranges(request):
        request.reply(b"GGUF" + b"x" * 99)

    user.cli("config", "set", "llamafile.binary", llama)
    page = Scripted(serves(b"<html>Log in</html>"))
    with Scripted(serves(b"GGUF" + b"x" * 99, 50), ignores_ranges) as server, page:
        digest = hashlib.sha256(b"GGUF" + b"x" * 99).hexdigest()
        models(user, "add", "a", "--gguf", f"{server.url}/..%2F..%2Fa.gguf", "--sha256", digest)
        models(user, "add", "b", "--gguf", f"{page.url}/b.gguf")
        assert "no GGUF file" in models(user, "pull", "--yes", code=1).stderr
    assert states(user) == {"a": "stopped", "b": "missing"}
    models(user, "remove", "a")
    assert not list(user.state.root.rglob("*.gguf"))


def test_parts_of_two_editions_of_a_file_are_not_joined(user, llama):
    user.cli("config", "set", "llamafile.binary", llama)
    with Scripted(serves(b"GGUF" + b"a" * 99, 50), serves(new := b"GGUF" + b"b" * 120)) as server:
        models(user, "add", "a", "--gguf", f"{server.url}/a.gguf")
        models(user, "pull", "--yes")
    assert [path.read_bytes() for path in user.state.models.rglob("*.gguf*")] == [new]


def test_the_default_model_is_never_pulled_to_a_mistyped_path(user, llama):
    user.use(llamafile={"binary": str(llama), "embedding_model": "~/modles/e5.gguf"})
    assert "correct that path" in models(user, "pull", code=1).stderr


def test_a_default_download_is_held_against_the_checksum_that_ships(user):
    user.use(embedding={"fallback": "llamafile"}, llamafile={"binary": sys.executable})
    file = files.model_file(offline_host(user.state, [commands.FEATURE]), files.EMBEDDING)
    file.path.parent.mkdir(parents=True)
    file.path.write_bytes(b"GGUF" + b"x" * 99)
    assert "not 06507c7b" in user.cli("models", "pull", code=1).stderr
