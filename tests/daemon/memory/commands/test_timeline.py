"""Looking through memories: by day, session and file, in pages, and by the start of an id."""

from datetime import date, datetime, time, timedelta

import pytest

from tests.support.mcp_client import connected
from tests.support.session import ids_in

MONDAY, TUESDAY = "11111111-aaaa", "11112222-bbbb"


def at(days_ago, hour):
    day = date.today() - timedelta(days=days_ago)
    return datetime.combine(day, time(hour)).astimezone().isoformat()


@pytest.fixture(scope="module")
def shop(shared):
    folder = shared.repository()
    (folder / "src" / "cart").mkdir(parents=True)
    rows = [
        ("old00001", "Carts expire in a week", at(9, 9), MONDAY, ["src/cart/expiry.py"]),
        ("old00002", "Carts hold fifty items", at(1, 0), MONDAY, ["src/cart/limits.py"]),
        ("side0001", "# Tax 😀\n\nCarts show tax last", at(1, 10), TUESDAY, ["src/carts.py"]),
        ("old00003", "Carts merge at login", at(1, 23), MONDAY, []),
        ("new00001", "Carts keep their coupons", at(0, 0), None, ["README.md"]),
    ]
    names = ("id", "text", "time", "session", "files")
    shared.load(folder, *(dict(zip(names, row, strict=True)) for row in rows))
    shared.call("memory pin", id="old00003")
    return folder


@pytest.mark.parametrize(
    ("narrowing", "expected"),
    [
        ({"since": "today"}, "new00001"),
        ({"since": "Yesterday", "until": "yesterday"}, "old00002 old00003 side0001"),
        ({"until": str(date.today() - timedelta(days=2))}, "old00001"),
        ({"session": "11112"}, "side0001"),
        ({"file": "src/cart"}, "old00001 old00002"),
        ({"file": "./limits.py"}, "old00002"),
        ({"file": "src/cart/", "since": "yesterday"}, "old00002"),
        ({"pinned": True}, "old00003"),
        ({"file": "%"}, ""),
    ],
    ids=str,
)
def test_list_and_search_are_narrowed_alike(shared, shop, narrowing, expected):
    for command, more in (("memory list", {}), ("memory search", {"query": "carts"})):
        found = shared.call(command, shop, **narrowing, **more)
        assert sorted(one["id"] for one in found) == expected.split()


def test_pages_follow_each_other(shared, shop):
    for command, size in (("memory list", "n"), ("memory search", "k")):
        more = {"query": "carts"} if size == "k" else {}
        pages = [shared.call(command, shop, page=n, **{size: 2}, **more) for n in (1, 2, 3, 4)]
        whole = shared.call(command, shop, **{size: 5}, **more)
        assert [one["id"] for page in pages for one in page] == [one["id"] for one in whole]
    assert "--page 2" in shared.cli("memory", "list", "-n", "2", cwd=shop).stderr


def test_the_timeline_goes_by_day_and_session(shared, shop):
    days = shared.call("memory timeline", shop)["days"]
    shape = [[[one["id"] for one in s["memories"]] for s in day["sessions"]] for day in days]
    assert shape == [[["new00001"]], [["old00003", "old00002"], ["side0001"]], [["old00001"]]]
    note = days[1]["sessions"][1]["memories"][0]
    assert (note["title"], note["summary"]) == ("Tax 😀", "Carts show tax last")
    around = shared.cli("memory", "timeline", "side", "-n", "3").stdout
    assert "  > 10:00 [side0001] Tax 😀" in around and around.count("[old") == 2
    assert "new00001" not in around


async def test_claude_has_the_timeline_and_short_excerpts(shared, shop):
    other = shared.folder()
    long = shared.remember(other, "The ledger is closed nightly. " + "It takes a while. " * 200)
    async with connected(shared, other) as call:
        (found,) = (await call("memory_search", query="ledger", since="today"))["results"]
        assert found["shortened"] and len(found["text"]) <= 200
        assert "The ledger is closed" in await call("memory_timeline", id=long[:6])
        assert "another project" in await call("memory_timeline", fails=True, id="side0001")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["list", "--since", "31/12"], "a date such as"),
        (["list", "--since", "today", "--until", "yesterday"], "ends before it begins"),
        (["list", "--session", "1111"], f"{MONDAY}, {TUESDAY}"),
        (["show", "old0"], "old00001, old00002, old00003"),
    ],
    ids=str,
)
def test_what_is_unclear_gets_one_line(shared, shop, words, message):
    error = shared.cli("memory", *words, cwd=shop, code=1).stderr
    assert message in error and error.count("\n") == 1


def test_a_short_id_forgets_only_when_told_again(shared, project):
    shared.load(project, {"id": "feed0001", "text": "a"}, {"id": "feed00012", "text": "b"})
    shared.call("memory forget", ids=["feed0001"])
    assert "no memory" in shared.cli("memory", "show", "feed0001", code=1).stderr
    assert ids_in(shared.cli("memory", "forget", "feed", code=1).stdout) == ["feed00012"]
    assert shared.call("memory forget", ids=["feed00012"], dry_run=True)["forgotten"] == []
    assert shared.call("memory forget", ids=["feed"], yes=True)["forgotten"] == ["feed00012"]


def test_searching_everywhere_makes_no_project_of_the_folder(shared, shop):
    before = shared.call("project list")
    assert shared.call("memory search", query="carts", all=True)
    shared.call("memory show", id="old00001")
    assert shared.call("project list") == before


def test_a_prompt_that_only_states_a_rule_stands_once_in_the_timeline(shared, project):
    shared.session(project).turn("From now on, always use pnpm in this project.", "Understood.")
    assert len(shared.memories(project)) == 2
    assert shared.cli("memory", "timeline", cwd=project).stdout.count("always use pnpm") == 1


def test_a_long_title_ends_after_a_word(shared, project):
    shared.remember(project, "Deployments " * 9)
    assert " Deployments…" in shared.cli("memory", "timeline", cwd=project).stdout
