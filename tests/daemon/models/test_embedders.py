"""Embedders behind the real llama-server and Ollama, with real models."""

import json
import time
import urllib.request
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.daemon.models.embedding import calibration, samples
from claude_hooks.providers.embedding import builtin, remote
from claude_hooks.providers.embedding.onnx import OnnxEmbedder
from claude_hooks.providers.embedding.remote import fitted
from claude_hooks.providers.ollama import Ollama
from tests.support import servers
from tests.support.gguf_models import E5, MINILM, gguf_of
from tests.support.isolation import earlier_model
from tests.support.stand_ins.scripted import Scripted
from tests.support.user import eventually

NOTE = "The doctor prescribed antibiotics for the child's infection"
IN_OTHER_WORDS = "which medicine did the physician give the sick kid?"
IN_ITS_WORDS = "which antibiotics were prescribed for the infection?"
FILLER = ["Deploys go out on Tuesdays", "The logo is teal", "Lunch orders close at eleven"]
OFF_TOPIC = ["who won the football world cup in 1998", "explain how git rebase handles conflicts"]
AWKWARD = ["数据库迁移失败了" * 400, "🦓" * 2000, "| a | b |\n|---|---|\n" * 300, "x" * 5000]


@pytest.fixture
def user(full_user):
    """Whichever model searches, the built-in one is installed too."""
    return full_user


def engine(user, repository):
    binary = servers.llamafile_stand_in(user.home / "llamafile")
    return {"binary": str(binary), "embedding_model": str(gguf_of(repository)), "threads": 1}


def filled(user):
    shop = user.folder()
    user.load(shop, *({"text": text} for text in [NOTE, *FILLER]))
    return shop


def by_meaning(user, shop):
    found = user.call("memory search", shop, query=IN_OTHER_WORDS)
    return bool(found) and found[0]["text"] == NOTE


def stats(user):
    user.settle(120)
    return user.call("memory stats", all=True)


@pytest.fixture(params=["llamafile", "openai_compatible", "ollama"])
def embedder(request, user, llama):
    kind = request.param
    if kind == "openai_compatible":
        with servers.llama_server(gguf_of(MINILM), "--embedding", "--api-key", "k3y") as server:
            settings = {"url": f"{server.url}/v1/embeddings", "api_key": "k3y"}
            yield user.use(embedding={"primary": kind}, openai_compatible=settings)
    elif kind == "ollama":
        settings = {"url": request.getfixturevalue("ollama").url, "embedding_model": "minilm"}
        yield user.use(embedding={"primary": kind}, ollama=settings | {"keep_alive": "-1"})
    else:
        yield user.use(embedding={"primary": kind}, llamafile=engine(user, MINILM))


def test_each_recalls_by_meaning_and_takes_any_text(user, embedder):
    shop = filled(user)
    user.load(user.folder(), *({"text": text} for text in AWKWARD))
    assert stats(user)["embedded"] == 8
    eventually(lambda: NOTE in user.session(shop).prompt(IN_OTHER_WORDS))
    assert not any(user.session(shop).prompt(text) for text in [*OFF_TOPIC, *AWKWARD])
    assert user.json("doctor")["ok"]


def test_the_gate_is_calibrated_for_a_model_whose_cosines_are_all_high(user, llama):
    user.use(embedding={"primary": "llamafile"}, llamafile=engine(user, E5))
    shop = filled(user)
    assert stats(user)["embedder"] == "e5-small-v2@384"
    eventually(lambda: NOTE in user.session(shop).prompt(IN_OTHER_WORDS))
    assert not any(user.session(shop).prompt(text) for text in OFF_TOPIC)
    assert max(one["cosine"] for one in user.call("why", shop)[0]["candidates"]) < 0.3


def test_the_reference_figures_are_those_of_minilm():
    embed = OnnxEmbedder(earlier_model()).embed
    groups = [*zip(*samples.PAIRS, strict=True), samples.TRANSLATED]
    queries, documents, translated = (np.array([embed(t, 128) for t in one]) for one in groups)
    reference = calibration.RELATED, calibration.UNRELATED
    assert calibration.averages(queries, documents) == pytest.approx(reference, abs=0.005)
    fit = calibration.fit(queries, documents, translated)
    assert fit.scale == pytest.approx(1, abs=0.03) and not fit.multilingual
    assert calibration.fit(queries, documents, queries[:6]).multilingual
    with pytest.raises(Exception, match="do not tell"):
        calibration.fit(queries, documents[::-1], translated)


