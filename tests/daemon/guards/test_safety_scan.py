import json
import time
from pathlib import Path

import pytest

from claude_hooks.daemon.guards.safety_scan import guard
from tests.support.guards import cases, reason_of, shell, unsaved_project, verdict_of
from tests.support.isolation import CHECKOUT
from tests.support.user import eventually, git

ACCIDENTS = list(cases(Path(__file__).with_name("accidents.txt")))
HARMLESS = list(cases(Path(__file__).with_name("harmless.txt")))


@pytest.mark.parametrize(("rule", "command"), ACCIDENTS)
def test_an_accident_is_stopped(rules_for, rule, command):
    found = rules_for("safety_scan", command, powershell=rule == "PowerShell")
    assert rule in found or (found and rule == "PowerShell")


@pytest.mark.parametrize(("tool", "command"), HARMLESS)
def test_a_harmless_command_passes_every_guard(guarded, tool, command):
    options = {"command": command, "powershell": tool == "PowerShell"}
    assert guarded.call("guard explain", guarded.project, **options)["findings"] == []


def test_every_rule_has_a_case_and_a_line_in_the_manual():
    manual = (CHECKOUT / "docs/details/guards.md").read_text()
    with_own_test = {"git.overwrite-branch"}
    assert {rule for rule, _ in ACCIDENTS} - {"PowerShell"} == set(guard.NAMES) - with_own_test
    assert [name for name in guard.NAMES if f"`{name}`" not in manual] == []


def test_the_hook_asks_with_a_reason_and_logs_without_the_secret(guarded):
    session = guarded.session(guarded.project)
    output = shell(session, "mysql -phunter2x9 -e 'DROP DATABASE shop'")
    assert verdict_of(output) == "ask" and "drops or empties" in reason_of(output)
    assert shell(session, "ls") == {}
    log = guarded.state.root / "guard-log" / f"{time.strftime('%Y-%m-%d', time.gmtime())}.jsonl"
    eventually(lambda: log.exists() and session.id in log.read_text())
    (row,) = (row for row in map(json.loads, log.open()) if row["session"] == session.id)
    assert (row["decision"], row["pattern"]) == ("ask", "database.sql")
    assert "DROP DATABASE" in row["command"] and b"hunter2x9" not in guarded.stored_bytes()


def test_no_password_reaches_a_reason_or_the_log(guarded):
    session = guarded.session(guarded.project, DB_PASS="S3cr3t1")
    outputs = [
        shell(session, command)
        for command in (
            "sqlcmd -S $DB_PASS -Q 'drop table a'",
            "sqlcmd -P S3cr3t2 -Q 'drop table a'",
            "pkill -f 'password=S3cr3t3'",
            "echo S3cr3t4 | sudo -S ls",
            "sudo -S ls <<< S3cr3t5",
            "curl -X DELETE -u bob:S3cr3t7 https://example.com/a",
            "http -a bob:S3cr3t8 DELETE https://example.com/a",
            "xh DELETE https://example.com/a --auth='bob:S3cr3t9'",
            "curl -X DELETE -b 'session=S3cr3tQz81xw' https://example.com/a",
            "curl -X DELETE -H 'Authorization: Bearer S3cr3t8abcdefgh' https://example.com/a",
            "curl -X DELETE -H 'X-Api-Key: S3cr3t9abcdefgh' https://example.com/a",
            "curl -X DELETE 'https://bob:S3cr3t10@example.com/a?token=S3cr3t11abcdefgh'",
            "wget --method=DELETE --password S3cr3t13 example.com/a",
            "terraform apply -auto-approve -var db_password=S3cr3t14",
            "echo 'bob:S3cr3t6' | sudo chpasswd",
        )
    ]
    eventually(lambda: b"sudo chpasswd" in guarded.stored_bytes())
    assert all(outputs) and b"S3cr3t" not in str(outputs).encode() + guarded.stored_bytes()


