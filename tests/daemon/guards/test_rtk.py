"""Against a stand-in for rtk, which no package source that CI can use has."""

import json

import pytest

from tests.support.guards import reason_of, shell, verdict_of
from tests.support.stand_ins.rtk import session_with_rtk


def rewrite_of(output):
    return output.get("hookSpecificOutput", {}).get("updatedInput")


def test_a_rewrite_keeps_the_other_fields_and_never_allows(user):
    session = session_with_rtk(user)
    for code, rewritten in (("0", True), ("3", True), ("1", False), ("2", False), ("101", False)):
        session.env["CODE"] = code
        output = shell(session, "git status", timeout=5)
        assert verdict_of(output) == "pass"
        assert rewrite_of(output) == (
            {"command": "rtk git status", "timeout": 5} if rewritten else None
        )
        assert ("rtk" in user.problems()) == (code == "101")


def test_rtk_is_not_shown_a_marked_folders_commands(user):
    session = session_with_rtk(user)
    session.cwd = user.folder()
    (session.cwd / ".claude-hooks-disable").touch()
    assert shell(session, "git status") == {}


@pytest.mark.slow
def test_an_absent_old_or_slow_rtk_changes_nothing(user):
    assert shell(session_with_rtk(user, "0.9.0"), "ls") == {}
    assert "0.23.0 is needed" in user.problems()["rtk"]["message"]
    assert shell(session_with_rtk(user, DELAY="1.5"), "ls") == {}
    assert "in time" in user.problems()["rtk"]["message"]
    assert shell(user.session(user.folder()), "ls") == {}
    assert "not on the PATH" in user.checks()["rtk"]["finding"]


def test_the_original_and_the_rewrite_are_both_scanned(user):
    session = session_with_rtk(user)
    assert reason_of(shell(session, "git push -f")).count("git.force-push") == 1
    denied = shell(session, "pkill -f worker")
    assert verdict_of(denied) == "deny" and not rewrite_of(denied)
    session.env["REWRITE"] = "rm -rf /srv"
    assert verdict_of(shell(session, "ls")) == "ask"


def test_what_the_users_own_rules_could_match_is_left_alone(user):
    """rtk #260"""
    session = session_with_rtk(user)
    settings = json.loads(user.settings.read_text())
    user.settings.write_text(
        json.dumps(settings | {"permissions": {"ask": ["Bash(gh pr merge:*)"]}})
    )
    (local := session.cwd / ".claude" / "settings.local.json").parent.mkdir()
    local.write_text(json.dumps({"permissions": {"deny": ["Bash(git * main)", "Read(./.env)"]}}))
    for command in (
        "gh pr merge 7",
        "cd a && A=1 gh 'pr' merge",
        "git push origin main",
        "cat .env",
    ):
        assert shell(session, command) == {}
    assert rewrite_of(shell(session, "gh pr list"))
    local.write_text("{,")
    assert shell(session, "gh pr list") == {}
