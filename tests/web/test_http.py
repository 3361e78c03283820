"""The HTTP API, the Iceberg REST catalog and the metrics."""

import gzip
import io
import json
import re
import socket
import subprocess
import urllib.request
from http.client import IncompleteRead
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import requests
from local_server import ROOT, LocalServer
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import NoSuchTableError
from support import cli, http, wire


def post(server, table, body, **params):
    return http.call("POST", http.table_url(server, table), data=body, params=params)


def test_rows_go_in_as_json_csv_or_arrow(shared, name):
    cli.create(
        shared,
        name,
        "n INT, day DATE",
        None,
        "DISTRIBUTED BY (n) INTO 4 BUCKETS PARTITIONED BY (day)",
        False,
    )
    frame = pl.DataFrame({"n": [4], "day": ["2026-05-03"]})
    parquet = io.BytesIO()
    frame.write_parquet(parquet)
    for body, params in [
        ('{"n":1,"day":"2026-05-01"}\n', {}),
        ("Day;N\n02/05/2026;2\n", {"date-order": "dmy"}),
        (gzip.compress(b"n,day\n3,2026-05-01"), {}),
        (frame.write_ipc_stream(None).getvalue(), {}),
        (iter([parquet.getvalue()[:5], parquet.getvalue()[5:]]), {}),
    ]:
        assert post(shared, name, body, **params).json() == {"rows_written": 1, "notes": []}
    command = ["curl", "-sS", "--noproxy", "*", "--data-binary", "@-", http.table_url(shared, name)]
    many = "n,day\n" + "9,2026-05-04\n" * 100_000
    assert (
        json.loads(subprocess.check_output(command, input=many, text=True))["rows_written"]
        == 100_000
    )
    rows = sorted((row["n"], row["day"][-1]) for row in cli.consume(shared, name))
    assert rows == [(1, "1"), (2, "2"), (3, "1"), (4, "3"), (4, "3")] + [(9, "4")] * 100_000


def test_keys_are_upserted_and_deleted_and_a_bad_row_says_how_far_it_got(shared, name):
    cli.create(shared, name, "k INT PRIMARY KEY NOT ENFORCED, v STRING")
    error = http.error(post(shared, name, "k,v\n1,a\n2,b\n1,c\nx,d\n5,e\n"), 400)
    assert "line 5: column 'k': 'x' is not a valid INT" in error["message"]
    assert (error["rows_written"], error["rows_in_doubt"]) == (3, 0)
    assert post(shared, name, "k\n2\n", delete="true").ok
    assert http.get(http.table_url(shared, name)).text == '{"k":1,"v":"c"}\n'
    assert (
        "did you mean 'delete'" in http.error(post(shared, name, "", delet="true"), 400)["message"]
    )
    http.error(post(shared, "no_such_table", "k\n1\n"), 404)
    form = http.call("POST", http.table_url(shared, name), files={"file": "k\n1\n"})
    assert "not in a form" in http.error(form, 400)["message"]


def test_a_body_that_breaks_off_writes_no_half_row(server):
    cli.create(server, "t", "n INT", lake=False)
    with socket.create_connection(("127.0.0.1", server.http_port)) as client:
        client.sendall(
            b"POST /v1/databases/fluss/tables/t/rows HTTP/1.1\r\nHost: localhost\r\n"
            b"Content-Length: 7\r\n\r\nn\n12"
        )
    cli.eventually(
        lambda: 'failures_total{call="POST' in http.get(http.url(server, "/metrics")).text
    )
    assert cli.consume(server, "t") == []


