"""Tiering beside other engines, outages, drops and expiry."""

import shutil

import polars as pl
import pyarrow as pa
import pytest
from local_server import LocalServer
from pyiceberg.types import StringType
from support import cli, lake, wire
from support.queries import BRIEF_LOG, await_only_in_lake, select


def numbers(*bounds):
    return [{"n": n} for n in range(*bounds)]


@pytest.mark.parametrize("codec", ["gzip", "zstd", "null"])
def test_another_engine_rewrites_the_files_and_expires_our_snapshots(server, codec):
    cli.create(server, "t", "n INT", "", "DISTRIBUTED BY (n) INTO 4 BUCKETS")
    cli.tier(server, "t", numbers(0, 20))
    cli.tier(server, "t", numbers(20, 40))
    server.kill()

    table = lake.writable(server, "t")
    table.transaction().set_properties({"write.avro.compression-codec": codec}).commit_transaction()
    table.overwrite(table.scan().to_arrow())
    old = [s.snapshot_id for s in table.snapshots() if s != table.current_snapshot()]
    table.maintenance.expire_snapshots().by_ids(old).commit()
    assert ["tarn.offsets" in s.summary.additional_properties for s in table.snapshots()] == [False]

    server.start()
    cli.tier(server, "t", numbers(40, 50))
    assert lake.values(server, "t", "n") == list(range(50))


def test_rows_that_a_rollback_took_are_tiered_again(shared, name):
    cli.create(shared, name, "n INT")
    cli.tier(shared, name, numbers(0, 3))
    cli.tier(shared, name, numbers(3, 6))
    table = lake.writable(shared, name)
    table.manage_snapshots().rollback_to_snapshot(table.snapshots()[0].snapshot_id).commit()
    assert lake.values(shared, name, "n") == [0, 1, 2]
    cli.tier(shared, name)
    assert lake.values(shared, name, "n") == list(range(6))


def test_rows_that_another_engine_deleted_stay_deleted(shared, name):
    cli.create(shared, name, "n INT")
    cli.tier(shared, name, numbers(0, 4))
    lake.writable(shared, name).delete("n >= 2")
    cli.tier(shared, name, numbers(4, 5))
    assert lake.values(shared, name, "n") == [0, 1, 4]


def test_a_column_that_another_engine_added_is_left_null(shared, name):
    cli.create(shared, name, "n INT")
    lake.writable(shared, name).update_schema().add_column("note", StringType()).commit()
    cli.tier(shared, name, numbers(2))
    assert lake.load(shared, name).scan().to_arrow()["note"].to_pylist() == [None, None]


def test_fields_of_a_row_that_another_engine_moved_keep_their_values(tmp_path):
    rows = [{"s": {"a": n, "b c": -n}} for n in range(1, 4)]
    with LocalServer(tmp_path, BRIEF_LOG) as server:
        cli.create(server, "t", "s ROW<a INT, `b c` INT>", table_log_ttl="1ms")
        cli.tier(server, "t", rows[:2])
        await_only_in_lake(server, "t", 2)
        lake.writable(server, "t").update_schema().move_first(("s", "b c")).commit()
        theirs = lake.writable(server, "t")
        theirs.overwrite(theirs.scan().to_arrow())
        cli.tier(server, "t", rows[2:])
        assert select(server, "FROM t ORDER BY s.a") == rows
        server.run("lake", "compact", "t")
        found = lake.load(server, "t").scan(selected_fields=("s",)).to_arrow().to_pylist()
        assert sorted(found, key=lambda row: row["s"]["a"]) == rows


def test_a_column_that_was_dropped_and_added_again_is_not_taken_for_the_old_one(server):
    cli.create(server, "t", "n INT, note STRING")
    cli.tier(server, "t", [{"n": 1, "note": "kept"}])
    before = lake.head(server, "t")[1]
    lake.writable(server, "t").update_schema().delete_column("note").commit()
    lake.writable(server, "t").update_schema().add_column("note", StringType()).commit()
    for command in (("lake", "sync", "t"), ("sql", "-e", "FROM t$lake")):
        assert "'note' was dropped and added again" in cli.failure(server, *command)
    lake.commit(server, "t", before)
    cli.tier(server, "t")
    assert lake.values(server, "t", "note") == ["kept"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.update_spec().add_identity("n").commit(), "its partition spec is"),
        (lambda t: t.update_schema().rename_column("n", "m").commit(), "it has no column 'n'"),
        (
            lambda t: t.transaction().set_properties({"tarn.table-uuid": "x"}).commit_transaction(),
            "belongs to another table now",
        ),
    ],
    ids=["spec", "schema", "uuid"],
)
def test_a_change_that_cannot_be_followed_pauses_that_table_alone(server, change, message):
    for table in "sick", "well":
        cli.create(server, table, "n INT")
    before = lake.head(server, "sick")[1]
    change(lake.writable(server, "sick"))
    for table in "sick", "well":
        cli.produce(server, table, numbers(3))
    assert message in cli.failure(server, "lake", "sync")
    assert message in cli.failure(server, "lake", "status")
    assert cli.status(server, "sick")["lag_rows"] == 3
    assert lake.values(server, "well", "n") == [0, 1, 2]

    lake.commit(server, "sick", before)
    cli.eventually(lambda: cli.status(server, "sick")["error"] is None)
    assert lake.values(server, "sick", "n") == [0, 1, 2]


