"""Wiring Codex and OpenCode, and undoing it."""

import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.setup import mcp_entry
from claude_hooks.client.setup.hosts import codex_config
from tests.support.user import PROGRAMS, write_files

THEIRS = {
    ".codex/config.toml": b'model = "o"  # mine\r\n\r\n[mcp_servers.docs]\r\ncommand = "docs"',
    ".codex/hooks.json": b'{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"bell"}]}]}}',
    ".config/opencode/opencode.jsonc": b'{"theme": "dark", // mine\n}',
}
EMPTY = {".codex/config.toml": b"", ".codex/hooks.json": b""}
SERVER = mcp_entry.entry_for(PROGRAMS / "claude-hooks", '/home/a "b"/ü😀\\state')


def theirs(user):
    found = [*user.home.glob(".codex/**/*"), *user.home.glob(".config/opencode/**/*")]
    return {str(path.relative_to(user.home)): path.read_bytes() for path in found if path.is_file()}


def folders_of_theirs(user):
    return {*user.home.glob(".codex/**/"), *user.home.glob(".config/**/")}


@pytest.mark.slow
@pytest.mark.parametrize(
    "before", [THEIRS, {}, EMPTY], ids=["their files", "no files", "empty files"]
)
def test_each_is_wired_once_and_undone_exactly(newcomer, before):
    user = newcomer
    write_files(user.home, before)
    if before is EMPTY:
        user.folder(".config/opencode")
    folders = folders_of_theirs(user)
    assert "/hooks" in user.cli("install", "--hosts", "claude,codex,opencode").stdout
    wired, claude = theirs(user), user.settings.read_bytes()
    assert ("bell" in wired[".codex/hooks.json"].decode()) == (before is THEIRS)
    assert "claude-hooks" in tomllib.loads(wired[".codex/config.toml"].decode())["mcp_servers"]
    user.cli("install")
    assert theirs(user) == wired
    assert not any(user.checks()[name].get("fix") for name in ("codex", "opencode"))

    user.cli("install", "--uninstall", "--hosts", "codex")
    assert {name: one for name, one in theirs(user).items() if "plugins" not in name} == before
    assert user.settings.read_bytes() == claude and user.pid
    user.cli("install", "--uninstall")
    assert (theirs(user), folders_of_theirs(user), user.pid) == (before, folders, None)


@pytest.mark.slow
def test_codex_alone_leaves_claude_code_as_it_is_and_keeps_its_trust(newcomer):
    user = newcomer
    assert "status line" not in user.cli("install", "--hosts", "codex").stdout
    trusted = theirs(user)
    user.cli("config", "set", "hyde.enabled", "true")
    user.cli("install")
    assert theirs(user) == trusted
    user.cli("config", "set", "hyde.enabled", "false")
    user.cli("config", "set", "safety_scan.enabled", "true")
    user.cli("install")
    assert theirs(user) == trusted
    assert not user.settings.exists() and not (user.home / ".claude.json").exists()
    assert [name for name, one in user.checks().items() if one.get("fix")] == ["model"]

    hooks = json.loads(trusted[".codex/hooks.json"])
    del hooks["hooks"]["Stop"]
    (user.home / ".codex/hooks.json").write_text(json.dumps(hooks))
    assert "install --hosts codex" in user.checks()["codex"]["fix"]
    user.cli("install", "--uninstall", "--purge")
    left = theirs(user)
    assert left.pop(".codex/hooks.json") == b"{}\n" and not user.state.root.exists()
    assert [json.loads(backup) for backup in left.values()] == [hooks]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "variable"), [("codex", "CODEX_HOME"), ("opencode", "XDG_CONFIG_HOME")]
)
def test_folders_that_only_an_install_was_told_of_are_remembered(newcomer, name, variable):
    user, folders = newcomer, [newcomer.folder("work"), newcomer.folder("play")]

    def ours(folder):
        return [path for path in folder.rglob("*") if path.is_file()]

    user.cli("install", "--hosts", name, env={variable: str(folders[0])})
    assert str(folders[0]) in user.checks()[name]["finding"]
    for named in ([], ["--hosts", name]):
        user.cli("install", *named)
    user.cli("install", "--hosts", name, env={variable: str(folders[1])})
    assert all(map(ours, folders)) and theirs(user) == {} and not user.settings.exists()
    user.cli("install", "--uninstall")
    assert not any(map(ours, folders)) and user.pid is None


@pytest.mark.slow
def test_an_agent_that_is_found_is_named_and_left_alone(newcomer):
    newcomer.folder(".codex/sessions")
    assert "claude-hooks install --hosts codex" in newcomer.cli("install").stdout
    assert theirs(newcomer) == {}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (".codex/config.toml", "model = ", "cannot be read as TOML"),
        (".codex/config.toml", "[mcp_servers.claude-hooks]\ncommand = 'x'", "another MCP server"),
        (".codex/hooks.json", "{,}", "not valid JSON"),
        (".config/opencode/plugins/claude-hooks.js", "export {}", "not our plugin"),
    ],
)
@pytest.mark.slow
def test_a_file_that_cannot_be_changed_stops_the_install(newcomer, name, content, cause):
    write_files(newcomer.home, {name: content})
    assert cause in newcomer.cli("install", "--hosts", "codex,opencode", code=1).stderr
    assert theirs(newcomer) == {name: content.encode()} and not newcomer.state.root.exists()


_PIECES = [
    'a = "[x]"',
    "# note",
    "",
    "[b]",
    "[mcp_servers.docs]",
    'c = """\n[d]\n"""',
    "e = [\n1,\n]",
]


@given(
    st.lists(st.sampled_from(_PIECES), unique=True),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
    st.sampled_from(["", "\ufeff"]),
)
def test_config_toml_comes_back_byte_for_byte(tmp_path_factory, lines, newline, ends, mark):
    path = tmp_path_factory.getbasetemp() / "config.toml"
    original = (mark + "\n".join(lines) + "\n" * ends).replace("\n", newline).encode()
    path.write_bytes(original)
    for server in (SERVER | {"command": "/old/claude-hooks"}, SERVER):
        (step,) = codex_config.plan(path.parent, server)
        step.apply()
    ours = tomllib.loads(path.read_text("utf-8-sig"))["mcp_servers"]["claude-hooks"]
    assert ours["env"] == SERVER["env"] and codex_config.plan(path.parent, SERVER) == []
    codex_config.plan(path.parent, None)[0].apply()
    assert path.read_bytes() == original


def test_servers_in_one_inline_table_are_refused(tmp_path):
    (tmp_path / "config.toml").write_text('mcp_servers = { docs = { command = "docs" } }\n')
    with pytest.raises(UserError, match="cannot be changed safely"):
        codex_config.plan(tmp_path, SERVER)
