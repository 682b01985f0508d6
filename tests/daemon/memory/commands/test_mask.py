"""Redaction has missed a password, and the user masks it without losing the work."""

import json
import os
import pty
import select
import subprocess
from contextlib import closing

import apsw
import pytest

from claude_hooks.client.common.redact import MASK
from tests.support.user import write_files

SECRET = "swordfish"
QUESTION = f"Log in with {SECRET} and find out why the invoice export times out on large accounts"
ANSWER = f"The cause was a missing index on invoices.account_id. I got in with {SECRET}."
AGAIN = "the invoice export is timing out again for a large account"


def mask(user, secret=SECRET, *flags, **options):
    return user.json("memory", "mask", *flags, stdin=f"{secret}\n".encode(), **options)


def is_stored(user, text=SECRET):
    user.settle()
    return text.encode() in user.stored_bytes()


def masked(value):
    return json.loads(json.dumps(value).replace(SECRET, MASK))


@pytest.mark.slow
def test_the_memory_stays_as_it_was_but_for_the_secret_and_nothing_brings_that_back(full_user):
    user, shop = full_user, full_user.repository()
    (session := user.session(shop)).turn(QUESTION, ANSWER, commands=[f"login x{SECRET}2"])
    (memory,) = user.memories(shop)
    user.call("memory edit", shop, id=memory["id"], tag=["ops", f"pw-{SECRET}"])
    user.call("memory pin", id=memory["id"])
    user.call("memory mark", id=memory["id"], verdict="useful")
    user.call("memory backup")
    user.call("memory backup", file=str(own := user.home / "own.db"))
    export = user.cli("memory", "export", cwd=shop).stdout
    before = user.call("memory show", id=memory["id"])

    done = user.cli("memory", "mask", stdin=SECRET.encode())
    assert SECRET not in done.stdout + done.stderr
    assert f"[{memory['id']}] Log in with {MASK} and" in done.stdout
    assert "Masked it in memories (1), turns (1), backups (1)" in done.stdout
    for named in (session.transcript, own, "your exports", "Change the secret"):
        assert str(named) in done.stdout
    assert not is_stored(user)
    after = user.call("memory show", id=memory["id"])
    assert after | {"version": ""} == masked(before) | {"version": ""}
    assert user.json("memory", "stats", "--all")["embedded"] == 1

    user.ctl("restart")
    user.cli("import", "transcripts")
    user.cli("memory", "import", "-", stdin=export.encode(), cwd=shop)
    for arguments in ([], ["--replace"], [own], [own, "--replace"], [own, "--salvage"]):
        user.cli("memory", "restore", *arguments)
        assert user.texts(shop) == [after["text"]] and not is_stored(user)
    user.call("memory unpin", id=memory["id"])
    assert "missing index" in user.session(shop).prompt(AGAIN)


@pytest.mark.slow
def test_a_task_that_goes_on_stays_one_memory_without_the_secret(full_user):
    user, shop = full_user, full_user.repository()
    (session := user.session(shop)).turn(QUESTION, ANSWER, edits=[f"{SECRET}.py"])
    (memory,) = user.memories(shop)
    session.prompt(f"That did not help, the invoice export still times out. Use my{SECRET} again")
    mask(user)
    session.tool("Edit", file_path=str(shop / "export.py"))
    session.stop(f"The export also loaded every invoice at once; it pages now. {SECRET} works.")
    (grown,) = user.memories(shop)
    assert grown["id"] == memory["id"] and len(grown["sources"]) == 2
    assert f"my{MASK}" in grown["text"] and f"{MASK}.py" in grown["files"]
    assert not is_stored(user)

    user.ctl("stop")
    for path in user.state.root.glob("state.db*"):
        path.unlink()
    user.ctl("start")
    user.cli("import", "transcripts")
    assert user.texts(shop) == [grown["text"]] and not is_stored(user)


def test_a_rule_and_an_edited_memorys_history_are_kept_masked(full_user):
    user, shop = full_user, full_user.repository()
    user.session(shop).turn(f"Always log in to staging with {SECRET}.", "Understood.")
    note = user.remember(user.folder(), f"The vault opens with {SECRET}")
    user.call("memory edit", id=note, text="The vault opens with a word")
    (rule,) = user.call("rules", shop)
    mask(user)
    assert user.call("rules", shop) == [masked(rule)]
    (old,) = user.call("memory show", id=note)["history"]
    assert old["text"] == f"The vault opens with {MASK}" and not is_stored(user)


def test_two_memories_that_become_the_same_are_merged(user):
    shop = user.folder()
    rows = [
        {"id": "older", "text": f"It opens with {SECRET}", "pinned": True, "time": "2024-01-01"},
        {"id": "newer", "text": f"It opens with {MASK}", "tags": ["vault"]},
    ]
    user.load(shop, *rows)
    user.call("memory backup")
    assert not mask(user)["copies"]
    (one,) = user.memories(shop)
    assert (one["id"], one["pinned"], one["tags"]) == ("newer", True, ["vault"])
    assert user.call("memory show", id="older")["id"] == "newer" and not is_stored(user)


