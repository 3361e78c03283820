"""What messages and the manual advise for a lake in trouble works, and keeps all rows."""

import gzip
import json
import re
import shutil

import pyarrow as pa
import pytest
from local_server import ROOT, LocalServer
from pyiceberg.types import StringType
from support import cli, either_lake, fixtures, lake, paimon, queries, sample, wire
from support.advice import follow
from support.either_lake import FORMATS, KEYED, PLAIN, day_rows, in_order

KINDS = pytest.mark.parametrize("columns", [PLAIN, KEYED], ids=["log", "keys"])


def folder_of(server, lake_format, table):
    return paimon.folder(server, table) if lake_format == "paimon" else server.lake_path(table)


def assert_has(server, lake_format, table, rows, place=None):
    """After a round, for Tarn and for the stock reader."""
    cli.tier(server, table)
    assert in_order(queries.select(server, f"FROM {table}")) == in_order(rows)
    assert either_lake.rows(place or server, lake_format, table) == in_order(rows)


@FORMATS
@KINDS
def test_a_lake_that_keeps_a_name_from_a_new_table_is_attached(shared, name, lake_format, columns):
    either_lake.create(shared, lake_format, name, columns)
    cli.produce(shared, name, day_rows("d1", 0, 5))
    shared.sql(f"DROP TABLE {name}")
    with pytest.raises(RuntimeError, match="must not mix") as refusal:
        either_lake.create(shared, lake_format, name, columns)
    own = ("--definition", f"CREATE TABLE {name} ({columns})")
    assert "leave yours out" in cli.failure(shared, "lake", "attach", name, *own)
    follow(shared, str(refusal.value), "tarn lake attach")
    cli.produce(shared, name, day_rows("d1", 5, 7))
    assert_has(shared, lake_format, name, day_rows("d1", 0, 7))


def test_a_paimon_lake_without_its_schema_gets_it_back(shared, name, tmp_path):
    paimon.create(shared, name, "id INT")
    cli.produce(shared, name, cli.ids(0, 5))
    shared.sql(f"DROP TABLE {name}")
    schemas = paimon.folder(shared, name) / "schema"
    schemas.rename(tmp_path / "away")
    with pytest.raises(RuntimeError, match="Put its folder `schema` back") as refusal:
        paimon.create(shared, name, "id INT")
    (tmp_path / "away").rename(schemas)
    follow(shared, str(refusal.value), "tarn lake attach")
    assert_has(shared, "paimon", name, cli.ids(0, 5))


@KINDS
def test_a_table_without_a_lake_gets_one_with_all_of_its_rows(shared, name, columns):
    cli.create(shared, name, columns, distribution=either_lake.BY_DAY, lake=False)
    cli.produce(shared, name, rows := day_rows("d1", 0, 5) + day_rows("d2", 0, 5))
    follow(shared, cli.failure(shared, "lake", "sync", name), "ALTER")
    assert_has(shared, "iceberg", name, rows)


@FORMATS
@KINDS
def test_a_lake_that_is_being_tiered_is_dropped_without_or_with_its_table(
    shared, name, lake_format, columns
):
    either_lake.create(shared, lake_format, name, columns)
    cli.tier(shared, name, rows := day_rows("d1", 0, 5))
    cli.produce(shared, name, more := day_rows("d2", 0, 5))
    said = cli.failure(shared, "lake", "drop", name)
    follow(shared, said, "ALTER")
    shared.run("lake", "drop", name)
    assert in_order(queries.select(shared, f"FROM {name}")) == rows + more
    follow(shared, cli.failure(shared, "lake", "sync", name), "ALTER")
    assert_has(shared, lake_format, name, rows + more)
    follow(shared, said, "DROP")
    assert not folder_of(shared, lake_format, name).exists()


@FORMATS
@KINDS
def test_a_purge_of_a_partition_ends_once_its_lake_is_put_back(
    shared, name, tmp_path, lake_format, columns
):
    either_lake.create(shared, lake_format, name, columns)
    cli.tier(shared, name, day_rows("d1", 0, 5) + day_rows("d2", 0, 5))
    away = folder_of(shared, lake_format, name).rename(tmp_path / "away")
    cli.produce(shared, name, day_rows("d2", 5, 7))
    said = cli.failure(shared, "sql", "-e", f"ALTER TABLE {name} DROP PARTITION (day = 'd1') PURGE")
    assert "once tiering works again" in said and "put it back" in said
    away.rename(folder_of(shared, lake_format, name))
    assert_has(shared, lake_format, name, day_rows("d2", 0, 7))