def test_polars_pandas_and_curl_read_the_lake_and_the_log_together(shared, name):
    cli.create(shared, name, "id INT, at TIMESTAMP_LTZ(3), s STRING", "days(at)")
    rows = [
        {"id": i, "at": f"2026-05-0{i % 3 + 1}T00:00:00.000Z", "s": f'é,"{i}'} for i in range(9)
    ]
    cli.tier(shared, name, rows[:6])
    cli.produce(shared, name, rows[6:])
    address = http.table_url(shared, name)

    frame = pl.read_ipc_stream(urllib.request.urlopen(address + "?format=arrow").read())
    assert frame.schema == {"id": pl.Int32, "at": pl.Datetime("ms", "UTC"), "s": pl.String}
    assert frame.sort("id")["s"].to_list() == [row["s"] for row in rows]
    assert sorted(pl.read_csv(http.get(address, format="csv", view="lake").content)["id"]) == list(
        range(6)
    )
    assert sorted(pd.read_csv(address + "?format=csv")["s"]) == sorted(row["s"] for row in rows)
    assert len(pd.read_json(address + "?limit=4", lines=True)) == 4
    command = [
        "curl",
        "-sSG",
        "--noproxy",
        "*",
        address,
        "-H",
        "Accept: text/csv",
        "-d",
        "columns=id",
    ]
    command += ["--data-urlencode", "filter=id > 3 AND at = '2026-05-02T00:00:00Z'"]
    assert sorted(subprocess.check_output(command, text=True).split()) == ["4", "7", "id"]

    nothing = http.get(address, format="arrow", filter="id < 0").content
    assert pa.ipc.open_stream(nothing).read_all().shape == (0, 3)
    assert http.get(address, format="csv", limit=0).text == "id,at,s\n"
    for params, message in [
        ({"filter": "id >"}, "filter"),
        ({"columns": "idd"}, "did you mean 'id'"),
        ({"limit": "-1"}, "limit is a number"),
        ({"format": "xml"}, "format is json"),
        ({"fliter": "id > 1"}, "unknown parameter 'fliter'"),
        ({"limit": [1, 2]}, "given twice"),
    ]:
        assert message in http.error(http.call("GET", address, params=params), 400)["message"]


def test_a_scan_that_fails_midway_breaks_the_response(server):
    cli.create(server, "t", "id INT", "id")
    cli.tier(server, "t", cli.ids(0, 3))
    address = http.table_url(server, "t")
    last = json.loads(http.get(address).text.splitlines()[-1])["id"]
    files = server.lake_path("t").rglob("*.parquet")
    (file,) = [file for file in files if pl.read_parquet(file)["id"][0] == last]
    file.unlink()
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        http.get(address)
    curl = ["curl", "-s", "--noproxy", "*", address + "?format=csv"]
    assert subprocess.run(curl, capture_output=True).returncode == 18
    assert subprocess.run([*curl, "--http1.0", "--fail"]).returncode == 22
    with pytest.raises(IncompleteRead):
        pd.read_csv(address + "?format=csv")
    with pytest.raises(IncompleteRead):
        pl.read_ipc_stream(urllib.request.urlopen(address + "?format=arrow").read())
    assert "breaking off the response" in server.log()
    alone = http.call("GET", address, params={"filter": f"id = {last}"})
    assert file.name in http.error(alone, 500)["message"]


def test_a_tail_follows_new_partitions_and_does_not_delay_a_stop(server):
    cli.create(server, "t", "p INT, n INT", None, "PARTITIONED BY (p)", False)
    cli.produce(server, "t", [{"p": 1, "n": 0}])
    with http.call("GET", http.table_url(server, "t", "/tail"), stream=True) as tail:
        lines = tail.iter_lines(chunk_size=None)
        for p, offset in [(1, 1), (2, 0)]:
            cli.produce(server, "t", [{"p": p, "n": p}])
            row = {"p": p, "n": p, "__bucket": 0, "__offset": offset, "__change": "+A"}
            assert json.loads(next(lines)) == row
        server.sql("ALTER TABLE t DROP PARTITION (p = 1)")
        for p in (2, 3):
            cli.produce(server, "t", [{"p": p, "n": 9}])
            assert json.loads(next(lines))["p"] == p
        with socket.create_connection(("127.0.0.1", server.http_port)) as stalled:
            stalled.sendall(
                b"POST /v1/databases/fluss/tables/t/rows HTTP/1.1\r\nHost: localhost\r\n"
                b"Content-Length: 7\r\n\r\n"
            )
            server.stop()
        with pytest.raises(requests.exceptions.ChunkedEncodingError):
            next(lines)


def test_many_tails_shut_no_write_out_and_an_abandoned_one_is_closed(server):
    def sockets():
        return len(list(Path(f"/proc/{server.process.pid}/fd").iterdir()))

    cli.create(server, "t", "n INT", lake=False)
    assert post(server, "t", "n\n1\n").ok
    before = sockets()
    address = http.table_url(server, "t", "/tail")
    tails = [http.call("GET", address, stream=True) for _ in range(32)]
    assert all(tail.ok for tail in tails)
    assert post(server, "t", "n\n1\n").ok
    for tail in tails:
        tail.close()
    cli.eventually(lambda: sockets() <= before + 2)


