"""What another engine deletes from a lake is gone from queries, lookups and the changelog."""

import pyarrow as pa
import pytest
from pyiceberg.expressions import EqualTo
from pyiceberg.types import StringType
from support import cli, either_lake, lake, paimon, queries, stock_keys
from support.either_lake import FORMATS, KEYED, PLAIN, day_rows, in_order

KINDS = pytest.mark.parametrize("columns", [PLAIN, KEYED], ids=["log", "keys"])
PAIMON_LAYOUTS = pytest.mark.parametrize(
    "layout",
    [{}, {"table.datalake.paimon.partition-spec": "day", "paimon.bucket": 1}],
    ids=["mirrored", "independent"],
)


def looked_up(server, table, ids):
    return [row["id"] for i in ids for row in cli.lookup(server, table, f"id={i}", "day=d1")]


@FORMATS
def test_deleted_keys_leave_the_lookups_and_the_changelog_says_so(shared, name, lake_format):
    either_lake.create(shared, lake_format, name, KEYED)
    cli.tier(shared, name, day_rows("d1", 0, 3))
    for deleted, left in (([1, 2], [0]), ([0], [])):
        either_lake.delete(shared, lake_format, name, deleted)
        cli.tier(shared, name)
        assert looked_up(shared, name, range(3)) == left
        assert queries.values(shared, f"SELECT id FROM {name}") == left
    deletes = f"SELECT id FROM {name}$changelog WHERE _change_type = 'delete' ORDER BY id"
    assert queries.values(shared, deletes) == [0, 1, 2]
    cli.tier(shared, name)
    assert either_lake.rows(shared, lake_format, name) == []


@FORMATS
def test_a_key_that_was_written_after_the_lakes_offset_stays(server, lake_format):
    either_lake.create(server, lake_format, "t", KEYED, **{"table.delete.behavior": "disable"})
    cli.tier(server, "t", day_rows("d1", 0, 4))
    cli.produce(server, "t", day_rows("d1", 1, 2, v=7))
    either_lake.delete(server, lake_format, "t", [1, 2])
    server.kill()
    cli.tier(server.start(), "t")
    assert looked_up(server, "t", range(4)) == [0, 1, 3]
    assert [row["v"] for row in either_lake.rows(server, lake_format, "t")] == [0, 7, 0]


def test_a_value_that_another_engine_has_changed_is_what_lookups_find(shared, name):
    cli.create(shared, name, "id INT PRIMARY KEY, v INT")
    cli.tier(shared, name, [{"id": 1, "v": 1}, {"id": 2, "v": 2}])
    table = lake.writable(shared, name)
    row = table.scan(row_filter=EqualTo("id", 2)).to_arrow()
    changed = row.set_column(1, row.field(1), pa.array([20], pa.int32()))
    table.overwrite(changed, overwrite_filter=EqualTo("id", 2))
    cli.tier(shared, name)
    assert cli.lookup(shared, name, "id=2") == [{"id": 2, "v": 20}]
    cli.tier(shared, name)
    assert lake.rows(shared, name) == [{"id": 1, "v": 1}, {"id": 2, "v": 20}]


def test_keys_take_the_values_of_a_column_that_another_engine_added_first(server):
    cli.create(server, "t", "id INT PRIMARY KEY")
    cli.tier(server, "t", cli.ids(0, 1))
    lake.writable(server, "t").update_schema().add_column("note", StringType()).commit()
    either_lake.update(server, "iceberg", [0], note="theirs")
    cli.tier(server, "t")
    server.sql("ALTER TABLE t ADD note STRING")
    server.kill()
    cli.tier(server.start(), "t")
    row = {"id": 0, "note": "theirs"}
    assert cli.lookup(server, "t", "id=0") == queries.select(server, "FROM t") == [row]


def test_an_added_row_is_taken_over_only_in_its_keys_bucket(shared, name):
    cli.create(shared, name, "id INT PRIMARY KEY, v INT", "", "DISTRIBUTED INTO 2 BUCKETS")
    cli.tier(shared, name, [{"id": 1, "v": 1}])
    row = lake.load(shared, name).scan().to_arrow()
    shared.sql(f"DELETE FROM {name}")
    cli.tier(shared, name)
    other = pa.array([1 - row["__bucket"][0].as_py()], pa.int32())
    lake.writable(shared, name).append(row.set_column(2, row.field(2), other))
    assert "its key belongs in bucket" in cli.failure(shared, "lake", "sync", name)
    either_lake.delete(shared, "iceberg", name, [1])
    lake.writable(shared, name).append(row)
    cli.tier(shared, name)
    assert cli.lookup(shared, name, "id=1") == [{"id": 1, "v": 1}]