@pytest.mark.parametrize("way_out", ["return", "attach"])
@pytest.mark.parametrize(
    ("lake_format", "lacks"), [("paimon", "offsets"), ("iceberg", "partitions")]
)
def test_a_lake_that_was_set_back_past_the_log(brief, tmp_path, lake_format, way_out, lacks):
    either_lake.create(brief, lake_format, "t", PLAIN, "PARTITIONED BY (day)", table_log_ttl="1ms")
    cli.tier(brief, "t", first := day_rows("d1", 0, 5))
    folder = folder_of(brief, lake_format, "t")
    earlier = shutil.copytree(folder, tmp_path / "earlier")
    cli.tier(brief, "t", second := day_rows("d1" if lacks == "offsets" else "d2", 5, 8))
    queries.await_only_in_lake(brief, "t", 8)
    if lacks == "partitions":
        brief.sql("ALTER TABLE t DROP PARTITION (day = 'd2')")
        cli.tier(brief, "t")
    brief.stop()
    later = folder.rename(tmp_path / "later")
    earlier.rename(folder)
    cli.produce(brief.start(), "t", last := day_rows("d1", 8, 10))
    said = cli.failure(brief, "lake", "sync", "t")
    assert "return the lake table to a snapshot that has them" in said
    if way_out == "attach":
        follow(brief, said, "tarn lake attach")
    else:
        folder.rename(earlier)
        later.rename(folder)
    assert_has(brief, lake_format, "t", first + second * (way_out == "return") + last)


def test_a_replay_goes_on_once_a_doubled_row_is_deleted(brief):
    cli.create(brief, "t", "id INT", table_log_ttl="1ms")
    cli.tier(brief, "t", cli.ids(0, 5))
    queries.await_only_in_lake(brief, "t", 5)
    table = lake.writable(brief, "t")
    row = table.scan("id = 2").to_arrow()
    table.append(row.set_column(0, row.field(0), pa.array([99], pa.int32())))
    cli.tier(brief, "t")
    assert "delete the row that another engine added" in cli.failure(brief, "consume", "t")
    either_lake.delete(brief, "iceberg", "t", [99])
    cli.tier(brief, "t")
    assert cli.consume(brief, "t") == cli.ids(0, 5)


def test_a_lake_is_sorted_once_the_table_has_another_engines_column(shared, name):
    cli.create(shared, name, "id INT", "")
    cli.tier(shared, name, cli.ids(0, 3))
    other = lake.writable(shared, name)
    other.update_schema().add_column("theirs", StringType()).commit()
    rows = other.scan().to_arrow()
    other.overwrite(rows.drop_columns("theirs").append_column("theirs", pa.array(["x"] * 3)))
    cli.tier(shared, name, cli.ids(3, 4))
    sort = ("lake", "compact", name, "--order", "id")
    assert "add those columns to the table too" in cli.failure(shared, *sort)
    shared.sql(f"ALTER TABLE {name} ADD theirs STRING")
    shared.run(*sort)
    assert len(lake.files(shared, name)) == 1
    assert_has(
        shared, "iceberg", name, [{"id": i, "theirs": "x" if i < 3 else None} for i in range(4)]
    )


def test_tiering_goes_on_once_the_lakes_metadata_is_no_longer_compressed(shared, name):
    cli.create(shared, name, "id INT")
    cli.tier(shared, name, cli.ids(0, 3))
    number, metadata = lake.head(shared, name)
    codec = "write.metadata.compression-codec"
    metadata["properties"][codec] = "gzip"
    compressed = shared.lake_path(name) / "metadata" / f"v{number + 1}.gz.metadata.json"
    compressed.write_bytes(gzip.compress(json.dumps(metadata).encode()))
    cli.produce(shared, name, cli.ids(3, 5))
    assert f"{codec} to none" in cli.failure(shared, "lake", "sync", name)
    metadata["properties"][codec] = "none"
    compressed.with_name("draft").write_text(json.dumps(metadata))
    compressed.with_name("draft").rename(compressed.with_name(f"v{number + 2}.metadata.json"))
    assert_has(shared, "iceberg", name, cli.ids(0, 5))


