"""A word is planted through every feature, then forgotten or masked. No feature can miss either."""

import json
from contextlib import closing
from fnmatch import fnmatch

import apsw
import msgspec
import pytest

from claude_hooks.client.common.redact import MASK
from claude_hooks.daemon.registry import REGISTRY
from tests.support.everything import turn_everything_on
from tests.support.stand_ins.scripted import Models, says
from tests.support.telemetry import replay, whole_life
from tests.support.user import User, commit_all, eventually, write_files

WORD = "zanzibar"

# What is in neither this list nor a feature's `Parts.stores` fails the tests below.
HOLDS_NO_ONES_WORDS = (
    # Settings, keys and the daemon's own bookkeeping.
    *("config*.toml", "secrets.json", "remote-flags.json", "*-token", "*/wiring*.json", "run/*"),
    *("install.json", "service", "successor", "update.json", "forgotten", "key"),
    *("*:migrations", "*:sqlite_*", "spool/told", "spool/dropped", "embedders.json", "models/*"),
    # Ids, names of folders and counts.
    *("state.db:seen", "state.db:projects", "state.db:trusted_folders", "state.db:git_hooks"),
    *("state.db:note_folders", "state.db:drained", "state.db:mail_sessions", "outbox.db:dropped"),
    *("state.db:model_calls", "usage.db:*", "proxy/*", "health.log", "ratelimit-state.json"),
    *("projects/*/heads/*", "commits/*", "job:commit"),
    *("state.db:checkouts", "state.db:inner_projects", "state.db:project_doubts"),
    *("state.db:state_folder_birth", "state.db:transcripts_read", "sessions/*", "*-since"),
    *("job:rebuild", "state.db:turns_to_judge", "state.db:untold_rules"),
    *("state.db:imported_turns", "job:after import", "job:imported task"),
    "graphs/*",  # made from the source files, and following them
    "known-secrets*",  # hashes
    "speech/*",  # set phrases
)


def declared():
    stores = [store for feature in REGISTRY for store in feature.load().stores]
    return [place for store in stores for place in store.places]


def undeclared(places):
    patterns = [*declared(), *HOLDS_NO_ONES_WORDS]
    return sorted({one for one in places if not any(fnmatch(one, p) for p in patterns)})


def places_in(root):
    for path in root.rglob("*"):
        name = path.relative_to(root).as_posix()
        if not path.is_file() or name.endswith(("-wal", "-shm")):
            continue
        if path.suffix == ".db" and path.parent == root:
            with closing(apsw.Connection(str(path))) as connection:
                tables = connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
                yield from (f"{name}:{table}" for (table,) in tables)
        else:
            yield name


def holders(user, word=WORD):
    paths = [path for path in user.state.root.rglob("*") if "models" not in path.parts]
    return [
        str(path.relative_to(user.state.root))
        for path in paths
        if word in path.name or (path.is_file() and word.encode() in path.read_bytes().lower())
    ]


@pytest.fixture
def user(tmp_path, model):
    with Models() as server:
        user = User(tmp_path / "home").wire(model)
        user.server = server
        yield user
        user.close()


def plant(user, shop):
    learnings = [
        {"text": f"The {WORD} service needs its ttl", "kind": "gotcha", "confidence": confidence}
        for confidence in (0.9, 0.4)
    ]
    user.server.scripts = {
        "drain": [says(json.dumps({"learnings": learnings}))],
        "planner": [says(f"1. Where is {WORD}?")],
        "critic": [says("CORRECTIONS:\n- none\nVERDICT: accept")],
    }
    user.server.steps = [says(f"In short:\n{WORD} is slow.")]
    turn_everything_on(
        user,
        openai_compatible={"url": user.server.url},
        chat={"model": "openai://m"},
        drain={"model": "openai://drain"},
        gates={"corrections_needed": 1},
        consultants={"memory": True},
    )
    whole_life(user.session(shop))

    (session := user.session(shop)).start()
    session.prompt(f"Get the {WORD} tests green. Never run `{WORD} deploy` here.")
    error = f"Exit code 1\nKeyError: no ttl for {WORD}"
    session.tool("Bash", error, failed=True, command="pytest -q")
    session.tool("Edit", file_path=str(shop / "settings.py"))
    session.tool("Bash", command="pytest")
    session.tool("TaskCreate", "Task #1 created successfully", subject=f"Tell the {WORD} team")
    replay(session, "PreToolUse.Bash", tool_input={"command": f"git push -f {WORD}"})
    session.stop(f"The cause was that {WORD} had no default ttl. Next: restart {WORD}.")
    session.turn(f"No, that belongs in the {WORD} importer", "Moved.")
    user.call("wrapup", shop, session=session.id, summary=f"On {WORD}", next=f"Ship {WORD}")
    user.call("mail send", shop, to=session.id, subject=f"About {WORD}", body=f"See\n{WORD}")
    session.fire("SessionEnd")

    vault = write_files(user.folder(), {"trip.md": f"# Trip\nThe ferry to {WORD} leaves at six."})
    user.cli("notes", "add", vault, cwd=shop)
    old = {"text": f"## Prompt\nList {WORD}\n\n## Result\nFour.", "time": "2020-01-01"}
    user.load(shop, old | {"kind": "general"})
    user.call("consolidate", shop)
    user.call("knowledge create", shop, entities=[{"name": WORD, "entityType": "service"}])
    user.call("slot append", shop, name="todo", text=f"feed {WORD}\nbuy milk")
    user.cli("corpus", "save", "trip", WORD, cwd=shop)
    user.run("claude-advisor", "turn", "t", "--first", "--message", "Is it slow?", cwd=shop)
    user.run("claude-consultants", "consult", "--message", f"Is {WORD} slow?", cwd=shop)
    user.settle()
    eventually(lambda: user.call("review"))
    user.call("memory backup")
    for name, backup in (("state.db", "state-before-upgrade.db"), ("agents.db", "agents.db")):
        with closing(apsw.Connection(str(user.state.root / name))) as connection:
            connection.execute("VACUUM INTO ?", (str(user.state.backups / backup),))
    user.session(shop).prompt(f"And who owns {WORD}?")


