"""Fits the small models from labelled sessions and model-written examples."""

import argparse
import importlib
from pathlib import Path

from benchmarks.sessions.data import load_projects
from claude_hooks.daemon.memory.classifiers.weights import SHIPPED
from training.fitting import write_head

# Each has `fit(projects, folder) -> dict[str, Head]`, and finds earlier ones' heads in `folder`.
MODULES = ["sentences", "rules", "pairs", "applies", "intents", "steps", "recall"]


def fit_all(projects, folder, modules=MODULES):
    folder.mkdir(parents=True, exist_ok=True)
    for module in modules:
        heads = importlib.import_module(f"training.{module}").fit(projects, folder)
        for name, head in heads.items():
            write_head(folder / f"{name}.json", head)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", metavar="HEAD", help=f"of {', '.join(MODULES)}")
    parser.add_argument("--data", type=Path, required=True, help="the evaluation data")
    parser.add_argument("--without", nargs="+", default=[], metavar="PROJECT")
    parser.add_argument("--out", type=Path, default=SHIPPED, metavar="FOLDER")
    options = parser.parse_args()
    projects = [one for one in load_projects(options.data) if one.name not in options.without]
    fit_all(projects, options.out, options.modules or MODULES)


if __name__ == "__main__":
    main()
