"""The real installer, shim and daemon on CPython for Windows, under Wine."""

import json
import os
import shutil
import subprocess
import uuid

import psutil
import pytest

from claude_hooks.providers.embedding import builtin
from tests.conftest import in_full_run
from tests.support.isolation import CHECKOUT, COMPONENTS
from tests.support.servers import is_alive
from tests.support.session import context_of
from tests.support.user import eventually, while_alive

PYTHON = COMPONENTS / "windows" / "python.exe"
BASH = COMPONENTS / "windows-bash/Library/usr/bin/bash.exe"  # MSYS2's, as Git Bash is
LONG_PATH = ";".join(rf"%SystemDrive%\tools\{number}" for number in range(80))
QUESTION, ANSWER = "Why is the café export slow? 数据", "The cause was a missing naïve index."

READ_PATH = """
import winreg
print(winreg.QueryValueEx(winreg.OpenKey(winreg.HKEY_CURRENT_USER, "Environment"), "Path"))
"""
READ_PIPES_ACL = """
import ctypes, _winapi, msvcrt
from claude_hooks.client import transport
from claude_hooks.client.common import paths
pipe = open(transport.address(str(paths.State())), "r+b", buffering=0)
security, descriptor, text = ctypes.windll.advapi32, ctypes.c_void_p(), ctypes.c_wchar_p()
handle = ctypes.c_void_p(msvcrt.get_osfhandle(pipe.fileno()))
security.GetSecurityInfo(handle, 6, 4, None, None, None, None, ctypes.byref(descriptor))
as_text = security.ConvertSecurityDescriptorToStringSecurityDescriptorW
as_text(descriptor, 1, 4, ctypes.byref(text), None)
print(text.value)
"""


def on_windows(path):
    return "Z:" + str(path).replace("/", "\\")


