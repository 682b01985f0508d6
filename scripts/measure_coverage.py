#!/usr/bin/env python3
"""Branch coverage of all tests, across the processes that they start. Run it with .venv's Python.

The daemon inherits little of its starter's environment, so for the length of the run every Python
of .venv measures itself. Shims run without `site`, and so count as not covered.
"""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
LEAST_BRANCHES_PERCENT = 85
SETTINGS = """
[run]
branch = true
parallel = true
sigterm = true
data_file = {folder}/data
source = {checkout}/client, {checkout}/daemon, {checkout}/providers
disable_warnings = no-data-collected
"""


def main() -> None:
    starter = Path(sysconfig.get_path("purelib"), "measure_coverage.pth")
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "settings")
        settings.write_text(SETTINGS.format(folder=folder, checkout=CHECKOUT))
        starter.write_text(
            f"import os, coverage; os.environ['COVERAGE_PROCESS_START'] = {str(settings)!r};"
            " coverage.process_startup()\n"
        )
        try:
            tests = ["pytest", "-n", "auto", "-q", *(sys.argv[1:] or ["--full"])]
            failed = subprocess.call([sys.executable, "-m", *tests], cwd=CHECKOUT)
        finally:
            starter.unlink()
        env = os.environ | {"COVERAGE_RCFILE": str(settings)}
        for words in (["combine", "-q"], ["json", "-q"], ["report"]):
            subprocess.check_call([sys.executable, "-m", "coverage", *words], env=env, cwd=CHECKOUT)
    # coverage's own --fail-under blends statements in, which hides a low figure for branches.
    totals = json.loads((CHECKOUT / "coverage.json").read_text("utf-8"))["totals"]
    branches = totals["percent_branches_covered"]
    print(
        f"{totals['percent_statements_covered']:.1f}% of statements, {branches:.1f}% of branches"
        f" ({totals['covered_branches']:,} of {totals['num_branches']:,})"
    )
    if branches < LEAST_BRANCHES_PERCENT:
        sys.exit(f"Branch coverage is under {LEAST_BRANCHES_PERCENT}%.")
    sys.exit(failed)


if __name__ == "__main__":
    main()
