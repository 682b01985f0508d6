"""Turns that could not be saved come back from their transcripts, with no command run."""

import os
import random
import re
import subprocess
from contextlib import closing

import apsw
import pytest

from claude_hooks.client import control, spool
from claude_hooks.providers.memory.records import now
from tests.support import faults
from tests.support.user import eventually


def ask(session, numbers):
    """Returns what the user was shown."""
    shown = []
    for number in numbers:
        session.prompt(f"Why does module{number} fail?")
        shown.append(session.output.get("systemMessage", ""))
        shown.append(session.stop(f"The cause was cache{number}.").get("systemMessage", ""))
    return shown


def assert_all_come_back(user, count):
    eventually(lambda: "turns-unsaved" not in user.problems(), 30)
    memories = user.memories()
    causes = re.findall(r"The cause was cache(\d+)\.", "\n".join(one["text"] for one in memories))
    assert sorted(map(int, causes)) == list(range(count))
    assert sum(len(one["sources"]) for one in memories) == count
    faults.assert_intact(user)


@pytest.fixture
def small_disk(user):
    root = user.state.root
    if subprocess.call(["mount", "-t", "tmpfs", "-o", "size=8m,mode=700", "tmpfs", root]):
        pytest.skip("mounting a small disk needs privileges")
    yield root
    user.close()
    subprocess.check_call(["umount", "--lazy", root])


def fill(disk):
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(9 << 20))


@pytest.mark.parametrize("daemon", ["runs on", "is killed", "is down"])
@pytest.mark.slow
def test_a_full_disk_is_told_at_once_and_costs_no_turn(user, small_disk, daemon):
    ask(first := user.session(user.folder()), [0])
    user.settle()
    if daemon == "is down":
        control.stop(user.state)
    fill(small_disk)
    for session, numbers in ((first, range(1, 6)), (user.session(user.folder()), [6])):
        assert "cannot be saved" in ask(session, numbers)[0]
    assert daemon == "is down" or "cannot be saved" in user.cli("doctor", code=1).stdout
    if daemon == "is killed":
        control.kill(user.state)
    (small_disk / "filler").unlink()
    user.ctl("start")
    assert_all_come_back(user, 7)
    assert user.json("import", "transcripts")["barred"] == 0


@pytest.mark.slow
def test_nor_does_a_read_only_folder(user, small_disk):
    ask(first := user.session(user.folder()), [0])
    user.settle()
    control.kill(user.state)
    subprocess.check_call(["mount", "-o", "remount,ro", small_disk])
    unknown = user.session(user.folder())
    elsewhere = user.session(user.folder())
    elsewhere.timestamp = now().isoformat()
    elsewhere.turn("Explain what another machine did", "Much.", fire=False)
    elsewhere.show_notice("Turns cannot be saved in /another/folder (No space)")
    assert "cannot be saved" in ask(first, [1, 2])[0]
    notice, _ = ask(unknown, [3])
    assert "cannot be saved" in notice
    unknown.show_notice(notice)
    subprocess.check_call(["mount", "-o", "remount,rw", small_disk])
    assert_all_come_back(user, 4)


def spoil_table(path, table):
    with closing(apsw.Connection(str(path))) as connection:
        size = connection.pragma("page_size")
        page = connection.execute("SELECT rootpage FROM sqlite_schema WHERE name=?", (table,)).get
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


@pytest.mark.parametrize("table", ["jobs", "turn_log", "turn_links", "seen", "projects"])
@pytest.mark.slow
def test_nor_does_a_damaged_page_of_the_state_database(user, table):
    ask(session := user.session(folder := user.repository()), [0, 1])
    user.cli("trust", cwd=folder)
    user.settle()
    control.stop(user.state)
    spoil_table(user.state.database, table)
    user.ctl("start")
    shown = ask(session, range(2, 7))
    assert_all_come_back(user, 7)
    assert "was damaged" in "".join(shown + ask(session, [6]))
    with closing(apsw.Connection(str(user.state.database))) as connection:
        assert connection.execute("SELECT folder FROM trusted_folders").get == str(folder)


@pytest.mark.slow
@pytest.mark.parametrize("names", [["state.db"], ["memory.db"], ["state.db", "memory.db"]])
def test_nor_do_damaged_journals(user, names):
    ask(session := user.session(user.folder()), [0])
    user.settle()
    user.ctl("restart")
    ask(session, range(1, 4))
    user.settle()
    control.kill(user.state)
    for name in names:
        journal = user.state.root / f"{name}-wal"
        journal.write_bytes(random.Random(0).randbytes(journal.stat().st_size))
        (user.state.root / f"{name}-shm").unlink()
    assert_all_come_back(user, 4)


def test_hooks_that_never_got_through_cost_no_turn_and_earlier_ones_are_left_alone(user):
    session = user.session(user.folder())
    user.settle()
    session.timestamp = now().isoformat()
    session.turn("Explain what we did on another machine", "Much.", fire=False)
    session.start("resume")
    for number in range(2):
        session.turn(f"Why does module{number} fail?", f"The cause was cache{number}.", fire=False)
    ask(session, [2])
    assert_all_come_back(user, 3)


def test_a_fork_does_not_store_its_parents_turns_again(shared, project):
    parent, fork = shared.session(project), shared.session(project)
    parent.timestamp = fork.timestamp = now().isoformat()
    parent.turn("Explain the retry policy", "It backs off.")
    shared.settle()
    shared.call("memory edit", project, id=shared.memories(project)[0]["id"], text="It gives up.")
    fork.start("fork")
    fork.transcript.write_bytes(parent.transcript.read_bytes())
    ask(fork, [0])
    assert [text.split()[-1] for text in shared.texts(project)] == ["cache0.", "up."]


def test_chores_leave_the_log_with_their_transcript(user):
    ask(session := user.session(user.folder()), [0])
    session.turn("thanks", "Welcome, quokka.")
    user.settle()
    session.transcript.unlink()
    for fact in (user.state.sessions / "followed").iterdir():
        os.utime(fact, (0, 0))
    user.ctl("restart")
    assert_all_come_back(user, 1)
    user.ctl("stop")
    assert b"quokka" not in user.state.database.read_bytes()
    assert b"module0" in user.state.database.read_bytes()


def test_a_feature_that_cannot_start_holds_up_no_turn(user):
    user.use(consultants={"enabled": True})
    (user.state.root / "agents.db").write_bytes(b"x" * 9000)
    control.stop(user.state)
    ask(session := user.session(user.folder()), [0])
    user.ctl("start")
    ask(session, [1])
    assert "feature.consultants" in user.problems()
    assert_all_come_back(user, 2)
    assert spool.waiting(user.state) == []
