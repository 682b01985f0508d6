"""Machines that each have a copy of one folder, and something that carries its files between."""

import codecs
import json
import random
import shutil
from contextlib import ExitStack, closing, suppress

import pytest

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import MASK
from claude_hooks.providers.backends.folder.files import SUBFOLDER
from tests.conftest import in_full_run
from tests.daemon.memory.commands.test_mask import SECRET, is_stored, mask
from tests.daemon.memory.sync.test_sharing import AGAIN, ANSWER, ORIGIN, QUESTION, state_of
from tests.support.carriers import SYNCTHING, Cloud, Syncthing, deliver, files_in, text_in
from tests.support.user import User, eventually, git


def join(user, **more):
    user.use(providers={"folder": {"enabled": True, "path": str(user.synced)} | more})


@pytest.fixture
def machine(tmp_path):
    with ExitStack() as stack:

        def make(name, model=None, joined=True):
            user = stack.enter_context(closing(User(tmp_path / name).wire(model)))
            user.synced, user.shop = user.folder("Sync"), user.repository("shop", ORIGIN)
            if joined:
                join(user)
                user.memories()
            return user

        yield make


@pytest.fixture
def cloud():
    return Cloud()


def settle(cloud, *users):
    """Until a whole round changes no file, which also shows that they do not answer for ever."""
    for _ in range(12):
        before = dict(cloud.files)
        for user in users:
            cloud.sync(user.synced)
            user.memories()
            cloud.sync(user.synced)
        if cloud.files == before:
            break
    else:
        pytest.fail("the machines keep writing")
    assert all(state_of(user) == state_of(users[0]) for user in users)


def finding(user):
    return user.checks()["provider.folder"]["finding"]


def test_one_command_shares_what_is_stored_and_the_rest_arrives_unasked(machine, cloud, model):
    here, there = machine("a", model, joined=False), machine("b", model, joined=False)
    here.session(here.shop).turn(QUESTION, ANSWER)
    here.settle()
    assert "no folder" in here.cli("setup", "--folder", "typo", code=1).stderr
    for user in (here, there):
        assert "not encrypted" in user.cli("setup", "--folder", "Sync").stdout
    cloud.sync(here.synced, there.synced)
    eventually(lambda: ANSWER.encode() in there.stored_bytes())
    there.settle()
    assert there.session(there.shop).prompt(AGAIN).count(ANSWER) == 1
    (name,) = files_in(here.synced)
    assert f"seen: {name.split('.')[0]}; 0 waiting to be sent; nothing unreadable" in finding(there)


def test_a_limit_that_names_no_project_is_pointed_out(machine):
    here = machine("a", joined=False)
    here.remember(here.shop, "Port is 1")
    key = here.call("project show", here.shop)["key"]
    said = here.cli("setup", "--folder", "Sync", "--only", key, "--only", "shpo").stdout
    assert "no project here is called shpo;" in said and f"is called {key}" not in said
    here.cli("config", "set", "providers.folder.projects", "[]")
    assert "every project and" in here.cli("setup", "--folder", "Sync").stdout


@pytest.mark.slow
def test_what_both_changed_while_apart_is_all_kept(machine, cloud):
    here, there = machine("a"), machine("b")
    edited, doomed = (here.remember(here.shop, text) for text in ("Port is 1", "Host is alpha"))
    settle(cloud, here, there)
    here.call("memory edit", id=edited, text="Port is 2", tag=["ops"])
    here.call("memory forget", ids=[doomed])
    here.load(here.shop, {"id": "same", "text": "Cats are allowed"}, {"text": "Said twice"})
    there.call("memory edit", id=edited, text="Port is 3")
    there.call("memory pin", id=doomed)
    there.load(there.shop, {"id": "same", "text": "Dogs are not"}, {"text": "Said twice"})
    cloud.sync(here.synced, there.synced, here.synced)  # so that both merge at once
    here.memories(), there.memories()
    settle(cloud, here, there, machine("late"))
    assert sorted(there.texts()) == ["Cats are allowed", "Dogs are not", "Port is 3", "Said twice"]
    memory = here.call("memory show", id=edited)
    assert {old["text"] for old in memory["history"]} == {"Port is 1", "Port is 2"}
    assert memory["tags"] == ["ops"] and "alpha" not in text_in(here.synced, there.synced)


