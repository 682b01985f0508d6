"""Recall quality, through `memory import`, `memory search` and the prompt hook as registered.

Each figure is a mean over queries. It is compared with the same queries under a baseline, or
under an earlier run, with a 95% paired bootstrap interval for the difference.
"""

import argparse
import json
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.baseline import Baseline
from benchmarks.scaffolding import SETS, exported, import_rows, read_rows, throwaway_user
from tests.support.everything import turn_everything_on
from tests.support.servers import LLAMA_SERVER
from tests.support.session import context_of, ids_in

RESAMPLES = 10_000


def flat(text):
    return " ".join(text.split())


class Scores:
    """For each measure, a value for each query."""

    def __init__(self):
        self.values = defaultdict(list)

    def add(self, query, answers, ranked, injected):
        """`answers`, `ranked` and `injected` name memories in the same way."""
        if not answers:
            self.values["silent, no answer"].append(not injected)
            if query["category"].startswith("offtopic"):
                self.values["silent, off-topic only"].append(not injected)
            return
        ranks = [rank for rank, one in enumerate(ranked[:10], 1) if one in answers]
        self.values["hit@5"].append(any(rank <= 5 for rank in ranks))
        self.values["recall@10"].append(len(ranks) / len(answers))
        self.values["MRR@10"].append(1 / ranks[0] if ranks else 0)
        self.values["hit@5 as injected"].append(not answers.isdisjoint(injected))

    def add_without_answer(self, injected):
        self.values["silent, answer removed"].append(not injected)


def measure_product(user, memories, queries, scores):
    folder = user.folder()
    rows = (
        {
            "text": m["text"],
            "time": m["time"],
            "session": m.get("session"),
            "metadata": {"id": m["id"]},
        }
        for m in memories
    )
    import_rows(user, folder, rows)
    stored = {row["id"]: row for row in exported(user, folder)}
    texts = {memory["id"]: flat(memory["text"]) for memory in memories}
    id_of = {texts[row["metadata"]["id"]]: row["id"] for row in stored.values()}  # twins share one

    def injected(query):
        output = user.session(folder).fire("UserPromptSubmit", prompt=query["text"])
        return ids_in(context_of(output))

    by_answers = defaultdict(list)
    for query in queries:
        answers = frozenset(id_of[texts[one]] for one in query["relevant"])
        by_answers[answers].append(query)
    found = {q["id"]: user.call("memory search", folder, query=q["text"], k=10) for q in queries}
    given = {query["id"]: injected(query) for query in queries}
    for answers, group in by_answers.items():
        for query in group:
            scores.add(
                query, answers, [one["id"] for one in found[query["id"]]], given[query["id"]]
            )
        if answers:
            user.call("memory forget", ids=list(answers))
            for query in group:
                scores.add_without_answer(injected(query))
            import_rows(user, folder, (stored[one] for one in answers), including_forgotten=True)


def measure_baseline(memories, queries, scores):
    texts = {memory["id"]: flat(memory["text"]) for memory in memories}
    baseline, by_answers = Baseline(list(dict.fromkeys(texts.values()))), defaultdict(list)
    for query in queries:
        by_answers[frozenset(texts[one] for one in query["relevant"])].append(query)
    for answers, group in by_answers.items():
        for query in group:
            ranked = baseline.ask(query["text"])
            scores.add(query, answers, [t for t, _ in ranked], [t for t, ok in ranked[:5] if ok])
            if answers:
                others = [passes for text, passes in ranked if text not in answers]
                scores.add_without_answer(any(others[:5]))


def scopes(data, name):
    memories, queries = (
        read_rows(data / "recall" / name / f"{part}.jsonl") for part in ("memories", "queries")
    )
    for scope in dict.fromkeys(memory["scope"] for memory in memories):
        yield [[row for row in rows if row["scope"] == scope] for rows in (memories, queries)]


def report(name, ours, theirs):
    for measure in sorted(ours, key=str.lower):
        new, old = (100 * np.array(scores[measure], float) for scores in (ours, theirs))
        resampled = np.random.default_rng(0).choice(new - old, (RESAMPLES, len(new))).mean(axis=1)
        low, high = np.percentile(resampled, [2.5, 97.5])
        change = f"{new.mean() - old.mean():+.1f} ({low:+.1f} to {high:+.1f})"
        figures = f"{len(new)} | {old.mean():.1f} | {new.mean():.1f} | {change}"
        print(f"| {name} | {measure} | {figures} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the evaluation data")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--save", type=Path, help="write each query's scores here")
    parser.add_argument("--against", type=Path, help="compare with saved scores, not the baseline")
    parser.add_argument("--caution", type=float, default=0, help="the setting memory.caution")
    parser.add_argument("--gguf", type=Path, help="embed with this model, on llama-server")
    parser.add_argument("--everything", action="store_true", help="turn every feature on")
    options, results = parser.parse_args(), {}
    print("| Set | Measure | Queries | Baseline | Ours | Difference (95% interval) |")
    print("|---|---|--:|--:|--:|--:|")
    for name in options.sets:
        ours, theirs = Scores(), Scores()
        with throwaway_user() as user:
            memory = {"capture": False, "backups_kept": 0, "caution": options.caution}
            engine = (
                {"binary": str(LLAMA_SERVER), "embedding_model": str(options.gguf.absolute())}
                if options.gguf
                else {}
            )
            embedding = {"primary": "llamafile" if engine else "builtin"}
            use = partial(turn_everything_on, user) if options.everything else user.use
            use(memory=memory, embedding=embedding, llamafile=engine)
            for memories, queries in scopes(options.data, name):
                measure_product(user, memories, queries, ours)
                if not options.against:
                    measure_baseline(memories, queries, theirs)
        results[name] = ours.values
        saved = options.against and json.loads(options.against.read_text())[name]
        report(name, ours.values, saved or theirs.values)
    if options.save:
        options.save.write_text(json.dumps(results))


if __name__ == "__main__":
    main()