@pytest.mark.parametrize("features", ["on", "off"])
@pytest.mark.slow
def test_a_planted_word_is_found_everywhere_and_then_in_no_byte(user, features):
    commit_all(shop := write_files(user.repository(), {"settings.py": "TTL = 1\n"}))
    plant(user, shop)
    kept = user.remember(shop, "Invoices are numbered by year")
    assert undeclared(places_in(user.state.root)) == []
    if features == "off":
        user.cli("disable", "proxy")
        user.use(session_context={"enabled": False})
        user.ctl("restart")

    preview = user.json("memory", "forget", "--query", WORD, cwd=shop, code=1)
    assert preview["counts"].keys() >= {
        *("memories", "turns", "backups", "primers", "wrap-ups", "slots", "instincts", "corpora"),
        *("learnings under review", "consolidation's journals", "conversations", "corrections"),
        *("gates", "the guards' log", "mail", "titles", "talks with the advisor", "consultations"),
        *("events waiting for mqtt", "events waiting for mongo", "consultants' notes"),
        "backups from before an upgrade",
    }
    assert len(preview["pieces"]) == sum(preview["counts"].values())
    report = user.json("memory", "forget", "--query", WORD, "--yes", cwd=shop)
    assert (report["counts"], report["forgotten"]) == (preview["counts"], preview["selected"])
    assert not [copy for copy in report["copies"] if "failed" in copy["what"]]
    assert holders(user) == []

    user.ctl("restart")
    user.cli("import", "transcripts")
    assert kept in [memory["id"] for memory in user.memories(shop)]
    assert holders(user) == [] and holders(user, "buy milk")
    assert WORD not in (user.home / ".claude" / "gates.json").read_text()


@pytest.mark.parametrize("features", ["on", "off"])
@pytest.mark.slow
def test_a_planted_word_is_masked_everywhere_and_what_held_it_is_kept(user, features):
    commit_all(shop := write_files(user.repository(), {"settings.py": "TTL = 1\n"}))
    plant(user, shop)
    if features == "off":
        user.cli("disable", "proxy")
        user.use(session_context={"enabled": False})
        user.ctl("restart")
    preview = user.json("memory", "mask", "--dry-run", stdin=WORD.encode(), code=1)
    before = {one["id"]: one["text"].replace(WORD, MASK) for one in user.memories()}

    report = user.json("memory", "mask", "--yes", stdin=WORD.encode())
    assert WORD not in json.dumps([preview, report]).lower()
    assert report["rewritten"].keys() >= {
        *("memories", "turns", "backups", "primers", "wrap-ups", "slots", "corpora", "mail"),
        *("learnings under review", "consolidation's journals", "conversations", "consultations"),
        *("the guards' log", "talks with the advisor", "consultants' notes"),
        *("events waiting for mqtt", "events waiting for mongo"),
    }
    assert report["removed"].keys() == {
        *("titles", "corrections", "settled corrections", "gates"),
        "instincts",  # its file is named after the error
        "backups from before an upgrade",
    }
    assert not [copy for copy in report["copies"] if "failed" in copy["what"]]
    assert "your notes" in [copy["where"] for copy in report["copies"]]
    assert holders(user) == []
    assert {one["id"]: one["text"] for one in user.memories()} == before

    # Every store still reads its pieces, now with the mask in them.
    kept = user.json("memory", "forget", "--all", "--query", MASK, code=1)
    assert kept["counts"].keys() >= report["rewritten"].keys()
    assert not [copy for copy in kept["copies"] if "failed" in copy["what"]]
    user.ctl("restart")
    user.cli("import", "transcripts")
    user.cli("memory", "restore")
    assert holders(user) == [] and holders(user, f"feed {MASK}\nbuy milk".lower())
    assert WORD not in (user.home / ".claude" / "gates.json").read_text()


def test_every_job_with_a_record_as_its_payload_is_declared():
    jobs = [job for feature in REGISTRY for job in feature.load().jobs]
    records = [
        j for j in jobs if isinstance(j.payload, type) and issubclass(j.payload, msgspec.Struct)
    ]
    assert records and undeclared(f"job:{job.kind}" for job in records) == []


def test_a_new_table_or_file_would_be_noticed():
    new = ["motd/today.txt", "projects/p/diaries/one.md", "state.db:diary"]
    assert undeclared(new) == new
