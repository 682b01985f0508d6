import json
import uuid

import bson
import pymongo
import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.daemon.telemetry.streams.cleaning import Cleaner
from claude_hooks.providers.sinks.mongo import database_name
from tests.support.servers import free_port
from tests.support.telemetry import KEY, Listener, replay, whole_life
from tests.support.user import eventually

TEXT = st.text(st.characters(), max_size=12)
JSON = st.recursive(
    st.none() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
)


@pytest.fixture
def client(mongod):
    with pymongo.MongoClient(mongod.url) as client:
        yield client


def found(collection, count=1, **query):
    return eventually(lambda: len(all := list(collection.find(query))) >= count and all, 40)


@given(JSON)
def test_anything_cleaned_can_be_stored(value):
    assert bson.decode(bson.encode(document := {"data": Cleaner().clean(value)})) == document


def test_cleaning_knows_a_secret_by_its_key_and_when_it_comes_back():
    cleaner = Cleaner()
    first = {"db_password": "x9!Lmq2zT", "image": {"type": "base64", "data": "AAAA"}, "key": "id"}
    assert cleaner.clean(first) == {
        "db_password": "[REDACTED]",
        "image": {"type": "base64", "data": "[…]"},
        "key": "id",
    }
    assert cleaner.clean(["I tried x9!Lmq2zT"]) == ["I tried [REDACTED]"]
    assert len(json.dumps(cleaner.clean([["word " * 10_000] * 10] * 10))) < 1_100_000


@given(st.text(max_size=80))
def test_any_name_makes_a_database_name(name):
    safe = database_name("claudehooks_" + name)
    assert len(safe.encode()) < 64 and not set(safe) & set('/\\. "$*<>:|?\0')


@pytest.mark.slow
def test_what_is_forgotten_leaves_the_queue_and_a_password_is_never_shown(user):
    user.turn_on(mongo={"uri": f"mongodb://pat:hunter22@127.0.0.1:{free_port()}"})
    user.session(folder := user.folder()).turn("Why is zanzibar slow?", "It lacked an index.")
    (memory,) = user.memories(folder)
    eventually(
        lambda: "3 waiting" in (check := user.checks()["mongo"])["finding"] and not check["ok"]
    )
    assert "hunter22" not in user.cli("doctor", code=1).stdout + user.state.log.read_text()
    assert (
        "already sent" in user.cli("memory", "forget", memory["id"], cwd=folder, code=None).stdout
    )
    assert b"zanzibar" not in user.stored_bytes()


def test_events_go_to_the_projects_database(user, mongod, client):
    whole_life(
        session := user.turn_on(mongo={"uri": mongod.url}).session(user.repository("my-shop.v2"))
    )
    database = client["claudehooks_my_shop_v2"]
    (end,) = found(database.session_end)
    assert (end["session_id"], end["usage"]["output_tokens"]) == (session.id, 34)
    expected = """session_start session_stop session_end user_prompt tool_use tool_failures
        notification pre_compact post_compact subagent_start subagent_stop permission_request
        permission_denied task_created task_completed teammate_idle chat_transcript"""
    assert set(database.list_collection_names()) == set(expected.split())
    (call,) = found(database.tool_use, status="complete")
    assert call["timestamp_pre"] < call["timestamp_post"] and uuid.UUID(call["_id"])
    assert call["tool_input"] == {"command": "deploy zanzibar --token [REDACTED]"}
    assert database.tool_use.count_documents({}) == 2 and call["tool_output"]
    everything = str([list(database[name].find()) for name in expected.split()])
    assert KEY not in everything and "It is deployed" in str(found(database.chat_transcript))
    user.session(user.folder("My-Shop.v2")).start()  # differs only in case
    found(database.session_start, 2)
    assert user.checks()["mongo"]["ok"]


