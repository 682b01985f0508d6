import json
import os

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claude_hooks.providers.lsp import framing
from tests.support import claude_rig
from tests.support.claude_rig import tool
from tests.support.servers import slow_server
from tests.support.user import commit_all, eventually, git, write_files

MONEY = "def total(a: int) -> int:\n    return a\n"
CART = "from money import total\n\nold: str = 1\ntotal(1)\n"
SETTINGS = ".claude-hooks/lsp-engine.toml"


def trusted(user, files, **config):
    user.use(ruff={"enabled": False}, lsp=config)
    user.cli("enable", "lsp")
    commit_all(project := write_files(user.repository(), files))
    user.call("trust", project)
    return project


def with_stub(user, delay=0, versions="versions", files=None, **config):
    command = slow_server(delay, versions)
    servers = json.dumps({"servers": [{"extensions": [".TXT"], "command": command}]})
    files = {"cclsp.json": servers.encode("utf-16"), "a.txt": "fine"} | (files or {})
    return trusted(user, files, **config)


def on_path(program):
    return {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}


def heard(session, said):
    """What the edit brought, at once or with a later tool event."""
    return said or eventually(session.after_command, 60)


def quiet(user, session, name):
    user.cli("lsp", "diagnostics", name, cwd=session.cwd, env=session.env)
    return session.after_command() == ""


def test_pyright_reports_what_an_edit_introduced_here_and_next_door(user, pyright):
    project = trusted(user, {"money.py": MONEY, "cart.py": CART})
    session = user.session(project, **on_path(pyright))
    said = heard(session, session.edit("cart.py", "\n" + CART + "total('x')\n"))
    assert "cart.py:6:7: error: Argument of type" in said and "brought 1 finding" in said
    assert session.edit("cart.py", CART) == "" and quiet(user, session, "cart.py")
    stranger = user.session(project, **on_path(pyright))
    assert stranger.edit("z.py", "z = 1\n") == ""
    said = heard(session, session.edit("money.py", MONEY.replace("a: int", "a: int, b: int")))
    assert 'cart.py:4:1: error: Argument missing for parameter "b"' in said
    assert stranger.after_command() == "" and len(user.children("pyright-langserver")) == 1
    user.cli("enable", "ruff")
    write_files(project, {"ruff.toml": "lint.select = ['F']"})
    assert session.edit("z.py", "z = nope\n").count("z.py:1:5") == 1


def test_pyright_answers_commands_and_follows_a_branch_switch(user, pyright):
    project = trusted(user, {"money.py": MONEY, "cart.py": CART + "'😀'; total(2)\n"})

    def lsp(*words, **options):
        done = user.cli("lsp", *words, cwd=project, env=on_path(pyright), **options)
        return done.stdout + done.stderr

    assert "def total(a: int) -> int" in lsp("hover", "cart.py", 5, "total")
    assert lsp("definition", "cart.py", 4, 2) == "money.py:1:5: def total(a: int) -> int:\n"
    assert "cart.py:4:1: total(1)" in lsp("references", "money.py", 1, "total")
    assert "has no totl" in lsp("hover", "cart.py", 4, "totl", code=1)
    assert "cart.py:3:12: error" in lsp("diagnostics", "cart.py")
    git(project, "switch", "-qc", "next")
    commit_all(write_files(project, {"money.py": "def amount(): ..."}))
    assert '"total" is unknown import symbol' in lsp("diagnostics", "cart.py")
    git(project, "switch", "-q", "-")
    assert "unknown import" not in lsp("diagnostics", "cart.py")


def test_a_session_starts_the_server_and_preloads_the_hottest_files(user, pyright):
    files = {
        "money.py": MONEY,
        "tax.py": "",
        "a.py": "import money, tax",
        "b.py": "import money, tax",
    }
    user.session(trusted(user, files), **on_path(pyright)).start()
    eventually(lambda: "running, 2 files open" in str(user.call("lsp status")), 60)


