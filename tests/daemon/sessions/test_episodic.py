import json
import urllib.error
import urllib.request

import pytest

from tests.support.servers import free_port
from tests.support.user import eventually

ASKED, SAID = (
    "Why do visitors get logged out every few minutes?",
    "The cookie lifetime was too short.",
)


def quotes(user, *words):
    user.settle()
    return [hit["raw"] for hit in user.json("episodic", *words)]


def test_conversations_outlive_their_transcripts_but_not_an_opt_out_or_a_forget(full_user):
    user, barred = full_user, full_user.folder()
    (barred / ".claude-hooks-disable").touch()
    for folder, text in (
        (user.folder(), "An earlier talk about zebras"),
        (barred, "Private zebras"),
    ):
        (earlier := user.session(folder)).prompt(text, fire=False)
        earlier.say("Noted.")
    assert "enable episodic" in user.cli("episodic", "x", code=1).stderr
    user.cli("enable", "episodic")
    user.ctl("start")
    session = user.session(user.folder())
    session.prompt(f"{ASKED} password=hunter2x9")
    session.say("Let me look at the quokka middleware.")
    session.tool("Bash", command="grep -r max_age .")
    session.stop(SAID)
    session.turn("thanks", "You are welcome.")
    user.settle()
    for path in session.transcript.parent.iterdir():
        path.unlink()
    assert SAID in quotes(user, "people lose their sign-in")[0]
    assert "grep -r max_age" in quotes(user, "quokka", "middleware")[0]
    assert ["earlier talk" in text for text in quotes(user, "zebras") if "zebras" in text] == [True]
    assert "You are welcome." in user.cli("episodic", "show", session.id).stdout
    assert b"hunter2x9" not in user.stored_bytes()
    user.call("memory forget", session=session.id, yes=True)
    assert b"quokka" not in user.stored_bytes()


def test_what_only_the_archive_holds_is_listed_forgotten_and_stays_out(user):
    user.cli("enable", "episodic")
    user.ctl("start")
    (session := user.session(folder := user.folder())).prompt("About wombats", fire=False)
    assert user.call("episodic sync")["exchanges"] == 1
    assert (
        "wombats" in user.cli("memory", "forget", "--query", "wombats", cwd=folder, code=1).stdout
    )
    user.call("memory forget", folder, query="wombats", yes=True)
    session.prompt("About numbats", fire=False)
    assert user.call("episodic sync")["exchanges"] == 1 and b"wombat" not in user.stored_bytes()


def request(url, token, body=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    sent = urllib.request.Request(url, body, headers | {"Authorization": f"Bearer {token}"})
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sent) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as error:
        return error.code


def test_the_server_needs_its_token_and_names_choose_no_path(full_user):
    user = full_user
    user.use(episodic={"server_port": (port := free_port())})
    user.cli("install", "--episodic-server")
    url, token = f"http://127.0.0.1:{port}", user.json("episodic", "token")["token"]
    for route, body in (
        ("health", None),
        ("stats", None),
        ("search?q=a", None),
        ("ingest", b""),
        ("sync", b""),
    ):
        assert request(f"{url}/{route}", "wrong", body) == 401
    assert request(f"{url}/health", token, Host="evil.example") == 403
    assert (
        request(f"{url}/health", token)["status"]
        == request(f"{url}/sync", token, b"")["status"]
        == "ok"
    )
    assert request(f"{url}/search", token) == request(f"{url}/search?q=a&limit=x", token) == 400
    records = [{"type": "user", "message": {"content": f"{ASKED} token=abc123xyz"}}]
    body, before = "\n".join(map(json.dumps, records)).encode(), set(user.home.parent.rglob("*"))
    assert request(f"{url}/ingest", token, body, X_Session_Id="../../a") == 400
    assert request(f"{url}/ingest", token, b"<html>", X_Session_Id="a") == 400
    assert (
        request(f"{url}/ingest", token, body, X_Session_Id="a", X_Project="../../b")["exchanges"]
        == 1
    )
    made = {path.name for path in set(user.home.parent.rglob("*")) - before}
    assert not [name for name in made if ".db" not in name and "known-secrets" not in name]
    (hit,) = request(f"{url}/search?query=visitors", token)["results"]
    assert "logged out" in hit["quote"] and "abc123xyz" not in hit["raw"]
    assert request(f"{url}/stats", token)["conversations"] == 1


@pytest.mark.slow
def test_a_client_pushes_through_an_outage_and_takes_back_what_it_forgets(user, colleague):
    user.cli("enable", "episodic")
    url = user.json("episodic", "serve", "--port", free_port())["url"]
    env = {"EPISODIC_TOKEN": user.json("episodic", "token")["token"]}
    assert "Connected" in colleague.cli("install", "--episodic-client", url, env=env).stdout
    user.ctl("stop")
    session = colleague.session(colleague.folder("café"))
    session.turn(f"{ASKED} <private>at Acme</private>", SAID)
    session.fire("SessionEnd")
    assert SAID in quotes(colleague, "cookie")[0]  # its own, meanwhile
    assert not colleague.checks()["episodic.client"]["ok"]
    user.ctl("start")
    colleague.call("jobs retry")
    (hit,) = eventually(lambda: user.call("episodic", query=["cookie"]))
    assert SAID in hit["raw"] and "Acme" not in hit["raw"] and hit["project"].endswith("café")
    colleague.call("memory forget", session=session.id, yes=True)
    eventually(lambda: not user.call("episodic", query=["cookie"]))


@pytest.mark.slow
def test_what_came_before_connecting_waits_for_the_server(user, colleague):
    for one in (user, colleague):
        one.cli("enable", "episodic")
    assert "there is no token" in user.cli("episodic", "token", code=1).stderr
    assert "http://HOST:PORT" in colleague.cli("episodic", "connect", "host:1", code=1).stderr
    assert "has no session" in colleague.cli("episodic", "show", "unknown", code=1).stderr
    url = user.json("episodic", "serve", "--port", free_port())["url"]
    env = {"EPISODIC_TOKEN": user.json("episodic", "token")["token"]}
    user.ctl("stop")
    colleague.session(colleague.folder()).turn(ASKED, SAID)
    colleague.settle()
    assert colleague.json("episodic", "connect", url, env=env) == {"connected": False}
    colleague.settle()
    user.ctl("start")
    colleague.call("jobs retry")
    (hit,) = eventually(lambda: user.call("episodic", query=["cookie"]))
    assert SAID in hit["raw"]