@pytest.mark.slow
def test_a_forget_empties_the_file_of_a_machine_that_is_away_and_stays_so(machine, cloud):
    away, here = machine("a"), machine("b")
    note = away.remember(away.shop, "The quokka ledger lives in vault seven")
    away.call("memory edit", id=note, text="The quokka ledger has moved")
    away.call("memory backup")
    settle(cloud, away, here)
    ((name, stale),) = files_in(here.synced).items()
    away.remember(away.shop, "Written on the train")
    assert "git's history" in here.cli("memory", "forget", note).stdout
    assert "quokka" not in text_in(here.synced)
    cloud.sync(here.synced)
    settle(cloud, away, here)
    deliver(here.synced, cloud.conflict_name(name), stale)
    deliver(here.synced, cloud.conflict_name(name), stale[:-40])
    settle(cloud, here, late := machine("late"), away)
    for user in (away, here, late):
        assert user.texts() == ["Written on the train"]
        assert "quokka" not in text_in(user.synced) and b"quokka" not in user.stored_bytes()


def test_a_forgotten_wording_leaves_the_line_of_a_machine_that_pinned_it_meanwhile(machine, cloud):
    here, there = machine("a"), machine("b")
    note = here.remember(here.shop, "The quokka ledger")
    settle(cloud, here, there)
    there.call("memory pin", id=note)
    here.call("memory edit", id=note, text="The ledger")
    here.call("memory forget", ids=[here.call("memory show", id=note)["history"][0]["id"]])
    settle(cloud, here, there)
    assert [(one["text"], one["pinned"]) for one in there.memories()] == [("The ledger", True)]
    assert "quokka" not in text_in(here.synced, there.synced)


@pytest.mark.slow
def test_a_masked_secret_leaves_every_version_and_an_edit_made_meanwhile(machine, cloud):
    here, there = machine("a"), machine("b")
    note = there.remember(there.shop, f"The vault opens with {SECRET}")
    there.call("memory pin", id=note)
    settle(cloud, here, there)
    there.call("memory edit", id=note, text=f"The safe opens with {SECRET} on Mondays")
    mask(here)
    assert SECRET not in text_in(here.synced)
    settle(cloud, here, there)
    assert SECRET not in text_in(here.synced, there.synced)
    assert not is_stored(here) and not is_stored(there)
    assert f"The safe opens with {MASK} on Mondays" in json.dumps(state_of(here))


def test_an_emptied_folder_is_an_outage_until_it_is_filled_again(machine):
    user = machine("a")
    user.remember(user.shop, "We use port 8123")
    shutil.rmtree(user.synced / SUBFOLDER)
    user.remember(user.shop, "Deploys go out on Fridays")
    assert "missing or empty" in finding(user) and len(user.texts()) == 2
    assert not list(user.synced.iterdir())
    user.cli("setup", "--folder", user.synced)
    assert "8123" in text_in(user.synced) and "Fridays" in text_in(user.synced)
    for path in (user.synced / SUBFOLDER).glob("*.jsonl"):
        path.unlink()
    assert len(user.texts()) == 2 and "8123" in text_in(user.synced)


@pytest.mark.slow
def test_damaged_and_newer_lines_are_told_of_and_hold_up_no_other(machine):
    here, there = machine("a"), machine("b")
    here.remember(here.shop, "We use port 8123")
    ((name, line),) = files_in(here.synced).items()
    deliver(there.synced, name, line[:-30])
    assert not there.texts() and "nothing unreadable" in finding(there)
    newer = line.replace(b'"format":1', b'"format":2').replace(b"8123", b"9999")
    deliver(there.synced, name, b"\xff{]\n" + newer + line.replace(b"\n", b"\r\n"))
    assert there.texts() == ["We use port 8123"]
    assert "newer format" in finding(there) and "passed over: 1" in finding(there)
    assert "upgrade" in there.problems()["provider.folder.files"]["fix"]


def test_copies_as_editors_and_carriers_leave_them_are_read_and_wiped(machine):
    here, there = machine("a"), machine("b")
    forgotten = here.remember(here.shop, "The merger is with Zebrafish")
    ((name, line),) = files_in(here.synced).items()
    deliver(there.synced, name, codecs.BOM_UTF8 + line)
    assert there.texts() == ["The merger is with Zebrafish"]
    timed = name.replace(".jsonl", " (conflict at 9.30\u202fAM).jsonl")
    for copy in (timed, f"{name}.orig", f"{name}.conflict1"):
        deliver(there.synced, copy, line)
    there.cli("memory", "forget", forgotten, "--yes")
    assert not there.texts() and "nothing unreadable" in finding(there)
    assert not any(b"Zebra" in one.read_bytes() for one in (there.synced / SUBFOLDER).iterdir())


