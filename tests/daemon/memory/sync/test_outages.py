"""Each back end in turn is refused, hangs and is restarted."""

import json
import os
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from claude_hooks.providers.backends.folder.files import SUBFOLDER
from tests.support import servers
from tests.support.carriers import text_in
from tests.support.session import context_of
from tests.support.stand_ins.scripted import Hindsight, Scripted
from tests.support.user import eventually, while_alive

NOTE = "The staging database listens on port 8123"


class StdioServer:
    """The daemon starts it, through a script that can be made to fail."""

    def __init__(self, user, program):
        self.user, self.script, self.down = user, user.home / "server.sh", user.home / "down"
        self.script.write_text(f"test -e '{self.down}' && exit 3\nexec '{program}'\n")
        self.name = Path(program).name

    def start(self):
        self.down.unlink(missing_ok=True)

    def freeze(self):
        while_alive(self.user.children(self.name), psutil.Process.suspend)

    def kill(self):
        self.down.touch()
        while_alive(self.user.children(self.name), psutil.Process.kill)


class Drive:
    """It hangs as opening a named pipe does, and is unmounted by leaving an empty folder."""

    def __init__(self, path):
        self.path, self._away = path, path.with_name("unmounted")
        self._pipe = path / SUBFOLDER / "hung.jsonl"

    def start(self):
        self.path.rmdir()
        self._away.rename(self.path)

    def freeze(self):
        os.mkfifo(self._pipe)

    def kill(self):
        self._pipe.unlink(missing_ok=True)
        if not self._away.exists():
            self.path.rename(self._away)
            self.path.mkdir()


@pytest.fixture(params=["pgvector", "folder", "qdrant", "memory_kg", "hindsight"])
def backend(request, full_user, tmp_path, model):
    """Its name, its server, and a function that gives all the text that it holds."""
    name = request.param
    with ExitStack() as stack:
        if name == "pgvector":
            request.getfixturevalue("postgres")
            server = stack.enter_context(servers.Postgres())
            fields = {"dsn": server.dsn()}

            def held():
                return str(servers.sql(server.dsn(), "SELECT record FROM claude_hooks.memories"))
        elif name == "folder":
            server = Drive(full_user.folder("drive"))
            fields, held = {"path": str(server.path)}, lambda: text_in(server.path)
        elif name == "qdrant":
            request.getfixturevalue("qdrant")
            server = stack.enter_context(servers.qdrant_over_http(tmp_path))
            fields = {"mcp_url": f"{server.url}/mcp"}

            def held():
                return "".join(p.read_text("latin-1") for p in tmp_path.glob("data/**/*.sqlite"))
        elif name == "memory_kg":
            server, graph = (
                StdioServer(full_user, request.getfixturevalue("server_memory")),
                tmp_path / "g",
            )
            fields = {
                "command": ["/bin/sh", str(server.script)],
                "env": {"MEMORY_FILE_PATH": str(graph)},
            }

            def held():
                return graph.read_text() if graph.exists() else ""
        else:
            server = stack.enter_context(Hindsight())
            fields, held = {"url": server.url}, lambda: json.dumps(server.banks)
        full_user.use(
            providers={name: {"enabled": True, "timeout": 3} | fields},
        )
        assert full_user.checks()[f"provider.{name}"]["ok"]
        yield name, server, held


@pytest.mark.parametrize("fault", ["kill", "freeze"])
@pytest.mark.slow
def test_prompts_go_on_the_user_is_told_once_and_every_turn_arrives(full_user, backend, fault):
    user, (name, server, held), shop = full_user, backend, full_user.folder()
    key, topics = f"provider.{name}", ["invoice export", "payroll rounding", "sitemap crawler"]
    user.remember(shop, NOTE)
    getattr(server, fault)()
    notices = []

    def ask():
        session = user.session(shop)
        outputs = [
            session.start(),
            session.fire("UserPromptSubmit", prompt="which port does the staging database use"),
        ]
        notices.extend(output.get("systemMessage", "") for output in outputs)
        assert NOTE in context_of(outputs[1])  # so it met its deadline

    ask()
    eventually(lambda: key in user.problems())
    for topic in topics:
        ask()
        session = user.session(shop)
        session.turn(f"Why is the {topic} broken?", f"The cause was a stale {topic} cache.")
        session.fire("SessionEnd")
    assert sum(f"The {name} back end is failing" in notice for notice in notices) == 1
    assert list(user.problems()) == [key]
    if name not in ("hindsight", "folder"):  # the breaker is open, so a search does not even try
        stage = user.json("bench", "recall", "-n", 3, cwd=shop)["stages"][name]
        assert (stage["p50"], stage["failed"]) == (None, 3)

    server.kill()
    user.ctl("restart")  # the outbox outlives the daemon too
    ask()
    server.start()
    eventually(lambda: all(f"stale {topic} cache" in held() for topic in topics), 90)
    eventually(lambda: not user.problems())
    assert sum("is failing" in notice for notice in notices) == 1


@pytest.mark.parametrize("backend", ["pgvector", "folder", "qdrant", "memory_kg"], indirect=True)
@pytest.mark.slow
def test_a_restart_under_a_running_daemon_heals_by_itself(full_user, backend):
    (name, server, held), shop = backend, full_user.folder()
    server.kill()
    server.start()
    full_user.session(shop).turn("Why is the export broken?", "The cause was a stale cache.")
    eventually(lambda: "stale cache" in held() and not full_user.problems(), 60)
    if name != "folder":  # which is not searched
        assert not full_user.json("bench", "recall", "-n", 2, cwd=shop)["stages"][name]["failed"]


@pytest.mark.parametrize("backend", ["memory_kg"], indirect=True)
def test_killed_daemons_leave_no_helper_behind(full_user, backend):
    """claude-mem #3301"""
    user, helpers = full_user, []
    for _ in range(10):
        helpers += eventually(lambda: user.children("mcp-server-memory"))
        psutil.Process(user.pid).kill()
        eventually(lambda: user.pid is None)
        user.session(user.home).start()
    helpers += eventually(lambda: user.children("mcp-server-memory"))
    eventually(lambda: list(filter(servers.is_alive, helpers)) == helpers[-1:])
    user.ctl("stop")
    assert not any(map(servers.is_alive, helpers))


@pytest.mark.slow
def test_one_that_is_always_slow_is_told_skipped_and_still_sent_turns(full_user):
    def qdrant(request):
        name = request.body.get("params", {}).get("name")
        time.sleep(0.3 if name == "qdrant-find" else 0)
        result = {"tools": [{"name": "qdrant-find"}, {"name": "qdrant-store"}], "content": []}
        request.reply({"id": request.body.get("id"), "result": result})

    user, shop = full_user, full_user.folder()
    with Scripted(qdrant) as server:
        settings = {"enabled": True, "mcp_url": server.url, "recall_seconds": 0.1}
        user.use(providers={"qdrant": settings})
        eventually(lambda: "over its recall_seconds" in user.checks()["provider.qdrant"]["finding"])
        user.remember(shop, NOTE)
        output = user.session(shop).fire("UserPromptSubmit", prompt="the staging database port?")
        assert NOTE in context_of(output) and "qdrant back end" in output["systemMessage"]
        eventually(lambda: any("qdrant-store" in str(one.body) for one in server.requests))
        assert not any("database port?" in str(one.body) for one in server.requests)