def test_a_name_is_free_once_another_engine_has_removed_its_table(shared, name):
    cli.create(shared, name, "id INT")
    shared.sql(f"DROP TABLE {name}")
    lake.writable(shared, name).transaction().remove_properties(
        "tarn.table-uuid"
    ).commit_transaction()
    with pytest.raises(RuntimeError, match="remove it with that engine"):
        cli.create(shared, name, "id INT")
    shutil.rmtree(shared.lake_path(name))
    cli.create(shared, name, "id INT")
    cli.produce(shared, name, cli.ids(0, 3))
    assert_has(shared, "iceberg", name, cli.ids(0, 3))


def test_a_row_in_the_wrong_bucket_is_deleted_and_written_through_tarn(shared, name):
    cli.create(shared, name, "id INT PRIMARY KEY, v INT", "", "DISTRIBUTED INTO 2 BUCKETS")
    cli.tier(shared, name, rows := [{"id": i, "v": 1} for i in range(4)])
    row = lake.load(shared, name).scan("id = 1").to_arrow()
    other = pa.array([1 - row["__bucket"][0].as_py()], pa.int32())
    lake.writable(shared, name).append(row.set_column(2, row.field(2), other))
    said = cli.failure(shared, "lake", "sync", name)
    assert "delete it from the lake, and write it through Tarn" in said
    either_lake.delete(shared, "iceberg", name, [1])
    cli.produce(shared, name, [rows[1]])
    assert_has(shared, "iceberg", name, rows)


@FORMATS
def test_dead_letters_are_repaired_and_appended_again(server, lake_format):
    either_lake.create(server, lake_format, "t", "id INT, v STRING", "")
    texts = pa.array([b"a", b"\xe9", b"c"]).view(pa.string())
    with wire.Wire(server) as client:
        batch = pa.record_batch({"id": pa.array(range(3), pa.int32()), "v": texts})
        client.produce(client.table_id("t"), wire.batch(batch))
    said = cli.failure(server, "lake", "sync", "t")
    assert "Correct and append them" in said
    [file] = lake.local(re.search(r"dead letters in (\S+)", said)[1]).iterdir()
    kept = pa.ipc.open_stream(file.read_bytes()).read_next_batch()
    mended = [text.decode("latin-1") for text in kept["v"].view(pa.binary()).to_pylist()]
    cli.produce(server, "t", kept.set_column(1, "v", pa.array(mended)).to_pylist())
    file.unlink()
    assert_has(server, lake_format, "t", [{"id": i, "v": v} for i, v in enumerate("aéc")])


@FORMATS
def test_a_moved_directory_is_served_from_its_old_place_or_names_its_warehouse(
    server, tmp_path, lake_format
):
    either_lake.create(server, lake_format, "t", "id INT", "")
    cli.tier(server, "t", cli.ids(0, 1))
    server.stop()
    (tmp_path / "moved").mkdir()
    moved = LocalServer(tmp_path / "moved")
    server.data_dir.rename(moved.data_dir)
    with moved:
        cli.produce(moved, "t", cli.ids(1, 2))
        assert "serve the directory from its old place" in cli.failure(moved, "lake", "sync")
    moved.data_dir.rename(server.data_dir)
    with server:
        assert_has(server, lake_format, "t", cli.ids(0, 2))

    server.data_dir.rename(moved.data_dir)
    server.data_dir.mkdir()
    (moved.data_dir / "warehouse").rename(server.data_dir / "warehouse")
    with moved:
        cli.produce(moved, "t", cli.ids(2, 3))
        said = cli.failure(moved, "lake", "sync")
        key, path = re.search("name it in '(.*)'", said)[1], re.search("created in (.*?),", said)[1]
        moved.run("config", "set", key, path)
        assert_has(moved, lake_format, "t", cli.ids(0, 3), server)


