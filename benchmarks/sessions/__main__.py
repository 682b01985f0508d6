"""Replays real sessions through the hooks. Each project gets weights fitted without it."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from benchmarks.scaffolding import throwaway_user
from benchmarks.sessions.data import load_projects
from benchmarks.sessions.replay import Replay
from benchmarks.sessions.scoring import Given, count_recall, count_rules, percent
from claude_hooks.daemon.memory.classifiers.weights import read_folder
from tests.support.everything import turn_everything_on

_JUDGED_EVENTS = ("SessionStart", "UserPromptSubmit")
_COLUMNS = (
    *("Project", "Given", "Useful", "Noise", "Needs met", "Characters a session"),
    *("Median start", "Overturned, given alone", "Rules kept", "Rules right"),
)


def replay(project, options):
    with tempfile.TemporaryDirectory() as scratch:
        weights = (options.weights or Path(scratch)).absolute() / project.name
        if not weights.exists():
            fitting = ["--data", options.data, "--without", project.name, "--out", weights]
            subprocess.run([sys.executable, "-m", "training", *fitting], check=True)
        if faults := read_folder(weights)[1]:  # the shipped ones were fitted to this project
            raise SystemExit(f"{weights}: {'; '.join(faults)}")
        with throwaway_user() as user:
            memory = {"backups_kept": 0, "weights_folder": str(weights)}
            if options.everything:
                turn_everything_on(user, memory=memory)
            else:
                user.use(memory=memory)
            return Replay(user, project, tool_events=not options.no_tool_events).run()


def count(project, replayed):
    given, counted = [], set()
    for one in (one for one in replayed.injections if one.event in _JUDGED_EVENTS):
        session = project.turns[one.turn].session
        for memory_id, turns in one.memories.items():
            if (session, memory_id) not in counted:
                counted.add((session, memory_id))
                given.append(Given(one.turn, frozenset(turns)))
    counts = count_recall(project.turns, given) + count_rules(project.turns, replayed.rules)
    counts["characters"] = sum(len(one.text) for one in replayed.injections)
    starts = [len(one.text) for one in replayed.injections if one.event == "SessionStart"]
    return counts, starts + [0] * (counts["sessions"] - len(starts))


def print_row(name, counts, starts):
    cells = [
        name,
        counts["given"],
        f"{percent(counts, 'useful', 'given'):.0f}%",
        f"{percent(counts, 'noise', 'given'):.0f}%",
        f"{percent(counts, 'needs met', 'needs'):.0f}% of {counts['needs']}",
        f"{counts['characters'] / counts['sessions']:,.0f}",
        f"{statistics.median(starts):,.0f}",
        f"{counts['overturned alone']} of {counts['overturned']}",
        f"{counts['rules kept']} of {counts['rules stated']}",
        f"{counts['rules right']} of {counts['rules made']}",
    ]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the evaluation data")
    parser.add_argument("--projects", nargs="+", help="else those that came with labels")
    parser.add_argument("--weights", type=Path, help="keep each project's weights in this folder")
    parser.add_argument("--save", type=Path, help="write every injection here, as JSON Lines")
    parser.add_argument("--no-tool-events", action="store_true", help="quicker, and counts less")
    parser.add_argument("--everything", action="store_true", help="with every feature on")
    options = parser.parse_args()
    projects = load_projects(options.data, options.projects)
    print("|", " | ".join(_COLUMNS), "|\n|---|" + "--:|" * (len(_COLUMNS) - 1))
    total, all_starts, rows = Counter(), [], []
    for project in (one for one in projects if options.projects or one.is_shared):
        replayed = replay(project, options)
        counts, starts = count(project, replayed)
        print_row(project.name, counts, starts)
        total, all_starts = total + counts, all_starts + starts
        rows += [{"project": project.name} | asdict(one) for one in replayed.injections]
        if options.save:
            options.save.write_text("".join(json.dumps(row) + "\n" for row in rows))
    print_row("All", total, all_starts)


if __name__ == "__main__":
    main()
