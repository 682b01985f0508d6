"""Two machines with clones of one repository, and one real PostgreSQL."""

import asyncio
import json
import random
import zipfile
from contextlib import ExitStack, closing, suppress

import pytest

from claude_hooks.client.common.errors import UserError
from claude_hooks.providers.backends.postgres.backend import Postgres
from tests.support.servers import sql
from tests.support.user import User, eventually, git

ORIGIN = "https://example.com/acme/shop"
QUESTION = "Why does the invoice export time out on large accounts?"
ANSWER = "The cause was a missing index on invoices.account_id."
AGAIN = "the invoice export is timing out again for a large account"

ACTIONS = ["add", "edit"] * 2 + ["pin", "unpin", "forget", "erase-old", "away", "back", "restore"]


def join(user, dsn, **more):
    user.use(providers={"pgvector": {"enabled": True, "dsn": dsn}} | more)


@pytest.fixture
def pair(full_user, colleague, dsn):
    for user, origin in ((full_user, ORIGIN), (colleague, "git@example.com:acme/shop.git")):
        join(user, dsn)
        user.shop = user.repository("shop", origin)
    return full_user, colleague


def held(dsn):
    rows = sql(dsn, "SELECT record FROM claude_hooks.memories WHERE record NOTNULL ORDER BY number")
    return [json.loads(row)["text"] for row in rows]


def state_of(user):
    return sorted((m | {"uses": 0, "used": None} for m in user.memories()), key=lambda m: m["id"])


def test_a_turn_on_one_machine_is_recalled_on_the_other_and_only_in_its_project(pair):
    here, there = pair
    here.session(here.shop).turn(QUESTION, ANSWER)
    here.settle()
    there.settle()
    assert there.session(there.shop).prompt(AGAIN).count(ANSWER) == 1
    assert not there.session(there.repository("other", f"{ORIGIN}2")).prompt(AGAIN)
    assert there.json("memory", "stats", "--all")["embedded"] == 1
    assert "0 waiting" in there.checks()["provider.pgvector"]["finding"]


def test_a_rule_is_told_of_on_the_other_machine_and_so_is_its_end(pair):
    here, there = pair
    here.session(here.shop).turn(f"{QUESTION} Always write docstrings.", ANSWER, edits=["a.py"])
    here.settle()
    (rule,) = here.call("rules", here.shop)
    assert len(there.call("rules", there.shop)) == 1
    notice = there.session(there.shop).start()["systemMessage"]
    assert 'another machine for acme/shop: "Always write docstrings."' in notice
    here.call("rules drop", ids=[rule["id"]])
    assert there.call("rules", there.shop) == []
    assert "a rule said in it was dropped" in there.session(there.shop).prompt(AGAIN)


def test_postgres_answers_by_meaning_and_by_keyword_without_the_local_store(full_user, dsn):
    user = full_user
    join(user, dsn, sqlite_vec={"recall_k": 0})
    shop = user.folder()
    user.load(shop, *({"text": f"Note {n} on gardening and roses"} for n in range(60)))
    user.remember(shop, "The database connection pool was exhausted by leaked cursors")
    user.remember(shop, "Set FROBNICATE_LEVEL before running zorblax_sync")
    assert "leaked cursors" in user.session(shop).prompt("we run out of db connections in the pool")
    assert "zorblax" in user.session(shop).prompt("what does zorblax_sync need, FROBNICATE_LEVEL?")
    assert "pgvector" in user.call("why", shop)[0]["candidates"][0]["backends"]
    assert not user.session(shop).prompt("who won the football world cup in 1998")
    (indexes,) = sql(dsn, "SELECT string_agg(indexdef, ' ') FROM pg_indexes")
    assert "USING hnsw" in indexes and "USING gin" in indexes
    stages = user.json("bench", "recall", "-n", 5, cwd=shop)["stages"]
    assert list(stages) == ["embed", "sqlite_vec", "pgvector", "total"]
    assert all(0 < s["p50"] <= s["p90"] <= s["p99"] and not s["failed"] for s in stages.values())


