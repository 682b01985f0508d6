"""What really reaches the model, with the real CLI against a scripted API."""

import json
import re
import subprocess

import psutil
import pytest

from tests.support import claude_rig
from tests.support.claude_rig import Reply, ask, plugin_command, tool
from tests.support.isolation import CHECKOUT
from tests.support.user import eventually, git, while_alive, write_files

NOTE = "Invoice rounding must use banker's rule"
ATTENDED = {"CLAUDE_CODE_ENTRYPOINT": "claude-vscode"}  # a script's session writes no primer
TASKS = ["--allowedTools", "TaskCreate"]
SKILLS = sorted((CHECKOUT / "client/plugin/skills").iterdir())


def branch_with_a_note(user):
    git(project := user.repository(), "switch", "-qc", "invoice-rounding")
    user.call("memory pin", id=user.remember(project, NOTE))
    claude_json = user.home / ".claude.json"  # an attended session asks before it uses a key
    approved = {"customApiKeyResponses": {"approved": [claude_rig.DUMMY_KEY]}}
    claude_json.write_text(json.dumps(json.loads(claude_json.read_text()) | approved))
    work = [
        tool("TaskCreate", subject="Cover negative totals", description="d"),
        tool("Write", file_path=str(project / "totals.py"), content="x = 1\n"),
    ]
    return project, work


def assert_it_knows_where_work_stopped(result, git_states=1):
    added = json.dumps(result.requests[-1].body["messages"])
    assert added.count("Next: Cover negative totals") == added.count(NOTE) == 1
    assert added.count("ranch: invoice-rounding") == git_states and "?? totals.py" in added


@pytest.mark.parametrize(
    "off", [None, "setting", "project", "file", "variable", "prompt", "agent", "remote"]
)
def test_git_is_given_once_whether_or_not_claude_code_gives_its_own(claude, full_user, off):
    user, project = full_user, full_user.repository()
    user.session(project).start()
    git(project, "commit", "--allow-empty", "-qm", "Round the totals")
    (project / "draft.txt").touch()
    own = json.loads(user.settings.read_text()) if off == "setting" else {}
    if off in ("setting", "project"):
        folder = user.home if off == "setting" else project
        setting = json.dumps(own | {"includeGitInstructions": False})
        write_files(folder, {".claude/settings.json": setting})
    names = {"variable": "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS", "remote": "CLAUDE_CODE_REMOTE"}
    env = {names[off]: "1"} if off in names else {}
    agent = "---\nname: terse\ndescription: Terse\n---\nBe brief."
    write_files(
        user.home,
        {".claude/agents/terse.md": agent, "own.jsonc": '{"includeGitInstructions": false}'},
    )
    args = {
        "prompt": ["--system-prompt", "Be brief."],
        "agent": ["--agent", "terse"],
        "file": ["--settings", str(user.home / "own.jsonc")],
    }.get(off, [])
    result = claude_rig.run(claude, user.home, project, "hello", args=args, env=env)
    given = json.dumps(result.requests[-1].body)
    for text in ("Round the totals", "?? draft.txt", "Since the last session: 1 new commit"):
        assert given.count(text) == 1, text


def test_after_a_real_compaction(claude, full_user):
    project, work = branch_with_a_note(full_user)
    first = ask(
        claude,
        full_user,
        project,
        "Start on the totals",
        [*work, Reply("Begun.")],
        TASKS,
        env=ATTENDED,
    )
    resume = ["--resume", first.events[-1]["session_id"]]
    summary = Reply("<summary>Some work was done.</summary>", when="")
    ask(claude, full_user, project, "/compact", [summary], args=resume, env=ATTENDED)
    result = ask(claude, full_user, project, "go on", args=resume, env=ATTENDED)
    assert_it_knows_where_work_stopped(result, git_states=2)  # as compacted, and as resumed
    (wrapup,) = full_user.state.root.glob("projects/*/wrapups/*.md")
    assert "Start on the totals" in wrapup.read_text()


