import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import apsw
import pytest

from claude_hooks.daemon.memory.store import backups


def export(user):
    user.settle()
    lines = user.cli("memory", "export", "--all", "--vectors").stdout.splitlines()
    return sorted(map(json.loads, lines), key=lambda row: row["id"])


def fill(user):
    project = user.repository()
    (project / "secrets.py").write_text("x = 1\n")
    user.session(project).turn("Fix the slow orders page", "Fixed it. " * 200, edits=["secrets.py"])
    user.remember(project, "Always use yarn")
    user.cli("memory", "pin", user.remember(project, "Use pnpm instead of yarn", tag=["js"]))
    user.cli("memory", "edit", user.remember(project, "A tpyo", global_=True), "A typo")
    entity = {"name": "Billing", "entityType": "service", "observations": ["written in Go"]}
    user.call("knowledge create", project, entities=[entity])
    session = user.session(project)
    assert session.prompt("the orders page is slow")
    session.stop("Not since last week.")
    return project


@pytest.mark.parametrize("way", ["import", "restore", "restore --replace"])
@pytest.mark.slow
def test_every_field_survives_the_way_to_a_new_store(full_user, way):
    fill(full_user)
    before = export(full_user)
    file = full_user.home / "kept"
    if way == "import":
        file.write_text("\n".join(map(json.dumps, before)))
    else:
        full_user.cli("memory", "backup", file)
        assert file.stat().st_mode & 0o077 == 0
    full_user.ctl("stop")
    for path in full_user.state.root.glob("*.db*"):
        path.unlink()
    full_user.ctl("start")
    assert len(full_user.texts()) == 2  # the turns, from their transcripts
    full_user.cli("memory", *way.split(), file)
    assert export(full_user) == before
    assert full_user.json("memory", "search", "fix orders", "--all")[0]["files"] == ["secrets.py"]


def test_restore_keeps_newer_memories_unless_told_to_replace(user):
    project = user.folder()
    user.remember(project, "before")
    file = user.json("memory", "backup")["file"]
    user.remember(project, "after")
    assert user.json("memory", "restore")["known"] == 1
    assert user.texts(project) == ["after", "before"]
    undo = user.json("memory", "restore", file, "--replace")["before"]
    assert user.texts(project) == ["before"]
    user.cli("memory", "restore", undo)
    assert user.texts(project) == ["after", "before"]


def test_a_bad_backup_is_refused_and_changes_nothing(user):
    user.remember(user.home, "a note")
    assert "there is no backup" in user.cli("memory", "restore", code=1).stderr
    file = user.home / "backup.db"
    user.cli("memory", "backup", file)
    assert "exists" in user.cli("memory", "backup", file, code=1).stderr
    good = file.read_bytes()
    for bad in (
        b"",
        b'{"text": "a"}\n' * 99,
        good[: len(good) // 2],
        good[:8192] + b"x" * (len(good) - 8192),
    ):
        file.write_bytes(bad)
        assert "was not restored" in user.cli("memory", "restore", file, "--replace", code=1).stderr
        assert file.read_bytes() == bad
    assert user.texts() == ["a note"]


@pytest.mark.slow
@pytest.mark.parametrize("start", [0, 8192], ids=["header", "pages"])
def test_a_damaged_database_is_set_aside_and_the_advice_restores_all(user, start):
    project, database = user.folder(), user.state.root / "memory.db"
    user.remember(project, "a note")
    user.cli("memory", "backup")
    user.session(project).turn("Why is the orders page slow?", "A missing index.")
    texts = user.texts(project)
    user.ctl("stop")
    good = database.read_bytes()
    database.write_bytes(damaged := good[:start] + b"x" * (len(good) - start))
    user.ctl("start")
    assert "memory restore" in user.session(project).start()["systemMessage"]
    assert "memory restore" in user.cli("doctor", code=1).stdout
    user.session(project).turn("Who owns the billing service?", "Finance.")
    user.cli("memory", "restore")
    user.cli("import", "transcripts")
    assert sorted(user.texts(project)[1:]) == sorted(texts)
    assert "memory-database" not in user.problems()
    (kept,) = user.state.root.glob("memory.db.set-aside-*[0-9]")
    assert kept.read_bytes() == damaged


def test_the_daily_backup_is_made_once_and_rotated(user):
    def run_the_job():
        with apsw.Connection(str(user.state.database)) as connection:
            connection.execute("UPDATE jobs SET attempts = 1 WHERE kind = ?", (backups.BACKUP_JOB,))
        user.call("jobs retry")
        user.settle()
        return sorted(path.name for path in folder.iterdir())

    user.configure("[memory]\nbackups_kept = 3")
    user.settle()
    folder = user.folder(".claude/claude-hooks/backups")
    old = [f"memory-2020010{day}-120000000.db" for day in range(1, 5)]
    for name in old:
        (folder / name).touch()
    assert run_the_job() == old  # an empty store must not push them out
    user.remember(user.home, "a note")
    *kept, new = run_the_job()
    assert kept == old[2:]
    user.remember(user.home, "another note")
    assert run_the_job() == [*kept, new]
    assert user.json("memory", "restore")["known"] == 1


@pytest.mark.slow
def test_a_backup_made_during_an_import_is_sound(user):
    user.settle()
    with ThreadPoolExecutor() as pool:
        importing = pool.submit(user.load, user.home, *({"text": f"note {n}"} for n in range(9000)))
        made = [user.call("memory backup")]
        while not importing.done():
            made.append(user.call("memory backup"))
    assert importing.result()["imported"] == 9000
    for backup in made[:: len(made) // 3 + 1]:
        assert user.call("memory restore", file=backup["file"])["known"] == backup["count"]


def test_an_emptied_database_is_noticed_and_leftover_copies_are_swept(user):
    user.remember(user.home, "a note")
    user.cli("memory", "backup")
    user.ctl("stop")
    (user.state.root / "memory.db").write_bytes(b"")
    leftovers = [
        user.folder(".claude/claude-hooks/.restoring-x") / "memory.db",
        user.state.root / "backups" / ".memory-1-1.db.partial",
    ]
    for path in leftovers:
        path.write_bytes(b"a copy")
    user.ctl("start")
    assert "memory restore" in user.cli("memory", "list").stderr
    assert [path.exists() for path in leftovers] == [False, False]
    assert "last good backup" in user.cli("memory", "backup", code=1).stderr
    user.cli("memory", "restore")
    assert (user.texts(), "memory-database" in user.problems()) == (["a note"], False)


def test_one_bad_page_costs_only_the_memories_on_it(user):
    user.load(user.home, *({"text": f"note {n:03} " + "filler " * 40} for n in range(150)))
    user.ctl("stop")
    database = user.state.root / "memory.db"
    data = bytearray(database.read_bytes())
    page = data.index(b"note 075 filler") // 4096 * 4096
    data[page : page + 4096] = bytes(4096)
    database.write_bytes(data)
    user.ctl("start")
    assert "--salvage" in user.cli("doctor", code=1).stdout
    assert 130 < user.json("memory", "restore", "--salvage")["restored"] < 150
    assert "memory-database" not in user.problems()


@pytest.mark.slow
def test_a_truncated_backup_is_found_and_the_one_before_is_named(user):
    user.remember(user.home, "a note")
    older, newer = (Path(user.json("memory", "backup")["file"]) for _ in range(2))
    newer.write_bytes(newer.read_bytes()[:9000])
    assert f"{newer} cannot be used" in user.cli("doctor", code=1).stdout
    assert f"try {older}" in user.cli("memory", "restore", code=1).stderr
    assert "memory restore" in user.cli("memory", "import", older, code=1).stderr