def test_gopls_and_go_vet_merge(user, gopls):
    main = 'package main\n\nimport "fmt"\n\nfunc main() {\n\tfmt.Println(1)\n}\n'
    project = trusted(user, {"go.mod": "module shop\n\ngo 1.22\n", "main.go": main})
    env = on_path(gopls) | {"GOPROXY": "off", "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
    env["GOCACHE"] = str(gopls.parents[2] / "cache" / "go")
    write_files(user.home, {".config/go/telemetry/mode": "off"})
    assert "go vet" in user.cli("lsp", "propose", "--write", cwd=project).stdout
    session = user.session(project, **env)
    said = heard(session, session.edit("main.go", main.replace("(1)", "(missing)")))
    assert "main.go:6:14: error: undefined: missing" in said
    listing = user.cli("lsp", "diagnostics", "main.go", cwd=project, env=env).stdout
    assert "[gopls" in listing and "[go]" in listing
    assert session.after_command() == ""


def test_claude_code_shows_the_model_a_type_error(claude, user, pyright):
    project = trusted(user, {"money.py": MONEY})
    path = str(project / "money.py")
    user.cli("lsp", "diagnostics", path, env=on_path(pyright))
    edit = tool("Edit", file_path=path, old_string="return a", new_string="return str(a)")
    replies = [tool("Read", file_path=path), edit, tool("Bash", command="sleep 1")]
    args = ["--allowedTools", "Read,Edit,Bash"]
    result = claude_rig.run(
        claude, user.home, project, "Go", replies, args=args, env=on_path(pyright)
    )
    assert result.model_saw("money.py:2:12: error: Type")


@pytest.mark.parametrize("versions", ["versions", "none"])
@pytest.mark.slow
def test_results_for_an_older_version_are_dropped_and_late_ones_come_once(user, versions):
    session = user.session(with_stub(user, 1, versions))
    assert quiet(user, session, "a.txt")
    assert session.edit("a.txt", "wrong") == session.edit("a.txt", "mended") == ""

    def has_been_told_nothing_up_to_the_last_result():
        is_last = "mended" in (user.home / "published").read_text()
        assert session.after_command() == ""
        return is_last

    eventually(has_been_told_nothing_up_to_the_last_result)
    assert quiet(user, session, "a.txt")
    assert session.edit("a.txt", "wrong again") == ""
    assert "wrong again" in eventually(lambda: session.prompt("go on"))
    assert session.after_command() == ""


@pytest.mark.slow
def test_a_finding_is_dropped_once_a_command_has_changed_its_file(user):
    session = user.session(with_stub(user, 0.7))
    session.edit("a.txt", "wrong")
    user.cli("lsp", "diagnostics", "a.txt", cwd=session.cwd)
    (session.cwd / "a.txt").write_text("mended by sed")
    assert session.after_command() == ""


def test_an_edit_is_told_what_it_broke_and_only_once(user):
    session = user.session(with_stub(user))
    assert "a.txt:2:1: error: wrong" in heard(session, session.edit("a.txt", "fine\nwrong"))
    assert quiet(user, session, "a.txt")


@pytest.mark.slow
def test_the_last_editor_owns_a_file_and_others_get_its_results_marked(user):
    project = with_stub(user, files={SETTINGS: "[session_locks]\ndebounce_seconds = 3"})
    one, other = user.session(project), user.session(project)
    assert "wrong one" in heard(one, one.edit("a.txt", "wrong one"))
    said = heard(other, other.edit("a.txt", "wrong one\nwrong two"))
    assert "wrong two" in said and "wrong one" not in said and "another" not in said
    assert "wrong two [python] (in another session's version" in one.after_command()
    assert other.id[:8] in user.cli("lsp", "diagnostics", "a.txt", cwd=project).stdout
    other.edit("a.txt", "wrong three")
    eventually(
        lambda: other.id[:8] not in user.cli("lsp", "diagnostics", "a.txt", cwd=project).stdout
    )
    assert one.after_command() == ""
    assert len(user.children("slow_server")) == 1


@pytest.mark.slow
def test_a_crashed_server_is_restarted_and_an_idle_one_reaped(user):
    session = user.session(with_stub(user, idle_seconds=2))
    heard(session, session.edit("a.txt", "wrong"))
    user.children("slow_server")[0].kill()
    said = heard(session, session.edit("a.txt", "wrong\nwrong too"))
    assert "brought 1 finding" in said and "wrong too" in said
    eventually(lambda: not user.children("slow_server"))


@pytest.mark.slow
def test_a_hanging_server_delays_no_hook_and_is_replaced(user):
    session = user.session(with_stub(user, stall_seconds=2))
    heard(session, session.edit("a.txt", "wrong"))
    user.children("slow_server")[0].suspend()
    assert session.edit("a.txt", "wrong too") == ""
    eventually(lambda: "silent for 2 s" in user.state.log.read_text())
    assert "wrong too" in heard(session, "")
    assert not [key for key in user.problems() if key.startswith(("hook.", "lsp."))]


@pytest.mark.slow
def test_no_server_outlives_its_daemon_or_the_trust(user):
    session, servers = user.session(with_stub(user)), []
    for number in range(10):
        heard(session, session.edit("a.txt", "wrong\n" * (number + 1)))
        servers += user.children("slow_server")
        if number < 9:
            user.close()
            user.call("ping")
    assert len(servers) == 10 and not psutil.wait_procs(servers[:-1], 10)[1]
    user.cli("trust", "--revoke", cwd=session.cwd)
    assert not psutil.wait_procs(servers, 10)[1]
    output = user.hook("PostToolUse", session.edit_payload("a.txt", "wrong again"), session.env)
    assert list(output) == ["systemMessage"] and "claude-hooks trust" in output["systemMessage"]
    assert user.hook("PostToolUse", session.edit_payload("a.txt", "x"), session.env) == {}
    assert "trust" in user.cli("lsp", "diagnostics", "a.txt", cwd=session.cwd, code=1).stderr
    assert not user.children("slow_server")


def test_faults_in_a_projects_settings_are_named(user):
    project = with_stub(user)
    session = user.session(project)
    heard(session, session.edit("a.txt", "wrong"))
    write_files(project, {SETTINGS: "[preload]\nmax_file = 3"})
    assert "wrong too" in heard(session, session.edit("a.txt", "wrong too"))
    assert "lsp-engine.toml: Object contains unknown field `max_file`" in str(user.problems())
    write_files(project, {SETTINGS: "[[servers]]\nextensions = ['txt']\ncommand = ['no-such']"})
    session.edit("a.txt", "x")
    eventually(lambda: "cannot run no-such" in str(user.problems()))
    assert "max_file" not in str(user.problems())


@given(st.lists(st.dictionaries(st.text(), st.text()), max_size=4), st.integers(1, 50))
@settings(max_examples=20)
def test_frames_survive_any_split_and_noise_between_them(messages, size):
    stream = b"".join(b"noise\r\n" + framing.encode(one) for one in messages)
    decoder = framing.Decoder()
    found = [
        one for at in range(0, len(stream), size) for one in decoder.feed(stream[at : at + size])
    ]
    assert found == [{"jsonrpc": "2.0"} | one for one in messages]


def test_typescript_and_tsc(user, typescript):
    code = "export const old: string = 1\n"
    project = trusted(user, {"tsconfig.json": "{}", "a.ts": code, "b.ts": code})
    env = on_path(typescript)
    assert "a.ts:1:14: error" in user.cli("lsp", "diagnostics", "a.ts", cwd=project, env=env).stdout
    session = user.session(project, **env)
    said = heard(session, session.edit("b.ts", code + "missing()\n"))
    assert "brought 1 finding" in said and "b.ts:2:1: error: Cannot find name" in said
    user.cli("lsp", "propose", "--write", cwd=project)
    assert "[tsc TS2304]" in user.cli("lsp", "diagnostics", "b.ts", cwd=project, env=env).stdout


def test_status_names_a_settings_file_that_cannot_be_read(user):
    project = write_files(user.turn_on(lsp={}).repository(), {SETTINGS: "```toml"})
    assert "lsp-engine.toml: Invalid" in user.cli("lsp", "status", cwd=project).stderr


def test_rust_analyzer_is_heard_out_once_it_has_loaded(user, rust):
    main = 'fn main() {\n    let _old: u32 = "a";\n}\n'
    manifest = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
    project = trusted(user, {"Cargo.toml": manifest, "src/main.rs": main, ".gitignore": "target"})
    session = user.session(project, **rust)
    said = heard(session, session.edit("src/main.rs", main + "fn f() -> u32 {\n    true\n}\n"))
    assert "brought 1 finding" in said and "src/main.rs:5:5: error:" in said
    hover = user.cli("lsp", "hover", "src/main.rs", 4, "f", cwd=project, env=rust).stdout
    assert "fn f() -> u32" in hover
    assert quiet(user, session, "src/main.rs") and not (project / "target/flycheck0").exists()


def test_a_project_that_rust_analyzer_cannot_load_is_a_problem_until_mended(user, rust):
    main = "fn main() {\n    let _a: u32 = true;\n}\n"
    project = trusted(user, {"Cargo.toml": "[package", "src/main.rs": main})

    def diagnostics():
        done = user.cli("lsp", "diagnostics", "src/main.rs", cwd=project, env=rust, code=None)
        return done.stdout + done.stderr

    assert "Waiting for rust-analyzer to load" in diagnostics()
    assert "Failed to load" in diagnostics() and "Failed to load" in str(user.problems())
    write_files(project, {"Cargo.toml": '[package]\nname = "shop"\nedition = "2021"\n'})
    eventually(lambda: "src/main.rs:2:19: error" in diagnostics(), 60)
    assert "rust-analyzer" not in str(user.problems())


def test_crates_lie_deep_and_one_broken_manifest_silences_no_other(user, rust):
    settings = '[[servers]]\nextensions = ["rs"]\ncommand = ["env", "rust-analyzer"]\n'
    settings += 'initializationOptions.settings.rust-analyzer.cargo.features = "all"\n'
    files = {
        "services/api/Cargo.toml": '[package]\nname = "api"\nedition = "2021"\n',
        "services/api/src/main.rs": "fn main() {}\n",
        "old/Cargo.toml": "[package",
        ".gitignore": "target",
        SETTINGS: settings,
    }
    session = user.session(project := trusted(user, files), **rust)
    edit = session.edit("services/api/src/main.rs", "fn main() {\n    let _a: u32 = true;\n}\n")
    assert "services/api/src/main.rs:2:19: error" in heard(session, edit)
    assert "may miss errors" in str(user.problems()) and "Failed to load" in str(user.problems())
    assert not list(project.rglob("flycheck*"))