def replace_with_empty_system_columns(server, table, rows):
    schema = pa.ipc.open_stream(paimon.call("read_arrow", server, table)).schema
    paimon.call("replace_rows", server, table, rows=rows, schema=schema.serialize().to_pybytes())


@PAIMON_LAYOUTS
def test_rows_with_empty_system_columns_are_placed_by_their_keys(shared, name, layout):
    either_lake.create(shared, "paimon", name, KEYED, **layout)
    cli.tier(shared, name, day_rows("d1", 0, 4))
    rows = day_rows("d1", 0, 2) + day_rows("d1", 2, 8, v=1)
    replace_with_empty_system_columns(shared, name, rows)
    rows[0]["v"] = 2
    cli.produce(shared, name, rows[:1])
    for _ in ("before a round", "after it"):
        assert in_order(queries.select(shared, f"FROM {name}")) == rows
        cli.tier(shared, name)
    assert [cli.lookup(shared, name, f"id={i}", "day=d1") for i in range(8)] == [[r] for r in rows]
    assert either_lake.rows(shared, "paimon", name) == rows


@PAIMON_LAYOUTS
def test_rows_with_empty_system_columns_are_filtered_checked_and_purged(server, layout):
    either_lake.create(server, "paimon", "t", KEYED, **layout)
    cli.tier(server, "t", rows := day_rows("d1", 0, 8) + day_rows("d2", 0, 2))
    first_bucket = "SELECT id, day FROM t$lake WHERE __bucket = 0 ORDER BY day, id"
    in_first_bucket = queries.select(server, first_bucket)
    replace_with_empty_system_columns(server, "t", rows)
    assert queries.select(server, first_bucket) == in_first_bucket != []
    server.stop()
    checked = server.offline("check")
    assert "10 rows are the same in both" in checked.stdout, checked.stdout
    server.start().sql("ALTER TABLE t DROP PARTITION (day = 'd1') PURGE")
    assert either_lake.rows(server, "paimon", "t") == day_rows("d2", 0, 2)


def test_a_bucket_that_is_read_from_its_keys_outdates_rows_with_empty_system_columns(server):
    columns = "k STRING PRIMARY KEY, v INT"
    either_lake.create(server, "paimon", "t", columns, "DISTRIBUTED INTO 2 BUCKETS")
    cli.tier(server, "t", [{"k": "gone", "v": 0}])
    rows = [{"k": "k" * 2000 + str(i), "v": 1} for i in range(20)]
    replace_with_empty_system_columns(server, "t", rows)
    cli.tier(server, "t")
    # These keys take more than the 64 MiB that a scan remembers.
    server.sql("INSERT INTO t SELECT repeat('k', 2000) || range, 2 FROM range(10, 34000)")
    counts = queries.select(server, "SELECT v, count(*) AS n FROM t GROUP BY v ORDER BY v")
    assert counts == [{"v": 1, "n": 10}, {"v": 2, "n": 33990}]


def test_a_key_that_clients_hash_apart_is_refused_with_an_empty_bucket(server):
    columns = "id INT PRIMARY KEY, v INT"
    cli.create(server, "t", columns, None, "DISTRIBUTED INTO 2 BUCKETS", lake=False)
    server.sql("ALTER TABLE t SET ('table.datalake.enabled' = 'true', 'paimon.bucket' = '1')")
    stock_keys.upsert(server, "t", rows := [{"id": 128, "v": 1}])
    cli.tier(server, "t")
    replace_with_empty_system_columns(server, "t", rows)
    assert "delete it from the lake" in cli.failure(server, "lake", "sync", "t")
    assert cli.lookup(server, "t", "id=128") == rows
    either_lake.delete(server, "paimon", "t", [128])
    cli.tier(server, "t", rows)
    assert queries.select(server, "FROM t") == cli.lookup(server, "t", "id=128") == rows


@FORMATS
@KINDS
def test_a_delete_while_tiering_is_off_is_not_shown(shared, name, lake_format, columns):
    either_lake.create(shared, lake_format, name, columns)
    cli.tier(shared, name, day_rows("d1", 0, 3))
    shared.sql(f"ALTER TABLE {name} SET ('table.datalake.enabled' = 'false')")
    select = f"SELECT id FROM {name} ORDER BY id"
    assert queries.values(shared, select) == [0, 1, 2]
    either_lake.delete(shared, lake_format, name, [1])
    assert "tiering is turned off" in cli.failure(shared, "sql", "-e", select)
    shared.sql(f"ALTER TABLE {name} SET ('table.datalake.enabled' = 'true')")
    assert queries.values(shared, select) == [0, 2]
    if columns == KEYED:
        assert looked_up(shared, name, range(3)) == [0, 2]


