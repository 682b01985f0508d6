"""Bulk work, each as a ratio to the least that it could cost, in one run."""

import argparse
import json
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks import corpus, plain
from benchmarks.scaffolding import import_rows, throwaway_user
from claude_hooks.daemon.memory.store.vectors import PASSAGE_TOKENS
from claude_hooks.providers.embedding import builtin
from claude_hooks.providers.memory import text as parts
from tests.support.isolation import shared_model

IMPORT_BUDGET, BACKLOG_BUDGET, SIZE_BUDGET = 3, 1.3, 2


def seconds_of(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def importing(user, folder, seeds, count):
    """The bare insert is given the rows already parsed."""
    path = user.home / "rows.jsonl"
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in corpus.copies(seeds, 0, count))
    with path.open("rb") as file:
        rows = list(map(json.loads, file))
    with closing(plain.connect(user.home / "plain.db")) as connection:
        bare = seconds_of(lambda: plain.insert(connection, rows))
    ours = seconds_of(lambda: user.call("memory import", file=str(path), project=str(folder)))
    return ours, bare


def embedding(user, folder, texts):
    """The model's best is the better of one thread that asks and two."""
    model = builtin.load(shared_model())
    passages = [one for text in texts for one in (*parts.passages(text), parts.title(text)) if one]

    def with_threads(count):
        with ThreadPoolExecutor(count) as threads:
            return seconds_of(
                lambda: list(threads.map(lambda one: model.embed(one, PASSAGE_TOKENS), passages))
            )

    best = min(with_threads(1), with_threads(2))
    return seconds_of(lambda: import_rows(user, folder, ({"text": t} for t in texts))), best


def forgetting_one(user, folder):
    def newest():
        return [user.memories(folder, n=1)[0]["id"]]

    return statistics.median(
        seconds_of(partial(user.call, "memory forget", ids=newest(), yes=True)) for _ in range(9)
    )


def storing_a_turn(user, folder, texts):
    """From its prompt until all that follows from it is done."""

    def work(text):
        user.session(folder).turn(text[:100], text[100:400], edits=["orders.py"])
        user.settle()

    return statistics.median(seconds_of(lambda text=text: work(text)) for text in texts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the evaluation data")
    parser.add_argument("--rows", type=int, default=20_000)
    options, missed = parser.parse_args(), False
    texts = corpus.real_texts(options.data)

    def row(name, budget, ours, least):
        nonlocal missed
        missed |= ours / least > budget
        verdict = f"{budget}{', missed' if ours / least > budget else ''}"
        print(f"| {name} | {ours:.2f} | {least:.2f} | {ours / least:.1f} | {verdict} |", flush=True)

    print("| Work | Seconds | The least | Ratio | Budget |\n|---|--:|--:|--:|--:|")
    with throwaway_user() as user:
        seeds = corpus.embedded(user, texts[: corpus.SEEDS][:-400])
        folder, among = user.folder(), f"among {options.rows:,}, and among 400"
        row("Embedding 400 memories", BACKLOG_BUDGET, *embedding(user, folder, texts[-400:]))
        storing, forgetting = (
            storing_a_turn(user, folder, texts[-415:-400]),
            forgetting_one(user, folder),
        )
        name = f"Importing {options.rows:,} rows with vectors"
        row(name, IMPORT_BUDGET, *importing(user, folder, seeds, options.rows))
        now = storing_a_turn(user, folder, texts[-430:-415])
        row(f"Storing a turn {among}", SIZE_BUDGET, now, storing)
        row(f"Forgetting one {among}", SIZE_BUDGET, forgetting_one(user, folder), forgetting)
    sys.exit(missed)


if __name__ == "__main__":
    main()
