"""The quick form of the fault suite."""

import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import apsw
import psutil
import pytest

from claude_hooks.client import transport
from tests.conftest import in_full_run
from tests.support import faults, servers
from tests.support.user import User, eventually

pytestmark = [pytest.mark.real_processes, pytest.mark.slow]

QUESTION, ANSWER = "Why is the export slow?", "The cause was a missing index."


def assert_a_turn_is_stored(user):
    user.session(folder := user.folder()).turn(QUESTION, ANSWER)
    assert [ANSWER in text for text in user.texts(folder)] == [True]


def test_every_turn_is_stored_once_through_a_storm_of_kills(user):
    assert faults.kill_storm(user, 8, 8)


def test_fifty_racing_shims_leave_one_daemon(user):
    assert faults.race(user, 50) == 1


def test_a_flood_of_events_leaks_no_descriptor(user):
    user.settle()
    before = faults.flood(user, 200)[1]
    assert faults.flood(user, 1000)[1] <= before + 1  # a connection may be closing


def test_a_frozen_daemon_is_replaced_and_costs_no_turn(user):
    user.settle()
    (frozen := psutil.Process(user.pid)).suspend()
    for _ in range(2):
        user.session(user.folder()).turn(QUESTION, ANSWER)
    assert not servers.is_alive(frozen) and len(user.memories()) == 2


def test_a_daemon_that_was_slow_once_is_spared(user):
    user.settle()
    daemon = psutil.Process(user.pid)
    for _ in range(2):
        daemon.suspend()
        user.session(user.home).start()
        daemon.resume()
        eventually(lambda: not user.state.unanswered.exists())
    assert user.pid == daemon.pid


def test_a_deleted_socket_is_made_again(user):
    user.settle()
    pid = user.pid
    os.unlink(transport.address(str(user.state)))
    assert_a_turn_is_stored(user)
    assert user.pid == pid


@pytest.mark.parametrize("home", ["a", "long" * 30])
def test_a_deleted_state_folder_is_made_again_and_its_daemon_leaves(tmp_path_factory, home):
    with closing(User(tmp_path_factory.mktemp("h") / home).wire()) as user:
        user.settle()
        before = psutil.Process(user.pid)
        shutil.rmtree(user.state.root)
        assert_a_turn_is_stored(user)
        eventually(lambda: not servers.is_alive(before))


def test_a_clock_that_jumps_loses_no_turn_and_strands_no_job(request, user):
    libraries = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    library = in_full_run(request, next(libraries, None), "faketime")
    (clock := user.home / "clock").write_text("+0")
    env = user.env | {"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(clock)}
    env |= {"FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1"}

    def backup_due():
        with closing(apsw.Connection(str(user.state.database))) as connection:
            connection.set_busy_timeout(5000)
            return connection.execute("SELECT due FROM jobs WHERE kind = 'backup'").get

    with servers.Server(
        [user.programs / "claude-hooks-daemon"], env, is_ready=user.state.ready.exists
    ):
        user.settle()
        due = backup_due()
        clock.write_text("-400d")
        eventually(lambda: backup_due() == pytest.approx(due - 400 * 86400, abs=5))
        assert_a_turn_is_stored(user)
        clock.write_text("+400d")
        assert_a_turn_is_stored(user)


@pytest.mark.skipif(os.geteuid() != 0, reason="becoming another user needs root")
def test_another_user_gets_nothing_even_if_the_socket_is_opened_up(user):
    user.settle()
    socket_file = Path(transport.address(str(user.state)))
    socket_file.chmod(0o666)
    program = (
        "import os, socket, sys; s = socket.socket(socket.AF_UNIX); os.chdir(sys.argv[1]);"
        "os.chmod('.', 0o711); os.seteuid(65534); s.connect(sys.argv[2]); os.seteuid(0);"
        "os.chmod('.', 0o700); print(s.recv(99))"
    )
    command = [sys.executable, "-c", program, socket_file.parent, socket_file.name]
    assert subprocess.check_output(command, timeout=30) == b"b''\n"
    eventually(lambda: "from user 65534" in user.state.log.read_text())
    assert_a_turn_is_stored(user)
