import json
import os
import signal
import subprocess

import pytest

from claude_hooks.client import control
from tests.support.user import eventually

pytestmark = [pytest.mark.real_processes, pytest.mark.slow]


def test_status_tells_the_three_states_and_never_starts_the_daemon(user):
    user.ctl("status", code=2)
    user.cli("status")
    assert user.pid is None
    unit = user.folder(".config/systemd/user") / "claude-hooks.service"
    unit.touch()
    user.ctl("status", code=1)
    user.ctl("start")
    status = json.loads(user.ctl("status", "--json").stdout)
    assert (status["pid"], status["version"]) == (user.pid, user.cli("--version").stdout.strip())


def test_notes_outlive_a_stop_and_a_kill_just_after_the_ack(user):
    for round_, end in enumerate(("stop", "kill"), 1):
        for number in range(5):
            user.call("memory add", text=f"note {round_}.{number}")
        getattr(control, end)(user.state)
        assert user.pid is None
        user.ctl("start")
        assert len(user.memories()) == 5 * round_


def test_a_command_does_not_undo_stop(user):
    user.ctl("stop")
    assert "ctl start" in user.cli("memory", "list", code=1).stderr
    assert user.pid is None


def test_restart_replaces_even_a_frozen_daemon(user):
    user.ctl("start")
    frozen = user.pid
    os.kill(frozen, signal.SIGSTOP)
    assert "not answering" in user.ctl("wait", "--timeout", "0.1", code=1).stderr
    user.ctl("restart")
    assert user.pid not in (None, frozen)
    user.ctl("kill")
    assert user.pid is None


def test_the_log_has_a_line_for_each_recall_and_store_and_rotates(user):
    user.configure("[logging]\nmax_bytes = 1024\nbackup_count = 2\n")
    session = user.session(user.folder())
    for number in range(20):
        session.turn(f"Explain module{number}", "It parses invoices.")
    user.ctl("wait")  # storing lags, and would otherwise fill the last lines alone
    session.turn("Explain the exporter", "It writes invoices.")
    user.ctl("wait")
    user.ctl("stop")
    lines = user.ctl("tail", "-n", "6").stdout.splitlines()
    assert len(lines) == 6
    assert any(" recall " in line for line in lines)
    assert any(" store " in line for line in lines)
    logs = list(user.state.root.glob("daemon.log*"))
    assert len(logs) == 3
    assert all(log.stat().st_size <= 1024 for log in logs)


def test_it_runs_in_the_foreground_once(user):
    with subprocess.Popen([user.programs / "claude-hooks-daemon"], env=user.env) as daemon:
        eventually(lambda: control.status(user.state)["state"] == "running")
        assert str(daemon.pid) in user.run("claude-hooks-daemon", code=1).stderr
        daemon.terminate()
        assert daemon.wait(20) == 0
