"""The speed table: each hook as users meet it. `timing.py` says how it is timed."""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from itertools import chain, cycle
from pathlib import Path

import psutil

from benchmarks import corpus, other_hosts, plain
from benchmarks.scaffolding import throwaway_user
from benchmarks.timing import PROJECT_KEY, TOOL_BUDGET, Bench
from claude_hooks.client import control
from claude_hooks.daemon.memory.text.query import (
    MAX_TOKENS,
    clipped,
    for_embedding,
    names_a_subject,
)
from claude_hooks.providers.embedding import builtin
from tests.support.everything import turn_everything_on
from tests.support.session import context_of
from tests.support.user import git

SESSION_BUDGET, START_BUDGET, FIRST_HOOK_BUDGET, KILOBYTES_BUDGET = 1.6, 1.8, 30, 3
PROMPT_BUDGETS = {100_000: 2.0, 1_000_000: 2.5}
LONG_PROMPT_BUDGETS = {100_000: 3.3}
MEMORY_BUDGETS = {100_000: 250, 1_000_000: 450}
RUNNING_TURNS, SECONDS_BETWEEN_CALLS = 25, 4
EVERYDAY = (
    "git status --short && git diff --stat",
    "cd src && python -m pytest -q tests/test_orders.py 2>&1 | tail -20",
    "grep -rn 'def total' --include='*.py' . | head",
    'for f in src/*.py; do wc -l "$f"; done | sort -n',
    "git commit -m \"$(cat <<'E'\nFix the total\n\nIt was rounded twice.\nE\n)\"",
)
RISKY = ("rm -rf ~/old", "git push -f origin main", "npm install left-pad", "alembic downgrade -1")


class Texts:
    """No prompt is used twice, since the daemon keeps the vector of one that it has seen."""

    def __init__(self, data):
        reports, sessions = corpus.real_texts(data), corpus.real_sessions(data)
        self.stored, self.replies = reports[: corpus.SEEDS][:-400], reports[-400:]
        half = len(sessions) // 2
        self.sessions = iter(sessions[:half])
        self.searched = filter(names_a_subject, dict.fromkeys(chain(*sessions[half:])))
        self.long = ("\n".join(self.replies[at : at + 60])[:4000] for at in cycle(range(340)))


