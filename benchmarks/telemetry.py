"""What tool events cost with the mailbox and all telemetry on: servers up, frozen and down."""

import argparse
import re
import sys
import tempfile
import time
import uuid
from functools import partial
from pathlib import Path

from benchmarks.scaffolding import throwaway_user
from benchmarks.timing import TOOL_BUDGET, Bench
from tests.support import servers
from tests.support.user import eventually

OUTPUT = "tests/test_orders.py::test_total PASSED\n" * 100


def rows(bench, state):
    def payload(event, **fields):
        call = {"tool_input": {"command": "python -m pytest -q"}, "tool_use_id": uuid.uuid4().hex}
        return bench.reader.payload(event, tool_name="Bash", **call, **fields)

    bench.row(f"PreToolUse, {state}", TOOL_BUDGET, "PreToolUse", partial(payload, "PreToolUse"))
    after = partial(payload, "PostToolUse", tool_response={"stdout": OUTPUT}, duration_ms=5)
    bench.row(f"PostToolUse, {state}", TOOL_BUDGET, "PostToolUse", after)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        servers.mosquitto(Path(folder)) as broker,
        servers.mongod(folder) as mongod,
        servers.Postgres() as postgres,
        throwaway_user() as user,
    ):
        bench = Bench(user, options.rounds)
        bench.reader.start()
        user.settle()
        rows(bench, "defaults")
        user.turn_on(
            mqtt={"host": "127.0.0.1", "port": broker.port, "content": True},
            mongo={"uri": mongod.url},
            omnispindle={"uri": mongod.url},
            mailbox={"dsn": postgres.dsn()},
        )
        bench.reader.start()
        eventually(lambda: user.checks()["mongo"]["ok"])
        rows(bench, "all telemetry")
        for state, fault in (("frozen", servers.Server.freeze), ("down", servers.Server.kill)):
            for server in (broker, mongod, postgres):
                fault(server)
            time.sleep(1)
            rows(bench, f"every server {state}")
        waiting = re.search(r"([\d,]+) waiting, 0 dropped", user.checks()["mongo"]["finding"])
        assert int(waiting[1].replace(",", "")) >= 4 * options.rounds
    sys.exit(bench.missed)


if __name__ == "__main__":
    main()
