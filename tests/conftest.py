import os
import shutil
import tempfile
from pathlib import Path

import hypothesis
import pytest

from claude_hooks.client.common import redact
from claude_hooks.client.common.redaction.known import KnownSecrets
from claude_hooks.providers.embedding import ModelError
from tests.support import forking, servers
from tests.support.gguf_models import MINILM, SMOL, gguf_of
from tests.support.isolation import COMPONENTS, isolate, shared_model
from tests.support.user import User

COMPONENT_FIXTURES = {
    *("postgres", "llama", "server_memory", "qdrant", "ollama", "pyright", "typescript"),
    *("ccusage", "gopls", "axon", "gitnexus", "rust", "claude", "codex", "opencode"),
}

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    home = tempfile.mkdtemp(prefix="claude-hooks-tests-")
    config.add_cleanup(lambda: shutil.rmtree(home))
    isolate(home)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="not only the quick suite")
    parser.addoption("--full", action="store_true", help="--all, and every other real component")
    parser.addoption("--real-processes", action="store_true", help="fork no daemon or command")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    is_measured = "COVERAGE_PROCESS_START" in os.environ  # which only a new interpreter heeds
    is_marked = item.get_closest_marker("real_processes")
    forking.is_on = not (is_measured or is_marked or item.config.getoption("--real-processes"))


def pytest_collection_modifyitems(config, items):
    """The quick suite, unless more or particular tests are asked for."""
    chosen = config.args_source is config.ArgsSource.ARGS or config.option.keyword
    if not (chosen or config.getoption("--all") or config.getoption("--full")):
        config.hook.pytest_deselected(items=[one for one in items if not is_quick(one)])
        items[:] = filter(is_quick, items)


def is_quick(test):
    # A test that runs on several back ends asks for the server only in that case.
    case = test.callspec.id if hasattr(test, "callspec") else ""
    needs_a_server = COMPONENT_FIXTURES & set(test.fixturenames) or case in ("postgres", "pgvector")
    return not (needs_a_server or test.get_closest_marker("slow"))


def lacking(component, remedy):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{component} is missing: {remedy}")


def installed(path, component):
    """`path` may be None, as `shutil.which` gives it."""
    if not (path and Path(path).exists()):
        lacking(component, f"run `python3 scripts/components.py {component}`")
    return path


def in_full_run(request, path, component):
    if not request.config.getoption("--full"):
        pytest.skip(f"{component} is tested with --full")
    return installed(path, component)


@pytest.fixture(autouse=True)
def no_known_secrets(monkeypatch):
    """What one test taught this process must not be masked in the next."""
    monkeypatch.setattr(redact, "_known", KnownSecrets())


@pytest.fixture(scope="session")
def postgres():
    installed(servers.POSTGRES / "bin" / "initdb", "postgres")
    with servers.Postgres() as server:
        yield server


@pytest.fixture
def dsn(postgres):
    return postgres.new_database()


@pytest.fixture(scope="session")
def llama(request):
    return in_full_run(request, servers.LLAMA_SERVER, "llama")


@pytest.fixture(scope="module")
def smol(llama):
    with servers.llama_server(gguf_of(SMOL), "--temp", 0) as server:
        yield server


@pytest.fixture(scope="session")
def server_memory(request):
    return in_full_run(request, servers.SERVER_MEMORY, "server-memory")


@pytest.fixture(scope="session")
def qdrant(request):
    return in_full_run(request, servers.QDRANT, "qdrant")


@pytest.fixture(scope="session")
def ollama(request, tmp_path_factory):
    in_full_run(request, servers.OLLAMA, "ollama")
    with servers.Ollama(tmp_path_factory.mktemp("ollama")) as server:
        server.create("minilm", gguf_of(MINILM))
        turns = "{{range .Messages}}<|im_start|>{{.Role}}\n{{.Content}}{{range .ToolCalls}}"
        turns += '{"name":"{{.Function.Name}}","arguments":{{.Function.Arguments}}}{{end}}'
        template = (
            "{{if .Tools}}{{.Tools}}{{end}}" + turns + "<|im_end|>\n{{end}}<|im_start|>assistant\n"
        )
        server.create("smol", gguf_of(SMOL), f'TEMPLATE """{template}"""\nPARAMETER temperature 0')
        yield server


@pytest.fixture(scope="session")
def pyright(request):
    return in_full_run(request, servers.PYRIGHT, "pyright")


@pytest.fixture(scope="session")
def typescript(request):
    return in_full_run(request, COMPONENTS / "typescript/node_modules/.bin/tsc", "typescript")


@pytest.fixture(scope="session")
def ccusage(request):
    return in_full_run(request, COMPONENTS / "ccusage/node_modules/.bin/ccusage", "ccusage")


@pytest.fixture(scope="session")
def gopls(request):
    return in_full_run(request, COMPONENTS / "gopls" / "bin" / "gopls", "gopls")


@pytest.fixture(scope="session")
def axon(request):
    return in_full_run(request, COMPONENTS / "axon" / "bin" / "axon", "axon")


@pytest.fixture(scope="session")
def gitnexus(request):
    program = COMPONENTS / "gitnexus" / "node_modules" / ".bin" / "gitnexus"
    return in_full_run(request, program, "gitnexus")


@pytest.fixture(scope="session")
def rust(request):
    """A PATH with cargo and rust-analyzer, and without rustup's stand-ins for them."""
    in_full_run(request, Path("/usr/bin/rust-analyzer"), "rust")
    cargo = installed(COMPONENTS / "rust" / "bin" / "cargo", "rust")
    return {"PATH": f"{cargo.parent}:/usr/bin:/bin", "CARGO_NET_OFFLINE": "true"}


@pytest.fixture
def colleague(tmp_path, model):
    """The same person on a second machine."""
    user = User(tmp_path / "other machine").wire(model)
    yield user
    user.close()


@pytest.fixture(scope="session")
def model():
    try:
        return shared_model()
    except ModelError as error:
        lacking("the embedding model", f"allow access to huggingface.co ({error})")


@pytest.fixture(scope="session")
def claude():
    return installed(COMPONENTS / "claude-code" / "node_modules" / ".bin" / "claude", "claude-code")


@pytest.fixture(scope="session")
def codex(request):
    return in_full_run(request, COMPONENTS / "codex/node_modules/.bin/codex", "codex")


@pytest.fixture(scope="session")
def opencode(request):
    return in_full_run(request, COMPONENTS / "opencode/node_modules/.bin/opencode", "opencode")


@pytest.fixture
def newcomer(tmp_path):
    """Has installed nothing."""
    user = User(tmp_path / "Pat Example")
    yield user
    user.close()


@pytest.fixture
def user(newcomer):
    """Is wired up, with no model and no daemon yet."""
    return newcomer.wire()


@pytest.fixture
def full_user(newcomer, model):
    """Has the real model too."""
    return newcomer.wire(model)


@pytest.fixture(scope="module")
def shared(tmp_path_factory, model):
    """One user and daemon for a file's tests that only need a project of their own.

    One for all files would spend the run on storing the turns that earlier tests left open.
    """
    user = User(tmp_path_factory.mktemp("shared home")).wire(model)
    user.settle()
    yield user
    user.close()


@pytest.fixture
def project(shared):
    return shared.folder()
