"""An idle table has no rounds. It does what falls due, and looks before it relies on its lake."""

import time

from support import cli, either_lake, lake, paimon, stock
from support.either_lake import FORMATS, PLAIN, day_rows
from support.queries import await_only_in_lake

EACH_SECOND = {"table.datalake.freshness": "1s"}


@FORMATS
def test_a_lookup_of_an_idle_table_finds_what_another_engine_did(server, lake_format):
    columns = "id INT PRIMARY KEY NOT ENFORCED, v INT"
    either_lake.create(server, lake_format, "t", columns, "", **EACH_SECOND)
    cli.tier(server, "t", [{"id": i, "v": 0} for i in range(3)])
    either_lake.delete(server, lake_format, "t", [1])
    cli.eventually(lambda: cli.lookup(server, "t", "id=1") == [])
    assert cli.lookup(server, "t", "id=2") == [{"id": 2, "v": 0}]


@FORMATS
def test_the_first_upsert_after_a_pause_brings_back_nothing_that_was_deleted(server, lake_format):
    columns = "id INT PRIMARY KEY NOT ENFORCED, secret STRING, v INT"
    either_lake.create(server, lake_format, "t", columns, "", **EACH_SECOND)
    cli.tier(server, "t", [{"id": i, "secret": "s", "v": 0} for i in range(2)])
    is_idle_from = time.monotonic() + 2.1  # Twice the freshness.
    either_lake.delete(server, lake_format, "t", [1])
    cli.eventually(lambda: time.monotonic() > is_idle_from)
    stock.update(server, "t", [{"id": 1, "v": v} for v in range(1, 4)])
    assert cli.lookup(server, "t", "id=1") == [{"id": 1, "secret": None, "v": 3}]


@FORMATS
def test_the_log_keeps_rows_that_the_lake_has_lost_while_it_was_idle(brief, lake_format):
    options = EACH_SECOND | {"table.log.ttl": "7s"}
    either_lake.create(brief, lake_format, "t", PLAIN, "", **options)
    for start in (0, 2):
        cli.tier(brief, "t", day_rows("d1", start, start + 2))
    either_lake.roll_back(brief, lake_format, "t")
    # Unlike `tarn lake status`, this gives the server no cause to look.
    cli.eventually(lambda: "tiering them again" in brief.log())
    await_only_in_lake(brief, "t", 4)
    assert either_lake.rows(brief, lake_format, "t") == day_rows("d1", 0, 4)


@FORMATS
def test_an_idle_tables_snapshots_expire_when_they_are_old(server, lake_format):
    options = EACH_SECOND | {
        "table.datalake.snapshot.time-retained": "2s",
        "table.datalake.snapshot.num-retained": "1",
    }
    either_lake.create(server, lake_format, "t", PLAIN, "", **options)
    for start in range(3):
        cli.tier(server, "t", day_rows("d1", start, start + 1))

    def snapshots():
        if lake_format == "paimon":
            return list(paimon.folder(server, "t").glob("snapshot/snapshot-*"))
        return lake.head(server, "t")[1]["snapshots"]

    cli.eventually(lambda: len(snapshots()) == 1)
    assert either_lake.rows(server, lake_format, "t") == day_rows("d1", 0, 3)


def test_the_status_of_an_idle_table_shows_that_its_lake_is_missing(server):
    cli.create(server, "t", "id INT", **EACH_SECOND)
    cli.tier(server, "t", cli.ids(0, 3))
    server.lake_path("t").rename(server.lake_path("elsewhere"))
    assert "is missing" in cli.eventually(lambda: cli.status(server, "t")["error"])
