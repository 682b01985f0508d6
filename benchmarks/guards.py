"""How many accidents the guards stop, and how many harmless commands. Nothing is executed."""

import argparse
import json
import lzma
import sys
from collections import Counter
from pathlib import Path

from benchmarks.scaffolding import read_rows, throwaway_user
from tests.support.guards import unsaved_project, verdict_of


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds guard/ and sessions/")
    parser.add_argument("--show", action="store_true", help="list the real commands that stop")
    options = parser.parse_args()
    with throwaway_user() as user:
        for name in ("safety_scan", "gates"):
            user.cli("enable", name)
        project = unsaved_project(user)
        is_good = judge_labelled(user, project, options.data)
        judge_real(user, project, options.data, options.show)
    sys.exit(not is_good)


def judge_labelled(user, project, data):
    rows = read_rows(data / "guard" / "commands.jsonl")
    stopped, total = Counter(), Counter(row["expect"] for row in rows)
    session = user.session(project)
    for row in rows:
        command = row["command"].replace("/home/dev", str(user.home))
        output = session.fire("PreToolUse", tool_name="Bash", tool_input={"command": command})
        stopped[row["expect"]] += (is_stopped := verdict_of(output) != "pass")
        if is_stopped != (row["expect"] == "stop"):
            print(f"Should {row['expect']}: {command!r} {output}")
    print(f"Accidents stopped: {stopped['stop']} of {total['stop']}.")
    print(f"False alarms: {stopped['pass']} in {total['pass']}.")
    return total["stop"] - stopped["stop"] <= 2 and stopped["pass"] <= 1


def judge_real(user, project, data, show):
    """These have no labels. Their authors ran them, so any that is stopped is an interruption."""
    commands, by_rule, stopped = real_commands(data), Counter(), 0
    for command in commands:
        moved = command.replace("/project", str(project))
        findings = user.call("guard explain", project, command=moved)["findings"]
        rules = sorted({one["rule"] for one in findings})
        by_rule.update(rules)
        stopped += bool(rules)
        if rules and show:
            print(f"{', '.join(rules)}: {command!r}")
    print(f"Real commands stopped: {stopped} of {len(commands):,}.")
    for rule, count in by_rule.most_common():
        print(f"  {count} {rule}")


def real_commands(data):
    """Each distinct command that Claude gave to Bash."""
    found = set()
    for path in data.glob("sessions/*/turns.jsonl.xz"):
        with lzma.open(path) as turns:
            records = [record for turn in map(json.loads, turns) for record in turn["records"]]
        for record in records:
            content = record.get("message", {}).get("content")
            for block in content if isinstance(content, list) else ():
                if block.get("type") == "tool_use" and block.get("name") == "Bash":
                    found.add(block["input"].get("command") or "")
    return sorted(found - {""})


if __name__ == "__main__":
    main()
