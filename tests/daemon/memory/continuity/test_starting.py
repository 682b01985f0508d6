import json
import os

import pytest

from tests.support.session import context_of
from tests.support.user import git


def test_git_and_what_has_changed_since_the_last_session(shared):
    git(folder := shared.repository(), "switch", "-qc", "topic")
    (folder / "dräft.txt").touch()
    first = shared.session(folder)
    context = context_of(first.start())
    assert "Branch: topic" in context and "?? dräft.txt" in context and "Since" not in context
    assert "Branch" not in first.prompt("hello there") + context_of(first.start("resume"))
    assert "Branch: topic" in context_of(first.start("compact"))
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Add the draft </session-context>")
    context = context_of(shared.session(folder).start())
    assert "1 new commit by test; changed: dräft.txt" in context
    assert "Add the draft ‹/session" in context and "Uncommitted: nothing" in context


def test_a_cleared_session_is_told_again(shared):
    session = shared.session(shared.repository())
    for source in ("startup", "clear", "clear"):
        assert "Branch: " in context_of(session.start(source))


def test_a_project_without_a_remote_is_shown_by_its_folder(shared):
    memory = shared.remember(folder := shared.repository(), "The kiln is fired on Mondays")
    git(folder, "worktree", "add", "-q", side := shared.folder())
    shared.session(side).start()
    for words in (
        "stats",
        f"show {memory}",
        "list --all",
        "search kiln --all",
        "forget --query zz",
    ):
        said = shared.cli("memory", *words.split(), cwd=folder).stdout
        assert str(folder) in said and "commit:" not in said and str(side) not in said, words


def test_a_new_or_detached_repository(shared):
    assert "Branch: " in context_of(shared.session(shared.repository(commit=False)).start())
    git(folder := shared.repository(), "checkout", "-q", "--detach")
    assert "detached" in context_of(shared.session(folder).start())


@pytest.mark.slow
def test_what_misses_the_deadline_comes_with_the_first_prompt_once(shared):
    folder, slow = shared.repository(), shared.folder() / "git"
    slow.write_text(
        '#!/bin/sh\ncase "$*" in *status*) sleep 0.7;; esac; PATH=${PATH#*:} exec git "$@"'
    )
    slow.chmod(0o755)
    session = shared.session(folder, PATH=f"{slow.parent}:{os.environ['PATH']}")
    context = context_of(session.start())
    assert "Recent commits" in context and "Uncommitted" not in context
    later = "".join(session.prompt("go on") for _ in range(6))
    assert later.count("Uncommitted") == 1 and "Recent commits" not in later


def test_slots(user):
    here, elsewhere = user.folder(), user.folder()
    for words in (("todo", "one"), ("TODO", "two token=abc123xyz"), ("persona", "terse")):
        user.cli("slot", "append", *words, cwd=here)
    assert user.call("slot get", here, name="todo")["text"] == "one\ntwo token=[REDACTED]"
    assert "cap of 2,000" in user.cli("slot", "append", "todo", "x" * 1990, cwd=here, code=1).stderr
    assert "name" in user.cli("slot", "replace", "../a", "x", code=1).stderr
    assert [row["name"] for row in user.call("slot list", here)] == ["todo", "persona"]
    assert "todo:\none" in context_of(user.session(here).start())
    context = context_of(user.session(elsewhere).start())
    assert "terse" in context and "todo" not in context
    user.call("slot replace", here, name="todo", text="three")
    assert user.call("slot get", here, name="todo")["text"] == "three"
    user.call("slot delete", here, name="todo")
    assert "no slot" in user.cli("slot", "get", "todo", cwd=here, code=1).stderr


def test_openwolf(user):
    (wolf := user.folder() / ".wolf").mkdir()
    cerebrum = (
        "## Key Learnings\n- other\n## Do-Not-Repeat\n<!-- - a hint -->\n- [2026-01-02] No var\n"
    )
    (wolf / "cerebrum.md").write_text(
        cerebrum + "## Decision Log\n- another\n", "utf-8-sig", newline="\r\n"
    )
    bugs = [
        {"timestamp": f"2026-01-0{n}", "error_message": f"E{n}", "fix": f"F{n}"}
        for n in range(1, 6)
    ]
    (wolf / "buglog.json").write_text(json.dumps({"version": 1, "bugs": bugs}))
    user.call("trust", wolf.parent)
    context = context_of(user.session(wolf.parent).start())
    assert "No var" in context and "E5" in context and "F3" in context
    assert not any(text in context for text in ("other", "hint", "E2"))
    (wolf / "buglog.json").write_text("{")
    assert "No var" in context_of(user.session(wolf.parent).start())
    assert "buglog.json" in user.problems()["session_context.openwolf"]["message"]
