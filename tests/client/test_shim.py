"""No fault loses a turn. `User.hook` checks that each run exits 0 with valid output or none."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from claude_hooks.client import control, launch, spool, transport, wire
from tests.support.user import User, eventually

pytestmark = pytest.mark.real_processes

QUESTION, ANSWER = "Why is the orders page slow?", "The cause was a missing index"


@contextmanager
def impostor(user, converse):
    """Holds the lock and the socket, as a daemon would."""
    lock = launch.take_lock(user.state)
    Path(transport.key_file(str(user.state))).write_bytes(b"k" * 64)
    address = Path(transport.address(str(user.state)))
    address.parent.mkdir(mode=0o700, exist_ok=True)
    server = socket.socket(socket.AF_UNIX)
    server.bind(str(address))
    server.listen()
    server.settimeout(0.05)
    done = threading.Event()

    def serve():
        while not done.is_set():
            try:
                connection, _ = server.accept()
            except TimeoutError:
                continue
            with connection, connection.makefile("rb") as incoming:
                converse(connection, lambda: incoming.read(int.from_bytes(incoming.read(4), "big")))

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        server.close()
        os.close(lock)


def greet(connection, read, key):
    signer = wire.Signer(key, read()[4:] + b"n" * 16, daemon=True)
    connection.sendall(wire.frame(b"n" * 16 + signer.proof))
    return signer


def assert_stored_once(user):
    (text,) = user.texts()
    assert QUESTION in text
    assert ANSWER in text


def test_the_first_hook_starts_the_daemon_without_the_sessions_credentials(user):
    user.session(user.folder(), ANTHROPIC_API_KEY="dummy", OTHER_TOKEN="x").turn(QUESTION, ANSWER)
    assert_stored_once(user)
    assert not {"ANTHROPIC_API_KEY", "OTHER_TOKEN"} & psutil.Process(user.pid).environ().keys()


@pytest.mark.slow
def test_racing_hooks_start_one_daemon(user):
    sessions = [user.session(user.folder()) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda session: session.turn(QUESTION, ANSWER), sessions))
    assert len(user.memories()) == 8
    assert user.state.log.read_text().count("started, pid") == 1


@pytest.mark.slow
def test_it_works_under_a_home_too_long_for_a_socket(tmp_path):
    user = User(tmp_path / ("löng " * 30)).wire()
    try:
        user.session(user.folder()).turn(QUESTION, ANSWER)
        assert_stored_once(user)
    finally:
        user.close()


def test_only_builtin_modules_are_imported_while_the_daemon_answers(shared, project):
    python, *arguments = shared.registered()["UserPromptSubmit"]
    payload = json.dumps(shared.session(project).payload("UserPromptSubmit", prompt="hello"))

    def imported(*words):
        command = [python, "-X", "importtime", *words]
        done = subprocess.run(command, input=payload, capture_output=True, text=True)
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    added = imported(*arguments) - imported("-I", "-S", "-c", "pass")
    assert "claude_hooks_client.hook" in added
    others = {name for name in added if not name.startswith("claude_hooks")}
    assert others <= {"_socket", "_sha256", "_sha2", "_operator"}


def test_a_missing_package_is_silent(user):
    command = user.registered()["UserPromptSubmit"]
    command[5] = str(user.home / "gone")
    done = subprocess.run(command, input=b"{}", capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


@pytest.mark.parametrize(
    "payload",
    [b"", b"{", b"null", b"[1]", b"\xff\xfe\x00", b'{"prompt": 5}', b"[" * 100_000],
    ids=lambda payload: repr(payload[:12]),
)
def test_malformed_input_passes_and_loses_no_turn(shared, project, payload):
    session = shared.session(project)
    session.prompt(QUESTION)
    session.say(ANSWER)
    for event in shared.registered():
        assert shared.hook(event, payload) == {} or event == "SessionStart"
    session.fire("SessionEnd")
    (text,) = shared.texts(project)
    assert ANSWER in text


@pytest.mark.slow
@pytest.mark.parametrize("spooled", [False, True])
def test_invalid_utf8_and_half_an_emoji_are_stored_as_text(user, spooled):
    if spooled:
        control.stop(user.state)
    session = user.session(user.folder())
    session.prompt(QUESTION)
    payload = json.dumps(session.payload("Stop", last_assistant_message=f"{ANSWER} \ud83d X\0"))
    user.hook("Stop", payload.encode().replace(b"X", b"\xff"))
    control.start(user.state)
    assert_stored_once(user)


@pytest.mark.slow
def test_an_event_over_the_limit_passes_and_raises_a_problem(user):
    session = user.session(user.folder())
    session.prompt(QUESTION)
    session.say(ANSWER)
    assert session.fire("Stop", last_assistant_message="x" * wire.MAX_PAYLOAD) == {}
    assert "32 MiB" in user.problems()["oversized"]["message"]
    session.fire("SessionEnd")
    assert_stored_once(user)


def test_a_deadline_that_falls_in_a_finalizer_holds_and_prints_nothing():
    program = """
import time
from claude_hooks.client.hook import within

class Slow:
    def __del__(self):
        time.sleep(20)

def work():
    Slow()
    time.sleep(20)
    print("It ran on")

within(0.05, work)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert (done.stdout, done.stderr) == (b"", b"")


