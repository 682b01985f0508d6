"""A shared store that is only for some projects."""

import pytest

from tests.daemon.memory.sync.test_folder import machine  # noqa: F401
from tests.daemon.memory.sync.test_sharing import held
from tests.support.carriers import text_in

SHOP = "example.com/acme/*"


@pytest.fixture(params=["folder", pytest.param("pgvector", marks=pytest.mark.slow)])
def store(request, tmp_path):
    """Its name, a function that joins it, and one that gives all its text."""
    name = request.param
    dsn = request.getfixturevalue("dsn") if name == "pgvector" else None

    def join(user, *projects):
        place = {"dsn": dsn} if dsn else {"path": str(tmp_path)}
        user.use(providers={name: {"enabled": True, "projects": projects} | place})
        user.memories()

    return name, join, lambda: str(held(dsn)) if dsn else text_in(tmp_path)


def test_the_rest_is_neither_sent_nor_taken_nor_found_until_it_is_named(machine, store):  # noqa: F811
    (name, join, text), me, team = store, machine("a", joined=False), machine("b", joined=False)
    join(me, SHOP), join(team)
    me.remember(me.shop, "The shop uses port 8123")
    me.remember(me.repository(origin="https://example.com/globex/bank"), "The bank's quokka")
    me.call("rules add", text="Always answer in Welsh", global_=True)
    me.cli("memory", "migrate", "sqlite", name)
    assert team.texts() == ["The shop uses port 8123"]
    assert "quokka" not in text() and "Welsh" not in text()
    team.call("memory add", text="The wombat is for everyone", global_=True)
    assert not any("wombat" in one for one in me.texts())
    assert "wombat" not in me.cli("memory", "search", "wombat for everyone", cwd=me.shop).stdout
    assert f"0 waiting to be sent; only for {SHOP}" in me.checks()[f"provider.{name}"]["finding"]
    join(me, SHOP, "global")
    assert any("wombat" in one for one in me.texts()) and "Welsh" in text()
    assert "quokka" not in text()


@pytest.mark.slow
def test_what_was_sent_before_stays_until_it_is_taken_back(machine, store):  # noqa: F811
    name, join, text = store
    me, laptop, team = (machine(one, joined=False) for one in "abc")
    join(me), join(laptop), join(team)
    me.remember(me.shop, "The shop uses port 8123")
    me.call("memory add", text="My quokka diary", global_=True)
    regret = me.call("memory add", text="A regret", global_=True)["id"]
    assert len(team.texts()) == len(laptop.texts()) == 3
    join(me, SHOP), join(laptop, SHOP)
    assert "--take-back" in me.cli("memory", "forget", regret).stdout
    assert "regret" not in text() and "quokka" in text()
    assert "still holds 1 memory" in me.checks()[f"provider.{name}"]["finding"]
    command = "memory", "migrate", name, "sqlite", "--take-back"
    assert "global: 1" in me.cli(*command, code=1).stdout and "quokka" in text()
    assert me.json(*command, "--yes") == {"taken_back": 1}
    assert "quokka" not in text() and team.texts() == ["The shop uses port 8123"]
    assert "My quokka diary" in me.texts() and "My quokka diary" in laptop.texts()
    join(me)
    assert "My quokka diary" in me.texts() and "My quokka diary" in team.texts()


@pytest.mark.slow
def test_a_name_given_later_travels_and_only_ones_own_are_taken_back(machine, store):  # noqa: F811
    (name, join, text), me, team = store, machine("a", joined=False), machine("b", joined=False)
    join(me)
    me.call("memory add", text="My quokka diary", global_=True)
    me.cli("config", "set", "memory.author", "First Person")
    me.memories()
    join(team)
    team.cli("config", "set", "memory.author", "Second Person")
    team.call("memory add", text="The wombat is for everyone", global_=True)
    assert {one["author"] for one in team.memories()} == {"", "First Person"}
    assert {one["author"] for one in me.memories()} == {"", "Second Person"}
    me.cli("config", "set", f"providers.{name}.projects", f'["{SHOP}"]')
    assert me.json("memory", "migrate", name, "sqlite", "--take-back", "--yes")["taken_back"] == 1
    assert team.texts() == ["The wombat is for everyone"] and "quokka" not in text()
