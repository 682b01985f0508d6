"""What the folder's files cost, and machines that write under one name or another clock."""

import shutil
from pathlib import Path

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
