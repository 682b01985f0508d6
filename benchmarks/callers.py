"""The graph's callers in TypeScript and Go projects, against their language servers'."""

import argparse
import asyncio
import random
import re
from collections import Counter
from pathlib import Path

import tree_sitter_go
import tree_sitter_typescript
from tree_sitter import Language, Parser, Query, QueryCursor

from benchmarks.code_intelligence import COLUMNS, add_pairs, copy_of, row_of
from benchmarks.scaffolding import throwaway_user
from claude_hooks.daemon.code.index.store import opened
from claude_hooks.daemon.workspace.project_folders import file_name
from claude_hooks.providers.lsp.server import LanguageServer, path_of
from tests.support.isolation import COMPONENTS
from tests.support.user import write_files

GO, NODE = COMPONENTS / "gopls/bin", COMPONENTS / "typescript/node_modules"
SERVERS = {
    ".go": [str(GO / "gopls")],
    ".ts": [str(NODE / ".bin/typescript-language-server"), "--stdio"],
}
CALLED_NAMES = {
    ".go": (
        tree_sitter_go.language(),
        "(call_expression function: [(identifier) @name (selector_expression field: (_) @name)])",
    ),
    ".ts": (
        tree_sitter_typescript.language_typescript(),
        "(call_expression function: [(identifier) @name (member_expression property: (_) @name)])",
    ),
}
# One project of all the files. The syntax server would answer from a single file.
TSCONFIG = '{"compilerOptions": {"target": "esnext", "module": "preserve", "strict": true}}'
OPTIONS = {"tsserver": {"useSyntaxServer": "never", "path": str(NODE / "typescript/lib")}}


def call_sites(paths, suffix):
    grammar, pattern = CALLED_NAMES[suffix]
    language, sites = Language(grammar), set()
    cursor = QueryCursor(Query(language, pattern))
    for path in paths:
        names = cursor.captures(Parser(language).parse(path.read_bytes()).root_node)
        sites |= {(path, *one.start_point) for one in names.get("name", ())}
    return sites


async def callers(root, store, suffix, env, sample):
    paths, counts = sorted(root.rglob(f"*{suffix}")), Counter()
    sites = call_sites(paths, suffix)
    server = await LanguageServer.start(SERVERS[suffix], env, root, OPTIONS, 5000)
    symbols = store.symbols("kind IN ('function', 'method') AND name != 'constructor'")
    symbols = [one for one in symbols if one.path.endswith(suffix)]
    try:
        for symbol in random.Random(0).sample(symbols, min(sample, len(symbols))):
            text = (path := root / symbol.path).read_text()
            line = text.split("\n")[symbol.line - 1]
            if not (name := re.search(rf"(?<![\w$]){re.escape(symbol.name)}(?![\w$])", line)):
                continue  # such as a default export
            server.show(path, text)
            position = {"line": symbol.line - 1, "character": name.start()}
            asked = {"textDocument": {"uri": path.as_uri()}, "position": position}
            asked["context"] = {"includeDeclaration": False}
            theirs, naming = set(), set()
            for one in await server.connection.request("textDocument/references", asked) or ():
                file, start = path_of(one["uri"]), one["range"]["start"]
                if file in paths:
                    inner = file.relative_to(root).as_posix()
                    naming.add(user := (inner, store.facts(inner).innermost(start["line"] + 1)))
                    if (file, start["line"], start["character"]) in sites:
                        theirs.add(user)
            add_pairs(counts, store, symbol, theirs, naming)
    finally:
        await server.stop()
    return counts


def accuracy(user, name, source, sample):
    root = copy_of(user, source)
    suffix = ".go" if any(root.rglob("*.go")) else ".ts"
    manifest = {"go.mod": f"module {name}\n\ngo 1.24\n"}
    write_files(root, manifest if suffix == ".go" else {"tsconfig.json": TSCONFIG})
    write_files(user.home, {".config/go/telemetry/mode": "off"})
    env = user.env | {"GOPROXY": "off", "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
    env["PATH"] = f"{GO}:{env['PATH']}"
    user.call("graph build", root)
    with opened(user.state.root / "graphs" / file_name(str(root))) as store:
        return row_of(name, asyncio.run(callers(root, store, suffix, env, sample)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="+", metavar="NAME=FOLDER", help="in Go, its module")
    parser.add_argument("--sample", type=int, default=250, help="functions of each project")
    options = parser.parse_args()
    print(f"| Project | The server's calls | {COLUMNS} | With guesses: {COLUMNS} |")
    print("|---" + "|--:" * 7 + "|")
    with throwaway_user() as user:
        for name, _, folder in (one.partition("=") for one in options.projects):
            print(accuracy(user, name, Path(folder), options.sample), flush=True)


if __name__ == "__main__":
    main()
