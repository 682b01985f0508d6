"""Faults at any size: the tests run them small, and benchmarks/faults.py runs them large."""

import json
import random
import re
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import apsw
import psutil

from claude_hooks.client import control, wire
from claude_hooks.client.transport import Connection
from tests.support.user import eventually


def assert_intact(user):
    for name in ("memory.db", "state.db"):
        with closing(apsw.Connection(str(user.state.root / name))) as connection:
            connection.set_busy_timeout(5000)
            assert connection.execute("PRAGMA integrity_check").get == "ok"


def kill_storm(user, sessions, kills, seed=0):
    """Sessions finish turns while the daemon is killed at random. Returns the number of turns."""
    dice, over, folder = random.Random(seed), threading.Event(), user.folder()

    def work(_):
        session, marks = user.session(folder), []
        while not over.is_set():
            marks.append(mark := f"m{uuid.uuid4().hex}")
            session.turn(f"Why does {mark} fail?", f"The cause was a stale cache in {mark}.")
        return marks

    with ThreadPoolExecutor(sessions) as pool:
        results = [pool.submit(work, number) for number in range(sessions)]
        try:
            for _ in range(kills):
                pid = eventually(lambda: user.pid, 60)
                if dice.random() < 0.8:  # and else while it starts
                    eventually(user.state.ready.exists, 60)
                time.sleep(dice.uniform(0, 0.6))
                with suppress(psutil.NoSuchProcess):
                    psutil.Process(pid).kill()
                user.state.starts.unlink(missing_ok=True)  # spares the run the back-off's waits
                eventually(lambda pid=pid: user.pid != pid)
        finally:
            over.set()
    marks = [mark for result in results for mark in result.result()]
    control.start(user.state)
    user.settle(600)
    texts = [one["text"] for m in user.memories(folder) for one in (m, *m["history"])]
    stored = Counter(re.findall(r"stale cache in (\w+)\.", "\n".join(texts)))
    assert stored == Counter(marks), (Counter(marks) - stored, stored - Counter(marks))
    assert_intact(user)
    return len(marks)


def race(user, shims):
    """Returns how many daemons they started."""
    folder, gate = user.folder(), threading.Barrier(shims)
    sessions = [user.session(folder) for _ in range(shims)]
    with ThreadPoolExecutor(shims) as pool:
        list(pool.map(lambda session: (gate.wait(), session.start()), sessions))
    user.settle()
    eventually(lambda: "started, pid" in user.state.log.read_text())
    return user.state.log.read_text().count("started, pid")


def flood(user, events):
    """Sends events that store nothing, as a shim would. Returns the benchmark's columns."""
    folder = user.folder("flood")
    for number in range(events):
        if number % 50 == 0:
            session = user.session(folder)
        if number % 5 == 0:
            session.prompt_id = str(uuid.uuid4())
        event, fields = [
            ("UserPromptSubmit", {"prompt": "ok"}),
            ("PreToolUse", {"tool_name": "Read", "tool_input": {"file_path": f"/f{number}.py"}}),
            ("PostToolUseFailure", {"tool_name": "Bash", "error": f"KeyError: 'cache{number}'"}),
            ("Stop", {"last_assistant_message": "Done."}),
            ("SessionEnd", {}) if number % 50 == 49 else ("SubagentStart", {}),
        ][number % 5]
        payload = json.dumps(session.payload(event, **fields)).encode()
        with closing(Connection(str(user.state), time.monotonic() + 30)) as connection:
            connection.send(wire.pack_hook({b"event": event.encode()}, {}, payload))
            assert connection.receive()[:1] == wire.HANDLED
            connection.send(wire.DELIVERED)
    user.settle(600)
    daemon = psutil.Process(user.pid)
    sizes = {path: path.stat().st_size / 1e6 for path in user.state.root.iterdir()}
    logs = sum(size for path, size in sizes.items() if ".log" in path.name)
    return daemon.memory_info().rss / 1e6, daemon.num_fds(), sum(sizes.values()) - logs, logs
