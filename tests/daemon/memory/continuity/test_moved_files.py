"""A memory's file is renamed, deleted, or only missing from this branch or work tree."""

from tests.support.user import eventually, git

CODE = "".join(f"retry_{number} = {number}\n" for number in range(60))


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Change")


def remembered(user, folder, name):
    (folder / name).write_text(CODE.replace("retry", name))
    return user.remember(folder, f"The backoff in {name} doubles", file=[name])


def shown(user, folder, memory):
    return user.call("memory show", folder, id=memory)


def stale_once_git_has_answered(user, folder, memory):
    """A file that was never committed and is gone is only called so when it has."""
    control = remembered(user, folder, f"{folder.name}.tmp")
    (folder / f"{folder.name}.tmp").unlink()
    eventually(lambda: "is gone" in shown(user, folder, control).get("stale", ""))
    return shown(user, folder, memory).get("stale")


def test_a_renamed_file_is_followed_until_it_is_deleted(shared):
    memory = remembered(shared, folder := shared.repository(), "a.py")
    commit(folder)
    for old, new in (("a.py", "b.py"), ("b.py", "ç d.py")):
        git(folder, "mv", old, new)
        eventually(lambda new=new: shown(shared, folder, memory)["files"] == [new])
        assert "stale" not in shown(shared, folder, memory)
        commit(folder)
    (folder / new).write_text("rewritten = True\n")
    changed = f"a.py, now {new}, has changed a lot"
    eventually(lambda: shown(shared, folder, memory).get("stale") == changed)
    git(folder, "rm", "-qf", new)
    commit(folder)
    eventually(lambda: shown(shared, folder, memory).get("stale") == f"a.py, now {new}, is gone")


def test_a_file_of_another_work_tree_or_branch_is_not_gone(shared):
    folder = shared.repository()
    git(folder, "worktree", "add", "-q", side := shared.folder())
    git(folder, "switch", "-qc", "topic")
    memory = remembered(shared, folder, "a.py")
    assert stale_once_git_has_answered(shared, side, memory) is None
    commit(folder)
    git(folder, "switch", "-q", "-")
    assert stale_once_git_has_answered(shared, folder, memory) is None


def test_an_imported_memorys_file_is_gone_only_if_it_was_there(shared):
    folder = shared.repository()
    (folder / "old.py").write_text(CODE)
    commit(folder)
    git(folder, "rm", "-q", "old.py")
    commit(folder)
    rows = [{"text": f"About {name}", "files": [name]} for name in ("old.py", "never.py")]
    shared.load(folder, *(row | {"time": "2020-01-01T00:00:00Z"} for row in rows))
    ids = {one["files"][0]: one["id"] for one in shared.memories(folder)}
    assert stale_once_git_has_answered(shared, folder, ids["never.py"]) is None
    assert shown(shared, folder, ids["old.py"])["stale"] == "old.py is gone"
