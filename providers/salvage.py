"""Copying what can still be read of a damaged SQLite database."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import apsw

_UNREADABLE = (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, UnicodeError)


def copy_readable(damaged: Path, target: apsw.Connection) -> None:
    """Nothing at all, unless the schema and the list of its migrations are whole."""
    with suppress(*_UNREADABLE), closing(apsw.Connection(str(damaged))) as source:
        source.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        query = "SELECT type, name, sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite%'"
        schema: list[Any] = source.execute(f"{query} ORDER BY rowid").fetchall()
        source.execute("SELECT * FROM migrations NOT INDEXED").fetchall()
        with target:
            for kind, name, sql in schema:
                target.execute(sql)
                if kind == "table":
                    _copy_rows(source, target, name)


def _copy_rows(source: apsw.Connection, target: apsw.Connection, table: str) -> None:
    """From each end, up to the damage. Other tables may refer to a row by its rowid."""
    columns = [f'"{row[1]}"' for row in source.execute(f'PRAGMA table_info("{table}")')]
    has_rowid = not source.execute(f'PRAGMA table_list("{table}")').fetchall()[0][4]
    names = ["rowid", *columns] if has_rowid else columns
    listed, marks = ", ".join(names), ", ".join("?" * len(names))
    insert = f'INSERT OR IGNORE INTO "{table}" ({listed}) VALUES ({marks})'
    for order in ("", "ORDER BY rowid DESC") if has_rowid else ("",):
        with suppress(*_UNREADABLE):
            for row in source.execute(f'SELECT {listed} FROM "{table}" NOT INDEXED {order}'):
                with suppress(apsw.ConstraintError, apsw.MismatchError):
                    target.execute(insert, row)
            return
