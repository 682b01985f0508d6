"""Uninstalling deletes what we made and nothing else, and says when it could not."""

import ast
import importlib
import json
import re
import shutil
import sys
import tarfile

import pytest

from claude_hooks.client.common.paths import State
from claude_hooks.client.setup import state_files
from tests.support.isolation import CHECKOUT
from tests.support.servers import free_port
from tests.support.stand_ins.service_managers import fake_manager
from tests.support.user import eventually, write_files

pytestmark = pytest.mark.slow  # nearly each test installs the product

THEIR_FILES = {
    name: f"the user's own {name}"
    for name in (
        *("notes.txt", "service", "secrets.json", "update.json", "agents.db"),
        *("models/llama.gguf", "models/all-MiniLM-L6-v2/config.json", "graphs/sales/root"),
        *("backups/photos.zip", "projects/thesis/slots/a.md", "run/marathon.gpx"),
        *("corpora/news.json", "commits/list.txt", "sessions/monday.md", "speech/toast.wav"),
    )
} | {"config.toml": '[build]\ntarget = "wasm"\n'}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text("latin-1") for path in files}


def uninstall(user, *flags, **options):
    """As the README says, under a Python that has none of our dependencies."""
    return user.run(sys.executable, "-S", CHECKOUT / "install.py", "--uninstall", *flags, **options)


def use_state_folder(user, folder):
    user.state = State(folder)
    user.env["CLAUDE_HOOKS_HOME"] = str(folder)


def second_config_folder(user):
    return user.home / "work/settings.json", {"CLAUDE_CONFIG_DIR": str(user.home / "work")}


@pytest.mark.parametrize("names", [THEIR_FILES, ["config.toml"], ["memory.db", "install.json"]])
def test_a_foreign_folder_is_refused_and_never_purged(newcomer, names):
    theirs = {name: THEIR_FILES.get(name, "theirs") for name in names}
    use_state_folder(newcomer, folder := write_files(newcomer.folder("ai"), theirs))
    assert "a new or empty folder" in newcomer.cli("install", code=1).stderr
    assert not newcomer.settings.exists()
    uninstall(newcomer, "--purge")
    assert contents(folder) == theirs


def test_a_config_that_was_written_for_us_is_no_stranger(newcomer):
    folder = write_files(newcomer.folder("state"), {"config.toml": "[memory]\nrecall_k = 3\n"})
    use_state_folder(newcomer, folder)
    assert "SessionStart" in newcomer.cli("install", "--dry-run").stdout


def test_an_earlier_install_among_the_users_files_takes_only_its_own_away(newcomer):
    user, folder = newcomer, newcomer.folder("ai")
    use_state_folder(user, write_files(folder, THEIR_FILES))
    user.folder(".claude")
    user.wire().session(project := user.repository()).turn("Rename the queue", "Renamed it.")
    user.call("memory backup", project)
    user.settle()
    assert "Your memories stay" in uninstall(user).stdout
    assert THEIR_FILES.items() <= contents(folder).items() and (folder / "memory.db").exists()
    assert "notes.txt" not in uninstall(user, "--purge", "--dry-run").stdout
    assert "Left, as not made by claude-hooks" in uninstall(user, "--purge").stdout
    assert contents(folder) == THEIR_FILES


@pytest.mark.parametrize("archive", sorted((CHECKOUT / "tests/recorded/formats").iterdir()))
def test_every_released_state_folder_is_purged_whole(newcomer, archive):
    with tarfile.open(archive) as files:
        files.extractall(newcomer.state.root, filter="data")
    shutil.copy(newcomer.state.config, newcomer.state.last_good_config)  # left out of the archive
    uninstall(newcomer, "--purge")
    assert contents(newcomer.state.root).keys() <= {"export.jsonl", "answers.json"}  # the tests'


def test_the_programs_folder_keeps_the_users_checkout_and_the_memories(newcomer):
    folder, theirs = newcomer.folder(".local/share/claude-hooks"), {"versions/mine/a.txt": "mine"}
    write_files(folder, theirs | {"versions/0.2.0-0123456789/pyvenv.cfg": ""})
    (folder / "current").symlink_to(folder / "versions/0.2.0-0123456789")
    use_state_folder(newcomer, folder)
    newcomer.folder(".claude")
    newcomer.wire().remember(newcomer.home, "we use port 8123")
    commands = newcomer.folder(".local/bin")
    (commands / "claude-hooks").symlink_to(folder / "current/bin/claude-hooks")
    (commands / "claude-advisor").symlink_to("/an/unmounted/disk/claude-advisor")
    uninstall(newcomer)
    assert [path.name for path in commands.iterdir()] == ["claude-advisor"]
    assert [path.name for path in (folder / "versions").iterdir()] == ["mine"]
    assert newcomer.texts() == ["we use port 8123"]


