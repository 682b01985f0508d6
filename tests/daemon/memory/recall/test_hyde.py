"""HyDE, with a scripted chat model and one real run."""

import json

import pytest

from tests.support import servers
from tests.support.gguf_models import SMOL, gguf_of
from tests.support.stand_ins.scripted import Scripted, fails, says, stalls
from tests.support.user import eventually

NOTE = "PgBouncer ran out of server slots, so we raised default_pool_size to 50"
VAGUE = "database requests are queueing up under heavy load"
PLAIN = "what is the PgBouncer default_pool_size now?"
GUESS = "PgBouncer had no free server slots. Raising default_pool_size helped."


@pytest.fixture
def shop(full_user):
    folder = full_user.folder()
    full_user.remember(folder, NOTE)
    return folder


def turn_on(user, server, chat=None, **hyde):
    hyde = {"enabled": True, "model": "openai://first"} | hyde
    user.use(hyde=hyde, openai_compatible={"url": server.url}, chat=chat or {})
    user.cli("enable", "hyde")


def test_a_grounded_guess_finds_what_the_prompt_alone_does_not_and_is_cached(full_user, shop):
    user = full_user
    assert not user.session(shop).prompt(VAGUE)
    with Scripted(says(GUESS)) as server:
        turn_on(user, server)
        for _ in range(2):
            context = user.session(shop).prompt(f"{VAGUE} <private>at Acme</private>")
            assert NOTE in context and "Raising" not in context
        assert not user.session(user.folder()).prompt(VAGUE)
        assert not user.session(shop).prompt("ok go ahead")
        assert not user.session(shop).prompt("who won the football world cup in 1998")
    (request,) = server.requests
    assert NOTE in str(request.body) and "Acme" not in str(request.body)
    assert "HyDE" in user.cli("why", "-n", 5, cwd=shop).stdout
    assert user.json("cost", "--by", "feature")[0]["feature"] == "hyde"


@pytest.mark.slow
@pytest.mark.parametrize("fault", [fails(500), stalls])
def test_the_fallback_model_gets_its_turn_within_the_deadline(full_user, shop, fault):
    with Scripted(fault, says(GUESS)) as server:
        turn_on(full_user, server, fallback_model="openai://second")
        assert NOTE in full_user.session(shop).prompt(VAGUE)
    assert [request.body["model"] for request in server.requests] == ["first", "second"]


@pytest.mark.parametrize("rewired", [True, False])
@pytest.mark.parametrize("fault", [fails(500), stalls, says("NONE"), says("")])
@pytest.mark.slow
def test_any_failure_leaves_plain_recall(full_user, shop, fault, rewired):
    before = full_user.settings.read_bytes()
    with Scripted(fault) as server:
        turn_on(full_user, server, deadline_seconds=2)
        assert "4.0" in full_user.registered()["UserPromptSubmit"]
        if not rewired:  # as when config.toml is edited by hand
            full_user.settings.write_bytes(before)
        assert NOTE in full_user.session(shop).prompt(PLAIN)
        eventually(lambda: server.requests)  # the prompt does not wait for the client to load
        assert NOTE in full_user.session(shop).prompt(PLAIN)
    assert len(server.requests) == 1


def test_the_daily_cap_stops_background_calls_but_not_the_users_own(full_user, shop):
    user = full_user
    with Scripted(says(GUESS)) as server:
        turn_on(user, server, {"daily_background_tokens": 100})
        assert NOTE in user.session(shop).prompt(VAGUE)
        assert NOTE in user.session(shop).prompt(PLAIN) and len(server.requests) == 1
        assert "daily_background_tokens" in user.problems()["chat-cap"]["message"]
        assert user.json("chat", "hello", "--model", "openai://first")["text"] == GUESS


@pytest.mark.slow
def test_a_logged_out_model_is_told_once_and_its_words_are_not_stored(full_user, shop):
    """claude-mem #3663"""
    user, program, answer = full_user, full_user.home / "claude", full_user.home / "answer"
    program.write_text(f"#!/bin/sh\ncat >/dev/null; cat '{answer}'\n")
    program.chmod(0o700)
    answer.write_text("Not logged in")
    notices = []
    for number in range(3):
        hyde = {
            "enabled": True,
            "model": "claude://haiku",
            "max_tokens": 50 + number,
        }  # ends a rest
        user.use(hyde=hyde, claude_cli={"program": str(program)})
        session = user.session(shop)
        given = session.turn(f"{PLAIN} Case {number}", f"The cause was fault {number}.")
        assert (NOTE if number == 0 else "PgBouncer") in given  # then earlier cases are nearer
        notices.append(session.fire("UserPromptSubmit", prompt="ok").get("systemMessage", ""))
    assert ["Not logged in" in notice for notice in notices] == [True, False, False]
    assert len(user.texts(shop)) == 4 and "logged in" not in str(user.texts())
    assert "no good answer yet" in user.checks()["chat.claude://haiku"]["finding"]
    answer.write_text(json.dumps({"type": "result", "result": GUESS}))
    user.cli("chat", "hello", "--model", "claude://haiku")
    assert user.checks()["chat.claude://haiku"]["finding"].startswith("last good answer 2")


def test_with_a_real_model(full_user, shop, llama):
    with servers.llama_server(gguf_of(SMOL), "--temp", 0) as server:
        turn_on(full_user, server, deadline_seconds=20, max_tokens=20)
        assert NOTE in full_user.session(shop).prompt(PLAIN)
        assert "hyde" in full_user.json("bench", "recall", "-n", 2, "--hyde", cwd=shop)["stages"]
    assert eventually(lambda: full_user.json("cost"))[0]["output_tokens"]