class Windows:
    def __init__(self, folder):
        self.prefix = folder / "wine"
        self.env = os.environ | {
            "WINEPREFIX": str(self.prefix),
            "WINEDEBUG": "-all",
            # numpy needs Microsoft's C runtime, which comes with that Python.
            "WINEDLLOVERRIDES": "mscoree,mshtml,wbemprox=;ucrtbase=n,b",
            "WINEPATH": on_windows(PYTHON.parent / "Library" / "bin"),
            "LC_ALL": "C.UTF-8",
            "USER": "Zoë & Pat 100%",  # names the home folder
            "PIP_NO_INDEX": "1",
            "PIP_CONFIG_FILE": "nul",
            "PIP_NO_COMPILE": "0",
            "PIP_FIND_LINKS": on_windows(COMPONENTS / "windows-wheels"),
            "HF_HUB_OFFLINE": "1",
        }
        self.env.pop("PIP_CONSTRAINT", None)
        self.prefix.mkdir()
        for command in (["wineboot", "-i"], ["winecfg", "-v", "win10"]):
            subprocess.run(["wine", *command], env=self.env, check=True, stderr=subprocess.DEVNULL)
        subprocess.run(
            ["wineserver", "--wait"], env=self.env
        )  # its services start at the next boot
        self.server = subprocess.Popen(["wineserver", "--foreground", "--persistent"], env=self.env)
        subprocess.run(["wine", "wineboot"], env=self.env, check=True, stderr=subprocess.DEVNULL)
        (self.home,) = (p for p in self.prefix.glob("drive_c/users/*") if p.name != "Public")
        self.state = self.home / ".claude" / "claude-hooks"

    def run(self, *words, stdin=b"", code=0):
        """Waits for the exit and not for the output's end, which under Wine a daemon inherits."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(["wine", *words], env=self.env, cwd=self.home, **pipes) as process:
            process.stdin.write(stdin)
            process.stdin.close()
            process.wait(400)
            for pipe in (process.stdout, process.stderr):
                os.set_blocking(pipe.fileno(), False)
            said, errors = (pipe.read() or b"" for pipe in (process.stdout, process.stderr))
        assert process.returncode == code, (said + errors).decode(errors="replace")
        return said.decode()

    def cli(self, *words, program="claude-hooks", **options):
        return self.run(self.home / ".local" / "bin" / f"{program}.exe", *words, **options)

    def ctl(self, *words, **options):
        return self.cli(*words, program="claude-hooks-daemon-ctl", **options)

    def hook(self, event, session, **fields):
        hooks = json.loads((self.home / ".claude" / "settings.json").read_bytes())["hooks"]
        hook = hooks[event][0]["hooks"][0]
        self.python = hook["command"]
        fields |= {"hook_event_name": event, "session_id": session, "cwd": r"C:\windows\temp"}
        said = self.run(
            self.python, *hook["args"], stdin=json.dumps(fields, ensure_ascii=False).encode()
        )
        return json.loads(said or "{}")

    def turn(self, prompt, reply):
        self.hook("UserPromptSubmit", session := str(uuid.uuid4()), prompt=prompt)
        self.hook("Stop", session, last_assistant_message=reply)

    def processes(self, word):
        """Ours, by their prefix."""
        return [
            one
            for one in psutil.process_iter(["cmdline", "environ"])
            if (one.info["environ"] or {}).get("WINEPREFIX") == str(self.prefix)
            and word in " ".join(one.info["cmdline"] or ())
        ]

    def texts(self):
        self.ctl("wait", "--timeout", "120")
        return [one["text"] for one in json.loads(self.cli("memory", "list", "--all", "--json"))]


@pytest.fixture
def windows(request, tmp_path):
    in_full_run(request, PYTHON, "windows")
    machine = Windows(tmp_path)
    yield machine
    while_alive(machine.processes(""), psutil.Process.kill)
    machine.server.wait()


def test_from_install_to_uninstall(windows, model):
    """In one go, since installing takes minutes."""
    w = windows
    w.run(
        "reg",
        "add",
        r"HKCU\Environment",
        "/v",
        "Path",
        "/t",
        "REG_EXPAND_SZ",
        "/d",
        LONG_PATH,
        "/f",
    )
    shutil.copytree(model, w.state / "models" / builtin.NAME)
    said = w.run(PYTHON, on_windows(CHECKOUT / "install.py"), "--non-interactive")
    assert (
        "Have windows run the daemon" in said
        and "Skipped" not in said
        and "Claude is given" in said
    )
    path = w.run(PYTHON, "-X", "utf8", "-c", READ_PATH)
    assert repr(LONG_PATH)[:-1] in path and path.strip().endswith(r".local\\bin', 2)")
    assert w.home.name == w.env["USER"]
    assert "claude-hooks" in w.run("cmd", "/c", r".local\bin\claude-hooks", "--help")
    in_bash = 'PATH="$PWD/.local/bin:$PATH"; claude-hooks --help'
    assert "claude-hooks" in w.run(BASH, "-c", in_bash)

    w.turn(QUESTION, ANSWER)
    assert [QUESTION in text and ANSWER in text for text in w.texts()] == [True]
    again = w.hook("UserPromptSubmit", "later", prompt="the café export is slow again")
    assert ANSWER in context_of(again)
    w.cli(program="claude-hooks-daemon", code=1)  # the lock is held
    acl = w.run(w.python, "-c", READ_PIPES_ACL)
    assert "(D;" not in acl and acl.count("(A;") == 1 and ";WD)" not in acl

    helper = [w.python, "-c", "import time; time.sleep(600)  # helper"]
    settings = f"[providers.memory_kg]\nenabled = true\ncommand = {json.dumps(helper)}\n"
    (w.state / "config.toml").write_text(settings)
    w.ctl("status")
    children = eventually(lambda: w.processes("# helper"), 60)
    w.ctl("kill")
    (w.state / "config.toml").write_text("")
    eventually(lambda: not any(map(is_alive, children)))

    w.turn("Why does the sitemap break?", "The cause was a stale cache.")
    assert len(w.texts()) == 2
    for daemon in (frozen := w.processes("claude_hooks.daemon.main")):
        daemon.suspend()
    assert "not answering" in w.hook("SessionStart", "frozen")["systemMessage"]
    for daemon in frozen:
        daemon.resume()
    w.ctl("stop")
    w.ctl("status", code=1)
    w.run(PYTHON, on_windows(CHECKOUT / "install.py"), "--uninstall", "--non-interactive")
    assert not w.processes("claude_hooks") and not list((w.home / ".local").rglob("*.exe"))
    assert w.run(PYTHON, "-X", "utf8", "-c", READ_PATH).strip() == repr((LONG_PATH, 2))