def test_the_status_line_and_the_proxy_are_undone(user):
    theirs = {"statusLine": {"type": "command", "command": "echo 'my line'"}}
    user.settings.write_text(json.dumps(json.loads(user.settings.read_text()) | theirs))
    user.use(proxy={"listen_port": free_port()})
    user.cli("statusline", "install")
    user.cli("enable", "proxy")
    assert user.proxy_pid
    uninstall(user)
    assert json.loads(user.settings.read_text()) == theirs
    eventually(lambda: not user.proxy_pid)


def test_the_status_line_is_undone_though_the_state_folder_is_gone(user):
    theirs = {"statusLine": {"type": "command", "command": "echo 'my line' | (cat)"}}
    user.settings.write_text(json.dumps(theirs))
    user.cli("statusline", "install")
    shutil.rmtree(user.state.root)
    uninstall(user)
    assert json.loads(user.settings.read_text()) == theirs


def test_a_failed_step_fails_the_command_which_can_be_run_again(newcomer, model):
    user, unit = newcomer, newcomer.home / ".config/systemd/user/claude-hooks.service"
    fake_manager(user, "systemctl", 'case "$*" in *disable*) echo busy; exit 1;; esac; exit 0')
    user.cli("install")
    failed = uninstall(user, code=1)
    assert "busy" in failed.stderr and "Uninstalled" not in failed.stdout and unit.exists()
    fake_manager(user, "systemctl", "exit 0")
    uninstall(user, "--purge")
    assert not unit.exists() and not user.state.root.exists()
    assert not list((user.home / ".local/bin").iterdir())


def test_of_two_config_folders_the_other_works_on(newcomer, model):
    user, (work_settings, work) = newcomer.allow_downloads(), second_config_folder(newcomer)
    for env in ({}, work):
        user.cli("install", env=env)
        user.cli("statusline", "install", env=env)
    before = user.settings.read_bytes()
    assert str(user.settings) in uninstall(user, "--purge", env=work, code=1).stderr
    assert "The program stays" in uninstall(user, env=work).stdout
    assert json.loads(work_settings.read_text()) == {}
    assert not (user.home / "work/skills").exists()
    assert user.settings.read_bytes() == before
    user.cli("doctor")
    user.session(project := user.repository()).turn("Rename the queue", "Renamed it.")
    assert len(user.memories(project)) == 1
    uninstall(user, "--purge")
    assert json.loads(user.settings.read_text()) == {}
    assert not user.state.root.exists() and not list((user.home / ".local/bin").iterdir())


def test_the_state_folder_is_the_one_that_the_hooks_use(user):
    """Also when the variable that named it is no longer set."""
    _, work = second_config_folder(user)
    user.remember(user.home, "we use port 8123")
    elsewhere = {"CLAUDE_HOOKS_HOME": str(user.home / "second"), "HF_HUB_OFFLINE": "1"}
    try:
        user.cli("install", env=work | elsewhere)
    finally:
        uninstall(user, "--purge", env=work)
    assert not (user.home / "second").exists()
    assert user.texts() == ["we use port 8123"]
    assert (user.home / ".local/bin/claude-hooks").exists()


def names_joined_to_the_state_folder():
    """Each `state.root / NAME` in the source, and each `state + "/NAME"` of the shim."""
    for path in [*CHECKOUT.glob("client/**/*.py"), *CHECKOUT.glob("daemon/**/*.py")]:
        source = path.read_text()
        yield from re.findall(r'(?:\bstate \+ f?"|f"\{state\})/([\w.-]+)', source)
        roots = ("state.root", "self.root") if path.name == "paths.py" else ("state.root",)
        for node in ast.walk(ast.parse(source)) if ".root /" in source else ():
            if not (isinstance(node, ast.BinOp) and ast.unparse(node.left).endswith(roots)):
                continue
            if isinstance(node.right, ast.Constant):
                yield node.right.value
            elif isinstance(node.right, ast.Name) and node.right.id.isupper():
                module = ".".join(path.relative_to(CHECKOUT).with_suffix("").parts)
                yield getattr(importlib.import_module(f"claude_hooks.{module}"), node.right.id)


def test_every_file_that_the_source_names_is_in_the_layout():
    patterns = [*state_files.LAYOUT, *(entry.name for entry in state_files.LAYOUT[""])]
    names = {name.partition("/")[0] for name in names_joined_to_the_state_folder()}
    assert {"memory.db", "key", "graphs", "spool"} <= names
    unknown = {name for name in names if not any(re.fullmatch(one, name) for one in patterns)}
    assert not unknown, "add these to LAYOUT in client/setup/state_files.py"
