"""Real installations, driven by the real Claude Code CLI against a scripted API."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.support import claude_rig
from tests.support.claude_rig import Reply, ask, tool
from tests.support.isolation import CHECKOUT
from tests.support.stand_ins.service_managers import fake_manager
from tests.support.user import eventually, git

pytestmark = pytest.mark.real_processes

RELEASED = "0363029"
FIX = "Fixed: add() subtracted instead of adding."
LATER = "The add function in app.py gives wrong results again"


@pytest.fixture
def clone(tmp_path):
    """The work tree as a repository of its own."""
    folder = tmp_path / "a clone"
    for name in git(CHECKOUT, "ls-files", "-co", "--exclude-standard").splitlines():
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    for command in ("init -q", "add -A", "commit -qm snapshot"):
        git(folder, *command.split())
    return folder


def with_the_installer(user, clone):
    only_this_once = {"XDG_DATA_HOME": str(user.home / ".local/data")}
    user.run(sys.executable, clone / "install.py", env=only_this_once)
    settings, pid = user.settings.read_bytes(), user.pid
    assert "Nothing to change" in user.run(sys.executable, clone / "install.py").stdout
    assert (user.settings.read_bytes(), user.pid) == (settings, pid)
    assert git(clone, "status", "--porcelain", "--ignored") == ""


def with_pip(user, clone, source):
    venv = user.home / "venv"
    user.run(sys.executable, "-m", "venv", venv)
    user.run(
        venv / "bin/python", "-m", "pip", "install", "-c", "constraints.txt", source, cwd=clone
    )
    user.run(venv / "bin/claude-hooks", "install")


def from_a_wheel(user, clone):
    user.run(sys.executable, "-m", "build", cwd=clone)  # by way of the sdist
    with_pip(user, clone, *clone.glob("dist/*.whl"))


def from_a_git_url(user, clone):
    plain = clone.rename(clone.with_name("clone"))
    with_pip(user, plain, f"git+{plain.as_uri()}")
    plain.rename(clone)


def fix_the_bug(claude, user, project):
    app = project / "app.py"
    app.write_text("def add(a, b):\n    return a - b\n")
    replies = [
        tool("Read", file_path=str(app)),
        tool("Edit", file_path=str(app), old_string="a - b", new_string="a + b"),
        tool("Bash", command="echo checked"),
        Reply(FIX),
    ]
    result = ask(claude, user, project, "Fix the add function in app.py", replies)
    assert "a + b" in app.read_text()
    return result.events[-1]["session_id"]


@pytest.mark.parametrize("install", [with_the_installer, from_a_wheel, from_a_git_url])
def test_a_fix_reaches_the_model_in_the_next_session_and_no_other_project(
    request, claude, model, newcomer, clone, install
):
    if install is not with_the_installer and not request.config.getoption("--full"):
        pytest.skip("the other ways to install are tested with --full")
    user = newcomer.allow_downloads()
    install(user, clone)
    spare = clone.rename(clone.with_name("moved away"))
    user.programs = user.home / ".local/bin"
    user.ctl("kill")  # so that a hook has to start it
    project = user.repository("acme/api")
    fix_the_bug(claude, user, project)
    (memory,) = user.json("memory", "list", cwd=project)
    assert memory["files"] == ["app.py"]
    assert "`echo checked`" in memory["text"]
    assert ask(claude, user, project, LATER).model_saw(FIX)
    assert not ask(claude, user, user.repository("globex/api"), LATER).model_saw(FIX)
    user.cli("doctor")

    user.run(sys.executable, spare / "install.py", "--uninstall")
    assert (user.pid, user.settings.exists()) == (None, False)
    assert not [path for path in (user.home / ".local").rglob("claude-hook*")]
    assert (user.state.root / "memory.db").exists()


def test_the_released_main_is_upgraded_under_its_running_sessions_and_services(
    request, model, newcomer, clone
):
    if not request.config.getoption("--full"):
        pytest.skip("two whole installs are left to --full")
    user, released = newcomer.allow_downloads(), clone.with_name("released")
    git(CHECKOUT, "clone", "-q", "--no-checkout", CHECKOUT, released)
    git(released, "checkout", "-q", RELEASED)
    fake_manager(user, "systemctl", "exit 0")  # which starts nothing
    user.run(sys.executable, released / "install.py", "--service", "systemd")
    user.programs, project = user.home / ".local/bin", user.repository()
    user.session(project).turn("Fix the add function in app.py", FIX, edits=["app.py"])
    user.ctl("wait")
    hooks = user.settings.read_bytes()
    unit = (user.home / ".config/systemd/user/claude-hooks.service").read_text()

    user.run(sys.executable, clone / "install.py")
    user.cli("doctor")
    user.settings.write_bytes(hooks)  # as a session that was open meanwhile still has them
    user.ctl("kill")
    session = user.session(project)
    session.start()
    user.settle()
    assert FIX in session.prompt(LATER)
    assert "rules" in user.cli("--help").stdout  # which the release did not have

    user.ctl("kill")
    (start,) = re.findall(r"(?m)^ExecStart=(.*)", unit)
    with subprocess.Popen(shlex.split(start), env=user.env) as service:
        eventually(lambda: user.pid == service.pid)
        assert FIX in user.cli("memory", "list", "--json", cwd=project).stdout
        user.ctl("kill")
    upgrade_then_uninstall(user, clone)


def upgrade_then_uninstall(user, clone):
    """With a commit that needs no new environment, since building one takes a minute."""
    first, second = user.home.glob(".local/share/claude-hooks/versions/*/bin/ruff")
    assert first.samefile(second)
    assert git(clone, "rev-parse", "--short", "HEAD") in user.cli("--version").stdout
    user.cli("install", "--hosts", "codex,opencode")
    hooks, plugin = ".codex/hooks.json", user.home / ".config/opencode/plugins/claude-hooks.js"
    trusted = (user.home / hooks).read_bytes()
    assert b"/versions/" not in trusted
    plugin.write_text(plugin.read_text() + "// older\n")

    theirs = clone.with_name("theirs")
    git(clone, "clone", "-q", clone, theirs)
    git(clone, "commit", "-q", "--allow-empty", "-m", "newer")
    user.cli("upgrade", "--from", theirs)
    assert git(theirs, "rev-parse", "HEAD") == git(clone, "rev-parse", "HEAD")
    assert (user.home / hooks).read_bytes() == trusted and "// older" not in plugin.read_text()
    shutil.rmtree(theirs)
    assert "cloned again" in user.cli("upgrade").stdout

    user.cli("uninstall")
    assert not [*user.home.glob(".local/**/claude-hook*"), *user.home.glob(hooks)]
    assert not plugin.exists()


def test_a_resumed_session_is_told_nothing_twice_until_a_real_compaction(claude, full_user):
    project = full_user.repository()
    resume = ["--resume", fix_the_bug(claude, full_user, project)]
    assert not ask(claude, full_user, project, LATER, args=resume).model_saw("recalled-memory")
    summary = Reply("<summary>Some work was done.</summary>", when="")
    ask(claude, full_user, project, "/compact", [summary], args=resume)
    result = ask(claude, full_user, project, "go on", args=resume)
    assert result.model_saw("working on before compaction")
    assert result.model_saw(f"Result: {FIX}")


def test_a_real_fork_is_not_told_what_it_inherited(claude, full_user):
    project = full_user.repository()
    fork = ["--resume", fix_the_bug(claude, full_user, project), "--fork-session"]
    assert not ask(claude, full_user, project, LATER, args=fork).model_saw("recalled-memory")


def test_a_real_api_error_keeps_the_prompt_and_not_the_error(claude, full_user):
    project, env = full_user.repository(), {"CLAUDE_CODE_MAX_RETRIES": "0"}
    claude_rig.run(claude, full_user.home, project, LATER, [Reply(status=429)] * 3, env=env)
    assert full_user.texts() == [f"## Prompt\n{LATER}"]