def test_the_log_is_kept_for_ninety_days(user):
    folder = user.folder(".claude/claude-hooks/guard-log")
    old, recent = (
        folder / time.strftime("%Y-%m-%d.jsonl", time.gmtime(time.time() - days * 86400))
        for days in (91, 89)
    )
    old.touch(), recent.touch()
    user.settle()
    eventually(lambda: list(folder.iterdir()) == [recent])


def test_rules_can_be_switched_off_and_added_and_a_bad_one_costs_only_itself(user):
    extra = [{"pattern": "(", "name": "bad"}, {"pattern": "make (?=deploy)", "name": "mine"}]
    extra += [{"pattern": "(a|aa)+(?=b)c"}]
    user.use(
        safety_scan={"enabled": True, "disabled_rules": ["git.*", "sudi"], "extra_patterns": extra}
    )
    session = user.session(user.folder())
    commands = [
        "git push -f",
        "sudo ls",
        "env A=1 make deploy",
        "echo make deploy",
        "x " + "a" * 80,
    ]
    assert [verdict_of(shell(session, one)) for one in commands] == [
        "pass",
        "ask",
        "ask",
        "pass",
        "pass",
    ]
    keys = {"safety_scan.extra_patterns", "safety_scan.disabled_rules"}
    assert keys <= user.problems().keys() and not user.checks()["safety_scan.extra_patterns"]["ok"]
    user.cli("disable", "safety_scan")
    assert not keys & user.problems().keys()


def test_a_link_is_followed_only_where_rm_would(guarded):
    session = guarded.session(project := unsaved_project(guarded))
    (project / "cache" / "link").symlink_to(guarded.folder())
    assert shell(session, "rm -rf cache/link") == {}
    assert verdict_of(shell(session, "rm -rf cache/link/")) == "ask"


def test_without_a_repository_all_work_is_unsaved_and_home_is_no_project(guarded):
    folder = guarded.folder()
    (folder / "src").mkdir(), (folder / "build").mkdir()
    verdicts = [verdict_of(shell(guarded.session(folder), f"rm -r {x}")) for x in ("src", "build")]
    assert verdicts == ["ask", "pass"]
    assert verdict_of(shell(guarded.session(guarded.home), "rm -r Documents")) == "ask"


def test_asking_git_runs_no_filter_of_an_untrusted_repository(guarded):
    project = unsaved_project(guarded)
    (project / ".gitattributes").write_text("* filter=x")
    git(project, "config", "filter.x.clean", "touch ran; cat")
    (project / "docs/guide.md").write_text("CACHE/\n")  # of the same size, so git must compare
    assert "guide.md" in reason_of(shell(guarded.session(project), "rm -r docs"))
    assert not (project / "ran").exists()


def test_explain_names_the_verdict_and_the_rule_and_runs_nothing(guarded):
    said = guarded.cli("guard", "explain", "touch made; git push -f", cwd=guarded.project).stdout
    assert said.startswith("ask\n") and "git.force-push" in said and "off, but would deny" in said
    assert not (guarded.project / "made").exists()
    assert guarded.json("guard", "explain", "ls") == {
        "verdict": "pass",
        "rule": None,
        "findings": [],
    }


def test_a_branch_is_overwritten_unasked_only_if_no_commit_is_lost(guarded):
    project = unsaved_project(guarded)
    git(project, "branch", "merged")
    git(project, "checkout", "-qb", "src")
    git(project, "commit", "-qm", "only here", "--allow-empty")
    git(project, "checkout", "-q", "-")
    session = guarded.session(project)
    for words in ("branch -f src", "checkout -B src", "switch -Csrc HEAD", "branch -M merged src"):
        assert "drops 1 commit" in reason_of(shell(session, f"git {words}"))
    for words in ("branch -f merged", "checkout -B src src", "branch -M src b", "checkout src"):
        assert shell(session, f"git {words}") == {}


@pytest.mark.parametrize(
    "command",
    [
        "git push -f --no-force",
        "git push -o -f origin topic",
        "git push --dry -f",
        "git -C /tmp/scratch-1 reset --hard",
    ],
)
def test_the_scan_passes_what_only_looks_forced_to_a_gates_pattern(rules_for, command):
    assert rules_for("safety_scan", command) == []
