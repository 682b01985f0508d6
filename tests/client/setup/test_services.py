"""Units are checked and activated by systemd's own tools. The managers themselves are fakes."""

import os
import plistlib
import shlex
import shutil
import socket
import subprocess
import xml.etree.ElementTree as ElementTree
from contextlib import closing
from pathlib import Path

import apsw
import psutil
import pytest

from claude_hooks.client import service, transport
from claude_hooks.client.setup import service_plan
from claude_hooks.client.setup.service_files import Description, render
from tests.conftest import in_full_run
from tests.support import servers
from tests.support.stand_ins.scripted import Scripted, says
from tests.support.stand_ins.service_managers import fake_manager
from tests.support.user import eventually

pytestmark = [pytest.mark.real_processes, pytest.mark.slow]

AWKWARD = ["Pat Example", "100%h & <more> $HOME", "Zoë's 文件"]


@pytest.fixture
def systemd(request):
    in_full_run(request, shutil.which("systemd-analyze"), "systemd")


def rendered(manager, folder):
    command = [f"{folder}/python.exe", "--service", f"{folder}/state"]
    description = Description(
        command, {"PATH": str(folder)}, f"/run/{folder.name}/s", f"{folder}/e"
    )
    files = render(service.MANAGERS[manager](), description)
    return command, {path.name: data for path, data in files.items()}


@pytest.mark.parametrize("name", AWKWARD)
def test_systemd_reads_the_units_as_meant(systemd, tmp_path, name):
    (folder := tmp_path / name).mkdir()
    command, units = rendered("systemd", folder)
    Path(command[0]).symlink_to("/bin/true")
    for unit, data in units.items():
        (tmp_path / unit).write_bytes(data)
    done = subprocess.run(
        [
            "systemd-analyze",
            "verify",
            "--user",
            "--man=no",
            "--recursive-errors=no",
            *(tmp_path / u for u in units),
        ],
        env=os.environ | {"XDG_RUNTIME_DIR": str(tmp_path), "SYSTEMD_LOG_LEVEL": "debug"},
        capture_output=True,
        text=True,
    )
    assert not done.returncode, done.stderr
    lines = [line.strip() for line in done.stdout.splitlines()]
    assert (
        f"Environment: PATH={folder}" in lines
        and f"RequiresMountsFor: /run/{name}/s (origin-file)" in lines
    )
    (line,) = {line for line in lines if line.startswith("Command Line:")}
    words = [word.replace("\\$", "$").replace("$$", "$") for word in shlex.split(line)]
    assert words[-3:] == command


@pytest.mark.parametrize("name", AWKWARD)
def test_the_launch_agent_and_the_task_hold_any_path(tmp_path, name):
    command, files = rendered("launchd", tmp_path / name)
    agent = plistlib.loads(files["claude-hooks.plist"])
    assert agent["ProgramArguments"] == command
    assert agent["EnvironmentVariables"] == {"PATH": str(tmp_path / name)}
    task = ElementTree.fromstring(rendered("windows", tmp_path / name)[1]["claude-hooks.xml"])
    assert task.find(".//{*}Command").text == f'"{tmp_path / name}/pythonw.exe"'
    assert shlex.split(task.find(".//{*}Arguments").text) == command[1:]


def test_socket_activation_and_readiness(systemd, user, tmp_path_factory):
    address, told = transport.address(str(user.state)), str(tmp_path_factory.mktemp("n") / "n")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(told)
        manager.settimeout(30)
        command = [
            "systemd-socket-activate",
            "-E",
            "HOME",
            "-E",
            f"NOTIFY_SOCKET={told}",
            "-l",
            address,
        ]
        command += [user.programs / "claude-hooks-daemon", "--service", user.state]
        with servers.Server(command, user.env, is_ready=Path(address).exists) as server:
            inode = os.stat(address).st_ino
            user.ctl("status", code=2)
            assert user.pid is None
            user.session(user.folder()).turn("Why is it slow?", "The cause was a missing index.")
            assert manager.recv(99) == b"READY=1" and len(user.memories()) == 1
            assert user.pid == server.processes()[0].pid
            user.ctl("stop")
            assert os.stat(address).st_ino == inode  # it is still systemd's


def test_launchd_is_asked_again_while_it_lets_go_of_the_old_job(newcomer):
    busy_twice = """case "$1" in bootstrap)
    [ "$(grep -c bootstrap "$HOME/calls")" -gt 2 ] || exit 5;; esac"""
    log = fake_manager(newcomer, "launchctl", busy_twice)
    newcomer.cli("install", "--service", "launchd")
    assert log.read_text().count("bootstrap") == 3
    assert (newcomer.home / "Library/LaunchAgents/claude-hooks.plist").exists()


def test_macos_gets_no_agent_unasked(monkeypatch):
    monkeypatch.setattr(service, "native", service.MANAGERS["launchd"])
    monkeypatch.setattr(service_plan.paths, "account_home", lambda: str(Path.home()))
    assert service_plan.usable_manager() is None


def test_an_agent_from_when_it_was_the_default_is_removed(newcomer):
    plist = newcomer.home / "Library/LaunchAgents/claude-hooks.plist"
    fake_manager(newcomer, "launchctl")
    newcomer.cli("install", "--service", "launchd")
    plist.write_text(plist.read_text().replace("<!-- Installed on request -->\n", ""))
    assert "~/Documents" in newcomer.cli("install").stdout
    assert not plist.exists() and not is_managed(newcomer)


def is_managed(user):
    return "MANAGED" in psutil.Process(eventually(lambda: user.pid)).environ()