class Hooks(Bench):
    def __init__(self, user, rounds, texts):
        super().__init__(user, rounds)
        self.texts = texts
        self.asked = []  # the last row's prompts, with None for one that is not searched

    def model_alone(self):
        """A row for the least that those prompts could take: the floor, and their vectors."""
        model, times = builtin.load(self.user.state.models / builtin.NAME), []
        for prompt in self.asked:
            time.sleep(0.02)
            began = time.perf_counter()
            if prompt:
                model.embed(for_embedding(clipped(prompt)), MAX_TOKENS)
            times.append(self.floor + 1000 * (time.perf_counter() - began))
        self.report("… the floor and the model alone", None, times)

    def prompts(self, name, budget, texts):
        """Each is the first of a session that has started."""

        def prepare():
            (session := self.user.session(self.project)).start()
            self.user.settle()
            session.prompt_id = session.id
            sessions.append(session)
            self.asked.append(next(texts))
            return session.payload("UserPromptSubmit", prompt=self.asked[-1])

        sessions, self.asked = [], []
        outputs = self.row(name, budget, "UserPromptSubmit", prepare)
        assert any(map(context_of, outputs)), "nothing was ever recalled"
        for session in sessions:
            session.fire("SessionEnd")
        self.user.settle()

    def whole_sessions(self, name):
        """Every prompt in its order, "yes" too, with each turn stored in between."""
        replies, self.asked = cycle(self.texts.replies), []

        def payloads():
            for prompts in self.texts.sessions:
                (session := self.user.session(self.project)).start()
                for number, prompt in enumerate(prompts):
                    self.asked.append(prompt if not number or names_a_subject(prompt) else None)
                    self.user.settle()
                    session.prompt(prompt, fire=False)
                    yield session.payload("UserPromptSubmit", prompt=prompt)
                    session.stop(next(replies)[:600])
                session.fire("SessionEnd")

        name = f"Prompt, over real sessions, {name}"
        self.row(name, SESSION_BUDGET, "UserPromptSubmit", payloads().__next__, 2 * self.rounds)

    def all_prompts(self, size, name):
        self.whole_sessions(name)
        self.model_alone()
        searched, long = self.texts.searched, self.texts.long
        self.prompts(f"Prompt that is searched, {name}", PROMPT_BUDGETS.get(size), searched)
        self.model_alone()
        self.prompts(f"Prompt of 4,000 characters, {name}", LONG_PROMPT_BUDGETS.get(size), long)
        self.model_alone()

    def plain_alternative(self, database, name):
        model = self.user.state.models / builtin.NAME
        command = [sys.executable, plain.__file__, str(database), str(model)]
        payloads = ({"prompt": prompt} for prompt in self.texts.searched)
        name = f"The plain alternative's prompt, {name}"
        outputs = self.row(name, None, "UserPromptSubmit", payloads.__next__, 10, command)
        assert all(map(context_of, outputs))

    @contextmanager
    def others_at_work(self):
        """Sessions in mid-turn, whose tools fire hooks and lengthen their transcripts."""

        def work():
            for session in cycle(sessions):
                if done.wait(SECONDS_BETWEEN_CALLS / RUNNING_TURNS):
                    return
                path = str(self.project / "orders.py")
                session.fire("PreToolUse", tool_name="Read", tool_input={"file_path": path})
                session.tool("Read", "x = 1\n" * 500, file_path=path)

        done = threading.Event()
        with subprocess.Popen(["sleep", "3600"]) as claude_code:
            env = {"CLAUDE_PID": str(claude_code.pid)}
            sessions = [self.user.session(self.project, **env) for _ in range(RUNNING_TURNS)]
            for session in sessions:
                session.prompt(next(self.texts.searched))
            (worker := threading.Thread(target=work)).start()
            try:
                yield
            finally:
                done.set()
                worker.join()
                claude_code.kill()
        for session in sessions:
            session.fire("SessionEnd")
        self.user.settle(600)

    def among_others(self, size, name):
        name = f"{name}, {RUNNING_TURNS} turns running"
        with self.others_at_work():
            self.row(f"SessionStart, {name}", START_BUDGET, "SessionStart", self.session_start)
            budget = PROMPT_BUDGETS.get(size)
            self.prompts(f"Prompt that is searched, {name}", budget, self.texts.searched)

    def during_a_backlog(self, size, name):
        """As after an import without vectors, or when episodic search is first turned on."""

        def waiting():
            stats = self.user.call("memory stats", folder)
            return stats["count"] - stats["embedded"]

        def prompt():
            (session := self.user.session(self.project)).start()
            sessions.append(session)
            time.sleep(0.2)
            return session.payload("UserPromptSubmit", prompt=next(self.texts.searched))

        sessions = []
        folder, path = self.user.folder(), self.user.home / "backlog.jsonl"
        path.write_text("\n".join(json.dumps({"text": text}) for text in self.texts.stored))
        self.user.call("memory import", folder, file=str(path))
        name = f"{name}, a backlog being embedded"
        budget = PROMPT_BUDGETS.get(size)
        self.row(f"Prompt that is searched, {name}", budget, "UserPromptSubmit", prompt)
        self.row(f"PreToolUse (Read), {name}", TOOL_BUDGET, "PreToolUse", self.file_read)
        assert waiting(), "the backlog ended too soon"
        self.user.call("memory forget", project=str(folder), yes=True)
        for session in sessions:
            session.fire("SessionEnd")
        self.user.settle(600)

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

        self.row(f"Stop, {megabytes} MB transcript{remark}", TOOL_BUDGET, "Stop", prepare)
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

        outputs = self.row(f"SessionStart, {files:,} files", START_BUDGET, "SessionStart", prepare)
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
                f"PreToolUse, all guards, {kind}, {name}",
                TOOL_BUDGET,
                "PreToolUse",
                payloads.__next__,
            )
        other_hosts.guards(self, EVERYDAY, name)
        assert not [key for key in self.user.problems() if key.startswith("hook.")]
        for one in names:
            self.user.cli("disable", one)

    def status_line(self, name):
        """Without the shell that Claude Code starts for any status line."""
        command = shlex.split(self.user.json("statusline", "install")["command"])[1:]
        limits = {"five_hour": {"used_percentage": 23, "resets_at": int(time.time()) + 3600}}
        payload = self.reader.payload("", model={"display_name": "Opus"}, rate_limits=limits)
        outputs = self.row(f"Status line, {name}", TOOL_BUDGET, None, payload.copy, command=command)
        assert all("5h 23% · mem" in one for one in outputs)

    def with_daemon_down(self):
        control.kill(self.user.state)
        return self.session_start()

    def fresh_daemon(self):
        control.restart(self.user.state)
        self.user.session(self.project).start()
        self.user.call("memory search", self.project, query="order")  # waits for the index
        self.user.settle()

    def with_everything(self, size):
        """With every feature on, and servers down. Returns the footprint."""
        # Episodic search, once on, embeds every earlier transcript. Of the ones that `stops` has
        # padded, that would take many minutes.
        for path in (self.user.home / ".claude" / "projects").rglob("*.jsonl"):
            if path.stat().st_size >= 1 << 20:
                path.unlink()
        turn_everything_on(self.user, memory={"backups_kept": 0})
        self.user.cli("trust", cwd=self.project)
        self.user.settle(1200)
        self.fresh_daemon()
        self.reader.start()
        time.sleep(10)
        self.waits_for_quiet = True
        name = f"{size:,} memories, everything on"
        self.all_prompts(size, name)
        commands = (
            {"tool_name": "Bash", "tool_input": {"command": one}} for one in cycle(EVERYDAY)
        )
        for event in ("PreToolUse", "PostToolUse"):
            payloads = (self.reader.payload(event, **one) for one in commands)
            self.row(f"{event}, {name}", TOOL_BUDGET, event, payloads.__next__)
        self.stops(1, self.texts.replies[::-1], ", everything on")
        self.row(f"SessionStart, {name}", START_BUDGET, "SessionStart", self.session_start)
        time.sleep(3)  # for what those sessions have set going
        self.waits_for_quiet = False
        footprint = self.footprint(size).replace(" |", ", everything on |", 1)
        name = f"First hook with the daemon down, {name}"
        self.row(name, FIRST_HOOK_BUDGET, "SessionStart", self.with_daemon_down, rounds=10)
        return footprint

    def footprint(self, size):
        daemon = psutil.Process(self.user.pid)
        megabytes = daemon.memory_info().rss / 1e6
        before = sum(daemon.cpu_times()[:2])
        time.sleep(5)
        idle = 1000 * (sum(daemon.cpu_times()[:2]) - before)
        disk = sum(path.stat().st_size for path in self.user.state.root.glob("memory.db*"))
        budget = self.verdict(megabytes, MEMORY_BUDGETS.get(size))
        each = disk / size / 1000
        on_disk = f"{each:.1f} | {self.verdict(each, KILOBYTES_BUDGET)}"
        return f"| {size:,} | {megabytes:.0f} | {budget} | {idle:.0f} | {on_disk} |"


