"""A large store that is shared through PostgreSQL: a prompt, a first sync and many writers."""

import argparse
import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks import corpus, shared_corpus
from benchmarks.scaffolding import throwaway_user
from benchmarks.shared_corpus import ask, join
from benchmarks.speed import Hooks, Texts
from benchmarks.timing import PROJECT_KEY
from claude_hooks.client import control
from claude_hooks.providers.database import connect
from claude_hooks.providers.memory.changes import ChangeOutbox
from tests.support.servers import Postgres
from tests.support.user import eventually

MACHINES, WRITES_EACH = 10, 20


def head_of(dsn):
    return int(ask(dsn, "SELECT head FROM $S.store")[0])


def in_outbox(user, work):
    with closing(connect(user.state.root / "memory.db")) as connection:
        return work(ChangeOutbox(connection, "pgvector"))


def taken_by(user):
    return in_outbox(user, lambda outbox: outbox.progress().taken)


def skip_first_sync(user, dsn):
    """The machine is put in step without a copy of its own, which would take a first sync."""
    control.stop(user.state)
    identity, epoch, head = ask(dsn, "TABLE $S.store")[0].split("|")
    in_outbox(user, lambda outbox: outbox.save(identity=identity, epoch=epoch, taken=int(head)))
    join(user, dsn)
    user.ctl("start")
    user.settle()


def first_sync(hooks, dsn, seconds):
    """Returns a line about it."""
    user, total = hooks.user, head_of(dsn)
    join(user, dsn)
    began, marks = time.monotonic(), [(0, 0)]
    user.session(hooks.project).start()
    while marks[-1][0] < seconds and marks[-1][1] < total:
        time.sleep(seconds / 12)
        marks.append((time.monotonic() - began, taken_by(user)))
    (before, taken_before), (elapsed, taken) = marks[-min(4, len(marks))], marks[-1]
    rate = (taken - taken_before) / (elapsed - before)

    def prepare():
        session = user.session(hooks.project)
        return session.payload("UserPromptSubmit", prompt=next(hooks.texts.searched))

    hooks.row("Prompt that is searched, during a first sync", None, "UserPromptSubmit", prepare)
    return (
        f"A first sync took {taken:,} of {total:,} memories in {elapsed:.0f} s, and {rate:.0f} a"
        f" second toward the end. At that rate all take {total / rate / 60:.0f} minutes."
    )


def prompts(hooks, dsn):
    skip_first_sync(hooks.user, dsn)
    hooks.fresh_daemon()
    hooks.prompts("Prompt that is searched, in PostgreSQL", None, hooks.texts.searched)
    traces = hooks.user.call("why", hooks.project, n=hooks.rounds)
    heard = [any("pgvector" in one["backends"] for one in trace["candidates"]) for trace in traces]
    return f"PostgreSQL answered {sum(heard)} of {len(heard)} prompts in time."


def writers(dsn, seeds, count):
    """Each machine stores memories one by one, as fast as it can. They come with their vectors."""
    first = head_of(dsn) + 1

    def write(number, user):
        start, waits, path = first + number * WRITES_EACH, [], user.home / "row.jsonl"
        for row in list(corpus.copies(seeds, start, start + WRITES_EACH)):
            path.write_text(json.dumps(row))
            began = time.perf_counter()
            # It returns once PostgreSQL has it, or after three seconds.
            user.call("memory import", file=str(path), global_=True)
            waits.append(time.perf_counter() - began)
        return waits

    with ExitStack() as stack:
        users = [stack.enter_context(throwaway_user()) for _ in range(count)]
        for user in users:
            user.memories()
            skip_first_sync(user, dsn)
        began = time.perf_counter()
        with ThreadPoolExecutor(count) as threads:
            waits = [wait for own in threads.map(write, range(count), users) for wait in own]
        last = first - 1 + len(waits)
        eventually(lambda: all(taken_by(user) == last for user in users), 300)
        seconds = time.perf_counter() - began
        assert head_of(dsn) == last and all(len(u.memories(n=0)) == len(waits) for u in users)
    slow = statistics.quantiles(waits, n=20)[-1]
    return (
        f"{count} writing: {len(waits)} memories reached every machine in {seconds:.1f} s. Each"
        f" took {statistics.median(waits):.2f} s, and {slow:.2f} s at the 95th percentile."
    )


def measure(dsn, texts, options):
    with throwaway_user() as user:
        seeds = corpus.embedded(user, texts.stored)
        if ask(dsn, "SELECT to_regclass('$S.store') ISNULL") == ["t"]:
            project = user.repository("shop", f"https://{PROJECT_KEY}")
            shared_corpus.fill(user, project, dsn, seeds, options.size)
    (megabytes,) = ask(dsn, "SELECT pg_database_size(current_database()) / 1000000")
    lines = [f"{head_of(dsn):,} memories take {int(megabytes):,} MB."]
    with throwaway_user() as user:
        hooks = Hooks(user, options.rounds, texts)
        user.memories()
        lines.append(prompts(hooks, dsn))
    with throwaway_user() as user:
        lines.append(first_sync(Hooks(user, options.rounds, texts), dsn, options.sync_seconds))
    print("", *lines, sep="\n")
    for count in (1, MACHINES):
        print(writers(dsn, seeds, count))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the evaluation data")
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--sync-seconds", type=float, default=120, help="to watch a first sync")
    parser.add_argument("--dsn", help="a scratch database, which is filled once and can be reused")
    options = parser.parse_args()
    with ExitStack() as stack:
        dsn = options.dsn or stack.enter_context(Postgres(*shared_corpus.SETTINGS)).dsn()
        measure(dsn, Texts(options.data), options)


if __name__ == "__main__":
    main()
