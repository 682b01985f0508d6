"""The index in memory and the keyword index, against what a plain reading of the rows gives."""

import random
from datetime import UTC, datetime

import numpy as np
import pytest
from msgspec.structs import replace

from claude_hooks.providers.memory import indexer, vectors
from claude_hooks.providers.memory.index import keywords, scope
from claude_hooks.providers.memory.index.cells import Cells
from claude_hooks.providers.memory.index.passages import SignedPassages, WholePassages
from claude_hooks.providers.memory.records import Filter, Memory
from claude_hooks.providers.memory.sqlite import SqliteStore

DIMENSIONS = 64


@pytest.fixture
async def store(tmp_path):
    store = SqliteStore(tmp_path / "memory.db")
    await store.open()
    await store.use_embedder("test", DIMENSIONS)
    yield store
    await store.close()


def unit(matrix):
    return (matrix / np.linalg.norm(matrix, axis=-1, keepdims=True)).astype(np.float32)


async def put(store, texts, project="a"):
    memories = [Memory(text=text, project=project) for text in texts]
    return await store.write(lambda writer: [writer.put(m, None, True).id for m in memories])


async def stored_bytes(store):
    assert await store.writer.scrub()
    return store.path.read_bytes()


async def is_sound(store):
    await store.writer.query("INSERT INTO keywords (keywords) VALUES ('integrity-check')")
    return await store.writer.damage() is None


def as_rows(connection, index):
    """All that a search reads, with rows for places."""
    row, places = index.columns["row"], np.flatnonzero(index.columns["present"])
    neighbours = {
        row[place]: [
            row[other] if (other := index.columns[side][place]) >= 0 else None
            for side in ("previous", "following")
        ]
        for place in places
    }
    owners, _ = index.passages.of(connection, places)
    assert (index.positions[row[places]] == places).all()
    assert (index.positions >= 0).sum() == len(index) == len(places)
    figures = len(index.passages), round(index.mean_length, 4), index.newest
    return neighbours, sorted(row[owners]), row[index.recent()].tolist(), figures


@pytest.mark.parametrize("seed", range(3))
async def test_an_index_that_followed_changes_while_it_loaded_equals_a_fresh_one(
    store, monkeypatch, seed
):
    for name, value in (("_LOADED_AT_ONCE", 7), ("_RECENT", 4), ("EXACT_PASSAGES", 100)):
        monkeypatch.setattr(scope, name, value)
    chance, noise, ids = random.Random(seed), np.random.default_rng(seed), []

    def made_up(memory):
        return replace(
            memory,
            text=f"{chance.random()} " + "word " * chance.randrange(9),
            project=chance.choice("aabc"),
            session=chance.choice([None, *"stuv"]),
            time=datetime.fromtimestamp(chance.uniform(1, 1e6), UTC),
        )

    def change(writer, additions):
        for _ in range(additions):
            matrix = unit(noise.normal(size=(chance.randint(1, 3), DIMENSIONS)))
            memory = made_up(Memory(text="", project=""))
            ids.append(writer.put(memory, chance.choice([None, matrix, matrix]), True).id)
        writer.change(chance.choice(ids), made_up)
        writer.remove(chance.choice(ids))

    def check(connection):
        fresh = scope.Index(connection, ("a", "b"))
        while not fresh.is_loaded:
            fresh.load_more(connection)
        followed = store.indexes.whole(connection, ("a", "b"))
        assert as_rows(connection, followed) == as_rows(connection, fresh)
        return type(followed.passages)

    await store.write(lambda writer: change(writer, 60))
    kinds = set()
    for step in range(50):
        await store.reader.run(store.indexes.load_more, ("a", "b"))
        await store.write(lambda writer: change(writer, 3))
        if step > 5:
            kinds.add(await store.reader.run(check))
    assert kinds == {WholePassages, SignedPassages}


def test_cells_find_near_passages_while_reading_a_part_and_look_everywhere_for_a_narrow_filter():
    noise = np.random.default_rng(0)
    subjects = unit(noise.normal(size=(20, 384)))
    matrix = unit(subjects[noise.integers(20, size=8000)] + unit(noise.normal(size=(8000, 384))))
    cells, keys = Cells(384, cell_size=256), np.arange(8000)
    for part in np.split(keys, 16):
        cells.add(part, vectors.signs(matrix[part]))
    cells.remove(lambda keys: keys % 2 == 1)

    def nearest(key, is_wanted):
        return cells.nearest(matrix[key], 5, is_wanted, scanned=2000)[0].tolist()

    assert len(cells) == 4000
    assert sum(nearest(key, lambda k: k >= 0)[0] == key for key in range(0, 400, 2)) >= 195
    assert sorted(nearest(0, lambda k: (k >= 7995) | (k == 4000))) == [4000, 7996, 7998]


