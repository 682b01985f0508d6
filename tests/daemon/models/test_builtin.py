"""The built-in model: its conversion, its download, and the change-over from 0.2.0's."""

import json
import runpy
import shutil
import tarfile

import msgspec
import numpy as np
import pytest
from tokenizers import Tokenizer as PublishedTokenizer

from benchmarks.languages import rows_of
from claude_hooks.client.setup import state_files
from claude_hooks.daemon.memory.text.query import analyse
from claude_hooks.daemon.models.embedding import spaces
from claude_hooks.daemon.models.embedding.sources import DOWNLOADED
from claude_hooks.providers.embedding import ModelError, builtin, minilm
from claude_hooks.providers.embedding.builtin import encoder, files
from claude_hooks.providers.embedding.builtin.tokenizer import Tokenizer
from claude_hooks.providers.memory.terms import terms
from tests.support.isolation import CHECKOUT, earlier_model, published_model
from tests.support.user import eventually

NOTE = "The doctor prescribed antibiotics for the child's infection"
IN_OTHER_WORDS = "which medicine did a physician give a sick kid?"
AWKWARD = [
    "",
    "a\tb\r\n\n  c\u00a0d\u200be",
    "ｆｕｌｌ ｗｉｄｔｈ ﬁ ½ e\u0301 ｶﾞ",
    "🦓🦓 \U00013000\U00013001x \U00013000",
    "if (a[i] != b->c) { return parseConfig_v2(0x1F); } // ../src/a.ts:42",
    "x" * 300,
]


def add_earlier_download(user):
    folder = user.state.models / minilm.NAME
    (folder / "onnx").mkdir(parents=True)
    for name in ("tokenizer.json", "onnx/model_quantized.onnx"):
        shutil.copyfile(earlier_model() / name, folder / name)
    return folder


def test_its_vectors_are_the_publishers(model):
    """Those were recorded with transformers and torch, in float32, from the first token."""
    embedder = builtin.load(model)
    for line in (CHECKOUT / "tests/recorded/builtin_vectors.jsonl").read_bytes().splitlines():
        recorded = json.loads(line)
        assert embedder.embed(recorded["text"], 256) @ recorded["vector"] > 0.995
    for text in ["", "\ud800\0", "数" * 5000]:
        assert np.linalg.norm(embedder.embed(text, 1000)) == pytest.approx(1, abs=1e-3)


@pytest.mark.slow
def test_its_tokens_are_the_publishers(model):
    ours = Tokenizer(model)
    theirs = PublishedTokenizer.from_file(str(published_model() / "tokenizer.json"))
    theirs.enable_truncation(96)
    texts = [
        f"{row['prompt']}\n{row['answer']} {row['question']}" for row in rows_of("hotel/targets")
    ]
    for text in [*texts, *AWKWARD]:
        assert ours.encode(text, 96) == theirs.encode(text).ids, text


@pytest.mark.slow
def test_the_shipped_graph_and_calibration_are_what_their_scripts_give(model):
    graph = runpy.run_path(CHECKOUT / "scripts/encoder_graph.py")["graph_for"](model)
    assert graph.graph == type(graph).FromString(encoder.GRAPH.read_bytes()).graph
    fitted = runpy.run_path(CHECKOUT / "scripts/builtin_calibration.py")["calibration_for"](model)
    shipped = msgspec.json.decode(spaces.BUILTIN_CALIBRATION.read_bytes(), type=type(fitted))
    assert shipped.multilingual and shipped.scale == pytest.approx(fitted.scale, abs=0.02)
    assert shipped.query_centre == pytest.approx(fitted.query_centre, abs=0.005)
    assert shipped.document_centre == pytest.approx(fitted.document_centre, abs=0.005)


@pytest.mark.slow
def test_offline_it_is_made_from_a_folder_and_an_altered_one_is_refused_and_mended(user):
    wrong = user.cli("model", "download", "--source", earlier_model(), code=1)
    assert "tokenizer.json is missing, or is not that of ibm-granite" in wrong.stderr
    folder = user.state.models / builtin.NAME
    for name in files.CONTENT:
        (folder / name).write_text("whole")
    files.seal(folder)
    (folder / files.LAYERS).write_text("other")
    with pytest.raises(ModelError, match="damaged"):
        builtin.load(folder)
    user.settle()
    assert "damaged" in user.problems()["model"]["message"]

    user.cli("model", "download", "--source", published_model())
    user.remember(user.home, NOTE)
    assert user.call("memory search", query=IN_OTHER_WORDS)[0]["text"] == NOTE
    assert not user.problems() and not (folder / "unfinished").exists()
    assert state_files.ours_in(user.state.models) == [folder]


@pytest.mark.slow
def test_a_store_of_the_last_release_changes_over_while_recall_goes_on(user, model):
    with tarfile.open(CHECKOUT / "tests/recorded/upgrade/0.2.0.tar.xz") as archive:
        archive.extractall(user.home, filter="data")
    earlier = add_earlier_download(user)
    shop = user.repository(origin="https://example.com/acme/shop")
    user.remember(shop, NOTE)
    user.load(user.folder(), *({"text": f"Filler {n}. " * 20} for n in range(24)))

    def serving():
        assert user.call("memory search", shop, query=IN_OTHER_WORDS)[0]["text"] == NOTE
        stats = user.call("memory stats", all=True)
        assert stats["embedded"] == stats["count"]
        return stats["embedder"]

    assert serving() == minilm.NAME
    problem = user.problems()["model"]
    assert "previous model" in problem["message"] and "model download" in problem["fix"]

    user.add_model(model)
    assert serving() == minilm.NAME and earlier.exists()
    eventually(lambda: serving() == builtin.NAME, 120)
    user.settle()
    assert not earlier.exists() and "model" not in user.problems()
    found = user.call("memory search", shop, query="为什么订单页面很慢？")
    assert "missing index" in found[0]["text"]


def test_the_download_of_the_last_release_is_no_longer_taken_for_minilm(tmp_path):
    saved = spaces.KnownSpace(minilm.NAME, minilm.DIMENSIONS, specs=[DOWNLOADED])
    (tmp_path / "embedders.json").write_bytes(msgspec.json.encode([saved]))
    known = spaces.Spaces(tmp_path / "embedders.json", tmp_path)
    assert known.given_by(DOWNLOADED, ("", "")).name == builtin.NAME
    assert [spec.model for spec in known.named(minilm.NAME).specs] == [str(tmp_path / minilm.NAME)]


def test_a_user_who_chooses_minilms_folder_keeps_it(full_user):
    user = full_user
    earlier = add_earlier_download(user)
    user.use(embedding={"model_folder": f"models/{minilm.NAME}"})
    user.remember(user.home, NOTE)
    assert user.call("memory search", query=IN_OTHER_WORDS)[0]["text"] == NOTE
    assert user.call("memory stats")["embedder"] == minilm.NAME
    assert earlier.exists() and not user.problems()


@pytest.mark.parametrize(
    ("question", "sought"),
    [
        ("Was haben wir gegen Doppelbuchungen?", "Doppelbuchungen"),
        ("¿Cuál fue nuestra política?", "política"),
        ("Почему у нас в нашей очереди", "очереди"),
        ("why did the bin worker die", "bin worker die"),
    ],
)
def test_other_languages_stop_words_are_not_searched_for(question, sought):
    assert analyse(question).terms.keys() == set(terms(sought))
