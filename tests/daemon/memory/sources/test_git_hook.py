import subprocess

import pytest

from tests.support.user import eventually, git


def commit(folder, message, *options):
    git(folder, "commit", "-q", "--allow-empty", "-m", message, *options)
    return git(folder, "rev-parse", "HEAD")


def test_commits_are_recorded_unless_amended_or_opted_out(shared):
    repository = shared.repository()
    shared.call("git-hook install", repository)
    (marker := repository / ".claude-hooks-disable").touch()
    commit(repository, "Under a marker")
    marker.unlink()
    private = ["git", "commit", "-q", "--allow-empty", "-m", "Switched off"]
    subprocess.run(private, cwd=repository, env=shared.env | {"CLAUDE_HOOKS_DISABLED": "1"})
    (repository / "tax é.py").touch()
    git(repository, "add", ".")
    commit(repository, "Fxi rounding")
    last = commit(repository, 'Fix rounding\n\npassword = "hunter2hunter2"', "--amend")
    eventually(lambda: last in str(shared.memories(repository)))
    (memory,) = shared.memories(repository)
    assert memory["text"].startswith(f"Commit {last[:8]}: Fix rounding")
    assert (memory["kind"], memory["files"]) == ("fix", ["tax é.py"])
    assert b"hunter2" not in shared.stored_bytes()
    (hook := repository / ".git/hooks/post-commit").write_text("#!/bin/sh\n")
    assert "replaced" in shared.checks()["git_hook"]["finding"]
    hook.unlink()
    shared.call("git-hook uninstall", repository)


def test_a_commit_waits_for_the_daemon(user):
    repository = user.repository()
    user.call("git-hook install", repository)
    user.ctl("stop")
    commit(repository, "Made while it was down")
    assert not user.pid
    user.ctl("start")
    eventually(lambda: "while it was down" in str(user.texts(repository)))


@pytest.mark.parametrize(
    "theirs",
    ["#!/bin/sh -e\ntouch ran\nexit 3\n", "#!/usr/bin/env python3\nopen('ran', 'w')\n"],
)
def test_an_existing_hook_in_a_tracked_folder_is_chained_and_restored(shared, theirs):
    repository = shared.repository()
    git(repository, "config", "core.hooksPath", ".githooks")
    (hook := repository / ".githooks/post-commit").parent.mkdir()
    hook.write_text(theirs)
    hook.chmod(0o755)
    shared.call("git-hook install", repository)
    assert "tracked by git" in shared.cli("git-hook", "install", cwd=repository).stderr
    commit(repository, "Both run")
    assert (repository / "ran").exists()
    eventually(lambda: "Both run" in str(shared.texts(repository)))
    shared.call("git-hook uninstall", repository)
    assert hook.read_text() == theirs and list(hook.parent.iterdir()) == [hook]
