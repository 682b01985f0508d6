import pytest

from tests.support.stand_ins.upstream import Proxy, Upstream


@pytest.fixture
def upstream():
    with Upstream() as server:
        yield server


@pytest.fixture
def proxy(user, upstream):
    return Proxy(user, upstream.url)
