"""A throwaway user with the real model, and the evaluation data."""

import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.everything import turn_everything_on
from tests.support.isolation import isolate, shared_model
from tests.support.user import User

SETS = ("swe-related", "bug-dups", "locomo")


@contextmanager
def throwaway_user(everything=False):
    with tempfile.TemporaryDirectory(prefix="claude-hooks-bench-") as home:
        isolate(home)
        user = User(home).wire(shared_model())
        user.configure("[memory]\nbackups_kept = 0\n")
        try:
            if everything:
                turn_everything_on(user, memory={"backups_kept": 0})
            yield user
        finally:
            user.close()


def read_rows(path):
    with Path(path).open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def import_rows(user, folder, rows, **options):
    path = user.home / "rows.jsonl"
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    report = user.call("memory import", file=str(path), project=str(folder), **options)
    assert not report["skipped"] and not report["forgotten"], report
    path.unlink()
    user.settle(3600)


def exported(user, folder):
    lines = user.cli("memory", "export", "--vectors", "--project", folder).stdout.split("\n")
    return [json.loads(line) for line in lines if line]