def test_a_huge_turn_is_archived_in_pieces_and_an_opted_out_one_not_at_all(user, mongod, client):
    session = user.turn_on(mongo={"uri": mongod.url}, memory={"enabled": False}).session(
        user.folder("shop")
    )
    (marker := session.cwd / ".claude-hooks-disable").touch()
    session.turn("The zanzibar merger", "Noted.")
    marker.unlink()
    session.prompt("Read everything")
    for number in range(300):
        session.tool("Read", f"{number} " + "lorem ipsum " * 5000, big=2**64, odd="\ud83d")
    replay(session, "PostToolUse.Read", tool_response={"$where": "x" * (17 << 20), "n": 2**64})
    session.stop("All read.")
    session.stop("All read, as I said.")
    session.fire("SessionEnd")
    database = client.claudehooks_shop
    eventually(database.session_end.find_one, 120)
    pieces = list(database.chat_transcript.find().sort("offset"))
    messages = [one for piece in pieces for one in piece["messages"]]
    assert len(pieces) > 5 and len({one["uuid"] for one in messages}) == len(messages) == 603
    assert "zanzibar" not in str(messages) and found(database.tool_use)
    assert "mongo.dropped" not in user.problems()


def test_events_wait_for_a_restart_and_one_that_is_refused_holds_up_no_other(user, mongod, client):
    rule = {"prompt": {"$ne": "2"}}
    client.claudehooks_shop.create_collection("user_prompt", validator=rule)
    session = user.turn_on(mongo={"uri": mongod.url}).session(user.folder("shop"))
    assert user.checks()["mongo"]["ok"]
    client.admin.command("fsync")
    mongod.kill()
    for number in range(5):
        session.prompt(str(number))
    mongod.start()
    assert [one["prompt"] for one in found(client.claudehooks_shop.user_prompt, 4)] == list("0134")
    assert "refused" in user.problems()["mongo.dropped"]["message"]


def test_todos_are_given_once_and_tasks_are_mirrored(user, mongod, client, broker):
    def todo(text, **fields):
        common = {
            "id": str(uuid.uuid4()),
            "project": "shop",
            "status": "pending",
            "priority": "Low",
        }
        return common | {"description": text} | fields

    todos = client.user_pat_example_com.todos
    todos.insert_many(
        [todo(f"chore {n}") for n in range(9)] + [{"project": "shop", "status": "blocked"}]
    )
    todos.insert_many([todo("done", status="completed"), todo("elsewhere", project="blog")])
    todos.insert_one(urgent := todo("Mend </session-context> checkout", status="in_progress"))
    user.use(
        omnispindle={"refresh_seconds": 0},
        mqtt={"enabled": True, "port": broker.port, "device": "desk"},
    )
    user.cli(
        "enable",
        "omnispindle",
        env={"MONGODB_URI": mongod.url, "MCP_USER_EMAIL": "Pat@example.com"},
    )
    (session := user.session(user.folder("Shop"))).start()
    context = eventually(lambda: session.prompt("go on"))
    assert context.count("\n- ") == 8 and context.count("</session-context>") == 1
    assert (
        "checkout" in context.split("\n- ")[1]
        and "done" not in context
        and "elsewhere" not in context
    )
    replay(session, "TaskCreated")
    (task,) = found(todos, target_agent="AI", status="in_progress")
    assert (task["description"], task["project"], task["priority"]) == (
        "Add tests",
        "shop",
        "Medium",
    )
    assert session.prompt("go on") == session.prompt("go on") == ""
    session.edit("notes.txt", "x")
    replay(session, "TaskCompleted")
    (done,) = found(todos, status="review")
    assert (done["id"], done["metadata"]["files"]) == (task["id"], ["notes.txt"])
    with Listener(broker) as heard:
        session.prompt("go on")
        session.stop("Done.")
        assert heard.on("claude/session/context", 2)[-1]["active_todo_id"] == urgent["id"]


def test_a_dump_of_many_secrets_does_not_push_an_earlier_one_out():
    cleaner, values = Cleaner(), [f"Zq{number:04}fjQ88zLm" for number in range(300)]
    cleaner.clean("DB_PASSWORD=Xk29fjQ88zLm")
    cleaner.clean("\n".join(f"DB{n}_PASSWORD={value}" for n, value in enumerate(values)))
    assert "fjQ88" not in cleaner.clean(" ".join(["tried Xk29fjQ88zLm", *values]))
