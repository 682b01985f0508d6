"""Large stores for timing: seeded, perturbed copies of a few thousand real texts and vectors."""

import hashlib
import json
import random
import time
from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime

import numpy as np

from benchmarks import plain
from benchmarks.scaffolding import SETS, exported, import_rows, read_rows
from benchmarks.sessions.data import load_projects
from claude_hooks.providers.database import connect, migrate
from claude_hooks.providers.embedding import builtin
from claude_hooks.providers.memory import vectors
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.schema import MIGRATIONS
from claude_hooks.providers.memory.sqlite import extension_path
from claude_hooks.providers.memory.writer import Writer
from tests.support.isolation import COMPONENTS

SEEDS = 3000

_WRITTEN_AT_ONCE = 20_000


def real_texts(data):
    """Issue reports."""
    rows = (read_rows(data / "recall" / name / "memories.jsonl") for name in SETS[:2])
    texts = list(dict.fromkeys(row["text"] for each in rows for row in each))
    random.Random(0).shuffle(texts)
    return texts


def real_sessions(data):
    """Each one's prompts as they were typed, in a seeded order of sessions."""
    prompts = defaultdict(list)
    for project in load_projects(data):
        for turn in project.turns:
            if turn.prompt:
                prompts[turn.session].append(turn.prompt)
    sessions = list(prompts.values())
    random.Random(0).shuffle(sessions)
    return sessions


def embedded(user, texts):
    """The texts as exported with their real vectors. Cached, since embedding takes minutes."""
    digest = hashlib.sha256(json.dumps([builtin.NAME, texts]).encode()).hexdigest()[:16]
    cache = COMPONENTS / "cache" / f"seeds-{digest}.json"
    if not cache.exists():
        folder = user.folder()
        import_rows(user, folder, ({"text": text} for text in texts))
        rows = exported(user, folder)
        user.call("memory forget", ids=[row["id"] for row in rows])
        cache.parent.mkdir(parents=True, exist_ok=True)
        cache.write_text(json.dumps(rows))
    return json.loads(cache.read_text())


def _perturbed(seeds, start, stop):
    """Each copy's fields, and its vectors."""
    noise = np.random.default_rng(start)
    matrices = [np.array([one["embedding"], *one.get("more_embeddings", ())]) for one in seeds]
    for number in range(start, stop):
        seed, matrix = seeds[number % len(seeds)], matrices[number % len(seeds)]
        fields = {
            "text": f"{seed['text']}\nref{number}",
            "time": int(time.time()) - 30 * number,
            "session": f"session-{number // 20}",
        }
        yield fields, matrix + noise.normal(0, 0.02, matrix.shape)


def copies(seeds, start, stop):
    """As rows to import."""
    for fields, matrix in _perturbed(seeds, start, stop):
        first, *more = matrix.round(4).tolist()
        yield fields | {"embedder": builtin.NAME, "embedding": first, "more_embeddings": more}


def write_stores(ours, theirs, project, seeds, size):
    """Ours and the plain alternative's, of the same rows. An import would take twice as long."""
    with closing(connect(ours, [extension_path()])) as own, closing(plain.connect(theirs)) as other:
        migrate(own, "memory", MIGRATIONS)
        vectors.start_space(own, builtin.NAME, builtin.DIMENSIONS)
        own.pragma("cache_size", -1_000_000)
        for start in range(0, size, _WRITTEN_AT_ONCE):
            writer, rows = Writer(own), []
            with own:
                for fields, matrix in _perturbed(seeds, start, min(start + _WRITTEN_AT_ONCE, size)):
                    unit = (matrix / np.linalg.norm(matrix, axis=1, keepdims=True)).astype("f4")
                    fields["time"] = datetime.fromtimestamp(fields["time"], UTC)
                    writer.put(Memory(project=project, **fields), unit, update=False)
                    rows.append(fields | {"embedding": unit[0], "more_embeddings": unit[1:]})
                writer.indexer.flush()
            plain.insert(other, rows)
        with own:
            Writer(own).indexer.compact()  # as an import ends
