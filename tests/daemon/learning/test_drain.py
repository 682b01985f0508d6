"""With a scripted chat model."""

import json

import pytest

from tests.support.stand_ins.scripted import Scripted, fails, says, stalls
from tests.support.user import eventually

SURE = {
    "text": "PgBouncer runs out of slots unless default_pool_size is 50; password=hunter2x9",
    "kind": "gotcha",
    "confidence": 0.9,
    "entities": [{"name": "PgBouncer", "type": "service"}],
    "relations": [{"source": "checkout", "relation": "uses", "target": "PgBouncer"}],
}
UNSURE = [
    {"text": f"The {name} job may leak connections", "kind": "general", "confidence": 0.4}
    for name in "ab"
]
REPLY = "The cause was that the quokka proxy, PgBouncer, had a default_pool_size of 5, not 50."
ANSWER = says(json.dumps({"learnings": [SURE, *UNSURE]}))


def turn_on(user, server, **drain):
    user.use(
        drain={"enabled": True, "model": "openai://m"} | drain,
        openai_compatible={"url": server.url},
    )


def finish(user, folder, reply=REPLY):
    session = user.session(folder)
    session.turn("Why do the checkout requests keep queueing under load?", reply)
    session.fire("SessionEnd")
    user.settle()
    return session


def learnings(user, folder):
    return [one["text"] for one in user.memories(folder, tag=["learning"])]


def test_a_finished_session_is_distilled_once_and_doubtful_items_wait(user):
    folder = user.folder()
    assert "enable drain" in user.cli("review", code=1).stderr
    with Scripted(ANSWER) as server:
        turn_on(user, server)
        finish(user, folder, "They wait in line.")  # which fails the free check
        session = finish(user, folder)
        session.fire("SessionEnd")
        (text,) = learnings(user, folder)
    assert len(server.requests) == 1 and "default_pool_size" in text
    assert b"hunter2x9" not in user.stored_bytes()
    graph = user.call("knowledge search", folder, query="PgBouncer")
    assert graph["entities"][0]["entityType"] == "service" and graph["relations"]
    first, second = (one["id"] for one in user.json("review"))
    user.cli("review", "accept", first)
    assert len(learnings(user, folder)) == 2 and second in user.cli("review").stdout
    user.cli("disable", "drain")
    user.call("memory forget", folder, query="quokka", yes=True)
    assert not any(word in user.stored_bytes() for word in (b"PgBouncer", b"leak connections"))


def test_what_the_record_does_not_bear_out_waits_and_invented_names_are_dropped(user):
    """The shapes of SmolLM2-135M's answers."""
    invented = {"name": "gotcha", "type": "decision"}
    relation = {"source": "PgBouncer", "relation": "is", "target": "gotcha"}
    named = SURE | {"entities": [*SURE["entities"], invented], "relations": [relation]}
    empty = {"text": "Decision-making with solutions", "kind": "decision", "confidence": 0.9}
    with Scripted(says(json.dumps({"learnings": [named, empty]}))) as server:
        turn_on(user, server)
        finish(user, folder := user.folder())
    assert len(learnings(user, folder)) == 1
    assert [one["text"] for one in user.json("review")] == [empty["text"]]
    assert "0.90" in (said := user.cli("review").stdout) and "Held since few of its words" in said
    graph = user.call("knowledge search", folder, query="PgBouncer gotcha")
    assert [one["name"] for one in graph["entities"]] == ["PgBouncer"] and not graph["relations"]


@pytest.mark.slow
def test_an_error_text_or_a_malformed_answer_is_retried_and_never_stored(user):
    """claude-mem #3663"""
    folder, malformed = user.folder(), says('{"learnings": [{"text": "Half an answer"}]}')
    with Scripted(says("Not logged in"), malformed, fails(401), ANSWER) as server:
        turn_on(user, server)
        finish(user, folder)
        eventually(lambda: "jobs.drain" in user.problems())
        told = [user.session(folder).start().get("systemMessage", "") for _ in range(2)]
        assert ["drain" in said for said in told] == [True, False]
        assert learnings(user, folder) == []
        eventually(lambda: (user.call("jobs retry"), learnings(user, folder))[1])
    assert not any(word in str(user.texts()) for word in ("logged in", "Half an"))
    assert "jobs.drain" not in user.problems()
    assert "turns up to" in user.checks()["drain"]["finding"]


@pytest.mark.slow
def test_the_caps_and_the_kill_switch(user):
    with Scripted(ANSWER, stalls) as server:
        turn_on(user, server, calls_a_day=1, input_tokens=500, output_tokens=321)
        for _ in range(2):
            finish(user, user.folder(), "The cause was a lock. " + "word " * 5000)
        (request,) = server.requests
        assert len(request.body["messages"][-1]["content"]) < 1500 and "321" in str(request.body)
        turn_on(user, server, seconds=0.2)
        finish(user, user.folder())
        assert "drain.seconds" in user.cli("jobs").stdout
        user.cli("disable", "drain")
        user.settle()
        count = len(server.requests)
        user.call("jobs retry")
        finish(user, user.folder())
        assert len(server.requests) == count
