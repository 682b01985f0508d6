"""The `claude-hooks` command, and the commands that are other names for parts of it."""

import sys


def main() -> None:
    # Imported here so that `claude-hook`, which shares this package, does not pay for it.
    from claude_hooks.client.cli.commands import run
    from claude_hooks.client.cli.terminal import run_program

    run_program("claude-hooks", run)


def models() -> None:
    _as("models")


def dashboard() -> None:
    _as("dashboard")


def rollup() -> None:
    _as("usage", "rollup")


def advisor() -> None:
    _as("advisor")


def consultants() -> None:
    _as("consultants")


def grounding() -> None:
    _as("grounding")


def pgvector_mcp() -> None:
    _serve("PGVECTOR")


def sqlite_vec_mcp() -> None:
    _serve("SQLITE_VEC")


def _as(*words: str) -> None:
    sys.argv[1:1] = words
    main()


def _serve(name: str) -> None:
    from claude_hooks.client import mcp
    from claude_hooks.client.cli.terminal import run_program

    server = getattr(mcp, name)
    run_program(server.program, lambda: mcp.run(sys.argv[1:], server))
