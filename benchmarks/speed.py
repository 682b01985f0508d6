"""The speed table: each hook as registered, as a multiple of `python -I -S -c pass`.

Every timed hook is paired with a run of that floor, and the ratio is the median over the pairs.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext, suppress
from itertools import cycle
from operator import truediv
from pathlib import Path

import psutil

from benchmarks import corpus
from benchmarks.scaffolding import import_rows, throwaway_user
from claude_hooks.client import control
from tests.support.everything import turn_everything_on
from tests.support.servers import Postgres, sql
from tests.support.session import context_of
from tests.support.user import git

PROMPT_BUDGETS = {10_000: 2.0, 100_000: 3.0}
MEMORY_BUDGETS = {10_000: 220, 100_000: 350}
IMPORTED_AT_ONCE = 100_000  # an import file of about a gigabyte
EVERYDAY = (
    "git status --short && git diff --stat",
    "cd src && python -m pytest -q tests/test_orders.py 2>&1 | tail -20",
    "grep -rn 'def total' --include='*.py' . | head",
    'for f in src/*.py; do wc -l "$f"; done | sort -n',
    "git commit -m \"$(cat <<'E'\nFix the total\n\nIt was rounded twice.\nE\n)\"",
)
RISKY = ("rm -rf ~/old", "git push -f origin main", "npm install left-pad", "alembic downgrade -1")


@contextmanager
def on_one_core(number):
    """Else a pair's two processes take different cores, of which one may be 40% slower."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [cores[number % len(cores)]])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


