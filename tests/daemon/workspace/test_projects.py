import shutil
from pathlib import Path

import pytest

from claude_hooks.client import control
from claude_hooks.daemon.workspace.identity.origins import normalise_origin
from tests.support.user import git

NOTE = "we use port 8123"
QUESTION = "which port do we use for the server?"


@pytest.mark.parametrize(
    "url",
    [
        "https://example.com/acme/api",
        "https://user:p@ss@Example.com:443/Acme/API.git/",
        "https://user:pa/ss@example.com/acme/api?token=x",
        "git@example.com:acme/api.git",
        "example.com:/acme/api",
        "ssh://git@example.com:2222/acme/api.git",
    ],
)
def test_every_spelling_of_a_remote_gives_one_key(url):
    assert normalise_origin(url, Path("/")) == "example.com/acme/api"


@pytest.mark.parametrize("remotes", [True, False])
def test_worktrees_and_subfolders_share_memory_and_namesakes_do_not(shared, remotes):
    acme, globex = (
        shared.repository(f"{remotes}/{owner}/api", remotes and f"git@example.com:{owner}/api.git")
        for owner in ("acme", "globex")
    )
    (acme / "web").mkdir()
    git(acme, "worktree", "add", "-q", "../api-fix")
    shared.remember(acme, NOTE)
    assert shared.session(globex).prompt(QUESTION) == ""
    assert NOTE in shared.session(acme / "web").prompt(QUESTION)
    assert NOTE in shared.session(acme.parent / "api-fix").prompt(QUESTION)


def test_a_project_keeps_its_memory_through_its_whole_life(shared, project):
    steps = [
        ("init", "-q"),
        ("commit", "-q", "--allow-empty", "-m", str(project)),
        ("remote", "add", "origin", f"https://me:hunter2@example.com/{project.name}.git"),
    ]
    shared.remember(project, NOTE)
    for step in steps:
        git(project, *step)
        assert shared.texts(project) == [NOTE]
    assert shared.call("project show", project)["key"] == f"example.com/{project.name}"
    assert b"hunter2" not in shared.stored_bytes()
    moved = project.rename(f"{project}-moved")
    clone = shared.repository(origin=f"git@example.com:{project.name}")
    assert shared.texts(moved) == shared.texts(clone) == [NOTE]
    project.mkdir()
    assert shared.texts(project) == []


def test_a_repository_without_a_remote_can_be_moved_cloned_or_amended(shared):
    first = shared.repository()
    shared.remember(first, NOTE)
    moved = first.rename(f"{first}-moved")
    git(shared.home, "clone", "-q", moved, first)
    assert shared.texts(moved) == shared.texts(first) == [NOTE]
    git(moved, "commit", "-q", "--amend", "--allow-empty", "-m", "reworded")
    git(moved, "config", "a.b", "c")
    assert shared.texts(moved) == [NOTE]


def test_forks_with_different_origins_stay_apart(shared):
    upstream = shared.repository(origin="https://example.com/upstream/lib")
    fork = Path(shutil.copytree(upstream, f"{upstream}-fork"))
    git(fork, "remote", "set-url", "origin", "https://example.com/fork/lib")
    shared.remember(upstream, NOTE)
    shared.remember(fork, "a note of the fork")
    shared.remember(fork, NOTE + " ")
    assert shared.texts(upstream) == [NOTE]
    shared.cli("project", "merge", "example.com/upstream/lib", cwd=fork)
    assert len(shared.texts(fork)) == 2
    assert shared.texts(upstream) == shared.texts(fork)


def test_a_merged_projects_memories_are_found_by_keyword(shared, project):
    other = shared.folder()
    shared.remember(other, "xylophone")
    shared.remember(project, NOTE)
    shared.call("project merge", project, source=str(other))
    assert shared.call("memory search", project, query="xylophone")[0]["text"] == "xylophone"
    assert shared.call("memory stats", project)["embedded"] == 2


def test_outside_git_the_project_is_the_starting_folder(shared, project):
    session = shared.session(project)
    session.cwd = shared.folder(f"{project.name}/deeper")
    session.turn("Explain the retry policy", "It backs off twice.")
    assert len(shared.texts(project)) == 1


def test_a_program_inside_a_project_runs_only_once_it_is_trusted(shared):
    repository = shared.repository()
    planted = shared.folder(f"{repository.name}/bin") / "git"
    planted.write_text(f'#!/bin/sh\ntouch "{repository}/ran"\nexec {shutil.which("git")} "$@"\n')
    planted.chmod(0o755)
    session = shared.session(repository, PATH=f"{planted.parent}:{shared.env['PATH']}")
    for step, (words, runs) in enumerate([(["trust", "--revoke"], False), (["trust"], True)]):
        shared.cli(*words, cwd=repository)
        git(repository, "config", "a.b", str(step))
        session.start()
        assert (repository / "ran").exists() == runs


def test_a_copy_that_gains_a_remote_leaves_the_original_its_memory(shared):
    original = shared.repository()
    shared.remember(original, NOTE)
    copy = Path(shutil.copytree(original, f"{original}-copy"))
    git(copy, "remote", "add", "origin", f"https://example.com/{copy.name}")
    assert (shared.texts(copy), shared.texts(original)) == ([], [NOTE])


def test_a_new_repository_takes_in_the_folders_below_it(shared, project):
    shared.remember(shared.folder(f"{project.name}/web"), NOTE)
    git(project, "init", "-q")
    assert shared.texts(project) == [NOTE]


def test_renaming_the_remote_keeps_the_memory(shared):
    repository = shared.repository(origin="https://example.com/renamed/remote")
    shared.remember(repository, NOTE)
    git(repository, "remote", "rename", "origin", "github")
    assert shared.texts(repository) == [NOTE]


@pytest.mark.slow
def test_a_spooled_turn_outlives_its_worktree(user):
    repository, worktree = user.repository(), user.home / "fix"
    git(repository, "worktree", "add", "-q", worktree)
    control.stop(user.state)
    user.session(worktree).turn("Explain the retry policy", "It backs off twice.")
    git(repository, "worktree", "remove", worktree)
    control.start(user.state)
    assert len(user.texts(repository)) == 1


READING = (
    *("memory search", "memory list", "memory timeline", "memory stats", "why", "report"),
    *("rules", "primer", "project show", "slot list"),
)


@pytest.mark.parametrize("kind", ["folder", "repository"])
def test_reading_creates_no_project(shared, kind):
    folder, before = getattr(shared, kind)(), shared.call("project list")
    for command in READING:
        arguments = {"query": QUESTION} if command == "memory search" else {}
        shared.call(command, folder, **arguments)
        assert shared.call("project list") == before, command
    shared.cli("guard", "explain", "git push -f", cwd=folder)
    assert shared.call("project list") == before
    key = shared.call("project show", folder)["key"]
    shared.remember(folder, NOTE)
    assert key in [one["key"] for one in shared.call("project list")]
    assert shared.texts(folder) == [NOTE]


def test_reading_in_a_new_clone_finds_its_projects_memories(shared):
    origin = "https://example.com/acme/read-first"
    shared.remember(shared.repository(origin=origin), NOTE)
    assert shared.texts(shared.repository(origin=origin)) == [NOTE]
