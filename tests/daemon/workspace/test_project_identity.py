"""Memory follows the checkout and the work, and never vanishes or mixes without a word."""

import re
import shlex
import shutil
import uuid
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from claude_hooks.client import control
from claude_hooks.daemon.workspace.folder_stamps import birth_of
from tests.support.session import context_of
from tests.support.user import git, write_files

NOTE = "we use port 8123"
OTHER_NOTE = "invoices are rounded half up"
PROMPT, FIX = "Fix the retry loop in the uploader", "The uploader retried forever; it now stops."
LATER = "Why did the uploader retry forever?"


@pytest.fixture
def owner():
    return uuid.uuid4().hex[:8]


@pytest.fixture
def births(tmp_path):
    if not birth_of(tmp_path).nanoseconds:
        pytest.skip("this file system does not record when a folder was made")


def notice(user, folder):
    return user.session(folder).start().get("systemMessage", "")


def merge_command(text):
    return shlex.split(re.search(r"`claude-hooks (project merge [^`]+)`", text)[1])


def assert_apart_until_merged(user, folder):
    """The user is told once, and the command that they are given brings the note back."""
    assert NOTE not in user.texts(folder)
    command = merge_command(notice(user, folder))
    assert "project merge" not in notice(user, folder)
    user.call("project merge", source=command[2], target=command[3])
    assert NOTE in user.texts(folder)


def remembering(user, origin=None):
    user.remember(repository := user.repository(origin=origin), NOTE)
    return repository


def copy_of(folder):
    return Path(shutil.copytree(folder, f"{folder}-{uuid.uuid4().hex[:4]}"))


def key_of(user, folder):
    return user.call("project show", folder)["key"]


@pytest.mark.parametrize("host", ["work", "example.com-work"])
def test_an_ssh_alias_changes_neither_memory_nor_key(shared, owner, host):
    repository = remembering(shared, f"git@example.com:{owner}/api.git")
    shared.texts(second := shared.repository(origin=f"https://example.com/{owner}/api"))
    git(repository, "remote", "set-url", "origin", f"git@{host}:{owner}/api.git")
    assert shared.texts(repository) == shared.texts(second) == [NOTE]
    assert key_of(shared, repository) == f"example.com/{owner}/api"


def test_memory_follows_a_checkout_to_its_new_owner_and_back(shared, owner):
    repository = remembering(shared, f"git@example.com:{owner}/api.git")
    for name in (f"{owner}-new", owner):
        git(repository, "remote", "set-url", "origin", f"git@example.com:{name}/api.git")
        assert shared.texts(repository) == [NOTE]
        assert key_of(shared, repository) == f"example.com/{name}/api"
        assert ("have followed it" in notice(shared, repository)) == (name != owner)


def test_a_later_clone_of_the_old_origin_may_be_another_project(shared, owner):
    repository = remembering(shared, f"https://example.com/{owner}/api")
    git(repository, "remote", "set-url", "origin", f"https://example.com/{owner}-new/api")
    assert shared.texts(repository) == [NOTE]
    assert_apart_until_merged(shared, shared.repository(origin=f"https://example.com/{owner}/api"))


def test_a_second_clone_with_the_old_origin_keeps_the_memory(shared, owner):
    repository = remembering(shared, f"https://example.com/{owner}/api")
    shared.texts(second := copy_of(repository))
    git(repository, "remote", "set-url", "origin", f"https://example.com/{owner}-fork/api")
    assert (shared.texts(repository), shared.texts(second)) == ([], [NOTE])
    assert_apart_until_merged(shared, repository)


@pytest.mark.parametrize("case", ["another name", "another history", "has memories"])
def test_a_checkout_that_is_pointed_elsewhere_takes_no_memory_along(shared, owner, case):
    repository = remembering(shared, f"https://example.com/{owner}/api")
    url = f"https://example.com/{owner}-client/{'shop' if case == 'another name' else 'api'}"
    theirs = shared.repository(origin=url)
    if case == "has memories":
        shared.remember(theirs, OTHER_NOTE)
    git(repository, "remote", "set-url", "origin", url)
    if case == "another history":
        git(repository, "fetch", "-q", theirs, "HEAD:refs/remotes/origin/main")
    assert NOTE not in shared.texts(repository) + shared.texts(theirs)
    assert_apart_until_merged(shared, repository)


def test_doctor_names_the_command_until_the_user_decides(user):
    repository = remembering(user, "https://example.com/acme/api")
    git(repository, "remote", "set-url", "origin", "https://example.com/acme/backend")
    said = user.cli("doctor", cwd=repository, code=1).stdout
    assert merge_command(said)[2:] == ["example.com/acme/api", "example.com/acme/backend"]
    user.cli("project", "keep-apart", cwd=repository)
    assert "project" not in user.checks() and "merge" not in notice(user, repository)


