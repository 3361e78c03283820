"""A store that takes requests and never answers harms only what needs it."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from local_server import LocalServer
from stores.test_lake_stores import s3_settings
from support import cli, http
from support.proxy import Proxy


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE TABLE {t}_new (id INT) WITH ('table.datalake.enabled' = 'true')",
        "ALTER TABLE {t}_plain SET ('table.datalake.enabled' = 'true')",
        "DROP TABLE {t} PURGE",
    ],
    ids=["create", "alter", "drop"],
)
def test_writes_and_other_ddl_go_on_while_a_statement_waits(tmp_path, minio, name, statement):
    waiting, released = threading.Event(), threading.Event()

    def hang(_, answer):
        waiting.set()
        released.wait(200)
        return answer

    with Proxy(minio) as proxy:
        settings = s3_settings(proxy.url) | {"netty.server.num-worker-threads": "1"}
        with LocalServer(
            tmp_path, settings | {"datalake.iceberg.fs.request-timeout": "1h"}
        ) as server:
            cli.create(server, name, "id INT")
            cli.create(server, f"{name}_plain", "id INT", lake=False)
            cli.tier(server, name)
            proxy.rewrite = hang
            with subprocess.Popen(server.command("sql", "-e", statement.format(t=name))) as ddl:
                try:
                    assert waiting.wait(60)
                    cli.create(
                        server, "days", "day STRING", None, "PARTITIONED BY (day)", lake=False
                    )
                    cli.produce(server, "days", [{"day": "new"}])
                    assert cli.consume(server, "days") == [{"day": "new"}]
                    assert ddl.poll() is None
                finally:
                    released.set()
            assert ddl.returncode == 0


def test_http_requests_that_wait_for_the_store_hold_up_no_others(tmp_path, minio, name):
    waiting, released = threading.Event(), threading.Event()

    def hang(_, answer):
        waiting.set()
        released.wait(200)
        return answer

    with Proxy(minio) as proxy, LocalServer(tmp_path, s3_settings(proxy.url)) as server:
        cli.create(server, name, "id INT")
        cli.create(server, "plain", "id INT", lake=False)
        cli.tier(server, name)
        proxy.rewrite = hang
        lake = http.url(server, f"/iceberg/v1/namespaces/fluss/tables/{name}")
        with ThreadPoolExecutor(200) as pool:
            try:
                calls = [pool.submit(http.call, "GET", lake) for _ in range(200)]
                assert waiting.wait(60)
                assert http.call("POST", http.table_url(server, "plain"), data="id\n1\n").ok
                assert http.get(http.table_url(server, "plain")).json() == {"id": 1}
                assert http.get(http.url(server, "/v1/tables")).json()["tables"]
                assert http.get(http.url(server, "/readyz")).text == "ready\n"
                assert not any(call.done() for call in calls)
            finally:
                released.set()
        assert [call.result().status_code for call in calls] == [200] * 200


def test_scans_that_hang_with_their_memory_hold_up_no_other_scan(tmp_path, minio, name):
    waiting, released = threading.Event(), threading.Event()

    def hang(request, answer):
        if ".parquet" in request.path:
            waiting.set()
            released.wait(200)
        return answer

    with (
        Proxy(minio) as proxy,
        LocalServer(tmp_path, s3_settings(proxy.url) | {"memory.limit": "512mb"}) as server,
    ):
        cli.create(server, name, "id INT")
        cli.tier(server, name, cli.ids(0, 1))
        cli.create(server, "plain", "id INT", lake=False)
        cli.produce(server, "plain", cli.ids(1, 2))
        server.stop()  # It would have the file in its cache.
        server.start()
        proxy.rewrite = hang
        with ThreadPoolExecutor(3) as pool:
            try:
                scans = [pool.submit(http.get, http.table_url(server, name)) for _ in range(3)]
                assert waiting.wait(60)
                assert http.get(http.table_url(server, "plain")).json() == {"id": 1}
                assert not any(scan.done() for scan in scans)
            finally:
                released.set()
        assert [scan.result().json() for scan in scans] == [{"id": 0}] * 3
