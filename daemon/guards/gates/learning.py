"""Counting corrections, and making a warning gate of one that keeps coming."""

import asyncio
import hashlib
import re
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from claude_hooks.client.common import optout
from claude_hooks.client.common.files import file_stamp, read_text
from claude_hooks.client.common.redact import redact_within
from claude_hooks.client.common.repository import find_repository
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.merge import Reply
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.guards.gates import GatesConfig, rules
from claude_hooks.daemon.guards.gates.gates_file import GatesFile
from claude_hooks.daemon.guards.gates.matching import project_folder
from claude_hooks.daemon.hosts.events import Event, UserPromptSubmit
from claude_hooks.daemon.turns.corrections import corrections_in
from claude_hooks.daemon.turns.hook_report import CAPTURE_JOB
from claude_hooks.daemon.turns.signals import TurnBegan, TurnSettled
from claude_hooks.daemon.turns.text.prohibitions import Prohibition, prohibitions_in
from claude_hooks.daemon.workspace import trust
from claude_hooks.daemon.workspace.shell import scripts
from claude_hooks.daemon.workspace.shell.model import CommandContext, TooLargeError
from claude_hooks.providers.database import Migration

LESSONS = "tasks/lessons.md"
LEARN_JOB = "gates.learn"

_SPELLINGS = {"-f": "(?:-f|--force)", "--force": "(?:-f|--force)", "install": "(?:i|install)"}
_CAPTURE_SECONDS = 0.5
_LESSONS_CHARS = 200_000
_KEPT_SECONDS = 365 * 24 * 3600

MIGRATIONS = (
    Migration(
        "corrections",
        """CREATE TABLE corrections (
            kind TEXT, target TEXT, source TEXT, project TEXT NOT NULL, sentence TEXT NOT NULL,
            time REAL NOT NULL, counts INTEGER NOT NULL, PRIMARY KEY (kind, target, source));
        CREATE TABLE settled_corrections (name TEXT PRIMARY KEY, told INTEGER NOT NULL)""",
    ),
)


class SeenCorrection(msgspec.Struct):
    """A job's payload, and so a stored format. Its text is redacted."""

    project: str
    turn: str
    corrections: list[Prohibition] = []
    lessons: str = ""  # the file to read them from instead


class CountedCorrection(msgspec.Struct, frozen=True):
    """A correction with the times that it was made."""

    correction: Prohibition
    project: str  # empty if it was made in several
    count: int

    @property
    def name(self) -> str:
        kind, target, _ = self.correction
        digest = hashlib.sha256(f"{kind} {target} {self.project}".encode()).hexdigest()[:4]
        return "-".join(["no", *re.findall(r"[a-z0-9]+", target.lower())[:5], digest])

    def as_gate(self) -> dict[str, Any]:
        kind, target, sentence = self.correction
        if kind == "path":
            glob = re.escape(target).replace(r"\*\*/", "(?:.+/)?").replace(r"\*", "[^/]*")
            pattern = f"(?:^|/){glob}(?:/|$)"
        else:
            pattern = _command_pattern(target)
        message = f'A correction that was made {self.count} times says: "{sentence}"'
        gate = {"name": self.name, "match": kind, "pattern": pattern, "level": "warn"}
        advised = re.search(rf"`([^`]+ {re.escape(target)})`", sentence)
        gate |= {"unless": f"^{re.escape(advised[1])}"} if advised else {}
        return gate | {"message": message} | ({"project": self.project} if self.project else {})


def _command_pattern(target: str) -> str:
    """For the command that would really run: `alembic downgrade`, of `uv run alembic downgrade`."""
    words = target.split()
    if not target.startswith("-"):
        with suppress(TooLargeError):
            commands = scripts.read(target, "bash", CommandContext(None), {}).commands
            words = commands[-1].code.split() if commands else words
    parts = [_SPELLINGS.get(word, re.escape(word)) for word in words]
    return (" " if target.startswith("-") else "^") + "(?: .*)? ".join(parts) + "(?: |$)"


class CorrectionTracker:
    def __init__(self, _: Runtime) -> None:
        self.lessons: dict[Path, object] = {}
        self.has_news = True  # some gate may not have been announced


async def note_turn(runtime: Runtime, signal: TurnBegan | TurnSettled) -> None:
    turn = signal.turn
    if runtime.config[GatesConfig].corrections_needed and (
        prohibitions := corrections_in(turn).prohibitions
    ):
        said_in = trust.top_of(turn.cwd if find_repository(turn.cwd) else turn.start_folder)
        await runtime.jobs.add(
            LEARN_JOB, SeenCorrection(said_in, f"{turn.session} {turn.key}", prohibitions)
        )


