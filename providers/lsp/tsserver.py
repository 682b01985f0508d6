"""Asking typescript-language-server outright, since it pushes a file's diagnostics in parts."""

from claude_hooks.providers.errors import RefusedError
from claude_hooks.providers.lsp.connection import LspConnection
from claude_hooks.providers.lsp.framing import Json

COMMAND = "typescript.tsserverRequest"

_SEVERITIES = {"error": 1, "warning": 2}


async def diagnostics(connection: LspConnection, uri: str) -> list[Json]:
    found = []
    for request in ("syntacticDiagnosticsSync", "semanticDiagnosticsSync"):
        asked = {"command": COMMAND, "arguments": [request, {"file": uri}]}
        answer = await connection.request("workspace/executeCommand", asked)
        try:
            found += [
                {
                    "range": {"start": {"line": at["line"] - 1, "character": at["offset"] - 1}},
                    "severity": _SEVERITIES.get(one["category"], 4),
                    "message": one["text"],
                    "code": one.get("code"),
                }
                for one in answer["body"]
                for at in [one["start"]]
            ]
        except (LookupError, TypeError):
            raise RefusedError(f"tsserver gave no diagnostics for {uri}") from None
    return found