def test_cells_take_any_number_of_identical_passages():
    cells = Cells(DIMENSIONS, cell_size=16)
    cells.add(np.arange(500), np.ones((500, 1), np.uint64))
    query = np.ones(DIMENSIONS, np.float32)
    assert sorted(cells.nearest(query, 500, lambda k: k >= 0, 500)[0]) == list(range(500))


async def test_removed_words_leave_the_file_even_where_they_headed_a_page(store):
    kept = [f"kept{'abcdefghij'[n % 10]} common" + " x" * n for n in range(20)]
    await put(store, kept)
    doomed = await put(store, [f"confidentialplan{n:04} common" for n in range(1500)])
    headings = "SELECT 1 FROM keywords_idx WHERE instr(CAST(term AS TEXT), 'confidential')"
    assert await store.writer.query(headings)
    await store.write(lambda writer: writer.indexer.compact())
    await store.write(lambda writer: writer.erase(doomed))
    assert b"confidential" not in await stored_bytes(store)
    assert len(await store.holding([[{"common"}]], Filter(("a",)), 99)) == len(kept)
    assert await is_sound(store)


async def test_a_number_that_headed_a_page_goes_though_its_neighbour_stays(store):
    """A merge that is half done leaves headings of pages that it has taken."""
    chance, ids = random.Random(2), {}
    words = ["".join(chance.choices("bcdfghjklm", k=chance.randint(4, 9))) for _ in range(3000)]
    stale = """SELECT substr(CAST(term AS TEXT), 2) AS word FROM keywords_idx
        WHERE word GLOB '481????' AND (segid << 37) + (pgno >> 1) NOT IN
            (SELECT id FROM keywords_data)"""
    for start in range(4_810_000, 4_820_000, 500):
        codes = list(map(str, range(start, start + 500)))
        texts = [" ".join([code, *chance.choices(words, k=25)]) for code in codes]
        ids |= zip(codes, await put(store, texts), strict=True)
        if headings := await store.writer.query(stale):
            break
    ((code,), *_) = headings
    await store.write(lambda writer: writer.erase([ids[code]]))
    assert code.encode() not in await stored_bytes(store)


async def test_forgetting_one_memory_leaves_the_rest_of_the_index_alone(store):
    await put(store, [f"order {n} of customer{n} was late" for n in range(3000)])
    (doomed,) = await put(store, ["the order for zanzibarian goods"])
    await store.write(lambda writer: writer.indexer.compact())
    pages = "SELECT id, block FROM keywords_data"
    before = set(await store.writer.query(pages))
    await store.write(lambda writer: writer.erase([doomed]))
    assert len(before - set(await store.writer.query(pages))) < len(before) / 4
    assert b"zanzibar" not in await stored_bytes(store)


async def test_words_that_another_stemmer_indexed_are_erased_too(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(indexer, "terms", lambda text: [f"{word}zzyzx" for word in text.split()])
        ids = await put(store, ["alpha beta alpha", "gamma"])
    assert b"zzyzx" in await stored_bytes(store)
    await store.write(lambda writer: writer.erase(ids))
    assert b"zzyzx" not in await stored_bytes(store)
    assert await is_sound(store) and not await store.writer.query("SELECT * FROM term_counts")


async def test_a_word_too_common_to_read_whole_finds_its_newest_holders(store):
    await put(store, [f"order {n}" for n in range(3200)])

    def found(connection):
        index = store.indexes.whole(connection, ("a",))
        return sorted(index.columns["row"][keywords.score(connection, {"order": 1}, index).places])

    assert await store.reader.run(found) == list(range(201, 3201))


async def test_a_cited_id_or_sentence_is_found_in_any_project(store):
    await put(store, ["As [0a1bcdef] says", "0 a 1 bcdef", "never use tabs"])
    await put(store, ["see memory-12345678.", "Tabs, never use"], "b")
    found = await store.citing(["0a1bcdef", "12345678", "never use tabs", "the"])
    texts = {memory.text for memory in found}
    assert texts == {"As [0a1bcdef] says", "see memory-12345678.", "never use tabs"}


async def test_pages_reach_every_match_however_far_apart(store, monkeypatch):
    monkeypatch.setattr("claude_hooks.providers.memory.sqlite._ROWS_SCANNED_AT_ONCE", 5)
    expected = []
    for number, (ours, others) in enumerate([(0, 12), (7, 0), (1, 23), (3, 5)]):
        expected += await put(store, [f"ours {number} {n}" for n in range(ours)])
        await put(store, [f"other {number} {n}" for n in range(others)], "b")
    pages = [page async for page in store.pages(Filter(("a",)), 3)]
    assert [memory.id for page in pages for memory in page.values()] == expected and all(pages)
