import pytest

from tests.support import shop as sample
from tests.support.servers import free_port
from tests.support.stand_ins.scripted import Models
from tests.support.user import write_files


@pytest.fixture
def shop(user):
    return write_files(user.repository("shop"), sample.FILES)


@pytest.fixture
def models(user):
    """The user's only chat server. `configure` writes the config anew."""
    with Models() as server:

        def configure(**tables):
            usual = {"openai_compatible": {"url": server.url}, "ollama": {"url": server.url}}
            usual["chat"] = {"model": "openai://m", "retries": 1}
            features = {"advisor": {}, "consultants": {}, "caliber_proxy": {"listen_port": port}}
            for name, table in features.items():
                tables[name] = {"enabled": name in tables} | table | tables.get(name, {})
            user.use(**usual | tables)

        port, server.configure = free_port(), configure
        yield server
