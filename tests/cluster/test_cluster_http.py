"""HTTP, access rules and TLS on the nodes of a cluster."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import cli, http
from support.cluster import Cluster, Etcd
from support.tls import certificate


def test_any_node_takes_gives_and_counts_all_rows_under_the_same_rules(
    tmp_path, minio, name, monkeypatch
):
    ours, key = certificate(tmp_path, "ours", "IP:127.0.0.1")
    settings = {
        "security.protocol.map": "FLUSS:SASL_SSL",
        "security.sasl.plain.credentials": "admin:pw,ann:pw",
        "security.tls.cert-file": ours,
        "security.tls.key-file": key,
        "security.tls.ca-file": ours,
        "authorizer.enabled": "true",
        "super.users": "User:admin",
    }
    for variable, value in {"USER": "admin", "PASSWORD": "pw", "TLS_CA": ours}.items():
        monkeypatch.setenv("TARN_" + variable, value)

    def ask(node, rest, user="ann", method="GET", **options):
        return http.call(method, http.table_url(node, "t", rest), auth=(user, "pw"), **options)

    with (
        Etcd(tmp_path / "etcd") as etcd,
        Cluster(tmp_path, etcd.url, minio, name, **settings) as cluster,
    ):
        first, second = cluster.add(), cluster.add()
        cluster.settle()
        cli.create(cluster, "t", "id INT", None, "DISTRIBUTED BY (id) INTO 4 BUCKETS")
        cli.tier(cluster, "t")  # Or the first round could take the rows below.
        assert set(cluster.owners().values()) == {first, second}
        http.error(ask(second, "/rows"), 403)
        first.run("acl", "add", "--for=ann", "--allow=read,write", "--table=t")
        cli.eventually(lambda: ask(second, "/rows").ok)

        with ask(first, "/tail", stream=True) as tail:
            written = ask(second, "/rows", method="POST", data=cli.json_lines(cli.ids(0, 40)))
            assert written.json() == {"rows_written": 40, "notes": []}
            lines = tail.iter_lines(chunk_size=None)
            assert {json.loads(next(lines))["id"] for _ in range(40)} == set(range(40))
        for node in cluster.nodes:
            assert len(ask(node, "/rows").text.split()) == 40
            cli.eventually(lambda node=node: ask(node, "").json()["lake"]["lag_rows"] == 40)
            table = ask(node, "").json()
            assert table["rows_written"] == 40
            assert table["lake"]["lag_seconds"] > 0
        cli.tier(cluster, "t")
        for node in cluster.nodes:
            cli.eventually(lambda node=node: ask(node, "").json()["lake"]["lag_rows"] == 0)
            listed = http.call("GET", http.url(node, "/v1/nodes"), auth=("admin", "pw")).json()
            assert [each["buckets"] for each in listed["nodes"]] == [2, 2]
            path = http.url(node, "/iceberg/v1/namespaces/fluss/tables/t")
            assert http.call("GET", path, auth=("ann", "pw")).json()["metadata"]["snapshots"]

        second.run("acl", "remove", "--for=ann")
        cli.eventually(lambda: ask(first, "/rows").status_code == 403)


@pytest.fixture
def pair(tmp_path, minio, name):
    with (
        Etcd(tmp_path / "etcd") as etcd,
        Cluster(tmp_path, etcd.url, minio, name) as cluster,
    ):
        cluster.add(), cluster.add()
        cluster.settle()
        yield cluster


def post(node, table, body, **params):
    return http.call("POST", http.table_url(node, table), data=body, params=params)


def rows_of(node, table):
    return [json.loads(line) for line in http.get(http.table_url(node, table)).text.splitlines()]


def test_a_long_write_and_a_tail_outlive_the_owner_with_each_row_once_and_in_order(pair):
    entry, other = pair.nodes
    buckets = "DISTRIBUTED BY (k) INTO 4 BUCKETS"
    cli.create(pair, "log", "k INT, n INT, pad STRING", None, buckets, False)
    sums = {"table_merge-engine": "aggregation", "fields_n_agg": "sum"}
    cli.create(pair, "sums", "k INT PRIMARY KEY, n INT, pad STRING", None, buckets, False, **sums)
    for table in ("log", "sums"):
        assert {node for key, node in pair.owners().items() if table in key[0]} == {entry, other}
    is_killed = threading.Event()

    def load(table):
        """It sends a steady stream, so that rows are under way when the owner dies."""
        count = 0

        def body():
            nonlocal count
            last_pieces = 3
            while last_pieces := last_pieces - is_killed.is_set():
                numbers = range(count, count := count + 100)
                rows = [{"k": n % 20, "n": n, "pad": "x" * 4000} for n in numbers]
                yield cli.json_lines(rows).encode() + b"\n"
                time.sleep(0.05)

        assert post(entry, table, body()).json() == {"rows_written": count, "notes": []}
        return count

    with (
        http.call("GET", http.table_url(entry, "log", "/tail"), stream=True) as tail,
        ThreadPoolExecutor() as pool,
    ):
        logged, summed = pool.submit(load, "log"), pool.submit(load, "sums")
        try:
            cli.eventually(lambda: len(rows_of(other, "sums")) == 20 and rows_of(other, "log"))
            other.kill()
        finally:
            is_killed.set()
        lines = tail.iter_lines(chunk_size=None)
        tailed = [json.loads(next(lines)) for _ in range(logged.result())]
    for rows in (tailed, cli.consume(entry, "log")):
        for k in range(20):
            assert [row["n"] for row in rows if row["k"] == k] == [*range(k, logged.result(), 20)]
    assert {row["k"]: row["n"] for row in rows_of(entry, "sums")} == {
        k: sum(range(k, summed.result(), 20)) for k in range(20)
    }


def test_each_kind_of_write_gives_one_result_on_either_node(pair):
    columns = "p STRING, k INT, a INT, b STRING, PRIMARY KEY (p, k)"
    cli.create(pair, "t", columns, None, "DISTRIBUTED INTO 4 BUCKETS PARTITIONED BY (p)", False)
    sums = {"table_merge-engine": "aggregation", "fields_n_agg": "sum"}
    cli.create(pair, "sums", "k INT PRIMARY KEY, n INT", lake=False, **sums)
    assert post(pair.nodes[0], "sums", f"k,n\n1,{2**31 - 1}\n").ok
    for p, node in zip("xy", pair.nodes, strict=True):
        keys = [{"p": p, "k": k} for k in range(20)]
        assert post(node, "t", cli.json_lines([key | {"a": 1} for key in keys[:12]])).ok
        updates = cli.json_lines([key | {"b": "new"} for key in keys[:12]])
        assert post(node, "t", updates, partial="true").ok
        assert post(node, "t", cli.json_lines(keys[8:]), delete="true").json() == {
            "rows_written": 12,
            "notes": ["deletes that found no row with their key: 8 of 12"],
        }
        left = sorted((row for row in rows_of(node, "t") if row["p"] == p), key=lambda r: r["k"])
        assert left == [key | {"a": 1, "b": "new"} for key in keys[:8]]
        assert "column 'n'" in http.error(post(node, "sums", "k,n\n1,1\n"), 400)["message"]
