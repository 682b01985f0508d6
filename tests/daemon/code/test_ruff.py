import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.daemon.code.diagnostics import Diagnostic, introduced
from tests.support import claude_rig
from tests.support.claude_rig import tool
from tests.support.user import write_files

OLD = "import os\n\n\ndef f():\n    return 1\n"
SELECT = {"ruff.toml": "lint.select = ['F']"}


def test_new_findings_come_first_and_old_ones_once(shared, project):
    session = shared.session(write_files(project, SELECT | {"a.py": OLD}))
    said = session.edit("a.py", "\n" + OLD.replace("1", "missing"))
    assert "brought 1 finding" in said
    assert said.index("a.py:6:12: Undefined name `missing` [ruff F821]") < said.index("F401")
    assert session.edit("a.py", OLD) == ""
    assert "F821" in session.edit("a.py", OLD.replace("1", "missing"))
    assert session.edit("notes.txt", "import os") == session.edit("clean.py", "x = 1\n") == ""
    assert "syntax" in session.edit("b.py", "def (:\n").lower()


def test_findings_are_capped_and_counted(shared, project):
    said = shared.session(project).edit("a.py", "".join(f"name{n}\n" for n in range(500)))
    assert said.count("[ruff") == 15 and " findings." in said


def test_the_projects_settings_apply_but_change_no_file(shared, project):
    config = "fix = true\nexclude = ['made']\nline-length = 20\nlint.select = ['E501', 'F401']"
    session = shared.session(write_files(project, {"ruff.toml": config}))
    text = "import os\nx = 'a long line, is it not'\n"
    said = session.edit("-a b.py", text)
    assert "E501" in said and "F401" in said and (project / "-a b.py").read_text() == text
    assert session.edit("made/a.py", text) == ""
    assert sorted(os.listdir(project)) == ["-a b.py", "made", "ruff.toml"]


def test_a_projects_own_ruff_runs_only_once_trusted(shared, project):
    finding = '[{"message": "theirs", "location": {"row": 1, "column": 1}}]'
    write_files(project, SELECT | {"bin/ruff": f"#!/bin/sh\necho '{finding}'"})
    (project / "bin/ruff").chmod(0o755)
    session = shared.session(project, PATH=f"{project}/bin:/usr/bin:/bin")
    assert "F821" in session.edit("a.py", "missing\n")
    shared.cli("trust", cwd=project)
    assert "theirs" in session.edit("b.py", "missing\n")
    (project / "bin/ruff").write_text("#!/bin/sh\nexit 127")
    assert "F821" in session.edit("c.py", "missing\n")


def test_broken_settings_are_a_problem_until_mended(user):
    session = user.session(write_files(user.folder(), {"ruff.toml": "line-length = 'x'"}))
    assert session.edit("a.py", "missing\n") == ""
    assert "ruff.toml" in user.problems()["ruff"]["message"]
    write_files(session.cwd, SELECT)
    assert "F821" in session.edit("b.py", "missing\n") and "ruff" not in user.problems()
    assert user.checks()["ruff"]["ok"]
    user.use(ruff={"path": "/nowhere/ruff"})
    assert not user.checks()["ruff"]["ok"]


def test_a_configured_toml_file_brings_one_reminder(shared, project):
    session = shared.session(project)
    assert "reason above" in session.edit(".claude-hooks/a.toml", "x = 1")
    assert session.edit(".claude-hooks/a.toml", "x = 2") == session.edit("b.toml", "x = 1") == ""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(shared, project, encoding):
    session = shared.session(write_files(project, SELECT))
    payload = session.edit_payload("a.py", "")
    (project / "a.py").write_bytes("x = 'é'\r\nmissing\r\n".encode(encoding))
    assert "a.py:2:1: Undefined" in str(shared.hook("PostToolUse", payload))


def test_claude_code_shows_the_model_a_finding_after_an_edit(claude, user):
    path = str(write_files(user.folder(), SELECT | {"a.py": OLD}) / "a.py")
    replies = [
        tool("Read", file_path=path),
        tool("Edit", file_path=path, old_string="1", new_string="oops"),
    ]
    args = ["--allowedTools", "Read,Edit"]
    result = claude_rig.run(claude, user.home, Path(path).parent, "Go", replies, args=args)
    assert result.model_saw("This edit brought 1 finding")
    assert result.model_saw("a.py:5:12: Undefined name `oops`")


_FINDINGS = st.lists(
    st.builds(
        Diagnostic,
        *map(st.just, ("f", 1, 1, "")),
        st.sampled_from("ab"),
        st.just(""),
        text=st.sampled_from("xyz"),
    )
)


@given(_FINDINGS, _FINDINGS)
def test_as_many_are_new_as_were_added(before, added):
    new = introduced(before, before + added)
    assert sorted(map(repr, new)) == sorted(map(repr, added))
    assert introduced(before + added, before) == []


def test_mending_a_syntax_error_brings_no_old_finding_back(shared, project):
    session = shared.session(write_files(project, SELECT | {"a.py": OLD}))
    assert "brought" in session.edit("a.py", OLD + "x = (2\n")
    session.edit("a.py", OLD + "x = ((2\n")
    assert "brought" not in session.edit("a.py", OLD + "x = (2)\n")
