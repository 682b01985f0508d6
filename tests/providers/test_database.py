import asyncio
import subprocess
import threading
from contextlib import closing

import apsw
import pytest

from claude_hooks.client import control
from claude_hooks.providers.database import (
    Database,
    Migration,
    NewerDatabaseError,
    connect,
    migrate,
)
from claude_hooks.providers.memory.records import content_hash
from claude_hooks.providers.memory.schema import MIGRATIONS
from claude_hooks.providers.memory.sqlite import extension_path
from tests.support.user import eventually

FIRST = Migration("first", "CREATE TABLE notes (text)")
SECOND = Migration("second", "ALTER TABLE notes ADD kind DEFAULT 'general'")


def test_migrations_run_once_in_order_and_keep_the_rows():
    connection = apsw.Connection(":memory:")
    migrate(connection, "a", [FIRST])
    connection.execute("INSERT INTO notes VALUES ('kept')")
    for _ in range(2):
        migrate(connection, "a", [FIRST, SECOND])
    assert connection.execute("SELECT * FROM notes").fetchall() == [("kept", "general")]
    with pytest.raises(NewerDatabaseError):
        migrate(connection, "a", [FIRST])


def test_a_failed_migration_leaves_nothing_half_done():
    connection = apsw.Connection(":memory:")
    with pytest.raises(apsw.SQLError):
        migrate(connection, "a", [Migration("first", "CREATE TABLE notes (text); nonsense")])
    migrate(connection, "a", [FIRST])
    assert connection.execute("SELECT name FROM migrations").get == "first"


def test_a_damaged_job_database_is_set_aside_and_memories_stay(user):
    user.remember(user.home, "we use port 8123")
    control.stop(user.state)
    user.state.database.write_bytes(b"junk" * 1000)
    control.start(user.state)
    assert user.texts(user.home) == ["we use port 8123"]
    assert "set aside" in user.problems()["state-database"]["message"]
    (kept,) = user.state.root.glob("state.db.set-aside-*[0-9]")
    assert kept.read_bytes() == b"junk" * 1000


def test_a_store_from_before_the_log_of_changes_opens_whole_and_can_be_migrated(user, dsn):
    with closing(connect(user.state.root / "memory.db", [extension_path()])) as connection:
        migrate(connection, "memory", MIGRATIONS[:1])
        connection.execute("INSERT INTO projects (key) VALUES ('global')")
        for row, text in enumerate(("one", "two", "three"), 1):
            connection.execute(
                """INSERT INTO memories (row, id, project, hash, kind, time, tags, length, pinned,
                    uses) VALUES (?, ?, 1, ?, 'general', 1, '[]', 1, 0, 0);
                INSERT INTO contents VALUES (?, ?, '{}')""",
                (row, f"id-{text}", content_hash(text), row, text),
            )
    user.use(providers={"pgvector": {"dsn": dsn}})
    assert sorted(user.texts()) == ["one", "three", "two"]
    assert user.json("memory", "migrate", "sqlite", "pgvector")["sent"] == 3


@pytest.mark.slow
def test_a_long_migration_keeps_commands_waiting_but_no_hook(user):
    with closing(connect(user.state.root / "memory.db", [extension_path()])) as connection:
        migrate(connection, "memory", MIGRATIONS[:3])
        connection.execute("BEGIN IMMEDIATE")  # which holds up the next migration
        command = [user.programs / "claude-hooks-daemon-ctl", "start"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, env=user.env, text=True, **pipes) as starting:
            assert "Upgrading the stored memories" in starting.stderr.readline()
            session = user.session(user.folder())
            assert "upgrading" in session.start()["systemMessage"]
            session.turn("Why is the export slow?", "It lacks an index.", edits=["export.py"])
            connection.execute("ROLLBACK")
            assert starting.wait() == 0
    assert eventually(user.texts) and not user.state.upgrading.exists()


async def test_work_is_done_though_its_caller_gives_up_and_a_fault_reaches_its_caller(tmp_path):
    database, gate = Database(tmp_path / "a.db"), threading.Event()
    await database.migrate("sample", [FIRST])
    database.submit(lambda _: gate.wait())
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(database.query("INSERT INTO notes VALUES ('kept')"), 0.01)
    gate.set()
    with pytest.raises(apsw.SQLError, match="nowhere"):
        await database.query("INSERT INTO notes VALUES ('undone'); DELETE FROM nowhere")
    assert await database.query("SELECT text FROM notes") == [("kept",)]
    await database.close()
