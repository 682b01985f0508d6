"""A settings.json that is synced between homes, or that cannot be written."""

import json
import subprocess
import sys

import pytest

from tests.support.claude_rig import Reply, ask
from tests.support.user import User, git

pytestmark = pytest.mark.slow

FIX = "The cause was a missing index on invoices."


@pytest.fixture
def elsewhere(tmp_path):
    """The same person, in a home of another name."""
    user = User(tmp_path / "Zoë's $other home")
    user.folder(".claude")
    yield user
    user.close()


def start_session(user):
    """As Claude Code runs an entry that has no `args`."""
    (group,) = json.loads(user.settings.read_bytes())["hooks"]["SessionStart"]
    command = ["sh", "-c", group["hooks"][0]["command"]]
    return subprocess.run(command, env=user.env, input=b"{}", capture_output=True, check=True)


def test_two_homes_share_one_file_and_neither_rewrites_it(claude, model, newcomer, elsewhere):
    newcomer.cli("install", "--portable")
    newcomer.cli("statusline", "install")
    synced = newcomer.settings.read_bytes()
    assert b"statusLine" in synced and newcomer.home.name.encode() not in synced
    elsewhere.settings.write_bytes(synced)
    assert b"not installed on this machine" in start_session(elsewhere).stdout

    elsewhere.cli("install")
    elsewhere.add_model(model)
    assert elsewhere.settings.read_bytes() == synced
    assert all(elsewhere.checks()[name]["ok"] for name in ("hooks", "python", "round-trip"))
    project = elsewhere.repository()
    ask(claude, elsewhere, project, "Why is the invoice query slow?", [Reply(FIX)])
    assert FIX in elsewhere.texts(project)[0]
    assert newcomer.memories() == []

    elsewhere.cli("uninstall")
    assert b"claude_hooks" not in elsewhere.settings.read_bytes()
    assert not (elsewhere.home / ".local/share/claude-hooks").exists()


def test_a_damaged_file_of_paths_blocks_nothing(newcomer):
    newcomer.cli("install", "--portable")
    (newcomer.home / ".local/share/claude-hooks/paths.sh").write_text("hooks_python='")
    assert b"not installed on this machine" in start_session(newcomer).stdout


@pytest.mark.parametrize(
    ("kept", "is_chosen"), [("link", True), ("git", True), ("ignored", False), ("plain", False)]
)
def test_it_is_chosen_for_a_link_and_under_git(newcomer, kept, is_chosen):
    newcomer.folder(".claude")
    if kept == "link":
        newcomer.settings.symlink_to(newcomer.folder("dotfiles") / "settings.json")
    elif kept != "plain":
        git(newcomer.home, "init", "-q")
        (newcomer.home / ".gitignore").write_text("*" if kept == "ignored" else "")
    assert ("this machine's paths" in newcomer.cli("install", "--dry-run").stdout) == is_chosen


def test_a_refusal_is_remembered(newcomer):
    git(newcomer.home, "init", "-q")
    newcomer.cli("install")
    newcomer.cli("install", "--no-portable")
    newcomer.cli("install")
    assert b'"args"' in newcomer.settings.read_bytes()


def test_a_link_into_a_read_only_store_gets_its_entries_printed(newcomer):
    user, store = newcomer, newcomer.folder("store")
    user.folder(".claude")
    (store / "settings.json").write_text("{}")
    user.settings.symlink_to(store / "settings.json")
    store.chmod(0o555)
    said = user.cli("install").stdout
    assert said.startswith(f"{user.settings} is read-only") and "left to you" in said
    assert user.settings.read_text() == "{}"

    printed, _ = json.JSONDecoder().raw_decode(said[said.index("{") :])
    (store / "settings.json").write_text(json.dumps(printed))
    assert user.checks()["round-trip"]["ok"]
    assert "read-only" not in user.cli("install").stdout
    assert "remove the hooks" in user.cli("uninstall").stdout
    assert json.loads(user.settings.read_text()) == printed
    store.chmod(0o755)


def test_another_machines_entries_do_not_lead_away_from_this_ones_memories(newcomer):
    user, absent = newcomer, newcomer.home.with_name("absent")
    user.cli("install")
    user.remember(user.folder(), FIX)
    theirs = user.settings.read_text().replace(str(user.home), str(absent))
    user.settings.write_text(theirs.replace(sys.executable, str(absent / "python")))
    said = user.cli("uninstall", "--purge").stdout
    assert str(absent) not in said and "claude_hooks" not in user.settings.read_text()
    assert user.pid is None and not (user.state.root / "memory.db").exists()