def test_recall_by_meaning_goes_on_while_a_new_model_re_embeds(full_user, llama, dsn):
    user, sharing = full_user, {"pgvector": {"enabled": True, "dsn": dsn}}
    user.use(providers=sharing)
    shop = filled(user)
    user.load(user.folder(), *({"text": f"Filler {n}. " * 30} for n in range(60)))
    with servers.llama_server(gguf_of(E5), "--embedding") as server:
        settings = {"url": f"{server.url}/v1", "embedding_model": "e5-small-v2"}
        user.use(
            embedding={"primary": "openai_compatible"},
            openai_compatible=settings,
            providers=sharing,
        )
        eventually(lambda: " of 64 re-embedded" in str(user.checks().get("embedder")), 60)
        server.kill()
        user.ctl("restart")
        assert by_meaning(user, shop) and stats(user)["embedder"] == builtin.NAME
        assert NOTE in user.session(shop).prompt(IN_OTHER_WORDS)
        user.remember(shop, "Stored in between")
        server.start()
        eventually(lambda: stats(user)["embedder"] == "e5-small-v2@384", 60)
        assert stats(user)["embedded"] == 65 and by_meaning(user, shop) and not user.problems()
    tables = servers.sql(dsn, "SELECT tablename FROM pg_tables WHERE tablename LIKE 'vectors%'")
    counts = [servers.sql(dsn, f"SELECT count(DISTINCT id) FROM claude_hooks.{t}") for t in tables]
    assert counts == [["65"], ["65"]]


def test_another_model_behind_the_same_name_is_noticed(user, llama):
    with servers.llama_server(gguf_of(MINILM), "--embedding") as server:
        user.use(
            embedding={"primary": "openai_compatible"},
            openai_compatible={"url": f"{server.url}/v1"},
        )
        shop = filled(user)
        before = stats(user)["embedder"]
        server.kill()
        server.command[2] = str(gguf_of(E5))
        server.start()
        user.checks()
        eventually(lambda: stats(user)["embedder"] != before, 60)
        assert stats(user)["embedded"] == 4 and by_meaning(user, shop) and not user.problems()


@pytest.mark.parametrize("primary", ["openai_compatible", "ollama"])
@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_a_fallback_with_the_same_model_stands_in(request, user, llama, tmp_path, primary, fault):
    if primary == "ollama":
        request.getfixturevalue("ollama")
        server = servers.Ollama(tmp_path)
    else:
        server = servers.llama_server(gguf_of(MINILM), "--embedding")
    with server:
        if primary == "ollama":
            server.create("minilm", gguf_of(MINILM))
        user.use(
            embedding={"primary": primary, "fallback": "llamafile", "timeout": 5},
            llamafile=engine(user, MINILM),
            **{primary: {"url": f"{server.url}/v1", "embedding_model": "minilm"}},
        )
        shop = filled(user)
        getattr(server, fault)()
        assert NOTE in user.session(shop).prompt(IN_ITS_WORDS)
        eventually(lambda: NOTE in user.session(shop).prompt(IN_OTHER_WORDS))
        user.remember(shop, "Stored during the outage")
        assert stats(user)["embedded"] == 5 and list(user.problems()) == ["model"]
        server.kill()
        server.start()
        eventually(lambda: not user.problems(), 30)


def test_a_fallback_with_another_model_of_the_same_size_is_refused(user, llama):
    with servers.llama_server(gguf_of(MINILM), "--embedding") as server:
        user.use(
            embedding={"primary": "openai_compatible", "fallback": "llamafile"},
            openai_compatible={"url": f"{server.url}/v1"},
            llamafile=engine(user, E5),
        )
        shop = filled(user)
        assert "refused" in eventually(lambda: user.problems().get("model-fallback"))["message"]
        server.kill()
        user.remember(shop, "Stored during the outage")
        assert stats(user)["embedded"] == 4
        server.start()
        eventually(lambda: stats(user)["embedded"] == 5, 30)