def test_after_a_killed_session(claude, full_user):
    project, work = branch_with_a_note(full_user)
    with claude_rig.MockAPI([*work, Reply("never said", delay=20)]) as api:
        env = claude_rig.clean_env(full_user.home, api.url) | ATTENDED
        command = [claude, "-p", "Start on the totals", "--permission-mode", "acceptEdits", *TASKS]
        with subprocess.Popen(command, cwd=project, env=env, stdin=subprocess.DEVNULL) as process:
            transcripts = full_user.home / ".claude" / "projects"
            eventually(lambda: not api.replies, 60)
            eventually(
                lambda: any(
                    b"File created" in p.read_bytes() for p in transcripts.glob("*/*.jsonl")
                )
            )
            while_alive(psutil.Process(process.pid).children(recursive=True), psutil.Process.kill)
            process.kill()
    result = ask(claude, full_user, project, "hello")
    assert_it_knows_where_work_stopped(result)
    assert result.model_saw("Asked: Start on the totals →")


def test_the_skills_are_installed_reach_the_model_and_spare_the_users_own(claude, full_user):
    user, folder = full_user, full_user.folder(".claude/skills/recall")
    (folder / "SKILL.md").write_text("mine")
    user.cli("install")
    assert 1 < len(list(folder.parent.iterdir())) < len(SKILLS)
    assert ask(claude, user, user.folder(), "/wrapup mind the gap").model_saw("wrapup --summary")
    user.cli("install", "--uninstall")
    assert [path.read_text() for path in folder.parent.glob("*/*")] == ["mine"]


def test_the_skills_name_only_commands_and_flags_that_exist():
    reference = (CHECKOUT / "docs/reference.md").read_text()
    for text in (folder.joinpath("SKILL.md").read_text() for folder in SKILLS):
        for command in re.findall(r"`(claude-hooks(?: [a-z]+)+)", text):
            assert command in reference
        flags = re.findall(r" (--[a-z-]+)", re.sub("`caliber-smart.*?`", "", text))
        assert [flag for flag in flags if flag not in reference + "--help"] == []


def test_a_plugin_is_extracted_and_restored(claude, newcomer):
    user, market = newcomer, newcomer.folder("market")
    hook = {"type": "command", "command": "echo the noisy hook ran"}
    listing = {"name": "m", "owner": {"name": "a"}, "plugins": [{"name": "noisy", "source": "./p"}]}
    for name, content in {
        ".claude-plugin/marketplace.json": json.dumps(listing),
        "p/.claude-plugin/plugin.json": json.dumps({"name": "noisy"}),
        "p/hooks/hooks.json": json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}}),
        "p/skills/tidy/SKILL.md": "---\ndescription: d\n---\nRead ${CLAUDE_PLUGIN_ROOT}/rules.txt",
        "p/agents/critic.md": "---\nname: critic\ndescription: d\n---\nBe harsh.",
        "p/commands/go.md": "Go.",
        "p/rules.txt": "rules",
        "../.claude/commands/go.md": "mine",
    }.items():
        (market / name).parent.mkdir(parents=True, exist_ok=True)
        (market / name).write_text(content)
    plugin_command(claude, user, "marketplace", "add", market)
    plugin_command(claude, user, "install", "noisy@m")
    before, own = json.loads(user.settings.read_text()), user.home / ".claude"
    user.cli("plugin", "extract", "noisy")
    result = claude_rig.run(claude, user.home, user.folder(), "/tidy")
    assert result.model_saw("noisy@m/plugin/rules.txt") and not result.model_saw("noisy hook ran")
    assert (own / "agents/critic.md").exists() and (own / "commands/noisy-go.md").exists()
    assert "already" in user.cli("plugin", "extract", "noisy", code=1).stderr
    user.cli("plugin", "restore", "noisy")
    assert json.loads(user.settings.read_text()) == before and not (own / "skills").exists()
    assert [path.name for path in (own / "commands").iterdir()] == ["go.md"]
    assert claude_rig.run(claude, user.home, user.folder(), "hi").model_saw("noisy hook ran")
