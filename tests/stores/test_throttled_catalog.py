"""A REST catalog that throttles or drops connections makes work slower, and fails none."""

import pytest
from local_server import LocalServer
from support import cli, stores
from support.proxy import CatalogProxy, as_json
from support.queries import values


@pytest.fixture(scope="module")
def seaweed(tmp_path_factory):
    with stores.seaweed(tmp_path_factory.mktemp("seaweed")) as urls:
        yield urls


@pytest.fixture
def proxy(seaweed):
    with CatalogProxy(seaweed[0]) as running:
        yield running


def settings_for(proxy, seaweed, **more):
    own = {
        "type": "rest",
        "uri": proxy.url,
        "warehouse": "sales",
        "credential": CatalogProxy.CREDENTIAL,
        "scope": "PRINCIPAL_ROLE:ALL",
        **stores.s3_settings(seaweed[1]),
        **more,
    }
    settings = {f"datalake.iceberg.{key}": value for key, value in own.items()}
    return {"datalake.format": "iceberg", **settings}


@pytest.fixture
def server(tmp_path, proxy, seaweed):
    with LocalServer(tmp_path, settings_for(proxy, seaweed)) as running:
        yield running


def is_commit(request):
    return request.command == "POST" and b"add-snapshot" in request.body


@pytest.mark.parametrize(
    "answer", [(429, {}, b""), (503, {}, b""), None], ids=["429", "503", "reset"]
)
def test_every_request_is_sent_again_after_a_failure_that_may_pass(server, proxy, name, answer):
    forward, refused = proxy.forward, set()

    def refuse_once(request):
        key = request.command, request.path, is_commit(request)
        if key in refused:
            return forward(request)
        refused.add(key)
        return answer

    proxy.forward = refuse_once
    cli.create(server, name, "id INT")
    cli.tier(server, name, cli.ids(0, 3))
    assert values(server, f"SELECT id FROM {name}$lake ORDER BY id") == [0, 1, 2]
    # SeaweedFS deletes the folder of a namespace that has no table left, and then fails.
    cli.create(server, f"{name}_stays", "id INT")
    server.sql(f"DROP TABLE {name} PURGE")
    assert ("POST", "/v1/oauth/tokens", False) in refused
    assert "is stuck" not in server.log()


@pytest.mark.parametrize("lands", [False, True], ids=["refused", "landed"])
def test_a_throttled_commit_is_waited_out_and_counts_once(server, proxy, name, lands):
    cli.create(server, name, "id INT")
    forward, sent = proxy.forward, []

    def throttle(request):
        sent.append(is_commit(request))
        if not is_commit(request) or sum(sent) > 1:
            return forward(request)
        if lands:
            forward(request)
        return 503 if lands else 429, {"retry-after": "1"}, b""

    proxy.forward = throttle
    cli.tier(server, name, cli.ids(0, 3))
    assert sent == [False, True, True, False]
    assert values(server, f"SELECT id FROM {name}$lake ORDER BY id") == [0, 1, 2]


def test_a_table_is_created_though_the_first_answer_is_lost(server, proxy, name):
    lost = []

    def lose_once(request, real):
        if request.command == "POST" and request.path.endswith("/tables") and not lost:
            return lost.append(real[0])
        return real

    proxy.rewrite = lose_once
    cli.create(server, name, "id INT")
    assert lost == [200]
    cli.tier(server, name, cli.ids(0, 3))


def test_a_token_that_stays_throttled_is_not_blamed_on_the_credential(tmp_path, proxy, seaweed):
    proxy.login = lambda _: as_json(429, {})
    settings = settings_for(proxy, seaweed, **{"fs.request-timeout": "300ms"})
    with LocalServer(tmp_path, settings) as server:
        create = "CREATE TABLE t (id INT) WITH ('table.datalake.enabled' = 'true')"
        said = cli.lasting_failure(server, "sql", "-e", create)
    assert "answers 429" in said
    assert "credential" not in said


def test_rounds_keep_their_connection_to_the_catalog(server, proxy, name):
    cli.create(server, name, "id INT")
    ports = set()
    proxy.rewrite = lambda request, real: ports.add(request.client_address) or real
    for start in range(3):
        cli.tier(server, name, cli.ids(start, start + 1))
    assert len(ports) == 1
