"""Several back ends at once, what others have stored in them, and one from a third party."""

import json
import os
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.providers.backends import labels, qdrant
from claude_hooks.providers.memory.records import Memory
from tests.support import servers
from tests.support.session import context_of, ids_in
from tests.support.stand_ins.scripted import Hindsight
from tests.support.user import eventually

ANSWER = "The cause was a missing index on invoices.account_id."
QUESTION = "Why does the invoice export time out on large accounts?"
AGAIN = "the invoice export is timing out again for a large account"
TOKEN = "ghp_" + "a1B2c3D4e5" * 4

PLUGIN = """
import json
from claude_hooks.providers.backends import Found
from claude_hooks.providers.memory.records import Memory

class Shelf:
    erases = False
    def __init__(self, options): self.options = options
    def log(self, text):
        with open(self.options["log"], "a") as file: print(text, file=file)
    async def connect(self): return "a shelf"
    async def close(self): pass
    async def store(self, changes, space):
        for change in changes: self.log(change.memory and change.memory.text)
    async def search(self, search):
        self.log(search.text)
        texts = enumerate(self.options["texts"])
        return [Found(Memory(id=f"s{n}", text=text, project="")) for n, text in texts]
"""


def graph_settings(program, path, **more):
    env = {"MEMORY_FILE_PATH": str(path)}
    return {"enabled": True, "command": [str(program)], "env": env} | more


def write_graph(path, **observations):
    entities = [{"name": name, "observations": texts} for name, texts in observations.items()]
    path.write_text(
        "\n".join(json.dumps(e | {"type": "entity", "entityType": "x"}) for e in entities)
    )


def test_a_turn_in_three_back_ends_is_given_once(full_user, dsn, server_memory, tmp_path):
    user, shop, graph = full_user, full_user.folder(), tmp_path / "graph.jsonl"
    postgres = {"enabled": True, "dsn": dsn}
    user.use(providers={"pgvector": postgres, "memory_kg": graph_settings(server_memory, graph)})
    user.checks()
    user.session(shop).turn(QUESTION, ANSWER)
    user.settle()
    context = user.session(shop).prompt(AGAIN)
    assert context.count(ANSWER) == 1
    (candidate,) = user.call("why", shop)[0]["candidates"]
    assert candidate["backends"] == ["sqlite_vec", "pgvector", "memory_kg"]
    entity = json.loads(graph.read_text())
    entity["observations"].append("Added by Claude")
    graph.write_text(json.dumps(entity))
    user.call("memory edit", id=ids_in(context)[0], text="The invoice export needs a lock")
    user.settle()
    assert "Added by Claude" in graph.read_text() and ANSWER not in graph.read_text()
    user.call("memory forget", ids=ids_in(context))
    user.settle()
    assert "invoice" not in graph.read_text()


def test_another_tools_entries_are_scored_gated_and_scoped(full_user, server_memory, tmp_path):
    user, graph = full_user, tmp_path / "graph.jsonl"
    shop, other = user.repository(), user.repository()
    write_graph(
        graph,
        **{"bug-fix-export-2026-03-04": [f"cwd: {shop}/api\nInvoice export timed out. {ANSWER}"]},
        elsewhere=[f"cwd: {other}\nThe invoice export times out as the PDF renderer is slow"],
        Staging=[f"the staging database listens on port 8123 with token {TOKEN}"],
        Picnic=["bring a large basket for the picnic"],
    )
    user.use(providers={"memory_kg": graph_settings(server_memory, graph, store_mode="off")})
    user.checks()
    context = user.session(shop).prompt(AGAIN)
    assert "2026-03-04" in context and ANSWER in context and len(ids_in(context)) == 1
    everywhere = user.session(other).prompt("which port does the staging database listen on?")
    assert "undated" in everywhere and "8123" in everywhere and TOKEN not in everywhere

    (found,) = ids_in(context)
    assert ANSWER in user.cli("memory", "show", found).stdout
    assert "only be shown or forgotten" in user.cli("memory", "pin", found, code=1).stderr
    assert (
        "it came from there and may stay"
        in user.cli("memory", "forget", "--query", "invoices index", "--yes", cwd=shop).stdout
    )
    # `forget` has stored the first prompt, which was still open, and that alone may come back.
    later = user.session(shop).prompt(AGAIN)
    assert ANSWER not in later and found not in ids_in(later)
    assert user.json("memory", "migrate", "memory_kg", "sqlite")["taken"] == 3
    assert user.json("memory", "migrate", "memory_kg", "sqlite")["taken"] == 0
    migrated = [text for text in user.texts(other) if not text.startswith("## Prompt")]
    assert len(migrated) == 1 and TOKEN.encode() not in user.stored_bytes()


