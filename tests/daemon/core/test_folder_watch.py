import asyncio
from contextlib import closing

import pytest

from claude_hooks.daemon.core.folder_watch import FolderWatch


@pytest.fixture
async def watch():
    with closing(FolderWatch(lambda path: path.endswith(".md"))) as watch:
        yield watch


async def wakes(watch, within=10):
    done, waiting = await asyncio.wait([asyncio.create_task(watch.wait(60))], timeout=within)
    for task in waiting:
        task.cancel()
    return bool(done)


@pytest.mark.slow
async def test_only_what_matters_wakes_it_even_after_a_folder_was_replaced(watch, tmp_path):
    (folder := tmp_path / "inner").mkdir()
    watch.follow([str(folder)])
    assert await wakes(watch)  # it has begun
    folder.rmdir()
    folder.mkdir()
    assert await wakes(watch)
    watch.follow([str(folder)])
    assert await wakes(watch)
    (folder / "build.log").touch()
    assert not await wakes(watch, within=0.7)
    (folder / "note.md").touch()
    assert await wakes(watch)


@pytest.mark.slow
async def test_its_owner_looks_again_soon_if_a_folder_cannot_be_watched(watch, tmp_path, caplog):
    watch.follow([str(tmp_path / "gone")])
    assert await wakes(watch)
    assert "cannot be watched" in caplog.text