def test_copies_of_a_template_stay_apart_when_one_gains_a_remote(shared, owner):
    template = shared.repository()
    first, second = copy_of(template), copy_of(template)
    shared.remember(first, NOTE)
    shared.remember(second, OTHER_NOTE)
    assert (shared.texts(first), shared.texts(second)) == ([NOTE], [OTHER_NOTE])
    for copy in (second, first):
        git(copy, "remote", "add", "origin", f"https://example.com/{owner}/{copy.name}")
        assert (shared.texts(first), shared.texts(second)) == ([NOTE], [OTHER_NOTE])
    assert_apart_until_merged(shared, copy_of(template))


def test_a_clone_that_is_cut_loose_from_a_template_is_a_project_of_its_own(shared, owner):
    template = remembering(shared, f"https://example.com/{owner}/template")
    shared.texts(clone := copy_of(template))
    git(clone, "remote", "remove", "origin")
    shared.remember(clone, OTHER_NOTE)
    assert (shared.texts(template), shared.texts(clone)) == ([NOTE], [OTHER_NOTE])


@pytest.mark.parametrize("make", ["folder", "repository"])
def test_a_moved_project_keeps_its_memory_and_its_old_path_starts_empty(shared, births, make):
    shared.remember(first := getattr(shared, make)(), NOTE)
    moved = first.rename(f"{first}-moved")
    assert shared.texts(getattr(shared, make)(first.name)) == []
    assert shared.texts(moved) == [NOTE]
    assert "merge" not in notice(shared, first)


def test_a_move_to_another_disk_is_not_told_from_a_copy(shared):
    copy = copy_of(original := remembering(shared))
    shutil.rmtree(original)
    assert_apart_until_merged(shared, copy)


@pytest.mark.parametrize("old", ["folder", "repository"])
@pytest.mark.parametrize("new", ["folder", "repository"])
def test_what_is_made_at_a_deleted_projects_path_starts_empty(shared, births, old, new):
    shared.remember(scratch := getattr(shared, old)(), NOTE)
    shutil.rmtree(scratch)
    assert_apart_until_merged(shared, getattr(shared, new)(scratch.name))


def test_removing_git_is_said_to_leave_the_memory_behind(shared, owner):
    repository = remembering(shared, f"https://example.com/{owner}/api")
    shutil.rmtree(repository / ".git")
    assert_apart_until_merged(shared, repository)
    assert key_of(shared, repository) == f"example.com/{owner}/api"


def test_a_repository_around_two_projects_does_not_mix_them(shared, project):
    shared.remember(shared.folder(f"{project.name}/acme"), NOTE)
    shared.remember(shared.folder(f"{project.name}/globex"), OTHER_NOTE)
    git(project, "init", "-q")
    assert shared.texts(project) == []
    assert notice(shared, project).count("project merge") == 2


def test_a_home_that_is_restored_from_a_backup_keeps_its_projects(user):
    folders = [user.folder(), user.repository()]
    for folder in folders:
        user.remember(folder, NOTE)
    control.stop(user.state)
    backup = user.home.rename(f"{user.home}-backup")
    shutil.copytree(backup, user.home, ignore=shutil.ignore_patterns("run"))
    assert [user.texts(folder) for folder in folders] == [[NOTE], [NOTE]]


@pytest.mark.slow
def test_keys_from_before_checkouts_were_recorded_find_their_memories(user, births):
    plain, local, gone = user.folder(), user.repository(), user.folder()
    gaining, remote = user.repository(), user.repository(origin="https://example.com/acme/api")
    for folder in (plain, local, gone, gaining, remote):
        user.remember(folder, NOTE)
        user.call("trust", folder)
    control.stop(user.state)
    with closing(apsw.Connection(str(user.state.database))) as connection:
        connection.execute(
            """DELETE FROM migrations WHERE name = 'checkouts'; DROP TABLE checkouts;
            DROP TABLE inner_projects; DROP TABLE project_doubts; DROP TABLE state_folder_birth;
            ALTER TABLE projects DROP claimed; ALTER TABLE projects DROP since;
            DELETE FROM migrations WHERE name = 'trusted births';
            ALTER TABLE trusted_folders DROP birth; ALTER TABLE trusted_folders DROP since"""
        )
    control.start(user.state)
    git(gaining, "remote", "add", "origin", "https://example.com/acme/new")
    git(remote, "remote", "set-url", "origin", "git@work:acme/api")
    assert user.texts(copy_of(local)) == []
    assert [user.texts(folder) for folder in (plain, local, gaining, remote)] == [[NOTE]] * 4
    gone.rmdir()
    assert_apart_until_merged(user, user.repository(gone.name))
    assert [user.call("project show", one)["trusted"] for one in (local, gone)] == [True, False]


@pytest.fixture(params=["folder", "repository"])
def parent(shared, request):
    folder = getattr(shared, request.param)()
    for name in ("api", "web"):
        shared.repository(f"{folder.name}/{name}")
    return folder


