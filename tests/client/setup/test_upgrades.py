"""Swapping the daemon, opening what released versions stored, and the update check."""

import json
import sys
import sysconfig
import tarfile
import venv
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from claude_hooks.client import control
from claude_hooks.providers.database import connect
from claude_hooks.providers.memory.sqlite import extension_path
from tests.support.isolation import CHECKOUT
from tests.support.stand_ins.scripted import Scripted, fails
from tests.support.user import User, eventually

pytestmark = pytest.mark.real_processes

FORMATS = sorted((CHECKOUT / "tests" / "recorded" / "formats").glob("*.tar.xz"))


def installation(folder, version):
    """An environment that holds our code under another version's name."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "ours.pth").write_text(
        f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    )
    record_version(packages, version)
    return str(folder / "bin" / "python"), packages


def record_version(packages, version):
    for old in packages.glob("claude_hooks-*"):
        old.rename(packages / f"gone-{version}")
    (info := packages / f"claude_hooks-{version}.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: claude-hooks\nVersion: {version}\n")
    (info / "RECORD").write_text("")


def hook_with(user, python, wiring):
    user.settings.write_text(wiring.replace(json.dumps(sys.executable), json.dumps(python)))


def turn(user):
    user.session(user.folder()).turn("Why is it slow?", "The cause was a missing index.")


def starts(user):
    return user.state.log.read_text().count("started, pid")


def version(user):
    return control.status(user.state)["version"]


@pytest.mark.slow
def test_a_newer_shim_swaps_the_daemon_once_and_an_older_one_never_back(user, tmp_path):
    """claude-mem #3378"""
    (old, _), (new, _) = installation(tmp_path / "a", "9.9"), installation(tmp_path / "b", "9.10")
    wiring = user.settings.read_text()
    for python in [old] + [new] * 25 + [old, new] * 5:
        hook_with(user, python, wiring)
        turn(user)
    assert len(user.memories()) == 36
    assert (eventually(lambda: version(user)), starts(user)) == ("9.10", 2)
    user.ctl("kill")
    hook_with(user, old, wiring)
    turn(user)
    eventually(lambda: starts(user) == 3 and version(user) == "9.10")


@pytest.mark.slow
def test_upgrading_the_package_in_place_swaps_the_daemon_once(user, tmp_path):
    python, packages = installation(tmp_path / "a", "9.0")
    hook_with(user, python, user.settings.read_text())
    turn(user)
    assert eventually(lambda: version(user)) == "9.0"
    record_version(packages, "9.1")
    turns = 1
    while version(user) != "9.1":
        turn(user)
        assert (turns := turns + 1) < 500
    assert len(user.memories()) == turns and eventually(lambda: starts(user) > 1)
    assert starts(user) == 2


def schema_of(path):
    with closing(connect(path, [extension_path()])) as connection:
        return sorted(connection.execute("SELECT name, ifnull(sql, '') FROM sqlite_master"))


def test_there_is_a_fixture_of_a_released_format():
    assert FORMATS


@pytest.mark.parametrize("archive", FORMATS, ids=lambda path: path.name)
@pytest.mark.slow
def test_what_a_released_version_stored_opens_whole(user, tmp_path, archive):
    """claude-mem #3118. The archive holds a state folder, and that version's export of it."""
    with tarfile.open(archive) as files:
        files.extractall(user.state.root, filter="data")
    exported = (user.state.root / "export.jsonl").read_text().splitlines()
    memories = {memory["id"]: memory for memory in user.memories()}
    for row in map(json.loads, exported):
        history = [old | {"sources": []} for old in row["history"]]
        added_since = {"sources": [], "revises": [], "chore": 0, "history": history, "mark": None}
        added_since["author"] = ""
        assert memories.pop(row["id"]) == row | added_since
    assert ["was spooled" in memory["text"] for memory in memories.values()] == [True]
    assert user.json("config", "get", "memory.recall_k") == 3
    assert user.load(user.home, {"text": "A forgotten note"})["forgotten"]
    with closing(User(tmp_path / "fresh").wire()) as fresh:
        fresh.configure(user.state.config.read_text())
        assert fresh.load(fresh.home, *map(json.loads, exported))["imported"] == len(exported)
        for name in ("memory.db", "state.db"):
            assert schema_of(user.state.root / name) == schema_of(fresh.state.root / name)

    if (answers := user.state.root / "answers.json").exists():  # of other features' commands
        shop = user.repository(origin="https://example.com/acme/shop")
        for command, arguments, expected in json.loads(answers.read_text()):
            assert expected in json.dumps(user.call(command, shop, **arguments))
    if not archive.name.startswith("0.1."):
        return
    (backup,) = user.state.backups.glob("memory-*-before-upgrade.db")
    assert schema_of(backup) != schema_of(user.state.root / "memory.db")
    user.cli("memory", "forget", "--query", "quokka", "--all", "--yes")
    assert b"quokka" not in backup.read_bytes()


@pytest.mark.parametrize("name", ["memory.db", "state.db"])
@pytest.mark.slow
def test_a_newer_database_is_refused_and_the_turn_waits(user, name):
    user.remember(user.home, "a note")
    user.ctl("kill")
    with closing(apsw.Connection(str(user.state.root / name))) as connection:
        connection.execute("INSERT INTO migrations SELECT min(owner), 'later' FROM migrations")
    user.state.starts.unlink(missing_ok=True)
    turn(user)
    assert "written by a newer claude-hooks" in user.cli("doctor", code=1).stdout
    assert len(list(Path(user.state.spool).glob("*.json"))) == 2


def notices(user, count):
    said = [user.session(user.home).start().get("systemMessage", "") for _ in range(count)]
    return [line for text in said for line in text.splitlines() if " is out " in line]


@pytest.mark.slow
def test_the_update_check_is_opt_in_daily_and_tells_a_few_times(user):
    with Scripted(lambda request: request.reply({"tag_name": "v10.0.1"})) as server:
        settings = {"url": server.url, "max_notifications": 2}
        user.use(update_check=settings)
        user.settle()
        assert not server.requests
        user.use(update_check=settings | {"enabled": True})
        user.settle()
        user.ctl("restart")
        user.settle()
        assert ["10.0.1" in line for line in notices(user, 4)] == [True, True]
        assert len(server.requests) == 1


@pytest.mark.parametrize("step", [fails(503), lambda r: r.reply({"version": "1.0\nrm -rf"})])
def test_a_failing_update_check_gives_up_and_says_so(user, step):
    with Scripted(step) as server:
        settings = {"enabled": True, "url": server.url, "retry_pause_seconds": 0, "max_retries": 2}
        user.use(update_check=settings)
        eventually(lambda: "update-check" in user.problems())
        user.settle()
    assert len(server.requests) == 3 and not notices(user, 1)


@pytest.mark.slow
def test_a_newer_installation_that_does_not_load_is_not_handed_over_to(user, tmp_path):
    python, packages = installation(tmp_path / "broken", "9.9")
    (packages / "uvloop.py").write_text("raise ImportError('half installed')")
    user.settle()
    pid = user.pid
    hook_with(user, python, user.settings.read_text())
    turn(user)
    assert "half installed" in eventually(lambda: user.problems().get("upgrade"))["message"]
    assert user.pid == pid and not user.state.successor.exists()