def test_nothing_expires_before_it_is_tiered(tmp_path):
    with LocalServer(tmp_path, {"log.retention.check-interval": "100ms"}) as server:
        cli.create(server, "t", "n INT", "", table_log_ttl="1ms")
        cli.create(server, "no_lake", "n INT", lake=False, table_log_ttl="1ms")
        cli.tier(server, "t")
        away = server.lake_path("t").rename(tmp_path / "away")
        cli.produce(server, "t", numbers(100))
        assert "is missing" in cli.failure(server, "lake", "sync", "t")
        cli.produce(server, "no_lake", numbers(100))
        cli.eventually(
            lambda: (
                not list((server.data_dir / "log" / "1").glob("*.log"))
                and server.attempt("consume", "no_lake").stdout == ""
            )
        )
        assert cli.consume(server, "t") == numbers(100)

        away.rename(server.lake_path("t"))
        cli.eventually(lambda: cli.status(server, "t")["rows_only_in_lake"] == 100)
        assert lake.values(server, "t", "n") == list(range(100))
        assert cli.consume(server, "t") == numbers(100)
        assert "100 older rows have expired" in server.attempt("consume", "no_lake").stderr
        assert "out of range" in cli.failure(server, "consume", "no_lake", "--bucket=0", "--from=5")

        cli.tier(server, "t", numbers(100, 103))
        cli.eventually(lambda: cli.status(server, "t")["rows_only_in_lake"] == 103)
        table = lake.writable(server, "t")
        table.manage_snapshots().rollback_to_snapshot(table.snapshots()[0].snapshot_id).commit()
        assert "lacks offsets 100 to 102 of bucket 0" in cli.failure(server, "lake", "sync", "t")


def test_a_log_that_is_older_than_its_lake_is_not_tiered_over_it(server, tmp_path):
    cli.create(server, "t", "n INT")
    server.stop()
    shutil.copytree(server.data_dir, tmp_path / "backup")
    server.start()
    cli.tier(server, "t", numbers(3))
    server.stop()
    for part in "metadata", "journal", "log":
        shutil.rmtree(server.data_dir / part)
        shutil.copytree(tmp_path / "backup" / part, server.data_dir / part)
    server.start()
    # New rows must not take the offsets that the lake already has, and pass for tiered.
    cli.produce(server, "t", numbers(10, 15))
    server.stop()
    cli.tier(server.start(), "t")
    assert lake.values(server, "t", "n") == [0, 1, 2, *range(10, 15)]
    assert len(set(lake.values(server, "t", "__offset"))) == 8


def test_a_dropped_table_leaves_its_lake_and_never_mixes_with_a_new_one(shared, name):
    cli.create(shared, name, "n INT")
    cli.tier(shared, name, numbers(2))
    shared.sql(f"DROP TABLE {name}")
    assert lake.values(shared, name, "n") == [0, 1]
    with pytest.raises(RuntimeError, match="the lake already has a table at"):
        cli.create(shared, name, "n INT")
    shutil.rmtree(shared.lake_path(name))
    cli.create(shared, name, "n INT")
    cli.tier(shared, name, numbers(7, 8))
    assert lake.values(shared, name, "n") == [7]


def test_empty_batches_move_the_offsets_and_make_no_file(shared, name):
    cli.create(shared, name, "n INT")
    with wire.Wire(shared) as client:
        table = client.table_id(name)
        client.produce(table, wire.batch())
        cli.tier(shared, name)
        assert (cli.status(shared, name)["lag_rows"], lake.files(shared, name)) == (0, [])
        client.produce(table, wire.batch(wire.ints(5)) + wire.batch())
    cli.tier(shared, name)
    assert lake.values(shared, name, "__offset") == [1]
    assert cli.consume(shared, name) == [{"n": 5}]


