"""Timing hooks as registered, as multiples of the floor: `python -I -S -c pass`.

Every timed hook is paired with a run of the floor, and nothing is bound to a core. A row's ratios
are its median and 95th percentile over the floor's median.
"""

import json
import statistics
import subprocess
import time
from contextlib import suppress

import psutil

TOOL_BUDGET = 1.2
PROJECT_KEY = "example.com/acme/shop"

_IDLE_BEFORE = ("UserPromptSubmit", "Stop", "SessionStart")


class Bench:
    def __init__(self, user, rounds):
        self.user, self.rounds = user, rounds
        self.project = user.repository("shop", f"https://{PROJECT_KEY}")
        self.reader = user.session(self.project)
        self.missed = False
        self.floor = None  # the last row's, in milliseconds
        self.waits_for_quiet = False  # for work that `settle` does not see
        print("| Event | Median ms | Floor ms | Median | 95th percentile | Budget |")
        print("|---|--:|--:|--:|--:|--:|")

    def row(self, name, budget, event, prepare, rounds=None, command=None):
        """`prepare` makes each payload, untimed. Returns the hook's outputs."""
        command = command or self.user.registered()[event]
        floors, times, outputs = [], [], []
        for _ in range(rounds or self.rounds):
            payload = json.dumps(prepare()).encode()
            self._pause(event)
            floors.append(self._timed([command[0], "-I", "-S", "-c", "pass"], payload)[0])
            milliseconds, output = self._timed(command, payload)
            assert b"not answering" not in output
            times.append(milliseconds)
            outputs.append(json.loads(output or "{}") if event else output.decode())
        self.floor = statistics.median(floors)
        self.report(name, budget, times)
        return outputs

    def report(self, name, budget, times):
        median, floor = statistics.median(times), self.floor
        slow = statistics.quantiles(times, n=20, method="inclusive")[-1]
        figures = f"{median:.1f} | {floor:.1f} | {median / floor:.2f} | {slow / floor:.2f}"
        print(f"| {name} | {figures} | {self.verdict(median / floor, budget)} |", flush=True)

    def verdict(self, value, budget):
        missed = budget is not None and value > budget
        self.missed |= missed
        return f"{budget or 'none'}{', missed' if missed else ''}"

    def _pause(self, event):
        """Tool events can follow each other closely. Before the others a daemon has been idle."""
        time.sleep(0.02)
        if self.waits_for_quiet and event in _IDLE_BEFORE:
            before = None
            while before != (before := self._processor_time()):
                time.sleep(0.08)

    def _processor_time(self):
        with suppress(psutil.NoSuchProcess):
            daemon = [psutil.Process(pid)] if (pid := self.user.pid) else []
            family = daemon + [child for one in daemon for child in one.children(recursive=True)]
            return [(one.pid, one.cpu_times()[:2]) for one in family]
        return time.monotonic()

    def _timed(self, command, payload):
        began = time.perf_counter()
        done = subprocess.run(command, input=payload, env=self.user.env, stdout=subprocess.PIPE)
        return 1000 * (time.perf_counter() - began), done.stdout
