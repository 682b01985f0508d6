"""`claude-hooks install`, run from the tests' own environment."""

import os
import pty
import subprocess
import sys

import pytest

from tests.support.isolation import CHECKOUT

THEIRS = b"""{
    "permissions": {"allow": ["Bash(ls:*)"]},
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "notify.sh"}]}]}
}"""


def files_of(user):
    return {path for path in user.home.rglob("*") if not path.is_dir()}


def fake_claude(user, version):
    program = user.folder("bin") / "claude"
    program.write_text(f"#!/bin/sh\necho '{version} (Claude Code)'\n")
    program.chmod(0o755)
    return {"PATH": f"{program.parent}:{user.env['PATH']}"}


@pytest.mark.slow
def test_install_twice_then_uninstall(newcomer, model):
    user = newcomer.allow_downloads()
    user.folder(".claude")
    user.settings.write_bytes(THEIRS)
    assert "SessionStart" in user.cli("install", "--dry-run").stdout
    assert files_of(user) == {user.settings}

    assert "Claude is given" in user.cli("install").stdout
    installed = user.settings.read_bytes(), user.pid, files_of(user)
    assert b"notify.sh" in installed[0]
    assert (user.memories(), user.call("project list"), user.call("why", all=True)) == ([], [], [])
    assert [job["kind"] for job in user.call("jobs")] == ["backup", "expire", "usage-rollup"]
    assert b"invoice" not in user.stored_bytes()
    assert "Nothing to change" in user.cli("install").stdout
    assert (user.settings.read_bytes(), user.pid, files_of(user)) == installed
    user.cli("doctor")

    user.remember(user.home, "we use port 8123")
    user.cli("install", "--uninstall")
    assert (user.settings.read_bytes(), user.pid) == (THEIRS, None)
    assert not list((user.home / ".local/bin").iterdir())
    user.cli("install")
    assert user.texts() == ["we use port 8123"]
    user.cli("uninstall", "--purge")
    assert not user.state.root.exists()


@pytest.mark.slow
def test_it_installs_with_no_network_and_says_what_is_missing(newcomer):
    output = newcomer.cli("install").stdout
    assert "claude-hooks model download" in output
    assert "Claude is given" in output


def test_it_follows_the_folder_overrides(newcomer, model):
    from claude_hooks.client.common.paths import State

    newcomer.state = State(newcomer.home / "state")
    env = {"CLAUDE_CONFIG_DIR": str(newcomer.home / "cc"), "CLAUDE_HOOKS_HOME": str(newcomer.state)}
    newcomer.cli("install", env=env)
    assert (newcomer.home / "cc/settings.json").exists()
    assert not (newcomer.home / ".claude").exists()


def test_the_home_flag_keeps_everything_inside(newcomer, tmp_path):
    outside = {"HOME": str(tmp_path / "other"), "CLAUDE_CONFIG_DIR": str(tmp_path / "other")}
    plan = newcomer.cli("install", "--dry-run", "--home", newcomer.home, env=outside).stdout
    assert str(newcomer.settings) in plan
    assert outside["HOME"] not in plan


def test_only_events_that_the_installed_claude_code_knows_are_registered(newcomer):
    plan = newcomer.cli("install", "--dry-run", env=fake_claude(newcomer, "2.1.200")).stdout
    assert "StopFailure" in plan
    assert "Interrupt" not in plan
    refusal = newcomer.cli("install", env=fake_claude(newcomer, "2.0.5"), code=1).stderr
    assert "claude update" in refusal


def test_on_a_terminal_it_asks_first(newcomer):
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n")
    command = [newcomer.programs / "claude-hooks", "install"]
    done = subprocess.run(command, stdin=theirs, env=newcomer.env, capture_output=True)
    os.close(ours), os.close(theirs)
    assert b"Go ahead?" in done.stdout + done.stderr
    assert files_of(newcomer) == set()


@pytest.mark.slow
def test_on_a_terminal_the_plan_is_shown_once(newcomer):
    ours, theirs = pty.openpty()
    os.write(ours, b"y\n" + b"n\n" * 20)
    command = [newcomer.programs / "claude-hooks", "install", "--groups", "guards"]
    done = subprocess.run(command, stdin=theirs, env=newcomer.env, capture_output=True)
    os.close(ours), os.close(theirs)
    said = done.stdout.decode()
    assert said.count("Link the commands") == 1 and "Installed claude-hooks" in said
    assert "Turn on safety_scan: Ask before commands" in said
    assert "titancall" not in said


@pytest.mark.slow
def test_a_features_command_comes_with_it(newcomer):
    command = newcomer.home / ".local/bin/claude-advisor"
    newcomer.cli("install")
    assert not command.exists()
    newcomer.cli("enable", "advisor")
    assert "set-model" in newcomer.run(command, "--help").stdout
    newcomer.cli("uninstall")
    assert not command.is_symlink()


@pytest.mark.slow
def test_a_back_ends_command_and_a_skills_come_with_them(newcomer):
    pgvector, caliber = (
        newcomer.home / ".local/bin" / name
        for name in ("claude-hook-pgvector-mcp", "caliber-smart")
    )
    newcomer.cli("install")
    assert not (pgvector.exists() or caliber.exists())
    nowhere = f"postgresql:///memory?host={newcomer.folder('no-server').as_posix()}"
    newcomer.cli("config", "set", "providers.pgvector.dsn", nowhere.replace(" ", "%20"))
    newcomer.cli("config", "set", "providers.pgvector.enabled", "true")
    assert pgvector.exists()
    pgvector.unlink()
    (tools := newcomer.folder("tools")).joinpath("caliber").touch(0o755)
    newcomer.cli("install", env={"PATH": f"{tools}{os.pathsep}{newcomer.env['PATH']}"})
    assert pgvector.exists() and caliber.exists()


def test_upgrade_names_the_way_for_a_copy_that_pip_installed(newcomer):
    assert "-m pip install" in newcomer.cli("upgrade", code=1).stderr


def test_a_strangers_command_is_not_overwritten(newcomer):
    (newcomer.folder(".local/bin") / "claude-hook").write_text("mine")
    assert "not ours" in newcomer.cli("install", code=1).stderr
    assert not newcomer.settings.exists()


def test_a_broken_settings_file_is_refused_before_anything_is_made(newcomer):
    newcomer.folder(".claude")
    newcomer.settings.write_text('{"a": 1,}')
    assert "line 1" in newcomer.run(sys.executable, CHECKOUT / "install.py", code=1).stderr
    assert files_of(newcomer) == {newcomer.settings}
