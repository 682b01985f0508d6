import json
import os

import pytest

from claude_hooks.daemon.code.lsp import compiler_output
from tests.support.user import PROGRAMS, commit_all, eventually, write_files

SETTINGS = ".claude-hooks/lsp-engine.toml"
_SPAN = {"file_name": "src/a.rs", "line_start": 2, "column_start": 5, "is_primary": True}
CARGO = {"message": {"message": "bad", "level": "error", "code": {"code": "E1"}, "spans": [_SPAN]}}


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("src/a b.ts(2,5): error TS2322: bad\r\n", "src/a b.ts:2:5: error: bad [x TS2322]"),
        ("a.py:2: error: bad  [misc]\na.py:2: note: see", "a.py:2:1: error: bad [misc] [x]"),
        ("# shop\nvet: ./a.go:2:5: bad", "a.go:2:5: error: bad [x]"),
        ("\x1b[1mwarning\x1b[0m: bad\n --> src/a.rs:2:5\n  |", "src/a.rs:2:5: warning: bad [x]"),
        ("src/a.rs:2:5: error[E1]: bad", "src/a.rs:2:5: error: bad [x E1]"),
        (json.dumps(CARGO) + '\n{"reason": "build-finished"}', "src/a.rs:2:5: error: bad [x E1]"),
    ],
)
def test_each_compilers_output(output, expected):
    assert [one.shown("/p") for one in compiler_output.parse(output, "/p", "x")] == [expected]


@pytest.mark.slow
def test_mypy_is_proposed_then_runs_in_the_background_once_trusted(user):
    files = {
        "pyproject.toml": "[tool.mypy]\n",
        "money.py": "def total(a: int) -> int:\n    return a\n",
        "cart.py": "from money import total\nold: str = 1\ntotal(1)\n",
        SETTINGS: "# mine\n[compile_aware]\ndebounce_seconds = 0.2\n",
    }
    project = write_files(user.repository(), files)
    user.cli("enable", "lsp")
    said = user.cli("lsp", "propose", cwd=project).stdout
    assert "mypy" in said and "trust" in said and "mypy" not in (project / SETTINGS).read_text()
    user.cli("lsp", "propose", "--write", cwd=project)
    assert (project / SETTINGS).read_text().startswith("# mine")
    assert "Nothing to add" in user.cli("lsp", "propose", cwd=project).stdout
    session = user.session(project, PATH=f"{PROGRAMS}{os.pathsep}/usr/bin")
    session.start()
    assert user.call("lsp status") == []
    user.cli("trust", cwd=project)
    session.start()
    eventually(lambda: "1 finding" in str(user.call("lsp status")), 90)
    assert session.edit("money.py", "def total(a: str) -> str:\n    return a\n") == ""
    said = eventually(session.after_command, 60)
    assert "brought 1 finding" in said and "cart.py:3:7: error: Argument 1" in said


def test_a_check_that_fails_without_findings_is_a_problem(user):
    settings = "[compile_aware]\nenabled = true\ndebounce_seconds = 0\n"
    settings += "commands.rs = ['sh', '-c', 'echo no toolchain >&2; exit 1']"
    project = write_files(user.repository(), {SETTINGS: settings})
    user.cli("enable", "lsp")
    user.cli("trust", cwd=project)
    user.session(project, PATH="/usr/bin:/bin").edit("a.rs", "")
    eventually(lambda: "no toolchain" in str(user.problems()))


@pytest.mark.slow
def test_findings_outlive_a_commit_and_a_formatter_and_old_ones_stay_old(user):
    check = "grep -Hn broken *.x || grep -Hn old *.x"  # an error hides the rest, as with cargo
    settings = "[compile_aware]\nenabled = true\ndebounce_seconds = 0.3\n"
    files = {SETTINGS: settings + "commands.x = ['sh', 'check']", "a.x": b" old\n"}
    project = write_files(user.repository(), files | {"check": check})
    user.cli("enable", "lsp")
    user.cli("trust", cwd=project)
    session = user.session(project, PATH="/usr/bin:/bin")

    def checked():
        eventually(lambda: "1 finding" in str(user.call("lsp status")))

    session.start()
    checked()
    session.edit("a.x", " old\n broken\n")
    commit_all(project)
    checked()
    write_files(project, {"a.x": b"\n old\n broken\n"})
    assert "a.x:3:1: error: broken" in eventually(session.after_command)
    session.edit("a.x", " old\n")
    checked()
    assert session.after_command() == ""


def test_cargo_check_in_a_workspace_blames_the_line_that_was_written(user, rust):
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
    money = "pub fn total(a: u32) -> u32 {\n    a\n}\n"
    cart = "pub fn sum() -> u32 {\n    let unused = 1;\n    money::total(1)\n}\n"
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["money", "cart"]\nresolver = "2"\n',
        "money/Cargo.toml": package.format("money"),
        "cart/Cargo.toml": package.format("cart") + '[dependencies]\nmoney.path = "../money"\n',
        "money/src/lib.rs": money,
        "cart/src/lib.rs": cart,
        ".gitignore": "target\n",
        SETTINGS: "[compile_aware]\ndebounce_seconds = 0.1\n",
    }
    project = write_files(user.repository(), files)
    user.cli("enable", "lsp")
    user.cli("trust", cwd=project)
    assert "cargo check" in user.cli("lsp", "propose", "--write", cwd=project).stdout
    without_the_server = rust["PATH"].partition(":")[0]
    session = user.session(project, **rust | {"PATH": without_the_server})
    session.start()
    eventually(lambda: "1 finding" in str(user.call("lsp status")), 90)
    session.edit("money/src/lib.rs", money.replace("a: u32", "a: u32, _b: u32"))
    said = eventually(session.after_command, 60)
    assert "brought 1 finding" in said and "cart/src/lib.rs:3:5: error: this function takes" in said
    in_a_test = "#[cfg(test)]\nstruct A;\n#[test]\nfn same() {\n    assert_eq!(A, A);\n}\n"
    session.edit("money/src/lib.rs", money + in_a_test)
    said = eventually(session.after_command, 60)
    assert "money/src/lib.rs:8:5: error: binary operation" in said and "rustlib" not in said
    own = "macro_rules! twice {\n    ($a:expr) => { $a * factr };\n}\n"
    session.edit("money/src/lib.rs", own + money.replace("    a\n", "    twice!(a)\n"))
    assert "money/src/lib.rs:2:25: error: cannot find" in eventually(session.after_command, 60)
    session.edit("money/Cargo.toml", "[package")
    session.edit("money/src/lib.rs", money)
    assert "money/Cargo.toml:1:9: error: unclosed table" in eventually(session.after_command, 60)
