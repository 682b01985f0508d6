import pytest

from tests.conftest import in_full_run
from tests.support import servers


@pytest.fixture
def broker(request, tmp_path):
    in_full_run(request, servers.MOSQUITTO, "mosquitto")
    with servers.mosquitto(tmp_path) as server:
        yield server


@pytest.fixture
def mongod(request, tmp_path):
    in_full_run(request, servers.MONGOD, "mongodb")
    (folder := tmp_path / "mongo").mkdir()
    with servers.mongod(folder) as server:
        yield server
