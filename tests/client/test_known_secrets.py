"""A secret that was labelled once is masked wherever it comes back."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claude_hooks.client import control, rpc, spool
from claude_hooks.client.common import redact_events
from claude_hooks.client.common.redact import (
    MASK,
    learn,
    redact,
    redact_within,
    remember_in,
    save_known,
)
from claude_hooks.client.common.redaction import known
from claude_hooks.client.common.redaction.known import KnownSecrets
from tests.support.made_up import characters, password
from tests.support.user import eventually


def knows(store, secret):
    return any(store.find(f"it was {secret} today"))


@pytest.mark.parametrize(
    "place",
    [
        "I used {} to log in",
        "({}), or so",
        "**`{}`**",
        "https://example.com/login/{}?next=1",
        "?q=user%3A{}%20",
        "请用{}登录",
        "7z x -p{} a.7z",
        "first\\n{}\\nlast",
        "\x1b[31m{}\x1b[0m",
        "backup_{}_2026.sql",
    ],
)
def test_it_is_masked_wherever_it_stands(place):
    learn(f"DB_PASSWORD={(secret := password())}")
    assert redact(place.format(secret)) == place.format(MASK)


def test_it_is_masked_as_a_url_spells_it():
    learn(f"DB_PASSWORD={(secret := password() + '@#x')}")
    assert redact(f"open /{quote(secret)}/") == f"open /{MASK}/"


def test_a_long_one_is_masked_to_its_end():
    learn(f"API_TOKEN={(secret := characters(700))}")
    assert redact(f"use {secret} now") == f"use {MASK} now"


@pytest.mark.parametrize(
    "repeated", ["Jo Bloggs", "leaves the company in", "DE4450010517", "下个月离开公司"]
)
def test_parts_of_a_private_span_are_masked(repeated):
    learn("<private>Tell Jo Bloggs that he leaves the company in May, DE4450010517</private>")
    learn("<private>他将在下个月离开公司去上海</private>")
    assert redact(f"So: {repeated}!") == f"So: {MASK}!"
    assert redact("the company") == "the company"


def test_a_text_that_labels_a_secret_loses_it_everywhere_and_teaches_nothing():
    secret = password()
    assert secret not in redact(f"Try {secret} first. password: {secret}")
    assert secret not in redact_within(f"Try {secret}. {'word ' * 20_000} password: {secret}", 200)
    assert redact(secret) == secret


@settings(max_examples=20)
@given(st.integers(63_950, 64_010), st.sampled_from(["\n", " ", ","]))
def test_it_is_learnt_at_any_place_in_a_long_text(before, separator):
    secret = password()
    filler = f"abcdefg{separator}" * 9000
    learn(f"{filler[:before]} DB_PASSWORD={secret} {filler}")
    assert redact(secret) == MASK


def test_processes_share_what_they_learn_and_write_no_secret(tmp_path):
    one, other = KnownSecrets(tmp_path / "known"), KnownSecrets(tmp_path / "known")
    secrets = [password() for _ in range(200)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda store, secret: store.add([secret]), [one, other] * 100, secrets))
    one.save()
    other.save()
    for store in (one, other, KnownSecrets(tmp_path / "known")):
        assert all(knows(store, secret) for secret in secrets)
    assert not any(secret[:6].encode() in (tmp_path / "known").read_bytes() for secret in secrets)


def test_what_cannot_be_written_is_remembered_and_written_later(tmp_path):
    path = tmp_path / "not there yet" / "known"
    remember_in(path)
    learn(f"password: {(secret := password())}")
    assert redact(secret) == MASK
    with pytest.raises(OSError):
        save_known()
    path.parent.mkdir()
    KnownSecrets(path).add([other := password()])  # under a key of its own
    save_known()
    assert knows(KnownSecrets(path), secret)
    assert redact(other) == MASK


@pytest.mark.parametrize("damage", [lambda data: data + b"\1\2\3", lambda data: b"\0" * 10])
def test_a_damaged_file_is_mended(tmp_path, damage):
    store = KnownSecrets(path := tmp_path / "known")
    store.add([first := password()])
    path.write_bytes(damage(path.read_bytes()))
    store.add([second := password()])
    assert knows(KnownSecrets(path), first)
    assert knows(KnownSecrets(path), second)


def test_deleting_the_file_makes_every_secret_unknown(tmp_path):
    store = KnownSecrets(tmp_path / "known")
    store.add([secret := password()])
    (tmp_path / "known").unlink()
    assert not knows(store, secret)


@pytest.mark.slow
def test_a_flood_of_fixtures_is_bounded_and_spares_real_secrets(tmp_path):
    remember_in(path := tmp_path / "known")
    real = [password() for _ in range(30)]
    learn(f"the password is {real[0]}")
    learn("\n".join(f"API_KEY={secret}" for secret in real[1:]))
    flooded = KnownSecrets(path)
    for _ in range(5):
        flooded.add([password() for _ in range(known.SHELF_SIZE)])
    assert path.stat().st_size < 330_000
    assert all(knows(KnownSecrets(path), secret) for secret in real[:2])
    assert redact(" ".join(real)) == " ".join([MASK] * 30)


@pytest.mark.parametrize("meanwhile", ["restart", "stop", "other sessions"])
@pytest.mark.slow
def test_it_stays_masked_in_later_sessions(user, meanwhile):
    folder, secret, name = user.folder(), password(), "Jo Bloggs"
    user.session(folder).turn(
        f"Log in as <private>{name}</private>, the password is {secret}", "Billing lets us in."
    )
    user.settle()
    if meanwhile == "other sessions":
        for _ in range(260):
            user.session(folder).start()
    else:
        control.stop(user.state)
    if meanwhile == "restart":
        control.start(user.state)
    user.session(folder).turn(
        f"Why does the export refuse {name} with {secret}?",
        f"The cause is that {secret} has expired; I fixed the export to say so.",
        edits=["export.py"],
    )
    assert secret.encode() not in user.stored_bytes()
    control.start(user.state)
    assert any(f"{MASK} has expired" in text for text in user.texts())
    assert secret.encode() not in user.stored_bytes()
    assert name.encode() not in user.stored_bytes()


@pytest.mark.slow
def test_the_spool_learns_from_the_tool_results_of_its_turn(user):
    control.stop(user.state)
    session, secret = user.session(user.folder()), password()
    session.prompt("Why can the app not reach the database?")
    session.tool("Bash", f"DB_HOST=db\nDB_PASSWORD={secret}\n", command="cat .env")
    session.tool("Edit", file_path=str(session.cwd / "db.py"))
    session.stop(f"The cause: the server refuses {secret}, which has expired.")
    assert f"refuses {MASK}, which".encode() in user.stored_bytes()
    assert secret.encode() not in user.stored_bytes()
    control.start(user.state)
    user.remember(session.cwd, f"The old login was {secret}.")
    assert secret.encode() not in user.stored_bytes()


@pytest.mark.slow
def test_a_reply_is_left_to_the_transcript_if_the_spool_runs_out_of_time(user, monkeypatch):
    control.stop(user.state)
    session, secret = user.session(user.folder()), password()
    session.prompt(f"Why can the app not reach the database? The password is {secret}")
    session.append("not JSON")
    session.tool("Edit", file_path=str(session.cwd / "db.py"))
    session.say(reply := f"The cause: the server refuses {secret}, which has expired.")
    payload = json.dumps(session.payload("Stop", last_assistant_message=reply)).encode()
    monkeypatch.setattr(redact_events, "_SECONDS", -1)
    spool.fall_back(str(user.state), "Stop", payload, len(payload), "spool:memory", None, b"")
    assert b"has expired" not in user.stored_bytes()
    control.start(user.state)
    (text,) = user.texts()
    assert f"refuses {MASK}, which has expired" in text


@pytest.mark.slow
def test_the_daemon_says_when_it_cannot_write_and_writes_when_it_can(user):
    (obstacle := user.state.known_secrets.with_suffix(".lock")).mkdir()
    folder, secret = user.folder(), password()
    user.session(folder).turn(f"The password is {secret}", "Billing lets us in.")
    eventually(lambda: "known-secrets" in user.problems())
    obstacle.rmdir()
    eventually(lambda: "known-secrets" not in user.problems())
    assert knows(KnownSecrets(user.state.known_secrets), secret)


def test_what_was_stored_before_a_secret_was_known_is_given_out_without_it(shared, project):
    secret = password()
    shared.remember(project, f"The billing export logs in to the ledger with {secret}.")
    shared.session(project).turn(f"The password is {secret}", "Noted.")
    shared.settle()
    session = shared.session(project)
    given = json.dumps(session.start()) + session.prompt("How does the billing export log in?")
    request = rpc.request("memory_search", {"query": "billing export ledger"})
    found = json.dumps(rpc.call(shared.state, request | {"cwd": str(project), "tool": True}))
    for text in (given, found):
        assert f"to the ledger with {MASK}" in text
        assert secret not in text


def test_a_named_secret_is_found_within_words_and_is_not_pushed_out(tmp_path, monkeypatch):
    monkeypatch.setattr(known, "SHELF_SIZE", 10)
    store = KnownSecrets(tmp_path / "known")
    store.add(["swordfish"], are_named=True)
    for _ in range(50):
        store.add([met := password()])
    later = KnownSecrets(tmp_path / "known")
    assert [span[:2] for span in later.find(f"myswordfish2 {met}", only_named=True)] == [(2, 11)]
    assert knows(later, met)
