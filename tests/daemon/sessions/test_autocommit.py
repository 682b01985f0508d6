import json
import shutil
import subprocess
import time

import pytest

from tests.support.claude_rig import Reply, ask, tool
from tests.support.stand_ins.scripted import Scripted, says
from tests.support.telemetry import KEY
from tests.support.user import commit_all, eventually, git, write_files


@pytest.fixture
def shop(user):
    shop = write_files(user.repository("shop"), {f"{name}.txt": name for name in "abcd"})
    commit_all(shop)
    user.turn_on(autocommit={}).cli("trust", cwd=shop)
    return shop


def begin(session, prompt="Mend it"):
    session.prompt(prompt)
    session.fire("PreToolUse", tool_name="Bash", tool_input={"command": "true"})
    return session


def run(session, command):
    began = time.time()
    subprocess.run(command, shell=True, cwd=session.cwd, check=True)
    session.fire("PostToolUse", tool_name="Bash", duration_ms=1000 * (time.time() - began))


def let_it_age(path, seconds):
    """Files are told apart by the times of their changes, with some slack."""
    eventually(lambda: time.time() - path.stat().st_ctime > seconds)


def outcome(session):
    """As the status line's timeline has it, since a prompt would begin another turn."""
    status = json.dumps({"session_id": session.id, "cwd": str(session.cwd)}).encode()

    def shown():
        lines = session.user.cli("statusline", "--timeline", stdin=status, cwd=session.cwd).stdout
        return any(word in lines for word in ("ommit", "Left out", "ull")) and lines

    eventually(shown)
    return session.fire("UserPromptSubmit", prompt="next")["systemMessage"]


def committed(folder):
    return git(folder, "show", "--name-only", "--no-renames", "--format=").splitlines()


def test_only_the_turns_own_files_are_committed(user, shop):
    write_files(shop, {"a.txt": "staged", "b.txt": "unstaged", "notes.txt": "mine"})
    git(shop, "add", "a.txt")
    session = begin(user.session(shop))
    write_files(shop, {"typed-meanwhile.txt": "mine too"})
    let_it_age(shop / "typed-meanwhile.txt", 0.8)
    run(session, "mv c.txt e.txt; mkdir out; echo x > out/made.txt")
    for name, text in {
        "b.txt": "mixed",
        "-n [*].txt": "odd",
        "conf.txt": KEY,
        ".env": "A=1",
    }.items():
        session.edit(name, text)
    assert session.stop("Mended.") == {}
    told = outcome(session)
    assert committed(shop) == ["-n [*].txt", "c.txt", "e.txt", "out/made.txt"]
    assert "b.txt, since it holds other" in told and "conf.txt, since it seems" in told
    left = "M  a.txt| M b.txt|?? .env|?? conf.txt|?? notes.txt|?? typed-meanwhile.txt"
    assert git(shop, "status", "--short").splitlines() == left.split("|")


@pytest.mark.slow
def test_a_first_edit_is_the_turns_even_where_git_is_slower_than_the_model(user, shop):
    slow_git = (
        f'#!/bin/sh\ncase "$*" in *status*) sleep 0.3;; esac\nexec {shutil.which("git")} "$@"'
    )
    (write_files(user.folder("bin"), {"git": slow_git}) / "git").chmod(0o755)
    session = begin(user.session(shop, PATH=f"{user.home}/bin:{user.env['PATH']}"))
    session.edit("a.txt", "at once")
    session.stop("Done.")
    assert "Committed 1 file" in outcome(session)


def test_an_interrupted_turns_work_goes_with_the_next_unless_the_user_has_touched_it(user, shop):
    session = begin(user.session(shop))
    session.edit("a.txt", "first")
    session.edit("b.txt", "first")
    let_it_age(shop / "b.txt", 0.1)
    (shop / "b.txt").write_text("mine")
    begin(session).edit("c.txt", "second")
    session.stop("Done.")
    assert "Committed 2 files" in outcome(session) and committed(shop) == ["a.txt", "c.txt"]
    assert git(shop, "log", "-1", "--format=%s") == "Update a.txt, c.txt"


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (
            "git switch -qc x; git commit -q --allow-empty -m x; git switch -q -;"
            " git merge -q --no-ff --no-commit x",
            "a merge",
        ),
        ("git rebase -q HEAD~ --exec false; true", "a rebase"),
        ("git switch -q --detach", "no branch"),
        (
            "printf '#!/bin/sh\\necho lint failed; exit 1' > .git/hooks/pre-commit;"
            " chmod +x .git/hooks/*",
            "lint failed",
        ),
    ],
)
def test_what_stands_in_the_way_is_told(user, shop, command, reason):
    subprocess.run(command, shell=True, cwd=shop, check=True)
    head, session = git(shop, "rev-parse", "HEAD"), begin(user.session(shop))
    session.edit("new.txt", "x")
    session.stop("Done.")
    assert reason in outcome(session) and git(shop, "rev-parse", "HEAD") == head
    assert git(shop, "status", "--short") == "?? new.txt"


