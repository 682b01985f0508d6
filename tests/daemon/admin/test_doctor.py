import json
import shutil
import sys

import pytest


def failures(user):
    report = user.json("doctor", code=None)
    return {check["name"]: check["fix"] for check in report["checks"] if not check["ok"]}


def test_a_sound_installation_passes_with_the_daemon_down_or_up(full_user):
    assert failures(full_user) == {}
    assert full_user.pid is None
    full_user.remember(full_user.home, "a note")
    assert "last good write" in full_user.cli("doctor").stdout


def edit_settings(user, change):
    settings = json.loads(user.settings.read_text())
    change(settings)
    user.settings.write_text(json.dumps(settings))


@pytest.mark.parametrize(
    ("fault", "check", "fix"),
    [
        (lambda u: u.settings.unlink(), "hooks", "claude-hooks install"),
        (lambda u: u.settings.write_text("{,}"), "hooks", "correct it"),
        (lambda u: edit_settings(u, lambda s: s["hooks"].pop("Stop")), "hooks", "install"),
        (lambda u: edit_settings(u, lambda s: s.update(disableAllHooks=True)), "hooks", "remove"),
        (lambda u: shutil.rmtree(u.state.models), "model", "model download"),
        (lambda u: u.state.root.chmod(0o755), "permissions", "chmod"),
        (lambda u: u.ctl("stop"), "daemon", "ctl start"),
    ],
)
def test_each_fault_is_named_with_its_fix(full_user, fault, check, fix):
    fault(full_user)
    found = failures(full_user)
    assert list(found) == [check]
    assert fix in found[check]


def test_a_problem_can_be_acknowledged(user):
    user.settle()
    assert "model download" in user.cli("problems").stdout
    assert "no open problem" in user.cli("problems", "ack", "nope", code=1).stderr
    user.cli("problems", "ack")
    assert user.json("problems") == []


@pytest.mark.slow
def test_fix_mends_what_is_safe_and_overrules_no_choice(full_user):
    user = full_user.allow_downloads()
    edit_settings(user, lambda settings: settings["hooks"].pop("Stop"))
    (user.home / ".claude.json").unlink()
    user.state.root.chmod(0o755)
    shutil.rmtree(user.state.models)
    user.ctl("stop")
    assert len(failures(user)) == 5
    user.cli("doctor", "--fix", code=1)
    assert list(failures(user)) == ["daemon"] and user.pid is None


def test_the_round_trip_fails_if_a_registered_hook_leads_nowhere(full_user):
    assert full_user.checks()["round-trip"]["ok"]
    text = full_user.settings.read_text()
    full_user.settings.write_text(text.replace(".hook import run;", ".hook import gone;"))
    assert not full_user.checks()["round-trip"]["ok"]


@pytest.mark.slow
def test_groups_are_added_and_duplicate_wiring_is_warned_of(full_user):
    user, project = full_user, full_user.folder("shop/.claude").parent
    shutil.copy(user.settings, project / ".claude/settings.local.json")
    older = {"hooks": [{"type": "command", "command": "/opt/claude-hooks/bin/claude-hook Stop"}]}
    edit_settings(user, lambda settings: settings["hooks"]["Stop"].append(older))
    user.cli("disable", "memory")
    assert "has: core" in user.cli("install", "--groups", "nope", code=1).stderr
    said = user.cli("install", "--groups", "Core", cwd=project).stdout
    assert "Turn on memory" in said and said.count("Warning:") == 2
    assert "UserPromptSubmit" in user.registered() and list(failures(user)) == ["duplicates"]


@pytest.mark.parametrize("program", [None, "#!/bin/sh\necho libpython is missing >&2; exit 127"])
def test_a_broken_interpreter_is_named(full_user, program):
    python = full_user.home / "python"
    if program:
        python.write_text(program)
        python.chmod(0o755)
    wiring = full_user.settings.read_text()
    full_user.settings.write_text(wiring.replace(sys.executable, str(python)))
    assert "install" in failures(full_user)["python"]
    assert ("libpython" if program else "No such file") in full_user.cli("doctor", code=1).stdout
