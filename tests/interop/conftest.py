import pytest
from drivers import Client, fluss_command, iceberg_command
from java_programs import NEWER, OLDER, Driver
from local_server import BUILD


@pytest.fixture(scope="session")
def fluss_drivers(tmp_path_factory):
    with (
        Driver(fluss_command(OLDER), tmp_path_factory.mktemp("older")) as older,
        Driver(fluss_command(NEWER), tmp_path_factory.mktemp("newer")) as newer,
    ):
        yield {OLDER: older, NEWER: newer}


@pytest.fixture(params=[OLDER, NEWER])
def version(request):
    """Of Fluss's client. A test of what only one has is parametrised with that one."""
    return request.param


@pytest.fixture
def driver(fluss_drivers, version):
    return fluss_drivers[version]


@pytest.fixture
def java(driver, shared):
    """Fluss's Java client, connected to the shared server."""
    with Client(driver, shared) as client:
        yield client


@pytest.fixture
def ours(shared, tmp_path):
    """Our C++ client, connected to the shared server."""
    with Driver([BUILD / "tests" / "typed_rows"], tmp_path) as driver:
        yield Client(driver, shared).open()


@pytest.fixture(scope="session")
def iceberg(tmp_path_factory):
    with Driver(iceberg_command(), tmp_path_factory.mktemp("iceberg")) as driver:
        yield driver
