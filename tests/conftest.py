import re

import pytest
from local_server import LocalServer

pytest.register_assert_rewrite("support")

from support import stores  # noqa: E402
from support.cluster import Cluster, Etcd  # noqa: E402
from support.queries import BRIEF_LOG  # noqa: E402


@pytest.fixture
def server(tmp_path):
    """A server of the test's own, with no configuration."""
    with LocalServer(tmp_path) as running:
        yield running


@pytest.fixture
def brief(tmp_path):
    """A server whose log lets go of rows as soon as their table allows."""
    with LocalServer(tmp_path, BRIEF_LOG) as running:
        yield running


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A server for tests that only need a table of their own."""
    with LocalServer(tmp_path_factory.mktemp("shared")) as running:
        yield running


@pytest.fixture
def name(request):
    """A table name that no other test uses."""
    return re.sub(r"\W", "_", request.node.name, flags=re.ASCII)[:80] + f"_{id(request.node):x}"


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with stores.minio(tmp_path_factory.mktemp("minio")) as url:
        yield url


@pytest.fixture(scope="module")
def etcd(tmp_path_factory):
    with Etcd(tmp_path_factory.mktemp("etcd")) as running:
        yield running


@pytest.fixture
def cluster(tmp_path, etcd, minio, name):
    with Cluster(tmp_path, etcd.url, minio, name) as made:
        yield made