def test_every_operation_on_one_machine_holds_on_the_other(pair, dsn):
    here, there = pair

    def both(command, user=here, **arguments):
        result = user.call(command, user.shop, **arguments)
        assert state_of(here) == state_of(there)
        return result

    note = both("memory add", text="Deploys go out on Fridays", tag=["ops"])["id"]
    both("memory edit", there, id=note, text="Deploys go out on Tuesdays", untag=["ops"])
    both("memory pin", id=note)
    assert "Tuesdays" in json.dumps(there.session(there.shop).start())
    both("memory unpin", there, id=note)
    assert not here.call("memory show", id=note)["pinned"]
    old = both("memory add", text="Always use pnpm in this repository")["id"]
    new = both("memory add", there, text="From now on use npm instead of pnpm")
    assert [one["id"] for one in new["history"]] == [old]
    both("memory reinstate", id=old)
    both("knowledge create", entities=[{"name": "Billing", "entityType": "service"}])
    observed = [{"entityName": "Billing", "contents": ["listens on 8123"]}]
    both("knowledge observe", there, observations=observed)
    both("knowledge relate", relations=[{"from": "Billing", "to": "Redis", "relationType": "uses"}])
    graph = both("knowledge search", there, query="billing")
    assert graph["entities"][0]["observations"] == ["listens on 8123"] and graph["relations"]
    both("memory forget", there, ids=[graph["entities"][0]["id"]])
    both("knowledge create", there, entities=[{"name": "Billing", "entityType": "service"}])
    assert sorted(held(dsn)) == sorted(here.texts()) and len(held(dsn)) == 4


def test_forgetting_reaches_the_other_machine_and_its_backups_unasked(pair, dsn):
    here, there = pair
    note = here.remember(here.shop, "The quokka ledger lives in vault seven")
    there.call("memory backup")
    assert b"quokka" in there.stored_bytes()
    here.call("memory forget", ids=[note])
    eventually(lambda: b"quokka" not in there.stored_bytes())
    assert not held(dsn) and not sql(dsn, "SELECT 1 FROM claude_hooks.term_counts")
    assert there.load(there.shop, {"text": "The quokka ledger lives in vault seven"})["forgotten"]


@pytest.mark.slow
def test_what_both_changed_while_apart_is_all_kept(pair, dsn):
    here, there = pair
    edited, doomed = (here.remember(here.shop, text) for text in ("Port is 1", "Host is alpha"))
    there.memories()
    there.use()
    here.call("memory edit", id=edited, text="Port is 2")
    here.call("memory forget", ids=[doomed])
    here.load(here.shop, {"id": "same", "text": "Cats are allowed"}, {"text": "Said twice"})
    there.call("memory edit", id=edited, text="Port is 3")
    there.call("memory pin", id=doomed)
    there.load(there.shop, {"id": "same", "text": "Dogs are not"}, {"text": "Said twice"})
    join(there, dsn)
    assert sorted(there.texts()) == ["Cats are allowed", "Dogs are not", "Port is 3", "Said twice"]
    assert state_of(here) == state_of(there) and len(held(dsn)) == 4
    history = {old["text"] for old in here.call("memory show", id=edited)["history"]}
    assert history == {"Port is 1", "Port is 2"}


def test_a_merge_of_projects_on_one_machine_does_not_empty_the_other(pair):
    here, there = pair
    there.remember(there.shop, "We use port 8123")
    here.memories()
    moved = here.repository("moved", "https://example.com/globex/shop")
    here.cli("project", "merge", here.shop, moved)
    assert here.texts(moved) == there.texts(there.shop) == ["We use port 8123"]


