import os
import shutil
import tempfile

import hypothesis
import pytest

from claude_hooks.providers.embedding.minilm import ModelError
from tests.support.isolation import COMPONENTS, isolate, shared_model
from tests.support.user import User

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    home = tempfile.mkdtemp(prefix="claude-hooks-tests-")
    config.add_cleanup(lambda: shutil.rmtree(home))
    isolate(home)


def lacking(component, remedy):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{component} is missing: {remedy}")


@pytest.fixture(scope="session")
def model():
    try:
        return shared_model()
    except ModelError as error:
        lacking("the embedding model", f"allow access to huggingface.co ({error})")


@pytest.fixture(scope="session")
def claude():
    program = COMPONENTS / "claude-code" / "node_modules" / ".bin" / "claude"
    if not program.exists():
        lacking("the Claude Code CLI", "run `python3 scripts/components.py claude-code`")
    return program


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


@pytest.fixture(scope="session")
def shared(tmp_path_factory, model):
    """One user and daemon for the tests that only need a project of their own."""
    user = User(tmp_path_factory.mktemp("shared home")).wire(model)
    user.settle()
    yield user
    user.close()


@pytest.fixture
def project(shared):
    return shared.folder()
