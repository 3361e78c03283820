"""What each of Paimon's five modes must hold."""

import shutil
import struct
from collections import Counter

import mmh3
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from local_server import LocalServer
from support import cli, paimon, stock, wire

KV = "k INT PRIMARY KEY NOT ENFORCED, v STRING"
KEY_MODES = {
    "fixed": ({"bucket": "2"}, None),
    "dynamic": ({"bucket": "-1"}, None),
    "cross-partition": ({}, "v"),
}
EACH_KEY_MODE = pytest.mark.parametrize(("options", "spec"), KEY_MODES.values(), ids=KEY_MODES)


def change(server, table, *changes):
    """Each is a key and its value, or a key alone to delete it."""
    rows = [{"k": k, "v": v[0]} if v else {"k": k, "__change": "-D"} for k, *v in changes]
    cli.tier(server, table, rows)


def held(server, table):
    return sorted((row["k"], row["v"]) for row in paimon.read(server, table))


def hash_of(number):
    return mmh3.hash(struct.pack("<qi4x", 0, number), 42)


def keys_by_bucket(server, table):
    found = {}
    for file in paimon.files(server, table):
        keys = pq.read_table(file["path"], partitioning=None)["k"].to_pylist()
        found.setdefault(file["bucket"], set()).update(keys)
    return found


def last_changelog(server, table):
    """By partition folder: each record's kind, key and value."""
    found = {}
    # A compaction may have followed the round.
    rounds = [one for one in paimon.snapshots(server, table) if one["commitKind"] == "APPEND"]
    [manifest] = paimon.avro(server, table, rounds[-1]["changelogManifestList"])
    for entry in paimon.avro(server, table, manifest["_FILE_NAME"]):
        [path] = paimon.folder(server, table).rglob(entry["_FILE"]["_FILE_NAME"])
        found[path.parent.parent.name] = [
            (["+I", "-U", "+U", "-D"][row["_VALUE_KIND"]], row["k"], row["v"])
            for row in pq.ParquetFile(path).read().to_pylist()
        ]
    return found


@EACH_KEY_MODE
def test_a_round_leaves_each_keys_last_row(shared, name, options, spec):
    paimon.create(shared, name, KV, options, spec)
    shared.run("lake", "sync", name)
    change(shared, name, (1, "a"), (1, "b"), (2, "x"), (2,))
    assert held(shared, name) == [(1, "b")]
    change(shared, name, (1, "c"))
    assert held(shared, name) == [(1, "c")]
    shared.run("lake", "compact", name)
    assert [(file["level"], file["rows"]) for file in paimon.files(shared, name)] == [(5, 1)]
    assert held(shared, name) == [(1, "c")]


def test_the_changelog_has_every_change_in_order(shared, name):
    paimon.create(shared, name, KV)
    change(shared, name, (2, "a"))
    change(shared, name, (2, "b"), (1, "x"), (2,))
    assert last_changelog(shared, name) == {
        name: [("+I", 1, "x"), ("-U", 2, "a"), ("+U", 2, "b"), ("-D", 2, "b")]
    }
    shared.sql(f"ALTER TABLE {name} SET ('changelog-producer' = 'none')")
    change(shared, name, (3, "c"))
    assert "changelogManifestList" not in paimon.snapshots(shared, name)[-1]


@pytest.mark.parametrize("image", ["full", "wal"])
def test_a_key_that_moves_is_deleted_from_its_old_partition(shared, name, image):
    paimon.create(
        shared, name, KV, {"table.changelog.image": image, "changelog-producer": "input"}, "v"
    )
    change(shared, name, (1, "a"))
    change(shared, name, (1, "b"))
    assert last_changelog(shared, name) == {"v=a": [("-D", 1, "a")], "v=b": [("+I", 1, "b")]}


def test_a_queue_hashes_rows_whatever_bucket_a_client_chose(shared, name):
    paimon.create(shared, name, "k INT", distribution="DISTRIBUTED BY (k) INTO 5 BUCKETS")
    with wire.Wire(shared) as connection:
        rows = pa.record_batch({"k": pa.array(range(1, 101), pa.int32())})
        connection.produce(connection.table_id(name), wire.batch(rows))
    cli.tier(shared, name)
    for bucket, keys in keys_by_bucket(shared, name).items():
        assert {abs(hash_of(k)) % 5 for k in keys} == {bucket}
    assert [paimon.values(shared, name, "k", "k", "equal", k) for k in range(1, 101, 9)] == [
        [k] for k in range(1, 101, 9)
    ]


