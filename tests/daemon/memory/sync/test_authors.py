"""Two people, or one person's two machines, on one PostgreSQL."""

import json

import pytest

from tests.support.servers import sql
from tests.support.session import context_of
from tests.support.user import write_files

RULE = "Always use pnpm for installing packages, never npm."
OWN, THEIRS = "The user's standing rules", "Rules that teammates have shared"


def join(user, dsn, name):
    user.use(providers={"pgvector": {"enabled": True, "dsn": dsn}}, memory={"author": name})


@pytest.fixture
def pair(full_user, colleague, dsn):
    for user, name in ((full_user, "Ana"), (colleague, "Ben")):
        join(user, dsn, name)
        user.shop = user.repository("shop", "https://example.com/acme/shop")
    return full_user, colleague


def held(dsn):
    rows = map(
        json.loads, sql(dsn, "SELECT record FROM claude_hooks.memories WHERE record NOTNULL")
    )
    return {(row["author"], row["text"]) for row in rows}


def rules_of(user):
    return {(one["author"], one["text"]) for one in user.call("rules", user.shop)}


def test_a_teammates_rule_is_theirs_and_nobody_elses_to_end(pair, dsn):
    ana, ben = pair
    rule = ana.call("rules add", ana.shop, text=RULE)["id"]
    assert rules_of(ben) == {("Ana", RULE)}
    started = ben.session(ben.shop).start()
    assert THEIRS in context_of(started) and OWN not in context_of(started)
    assert "rule shared by Ana" in started["systemMessage"]

    ben.call("rules add", ben.shop, text=(opposite := "From now on use npm, not pnpm."))
    ben.call("rules drop", ben.shop, ids=[rule])
    assert rules_of(ana) == {("", RULE), ("Ben", opposite)}
    ana.call("memory pin", id=rule)
    assert rules_of(ben) == {("", opposite)}
    assert held(dsn) == {("Ana", RULE), ("Ben", opposite)}


def test_two_people_who_say_the_same_each_keep_their_own(pair):
    for user in pair:
        user.call("rules add", user.shop, text=RULE)
    assert [rules_of(user) for user in (*pair, *pair)] == [{("", RULE)}] * 4


def test_what_was_stored_without_a_name_gets_it_and_stays_mine_on_my_other_machine(pair, dsn):
    here, there = pair
    join(here, dsn, "")
    join(there, dsn, "Ana")
    here.call("rules add", here.shop, text=RULE)
    assert held(dsn) == {("", RULE)}
    join(here, dsn, "Ana")
    rules_of(here)
    assert held(dsn) == {("Ana", RULE)}
    assert rules_of(there) == {("", RULE)}


def test_a_followed_entry_is_not_sent_on(pair, dsn):
    ana, _ = pair
    write_files(ana.shop, {".claude-hooks/team.md": f"## Rule\n{RULE}"})
    ana.call("trust", ana.shop)
    assert rules_of(ana) == {("the team", RULE)}
    ana.settle()
    assert held(dsn) == set()