@FORMATS
@KINDS
def test_a_query_sees_a_delete_at_once(shared, name, lake_format, columns):
    either_lake.create(shared, lake_format, name, columns)
    cli.tier(shared, name, rows := day_rows("d1", 0, 3))
    either_lake.delete(shared, lake_format, name, [1])
    assert queries.select(shared, f"FROM {name} WHERE id = 1") == []
    assert in_order(queries.select(shared, f"FROM {name}")) == [rows[0], rows[2]]


def test_the_log_does_not_stand_in_for_a_lake_that_others_have_changed(server, tmp_path):
    cli.create(server, "t", "id INT")
    cli.tier(server, "t", cli.ids(0, 3))
    either_lake.delete(server, "iceberg", "t", [1])
    cli.tier(server, "t")
    away = server.lake_path("t").rename(tmp_path / "away")
    assert "cannot scan" in cli.failure(server, "sql", "-e", "FROM t")
    server.stop()
    assert "cannot scan" in cli.failure(server.start(), "sql", "-e", "FROM t")
    away.rename(server.lake_path("t"))
    server.sql("ALTER TABLE t SET ('table.datalake.enabled' = 'false')")
    assert "tiering is turned off" in cli.failure(server, "sql", "-e", "FROM t")
    server.sql("ALTER TABLE t SET ('table.datalake.enabled' = 'true')")
    assert queries.values(server, "FROM t ORDER BY id") == [0, 2]


def test_keys_follow_a_delete_on_every_node_of_a_cluster(cluster, tmp_path):
    warehouse = {
        "datalake.format": "iceberg",
        "datalake.iceberg.warehouse": (tmp_path / "w").as_uri(),
    }
    cluster.settings |= warehouse
    cluster.add(), cluster.add()
    cluster.settle()
    cluster.lake_path = lambda table: tmp_path / "w" / "fluss" / table
    either_lake.create(cluster, "iceberg", "t", KEYED)
    cli.tier(cluster, "t", day_rows("d1", 0, 8))
    assert len(set(cluster.owners().values())) == 2
    either_lake.delete(cluster, "iceberg", "t", list(range(6)))
    cli.tier(cluster, "t")
    assert looked_up(cluster, "t", range(8)) == [6, 7]


@FORMATS
@pytest.mark.parametrize("restarts", [False, True], ids=["running", "restarted"])
def test_a_second_change_to_a_key_is_not_overwritten_by_the_first(server, lake_format, restarts):
    either_lake.create(server, lake_format, "t", KEYED)
    cli.tier(server, "t", day_rows("d1", 0, 3))
    either_lake.update(server, lake_format, [0, 1], v=1)
    cli.tier(server, "t")
    either_lake.update(server, lake_format, [0], v=2)
    either_lake.delete(server, lake_format, "t", [1])
    if restarts:
        server.kill()
        server.start()
    expected = day_rows("d1", 0, 1, v=2) + day_rows("d1", 2, 4)
    cli.tier(server, "t", expected[-1:])
    assert either_lake.rows(server, lake_format, "t") == expected
    assert in_order(queries.select(server, "FROM t")) == expected
    assert looked_up(server, "t", range(4)) == [0, 2, 3]


@FORMATS
@KINDS
@pytest.mark.parametrize("deletes", [[[3, 4]], [[3], [4]]], ids=["one commit", "two commits"])
@pytest.mark.parametrize("distribution", ["", "PARTITIONED BY (day)"], ids=["whole", "by day"])
def test_the_last_rows_stay_deleted_when_tarns_snapshots_expire_at_once(
    server, lake_format, columns, deletes, distribution
):
    either_lake.create(server, lake_format, "t", columns, distribution)
    cli.tier(server, "t", day_rows("d1", 0, 5))
    for ids in deletes:
        either_lake.delete(server, lake_format, "t", ids)
    either_lake.expire_snapshots(server, lake_format)
    expected = day_rows("d1", 0, 3) + day_rows("d1", 5, 6)
    cli.tier(server, "t", expected[-1:])
    assert either_lake.rows(server, lake_format, "t") == expected
    assert in_order(queries.select(server, "FROM t")) == expected