def test_other_sites_and_foreign_hosts_are_refused(tmp_path):
    with LocalServer(tmp_path, {"http.allowed-hosts": "Tarn.example"}) as server:
        cli.create(server, "t", "n INT", lake=False)
        for headers, status in [
            ({"Origin": "https://other.example"}, 403),
            ({"Origin": "null"}, 403),
            ({"Origin": "http://127.0.0.1:1"}, 403),
            ({"Sec-Fetch-Site": "same-site"}, 403),
            ({"Host": "other.example", "Origin": "http://other.example"}, 421),
            ({"Host": "127.0.0.1.other.example"}, 421),
            ({"Origin": http.url(server, ""), "Sec-Fetch-Site": "same-origin"}, 200),
            ({"Host": "tarn.example:443"}, 200),
            ({"Host": "[::1]:80"}, 200),
        ]:
            response = http.call("POST", http.table_url(server, "t"), data="n\n1", headers=headers)
            assert response.status_code == status, headers
        assert len(cli.consume(server, "t")) == 3
        foreign = {"Host": "other.example"}
        refusal = http.call("GET", http.url(server, "/v1/tables"), headers=foreign)
        assert "http.allowed-hosts" in http.error(refusal, 421)["message"]
        assert http.call("GET", http.url(server, "/healthz"), headers=foreign).text == "ok\n"


def test_pyiceberg_finds_lake_tables_by_name(server):
    server.sql("CREATE DATABASE shop")
    cli.create(server, "shop.orders", "id INT PRIMARY KEY NOT ENFORCED, n INT")
    cli.create(server, "shop.stream", "id INT", lake=False)
    catalog = RestCatalog("tarn", uri=http.url(server, "/iceberg"))
    assert catalog.list_namespaces() == [("fluss",), ("shop",)]
    assert catalog.list_tables("shop") == [("shop", "orders")]
    assert catalog.namespace_exists("shop") and not catalog.namespace_exists("none")
    assert not catalog.table_exists("shop.stream")
    table = catalog.load_table("shop.orders")
    for n in (1, 2):
        cli.tier(server, "shop.orders", [{"id": 7, "n": n}])
        assert table.refresh().scan(selected_fields=("n",)).to_arrow().to_pylist() == [{"n": n}]
    with pytest.raises(NoSuchTableError):
        catalog.load_table("shop.none")
    with pytest.raises(NotImplementedError):
        catalog.drop_table("shop.orders")
    for method in ("DELETE", "POST"):
        response = http.call(method, http.url(server, "/iceberg/v1/namespaces/shop/tables/orders"))
        assert "read-only" in http.error(response, 405)["message"]


def check(value, schema):
    """Stricter than JSON Schema: a member that is not described fails."""
    schema = http.resolved(schema)
    if "oneOf" in schema:
        return value is None or check(value, schema["oneOf"][0])
    kinds = {"object": dict, "array": list, "string": str, "integer": int, "boolean": bool}
    assert isinstance(value, kinds.get(schema["type"], (int, float))), (value, schema)
    assert value in schema.get("enum", [value])
    for item in value if schema["type"] == "array" else []:
        check(item, schema["items"])
    if "properties" in schema:
        assert set(schema["required"]) <= set(value) <= set(schema["properties"])
        for key, member in value.items():
            check(member, schema["properties"][key])


def test_the_openapi_file_describes_the_server(server):
    assert http.get(http.url(server, "/openapi.json")).json() == http.OPENAPI
    source = (ROOT / "src/tarn/frontend/http/api.cc").read_text()
    routes = set(re.findall(r'\{"([A-Z]+)",\s*"(/[^"]*)"', source))
    assert routes | {("GET", "/healthz"), ("GET", "/readyz")} == set(http.OPERATIONS)

    cli.create(server, "t", "n INT PRIMARY KEY NOT ENFORCED")
    cli.create(server, "plain", "n INT", lake=False)
    cli.tier(server, "t", [{"n": 1}])
    cli.eventually(lambda: http.get(http.table_url(server, "t", "")).json()["history"])
    samples = {"columns": "n", "filter": "n > 0", "encoding": "latin1", "delimiter": ";"}
    for (method, pattern), operation in http.OPERATIONS.items():
        queries = [{}]
        for parameter in map(http.resolved, operation.get("parameters", [])):
            name, schema = parameter["name"], parameter["schema"]
            usual = {"integer": 0, "boolean": "false"}.get(schema["type"], "fluss")
            values = schema.get("enum", [samples.get(name, usual)])
            queries += [{name: value} for value in values if parameter["in"] == "query"]
        for table, query in [("none", {})] + [("t", query) for query in queries]:
            path = pattern.format(database="fluss", table=table, file="main.js")
            with http.call(method, http.url(server, path), params=query, stream=True) as response:
                is_empty_file = method == "POST" and query.get("format") in ("parquet", "arrow")
                status = 404 if "none" in path else 400 if is_empty_file else 200
                assert response.status_code == status, (path, query, response.text)
                content = http.resolved(
                    operation["responses"]["200" if response.ok else "default"]
                )["content"]
                media_type = response.headers["Content-Type"].partition(";")[0]
                assert media_type in content or "*/*" in content
                if media_type == "application/json":
                    check(response.json(), content[media_type]["schema"])