def fill(hooks, seeds, size, kept):
    """Gives the user a store of that size. Returns the plain alternative's, of the same rows."""
    user, ours, theirs = hooks.user, kept / f"ours-{size}.db", kept / f"plain-{size}.db"
    own = user.state.root / "memory.db"
    control.stop(user.state)
    for path in chain(user.state.root.glob("memory.db*"), user.state.root.glob("state.db*")):
        path.unlink()
    shutil.rmtree(user.home / ".claude" / "projects")  # or their turns would be recovered
    hooks.reader = user.session(hooks.project)
    if not ours.exists():
        theirs.unlink(missing_ok=True)
        corpus.write_stores(own, theirs, PROJECT_KEY, seeds, size)
        shutil.move(own, ours)
    shutil.copy(ours, own)
    hooks.fresh_daemon()
    return theirs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the evaluation data")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000])
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--stores", type=Path, help="keep the stores here, for the next run")
    parser.add_argument("--everything", action="store_true", help="then again with all features")
    options = parser.parse_args()
    texts, footprints = Texts(options.data), []
    with throwaway_user() as user:
        (kept := options.stores or user.home).mkdir(parents=True, exist_ok=True)
        seeds, hooks = corpus.embedded(user, texts.stored), Hooks(user, options.rounds, texts)
        for size in options.sizes:
            plain_store, name = fill(hooks, seeds, size, kept), f"{size:,} memories"
            hooks.all_prompts(size, name)
            other_hosts.prompts(hooks, PROMPT_BUDGETS.get(size), texts.searched, name)
            hooks.plain_alternative(plain_store, name)
            hooks.row(f"SessionStart, {name}", START_BUDGET, "SessionStart", hooks.session_start)
            hooks.among_others(size, name)
            hooks.row(f"PreToolUse (Read), {name}", TOOL_BUDGET, "PreToolUse", hooks.file_read)
            footprints.append(hooks.footprint(size))
            hooks.during_a_backlog(size, name)
            hooks.guards(name)
            hooks.status_line(name)
            name = f"First hook with the daemon down, {name}"
            hooks.row(name, FIRST_HOOK_BUDGET, "SessionStart", hooks.with_daemon_down, rounds=10)
        hooks.fresh_daemon()
        for megabytes in (1, 50):
            hooks.stops(megabytes, texts.replies)
        if options.everything:
            footprints.append(hooks.with_everything(size))
            user.cli("disable", "proxy")
            user.turn_on(memory={"backups_kept": 0})
            hooks.fresh_daemon()
        hooks.large_repository()
    print("\n| Memories | Resident MB | Budget | CPU ms in 5 idle s | KB on disk, each | Budget |")
    print("|--:|--:|--:|--:|--:|--:|", *footprints, sep="\n")
    sys.exit(hooks.missed)


if __name__ == "__main__":
    main()
