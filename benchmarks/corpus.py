"""Large stores for timing: seeded, perturbed copies of a few thousand real texts and vectors."""

import hashlib
import json
import random
import time
from collections import defaultdict

import numpy as np

from benchmarks.scaffolding import SETS, exported, import_rows, read_rows
from benchmarks.sessions.data import load_projects
from claude_hooks.providers.embedding import builtin
from tests.support.isolation import COMPONENTS

SEEDS = 3000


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


def copies(seeds, start, stop):
    noise = np.random.default_rng(start)
    for number in range(start, stop):
        seed = seeds[number % len(seeds)]
        matrix = np.array([seed["embedding"], *seed.get("more_embeddings", ())])
        first, *more = (matrix + noise.normal(0, 0.02, matrix.shape)).round(4).tolist()
        yield {
            "text": f"{seed['text']}\nref{number}",
            "time": int(time.time()) - 30 * number,
            "session": f"session-{number // 20}",
            "embedder": seed["embedder"],
            "embedding": first,
            "more_embeddings": more,
        }
