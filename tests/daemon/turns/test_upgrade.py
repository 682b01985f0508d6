"""A home that release 0.2.0 worked in. `tests/recorded/upgrade/make.py` says what it did there."""

import json
import sqlite3
import tarfile
from contextlib import closing

import pytest

from tests.support import claude_rig
from tests.support.claude_rig import Reply
from tests.support.isolation import CHECKOUT
from tests.support.session import context_of


@pytest.fixture
def shop(user):
    with tarfile.open(CHECKOUT / "tests/recorded/upgrade/0.2.0.tar.xz") as archive:
        archive.extractall(user.home, filter="data")
    return user.repository(origin="https://example.com/acme/shop")


def test_all_is_kept_and_only_others_words_cease_to_be_rules(user, shop):
    exported = map(json.loads, (user.home / "export.jsonl").read_text().splitlines())
    before = {one["id"]: one["text"] for row in exported for one in (row, *row["history"])}
    after = [one for one in user.memories() if not one["session"].startswith("running")]
    rules = {
        one["text"]: one["session"].rstrip("-") for one in after if one["kind"] == "preference"
    }
    assert rules == {"From now on sign your commits.": "long-rule", "Always use pnpm": "rule"}
    others = [one for one in after if one["kind"] != "preference"]
    assert {one["id"]: one["text"] for row in others for one in (row, *row["history"])} == before
    assert "ordinary memories (3)" in user.problems()["rules-demoted"]["message"]
    assert "tabs" not in context_of(user.session(user.folder()).start())
    assert "backfill it" in context_of(user.session(shop).start())


def test_what_it_left_out_stays_out_and_nothing_is_stored_twice(user, shop):
    count = len(user.memories())
    report = user.json("import", "transcripts")
    assert (report["barred"], len(user.memories())) == (1, count + report["imported"])
    assert sum("retry policy" in text for text in user.texts()) == 1
    assert b"Initech" not in user.stored_bytes()


def test_a_secret_that_it_stored_bare_is_not_given(user, shop):
    earlier = user.session(shop)
    earlier.transcript = earlier.transcript.with_stem("fix".ljust(36, "-"))
    earlier.tool("Bash", "STAGING_PASSWORD=Tr0ub4dor-Qz81xw", command="cat .env")
    with closing(sqlite3.connect(user.state.root / "memory.db")) as database, database:
        database.execute("UPDATE contents SET text = replace(text, 'index', 'Tr0ub4dor-Qz81xw')")
    user.settle()
    given = user.session(shop).prompt("Why is the orders page slow?")
    assert "a missing [REDACTED] on orders.placed_at" in given
    for words in (["search", "orders page"], ["list", "--json"]):
        in_its_shell = user.cli("memory", *words, cwd=shop, env={"CLAUDECODE": "1"}).stdout
        assert "a missing [REDACTED]" in in_its_shell and "Tr0ub4dor" not in in_its_shell


def test_a_fix_that_failed_is_given_with_what_followed(user, model, shop):
    user.add_model(model)
    user.settle()
    given = user.session(shop).prompt("The avatar upload times out for large photos")
    assert 0 <= given.find("client_max_body_size") < given.find("raised the timeout")
    assert ["max_body_size" in one["text"] for one in user.memories() if one["revises"]] == [True]


def test_a_rule_that_it_missed_can_be_made_one(user, shop):
    (missed,) = [one for one in user.memories() if "Ruff" in one["text"]]
    user.cli("memory", "edit", missed["id"], "--kind", "preference")
    rules = [one["text"] for one in user.memories() if one["kind"] == "preference"]
    assert ["Ruff" in text for text in rules].count(True) == 1


def test_a_turn_that_was_running_is_finished_by_the_new_release(user, shop):
    session = user.session(shop)
    session.id = session.prompt_id = "running".ljust(36, "-")
    session.transcript = session.transcript.with_stem(session.id)
    session.fire("Stop", last_assistant_message="It backs off.")
    assert user.texts(shop)[0] == "## Prompt\nExplain the retry policy\n\n## Result\nIt backs off."


def test_its_turns_can_be_edited_and_forgotten(user, shop):
    (fix,) = [one for one in user.memories() if "placed_at" in one["text"]]
    user.call("memory edit", shop, id=fix["id"], text=fix["text"].replace("placed_at", "paid_at"))
    assert "paid_at" in user.call("primer", shop)["text"]
    user.call("memory forget", shop, ids=[fix["id"]])
    assert b"placed_at" not in user.stored_bytes() and b"paid_at" not in user.stored_bytes()


def test_claude_code_is_still_given_a_fix_from_then(claude, model, user, shop):
    user.add_model(model)
    user.settle()
    result = claude_rig.run(claude, user.home, shop, "The orders page is slow again", [Reply("OK")])
    assert result.model_saw("Asked: Why is the orders page slow? Result: The cause was a missing")