def test_a_cloned_state_folder_and_a_lost_index_lose_nothing(machine, cloud):
    here, clone = machine("a"), machine("b", joined=False)
    note = here.remember(here.shop, "Port is 1")
    here.ctl("stop")
    for name in ("memory.db", "folder.db"):
        shutil.copy(here.state.root / name, clone.state.root)
    shutil.copytree(here.synced, clone.synced, dirs_exist_ok=True)
    join(clone)
    (here.state.root / "folder.db").write_bytes(b"damaged" * 1000)
    here.ctl("start")
    here.call("memory edit", id=note, text="Port is 2")
    clone.call("memory edit", id=note, text="Port is 3")
    settle(cloud, here, clone)
    assert all(f"Port is {number}" in str(state_of(here)) for number in (1, 2, 3))


@pytest.mark.parametrize("carrier", ["folder", pytest.param("pgvector", marks=pytest.mark.slow)])
def test_where_work_stopped_travels_until_it_is_finished_or_forgotten(
    machine, model, carrier, request
):
    here, there = machine("a", model, joined=False), machine("b", model, joined=False)
    place = {"path": str(here.synced)}
    if carrier == "pgvector":
        place = {"dsn": request.getfixturevalue("dsn")}

    def start(user):
        here.memories(), there.memories(), here.memories()
        return json.dumps(user.session(user.shop).start(), ensure_ascii=False)

    for user in (here, there):
        user.use(providers={carrier: {"enabled": True} | place})
    here.session(here.shop).turn(
        "Add retries to the webhook sender",
        "I added retries with a growing delay.\n\nNext: document the quokka delays",
        edits=["sender.py"],
    )
    assert "quokka delays" in start(there) and " On " in start(there)
    assert "quokka delays" in start(here) and " On " not in start(here)
    git(there.shop, "checkout", "-qb", "other")
    assert "quokka" not in start(there)
    git(there.shop, "checkout", "-q", "-")
    session = there.session(there.shop)
    session.timestamp = "2036-12-01T10:00:00.000Z"
    session.turn("Write the manual's page on billing", "The page is written.", edits=["a.md"])
    assert "quokka" not in start(here) + start(there)
    there.call("wrapup", there.shop, next="Ask about the wombat contract")
    assert "wombat" in start(here)
    there.call("memory forget", there.shop, query="wombat", yes=True)
    assert "wombat" not in start(here) + text_in(here.synced)
    assert b"wombat" not in here.stored_bytes() + there.stored_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("carrier", ["Syncthing", "Dropbox"])
def test_a_state_folder_inside_a_synced_folder_is_told_of_once(user, carrier):
    (user.home / ".dropbox").mkdir()  # the program's settings
    assert "setup --folder" not in json.dumps(user.checks())
    user.ctl("restart")
    (user.state.root.parent / {"Syncthing": ".stfolder", "Dropbox": ".dropbox"}[carrier]).touch()
    user.session(user.home).start()
    user.settle()
    problem = user.problems()["state.shared"]
    assert carrier in problem["message"] and "setup --folder" in problem["fix"]
    assert "setup --folder" in json.dumps(user.checks())


