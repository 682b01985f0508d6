"""The programs of mann1x/claude-hooks, as other names for our commands and our MCP server."""

import sys

from claude_hooks.client import mcp
from claude_hooks.client.cli import main
from claude_hooks.client.mcp import McpServer
from claude_hooks.client.terminal import run_program

_PGVECTOR = McpServer(
    "claude-hook-pgvector-mcp", "claude-hooks-pgvector", "pgvector", "PGVECTOR_MCP_HTTP", 32775
)
_SQLITE_VEC = McpServer(
    "sqlite-vec-mcp", "claude-hooks-sqlite-vec", "sqlite-vec", "SQLITE_VEC_MCP_HTTP", 32777
)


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
    _serve(_PGVECTOR)


def sqlite_vec_mcp() -> None:
    _serve(_SQLITE_VEC)


def _as(*words: str) -> None:
    sys.argv[1:1] = words
    main()


def _serve(server: McpServer) -> None:
    run_program(server.program, lambda: mcp.run(sys.argv[1:], server))
