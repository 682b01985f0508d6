import pytest

from tests.support.upstream import Proxy, Upstream


@pytest.fixture
def upstream():
    with Upstream() as server:
        yield server


@pytest.fixture
def proxy(user, upstream):
    return Proxy(user, upstream.url)