def test_earlier_memories_go_only_with_migrate_which_resumes_and_sends_only_changes(full_user, dsn):
    user, shop = full_user, full_user.folder()
    vector = {"embedder": "granite-embedding-107m-multilingual", "embedding": [1] * 384}
    rows = [{"text": f"Note {n}", "metadata": {"nul": "\0"}} | vector for n in range(450)]
    user.load(shop, *rows)
    join(user, dsn)
    assert "450 older ones" in user.checks()["provider.pgvector"]["finding"] and not held(dsn)
    sql(dsn, "ALTER TABLE claude_hooks.memories ADD CONSTRAINT room CHECK (number <= 300)")
    assert "again to go on" in user.cli("memory", "migrate", "sqlite", "pgvector", code=1).stderr
    sql(dsn, "ALTER TABLE claude_hooks.memories DROP CONSTRAINT room")
    done = user.cli("memory", "migrate", "sqlite", "postgres")
    assert done.stdout == "Sent 150 to pgvector.\n" and "100%" in done.stderr
    user.use(providers={"pgvector": {"dsn": dsn}})
    user.remember(shop, "One more")
    assert user.json("memory", "migrate", "sqlite", "pgvector")["sent"] == 1
    assert user.json("memory", "migrate", "sqlite", "pgvector")["sent"] == 0
    assert len(held(dsn)) == user.json("memory", "migrate", "sqlite", "pgvector", "--again")["sent"]
    assert len(held(dsn)) == 451


def test_migrate_fills_a_machine_that_does_not_use_postgres(pair, dsn):
    here, there = pair
    there.use(providers={"pgvector": {"dsn": dsn}})
    here.remember(here.shop, "We use port 8123")
    assert there.json("memory", "migrate", "pgvector", "sqlite")["taken"] == 1
    assert state_of(here) == state_of(there)
    assert "there are: sqlite" in there.cli("memory", "migrate", "x", "sqlite", code=1).stderr


def test_with_store_mode_off_nothing_is_sent_then_or_later(full_user, dsn):
    user, shop = full_user, full_user.folder()
    user.use(providers={"pgvector": {"enabled": True, "dsn": dsn, "store_mode": "off"}})
    user.remember(shop, "Only for this machine")
    join(user, dsn)
    user.remember(shop, "For all machines")
    user.cli("memory", "try")
    assert held(dsn) == ["For all machines"]
    assert sql(dsn, "SELECT head FROM claude_hooks.store") == ["1"]


def test_a_rebuilt_database_is_refilled_but_another_one_is_not(full_user, postgres, dsn):
    user = full_user
    join(user, dsn)
    user.remember(user.folder(), "From the first employer")
    sql(dsn, "DROP SCHEMA claude_hooks CASCADE")
    eventually(lambda: user.checks()["provider.pgvector"]["ok"])
    assert held(dsn) == ["From the first employer"]
    join(user, other := postgres.new_database())
    user.remember(user.folder(), "From the second")
    assert held(other) == ["From the second"]


async def test_daemons_that_start_together_migrate_once_and_a_newer_schema_is_refused(dsn):
    backends = [Postgres(dsn, "claude_hooks") for _ in range(8)]
    await asyncio.gather(*(backend.connect() for backend in backends))
    assert sql(dsn, "SELECT count(*) FROM claude_hooks.store") == ["1"]
    sql(dsn, "INSERT INTO claude_hooks.migrations VALUES ('from the future')")
    with pytest.raises(Exception, match="upgrade this machine"):
        await backends[0].connect()
    await asyncio.gather(*(backend.close() for backend in backends))


def test_a_backup_restores_and_machines_send_again_what_is_newer(pair, postgres, dsn):
    here, there = pair
    kept, doomed = (here.remember(here.shop, text) for text in ("Tabs\tand\nlines \\N", "Regret"))
    here.cli("pgvector", "backup", "all.zip")
    assert "all.zip" in here.cli("memory", "forget", doomed).stdout
    there.remember(there.shop, "Newer")
    assert "--replace" in here.cli("pgvector", "restore", "all.zip", code=1).stderr
    (here.home / "cut.zip").write_bytes((here.home / "all.zip").read_bytes()[:-40])
    assert "damaged" in here.cli("pgvector", "restore", "cut.zip", "--replace", code=1).stderr
    assert here.json("pgvector", "restore", "all.zip", "--replace")["count"] == 2
    here.memories(), there.memories()
    assert sorted(held(dsn)) == sorted(here.texts()) == ["Newer", "Tabs\tand\nlines \\N"]
    assert here.call("memory search", here.shop, query="tabs")[0]["id"] == kept


