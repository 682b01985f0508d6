"""install.py under whichever Python a user has, and the list of those that will do."""

import os
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from claude_hooks.client.setup import supported
from tests.support.isolation import CHECKOUT, COMPONENTS

TOO_OLD, TOO_NEW = (3, 8, 0), (3, 99, 0)


def install(user, version, *, machine=None, **options):
    """Stops where the environment would be built, since settings.json is broken."""
    user.folder(".claude")
    user.settings.write_text("{")
    program = f"""
import sys
sys.path.insert(0, {str(CHECKOUT)!r})
import install
install.OTHER_FOLDERS, sys.version_info, sys.argv = (), {version}, [install.__file__]
machine = {machine} or install.supported.this_machine()
install.supported.this_machine = lambda: machine
install.main()
"""
    env = {"PATH": str(user.folder("bin"))}
    return user.run(sys.executable, "-c", program, env=env, code=1, **options)


def fake_uv(user, script):
    (uv := user.folder("bin") / "uv").write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n")
    uv.chmod(0o755)


@pytest.mark.parametrize("version", [TOO_OLD, TOO_NEW])
def test_another_python_is_found(newcomer, version):
    (python := newcomer.folder("bin") / "python3.12").symlink_to(sys.executable)
    done = install(newcomer, version)
    assert f"using {python}" in done.stdout and "not valid JSON" in done.stderr


@pytest.mark.slow
def test_one_is_fetched_once_and_goes_with_the_program(newcomer):
    folder = '"$UV_PYTHON_INSTALL_DIR/$3/bin"'
    fake_uv(newcomer, f"mkdir -p {folder} && ln -s '{sys.executable}' {folder}/python3")
    done = install(newcomer, TOO_NEW)
    assert "fetching" in done.stdout and "not valid JSON" in done.stderr
    assert "fetching" not in install(newcomer, TOO_NEW).stdout
    newcomer.settings.unlink()
    newcomer.cli("uninstall")
    assert not (newcomer.home / ".local/share/claude-hooks").exists()


@pytest.mark.parametrize(
    ("machine", "advice"),
    [
        (("macOS", "aarch64", (26, 0)), "brew install python@3.14"),
        (("macOS", "x86_64", (15, 0)), "brew install python@3.13"),
        (("macOS", "aarch64", (12, 0)), "upgrade to macOS 13"),
        (("Linux", "x86_64", (0, 0)), "Alpine"),
        (("Linux", "x86_64", (2, 17)), "glibc 2.28"),
        (("Linux", "armv7l", (2, 36)), "not built for Linux on armv7l"),
    ],
)
def test_otherwise_the_cause_and_the_fix_are_named_and_nothing_is_made(newcomer, machine, advice):
    fake_uv(newcomer, 'mkdir -p "$UV_PYTHON_INSTALL_DIR/.temp"; exit 1')
    said = install(newcomer, TOO_NEW, machine=machine).stderr
    assert advice in said and said.count("\n") == 1
    assert not (newcomer.home / ".local").exists()


@pytest.mark.slow
def test_an_install_that_does_not_go_ahead_leaves_no_environment(newcomer):
    """The tests' own environment stands in for one that takes a minute to build."""
    program = f"""
from pathlib import Path
from claude_hooks.client.setup import bootstrap
def build(checkout, folder):
    (folder / "bin").mkdir(parents=True)
    (folder / "bin/python").write_text('#!/bin/sh\\nexec {sys.executable} "$@"')
    (folder / "bin/python").chmod(0o755)
bootstrap._build = build
raise SystemExit(bootstrap.run(Path({str(CHECKOUT)!r}), ["--groups", "misspelt"]))
"""
    assert "misspelt" in newcomer.run(sys.executable, "-c", program, code=1).stderr
    assert not (newcomer.home / ".local/share/claude-hooks").exists()


def test_the_manual_has_the_list():
    page = (CHECKOUT / "docs/details/installation.md").read_text()
    for one in supported.SYSTEMS:
        since = f"glibc {supported.dotted(one.since)}" if one.name == "Linux" else one.since[0]
        assert f"| {one.name} | {one.machine} | {since} | {supported.pythons_of(one)} |" in page


def resolving_fault(system, minor):
    """With wheels alone, since few users have a compiler."""
    target = {
        "Linux": f"manylinux_{system.since[0]}_{system.since[1]}",
        "macOS": "apple-darwin",
        "Windows": "pc-windows-msvc",
    }[system.name]
    command = [Path(sysconfig.get_path("scripts"), "uv"), "pip", "compile", "pyproject.toml", "-q"]
    command += ["-c", "constraints.txt", "--all-extras", "--only-binary", ":all:"]
    command += ["--python", sys.executable, "--cache-dir", COMPONENTS / "cache" / "uv"]
    command += ["--python-platform", f"{system.machine}-{target}", "--python-version", f"3.{minor}"]
    env = {"MACOSX_DEPLOYMENT_TARGET": supported.dotted(system.since), "UV_NATIVE_TLS": "1"}
    done = subprocess.run(
        command, cwd=CHECKOUT, env=os.environ | env, capture_output=True, text=True
    )
    return f"{system}, Python 3.{minor}: {done.stderr}" if done.returncode else ""


def test_the_pins_resolve_for_each_supported_system_and_python(request):
    if not request.config.getoption("--full"):
        pytest.skip("asking the package index is left to --full")
    pairs = [
        (system, minor)
        for system in supported.SYSTEMS
        for minor in range(supported.OLDEST_PYTHON[1], system.newest_python[1] + 1)
    ]
    with ThreadPoolExecutor(4) as pool:
        assert list(filter(None, pool.map(lambda pair: resolving_fault(*pair), pairs))) == []
