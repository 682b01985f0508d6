"""SmolLM2-135M on llama-server. It is too small to be good at this, which tries the checks."""

import re

import pytest

from tests.support import lessons, servers
from tests.support.gguf_models import SMOL, gguf_of


@pytest.fixture(scope="module")
def server(request, llama):
    if not request.config.getoption("--full"):
        pytest.skip("a model's long answers are tested with --full")
    with servers.llama_server(gguf_of(SMOL), "--temp", 0, "-c", 2048) as server:
        yield server


@pytest.fixture
def user(user, server):
    user.use(
        drain={"enabled": True, "seconds": 500, "output_tokens": 600},
        chat={"model": "openai://smol", "retries": 0},
        openai_compatible={"url": f"{server.url}/v1"},
    )
    return user


def test_the_drain_takes_a_real_answer_and_keeps_nothing_that_is_made_up(user):
    prompt, reply, _ = lessons.SESSIONS[2]
    lessons.finish_session(user, folder := user.folder(), prompt, reply)
    user.settle(600)
    assert "turns up to" in user.checks()["drain"]["finding"]
    stored, held = user.memories(folder, tag=["learning"]), user.call("review")
    made_up = [one for one in stored + held if not re.search("Redis|PostgreSQL", one["text"])]
    assert made_up, "the model made nothing up, so the check was not tried"
    assert [one for one in made_up if one in stored or not one["doubt"]] == []


def test_reflect_writes_no_rule_that_a_real_model_makes_up(user):
    patterns = lessons.load_statements(user, folder := user.folder())
    # These recur word for word, so they make a rule whatever the model says.
    repeated = [f"Sign each release tag with the team key{end}" for end in (".", " too.", " now.")]
    user.load(
        folder,
        *({"id": f"r{n}", "text": text, "kind": "preference"} for n, text in enumerate(repeated)),
    )
    patterns |= {f"r{n}": "(?i)sign" for n in range(len(repeated))}
    result = user.call("reflect", folder, use_model=True)
    rules = result["rules"]
    assert rules and all(lessons.is_right(one, patterns) for one in rules)
    assert result["unfounded"] or len(rules) > 1, "the model proposed nothing"
    written = (folder / "CLAUDE.md").read_text()
    assert [line[2:] for line in written.splitlines() if line.startswith("- ")] == [
        one["rule"] for one in rules
    ]
    assert "reflect" in user.cli("cost", "--by", "feature").stdout
