"""PURGE deletes all of a lake table's files, and no other."""

import pytest
from support import cli, either_lake, paimon
from support.either_lake import FORMATS, KEYED, PLAIN, day_rows

FOREIGN_NAMES = ["notes.txt", ".keep", "snapshot-notes", "bucket-list", "a=b", "x-tarn-2024.csv"]


def folder_of(server, lake_format):
    return paimon.folder(server, "t") if lake_format == "paimon" else server.lake_path("t")


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def fill(server, lake_format):
    """With files of Tarn's and of another engine's, some of which only a tag has."""
    either_lake.create(server, lake_format, "t", KEYED)
    cli.tier(server, "t", day_rows("d1", 0, 4) + day_rows("d2", 0, 2))
    either_lake.delete(server, lake_format, "t", [0])
    if lake_format == "paimon":
        paimon.call("tag", server, "t", tag_name="a")
        paimon.call("consume_from", server, "t", snapshot=2)
    either_lake.delete(server, lake_format, "t", [1])
    either_lake.delete(server, lake_format, "t", [2])
    if lake_format == "paimon":
        for expired in (1, 2):
            (paimon.folder(server, "t") / "snapshot" / f"snapshot-{expired}").unlink()


def add_foreign_files(folder):
    """To each folder of the table, and to one of their own."""
    (folder / "exports").mkdir()
    folders = [folder, *(path for path in folder.rglob("*") if path.is_dir())]
    files = {one / name for one in folders for name in FOREIGN_NAMES}
    for file in files:
        file.write_text("keep this")
    return files


@FORMATS
def test_purge_leaves_just_the_files_that_are_not_the_tables(server, lake_format):
    fill(server, lake_format)
    folder = folder_of(server, lake_format)
    foreign = add_foreign_files(folder)
    server.sql("DROP TABLE t PURGE")
    assert files_in(folder) == foreign
    either_lake.create(server, lake_format, "t", PLAIN)
    cli.tier(server, "t", rows := day_rows("d1", 7, 9))
    assert either_lake.rows(server, lake_format, "t") == rows


@pytest.mark.parametrize(
    ("lake_format", "moment"),
    [
        ("paimon", "tag-a 1"),
        ("paimon", ".parquet 2"),
        ("paimon", "tarn-purge.json 1"),
        ("paimon", "schema-0 1"),
        ("iceberg", ".parquet 2"),
        ("iceberg", ".avro 2"),
        ("iceberg", ".metadata.json 2"),
    ],
)
def test_a_purge_that_is_killed_ends_after_the_restart(server, lake_format, moment):
    fill(server, lake_format)
    server.sql("DROP TABLE t")
    server.stop()
    server.start(cli.faults(FAULT_KILL=f"before-remove {moment}"))
    assert server.attempt("lake", "drop", "t", "--timeout", "1s").returncode != 0
    assert server.process.wait(60) == -9
    server.start()
    cli.eventually(lambda: "deleted the lake table of fluss.t" in server.log())
    assert files_in(folder_of(server, lake_format)) == set()


@FORMATS
def test_an_independent_lakes_partition_stays_listed_while_tiering_is_off(server, lake_format):
    layout = {f"table.datalake.{lake_format}.partition-spec": "v"}
    either_lake.create(server, lake_format, "t", PLAIN, **layout)
    cli.tier(server, "t", day_rows("d1", 0, 2) + (left := day_rows("d2", 0, 2)))
    switch = "ALTER TABLE t SET ('table.datalake.enabled' = '%s')"
    drop = "ALTER TABLE t DROP PARTITION (day = 'd1')"
    server.sql(switch % "false")
    assert "once tiering is turned on" in cli.failure(server, "sql", "-e", drop)
    assert "day=d1" in server.sql("SHOW PARTITIONS t")
    server.sql(f"{switch % 'true'}; {drop} PURGE")
    assert either_lake.rows(server, lake_format, "t") == left
