"""Large stores for timing: seeded, perturbed copies of a few thousand real texts and vectors."""

import ast
import hashlib
import json
import random
import sysconfig
import time
import warnings
from pathlib import Path

import numpy as np

from benchmarks.scaffolding import SETS, exported, import_rows, read_rows
from tests.support.isolation import COMPONENTS

SEEDS = 3000


def real_texts(data):
    """Issue reports from --data, or else the standard library's docstrings."""
    if data:
        texts = [
            r["text"] for s in SETS[:2] for r in read_rows(data / "recall" / s / "memories.jsonl")
        ]
    else:
        warnings.simplefilter("ignore")
        texts = [
            text
            for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
            for node in ast.walk(ast.parse(path.read_bytes()))
            if isinstance(node, ast.FunctionDef | ast.ClassDef)
            and len(text := ast.get_docstring(node) or "") > 60
        ]
    texts = list(dict.fromkeys(texts))
    random.Random(0).shuffle(texts)
    return texts


def embedded(user, texts):
    """The texts as exported with their real vectors. Cached, since embedding takes minutes."""
    digest = hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:16]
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
