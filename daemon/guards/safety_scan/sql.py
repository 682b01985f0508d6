"""Statements that destroy data, as given to a database's client."""

import os
import re

from claude_hooks.daemon.workspace.shell.model import ShellCommand
from claude_hooks.daemon.workspace.shell.paths import resolved
from claude_hooks.providers.lazy_regex import lazy_regex

CLIENTS = (
    "sql|psql|pgcli|mysql|mariadb|mycli|sqlite3|duckdb|sqlcmd|invoke-sqlcmd|sqlplus|cockroach|usql"
    "|clickhouse|clickhouse-client|cqlsh|snowsql|trino|bq|turso|wrangler|mongo|mongosh"
    "|heroku|manage|rails|redis-cli|valkey-cli"
)

_NOT_CODE = lazy_regex(r"'(?:[^']++|'')*+'|--\s[^\n]*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/)?")
_OPTION = lazy_regex(r"--[\w-]+=|-[ceQq](?=\w+\s)")
_DESTROYING = lazy_regex(
    r"drop (?!temp)\w+ |truncate \S|alter table \S+ drop (?!constraint|index|key|foreign)"
    r"|delete \w+$|flush(?:all|db)\b|(?:with \w+ as )?(?:delete from|update \S+(?: \w+){0,2} set) "
    r"(?:(?!.*\b(?:where|limit)\b)|.* where (?:1 ?= ?1|true|1)$)"
)
_BRACKETS = lazy_regex(r"\([^()]*+\)")
_MONGO = lazy_regex(
    r"\.(?:dropDatabase|drop)\(|\.(?:deleteMany|updateMany|remove)\(\s*+(?:\{\s*+\})?\s*+[,)]"
)


def destroys(command: ShellCommand) -> bool:
    texts = [*command.arguments, command.stdin.text or ""]
    if command.program.startswith("mongo"):
        return any(map(_MONGO.search, texts))
    return not is_scratch(command) and any(map(_has_destroying_statement, texts))


def is_scratch(command: ShellCommand) -> bool:
    in_a_file = command.program in ("sqlite3", "duckdb")
    name = next(iter(command.operands()), ":memory:")
    path = resolved(name, command.context.cwd) or ""
    is_temporary = name.startswith("/tmp/") or os.path.dirname(path) == "/tmp"
    return in_a_file and (name == ":memory:" or is_temporary)


def _has_destroying_statement(text: str) -> bool:
    text = text[option.end() :] if (option := _OPTION.match(text)) else text
    text = re.sub(r"(?m)^\s*+[\\.].*+|^go$", ";", _NOT_CODE.sub(" ", text).lower())
    for _ in range(3):  # a subquery's WHERE bounds nothing
        text = _BRACKETS.sub(" ", text)
    statements = list(filter(None, (" ".join(one.split()) for one in text.split(";"))))
    undone = statements[-1:] == ["rollback"] and "commit" not in statements
    return not undone and any(map(_DESTROYING.match, statements))