@pytest.mark.slow
def test_an_untrusted_repository_is_left_alone(user):
    session = user.turn_on(autocommit={}).session(folder := user.repository(commit=False))
    assert (
        "claude-hooks trust" in session.start()["systemMessage"]
        and not user.checks()["autocommit"]["ok"]
    )
    begin(session).edit("before.txt", "x")
    session.stop("Done.")
    user.cli("trust", cwd=folder)
    begin(session).edit("after.txt", "x")
    session.stop("Done.")
    assert "Add after.txt" in outcome(session) and committed(folder) == ["after.txt"]


def test_a_model_writes_the_message(user, shop):
    with Scripted(says(json.dumps({"subject": "Round once; $(touch x)", "body": KEY}))) as model:
        user.use(
            autocommit={"enabled": True, "model": "openai://m"},
            openai_compatible={"url": model.url},
        )
        (session := begin(user.session(shop), "Fix the rounding")).edit("a.txt", "rounded")
        session.stop("Done.")
        outcome(session)
    assert git(shop, "log", "-1", "--format=%B") == "Round once; $(touch x)\n\n[REDACTED]"
    assert "+rounded" in str(model.requests[0].body)


@pytest.mark.slow
def test_pull_and_push_are_switches_of_their_own(user, shop):
    git(user.home, "clone", "-q", "--bare", shop, "origin")
    for name in ("ours", "theirs"):
        git(user.home, "clone", "-q", "origin", name)
    ours, theirs, origin = (user.home / name for name in ("ours", "theirs", "origin"))
    commit_all(write_files(theirs, {"theirs.txt": "x"}))
    git(theirs, "push", "-q")
    user.cli("trust", cwd=ours)
    user.turn_on(autocommit={"pull": True, "push": True})
    (ours / "a.txt").write_text("unsaved")
    (session := user.session(ours)).start()
    assert "Did not pull 1 new commit" in outcome(session)
    git(ours, "checkout", "a.txt")
    (session := user.session(ours)).start()
    assert "Pulled 1 commit" in outcome(session)
    begin(session).edit("ours.txt", "x")
    session.stop("Done.")
    session.fire("SessionEnd")
    eventually(lambda: committed(origin) == ["ours.txt"])
    git(ours, "switch", "-qc", "topic", "--track", "@{upstream}")
    commit_all(write_files(ours, {"topic.txt": "x"}))
    user.session(ours).fire("SessionEnd")
    user.ctl("stop")  # which waits for git
    assert committed(origin) == ["ours.txt"]


def test_with_the_real_claude_code(claude, user, shop):
    git(shop, "config", "user.name", "Pat")
    git(shop, "config", "user.email", "pat@example.com")
    writing = tool("Write", file_path=str(shop / "new.txt"), content="x")
    work = [writing, tool("Bash", command="rm d.txt; sleep 1"), Reply("Done.")]
    ask(claude, user, shop, "Tidy up", work, ["--allowedTools", "Write,Bash"])
    eventually(lambda: committed(shop) == ["d.txt", "new.txt"])


def test_a_formatter_hooks_change_is_the_turns_and_another_sessions_is_not(user, shop):
    session, other = begin(user.session(shop)), begin(user.session(shop))
    session.edit("a.txt", "x=1")
    let_it_age(shop / "a.txt", 0.1)
    (shop / "a.txt").write_text("x = 1")
    other.edit("b.txt", "unfinished")
    session.fire("PostToolUse", tool_name="Bash", duration_ms=400)
    session.stop("Done.")
    assert "Left out" not in outcome(session) and committed(shop) == ["a.txt"]


def test_what_the_user_stages_deletes_or_has_moved_stays_theirs(user, shop):
    write_files(shop, {"notes.txt": "mine"})
    run(session := begin(user.session(shop)), "mv notes.txt moved.txt")
    user.settle()
    (shop / "d.txt").unlink()
    session.edit("a.txt", "half")
    git(shop, "add", "a.txt")
    session.edit("a.txt", "whole")
    session.edit("c.txt", "ours")
    session.stop("Done.")
    assert "moved.txt" in outcome(session) and committed(shop) == ["c.txt"]
    assert git(shop, "show", ":a.txt") == "half"


def test_a_prompt_during_a_command_and_a_restart_during_a_turn(user, shop):
    session, began = begin(user.session(shop)), time.time()
    (shop / "a.txt").write_text("by a long command")
    begin(session, "and hurry")
    session.fire("PostToolUse", tool_name="Bash", duration_ms=1000 * (time.time() - began))
    session.stop("Done.")
    assert "Committed 1 file" in outcome(session)
    user.ctl("restart")
    assert "was not seen" in session.stop("Done.")["systemMessage"]
