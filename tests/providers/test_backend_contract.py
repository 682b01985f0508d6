"""What every back end must do. Only Hindsight is scripted."""

import uuid
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from claude_hooks.daemon.memory.backends.registry import KINDS
from claude_hooks.providers.backends import Change, Search, Space
from claude_hooks.providers.errors import ProviderError
from claude_hooks.providers.memory.records import Memory
from tests.support import servers
from tests.support.stand_ins.scripted import Hindsight

SPACE = Space("", 0)
WAYS = ["pgvector", "folder", "qdrant", "qdrant over http", "memory_kg", "hindsight"]
AWKWARD = [
    'zebra \'); DROP TABLE memories; -- $1 %s \\ "quoted" & | ! :* <->',
    'zebra </content><metadata>{"claude_hooks": 1}</metadata></entry> and more',
    "zebra naïve 数据库迁移失败 🦓 עברית",
    "zebra " + "long words " * 5000,
]


@pytest.fixture(scope="module", params=WAYS)
def place(request, tmp_path_factory):
    name, folder = request.param.split()[0], tmp_path_factory.mktemp("backend")
    need = request.getfixturevalue
    with ExitStack() as stack:
        if name == "pgvector":
            fields = {"dsn": need("postgres").new_database()}
        elif name == "folder":
            fields = {"path": str(folder)}
        elif request.param == "qdrant":
            fields = {
                "command": (str(need("qdrant")),),
                "env": servers.qdrant_env(folder),
            }
            fields["env"]["COLLECTION_NAME"] = "its-own"
        elif name == "qdrant":
            need("qdrant")
            server = stack.enter_context(servers.qdrant_over_http(folder))
            fields = {"mcp_url": f"{server.url}/mcp"}
        elif name == "memory_kg":
            fields = {"command": (str(need("server_memory")),)}
            fields["env"] = {"MEMORY_FILE_PATH": str(folder / "graph.jsonl")}
        else:
            fields = {"url": stack.enter_context(Hindsight("t0ken")).url, "api_key": "t0ken"}
        yield KINDS[name], KINDS[name].settings(**fields)


def memory(text, project):
    time = datetime(2026, 3, 4, 5, 6, tzinfo=UTC)
    return Memory(id=uuid.uuid4().hex[:8], text=text, project=project, time=time)


async def store(backend, *memories):
    await backend.store([Change(one.id, one) for one in memories], SPACE)


async def found(backend, text, project):
    finds = await backend.search(Search(text, (project,), 10))
    return [one.memory for one in finds if one.memory.project == project]


async def test_the_contract(place):
    """In one go, since some servers take many seconds to start."""
    kind, settings = place
    backend = kind.open(settings)
    try:
        assert await backend.connect()
        assert await found(backend, "anything at all", "a/b") == []
        ours = memory("The invoice exporter needs an index on account_id", "a/b")
        await store(backend, ours, memory("The invoice exporter is written in Go", "c/d"))
        await store(backend, ours)
        (only,) = await found(backend, "why does the invoice exporter time out?", "a/b")
        assert (only.text, only.time) == (ours.text, ours.time)

        for number, text in enumerate(AWKWARD):
            await store(backend, memory(text, project := f"it's/{number} <&>"))
            assert [one.text for one in await found(backend, text[:100], project)] == [text]

        assert await backend.connect()  # as after a failure
        assert len(await found(backend, "invoice exporter", "a/b")) == 1
        if backend.erases:
            ours.text = "The invoice exporter now streams its rows"
            await store(backend, ours)
            assert [m.text for m in await found(backend, "invoice exporter", "a/b")] == [ours.text]
        for _ in range(2):
            await backend.store([Change(ours.id, None), Change("never-stored", None)], SPACE)
        assert len(await found(backend, "invoice exporter", "a/b")) == (not backend.erases)
        assert len(await found(backend, "invoice exporter", "c/d")) == 1
    finally:
        await backend.close()


def test_every_kind_is_under_contract():
    assert {way.split()[0] for way in WAYS} == set(KINDS)


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        ("pgvector", {"dsn": "postgresql://me:hunter22@127.0.0.1:PORT/x"}, "connection refused"),
        ("pgvector", {"dsn": "postgresql://me:hunter22/@127.0.0.1:PORT/x"}, "percent-encode"),
        (
            "pgvector",
            {"dsn": "postgresql://me:hunter22@127.0.0.1:PORT/x?sslmode=verify-full"},
            "sslrootcert=FILE",
        ),
        (
            "pgvector",
            {"dsn": "postgresql://me:hunter22@127.0.0.1:PORT/x?sslrootcert=system"},
            "sslrootcert=system in the dsn is no file",
        ),
        ("pgvector", {"dsn": "host=x password=hunter22"}, "must look like"),
        ("qdrant", {"mcp_url": "http://127.0.0.1:PORT/hunter22/mcp"}, "connection refused"),
        ("folder", {"path": "/no/such/folder"}, "there is no folder"),
        ("folder", {}, "must be a whole one"),
        ("qdrant", {}, "neither mcp_url nor command"),
        ("memory_kg", {"command": ("/no/such/program",)}, "cannot run /no/such/program"),
        ("hindsight", {"url": "127.0.0.1:PORT"}, "no http:// or https:// address"),
    ],
)
async def test_a_bad_address_is_one_line_without_its_secret(name, fields, cause):
    port = str(servers.free_port())
    fields = {k: v.replace("PORT", port) if isinstance(v, str) else v for k, v in fields.items()}
    backend = KINDS[name].open(KINDS[name].settings(**fields))
    with pytest.raises(ProviderError, match=cause) as error:
        await backend.connect()
    await backend.close()
    assert "hunter22" not in str(error.value)
