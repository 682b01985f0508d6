"""The real CLI obeys. Its commands only touch files in the test's own folder."""

import json
import os

from tests.support import claude_rig
from tests.support.claude_rig import Reply, tool
from tests.support.stand_ins.rtk import session_with_rtk


def test_a_deny_an_ask_a_warning_and_a_stop_block(claude, user):
    user.cli("install", "--groups", "guards", env={"HF_HUB_OFFLINE": "1"})
    user.cli("config", "set", "safety_scan.extra_patterns", '[{pattern = "touch asked"}]')
    gates = [{"pattern": "denied", "level": "block", "message": "Gate says no."}]
    gates += [{"pattern": "warned", "message": "Gate says careful."}]
    (user.home / ".claude" / "gates.json").write_text(json.dumps({"gates": gates}))
    replies = [tool("Bash", command=f"touch {name}") for name in ("denied", "asked", "warned")]
    replies += [Reply("Should I continue?"), tool("Bash", command="touch resumed")]
    replies += [Reply("Should I continue?"), tool("Bash", command="touch twice")]
    project = user.folder()
    result = claude_rig.run(
        claude, user.home, project, "Go", replies, args=["--allowedTools", "Bash"]
    )
    assert sorted(os.listdir(project)) == ["resumed", "warned"]
    for text in ("Gate says no.", "your pattern", "Gate says careful.", "Go on without asking"):
        assert result.model_saw(text)


def test_a_rewrite_runs_but_not_past_a_rule_on_the_command_line(claude, user):
    session = session_with_rtk(user)
    env = {"PATH": session.env["PATH"], "REWRITE": "touch rewritten"}
    for name, made in (("barred", []), ("free", ["rewritten"])):
        args = ["--allowedTools", "Bash", "--disallowedTools", "Bash(mkdir barred)"]
        replies, project = [tool("Bash", command=f"mkdir {name}")], user.folder()
        claude_rig.run(claude, user.home, project, "Go", replies, args=args, env=env)
        assert os.listdir(project) == made