def test_ollama_says_what_to_pull_and_a_chat_model_is_refused(user, ollama):
    user.use(embedding={"primary": "ollama"}, ollama={"url": ollama.url})
    assert "ollama pull qwen3-embedding:0.6b" in user.checks()["model"]["finding"]
    user.cli("config", "set", "ollama.embedding_model", "smol")
    assert "not an embedding model" in user.checks()["model"]["finding"]


@pytest.mark.parametrize("body", [{"data": []}, {"data": [{"embedding": [0, 0]}]}, b"<html>"])
def test_unusable_vectors_are_a_problem_and_recall_goes_by_keywords(user, body):
    with Scripted(lambda request: request.reply(body)) as server:
        user.use(embedding={"primary": "openai_compatible"}, openai_compatible={"url": server.url})
        shop = filled(user)
        assert NOTE in user.session(shop).prompt(IN_ITS_WORDS)
        assert list(user.problems()) == ["model"]


@given(st.text(st.characters(exclude_categories=())), st.integers(1, 256))
def test_any_text_is_cut_to_something_that_can_be_sent(text, tokens):
    cut = fitted(text, tokens)
    assert len(cut.encode()) > 0 and len(cut) <= 4 * tokens
    assert sum(not letter.isascii() for letter in cut) <= 4 * tokens // 3


def relay(server, interfere):
    """Passes requests on to a real server, unless `interfere` has answered."""

    def step(request):
        if not interfere(request):
            onward = urllib.request.Request(
                server.url + request.path, json.dumps(request.body).encode()
            )
            with urllib.request.urlopen(onward) as response:
                request.reply(response.read())

    return Scripted(step)


@pytest.fixture(scope="module")
def minilm(llama):
    with servers.llama_server(gguf_of(MINILM), "--embedding") as server:
        yield server


def through(user, server, **embedding):
    embedding = {"primary": "openai_compatible"} | embedding
    user.use(
        embedding=embedding, openai_compatible={"url": f"{server.url}/v1", "api_key": "k3y-k3y"}
    )


def test_a_refused_text_holds_up_no_other_and_a_run_of_errors_spoils_none(user, minilm):
    errors = []

    def interfere(request):
        status = 403 if "§" in request.body["input"][0] else errors and errors.pop()
        if status:
            request.reply({"error": f"no, {request.headers['Authorization']}"}, status)
        return status

    with relay(minilm, interfere) as server:
        through(user, server)
        shop = user.folder()
        user.load(shop, *({"text": text} for text in ["§ forbidden words", *FILLER]))
        assert stats(user)["embedded"] == 4 and list(user.problems()) == ["model-refusals"]
        errors += [500] * 5
        user.remember(shop, NOTE)
        eventually(lambda: NOTE in user.session(shop).prompt(IN_OTHER_WORDS))
        assert b"k3y-k3y" not in user.state.log.read_bytes()


def test_a_model_swapped_behind_a_running_daemon_stores_no_vector_in_the_old_space(user, minilm):
    with servers.llama_server(gguf_of(E5), "--embedding") as other:
        target = SimpleNamespace(url=minilm.url)
        with relay(target, lambda _: False) as server:
            through(user, server)
            shop = user.folder()
            user.remember(shop, FILLER[0])
            before, target.url = stats(user)["embedder"], other.url
            user.remember(shop, NOTE)
            eventually(lambda: stats(user)["embedder"] != before, 60)
            assert stats(user)["embedded"] == 2 and by_meaning(user, shop)


def test_an_embedder_that_is_always_late_is_told(user, minilm):
    with relay(minilm, lambda _: time.sleep(0.05)) as server:
        through(user, server, prompt_seconds=0.02)
        shop = filled(user)
        assert all(NOTE in user.session(shop).prompt(IN_ITS_WORDS) for _ in range(5))
        assert list(user.problems()) == ["model-slow"]


async def test_ollama_is_asked_for_a_small_context():
    with Scripted(lambda request: request.reply({"embeddings": [[1.0]]})) as server:
        await remote.call_ollama(client := Ollama(server.url), "m", ["a text"])
        await client.http.aclose()
    assert server.requests[0].body["options"] == {"num_ctx": 1024}
