import json
import shutil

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