def metrics(server):
    """By name, and by table or call."""
    found = {}
    for line in http.get(http.url(server, "/metrics")).text.splitlines():
        if not line.startswith("#"):
            name, labels, value = re.fullmatch(r"(\w+)(\{.*\})? (\S+)", line).groups("")
            labels = dict(re.findall(r'(\w+)="(.*?)"', labels))
            found[name, labels.get("table") or labels.get("call")] = float(value)
    return found


def test_metrics_and_the_table_say_when_and_why_tiering_is_stuck(tmp_path):
    settings = {"log.segment.file-size": "1kb", "log.retention.check-interval": "100ms"}
    with LocalServer(tmp_path, settings) as server:
        cli.create(server, "t", "id INT", table_log_ttl="1s")
        cli.tier(server, "t", cli.ids(0, 5))
        healthy = metrics(server)
        assert healthy["tarn_rows_written_total", "t"] == 5
        assert healthy["tarn_request_duration_seconds_count", "ProduceLog"] == 1
        assert healthy["tarn_request_bytes_total", "ProduceLog"] > 100
        assert 0 < healthy["tarn_disk_free_bytes", None] <= healthy["tarn_disk_bytes", None]
        assert (
            1e7
            < healthy["process_resident_memory_bytes", None]
            <= server.peak_resident_mb() * 1.1e6
        )
        calm = ["lake_lag_rows", "lake_lag_seconds", "lake_stuck", "log_held_bytes"]
        assert [healthy["tarn_" + name, "t"] for name in calm] == [0] * 4

        away = server.lake_path("t").rename(tmp_path / "away")
        cli.produce(server, "t", cli.ids(5, 1005))
        cli.failure(server, "lake", "sync", "t")
        cli.eventually(lambda: metrics(server)["tarn_log_held_bytes", "t"] > 1000)
        with wire.Wire(server) as client, pytest.raises(wire.Refused):
            client.produce(client.table_id("t"), wire.batch(wire.ints(1), schema_id=9))
        stuck = metrics(server)
        assert (stuck["tarn_lake_lag_rows", "t"], stuck["tarn_lake_stuck", "t"]) == (1000, 1)
        assert stuck["tarn_lake_lag_seconds", "t"] >= 1
        assert stuck["tarn_lake_commit_failures_total", "t"] >= 1
        lake = http.get(http.table_url(server, "t", "")).json()["lake"]
        check(lake, {"$ref": "schemas/Lake"})
        assert (lake["state"], lake["last_error"]["is_current"]) == ("stuck", True)
        assert "Put the lake table back" in lake["last_error"]["remedy"]

        away.rename(server.lake_path("t"))
        cli.tier(server, "t")
        assert [metrics(server)["tarn_" + name, "t"] for name in calm] == [0] * 4
        lake = http.get(http.table_url(server, "t", "")).json()["lake"]
        assert (lake["state"], lake["last_error"]["is_current"]) == ("healthy", False)

    served = {re.sub("_(bucket|sum|count)$", "", name) for name, _ in stuck}
    names = r"\b((?:tarn|process)_[a-z_]+?)(?:_bucket|_count)?\b"
    # These appear only once there has been a request to an object store.
    served |= set(re.findall(names, (ROOT / "src/tarn/store/request_metrics.cc").read_text()))
    assert set(re.findall(names, (ROOT / "docs/monitoring.md").read_text())) == served
    assert set(re.findall(names, (ROOT / "examples/alerts.yml").read_text())) <= served
