"""A secret is masked on one of two machines that share a real PostgreSQL."""

import pytest

from claude_hooks.client.common.redact import MASK
from tests.daemon.memory.commands.test_mask import ANSWER, QUESTION, SECRET, is_stored, mask
from tests.daemon.memory.sync.test_sharing import held, join, pair, state_of  # noqa: F401
from tests.support.servers import sql


def assert_gone(here, there, dsn):
    for user in (there, here, there):
        user.memories()
    assert state_of(here) == state_of(there)
    assert not is_stored(here) and not is_stored(there)
    tables = sql(dsn, "SELECT tablename FROM pg_tables WHERE schemaname = 'claude_hooks'")
    for table in tables:
        assert SECRET not in str(sql(dsn, f"SELECT t::text FROM claude_hooks.{table} t"))


def test_it_leaves_the_server_and_the_other_machines_turn_and_backups(pair, dsn):  # noqa: F811
    here, there = pair
    there.session(there.shop).turn(QUESTION, ANSWER)
    there.load(there.shop, {"text": "The door is blue", "tags": [SECRET]})
    there.load(there.shop, *({"text": f"It opens with {one}"} for one in (SECRET, MASK)))
    there.call("memory backup")
    assert len(mask(here)["masked"]) == 3
    assert_gone(here, there, dsn)
    assert len(held(dsn)) == 3
    assert [old["reason"] for one in state_of(there) for old in one["history"]] == ["merged"]


@pytest.mark.parametrize("away", ["here", "there"])
def test_an_edit_made_meanwhile_is_kept_without_the_secret(pair, dsn, away):  # noqa: F811
    here, there = pair
    note = here.remember(here.shop, f"The vault opens with {SECRET}")
    there.memories()
    (absent := here if away == "here" else there).use()
    there.call("memory edit", id=note, text=f"The safe opens with {SECRET} on Mondays")
    there.remember(there.shop, f"The shed takes {SECRET} too")
    copies = mask(here)["copies"]
    assert ("pgvector" in [copy["where"] for copy in copies]) == (away == "here")
    join(absent, dsn)
    assert_gone(here, there, dsn)
    memory = there.call("memory show", id=note)
    texts = {one["text"] for one in (memory, *memory["history"])}
    assert texts == {f"The vault opens with {MASK}", f"The safe opens with {MASK} on Mondays"}


def test_an_edit_by_hand_is_not_taken_for_masking(pair):  # noqa: F811
    here, there = pair
    note = here.remember(here.shop, "Ask Alice about the vault")
    there.memories()
    here.call("memory edit", id=note, text=f"Ask {MASK} about the vault")
    assert there.call("memory show", id=note)["history"][0]["text"] == "Ask Alice about the vault"
