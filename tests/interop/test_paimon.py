"""Paimon's Java library as a reader, a writer and a compactor of Tarn's tables."""

import functools
import os

import pyarrow as pa
import pytest
from drivers import java_command
from java_programs import Driver
from support import cli, paimon, queries
from support.paimon_model import LAYOUTS, NAMES, SEEDS, PaimonModel, listed

VERSIONS = ["1.3.1", "2.0.0"]
KEEPS_ALL = {"snapshot.num-retained.max": "1000", "table.datalake.snapshot.time-retained": "1h"}


@pytest.fixture(scope="module", params=VERSIONS)
def library(request, tmp_path_factory):
    command = java_command("paimon", request.param, ["common", "paimon"], ["PaimonTables"])
    with Driver(command, tmp_path_factory.mktemp("paimon")) as driver:
        yield driver


def call(library, name, server, table, **arguments):
    return library.call(name, warehouse=str(paimon.warehouse(server)), table=table, **arguments)


def read(library, server, table, *where):
    return call(library, "read", server, table, where=where)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_java_reads_what_the_model_holds(library, server, layout, seed):
    PaimonModel(server, "t", layout, seed).run(10, functools.partial(read, library, server, "t"))


@pytest.mark.parametrize("layout", ["fixed", "dynamic", "moving", "evicting"])
def test_the_changelog_leads_to_the_table(library, server, layout):
    model = PaimonModel(server, "t", layout, 0, **KEEPS_ALL)
    model.run(8)
    rows = {}
    for change in call(library, "stream", server, "t")["rows"]:
        # The order of changes holds within a bucket of a partition.
        place = change["shelf"] if LAYOUTS[layout][2] else None, change["__lake_bucket"]
        key, row = (change["region"], change["id"], place), {name: change[name] for name in NAMES}
        assert (key in rows) == (change["__change"] != "+I"), change
        assert change["__change"][0] == "+" or rows[key] == row, change
        rows[key] = row
        if change["__change"] == "-D":
            del rows[key]
    assert listed(rows.values()) == listed(model.rows.values())


def test_a_queue_is_in_order_in_batch_and_streaming_reads(library, server):
    columns = "k INT, n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND"
    options = "'bucket' = '3', 'bucket-key' = 'k', 'compaction.min.file-num' = '3'"
    server.sql(f"CREATE TABLE t ({columns}) WITH ({options})")
    for start in range(0, 130, 10):
        rows = [{"k": n % 7, "n": n, "ts": "1970-01-01 00:00:09"} for n in range(start, start + 10)]
        cli.tier(server, "t", rows)
    assert "COMPACT" in [snapshot["commitKind"] for snapshot in paimon.snapshots(server, "t")]
    streamed = call(library, "stream", server, "t")
    assert streamed["watermark"] == 8000
    for rows in (read(library, server, "t"), streamed["rows"]):
        assert sorted(row["n"] for row in rows) == list(range(130))
        for bucket in range(3):
            order = [row["n"] for row in rows if row["__lake_bucket"] == bucket]
            assert order == sorted(order)


def test_java_takes_over_a_dynamic_bucket_table_without_doubling_a_key(library, server):
    options = {"bucket": "-1", "dynamic-bucket.target-row-num": "10"}
    paimon.create(server, "t", "k STRING, p INT, v STRING, PRIMARY KEY (k, p)", options, "p")

    def rows(numbers, v):
        return [{"k": "k" * (n % 12) + str(n), "p": n % 2, "v": v} for n in numbers]

    def check(expected):
        found = [(row["k"], row["v"]) for row in read(library, server, "t")]
        assert sorted(found) == sorted((row["k"], row["v"]) for row in expected)

    cli.tier(server, "t", rows(range(70), "tarn"))
    server.stop()
    call(library, "upsert", server, "t", rows=rows(reversed(range(5, 100)), "java"))
    check(rows(range(5), "tarn") + rows(range(5, 100), "java"))
    server.start()
    cli.tier(server, "t", rows(range(50, 120), "again"))
    server.run("lake", "compact", "t")
    expected = rows(range(5), "tarn") + rows(range(5, 50), "java") + rows(range(50, 120), "again")
    check(expected)
    assert queries.select(server, "FROM t ORDER BY k") == sorted(expected, key=lambda row: row["k"])
    for row in expected[::10]:
        assert cli.lookup(server, "t", f"k={row['k']}", f"p={row['p']}") == [row]


