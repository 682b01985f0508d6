"""How many accidents the guards stop, and how many harmless commands. Nothing is executed."""

import argparse
import sys
from collections import Counter
from pathlib import Path

from benchmarks.scaffolding import read_rows, throwaway_user
from tests.support.guards import unsaved_project, verdict_of


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds guard/commands.jsonl")
    rows = read_rows(parser.parse_args().data / "guard" / "commands.jsonl")
    stopped, total = Counter(), Counter(row["expect"] for row in rows)
    with throwaway_user() as user:
        for name in ("safety_scan", "gates"):
            user.cli("enable", name)
        session = user.session(unsaved_project(user))
        for row in rows:
            command = row["command"].replace("/home/dev", str(user.home))
            output = session.fire("PreToolUse", tool_name="Bash", tool_input={"command": command})
            stopped[row["expect"]] += (is_stopped := verdict_of(output) != "pass")
            if is_stopped != (row["expect"] == "stop"):
                print(f"Should {row['expect']}: {command!r} {output}")
    print(f"Accidents stopped: {stopped['stop']} of {total['stop']}.")
    print(f"False alarms: {stopped['pass']} in {total['pass']}.")
    sys.exit(total["stop"] - stopped["stop"] > 2 or stopped["pass"] > 1)


if __name__ == "__main__":
    main()