def test_the_canary_runs_by_itself_leaves_no_trace_and_fails_when_it_should(full_user, dsn):
    user, backups = full_user, full_user.state.root / "backups"
    settings = {"enabled": True, "dsn": dsn, "canary_hours": 0.0002, "backups_kept": 1}
    user.use(providers={"pgvector": settings})
    user.remember(user.folder(), "We use port 8123")
    eventually(lambda: "last passed" in user.checks()["pgvector-canary"]["finding"])
    user.use(providers={"pgvector": settings | {"canary_hours": 24}})
    manual = user.json("pgvector", "backup")["file"]
    assert user.json("pgvector", "canary")["count"] == 1
    (backup,) = backups.glob("pgvector-*-canary.zip")
    assert b"8123" in zipfile.ZipFile(backup).read("memories")
    assert (
        sql(dsn, "SELECT count(*) FROM claude_hooks.memories") == ["1"] and len(user.texts()) == 1
    )
    assert not sql(dsn, "SELECT 1 FROM pg_namespace WHERE nspname LIKE '%trial%'")

    sql(dsn, "ALTER TABLE claude_hooks.memories ADD COLUMN stray int")  # so it cannot be restored
    assert "canary failed" in user.cli("pgvector", "canary", code=1).stderr
    assert not user.checks()["pgvector-canary"]["ok"]
    assert set(map(str, backups.glob("pgvector-*"))) == {str(backup), manual}


def test_a_memory_that_the_server_refuses_holds_up_no_other_and_is_told(full_user, dsn):
    user, shop = full_user, full_user.folder()
    join(user, dsn)
    user.checks()
    sql(dsn, "ALTER TABLE claude_hooks.memories ADD CONSTRAINT picky CHECK (record !~ 'poison')")
    for text in ("poison", "first", "second"):
        user.remember(shop, text)
    assert held(dsn) == ["first", "second"]
    assert "picky" in user.problems()["provider.pgvector.writes"]["message"]
    sql(dsn, "ALTER TABLE claude_hooks.memories DROP CONSTRAINT picky")
    assert user.json("doctor")["ok"] and "poison" in held(dsn)


def test_what_was_withheld_stays_so_when_its_project_is_renamed(full_user, dsn):
    user, shop = full_user, full_user.repository()
    user.remember(shop, "From before")
    join(user, dsn)
    user.remember(shop, "Shared")
    user.use()
    user.remember(shop, "While it was off")
    user.use(providers={"pgvector": {"dsn": dsn}})
    user.cli("pgvector", "backup")
    join(user, dsn)
    git(shop, "remote", "add", "origin", ORIGIN)
    assert len(user.texts(shop)) == 3 and sorted(held(dsn)) == ["Shared", "While it was off"]


def test_a_restore_onto_a_new_server_is_brought_up_to_date(full_user, postgres, dsn):
    user, shop = full_user, full_user.folder()
    join(user, dsn)
    pinned, doomed = (user.remember(shop, text) for text in ("Once pinned", "Regret"))
    user.call("memory pin", id=pinned)
    backup = user.json("pgvector", "canary")["file"]
    user.call("memory unpin", id=pinned)
    user.call("memory forget", ids=[doomed])
    user.remember(shop, "Newer")
    join(user, moved := postgres.new_database())
    user.cli("pgvector", "restore", backup)
    assert not any(memory["pinned"] for memory in user.memories())
    assert sorted(held(moved)) == sorted(user.texts()) == ["Newer", "Once pinned"]


