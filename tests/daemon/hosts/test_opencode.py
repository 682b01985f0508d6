"""OpenCode's sessions, written out here. `test_real_agents.py` runs OpenCode itself."""

import json
import sqlite3
from contextlib import closing

from claude_hooks.daemon.hosts import known
from claude_hooks.daemon.hosts.folding import TranscriptReader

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