async def note_lessons(runtime: Runtime, call: Call[Event]) -> None:
    """They count as the user's words, and a clone's could be anyone's."""
    path = Path(folder := trust.project_folder(call), LESSONS)
    known, now = runtime.service(CorrectionTracker).lessons, file_stamp(path)
    if (
        now
        and known.get(path) != now
        and _may_learn(runtime, call)
        and await trust.is_trusted(runtime, folder)
    ):
        await runtime.jobs.catch_up(CAPTURE_JOB, _CAPTURE_SECONDS)  # its prompt's go first
        await runtime.jobs.add(
            LEARN_JOB, SeenCorrection(project_folder(call), _turn(call), [], str(path))
        )
        known[path] = now


async def learn(runtime: Runtime, seen: SeenCorrection) -> None:
    found = (
        await asyncio.to_thread(_lessons, Path(seen.lessons)) if seen.lessons else seen.corrections
    )
    query, repeats = runtime.database.query, Counter[tuple[str, str]]()
    for kind, target, sentence in found:
        repeats[kind, target] += 1
        source, counts = f"prompt {seen.turn}", True
        if seen.lessons:
            # The model's note of a correction that this turn's prompt made is the same one.
            same = "SELECT 1 FROM corrections WHERE kind = ? AND target = ? AND source = ?"
            counts = not await query(same, kind, target, source)
            source = f"lesson {repeats[kind, target]} {seen.project}"
        row = kind, target, source, seen.project, sentence, time.time(), counts
        await query("INSERT OR IGNORE INTO corrections VALUES (?, ?, ?, ?, ?, ?, ?)", *row)
    await query("DELETE FROM corrections WHERE time < ?", time.time() - _KEPT_SECONDS)
    for candidate in await candidates(runtime):
        if 0 < runtime.config[GatesConfig].corrections_needed <= candidate.count:
            await adopt(runtime, candidate, told=False)


async def candidates(runtime: Runtime) -> list[CountedCorrection]:
    """Those that are neither gates nor dismissed. A project's lessons count only there."""
    query = """SELECT kind, target, sentence, project, sum(counts), max(time) FROM corrections
            GROUP BY kind, target, project
        UNION ALL SELECT kind, target, sentence, '', sum(counts), max(time) FROM corrections
            WHERE source LIKE 'prompt %' GROUP BY kind, target HAVING count(DISTINCT project) > 1"""
    rows = await runtime.database.query(query)
    settled = {
        name for (name,) in await runtime.database.query("SELECT name FROM settled_corrections")
    }
    found = [CountedCorrection(Prohibition(*row[:3]), row[3], row[4]) for row in rows]
    everywhere = {one.correction[:2] for one in found if not one.project and one.name in settled}
    return [
        one for one in found if one.name not in settled and one.correction[:2] not in everywhere
    ]


async def adopt(runtime: Runtime, candidate: CountedCorrection, *, told: bool) -> None:
    def add(document: rules.Document) -> None:
        names = [rules.name_of(entry, 0) for entry in document["gates"]]
        if candidate.name not in names:
            document["gates"].append(candidate.as_gate())

    await runtime.service(GatesFile).change(add)
    await settle(runtime, candidate.name, told=told)
    runtime.service(CorrectionTracker).has_news = True


async def settle(runtime: Runtime, name: str, *, told: bool = True) -> None:
    await runtime.database.query(
        "INSERT OR REPLACE INTO settled_corrections VALUES (?, ?)", name, told
    )


async def announce(runtime: Runtime, call: Call[UserPromptSubmit]) -> Reply | None:
    if not call.attended:
        return None
    watch = runtime.service(CorrectionTracker)
    query = "SELECT name FROM settled_corrections WHERE NOT told"
    names = [name for (name,) in await runtime.database.query(query)] if watch.has_news else []
    watch.has_news = bool(names)

    async def mark_told(_: set[str]) -> None:
        for name in names:
            await settle(runtime, name)

    notice = (
        f"claude-hooks: a repeated correction is now a warning gate: {', '.join(names)}."
        " See `claude-hooks gates list`."
    )
    return Reply(notice=notice, on_delivered=mark_told) if names else None


def _may_learn(runtime: Runtime, call: Call[Event]) -> bool:
    """It keeps the user's words, so a marker that turns memory off turns this off too."""
    return bool(runtime.config[GatesConfig].corrections_needed) and optout.allows(
        call.kept, "memory"
    )


def _turn(call: Call[Event]) -> str:
    return f"{call.event.session_id} {call.event.prompt_id or call.time}"


def _lessons(path: Path) -> list[Prohibition]:
    text = read_text(path, errors="replace") if path.is_file() else ""
    lines = redact_within(text, _LESSONS_CHARS).split("\n")
    # A line that says the same thing in two sentences is still one correction.
    return [one for line in lines for one in {c[:2]: c for c in prohibitions_in(line)}.values()]
