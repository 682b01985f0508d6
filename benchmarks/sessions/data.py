"""The real sessions and their labels. Those in `labels/` are for projects that come with none."""

import json
import lzma
from dataclasses import dataclass, field
from pathlib import Path

OUR_LABELS = Path(__file__).parent / "labels"


@dataclass(frozen=True)
class Turn:
    index: int
    session: str
    prompt: str  # empty where Claude Code opened the turn itself, with an accepted plan
    records: list[dict]
    chore: bool = False
    useful: list[int] = field(default_factory=list)
    topic: list[int] = field(default_factory=list)
    overturns: list[int] = field(default_factory=list)
    rule: str = ""
    quote: tuple[int, int] | None = None  # where in the prompt the rule is stated, if known
    continues: bool | None = None  # its session's piece of work; None if that is not labelled


@dataclass(frozen=True, eq=False)
class Project:
    name: str
    turns: list[Turn]
    is_shared: bool  # it came with its labels


def load_projects(data: Path, names: list[str] | None = None) -> list[Project]:
    """Those that have labels."""
    projects = []
    for folder in sorted((data / "sessions").iterdir()):
        shared, ours = folder / "labels.jsonl", OUR_LABELS / f"{folder.name}.jsonl"
        labels = shared if shared.exists() else ours
        if labels.exists() and (not names or folder.name in names):
            projects.append(Project(folder.name, _turns(folder, labels), shared.exists()))
    if unknown := set(names or ()) - {project.name for project in projects}:
        raise SystemExit(f"no labelled sessions in {data} for {', '.join(sorted(unknown))}")
    return projects


def _turns(folder: Path, labels: Path) -> list[Turn]:
    with lzma.open(folder / "turns.jsonl.xz") as turns, labels.open("rb") as rows:
        pairs = zip(map(json.loads, turns), map(json.loads, rows), strict=True)
        return [Turn(**turn | row) for turn, row in pairs]