def test_dynamic_buckets_fill_in_turn_and_keep_their_keys(server):
    paimon.create(server, "t", KV, {"bucket": "-1", "dynamic-bucket.target-row-num": "10"})
    change(server, "t", *[(k, "a") for k in range(15)])
    server.stop()
    server.start()
    change(server, "t", *[(k, "b") for k in reversed(range(25))])
    buckets = keys_by_bucket(server, "t")
    assert [len(buckets[n]) for n in range(3)] == [10, 10, 5]
    index = paimon.avro(server, "t", paimon.snapshots(server, "t")[-1]["indexManifest"])
    assert len(index) == 3
    for entry in index:
        data = (paimon.folder(server, "t") / "index" / entry["_FILE_NAME"]).read_bytes()
        hashes = struct.unpack(f">{entry['_ROW_COUNT']}i", data)
        assert sorted(hashes) == sorted(map(hash_of, buckets[entry["_BUCKET"]]))


@pytest.mark.parametrize("spec", [None, "v"])
def test_initial_and_most_buckets(shared, name, spec):
    options = {"initial-buckets": "3", "max-buckets": "4", "target-row-num": "20"}
    options = {f"dynamic-bucket.{key}": value for key, value in options.items()}
    paimon.create(shared, name, KV, options | {"bucket": "-1"}, spec)
    change(shared, name, *[(k, "a") for k in range(30)])
    assert set(keys_by_bucket(shared, name)) == {0, 1, 2}
    change(shared, name, *[(k, "a") for k in range(200)])
    assert set(keys_by_bucket(shared, name)) == {0, 1, 2, 3}
    assert held(shared, name) == [(k, "a") for k in range(200)]


def test_updates_do_not_fill_a_cross_partition_bucket(shared, name):
    paimon.create(shared, name, KV, {"dynamic-bucket.target-row-num": "4"}, "v")
    for _ in range(3):
        change(shared, name, (1, "a"), (2, "a"), (3, "a"))
    change(shared, name, (4, "a"), (5, "a"))
    assert keys_by_bucket(shared, name) == {0: {1, 2, 3, 4}, 1: {5}}


def test_the_key_index_is_built_again_when_it_is_lost_or_the_lake_goes_back(server):
    paimon.create(server, "t", KV, {"table.changelog.image": "wal"}, "v")
    change(server, "t", (1, "z"), (2, "z"), (3, "z"))
    change(server, "t", (1, "b"), (2,))
    server.stop()
    shutil.rmtree(server.data_dir / "lake-index")
    server.start()
    change(server, "t", (1, "c"), (2, "c"))
    assert held(server, "t") == [(1, "c"), (2, "c"), (3, "z")]
    paimon.call("roll_back", server, "t", snapshot=1)
    change(server, "t", (3, "d"))
    assert held(server, "t") == [(1, "c"), (2, "c"), (3, "d")]
    assert server.log().count("building the key index") == 2


def test_a_key_that_the_index_has_evicted_is_not_doubled(server):
    options = {"cross-partition-upsert.index-ttl": "1ms", "dynamic-bucket.target-row-num": "2"}
    paimon.create(server, "t", KV, options, "v")
    change(server, "t", *[(k, "a") for k in range(6)])
    cli.eventually(lambda: cli.tier(server, "t") or "evicted 6 keys" in server.log())
    change(server, "t", (0, "b"), (3, "a"), (5,))
    assert held(server, "t") == [(0, "b"), (1, "a"), (2, "a"), (3, "a"), (4, "a")]


def test_a_time_of_the_key_partitions_without_an_index(shared, name):
    columns = "k INT, ts TIMESTAMP(3), v STRING, PRIMARY KEY (k, ts)"
    paimon.create(shared, name, columns, {"bucket": "2"}, "days(ts)")
    for v in "ab":
        cli.tier(
            shared, name, [{"k": 1, "ts": f"2026-01-0{day} 10:00:00", "v": v} for day in (1, 2)]
        )
    assert cli.status(shared, name)["mode"] == "primary key, fixed bucket"
    assert held(shared, name) == [(1, "b"), (1, "b")]


@EACH_KEY_MODE
def test_a_lake_starts_from_the_keys_and_heals_a_gap_from_them(tmp_path, options, spec):
    switch = "ALTER TABLE t SET ('table.datalake.enabled' = '%s')"
    with LocalServer(tmp_path, {"log.retention.check-interval": "100ms"}) as server:
        options = options | {"table.log.ttl": "1ms"}
        paimon.create(server, "t", KV, options, spec, "DISTRIBUTED INTO 3 BUCKETS", lake=False)
        for rows, expected in [
            ("1,a,\n2,a,\n3,a,\n1,b,\n3,,-D\n5,a,\n", [(1, "b"), (2, "a"), (5, "a")]),
            ("1,,-D\n2,c,\n4,c,\n", [(2, "c"), (4, "c"), (5, "a")]),
        ]:
            server.run("produce", "t", stdin="k,v,__change\n" + rows)
            cli.eventually(lambda: server.attempt("consume", "t").stdout == "")
            server.sql(switch % "true")
            cli.tier(server, "t")
            assert held(server, "t") == expected
            server.sql(switch % "false")
        server.sql(switch % "true")
        change(server, "t", (2, "d"), (5,))
        assert held(server, "t") == [(2, "d"), (4, "c")]


