"""OpenCode's sessions, written out here. `test_real_agents.py` runs OpenCode itself."""

import json
import sqlite3
from contextlib import closing

import pytest

from claude_hooks.daemon.hosts import known
from claude_hooks.daemon.hosts.folding import TranscriptReader
from claude_hooks.daemon.turns.transcript_files import Transcript

TABLES = """
CREATE TABLE session (id, parent_id, directory, permission, time_created);
CREATE TABLE message (id, session_id, time_created, time_updated, data);
CREATE TABLE part (id, message_id, data);"""


def session(folder, created, prompts):
    """`prompts` are by their time."""
    with closing(sqlite3.connect(folder / "opencode.db", isolation_level=None)) as database:
        database.executescript(TABLES)
        database.execute("INSERT INTO session VALUES ('s', NULL, '/shop', NULL, ?)", [created])
        for time, text in prompts.items():
            row = f"m{time}", time, time, json.dumps({"role": "user"})
            database.execute("INSERT INTO message VALUES (?, 's', ?, ?, ?)", row)
            part = json.dumps({"type": "text", "text": text})
            database.execute("INSERT INTO part VALUES ('p', ?, ?)", [row[0], part])
    return str(folder / "opencode.db" / "s")


def test_a_forks_copies_are_no_turns_but_their_secrets_are_learned(tmp_path):
    path, overheard = session(tmp_path, 2000, {1000: "TOKEN=wren-otter", 2000: "Go on"}), []
    reader = TranscriptReader(overhear=lambda text, _: overheard.append(text))
    found = reader.segments(known.named("opencode").transcripts.entries(path))
    assert [segment.utterances[0].text for segment, _ in found] == ["Go on"]
    assert "TOKEN=wren-otter" in overheard


@pytest.mark.parametrize(("code", "still_failing"), [(0, []), (None, ["pytest"])])
def test_a_check_that_was_interrupted_has_not_passed(tmp_path, code, still_failing):
    path = session(tmp_path, 1000, {1000: "Mend the tests"})
    with closing(sqlite3.connect(tmp_path / "opencode.db", isolation_level=None)) as database:
        message = json.dumps({"role": "assistant"})
        database.execute("INSERT INTO message VALUES ('a', 's', 2000, 2000, ?)", [message])
        for name, metadata in (("p1", {"exit": 1}), ("p2", {"exit": code})):
            state = {"status": "completed", "input": {"command": "pytest"}, "metadata": metadata}
            part = json.dumps({"type": "tool", "tool": "bash", "state": state})
            database.execute("INSERT INTO part VALUES (?, 'a', ?)", [name, part])
    (reading,) = Transcript(path).readings()
    assert list(reading.segment.failing) == still_failing


@pytest.mark.parametrize("status", ["completed", "running"])
def test_what_a_command_without_an_end_looked_into_is_known(tmp_path, status):
    path = session(tmp_path, 1000, {1000: "Find the plan"})
    searched = {"command": "grep -r plan .; tail -f private/log"}
    unended = {"status": status, "input": searched, "metadata": {"exit": None}}
    unended["output"] = "private/plan.md:The plan"
    later = {"status": "completed", "input": {"command": "ls"}}
    with closing(sqlite3.connect(tmp_path / "opencode.db", isolation_level=None)) as database:
        message = json.dumps({"role": "assistant"})
        database.execute("INSERT INTO message VALUES ('a', 's', 2000, 2000, ?)", [message])
        for name, state in (("p1", unended), ("p2", later)):
            part = json.dumps({"type": "tool", "tool": "bash", "state": state})
            database.execute("INSERT INTO part VALUES (?, 'a', ?)", [name, part])
    ((_, reach),) = TranscriptReader().segments(known.named("opencode").transcripts.entries(path))
    assert ("Bash", searched["command"], "/shop") in reach.commands
    assert (("private/plan.md", "/shop") in reach.paths) == (status == "completed")
