import json
import subprocess

import pytest

from claude_hooks.daemon.core.framing import one_line
from claude_hooks.daemon.memory.text.excerpts import cut


def test_add_search_list_show_and_forget(shared, project):
    added = shared.json("memory", "add", "we use  port 8123\n", cwd=project)
    assert {"id", "text", "kind", "project", "time", "session", "files", "metadata"} <= added.keys()
    assert "Already" in shared.cli("memory", "add", " we use port\t8123", cwd=project).stdout
    shared.remember(project, "deploys happen on Fridays")
    found = shared.json("memory", "search", "which port?", "-k", "1", cwd=project)
    assert [memory["id"] for memory in found] == [added["id"]]
    assert len(shared.json("memory", "search", "unrelated words", "--project", project)) >= 2
    assert f"[{added['id']}]" in shared.cli("memory", "list", cwd=project).stdout
    assert shared.json("memory", "show", added["id"]).items() > added.items()
    assert "no memory nope" in shared.cli("memory", "forget", added["id"], "nope", code=1).stderr
    shared.cli("memory", "forget", added["id"])
    assert shared.json("memory", "stats", cwd=project)["count"] == 1
    assert added["id"] not in shared.cli("memory", "search", "port 8123", cwd=project).stdout


def test_global_memories_are_found_from_every_project(full_user):
    one, other = full_user.folder(), full_user.folder()
    full_user.cli("memory", "add", "--global", "the VPN gateway is called heron", cwd=one)
    full_user.remember(one, "a local note")
    assert "heron" in full_user.session(other).prompt("what is the VPN gateway called?")
    assert full_user.texts(other) == []
    assert len(full_user.json("memory", "search", "anything", "--all")) == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["add", " "], "empty"),
        (["add", "x" * 66_000], "64 KiB"),
        (["add", "<private>all</private>"], "private"),
        (["search", ""], "empty"),
        (["list", "--project", "nowhere"], "neither a folder"),
        (["list", "--all", "--global"], "neither"),
        (["import", "nowhere.jsonl"], "No such file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_gets_one_line(shared, words, message):
    error = shared.cli("memory", *words, code=1).stderr
    assert message in error
    assert error.count("\n") == 1


def test_stored_text_cannot_drive_the_terminal(shared, project):
    note = shared.remember(project, "red \x1b[31m \x9b bell \x07")
    for words in (["list"], ["show", note], ["export"], ["list", "--json"]):
        output = shared.cli("memory", *words, cwd=project).stdout
        assert "red" in output
        assert not set(output) & set("\x1b\x9b\x07")
    assert shared.json("memory", "show", note)["text"] == "red \x1b[31m \x9b bell \x07"


def test_a_reader_that_leaves_early_gets_no_error(user):
    project = user.folder()
    rows = "".join(f'{{"text": "{"a" * 300}{n}"}}\n' for n in range(400))
    user.cli("memory", "import", "-", cwd=project, stdin=rows.encode())
    command = [user.programs / "claude-hooks", "memory", "export"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=project, env=user.env, **pipes) as export:
        assert json.loads(export.stdout.readline())["text"].endswith("a0")
        export.stdout.close()
        assert export.stderr.read() == b""


def test_a_mistake_points_to_the_commands_own_help(shared):
    assert "`claude-hooks memory list --help`" in shared.cli("memory", "list", "-z", code=2).stderr
    assert "session" in shared.cli("usage", "--by", "foo", code=2).stderr


def test_an_edit_from_elsewhere_makes_no_project(shared):
    project, elsewhere = shared.repository(), shared.folder()
    (project / "totals.py").write_text("x = 1\n")
    memory = shared.remember(project, "Totals round half to even", file=["totals.py"])
    shared.call("memory edit", elsewhere, id=memory, text="Totals round up")
    assert elsewhere.name not in shared.cli("project", "list").stdout


def test_a_hit_with_every_word_of_the_query_is_close(shared):
    project = shared.repository()
    for text in ("Refunds go through Stripe", "The webhook of Stripe is retried for three days"):
        shared.remember(project, text)
    assert [one["close"] for one in shared.call("memory search", project, query="stripe")] == [
        True,
        True,
    ]


@pytest.mark.parametrize("character", ["🇩🇪", "👩‍👩‍👧", "👍🏽", "e\u0301"])
def test_a_summary_ends_between_two_characters(character):
    for limit in range(2, 20):
        for shortened in (one_line(character * 20, limit), cut(character * 20, limit)):
            assert shortened.replace(character, "") == "…" and len(shortened) <= limit