@pytest.mark.usefixtures("qdrant")
def test_qdrant_serves_another_machine_and_no_outdated_text(full_user, colleague, model, tmp_path):
    with servers.qdrant_over_http(tmp_path) as server:
        for user in (full_user, colleague):
            user.use(providers={"qdrant": {"enabled": True, "mcp_url": f"{server.url}/mcp"}})
            user.shop = user.repository("shop", "https://example.com/acme/shop")
            assert user.checks()["provider.qdrant"]["ok"]
        full_user.session(full_user.shop).turn(QUESTION, ANSWER)
        (memory,) = full_user.memories()
        assert ids_in(colleague.session(colleague.shop).prompt(AGAIN)) == [memory["id"]]
        assert not colleague.session(colleague.shop).prompt("who won the world cup in 1998")
        assert not colleague.session(colleague.folder()).prompt(AGAIN)

        user = full_user
        user.call("memory edit", id=memory["id"], text="The invoice export times out on a lock")
        user.settle()
        assert ANSWER not in user.session(user.shop).prompt(AGAIN)
        assert "qdrant: it cannot delete" in user.cli("memory", "forget", memory["id"]).stdout
        assert not user.session(user.shop).prompt(AGAIN)
        assert "only be TO" in user.cli("memory", "migrate", "qdrant", "sqlite", code=1).stderr


def test_a_third_party_adds_one_through_an_entry_point(full_user, tmp_path):
    user, site, log = full_user, tmp_path / "site", tmp_path / "log"
    (site / "shelf-1.dist-info").mkdir(parents=True)
    (site / "shelf.py").write_text(PLUGIN)
    (site / "shelf-1.dist-info/METADATA").write_text("Name: shelf\nVersion: 1\n")
    (site / "shelf-1.dist-info/entry_points.txt").write_text(
        "[claude_hooks.backends]\nshelf = shelf:Shelf\n"
    )
    texts = [f"The invoice export times out for large accounts in region {r}" for r in "ABC"]
    options = {"log": str(log), "texts": texts}
    user.use(providers={"shelf": {"enabled": True, "recall_k": 2, "options": options}})
    # In the foreground, since a daemon that a hook starts ignores PYTHONPATH.
    env = user.env | {"PYTHONPATH": os.fspath(site)}
    with servers.Server(
        [user.programs / "claude-hooks-daemon"], env, is_ready=user.state.ready.exists
    ):
        session = user.session(user.folder())
        eventually(log.exists)
        context = session.turn(f"{AGAIN} <private>Acme Corp</private> {TOKEN}", ANSWER)
        assert len(ids_in(context)) == 2
        eventually(lambda: ANSWER in log.read_text())
        assert "Acme" not in log.read_text() and TOKEN not in log.read_text()


@pytest.mark.slow
def test_hindsight_gets_each_session_and_gives_patterns_at_start_and_after_compaction(full_user):
    user, shop = full_user, full_user.repository("shop", "https://example.com/acme/shop")
    with Hindsight("t0ken") as server:
        user.cli("secret", "set", "HINDSIGHT", stdin=b"t0ken")
        settings = {"enabled": True, "url": server.url, "api_key": "${HINDSIGHT}", "bank": "a/b c"}
        user.use(providers={"hindsight": settings})
        session = user.session(shop)
        session.turn(QUESTION, ANSWER)
        session.turn("Give the avatar picker soft corners", "I added some rounding in the CSS.")
        user.checks()
        assert server.banks == {"a/b c": {}}
        assert "retain" in user.cli("jobs").stdout  # in case the session is killed
        session.fire("SessionEnd")
        user.settle()
        assert ANSWER in server.banks["a/b c"][session.id]["content"]

        later = user.session(shop)
        for source in ("startup", "compact"):
            assert ANSWER in context_of(later.start(source)).partition("Patterns from earlier")[2]
        assert ANSWER not in context_of(user.session(user.folder()).start())

        user.cli("disable", "hindsight")
        meanwhile = user.session(user.folder())
        meanwhile.turn("Why is the sitemap empty?", "The cause was a stale cache.")
        meanwhile.fire("SessionEnd")
        user.settle()
        user.cli("enable", "hindsight")
        user.checks()
        del server.banks["a/b c"][meanwhile.id]

        server.freeze()
        slow = user.session(shop)
        assert "Patterns from earlier sessions" not in context_of(slow.start())
        server.thawed.set()
        eventually(lambda: "Patterns from earlier sessions" in slow.prompt("ok"))

        told = user.cli("memory", "forget", "--query", "invoice", "--yes", cwd=shop).stdout
        assert "hindsight: its log of model calls" in told
        user.settle()
        assert ANSWER not in str(server.banks) and "rounding" in str(server.banks)
        user.cli("memory", "forget", "--session", session.id, "--yes")
        user.settle()
        assert server.banks == {"a/b c": {}}


_TAGGY = st.lists(
    st.text() | st.sampled_from(["</content><metadata>", "{}", "</metadata></entry>"])
)


@given(_TAGGY.map("".join), _TAGGY.map("".join))
def test_any_text_survives_qdrants_unescaped_entries(text, project):
    memory = Memory(id="x", text=text, project=project, time=datetime(2026, 1, 1, tzinfo=UTC))
    label = json.dumps(labels.label_of(memory))
    entry = f"<entry><content>{text}</content><metadata>{label}</metadata></entry>"
    assert list(qdrant.parse([json.dumps(["Results", entry])])) == [memory]
    assert list(qdrant.parse(["Results", entry])) == [memory]