@pytest.mark.parametrize("layout", ["fixed", "dynamic", "moving", "queue"])
def test_java_compacts_a_write_only_table_between_our_commits(library, server, layout):
    model = PaimonModel(server, "t", layout, 0, **{"write-only": "true"}, **KEEPS_ALL)
    for step in range(4):
        for _ in range(3):
            model.write()
            cli.tier(server, "t")
        call(library, "compact", server, "t")
        last = paimon.snapshots(server, "t")[-1]
        assert last["commitKind"] == "COMPACT" and last["commitUser"] != "tarn"
        if step == 1:
            server.stop()
            call(library, "expire", server, "t")
            server.start()
        model.check(functools.partial(read, library, server, "t"))
    model.write()
    cli.tier(server, "t")
    assert listed(model.selected("t$lake")) == listed(model.rows.values())
    server.run("lake", "compact", "t")
    model.check(functools.partial(read, library, server, "t"))


# The type, a value as Tarn takes it, as Java shows it, and as Java parses it if it can.
VALUES = [
    ("BOOLEAN", "true", True, "true"),
    ("TINYINT", "-128", -128, "-128"),
    ("SMALLINT", "-2", -2, "-2"),
    ("INT", "-1", -1, "-1"),
    ("BIGINT", "-9223372036854775808", -(2**63), "-9223372036854775808"),
    ("CHAR(3)", "äöü", "äöü", "äöü"),
    ("STRING", "10:30/#%?[^] =\\", "10:30/#%?[^] =\\", "10:30/#%?[^] =\\"),
    ("STRING", "\u2003", "\u2003", "\u2003"),
    ("DECIMAL(5,2)", "-0.05", "-0.05", "-0.05"),
    ("DECIMAL(38,10)", "-0.0000000128", "-0.0000000128", "-0.0000000128"),
    ("DATE", "0001-01-01", -719162, "0001-01-01"),
    ("TIME(0)", "23:59:59", 86_399_000, "23:59:59"),
    ("TIME(3)", "01:02:03.400", 3_723_400, "01:02:03.4"),
    ("TIME(3)", "01:02:03", 3_723_000, "01:02:03"),
    ("TIMESTAMP(0)", "1969-12-31 23:59:59", "1969-12-31T23:59:59", "1969-12-31 23:59:59"),
    ("TIMESTAMP(3)", "2026-01-01 00:00:01.5", "2026-01-01T00:00:01.500", "2026-01-01 00:00:01.5"),
    ("TIMESTAMP(6)", "1969-12-31 23:59:59.999999", "1969-12-31T23:59:59.999999", None),
    ("TIMESTAMP(9)", "1960-01-01 01:02:03.000000004", "1960-01-01T01:02:03.000000004", None),
]
NOT_FOR_PARTITIONS = [
    ("FLOAT", "-1.5", -1.5, "-1.5"),
    ("DOUBLE", "1e308", 1e308, "1e308"),
    ("BYTES", "gAA=", "8000", None),
    ("BINARY(2)", "//8=", "ffff", None),
    ("TIMESTAMP_LTZ(3)", "1960-01-01T00:00:01Z", "1960-01-01T00:00:01", None),
    ("TIMESTAMP_LTZ(9)", "2026-01-01T00:00:01.000000001Z", "2026-01-01T00:00:01.000000001", None),
]