@EACH_KEY_MODE
def test_more_keys_than_the_memory_holds(shared, name, options, spec):
    paimon.create(shared, name, KV, options | {"write-buffer-size": "1mb"}, spec, lake=False)
    for v in "ab":
        for start in range(0, 9000, 3000):
            cli.produce(shared, name, [{"k": k, "v": v} for k in range(start, start + 3000)])
        shared.sql(f"ALTER TABLE {name} SET ('table.datalake.enabled' = 'true')")
        cli.tier(shared, name)
        assert held(shared, name) == [(k, v) for k in range(9000)]
    assert Counter(one["commitKind"] for one in paimon.snapshots(shared, name))["APPEND"] > 2


@pytest.mark.parametrize("spec", [None, "v"])
@pytest.mark.parametrize("purges", [True, False])
def test_a_partition_that_is_made_again_has_its_old_keys_unless_purged(shared, name, spec, purges):
    columns = "k INT, v STRING, p STRING, PRIMARY KEY (k, p)"
    paimon.create(shared, name, columns, {}, spec, "DISTRIBUTED INTO 4 BUCKETS PARTITIONED BY (p)")
    shared.run("produce", name, stdin="k,v,p\n1,old,x\n2,old,x\n2,other,y\n")
    cli.tier(shared, name)
    switch = f"ALTER TABLE {name} SET ('table.datalake.enabled' = '%s');"
    drop = f"ALTER TABLE {name} DROP PARTITION (p = 'x');"
    if purges:
        shared.sql(drop.replace(";", " PURGE"))
    elif spec:
        # An independent lake's partition stays listed, also while tiering is off.
        assert "laid out independently" in cli.failure(shared, "sql", "-e", switch % "false" + drop)
        shared.sql(switch % "true")
    else:
        shared.sql(drop)
    cli.tier(shared, name, [{"k": 1, "v": "new", "p": "x"}])
    assert held(shared, name) == [(1, "new"), *([] if purges else [(2, "old")]), (2, "other")]


@EACH_KEY_MODE
def test_a_column_that_was_added_is_updated_alone(shared, name, options, spec):
    paimon.create(shared, name, KV, options, spec)
    change(shared, name, (1, "a"), (3, "old"))
    shared.sql(f"ALTER TABLE {name} ADD c STRING")
    stock.update(shared, name, [{"k": k, "c": "c"} for k in (1, 2)])
    cli.tier(shared, name)
    expected = [(1, "a", "c"), (2, None, "c"), (3, "old", None)]
    for _ in range(2):
        assert (
            sorted(tuple(row.values()) for row in paimon.own(paimon.read(shared, name))) == expected
        )
        assert paimon.values(shared, name, "k", "c", "equal", "c") == [1, 2]
        shared.run("lake", "compact", name)


def test_one_round_holds_rows_of_two_schemas(shared, name):
    paimon.create(shared, name, "n INT, ts TIMESTAMP(3)", spec="days(ts)")
    shared.run("lake", "sync", name)
    old = pa.record_batch({"n": pa.array([1], pa.int32()), "ts": pa.array([0], pa.timestamp("ms"))})
    with wire.Wire(shared) as connection:
        table = connection.table_id(name)
        connection.produce(table, wire.batch(old))
        shared.sql(f"ALTER TABLE {name} ADD c STRING")
        cli.produce(shared, name, [{"n": 2, "ts": "1970-01-01 00:00:00", "c": "new"}])
        connection.produce(table, wire.batch(old))
    cli.tier(shared, name)
    rows = paimon.read(shared, name)
    assert [row["c"] for row in rows] == [None, "new", None]
    assert list(rows[0]) == ["n", "ts", "c", "ts_day", *paimon.SYSTEM]


def test_deleting_a_missing_key_leaves_no_lag_and_no_file(shared, name):
    paimon.create(shared, name, KV)
    change(shared, name, (1,))
    assert cli.status(shared, name)["lag_rows"] == 0
    assert not list(paimon.folder(shared, name).rglob("*.parquet"))
    before = paimon.snapshots(shared, name)
    cli.tier(shared, name)
    shared.run("lake", "compact", name)
    assert paimon.snapshots(shared, name) == before
    assert held(shared, name) == []


def test_the_watermark_follows_the_latest_row_and_never_falls(shared, name):
    columns = "k INT, ts TIMESTAMP(6), WATERMARK FOR ts AS ts - INTERVAL '1.5' SECOND"
    paimon.create(shared, name, columns, {"bucket": "2", "bucket-key": "k"})
    for seconds in ([None], [10, 30, 20], [5], [40]):
        times = [s and f"1970-01-01 00:00:{s:02}" for s in seconds]
        cli.tier(shared, name, [{"k": 1, "ts": ts} for ts in times])
    shared.run("lake", "compact", name)
    marks = [snapshot.get("watermark") for snapshot in paimon.snapshots(shared, name)]
    assert marks == [None, 28_500, 28_500, 38_500, 38_500]
