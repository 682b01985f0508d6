"""Code intelligence: indexing and its memory, diagnostics, and callers against pyright's."""

import argparse
import ast
import asyncio
import importlib.util
import itertools
import json
import os
import random
import shutil
import statistics
import sys
import sysconfig
import threading
import time
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks import generated_tree
from benchmarks.scaffolding import throwaway_user
from benchmarks.speed import EVERYDAY
from benchmarks.timing import TOOL_BUDGET, Bench
from claude_hooks.client import control
from claude_hooks.daemon.code.index.store import opened
from claude_hooks.daemon.code.index.symbols import users_of
from claude_hooks.daemon.core.processes import worker_main
from claude_hooks.daemon.workspace.project_folders import file_name
from claude_hooks.providers.lsp.server import LanguageServer, path_of
from tests.support.servers import PYRIGHT, slow_server
from tests.support.session import context_of
from tests.support.user import commit_all, eventually, write_files

COLUMNS = "Precision | Strict | Recall"
MODULE = "".join(f"def step{n}(a: int) -> int:\n    return a + {n}\n\n\n" for n in range(50))


def copy_of(user, source, inside=""):
    folder = user.repository()
    skip = shutil.ignore_patterns("site-packages", "__pycache__", "*.so", "*.a")
    shutil.copytree(source, folder / inside, ignore=skip, dirs_exist_ok=True)
    commit_all(folder)
    return folder


def seconds_of(work, *arguments, **options):
    began = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - began


def parse_all(sources):
    for source in sources:
        with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            ast.parse(source)


def indexing(bench, library):
    user, paths = bench.user, sorted(library.rglob("*.py"))
    parsing = seconds_of(parse_all, [path.read_bytes() for path in paths])
    full = seconds_of(user.call, "graph build", library)
    updates = []
    for path in random.Random(0).sample(paths, 40):
        path.write_bytes(path.read_bytes() + b"\n\ndef newly_added(): return len('')\n")
        updates.append(seconds_of(user.call, "graph build", library))
    share = 100 * statistics.median(updates) / full
    return [
        f"| Indexing {len(paths):,} files | {full:.1f} s | {full / parsing:.2f} times `ast.parse`"
        f" | {bench.verdict(full / parsing, 4)} |",
        f"| Updating one file | {1000 * statistics.median(updates):.0f} ms | {share:.2f}% of that;"
        f" at worst {100 * max(updates) / full:.2f}% | {bench.verdict(share, 2)} |",
    ]


def worker_peak(user, files):
    """A new worker builds the graph of a generated tree, and then its summary for a session."""
    generated_tree.write(root := user.repository(), files)
    control.restart(user.state)
    user.call("graph build", root)
    user.session(root).start()
    eventually((user.state.root / "graphs" / file_name(str(root)) / "summary.json").exists, 120)
    (worker,) = [
        one
        for one in psutil.Process(user.pid).children(recursive=True)
        if worker_main.__name__ in one.cmdline() and not one.children()
    ]
    status = Path(f"/proc/{worker.pid}/status").read_text()
    megabytes = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    seconds, figures = sum(worker.cpu_times()[:2]), user.call("graph info", root)
    shutil.rmtree(root)
    counts = f"{files:,} | {figures['nodes']:,} | {figures['edges']:,}"
    return f"| {counts} | {seconds:.1f} | {megabytes:.0f} |"


def guards_while_indexing(bench, library):
    user = bench.user
    payloads = itertools.cycle(
        bench.reader.payload("PreToolUse", tool_name="Bash", tool_input={"command": one})
        for one in EVERYDAY
    )
    bench.row("A guard, idle", TOOL_BUDGET, "PreToolUse", payloads.__next__)
    shutil.rmtree(user.state.root / "graphs")
    (building := threading.Thread(target=user.call, args=("graph build", library))).start()
    bench.row("A guard, while indexing", TOOL_BUDGET, "PreToolUse", payloads.__next__)
    assert building.is_alive(), "the build ended first"
    building.join()


def diagnostics(bench, name, feature, mark, servers=()):
    """Each edit brings one new error into a file of 200 lines."""
    user = bench.user
    user.use(ruff={"enabled": False})
    user.cli("enable", feature)
    session, numbers = user.session(bench.project), itertools.count()
    user.env["PATH"] = f"{PYRIGHT.parent}{os.pathsep}{os.environ['PATH']}"
    write_files(bench.project, {"steps.py": MODULE, "ruff.toml": "lint.select = ['E', 'F']"})
    if feature == "lsp":
        write_files(bench.project, {"cclsp.json": json.dumps({"servers": servers})})
        user.call("trust", bench.project)
        user.call("lsp diagnostics", bench.project, file="steps.py")

    def prepare():
        word = "".join(chr(97 + int(digit)) for digit in str(next(numbers)))
        return session.edit_payload("steps.py", f"{MODULE}step1(wrong_{word})\n")

    for _ in range(20):  # a JavaScript server takes as long to reach its pace
        user.hook("PostToolUse", prepare())
    outputs = bench.row(f"A diagnostic from {name}", 2.0, "PostToolUse", prepare)
    assert all(mark in context_of(one) for one in outputs), "a diagnostic was missing"


