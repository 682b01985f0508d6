"""What the folder's files cost, and machines that write under one name or another clock."""

import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from claude_hooks.providers.backends import Change, Position, Space
from claude_hooks.providers.backends.folder import files, replica
from claude_hooks.providers.backends.folder.backend import Folder
from claude_hooks.providers.memory.records import Memory
from tests.support.carriers import Cloud, files_in

SPACE = Space("", 0)


async def opened(path):
    path.mkdir(exist_ok=True)
    await (folder := Folder(str(path))).connect()
    return folder


async def store(folder, *memories):
    await folder.store([Change(one.id, one) for one in memories], SPACE)


async def held(folder):
    position, found = Position(), {}
    while True:
        page = await folder.changes(position, SPACE)
        found |= {change.id: change.memory for change in page.changes}
        if (position := page.reached).number >= page.head:
            return found


async def test_a_memory_that_keeps_changing_does_not_fill_the_folder(tmp_path):
    folder, memory = await opened(tmp_path), Memory(id="a", text="word " * 1000, project="p")
    for number in range(100):
        await store(folder, replace(memory, pinned=bool(number % 2)))
    assert sum(map(len, files_in(tmp_path).values())) < 40_000
    assert (await held(await opened(tmp_path)))["a"].pinned


async def test_only_a_file_that_has_changed_is_read(tmp_path, monkeypatch):
    writer, reader = await opened(tmp_path), await opened(tmp_path)
    await store(writer, *(Memory(id=str(n), text="word " * 2000, project="p") for n in range(70)))
    await held(reader)
    position, read = (await reader.changes(Position(), SPACE)).reached, []
    await store(writer, Memory(id="new", text="One more", project="p"))
    *full, last = files_in(tmp_path)
    real = Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read.append(path.name) or real(path))
    page = await reader.changes(position, SPACE)
    await reader.look()
    assert full and read == [last] and [change.id for change in page.changes] == ["new"]


async def test_a_disk_image_shares_a_name_and_a_slow_clock_loses_nothing(tmp_path, monkeypatch):
    paths, cloud = [tmp_path / "a", tmp_path / "b"], Cloud()
    monkeypatch.setattr(files, "name_of", lambda _, number: f"image-00000000.{number:04}.jsonl")
    here, memory = await opened(paths[0]), Memory(id="a", text="Port is 1", project="p")
    await store(here, memory)
    shutil.copytree(*paths)
    there = await opened(paths[1])
    cloud.sync(*paths)
    await store(here, replace(memory, tags=["ops"]))
    monkeypatch.setattr(replica.time, "time", lambda: 1.0)
    await store(there, replace(memory, text="Port is 2"))
    cloud.sync(*paths, *paths)
    assert await held(here) == await held(there)
    assert (await held(here))["a"] == replace(memory, text="Port is 2", tags=["ops"])


DAMAGE = {
    "its first bytes": lambda line: b"\0" * 20 + line[20:],
    "all up to its text": lambda line: line[line.index(b"with Zebra") :],
    "run on from a torn line": lambda line: b'{"format":1,"id":"c","sta' + line,
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("is_masked", [False, True])
async def test_text_is_wiped_from_a_line_whose_start_is_damaged(tmp_path, damage, is_masked):
    folder = await opened(tmp_path)
    secret = Memory(id="a", text="The merger is with Zebrafish Limited", project="p")
    other = Memory(id="b", text="The picnic is with Walrus Limited", project="p", time=secret.time)
    await store(folder, secret, other)
    (lines,) = (data.splitlines() for data in files_in(tmp_path).values())
    ours, theirs = map(DAMAGE[damage], [lines[0], lines[1].replace(b"with", b"with Zebra's")])
    copy = folder.files_at / "away-00000000.0001.jsonl"
    copy.write_bytes(b"\n".join([theirs, ours + lines[1], b""]))
    masked = replace(secret, text="The merger is with [REDACTED]") if is_masked else None
    await folder.store([Change("a", masked, None, not is_masked)], SPACE)
    assert await held(folder) == {"a": masked, "b": other}
    assert not any(b"Zebrafish" in data for data in files_in(tmp_path).values())
    assert theirs in copy.read_bytes() and lines[1] in copy.read_bytes()


async def test_a_damaged_copy_that_turns_up_after_the_forgetting_is_wiped(tmp_path):
    folder = await opened(tmp_path)
    await store(folder, Memory(id="a", text="The merger is with Zebrafish", project="p"))
    (line,) = files_in(tmp_path).values()
    await folder.store([Change("a", None, None, True)], SPACE)
    (copy := folder.files_at / "away-00000000.0001.jsonl").write_bytes(line[30:])
    assert await held(folder) == {"a": None} and not copy.read_bytes().strip()