def test_sync_covers_rows_that_were_acknowledged_before_their_sync(shared, name):
    cli.create(shared, name, "n INT")
    with wire.Wire(shared) as client:
        client.send(
            wire.PRODUCE,
            wire.produce_request(client.table_id(name), {0: wire.batch(wire.ints(1))}, acks=1),
        )
        client.send(20000, wire.encode((1, wire.table_path(name))))
        client.receive()
        client.receive()
    assert lake.values(shared, name, "n") == [1]


@pytest.mark.parametrize(
    ("sql_type", "bad", "cause"),
    [
        ("TIMESTAMP(3)", pa.array([2**63 - 1], pa.timestamp("ms")), "too far from 1970"),
        ("TIME(3)", pa.array([86_400_000], pa.time32("ms")), "cannot be decoded"),
        ("STRING", pa.array([b"\xff"]).view(pa.string()), "UTF8"),
    ],
    ids=["timestamp", "time", "text"],
)
def test_a_batch_that_the_lake_cannot_take_is_a_dead_letter_and_reported(
    server, sql_type, bad, cause
):
    cli.create(server, "t", f"n INT, v {sql_type}")
    cli.produce(server, "t", [{"n": 0}])
    rows = pa.record_batch({"n": pa.array([1], pa.int32()), "v": bad})
    with wire.Wire(server) as client:
        client.produce(client.table_id("t"), wire.batch(rows))
        cli.produce(server, "t", [{"n": 2}])
        assert "are dead letters in" in cli.failure(server, "lake", "sync")
        # A connector's union read would lack the row, so it is sent to the log.
        with pytest.raises(wire.Refused, match=r"53: .*dead letters"):
            client.call(wire.LAKE_SNAPSHOT, wire.encode((1, wire.table_path("t"))))
    assert lake.values(server, "t", "n") == [0, 2]

    server.kill()
    server.start()
    assert "are dead letters in" in cli.failure(server, "lake", "status")
    status = cli.status(server, "t")
    assert (status["set_aside_rows"], status["lag_rows"]) == (1, 0)
    file = server.data_dir / "set-aside" / "fluss" / "t.0" / "0-1-1.arrows"
    kept = pa.ipc.open_stream(file.read_bytes())
    assert cause in kept.schema.metadata[b"tarn.cause"].decode()
    assert kept.read_next_batch().equals(rows)
    file.unlink()
    cli.tier(server, "t")


def test_a_copy_of_a_data_directory_does_not_write_to_the_originals_lake(server, tmp_path):
    cli.create(server, "t", "n INT")
    cli.tier(server, "t", numbers(1))
    server.stop()
    shutil.copytree(server.data_dir, tmp_path / "copy" / "data")
    with LocalServer(tmp_path / "copy") as copy:
        cli.produce(copy, "t", numbers(1, 2))
        assert "symbolic link" in cli.failure(copy, "lake", "sync")
        assert lake.values(server, "t", "n") == [0]
        shutil.rmtree(server.data_dir)
        server.data_dir.symlink_to(copy.data_dir)
        cli.tier(copy, "t")
        assert lake.values(copy, "t", "n") == [0, 1]


def test_a_round_with_too_many_files_commits_in_parts_and_can_be_stopped(server):
    wide = ", ".join(f"c{n} BOOLEAN" for n in range(200))
    cli.create(server, "t", f"n INT, {wide}", "n", "DISTRIBUTED BY (n) INTO 3 BUCKETS")
    cli.tier(server, "t")
    for _ in range(30):
        cli.produce(server, "t", numbers(1600))
    with wire.Wire(server) as client:
        client.send(20000, b"")
        cli.eventually(lambda: list(server.lake_path("t").glob("data/*")))
        server.stop()
    server.start()
    cli.tier(server, "t")
    table = lake.load(server, "t")
    assert len(table.snapshots()) > 1
    found = pl.scan_iceberg(table).select("n").collect()["n"].to_list()
    assert sorted(found) == sorted(list(range(1600)) * 30)


def test_old_metadata_versions_are_deleted(shared, name):
    cli.create(shared, name, "n INT", **{"table.datalake.auto-compaction": "false"})
    with wire.Wire(shared) as client:
        table = client.table_id(name)
        for n in range(110):
            client.produce(table, wire.batch(wire.ints(n)))
            client.call(20000, wire.encode((1, wire.table_path(name))))
    kept = {path.as_uri() for path in shared.lake_path(name).glob("metadata/v*.metadata.json")}
    table = lake.load(shared, name)
    assert len(kept) == 101
    assert kept == {table.metadata_location} | {
        entry.metadata_file for entry in table.metadata.metadata_log
    }
    assert lake.values(shared, name, "n") == list(range(110))
