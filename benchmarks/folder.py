"""Sharing through a folder: a first sync, one change, one forget, and being idle."""

import argparse
import random
import statistics
import time
from contextlib import closing

import psutil

from benchmarks.scaffolding import import_rows, throwaway_user
from tests.support.carriers import files_in
from tests.support.user import User

CHANGES, IDLE_SECONDS = 10, 10


def timed(work):
    began = time.monotonic()
    work()
    return time.monotonic() - began


def notes(count):
    dice, words = random.Random(0), [f"word{number}" for number in range(5000)]
    return ({"text": f"Note {n}: {' '.join(dice.choices(words, k=80))}"} for n in range(count))


def measure(here, there, count):
    folder, project = here.folder("Sync"), here.folder("project")
    import_rows(here, project, notes(count))
    sending = timed(lambda: here.cli("setup", "--folder", folder))
    size = sum(map(len, (before := files_in(folder)).values()))
    print(f"Sending {count:,} memories: {sending:.1f} s, {size / 1e6:.1f} MB, {len(before)} files")
    print(f"Taking them: {timed(lambda: there.cli('setup', '--folder', folder)):.1f} s")
    taken = there.call("memory list", all=True)

    def change(number):
        added = here.call("memory add", project, text=f"One more note, number {number}")
        there.call("memory show", id=added["id"])

    seconds = statistics.median(timed(lambda n=n: change(n)) for n in range(CHANGES))
    grown = (sum(map(len, files_in(folder).values())) - size) / CHANGES
    print(f"One change, until the other machine has it: {seconds * 1000:.0f} ms, {grown:.0f} bytes")
    seconds = timed(lambda: there.call("memory forget", ids=[taken[0]["id"]]))
    assert not any(taken[0]["text"].encode() in data for data in files_in(folder).values())
    print(f"One forget, until it has left the folder: {seconds * 1000:.0f} ms")
    here.memories(), there.memories()
    daemon = psutil.Process(there.pid)
    print(f"Idle: {daemon.cpu_percent(IDLE_SECONDS):.1f}% of a core")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=20_000)
    count = parser.parse_args().memories
    # Without a model: vectors do not travel, and making them would take most of the time.
    with (
        throwaway_user() as unused,
        closing(User(unused.home / "here").wire()) as here,
        closing(User(unused.home / "there").wire()) as there,
    ):
        measure(here, there, count)


if __name__ == "__main__":
    main()