def name_of(sample):
    return sample[0]


@pytest.mark.parametrize("sample", VALUES + NOT_FOR_PARTITIONS, ids=name_of)
def test_each_type_as_a_key(library, shared, name, sample):
    kind, given, shown, literal = sample
    paimon.create(shared, name, f"k {kind} PRIMARY KEY, n INT", {"bucket": "7"})
    for n in range(2):
        cli.tier(shared, name, [{"k": given, "n": n}])
    for where in [(), ("k", "equal", literal)] if literal else [()]:
        assert [(row["k"], row["n"]) for row in read(library, shared, name, *where)] == [(shown, 1)]
    shared.sql(f"ALTER TABLE {name} SET ('write-only' = 'true')")
    cli.tier(shared, name)
    call(library, "compact", shared, name)
    cli.tier(shared, name, [{"k": given, "n": 2}])
    shared.run("lake", "compact", name)
    assert [(row["k"], row["n"]) for row in read(library, shared, name)] == [(shown, 2)]


@pytest.mark.parametrize("sample", VALUES, ids=name_of)
def test_each_type_as_a_partition(library, shared, name, sample):
    kind, given, shown, literal = sample
    paimon.create(shared, name, f"n INT, `p=q` {kind}", spec="`p=q`")
    cli.tier(shared, name, [{"n": 0, "p=q": given}, {"n": 1}])
    assert {row["n"]: row["p=q"] for row in read(library, shared, name)} == {0: shown, 1: None}
    assert [row["n"] for row in read(library, shared, name, "p=q", "is_null")] == [1]
    if literal:
        assert [row["n"] for row in read(library, shared, name, "p=q", "equal", literal)] == [0]


def test_nested_values_and_an_added_column(library, shared, name):
    paimon.create(shared, name, "n INT, a ARRAY<ROW<x INT>>, m MAP<STRING, ARRAY<STRING>>")
    cli.tier(shared, name, [{"n": 0}, {"n": 1, "a": [], "m": {}}])
    shared.sql(f"ALTER TABLE {name} ADD r ROW<t TIMESTAMP(9)>")
    row = {"n": 2, "a": [None, {"x": None}], "m": {"k": [None]}, "r": {"t": "2026-01-01 00:00:01"}}
    cli.tier(shared, name, [row])
    rows = sorted(read(library, shared, name), key=lambda row: row["n"])
    assert [(row["a"], row["m"], row["r"]) for row in rows] == [
        (None, None, None),
        ([], [[], []], None),
        ([None, {"x": None}], [["k"], [[None]]], {"t": "2026-01-01T00:00:01"}),
    ]


@pytest.mark.timeout(600)
def test_a_bucket_of_over_a_gigabyte_is_copied_to_a_lake_with_more_buckets(server):
    count, columns = 1050, "id INT, v BYTES"
    for table, buckets in (("t", 1), ("wider", 4)):
        paimon.create(server, table, columns, {"bucket": buckets, "bucket-key": "id"})
    upload = server.data_dir.parent / "rows.arrows"
    with pa.ipc.new_stream(upload, pa.schema({"id": pa.int32(), "v": pa.binary()})) as out:
        for n in range(count):
            out.write(pa.record_batch({"id": pa.array([n], pa.int32()), "v": [os.urandom(10**6)]}))
    server.run("produce", "t", str(upload))
    upload.unlink()
    cli.tier(server, "t")
    cli.eventually(lambda: "more buckets in 'paimon.bucket'" in str(cli.status(server, "t")))

    server.sql("INSERT INTO wider FROM t")
    cli.tier(server, "wider")
    assert "more buckets" not in str(cli.status(server, "wider"))
    summed = "SELECT count(*) AS n, bit_xor(hash(id, v)) AS digest FROM "
    [copied] = queries.select(server, summed + "wider$lake")
    assert [copied] == queries.select(server, summed + "t")
    assert copied["n"] == count