def test_a_table_that_is_older_than_the_lake_format_is_copied_to_a_new_one(server):
    cli.create(server, "old", KEYED, distribution=either_lake.BY_DAY, lake=False)
    cli.produce(server, "old", rows := day_rows("d1", 0, 9))
    server.run("config", "set", "datalake.format", "iceberg")
    enable = "ALTER TABLE %s SET ('table.datalake.enabled' = 'true')"
    assert "copy its rows to a new table" in cli.failure(server, "sql", "-e", enable % "old")
    create = server.sql("SHOW CREATE TABLE old").replace("old", "new").rstrip().rstrip(";")
    server.sql(f"{create}; INSERT INTO new FROM old; {enable % 'new'}")
    assert_has(server, "iceberg", "new", rows)


def test_an_option_that_is_not_followed_is_removed_by_reset(server):
    """Such an option comes with the definition of a table that an earlier release made."""
    cli.create(server, "t", "id INT", **{"iceberg.placeholder": "x"})
    cli.produce(server, "t", cli.ids(0, 3))
    server.sql("DROP TABLE t")
    table = lake.writable(server, "t")
    definition = table.properties["tarn.definition"].replace("placeholder", "s3.acl")
    table.transaction().set_properties({"tarn.definition": definition}).commit_transaction()
    server.run("lake", "attach", "t")
    cli.tier(server, "t", cli.ids(3, 5))
    said = cli.eventually(lambda: cli.status(server, "t")["warning"])
    key = re.search(r"the option ('.*?') is not followed.*ALTER TABLE \.\.\. RESET", said)[1]
    server.sql(f"ALTER TABLE t RESET ({key})")
    assert_has(server, "iceberg", "t", cli.ids(0, 5))
    assert cli.status(server, "t")["warning"] is None


@pytest.mark.parametrize("way_out", ["keep", "purge"])
def test_a_table_whose_files_may_not_be_deleted_is_dropped(shared, name, way_out):
    cli.create(shared, name, "id INT")
    cli.tier(shared, name, cli.ids(0, 3))
    cli.produce(shared, name, cli.ids(3, 5))
    purge = f"ALTER TABLE {name} SET ('iceberg.gc.enabled' = '%s'); DROP TABLE {name} PURGE"
    assert "without PURGE" in cli.failure(shared, "sql", "-e", purge % "false")
    if way_out == "keep":
        shared.sql(f"DROP TABLE {name}")
        assert either_lake.rows(shared, "iceberg", name) == cli.ids(0, 5)
    else:
        shared.sql(purge % "true")
        assert not shared.lake_path(name).exists()


def test_after_an_upgrade_a_sync_lets_each_lake_be_attached_by_itself(tmp_path, monkeypatch):
    expected = fixtures.unpack("node-1", tmp_path)
    monkeypatch.chdir(tmp_path)
    with fixtures.node(tmp_path) as server:
        # One table has dead letters, which must not hold up the others.
        assert "dead letters" in cli.failure(server, "lake", "sync")
        # DuckDB may misread the deletion vectors that the first format wrote.
        server.run("lake", "compact", "keys_apart_iceberg")
        tasks = lake.load(server, "keys_apart_iceberg").scan().plan_files()
        assert not [file for task in tasks for file in task.delete_files]
    shutil.move("data/warehouse", "kept")
    shutil.rmtree("data")
    shutil.rmtree("remote")
    shutil.move("kept", "data/warehouse")
    with server:
        server.run("lake", "attach", "--all")
        for table in expected["lakes"]:
            assert sample.scan(server, table) == expected["tables"][table]


@pytest.fixture
def pair(tmp_path, lake_format):
    """Two servers with one warehouse, and a third that is never started, for the stock readers."""
    place = LocalServer(tmp_path)
    warehouse = (place.data_dir / "warehouse" / lake_format).as_uri()
    settings = {"datalake.format": lake_format, f"datalake.{lake_format}.warehouse": warehouse}
    for folder in ("old", "new"):
        (tmp_path / folder).mkdir()
    with (
        LocalServer(tmp_path / "old", settings) as old,
        LocalServer(tmp_path / "new", settings) as new,
    ):
        yield old, new, place


def manuals_query(start):
    """The query on the page on recovery that starts with these words."""
    return re.search(
        f"-e ['\"]({start}.*?untiered)", (ROOT / "docs" / "recovery.md").read_text(), re.S
    )[1].replace("\\", "")