def call_sites(root):
    """Each call's file, line and column, at the name that is called."""
    sites = set()
    for path in root.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            called = [node.func] if isinstance(node, ast.Call) else []
            for one in called + getattr(node, "decorator_list", []):
                length = len(getattr(one, "attr", "") or getattr(one, "id", ""))
                sites.add((path, one.end_lineno, one.end_col_offset - length))
    return sites


async def callers(root, store, sample):
    """Counts pairs of a caller and a callee, by who finds them."""
    sites, counts = call_sites(root), Counter()
    options = {"settings": {"python": {"pythonPath": sys.executable}}}
    # Otherwise it sees no references in code for other systems.
    (root / "pyrightconfig.json").write_text('{"pythonPlatform": "All"}')
    server = await LanguageServer.start([str(PYRIGHT), "--stdio"], os.environ, root, options, 5000)
    for path in root.rglob("*.py"):
        server.show(path, path.read_text())
    symbols = [one for one in store.symbols("kind != 'module'") if not one.name.startswith("__")]
    for symbol in random.Random(0).sample(symbols, min(sample, len(symbols))):
        path = root / symbol.path
        line = path.read_text().split("\n")[symbol.line - 1]
        position = {"line": symbol.line - 1, "character": line.index(f" {symbol.name}") + 1}
        asked = {"textDocument": {"uri": path.as_uri()}, "position": position}
        asked["context"] = {"includeDeclaration": False}
        theirs, naming = set(), set()
        for one in await server.connection.request("textDocument/references", asked) or ():
            file, start = path_of(one["uri"]), one["range"]["start"]
            if not file.is_relative_to(root) or file.suffix != ".py":
                continue
            name = file.relative_to(root).as_posix()
            naming.add(user := (name, store.facts(name).innermost(start["line"] + 1)))
            if (file, start["line"] + 1, start["character"]) in sites:
                theirs.add(user)
        add_pairs(counts, store, symbol, theirs, naming)
    await server.stop()
    return counts


def add_pairs(counts, store, symbol, theirs, naming):
    """`theirs` call it and `naming` refer to it, by the server's account."""
    links = [one for one in users_of(store, symbol) if one.kind == "calls"]
    counts["theirs"] += len(theirs)
    for kind, ours in (("sure", [one for one in links if not one.guess]), ("all", links)):
        found = {(one.other.path, one.other.qualname) for one in ours}
        counts[kind] += len(found)
        counts[f"{kind} right"] += len(found & theirs)
        counts[f"{kind} named"] += len(found & naming)


def accuracy(user, package, sample):
    root = copy_of(user, Path(importlib.util.find_spec(package).origin).parent, package)
    user.call("graph build", root)
    with opened(user.state.root / "graphs" / file_name(str(root))) as store:
        return row_of(package, asyncio.run(callers(root, store, sample)))


def row_of(package, counts):
    figures = [
        f"{100 * counts[f'{kind} {part}'] / counts[whole]:.1f}"
        for kind in ("sure", "all")
        for part, whole in (("named", kind), ("right", kind), ("right", "theirs"))
    ]
    return f"| {package} | {counts['theirs']:,} | {' | '.join(figures)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packages", nargs="*", default=["rich", "aiohttp", "_pytest"])
    parser.add_argument("--sample", type=int, default=250, help="symbols of each package")
    parser.add_argument("--trees", type=int, nargs="*", default=[4000, 40_000], help="in files")
    parser.add_argument("--no-speed", action="store_true")
    options, missed = parser.parse_args(), False
    with throwaway_user() as user:
        if not options.no_speed:
            library, bench = copy_of(user, sysconfig.get_path("stdlib")), Bench(user, 60)
            lines = indexing(bench, library)
            guards_while_indexing(bench, library)
            diagnostics(bench, "ruff", "ruff", "F821")
            diagnostics(bench, "pyright", "lsp", "is not defined")
            instant = [{"extensions": ["py"], "command": slow_server(0)}]
            diagnostics(bench, "a server that answers at once", "lsp", "wrong", instant)
            print("\n| Work | Time | Ratio | Budget |", "|---|--:|---|--:|", *lines, sep="\n")
            missed = bench.missed
        print("\n| Files | Symbols | Edges | CPU seconds | Peak MB |", "|--:" * 5 + "|", sep="\n")
        for files in options.trees:
            print(worker_peak(user, files), flush=True)
        print(f"\n| Package | pyright's calls | {COLUMNS} | With guesses: {COLUMNS} |")
        print("|---" + "|--:" * 7 + "|")
        for package in options.packages:
            print(accuracy(user, package, options.sample), flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
