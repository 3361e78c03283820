"""A filter on a primary key, or on its first columns, is a lookup, and gives what a scan gives."""

import pytest
from local_server import LocalServer
from support import cli, either_lake
from support.either_lake import FORMATS
from support.queries import select, values
from support.relay import Relay, lake_settings

PAIR = "a STRING, b INT, v INT, PRIMARY KEY (a, b) NOT ENFORCED"
KEYS = [
    ("TINYINT", ["-1", "44", "0"], "300"),
    ("BIGINT", ["-9000000000", "1", "0"], "2"),
    ("BOOLEAN", ["true"], "false"),
    ("STRING", ["''", "'a'", "'ab'", "'é'"], "'abc'"),
    ("DATE", ["DATE '1969-12-31'", "DATE '2026-01-01'"], "DATE '2026-01-02'"),
    ("DECIMAL(20, 2)", ["-1.50", "0.00", "12345678901234567.89"], "1.5"),
    ("TIMESTAMP(3)", ["TIMESTAMP '1969-12-31 23:59:59.999'"], "TIMESTAMP '1970-01-01'"),
    ("TIMESTAMP(6)", ["TIMESTAMP '2026-01-01 00:00:00.000001'"], "TIMESTAMP '2026-01-01'"),
    ("DOUBLE", ["0.0", "1.5"], "2.5"),
]


@pytest.mark.parametrize("lake_format", [None, "iceberg", "paimon"])
def test_each_type_of_key_is_found_in_each_encoding(shared, name, lake_format):
    option = f" WITH ('table.datalake.format' = '{lake_format}')" if lake_format else ""
    statements, checks = [], []
    for number, (kind, present, absent) in enumerate(KEYS):
        if lake_format == "iceberg" and kind in ("TINYINT", "BOOLEAN", "DOUBLE"):
            continue  # Iceberg has no hash of these.
        table = f"{name}_{number}"
        rows = ", ".join(f"({key}, {i})" for i, key in enumerate(present))
        statements += [
            f"CREATE TABLE {table} (k {kind} PRIMARY KEY NOT ENFORCED, v INT)"
            f" DISTRIBUTED BY (k) INTO 3 BUCKETS{option}",
            f"INSERT INTO {table} VALUES {rows}",
        ]
        cases = [(f"= {key}", [i]) for i, key in enumerate(present)] + [(f"= {absent}", [])]
        cases.append((f"IN ({', '.join([*present, absent, *present])})", range(len(present))))
        checks += [(f"{table} WHERE k {test}", list(found)) for test, found in cases]
    shared.sql("; ".join(statements))
    lists = [
        f"(SELECT list(v ORDER BY v) FROM {query}) AS c{i}" for i, (query, _) in enumerate(checks)
    ]
    (found,) = select(shared, f"SELECT {', '.join(lists)}")
    assert [(query, found[f"c{i}"] or []) for i, (query, _) in enumerate(checks)] == checks


@pytest.mark.parametrize("bucket_key", ["a", "a, b", "b"])
def test_the_first_columns_of_a_key_find_their_rows_and_no_others(shared, name, bucket_key):
    cli.create(
        shared, name, PAIR, distribution=f"DISTRIBUTED BY ({bucket_key}) INTO 3 BUCKETS", lake=False
    )
    rows = [{"a": a, "b": b, "v": b} for a in ("", "x", "xy") for b in range(5)]
    cli.produce(shared, name, rows)
    shared.sql(f"DELETE FROM {name} WHERE a = 'x' AND b = 4")
    for test, passes in {
        "a = 'x'": lambda row: row["a"] == "x",
        "a IN ('', 'xy') AND v > 2": lambda row: row["a"] != "x" and row["v"] > 2,
        "a IN ('x', 'xy') AND b IN (0, 4)": lambda row: row["a"] != "" and row["b"] in (0, 4),
        "b = 1": lambda row: row["b"] == 1,
    }.items():
        left = [row for row in rows if passes(row) and (row["a"], row["b"]) != ("x", 4)]
        assert select(shared, f"FROM {name} WHERE {test} ORDER BY a, b") == left


@FORMATS
def test_a_key_is_found_without_the_files_of_the_lake(tmp_path, minio, name, lake_format):
    with (
        Relay(minio) as relay,
        LocalServer(tmp_path, lake_settings(relay.url, lake_format, name)) as server,
    ):
        cli.create(server, "t", "id INT PRIMARY KEY NOT ENFORCED, v INT")
        cli.tier(server, "t", [{"id": i, "v": i} for i in range(100)])
        server.stop()
        server.start()
        cli.tier(server, "t")
        with relay.watch() as seen:
            assert values(server, "SELECT v FROM t WHERE id = 7") == [7]
        assert not [request for request in seen if request.path.endswith((".parquet", ".avro"))]


@FORMATS
def test_a_key_shows_what_another_engine_did_and_what_only_the_lake_has(server, lake_format):
    either_lake.create(server, lake_format, "t", either_lake.KEYED)
    cli.tier(server, "t", either_lake.day_rows("d1", 0, 3) + either_lake.day_rows("d2", 0, 3))
    either_lake.delete(server, lake_format, "t", [1])
    assert values(server, "SELECT day FROM t WHERE id = 1") == []
    server.sql("ALTER TABLE t DROP PARTITION (day = 'd1')")
    cli.tier(server, "t")
    assert values(server, "SELECT day FROM t WHERE id = 2 ORDER BY day") == ["d1", "d2"]


def test_a_key_is_looked_up_on_the_node_that_owns_it(cluster):
    nodes = [cluster.add(), cluster.add()]
    cluster.sql(f"CREATE TABLE t ({PAIR}) DISTRIBUTED BY (a) INTO 4 BUCKETS")
    cluster.settle()
    cli.produce(nodes[0], "t", [{"a": str(a), "b": b, "v": a} for a in range(9) for b in range(2)])
    every = ", ".join(f"'{a}'" for a in range(9))
    assert values(nodes[0], f"SELECT sum(v) FROM t WHERE a IN ({every})") == [72]
    assert values(nodes[1], f"SELECT sum(v) FROM t WHERE a IN ({every}) AND b = 1") == [36]