@pytest.mark.parametrize("form", ["markdown", "xml"])
def test_it_is_found_as_json_and_xml_escape_it(user, form):
    user.use(memory={"summary_format": form})
    secret, shop = 'quök<a>&"\\zebra', user.repository()
    reply = f"{ANSWER} The file has {json.dumps({'door': secret})}."
    user.session(shop).turn(f"Try {secret} on the invoice export that times out", reply)
    user.load(shop, {"text": "Doors", "metadata": {secret: [f"a {secret}"]}})
    assert len(mask(user, secret)["masked"]) == 2
    assert not is_stored(user, "zebra") and all(map(str.strip, user.texts(shop)))
    assert user.call("memory list", shop)[0]["metadata"] == {MASK: [f"a {MASK}"]}


def test_a_common_word_needs_yes(user):
    shop = user.folder()
    user.load(shop, *({"text": f"Invoice {n} is about the {SECRET}"} for n in range(6)))
    done = user.cli("memory", "mask", stdin=SECRET.encode(), code=1)
    assert "Nothing was masked" in done.stdout and "--yes" in done.stdout
    assert len(mask(user, code=1)["pieces"]) == 6
    user.remember(shop, f"We had {SECRET} for lunch")
    assert all(SECRET in text for text in user.texts(shop))
    assert len(mask(user, SECRET, "--yes")["masked"]) == 7 and not is_stored(user)


@pytest.mark.slow
def test_at_a_terminal_it_is_not_shown_and_the_user_is_asked(user):
    user.load(user.folder(), *({"text": f"Invoice {n} is about {SECRET}"} for n in range(6)))
    ours, theirs = pty.openpty()
    command = [user.programs / "claude-hooks", "memory", "mask"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(command, env=user.env, start_new_session=True, **streams) as process:
        screen = b""
        try:
            for awaited, typed in (("shown): ", SECRET), ("[y/N] ", "y"), ("Change the", "")):
                while awaited.encode() not in screen:
                    assert select.select([ours], [], [], 60)[0], screen
                    screen += os.read(ours, 4096)
                os.write(ours, f"{typed}\n".encode())
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
    assert SECRET.encode() not in screen and not is_stored(user)


def test_a_run_that_broke_off_is_mended_by_the_next(user):
    shop = user.repository()
    user.session(shop).turn(QUESTION, ANSWER)
    user.settle()
    with closing(apsw.Connection(str(user.state.root / "state.db"))) as connection:
        connection.set_busy_timeout(5000)
        connection.execute(
            "CREATE TRIGGER fault BEFORE INSERT ON turn_log BEGIN SELECT RAISE(FAIL, 'no'); END"
        )
        report = mask(user, code=1)
        assert "run this again" in report["copies"][0]["what"] and is_stored(user)
        connection.execute("DROP TRIGGER fault")
    user.ctl("restart")
    assert mask(user)["rewritten"] == {"turns": 1}
    assert len(user.texts(shop)) == 1 and not is_stored(user)


def test_a_title_that_spells_it_with_a_capital_is_removed(user):
    user.turn_on(titles={})
    user.session(user.repository()).turn(f"{SECRET} no longer opens the invoice export", ANSWER)
    assert is_stored(user, SECRET.capitalize())
    assert "titles" in mask(user)["removed"] and not is_stored(user, SECRET[1:])


def test_a_dropped_rule_does_not_come_back_masked(full_user):
    user, shop = full_user, full_user.repository()
    (session := user.session(shop)).prompt(f"Always log in to staging with {SECRET}.")
    user.settle()
    (rule,) = user.call("rules", shop)
    user.call("rules drop", ids=[rule["id"]])
    mask(user)
    session.stop("Understood.")
    assert not is_stored(user) and user.call("rules", shop) == []


def test_a_file_that_no_store_covers_is_named(user):
    write_files(user.state.root, {"my notes.txt": SECRET})
    (copy,) = mask(user)["copies"]
    assert copy["where"].endswith("my notes.txt")


@pytest.mark.parametrize(
    ("given", "answer"),
    [
        (b"", "no value was given"),
        (b"abc\n", "under 4 characters"),
        (b"walrus\nnarwhal\n", "several lines"),
        (MASK.encode(), "the mask itself"),
        (b"wal\xffrus", "not UTF-8"),
        (b"walrus" * 1000, "over the limit"),
    ],
    ids=["empty", "short", "lines", "mask", "bytes", "long"],
)
def test_bad_input_gets_one_line(shared, given, answer):
    (line,) = shared.cli("memory", "mask", stdin=given, code=1).stderr.splitlines()
    assert answer in line and "walrus" not in line


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_byte_order_mark_and_a_line_ending_are_no_part_of_it(shared, project, encoding):
    shared.remember(project, f"The door opens with {encoding}otter, they say")
    shared.cli("memory", "mask", stdin=f"{encoding}otter\r\n".encode(encoding))
    assert shared.texts(project) == [f"The door opens with {MASK}, they say"]


@pytest.mark.parametrize("argument", ["walrus", "--secret=walrus", "--yes=walrus"])
def test_as_an_argument_it_is_refused_and_not_repeated(shared, argument):
    error = shared.cli("memory", "mask", argument, code=2).stderr
    assert "pipe it in" in error and "walrus" not in error


def test_an_unattended_session_cannot_mask(shared, project):
    shared.remember(project, "Never touch the walrus")
    unattended = {"CLAUDE_CODE_SESSION_ATTENDED": "0"}
    done = shared.cli("memory", "mask", "--yes", stdin=b"walrus", env=unattended, code=1)
    assert "attended" in done.stderr and shared.texts(project) == ["Never touch the walrus"]