class Bench:
    def __init__(self, user, rounds):
        self.user, self.rounds = user, rounds
        self.project = user.repository("shop", "https://example.com/acme/shop")
        self.reader = user.session(self.project)
        self.missed = False
        self.waits_for_quiet = False  # for work that `settle` does not see
        print("| Event | Median ms | 90th percentile ms | Floor ms | Ratio | Budget |")
        print("|---|--:|--:|--:|--:|--:|")

    def row(self, name, budget, event, prepare, rounds=None, command=None):
        """`prepare` makes each payload, untimed. Returns the hook's outputs."""
        command = command or self.user.registered()[event]
        floors, times, outputs = [], [], []
        for number in range(rounds or self.rounds):
            payload = json.dumps(prepare()).encode()
            self.pause(event)
            # A daemon that the hook starts would be bound to that core too.
            with on_one_core(number) if self.user.pid else nullcontext():
                floors.append(self.timed([command[0], "-I", "-S", "-c", "pass"], payload)[0])
                seconds, output = self.timed(command, payload)
            assert b"not answering" not in output
            times.append(seconds)
            outputs.append(json.loads(output or "{}") if event else output.decode())
        median, floor = statistics.median(times), statistics.median(floors)
        ninetieth = statistics.quantiles(times, n=10)[-1]
        ratio = statistics.median(map(truediv, times, floors))  # the machine's pace swings
        figures = f"{median:.1f} | {ninetieth:.1f} | {floor:.1f} | {ratio:.2f}"
        print(f"| {name} | {figures} | {self.verdict(ratio, budget)} |", flush=True)
        return outputs

    def pause(self, event):
        """Tool events can follow each other closely. Before the others a daemon has been idle."""
        time.sleep(0.02)
        if self.waits_for_quiet and event in ("UserPromptSubmit", "Stop", "SessionStart"):
            before = None
            while before != (before := self.processor_time()):
                time.sleep(0.08)

    def processor_time(self):
        with suppress(psutil.NoSuchProcess):
            daemon = [psutil.Process(pid)] if (pid := self.user.pid) else []
            family = daemon + [child for one in daemon for child in one.children(recursive=True)]
            return [(one.pid, one.cpu_times()[:2]) for one in family]
        return time.monotonic()

    def verdict(self, value, budget):
        missed = budget is not None and value > budget
        self.missed |= missed
        return f"{budget or 'none'}{' MISSED' if missed else ''}"

    def timed(self, command, payload):
        began = time.perf_counter()
        done = subprocess.run(command, input=payload, env=self.user.env, stdout=subprocess.PIPE)
        return 1000 * (time.perf_counter() - began), done.stdout

    def prompts(self, name, budget, texts):
        # Numbered, since the daemon keeps the vector of a text that it has just seen.
        texts = (f"{number} {text}" for number, text in enumerate(cycle(texts)))

        def prepare():
            (session := self.user.session(self.project)).start()
            self.user.settle()
            session.prompt_id = session.id
            sessions.append(session)
            return session.payload("UserPromptSubmit", prompt=next(texts))

        sessions = []
        outputs = self.row(name, budget, "UserPromptSubmit", prepare)
        assert any(map(context_of, outputs)), "nothing was ever recalled"
        for session in sessions:
            session.fire("SessionEnd")
        self.user.settle()

    def stops(self, megabytes, texts, remark=""):
        session, texts = self.user.session(self.project), cycle(texts)
        while (
            not session.transcript.exists() or session.transcript.stat().st_size < megabytes << 20
        ):
            session.prompt(next(texts), fire=False)
            session.tool("Read", "x = 1\n" * 8000, file_path="a.py")

        def prepare():
            session.prompt(next(texts)[:200])
            session.tool("Edit", file_path=str(self.project / "a.py"))
            self.user.settle()
            return session.payload("Stop", last_assistant_message=next(texts))

        self.row(f"Stop, {megabytes} MB transcript{remark}", 1.25, "Stop", prepare)
        self.user.settle()
        assert self.user.memories(self.project, n=1)[0]["session"] == session.id

    def session_start(self):
        return self.user.session(self.project).payload("SessionStart", source="startup")

    def large_repository(self, files=20_000):
        """With a primer, a branch to match memories by, and uncommitted work."""
        for number in range(files):
            (path := self.project / f"pkg{number // 100}" / f"m{number}.py").parent.mkdir(
                exist_ok=True
            )
            path.write_text(f"x = {number}\n")
        for words in ("switch -qc fix/query-timeout", "add -A", "commit -qm files"):
            git(self.project, *words.split())
        path.write_text("changed")
        self.reader.turn("Why does the query time out?", "An index. Next: add it.", edits=["a.py"])

        def prepare():
            self.user.settle()
            time.sleep(0.3)  # for the last session's `git status`
            return self.session_start()

        outputs = self.row(f"SessionStart, {files:,} files", 2.5, "SessionStart", prepare)
        assert all(
            "Recent commits" in context_of(one) and "Next:" in context_of(one) for one in outputs
        )

    def file_read(self):
        arguments = {"file_path": str(self.project / "src" / "orders" / "views.py")}
        return self.reader.payload("PreToolUse", tool_name="Read", tool_input=arguments)

    def guards(self, name):
        """With every guard on, and back to the defaults afterwards."""
        names = ("safety_scan", "gates", "stop_guard", "memory_warnings", "rtk")
        for one in names:
            self.user.cli("enable", one)
        self.reader.start()
        time.sleep(3)  # as a session's first tool call comes some seconds after its start
        for kind, tool, inputs in (
            ("everyday commands", "Bash", [{"command": one} for one in EVERYDAY]),
            ("risky commands", "Bash", [{"command": one} for one in RISKY]),
            (
                "Edit",
                "Edit",
                [
                    {
                        "file_path": f"{self.project}/src/orders/views.py",
                        "new_string": "x = 1\n" * 50,
                    }
                ],
            ),
        ):
            payloads = cycle(
                self.reader.payload("PreToolUse", tool_name=tool, tool_input=one) for one in inputs
            )
            self.row(
                f"PreToolUse, all guards, {kind}, {name}", 1.25, "PreToolUse", payloads.__next__
            )
        assert not [key for key in self.user.problems() if key.startswith("hook.")]
        for one in names:
            self.user.cli("disable", one)

    def status_line(self, name):
        """Without the shell that Claude Code starts for any status line."""
        command = shlex.split(self.user.json("statusline", "install")["command"])[1:]
        limits = {"five_hour": {"used_percentage": 23, "resets_at": int(time.time()) + 3600}}
        payload = self.reader.payload("", model={"display_name": "Opus"}, rate_limits=limits)
        outputs = self.row(f"Status line, {name}", 1.25, None, payload.copy, command=command)
        assert all("5h 23% · mem" in one for one in outputs)

    def with_daemon_down(self):
        control.kill(self.user.state)
        return self.session_start()

    def fresh_daemon(self):
        control.restart(self.user.state)
        self.user.session(self.project).start()
        self.user.settle()

    def with_everything(self, size, short, long, replies):
        """With every feature on, and servers down. Returns the footprint."""
        turn_everything_on(self.user, memory={"backups_kept": 0})
        self.user.cli("trust", cwd=self.project)
        self.fresh_daemon()
        self.reader.start()
        time.sleep(10)
        self.waits_for_quiet = True
        name = f"{size:,} memories, everything on"
        self.prompts(f"Prompt of 15 words, {name}", PROMPT_BUDGETS.get(size), short)
        self.prompts(f"Prompt of 4,000 characters, {name}", 4.0, long)
        commands = (
            {"tool_name": "Bash", "tool_input": {"command": one}} for one in cycle(EVERYDAY)
        )
        for event in ("PreToolUse", "PostToolUse"):
            payloads = (self.reader.payload(event, **one) for one in commands)
            self.row(f"{event}, {name}", 1.25, event, payloads.__next__)
        self.stops(1, replies[::-1], ", everything on")
        self.row(f"SessionStart, {name}", 2.5, "SessionStart", self.session_start)
        time.sleep(3)  # for what those sessions have set going
        self.waits_for_quiet = False
        footprint = self.footprint(size).replace(" |", ", everything on |", 1)
        name = f"First hook with the daemon down, {name}"
        self.row(name, 50, "SessionStart", self.with_daemon_down, rounds=10)
        return footprint

    def through_postgres(self, dsn, size, prose):
        """The same store, copied into a PostgreSQL on this machine. Returns a line about that."""
        user, shared = self.user, {"enabled": True, "dsn": dsn, "canary_hours": 0}
        user.use(memory={"backups_kept": 0}, providers={"pgvector": shared})
        began = time.perf_counter()
        user.call("memory migrate", source="sqlite", target="pgvector")
        minutes = (time.perf_counter() - began) / 60
        sql(dsn, "VACUUM ANALYZE")  # as autovacuum would, and then not during the timing
        sql(dsn, "CHECKPOINT")
        for name, recall_k, texts in (("and SQLite", 5, prose[::2]), ("alone", 0, prose[1::2])):
            providers = {"pgvector": shared, "sqlite_vec": {"recall_k": recall_k}}
            user.use(memory={"backups_kept": 0}, providers=providers)
            self.fresh_daemon()
            name = f"Prompt of 15 words, {size:,} memories, pgvector {name}"
            self.prompts(name, 3.5, texts)
            traces = user.call("why", self.project, n=50)
            # Not in all, since among near copies the two may each pick others.
            heard = [any("pgvector" in c["backends"] for c in t["candidates"]) for t in traces]
            assert sum(heard) > len(heard) / 2, heard
            assert "provider.pgvector" not in user.state.log.read_text(), "it was skipped"
        (megabytes,) = sql(dsn, "SELECT pg_database_size(current_database()) / 1000000")
        user.use(memory={"backups_kept": 0})
        return f"Migrating to pgvector took {minutes:.0f} minutes, and {megabytes} MB there."

    def footprint(self, size):
        daemon = psutil.Process(self.user.pid)
        megabytes = daemon.memory_info().rss / 1e6
        before = sum(daemon.cpu_times()[:2])
        time.sleep(5)
        idle = 1000 * (sum(daemon.cpu_times()[:2]) - before)
        disk = sum(path.stat().st_size for path in self.user.state.root.glob("memory.db*")) / 1e6
        budget = self.verdict(megabytes, MEMORY_BUDGETS.get(size))
        return f"| {size:,} | {megabytes:.0f} | {budget} | {idle:.0f} | {disk:.0f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the evaluation data, for realistic texts")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--postgres", action="store_true", help="also time pgvector, at the end")
    parser.add_argument("--everything", action="store_true", help="then again with all features")
    options = parser.parse_args()
    texts = corpus.real_texts(options.data)
    # Prompts and replies come from texts that are not in the store.
    stored, others = texts[: min(corpus.SEEDS, len(texts) - 400)], texts[-400:]
    prose = [" ".join([word for word in text.split() if word.isalpha()][:15]) for text in others]
    prose = [text for text in prose if len(text.split()) == 15]
    code = [" ".join(text.split()[:15]) for text in others]  # paths and names: half more tokens
    long = ["\n".join(others[at : at + 60])[:4000] for at in range(0, 340, 3)]
    with throwaway_user() as user:
        seeds = corpus.embedded(user, stored)
        bench, size, footprints = Bench(user, options.rounds), 0, []
        for step, target in enumerate(options.sizes):
            for start in range(size, target, IMPORTED_AT_ONCE):
                rows = corpus.copies(seeds, start, min(start + IMPORTED_AT_ONCE, target))
                import_rows(user, bench.project, rows)
            size = target
            bench.fresh_daemon()
            name = f"{size:,} memories"
            budget = PROMPT_BUDGETS.get(size)
            bench.prompts(f"Prompt of 15 words, {name}", budget, prose[:200][step::3])
            bench.prompts(f"The same with identifiers, {name}", budget, code[200:][step::3])
            budget = 4.0 if size == 100_000 else None
            bench.prompts(f"Prompt of 4,000 characters, {name}", budget, long[step::2])
            bench.row(f"PreToolUse (Read), {name}", 1.25, "PreToolUse", bench.file_read)
            footprints.append(bench.footprint(size))
            bench.guards(name)
            bench.status_line(name)
            bench.row(f"SessionStart, {name}", 2.5, "SessionStart", bench.session_start)
            name = f"First hook with the daemon down, {name}"
            bench.row(name, 50, "SessionStart", bench.with_daemon_down, rounds=10)
        bench.fresh_daemon()
        for megabytes in (1, 50):
            bench.stops(megabytes, others)
        if options.everything:
            footprints.append(bench.with_everything(size, prose[:200][2::3], long[1::4], others))
            user.cli("disable", "proxy")
            user.turn_on(memory={"backups_kept": 0})
            bench.fresh_daemon()
        bench.large_repository()
        if options.postgres:
            with Postgres("shared_buffers=512MB", "max_wal_size=4GB") as server:
                footprints.append("\n" + bench.through_postgres(server.dsn(), size, prose[200:]))
    print("\n| Memories | Resident MB | Budget | CPU ms in 5 idle s | Disk MB |")
    print("|--:|--:|--:|--:|--:|", *footprints, sep="\n")
    sys.exit(bench.missed)


if __name__ == "__main__":
    main()