@pytest.mark.slow
def test_input_that_never_ends_does_not_hold_the_hook(shared, project):
    payload = shared.session(project).payload("Stop", last_assistant_message=ANSWER)
    with subprocess.Popen(shared.registered()["Stop"], stdin=subprocess.PIPE) as hook:
        hook.stdin.write(json.dumps(payload).encode())
        hook.stdin.flush()
        assert hook.wait(20) == 0
    eventually(lambda: shared.texts(project))


@pytest.mark.slow
def test_a_daemon_that_dies_mid_request_blocks_nothing_and_is_mentioned_once(user):
    def read_and_close(connection, read):
        greet(connection, read, b"k" * 64)
        read(), read()

    session = user.session(user.folder())
    with impostor(user, read_and_close):
        outputs = [session.fire("UserPromptSubmit", prompt="rename the helper") for _ in range(10)]
        outputs.append(session.stop("Renamed it to load_rows."))
    assert [bool(output) for output in outputs] == [True] + [False] * 10
    assert "not answering" in outputs[0]["systemMessage"]
    (text,) = user.texts()
    assert "rename the helper" in text
    assert "load_rows" in text


@pytest.mark.slow
def test_a_server_without_the_key_gets_no_payload(user):
    received = []

    def guess(connection, read):
        greet(connection, read, b"wrong")
        received.append(read())

    with impostor(user, guess):
        user.session(user.folder()).turn(QUESTION, ANSWER)
    assert received == [b"", b""]
    assert_stored_once(user)


@pytest.mark.slow
@pytest.mark.parametrize("content", [b"z" * 64, b"", None])
def test_a_replaced_or_lost_key_heals(user, content):
    user.settle()
    key = Path(transport.key_file(str(user.state)))
    key.unlink() if content is None else key.write_bytes(content)
    user.session(user.folder()).turn(QUESTION, ANSWER)
    assert_stored_once(user)
    assert key.stat().st_mode & 0o777 == 0o600


@pytest.mark.slow
def test_a_frozen_daemon_loses_no_turn(user):
    user.settle()
    os.kill(user.pid, signal.SIGSTOP)
    user.session(user.folder()).turn(QUESTION, ANSWER)
    assert len(spool.waiting(user.state)) == 2
    os.kill(user.pid, signal.SIGCONT)
    assert_stored_once(user)


@pytest.mark.slow
@pytest.mark.parametrize("running", [True, False])
def test_precompact_never_prints_or_blocks(user, running):
    if not running:
        control.stop(user.state)
    session = user.session(user.folder())
    session.prompt(QUESTION)
    session.say(ANSWER)
    assert [session.fire("PreCompact", trigger=t) for t in ("manual", "auto")] == [{}, {}]
    control.start(user.state)
    assert_stored_once(user)


@pytest.mark.slow
def test_after_stop_hooks_spool_and_start_nothing_until_a_reboot(user):
    user.ctl("stop")
    session = user.session(user.folder())
    session.turn(QUESTION, ANSWER)
    assert user.pid is None
    user.state.stopped.write_text("an earlier boot")
    session.fire("SessionEnd")
    assert user.pid
    assert_stored_once(user)


@pytest.mark.slow
def test_a_daemon_that_cannot_start_is_retried_with_back_off(user):
    user.state.database.mkdir()
    session = user.session(user.folder())
    assert "failed to start" in session.start()["systemMessage"]
    for _ in range(6):
        session.start()
    assert user.state.starts.read_text() == "2"
    session.turn(QUESTION, ANSWER)
    assert "failed to start" in user.cli("doctor", code=1).stdout
    user.state.database.rmdir()
    user.ctl("start")
    assert_stored_once(user)


@pytest.mark.slow
def test_a_second_machine_on_the_same_state_folder_is_told_once_and_does_not_wait(user):
    lock = launch.take_lock(user.state)  # as a network drive shows the other machine's
    user.state.ready.write_text("pid:[1]boot on desktop")
    session = user.session(user.folder())
    told = session.start()["systemMessage"]
    assert "it runs on desktop" in told and "timed out" not in told
    (user.state.spool / spool.TOLD).unlink(missing_ok=True)  # as that daemon does
    assert session.start() == {}
    assert "CLAUDE_HOOKS_HOME" in user.cli("memory", "list", code=1).stderr
    os.close(lock)


def test_a_full_spool_counts_what_it_drops(user, monkeypatch):
    monkeypatch.setattr(spool, "MAX_EVENTS", 2)
    payload = json.dumps({"cwd": str(user.home)}).encode()
    for _ in range(5):
        spool.fall_back(str(user.state), "Stop", payload, len(payload), "spool:memory", None, b"")
    user.settle()
    assert user.problems()["spool-full"]["message"].startswith("3 events")


@pytest.mark.slow
def test_a_damaged_spool_file_does_not_stop_the_rest(user):
    control.stop(user.state)
    (user.state.spool / "0-1.json").write_text("{")
    user.session(user.folder()).turn(QUESTION, ANSWER)
    control.start(user.state)
    assert_stored_once(user)
    assert "spool" in user.problems()


def test_the_shim_is_a_command_too(shared, project):
    payload = shared.session(project).payload("Stop", last_assistant_message=ANSWER)
    shared.run("claude-hook", stdin=json.dumps(payload).encode())
    assert ANSWER in shared.texts(project)[0]