@pytest.mark.parametrize(
    ("flags", "program", "file", "removal"),
    [
        ([], "systemctl", ".config/systemd/user/claude-hooks.service", "disable --now"),
        (
            ["--service", "launchd"],
            "launchctl",
            "Library/LaunchAgents/claude-hooks.plist",
            "bootout",
        ),
        (
            ["--service", "windows"],
            "schtasks",
            ".local/share/claude-hooks/claude-hooks.xml",
            "/delete",
        ),
    ],
)
def test_a_service_from_install_to_uninstall(newcomer, model, flags, program, file, removal):
    user, file = newcomer, newcomer.home / file
    log = fake_manager(user, program)
    plan = user.cli("install", "--dry-run", *flags).stdout
    assert f"Write {file}" in plan and "claude_hooks.daemon.main" in plan and not file.exists()
    user.cli("install", *flags)
    user.add_model(model)

    def a_hook_starts_it():
        user.ctl("kill")
        user.ctl("status", code=1)
        user.session(user.home).start()
        return is_managed(user)

    # Again if the machine is so busy that the manager was given up on, which takes a second.
    eventually(lambda: user.ctl("restart") and is_managed(user), 60)
    assert "Nothing to change" in user.cli("install").stdout
    eventually(a_hook_starts_it, 60)
    assert user.checks()["service"]["ok"]

    file.unlink()
    assert not user.checks()["service"]["ok"]
    user.cli("doctor", "--fix")
    user.ctl("start")
    daemon = psutil.Process(user.pid)
    log.unlink()
    user.cli("install", "--uninstall")
    assert removal in log.read_text()
    eventually(lambda: not servers.is_alive(daemon))
    left = {p.name for p in user.home.rglob("*") if not p.is_dir()} - {program, "calls"}
    assert {name for name in left if not name.startswith(("memory.db", "state.db"))} <= {
        *("config.toml", "config.last-good.toml", "embedders.json"),
        *("capturing-since", "facts-since"),
    }


@pytest.mark.parametrize(
    "script",
    [
        "echo 'Failed to connect to bus' >&2; exit 1",
        "echo HOME=/home/another",
        'case "$*" in *enable*) exit 1;; esac',
    ],
)
def test_without_a_manager_for_this_home_it_starts_on_demand(newcomer, model, script):
    fake_manager(newcomer, "systemctl", script)
    newcomer.cli("install")
    assert not is_managed(newcomer) and not list(newcomer.home.rglob("*.service"))


def test_a_manager_that_starts_nothing_is_stood_in_for_and_can_be_dropped(newcomer, model):
    fake_manager(newcomer, "systemctl", "exit 0")
    newcomer.cli("install")
    assert not is_managed(newcomer) and list(newcomer.home.rglob("*.service"))
    newcomer.cli("install", "--no-service")
    newcomer.cli("install")
    assert not list(newcomer.home.rglob("*.service"))


def test_the_service_belongs_to_one_state_folder_even_once_that_is_deleted(newcomer, model):
    user, unit = newcomer, newcomer.home / ".config/systemd/user/claude-hooks.service"
    fake_manager(user, "systemctl", "exit 0")
    user.cli("install")
    before, other = unit.read_bytes(), {"CLAUDE_HOOKS_HOME": str(user.home / "second")}
    user.cli("install", env=other)
    user.cli("install", "--uninstall", env=other)
    assert unit.read_bytes() == before
    user.ctl("kill")
    shutil.rmtree(user.state.root)
    user.cli("config", "set", "memory.recall_k", 3)
    user.cli("install", "--uninstall")
    assert not unit.exists()


def test_a_managed_daemon_that_cannot_start_says_why_and_is_backed_off(user):
    command = ["--service", user.state]
    with closing(apsw.Connection(str(user.state.database))) as connection:
        connection.execute("CREATE TABLE migrations AS SELECT 'core' owner, 'later' name")
    for _ in range(4):
        user.run("claude-hooks-daemon", *command, code=78)
    assert "newer claude-hooks" in user.cli("doctor", code=1).stdout
    assert "4 times in a row" in user.session(user.home).start()["systemMessage"]


def test_a_service_gets_the_shells_proxy_and_its_password_stays_private(newcomer):
    user, password = newcomer, os.urandom(8).hex()
    user.env = {name: one for name, one in user.env.items() if not name.lower().endswith("_proxy")}
    fake_manager(user, "systemctl", "unset http_proxy ALL_PROXY")  # as a manager has its own
    with Scripted(says("ok")) as proxy:
        url = proxy.url.replace("//", f"//pat:{password}@")
        env = {"http_proxy": url, "ALL_PROXY": url}
        said = (
            user.cli("install", "--dry-run", env=env).stdout + user.cli("install", env=env).stdout
        )
        assert "ALL_PROXY" not in user.cli("install", env=env).stdout
        eventually(lambda: user.ctl("restart") and is_managed(user), 60)
        user.use(openai_compatible={"url": "http://models.invalid/v1"}, chat={"retries": 0})
        user.cli("chat", "Hello", "--model", "openai://m")
    assert proxy.requests[-1].headers["Proxy-Authorization"]
    assert "ALL_PROXY" in said and password not in said

    def holders():
        files = (path for path in user.home.rglob("*") if path.is_file())
        return [path for path in files if password.encode() in path.read_bytes()]

    assert holders() == [user.state.network] and not user.state.network.stat().st_mode & 0o077
    user.cli("install")  # from a shell that has no proxy
    assert not holders()