def test_work_from_above_is_filed_where_it_was_done_and_recalled_from_both(shared, parent):
    shared.session(parent).turn(PROMPT, f"{FIX} Next: test it.", edits=["api/upload.py"])
    (memory,) = shared.memories(parent / "api")
    assert memory["files"] == ["upload.py"] and shared.texts(parent) == []
    assert f"Where work in {parent / 'api'}" in context_of(shared.session(parent).start())
    assert FIX in shared.session(parent / "api").prompt(LATER)
    assert FIX in shared.session(parent).prompt(LATER)
    assert FIX in shared.call("memory search", parent, query="uploader")[0]["text"]
    sibling = shared.session(parent / "web")
    assert "uploader" not in context_of(sibling.start()) + sibling.prompt(LATER)


def test_a_rule_of_one_repository_is_given_above_it_as_such(shared, parent):
    shared.session(parent).turn(PROMPT, FIX, edits=["api/upload.py"])
    shared.remember(parent / "api", "Always use pnpm", kind="preference")
    assert f"pnpm (only in {parent / 'api'})" in context_of(shared.session(parent).start())


def test_work_in_two_repositories_stays_above_both(shared, parent):
    shared.session(parent).turn(PROMPT, FIX, edits=["api/upload.py", "web/upload.js"])
    assert [len(shared.texts(parent / name)) for name in (".", "api", "web")] == [1, 0, 0]


def test_reading_alone_moves_a_turn_only_from_outside_git(shared, parent):
    (session := shared.session(parent)).prompt(LATER)
    session.tool("Read", file_path=str(parent / "api/upload.py"))
    session.stop(FIX)
    assert len(shared.texts(parent if (parent / ".git").exists() else parent / "api")) == 1


def test_editing_elsewhere_never_files_a_conversation_there(shared):
    ours, theirs, settings = shared.repository(), shared.repository(), shared.home / ".claude/a.md"
    shared.session(ours).turn(PROMPT, FIX, edits=[theirs / "upload.py", settings])
    assert (len(shared.texts(ours)), shared.texts(theirs)) == (1, [])


def test_work_in_a_submodule_belongs_to_the_repository_that_holds_it(shared):
    library, clients = shared.repository(), [shared.repository(), shared.repository()]
    for client in clients:
        git(client, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "lib")
    session = shared.session(clients[0])
    session.cwd = clients[0] / "lib"
    session.turn(PROMPT, FIX, edits=["upload.py"])
    assert shared.memories(clients[0])[0]["files"] == ["lib/upload.py"]
    assert shared.texts(clients[1] / "lib") == []


@pytest.mark.parametrize("how", ["worktree removed", "moved", "nested one deleted"])
def test_a_transcript_from_a_folder_that_is_gone_goes_to_its_project(shared, owner, how):
    origin = f"https://example.com/{owner}/api"
    repository = folder = shared.repository(origin=origin)
    if how == "worktree removed":
        git(repository, "worktree", "add", "-q", folder := Path(f"{repository}-fix"))
    elif how == "nested one deleted":
        folder = shared.repository(f"{shared.repository().name}/api", origin)
    shared.session(folder).start()
    (session := shared.session(folder / "src")).prompt(PROMPT, fire=False)
    session.say(FIX)
    if how == "moved":
        repository = folder.rename(f"{folder}-moved")
    else:
        shutil.rmtree(folder)
    shared.cli("import", "transcripts", session.transcript)
    assert len(shared.texts(repository)) == 1


@pytest.mark.slow
def test_a_spooled_turn_does_not_go_to_its_folders_successor(user, births):
    user.remember(scratch := user.repository(), NOTE)
    control.stop(user.state)
    user.session(scratch).turn(PROMPT, FIX)
    shutil.rmtree(scratch)
    user.repository(scratch.name)
    control.start(user.state)
    assert user.texts(scratch) == [] and len(user.texts()) == 2


def test_the_folders_of_a_dotfiles_home_are_apart_and_not_indexed(user):
    sources = {f".cache/tool/m{n}.py": f"def f{n}(): pass\n" for n in range(30)}
    git(write_files(user.home, sources), "init", "-q")
    git(user.home, "commit", "-q", "--allow-empty", "-m", "dotfiles")
    thesis, taxes = user.folder("thesis"), user.folder("taxes")
    user.remember(thesis, NOTE)
    assert user.texts(taxes) == user.texts(user.home) == []
    for folder in (user.home, taxes):
        (session := user.session(folder)).start()
        session.turn(PROMPT, FIX)
    user.settle()
    assert not list(user.state.root.glob("graphs/*"))
    assert "home folder" in user.cli("graph", "lookup", "f1", code=1).stderr
    user.cli("trust", cwd=taxes)
    assert not user.call("project show", thesis)["trusted"]


def test_doctor_creates_no_project(user):
    user.settle()
    user.call("live-checks", user.repository())
    assert user.call("project list") == []