ACTIONS = [
    *["add", "edit", "carry", "sync"] * 3,
    *("pin", "unpin", "forget", "erase-old", "cut", "stale", "unmount"),
]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, 4, 34])
def test_three_machines_converge_however_the_files_arrive(machine, cloud, seed):
    dice, users = random.Random(seed), [machine(name) for name in "abc"]
    said, forgotten = set(), set()
    for step in range(90):
        user, action = dice.choice(users), dice.choice(ACTIONS)
        text = f"word{dice.randrange(8)}" if seed % 2 else f"word{step}."
        known = sorted(user.memories(), key=lambda one: one["text"])
        one, names = dice.choice(known) if known else None, cloud.names(user.synced)
        with suppress(UserError):  # the text is taken
            if action == "sync":
                cloud.sync(user.synced)
            elif action in ("carry", "cut") and names:
                cut = dice.random() if action == "cut" else None
                cloud.carry(user.synced, dice.choice(names), cut=cut)
            elif action == "stale" and cloud.past:
                name, data = dice.choice(cloud.past)
                deliver(user.synced, cloud.conflict_name(name), data.replace(b"\n", b"\r\n"))
            elif action == "unmount":
                moved = user.synced.rename(user.home / "elsewhere")
                assert len(user.memories()) == len(known)
                moved.rename(user.synced)
                user.checks()
            elif action in ("forget", "erase-old") and one:
                doomed = one if action == "forget" else (one["history"] or [one])[0]
                user.call("memory forget", ids=[doomed["id"]])
                forgotten.add(doomed["text"])
            elif action in ("pin", "unpin") and one:
                user.call(f"memory {action}", id=one["id"])
            elif action == "edit" and one:
                user.call("memory edit", id=one["id"], text=text)
                said.add((one["id"], text))
            else:
                said.add((user.call("memory add", text=text, global_=True)["id"], text))
    settle(cloud, *users, machine("late"))
    state, folders = str(state_of(users[0])), text_in(*(user.synced for user in users))
    if seed % 2 == 0:  # else a forgotten text may be said anew
        assert not [text for text in forgotten if text in state + folders]
        kept = {one["id"] for one in state_of(users[0])}
        gone = {line["id"] for line in lines_of(cloud) if line["state"] == "forgotten"}
        assert kept == {one for one, _ in said} - gone
        assert not [t for one, t in said if one in kept and t not in forgotten and t not in state]


def lines_of(cloud):
    for line in b"\n".join(cloud.files.values()).splitlines():
        with suppress(ValueError):
            yield json.loads(line)


def work_apart_and_meet(here, there, meet):
    """`meet` carries the files until its condition holds."""
    note, doomed = (here.remember(here.shop, text) for text in ("Port is 1", "The quokka ledger"))
    meet(lambda: len(there.texts()) == 2)
    here.call("memory edit", id=note, text="Port is 2")
    here.remember(here.shop, "Written on the train")
    there.call("memory edit", id=note, text="Port is 3")
    there.call("memory forget", ids=[doomed])  # in the file to which the other has just appended

    def is_done():
        is_same = state_of(here) == state_of(there)
        return is_same and "quokka" not in text_in(here.synced, there.synced)

    meet(is_done)
    assert sorted(here.texts()) == ["Port is 3", "Written on the train"]
    assert "Port is 2" in str(state_of(there))
    assert "nothing unreadable" in finding(here) and "nothing unreadable" in finding(there)


@pytest.mark.slow
def test_git_carries_it_without_a_conflict_though_it_converts_line_endings(machine, tmp_path):
    here, there = machine("a", joined=False), machine("b", joined=False)
    git(tmp_path, "init", "-q", "--bare", "-b", "main", "hub")
    git(here.synced, "init", "-q", "-b", "main")
    git(here.synced, "commit", "-q", "--allow-empty", "-m", "begin")
    git(here.synced, "push", "-q", tmp_path / "hub", "main")
    git(there.synced, "clone", "-q", "-c", "core.autocrlf=true", tmp_path / "hub", ".")

    def meet(condition):
        for user in (here, there) * 3:
            user.memories()
            git(user.synced, "add", "-A")
            git(user.synced, "commit", "-q", "--allow-empty", "-m", "memory")
            git(user.synced, "pull", "-q", "--no-rebase", "--no-edit", tmp_path / "hub", "main")
            git(user.synced, "push", "-q", tmp_path / "hub", "main")
        assert condition()

    join(here), join(there)
    work_apart_and_meet(here, there, meet)
    assert "\r\n" in text_in(there.synced)


@pytest.mark.slow
def test_syncthing_carries_it(machine, request):
    in_full_run(request, SYNCTHING, "syncthing")
    here, there = machine("a"), machine("b")
    one, other = (Syncthing(user.folder("syncthing"), user.synced) for user in (here, there))
    one.share_with(other), other.share_with(one)

    def meet(condition):
        with one, other:
            eventually(condition, 120)

    work_apart_and_meet(here, there, meet)


def test_naming_the_folder_that_we_made_begins_no_second_memory_inside_it(machine):
    here, there = machine("a"), machine("b", joined=False)
    here.remember(here.shop, "Port is 1")
    ours = shutil.copytree(here.synced / SUBFOLDER, there.synced / SUBFOLDER)
    assert f"use {there.synced}" in there.cli("setup", "--folder", ours, code=1).stderr
    assert not (ours / SUBFOLDER).exists()
    there.cli("setup", "--folder", there.folder(SUBFOLDER))  # the user's own, of the same name