def test_a_forget_outlives_a_rebuild_and_a_supersession_elsewhere(pair, dsn):
    here, there = pair
    first, rule = (here.remember(here.shop, t) for t in ("Quokka", "Always use pnpm for quolls"))
    there.memories()
    there.use()
    here.call("memory forget", ids=[first])
    there.call("memory forget", ids=[rule])
    assert here.call("memory add", here.shop, text="From now on use npm instead of pnpm")["history"]
    here.call("memory backup")
    sql(dsn, "DROP SCHEMA claude_hooks CASCADE")
    eventually(lambda: here.memories() and here.checks()["provider.pgvector"]["ok"])
    join(there, dsn)
    for user in (there, here, there):
        user.memories()
    assert len(held(dsn)) == 1 and state_of(here) == state_of(there)
    assert b"quolls" not in here.stored_bytes() and "Quokka" not in there.texts()


def test_changes_to_different_fields_both_hold(pair, dsn):
    here, there = pair
    note = here.remember(here.shop, "Port is 1")
    here.call("memory edit", id=note, text="Port is 2")
    here.call("memory pin", id=note)
    there.memories()
    there.use()
    there.call("memory edit", id=note, text="Port is 1")
    there.call("memory unpin", id=note)
    here.call("memory edit", id=note, tag=["ops"])
    join(there, dsn)
    assert state_of(there) == state_of(here)
    assert [(m["text"], m["pinned"], m["tags"]) for m in here.memories()] == [
        ("Port is 1", False, ["ops"])
    ]


@pytest.mark.parametrize("seed", range(4))
def test_three_machines_converge_after_any_changes_outages_and_restores(tmp_path, dsn, seed):
    dice, backup, forgotten = random.Random(seed), tmp_path / "backup.zip", set()
    with ExitStack() as stack:
        users = [stack.enter_context(closing(User(tmp_path / name).wire())) for name in "abc"]
        for user in users:
            join(user, dsn)
        for step in range(70):
            user = dice.choice(users)
            text = f"word{dice.randrange(8)}" if seed % 2 else f"word{step}."
            known = sorted(user.call("memory list", all=True), key=lambda one: one["text"])
            one = dice.choice(known) if known else None
            action = dice.choice(ACTIONS)
            with suppress(UserError):  # the text is taken, or the machine is away
                if action in ("away", "back"):
                    user.use(providers={"pgvector": {"enabled": action == "back", "dsn": dsn}})
                elif action == "restore" and backup.exists():
                    user.call("pgvector restore", file=str(backup), replace=True)
                    backup.unlink()
                elif action == "restore":
                    user.call("pgvector backup", file=str(backup))
                elif action == "add" or not one:
                    user.call("memory add", text=text, global_=True)
                elif action == "edit":
                    user.call("memory edit", id=one["id"], text=text)
                elif action in ("forget", "erase-old"):
                    doomed = one if action == "forget" else (one["history"] or [one])[0]
                    user.call("memory forget", ids=[doomed["id"]])
                    forgotten.add(doomed["text"])
                else:
                    user.call(f"memory {action}", id=one["id"])
        for user in users * 3:
            join(user, dsn)
            user.memories()
        head, states = sql(dsn, "TABLE claude_hooks.store"), list(map(state_of, users))
        assert states[0] == states[1] == states[2] and head == sql(dsn, "TABLE claude_hooks.store")
        assert sorted(held(dsn)) == sorted(one["text"] for one in states[0])
        assert seed % 2 or not [text for text in forgotten if text in str(states)]


def test_going_back_to_a_backup_does_not_undo_a_forget_that_is_yet_to_be_sent(full_user, dsn):
    user = full_user
    join(user, dsn)
    user.remember(user.home, "a note")
    backup = user.json("memory", "backup")["file"]
    doomed = user.remember(user.home, "The quokka contract")
    user.use()
    user.call("memory forget", ids=[doomed])
    user.call("memory restore", file=backup, replace=True)
    join(user, dsn)
    assert user.texts() == held(dsn) == ["a note"]
