"""Each path at its usual size and at ten times that. Nothing may grow faster than its input.

The figures are the daemon's processor time, and its peak memory above what it held before. It runs
under a cap on both. It has no model, whose cost would hide the rest.
"""

import argparse
import resource
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import psutil

from benchmarks.scaffolding import import_rows
from tests.support.guards import shell
from tests.support.isolation import isolate
from tests.support.user import User, write_files

_MOST_GROWTH = 15  # ten, and room for noise
_LEAST_SECONDS = 0.05  # the clock counts hundredths, so less than this counts as this
_CAP_BYTES, _CAP_SECONDS = 4 << 30, 300
_PROSE = "The export job reads each order of batch {} twice, since the cursor is reset. "


def prose(sentences):
    return "".join(_PROSE.format(number) for number in range(sentences))


# Each takes a session and a size, prepares, and returns the work that is measured.


def tool_calls(session, count):
    session.prompt("Make the suite pass")
    for number in range(count // 2):
        command = f"pytest tests/test_{number % 50}.py -k case_{number}"
        session.tool("Bash", f"AssertionError: case {number}", failed=True, command=command)
        session.tool("Edit", file_path=str(session.cwd / f"part{number}.py"))
    session.tool("Bash", command="pytest")
    return lambda: session.stop("All pass now.")


def retried_calls(session, count):
    session.prompt("Make the suite pass")
    for number in range(count // 4):
        session.tool("Bash", "Error: no", failed=True, command=f"make check -j{number} --a{number}")
        session.tool("Edit", file_path=str(session.cwd / f"part{number}.py"))
        session.tool("Bash", "Error: no", failed=True, command=f"npm test {'-x ' * 25}{number}")
        session.tool("Read", file_path=str(session.cwd / f"part{number}.py"))
    session.tool("Bash", command="make check")
    return lambda: session.stop("All pass now.")


def long_prompt(session, sentences):
    return lambda: session.turn(prose(sentences), "It is the cursor.", edits=["export.py"])


def long_reply(session, sentences):
    return lambda: session.turn("Why is the export slow?", prose(sentences), edits=["export.py"])


def turns_of_a_session(session, count):
    def work():
        for number in range(count):
            session.turn(f"Why does job {number} of the export fail?", prose(3), edits=["a.py"])

    return work


def imported_turns(session, count):
    for number in range(count):
        session.turn(f"Why does job {number} of the export fail?", prose(3), fire=False)
    return lambda: session.user.call("import transcripts")


def imported_rows(session, count):
    rows = [{"text": f"Order {number}. {prose(3)}"} for number in range(count)]
    return lambda: import_rows(session.user, session.cwd, rows)


def forgotten_memories(session, count):
    imported_rows(session, count)()
    ids = [memory["id"] for memory in session.user.memories(session.cwd, n=count)]
    return lambda: session.user.call("memory forget", ids=ids, yes=True)


def notes(session, count):
    files = {f"notes/{n // 50}/{n}.md": f"# Order {n}\n\n{prose(3)}" for n in range(count)}
    folder = write_files(session.cwd, files) / "notes"
    return lambda: session.user.cli("notes", "add", folder, cwd=session.cwd)


def guarded(part):
    def command(session, count):
        session.user.turn_on(safety_scan={}, process_guard={})
        shell(session, "ls")
        return lambda: shell(session, part * count)

    return command


PATHS = {
    "Tool calls in a turn, half failing": (tool_calls, 2000),
    "Tool calls in a turn, the same few retried": (retried_calls, 2000),
    "Sentences in a prompt": (long_prompt, 1000),
    "Sentences in a reply": (long_reply, 1000),
    "Turns in a session": (turns_of_a_session, 30),
    "Turns in an imported transcript": (imported_turns, 50),
    "Imported rows": (imported_rows, 1000),
    "Memories forgotten at once": (forgotten_memories, 200),
    "Notes in a folder": (notes, 100),
    "Pipes in a command": (guarded("cat a | "), 1500),
    "Commands in a script": (guarded("cp a b && "), 1500),
}


def cost_of(prepare, size):
    """In seconds and megabytes."""
    with tempfile.TemporaryDirectory() as home, closing(User(home).wire()) as user:
        user.configure("[memory]\nbackups_kept = 0\n")
        session = user.session(user.repository())
        session.turn("Warm up the importer", "It is warm.", edits=["importer.py"])
        user.settle()  # or recovery could take up what is prepared, before it is measured
        work = prepare(session, size)
        user.settle(_CAP_SECONDS)
        daemon = psutil.Process(user.pid)
        daemon.rlimit(resource.RLIMIT_DATA, (_CAP_BYTES, _CAP_BYTES))
        Path(f"/proc/{daemon.pid}/clear_refs").write_text("5")  # which resets the peak
        seconds, held = sum(daemon.cpu_times()[:2]), daemon.memory_info().rss
        work()
        user.settle(_CAP_SECONDS)
        status = Path(f"/proc/{daemon.pid}/status").read_text()
        peak = 1024 * int(status.partition("VmHWM:")[2].split()[0])
        return sum(daemon.cpu_times()[:2]) - seconds, max(peak - held, 0) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="?", default="", help="only the paths whose name has them")
    words, missed = parser.parse_args().words, False
    print("| Path | Size | Seconds | At ten times | Growth | MB | At ten times |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as home:
        isolate(home)
        for name, (prepare, size) in PATHS.items():
            if words in name:
                (small, few), (large, many) = cost_of(prepare, size), cost_of(prepare, 10 * size)
                growth = max(large, _LEAST_SECONDS) / max(small, _LEAST_SECONDS)
                missed |= growth > _MOST_GROWTH
                verdict = f"{growth:.0f}{', missed' if growth > _MOST_GROWTH else ''}"
                figures = f"{small:.2f} | {large:.2f} | {verdict} | {few:.0f} | {many:.0f}"
                print(f"| {name} | {size:,} | {figures} |", flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
