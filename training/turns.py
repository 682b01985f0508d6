"""The labelled sessions as the turn log holds them, by the product's own reader."""

import functools
import io
import json
from collections import defaultdict

from benchmarks.sessions.replay import lines_of, prompt_id_of
from claude_hooks.daemon.hosts.claude.lines import entries_in
from claude_hooks.daemon.hosts.folding import TranscriptReader
from claude_hooks.daemon.turns import machine
from claude_hooks.daemon.turns.text.cleaning import clean_segment

FOLDER = "/project"


@functools.cache
def records_of(project):
    """By each labelled turn's index. One that only reports on an earlier turn's work has none."""
    transcripts, index_of = defaultdict(io.BytesIO), {}
    for turn in project.turns:
        index_of[prompt_id_of(turn)] = turn.index
        for line in lines_of(turn, FOLDER):
            transcripts[turn.session].write(json.dumps(line).encode() + b"\n")
    records = {}
    for session, file in transcripts.items():
        file.seek(0)
        segments = [
            clean_segment(segment) for segment, _ in TranscriptReader().segments(entries_in(file))
        ]
        for key, record in machine.advance(session, {}, segments)[0].items():
            record.folder, record.project, record.open = FOLDER, project.name, False
            if key in index_of and not record.machine:
                records[index_of[key]] = record
    return dict(sorted(records.items()))
