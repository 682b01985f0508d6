"""A gate, the text of gates.json, and the starter set."""

import json
from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.hosts.decoding import storable
from claude_hooks.daemon.workspace.patterns import Pattern, compiled

Document = dict[str, Any]


class Gate(msgspec.Struct, kw_only=True):
    """A stored format. Other fields in the file are kept and ignored."""

    name: str = ""
    tool: str = "*"
    pattern: str = ""
    level: Literal["block", "warn"] = "warn"
    message: str = ""
    enabled: bool = True
    match: Literal["input", "command", "written", "path"] = "input"
    unless: str = ""
    project: str = ""  # it applies only in this folder


class Armed(msgspec.Struct, frozen=True):
    gate: Gate
    tool: Pattern | None
    pattern: Pattern
    unless: Pattern | None
    tools_judged: dict[str, bool] = {}

    async def is_for(self, tool_name: str) -> bool:
        """Raises TimeoutError."""
        if self.tool and tool_name not in self.tools_judged:
            self.tools_judged[tool_name] = await self.tool.find([tool_name]) is not None
        return self.tools_judged.get(tool_name, True)


_GIT = r"^git(?: -[cC] \S+| --\S+)*"
_SHELLS = "^(Bash|PowerShell)$"
STARTER: Document = {
    "version": 1,
    "description": "Rules for tool calls. `claude-hooks gates list` shows which are in force.",
    "gates": [
        {
            "name": "no-force-push",
            "tool": _SHELLS,
            "match": "command",
            "pattern": _GIT + r" push(?: .*)? (?:-[a-z]*f[a-z]*|--force|--mirror|\+\S+)(?: |$)",
            "unless": r" (?:--dry-run|-n|--help)(?: |$)",
            "level": "block",
            "message": "Do not force-push. Push new commits, or ask the user to do it.",
        },
        {
            "name": "no-deleting-root-or-home",
            "tool": _SHELLS,
            "match": "command",
            "pattern": r"^(?:rm|remove-item)(?: .*)? (?:-[a-z]*r[a-z]*|--recursive)(?: .*)?"
            r" (?:/|~/?|[a-z]:/)\*?(?: |$)"
            r"|^(?:rm|remove-item)(?: .*)? (?:/|~/?|[a-z]:/)\*?(?: .*)? (?:-[a-z]*r|--recursive)",
            "level": "block",
            "message": "Do not delete the root or the home folder.",
        },
        {
            "name": "no-credentials-in-files",
            "tool": "^(Write|Edit|MultiEdit|NotebookEdit|Bash|PowerShell)$",
            "match": "written",
            "pattern": r"(?-i:\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}\b|sk-(?:ant|proj)-[\w-]{20,}"
            r"|sk-[A-Za-z0-9]{20,}|[sr]k_live_\w{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}"
            r"|glpat-[\w-]{20,}|xox[abpr]-[\w-]{20,}|AIza[\w-]{35})"
            r"|-----BEGIN [A-Z ]*PRIVATE KEY-----(?:$|\\n[\w+/]{8})"
            r"|^\w*(?:KEY|SECRET|TOKEN|PASSWORD)=[\w+/]{8,}\d[\w+/]{11,}$)"
            r"""|(?:api_?key|secret(?:_\w+)?|token|password)["']? ?[:=] ?["']"""
            r"[a-z0-9+/]{8,}\d[a-z0-9+/]{11,}",
            "unless": "your|xxxx|placeholder",
            "level": "block",
            "message": "Do not write credentials into files. Read them from the environment.",
        },
        {
            "name": "hard-reset",
            "tool": _SHELLS,
            "match": "command",
            "pattern": _GIT + r" reset(?: .*)? --hard(?: |$)",
            "level": "warn",
            "message": "A hard reset discards uncommitted changes; `git stash` would keep them.",
        },
    ],
}


def parse(text: str, where: object) -> Document:
    try:
        document = json.loads(storable(text))
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise UserError(f"{where}, line {error.lineno}: not valid JSON ({cause})") from None
    except (ValueError, RecursionError):
        raise UserError(f"{where} is not valid JSON") from None
    if not isinstance(document, dict) or not isinstance(document.get("gates"), list):
        raise UserError(f'{where} has no list under "gates"')
    return document


def name_of(entry: Any, number: int) -> str:
    name = entry.get("name") if isinstance(entry, dict) else None
    return storable(str(name or f"gate-{number}"))


def arm(document: Document) -> Iterator[tuple[Gate, Armed | str]]:
    """Each gate, ready for use or with what is wrong with it."""
    for number, entry in enumerate(document["gates"], 1):
        gate = Gate(name=name_of(entry, number))
        try:
            gate = _gate(entry, gate.name)
            tool = None if gate.tool in ("", "*") else compiled(gate.tool, False)
            unless = compiled(gate.unless) if gate.unless else None
            yield gate, Armed(gate, tool, compiled(gate.pattern), unless)
        except (ValueError, msgspec.ValidationError) as error:
            yield gate, str(error)


def _gate(entry: Any, name: str) -> Gate:
    if not isinstance(entry, dict):
        raise ValueError("it is not an object")
    fields = {
        key: storable(v) if isinstance(v, str) else v for key, v in entry.items() if v is not None
    }
    unknown = fields.keys() - {*Gate.__struct_fields__, "description", "id"}
    if unknown and "pattern" not in fields:  # it would match every call
        raise ValueError(f'it has "{min(unknown)}" but no "pattern"')
    fields |= {"match": str(fields["match"]).strip().lower()} if "match" in fields else {}
    level = str(fields.get("level", "warn")).strip().lower()
    return msgspec.convert(fields | {"name": name, "level": level}, Gate, strict=False)