@pytest.mark.parametrize("kind", ["log", "keys", "sums"])
@pytest.mark.parametrize(("lake_format", "heir"), [("iceberg", "new"), ("paimon", "old")])
def test_the_rows_of_a_fenced_table_reach_the_lake(pair, lake_format, kind, heir):
    old, new, place = pair
    sums = {"table.merge-engine": "aggregation", "fields.n.agg": "sum"} if kind == "sums" else {}
    columns = "id INT, n INT" if kind == "log" else "id INT PRIMARY KEY, n INT"
    either_lake.create(old, lake_format, "events", columns, "", **sums)
    cli.tier(old, "events", first := [{"id": i, "n": 1} for i in range(3)])
    new.run("lake", "attach", "--all")
    cli.tier(new, "events", later := [{"id": 9, "n": 9}])
    cli.produce(old, "events", own := [{"id": 1, "n": 5}, {"id": 3, "n": 5}])
    if kind == "keys":
        old.run("produce", "events", "--delete", stdin='{"id": 2}')
    said = cli.failure(old, "lake", "sync", "events")

    query = manuals_query("SELECT id, if" if kind == "sums" else "FROM events")
    if heir == "old":
        new.stop()
        kept = re.search(r"events_untiered_\d+", follow(old, said, "tarn lake attach"))[0]
        query = query.replace("events", kept)
    server = old if heir == "old" else new
    if (kind, heir) == ("log", "old"):
        old.sql(f"INSERT INTO events {query}")
    else:
        server.run("produce", "events", stdin=old.run("sql", "--format", "json", "-e", query))
    if heir == "old":
        old.sql(f"DROP TABLE {kept}")
    rows = {
        "log": first + own,
        "keys": [first[0], *own],
        "sums": [first[0], {"id": 1, "n": 6}, first[2], own[1]],
    }[kind]
    cli.tier(server, "events")
    for found in (
        queries.select(server, "FROM events"),
        either_lake.rows(place, lake_format, "events"),
    ):
        assert sorted(found, key=str) == sorted(rows + later, key=str)


@pytest.mark.parametrize(
    ("lake_format", "columns"), [("iceberg", PLAIN), ("paimon", KEYED)], ids=["log", "keys"]
)
def test_a_copy_that_writes_to_the_same_lake_keeps_the_rows_of_both(pair, lake_format, columns):
    original, copy, place = pair
    either_lake.create(original, lake_format, "t", columns)
    cli.tier(original, "t", first := day_rows("d1", 0, 5))
    for server in (original, copy):
        server.stop()
    shutil.rmtree(copy.data_dir)
    shutil.copytree(original.data_dir, copy.data_dir)
    for server in (original, copy):
        cli.tier(server.start(), "t")
    cli.produce(copy, "t", own := day_rows("d1", 20, 24))
    cli.tier(original, "t", theirs := day_rows("d1", 5, 15))
    said = cli.failure(copy, "lake", "sync", "t")
    assert "a copy of it writes there too" in said
    if columns == PLAIN:  # A restart must not catch up over its rows.
        copy.kill()
        said = cli.failure(copy.start(), "lake", "sync", "t")
    kept = re.search(r"t_untiered_\d+", follow(copy, said, "tarn lake attach"))[0]
    cli.produce(copy, "t", queries.select(copy, f"FROM {kept}$untiered"))
    assert_has(copy, lake_format, "t", first + theirs + own, place)


def test_a_lake_whose_last_rows_and_marks_are_gone_returns_to_a_snapshot_with_them(shared, name):
    either_lake.create(shared, "iceberg", name, PLAIN, "PARTITIONED BY (day)")
    rows = day_rows("d1", 0, 5)
    for part in (rows[:3], rows[3:]):
        cli.tier(shared, name, part)
    sound = lake.head(shared, name)[1]
    either_lake.roll_back(shared, "iceberg", name)
    table = lake.writable(shared, name)
    table.delete("id = 0")
    old = [s.snapshot_id for s in table.snapshots() if s != table.current_snapshot()]
    table.maintenance.expire_snapshots().by_ids(old).commit()
    assert "a snapshot that has all of them" in cli.failure(shared, "lake", "sync", name)
    lake.commit(shared, name, sound)
    assert_has(shared, "iceberg", name, rows)
