import subprocess
import sys

import pytest

from claude_hooks.client import control
from claude_hooks.client.common.paths import State
from claude_hooks.daemon.core.feature_set import offline_host
from claude_hooks.daemon.registry import REGISTRY
from tests.support.isolation import earlier_model


def load(folder, content):
    (folder / "config.toml").write_bytes(content)
    return offline_host(State(folder), REGISTRY).config_file


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, encoding, newline):
    file = load(tmp_path, f"# é{newline}[memory]{newline} recall_k = 2 {newline}".encode(encoding))
    assert (file.error, file.current.values()["memory.recall_k"]) == (None, 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'[memory]\n\nrecall_k = "two"', "line 3: memory.recall_k: expected `int`, got `str`"),
        (b"[memory]\nrecall_k = -1", "line 2: memory.recall_k: expected `int` >= 0"),
        (
            b"[memory]\nrecal_k = 1",
            "line 2: unknown key memory.recal_k; did you mean memory.recall_k",
        ),
        (b"\n[Memory]\nrecall_k = 1", "line 2: unknown key Memory; did you mean memory?"),
        (b"recall_k = 1", "line 1: unknown key recall_k; did you mean memory.recall_k"),
        (b"[memory]\nenabled = True\n", "line 2: enabled: not valid TOML"),
        (b"memory = true", "line 1: memory is a table"),
        (b"[memory]\n[memory]\n", "line 2: not valid TOML (Cannot declare [memory] twice)"),
        (b"[a.b]\n[a.b]\n", "line 2: not valid TOML (Cannot declare [a.b] twice)"),
        (b'[logging]\nlevel = "loud"', "line 2: logging.level: expected one of debug, "),
        (b"\n# caf\xe9", "line 2: not UTF-8"),
        (b'[embedding]\nmodel_folder = "${NOPE}"', "line 2: embedding.model_folder needs ${NOPE}"),
    ],
)
def test_an_error_names_the_file_line_and_key(tmp_path, content, message):
    assert f"config.toml, {message}" in load(tmp_path, content).error


@pytest.mark.slow
def test_a_broken_config_keeps_the_last_good_one_and_is_told_once(user):
    project = user.folder()
    user.configure("[memory]\nrecall_k = 0\n")
    assert "recall is off" in user.session(project).start()["systemMessage"]
    user.configure("[memory]\nrecall_k = many\n")
    control.restart(user.state)
    first, second = (user.session(project).start()["systemMessage"] for _ in range(2))
    assert "recall is off" in first
    assert "config.toml, line 2: recall_k" in first
    assert "config.toml" not in second
    for command, code in ((["status"], 0), (["doctor"], 1), (["config", "check"], 1)):
        assert "line 2" in user.cli(*command, code=code).stdout
    user.configure("")
    assert "recall is off" not in user.session(project).start()["systemMessage"]
    assert "config" not in user.problems()


def test_set_keeps_comments_refuses_bad_values_and_needs_no_daemon(user):
    user.configure("# mine\n[memory]\nrecall_k = 1  # few\n")
    user.cli("config", "set", "memory.recall_k", "3")
    user.cli("config", "set", "disable_marker_filename", "123")
    before = user.state.config.read_text()
    assert "# mine" in before
    assert "recall_k = 3  # few" in before
    assert "expected `int`" in user.cli("config", "set", "memory.recall_k", "x", code=1).stderr
    assert "did you mean" in user.cli("config", "set", "memory.recal_k", "1", code=1).stderr
    assert user.state.config.read_text() == before
    assert user.cli("config", "get", "memory.recall_k").stdout == "3\n"
    assert user.json("config", "show")["disable_marker_filename"] == "123"
    assert "memory" in user.cli("--help").stdout
    assert user.pid is None


def test_a_secret_is_resolved_but_never_shown(user):
    model = earlier_model()
    user.cli("secret", "set", "MODELS", stdin=f"{model}\n".encode())
    user.cli("config", "set", "embedding.model_folder", "${MODELS}")
    assert user.state.secrets.stat().st_mode & 0o777 == 0o600
    assert str(model) not in user.cli("config", "show").stdout
    user.remember(user.home, "a note")
    assert user.call("memory stats")["embedded"] == 1


def test_disable_and_enable_rewire_and_apply_to_a_running_daemon(user):
    user.remember(user.home, "a note")
    pid, wired = user.pid, user.registered()
    user.cli("disable", "memory")
    assert "SessionEnd" in wired and "SessionEnd" not in user.registered()
    assert user.json("features")[0]["enabled"] is False
    assert "enable memory" in user.cli("memory", "list", code=1).stderr
    user.cli("enable", "memory")
    assert user.registered() == wired
    assert (user.texts(), user.pid) == (["a note"], pid)
    assert "did you mean memory?" in user.cli("enable", "memroy", code=1).stderr


def test_the_first_hook_waits_for_no_heavy_import(user):
    program = """
import sys
from claude_hooks.daemon.core.feature_set import FeatureSet
from claude_hooks.daemon.main import REGISTRY, State, offline_host
FeatureSet.of(offline_host(State(), REGISTRY)).active()
ours = "client.setup.entries daemon.hosts.codex daemon.hosts.opencode providers.backends.postgres"
heavy = {"numpy", "onnxruntime", "tomlkit", "aiohttp", "email"}
heavy |= {f"claude_hooks.{name}" for name in ours.split()}
print(*heavy & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", program], env=user.env) == b"\n"


def test_a_disabled_feature_imports_none_of_its_dependencies(user):
    user.use(**{f.name: {"enabled": False} for f in REGISTRY if f.config and f.part == "memory"})
    program = """
import sys
from claude_hooks.daemon.core.feature_set import FeatureSet
from claude_hooks.daemon.main import REGISTRY, State, offline_host
FeatureSet.of(offline_host(State(), REGISTRY)).active()
print(*{"numpy", "onnxruntime", "tokenizers", "Stemmer", "huggingface_hub"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", program], env=user.env) == b"\n"
