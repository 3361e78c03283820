"""A bucket that goes to its lake as all of its keys undoes nothing that another engine did."""

import json

import pyarrow as pa
import pytest
from support import cli, either_lake, lake, paimon, queries, stock_keys, wire
from support.damage import flip
from support.either_lake import FORMATS, KEYED, day_rows, expire_snapshots, update

SWITCH = "ALTER TABLE t SET ('table.datalake.enabled' = '%s')"
PAIRS = "id INT PRIMARY KEY, v INT"


def pairs(ids, v=0):
    return [{"id": i, "v": v} for i in ids]


def values_of(rows):
    return {row["id"]: row["v"] for row in rows}


def assert_table_has(server, lake_format, expected, *partition):
    for _ in ("the keys follow", "their changes are tiered"):
        cli.tier(server, "t")
        assert values_of(either_lake.rows(server, lake_format, "t")) == expected
    assert values_of(queries.select(server, "SELECT id, v FROM t")) == expected
    found = [row for i in range(8) for row in cli.lookup(server, "t", f"id={i}", *partition)]
    assert values_of(found) == expected


def expire_changelog(server):
    server.sql("ALTER TABLE t SET ('table.log.ttl' = '1ms')")
    cli.await_expiry(server, "t")


@FORMATS
def test_a_commit_after_tiering_was_turned_on_and_before_its_round(brief, lake_format):
    either_lake.create(brief, lake_format, "t", KEYED)
    cli.tier(brief, "t", day_rows("d1", 0, 6))
    brief.sql(SWITCH % "false")
    cli.produce(brief, "t", day_rows("d1", 4, 8, v=9))
    expire_changelog(brief)
    # Rounds fail while a file stands in place of the folder that their data goes to.
    if lake_format == "iceberg":
        folder = brief.lake_path("t") / "data"
    else:
        folder = paimon.folder(brief, "t") / "day=d1"
    away = folder.rename(folder.with_name("away"))
    folder.touch()
    brief.sql(SWITCH % "true")
    cli.failure(brief, "lake", "sync", "t")
    brief.kill()
    folder.unlink()
    away.rename(folder)
    either_lake.delete(brief, lake_format, "t", [0])
    update(brief, lake_format, [1, 4], v=5)
    expected = {1: 5, 2: 0, 3: 0, 4: 9, 5: 9, 6: 9, 7: 9}
    assert_table_has(brief.start(), lake_format, expected, "day=d1")


@FORMATS
def test_commits_while_a_row_that_the_lake_cannot_hold_stops_tiering(server, lake_format):
    if lake_format == "iceberg":
        cli.create(server, "t", "id INT PRIMARY KEY, day STRING, v INT, at TIMESTAMP(3)")
        cli.tier(server, "t", day_rows("d1", 0, 5))
        refused = {"id": 7}
        row = b"\x06\x07" + wire.varint(2**63 - 1)
        with wire.Wire(server) as client:
            wire.put(client, client.table_id("t"), wire.record((7).to_bytes(8, "little"), row))
    else:
        paimon.create(server, "t", KEYED, {"bucket": 1}, "day")
        cli.tier(server, "t", day_rows("d1", 0, 5))
        refused = {"id": 7, "day": "too_long_for_a_folder" * 20}
        stock_keys.upsert(server, "t", [refused | {"v": 0}])
    assert "overwrite or delete it" in cli.failure(server, "lake", "sync", "t")
    cli.produce(server, "t", day_rows("d1", 3, 4, v=9))
    either_lake.delete(server, lake_format, "t", [0])
    update(server, lake_format, [1, 2, 3], v=5)
    cli.failure(server, "lake", "sync", "t")
    either_lake.delete(server, lake_format, "t", [2])
    cli.produce(server, "t", [refused | {"__change": "-D"}])
    partition = ["day=d1"] if lake_format == "paimon" else []
    assert_table_has(server, lake_format, {1: 5, 3: 9, 4: 0}, *partition)


def repair_untiered_changes(server, lake_format):
    plain = {"table.log.arrow.compression.type": "none"}
    either_lake.create(server, lake_format, "t", PAIRS + ", note STRING", "", **plain)
    cli.tier(server, "t", pairs(range(4)))
    cli.produce(server, "t", [{"id": 5, "v": 9, "note": "the victim"}])
    cli.produce(server, "t", pairs([2, 4], v=9))
    server.kill()
    [journal] = server.data_dir.glob("journal/*.journal")
    flip(journal, b"the victim")
    assert "gave up offsets" in server.offline("repair").stdout


@FORMATS
def test_a_commit_before_the_round_that_follows_a_repair(server, lake_format):
    repair_untiered_changes(server, lake_format)
    either_lake.delete(server, lake_format, "t", [0])
    update(server, lake_format, [1, 2], v=5)
    assert_table_has(server.start(), lake_format, {1: 5, 2: 9, 3: 0, 4: 9})


def tier_twice_and_expire(server, lake_format):
    either_lake.create(
        server, lake_format, "t", PAIRS, "", **{"table.datalake.auto-compaction": "false"}
    )
    cli.tier(server, "t", pairs(range(4)))
    cli.tier(server, "t", pairs([2, 4], v=9))
    expire_changelog(server)
    server.stop()


@FORMATS
def test_a_commit_on_top_of_a_rollback_past_the_changelog(brief, lake_format):
    tier_twice_and_expire(brief, lake_format)
    either_lake.roll_back(brief, lake_format, "t")
    either_lake.delete(brief, lake_format, "t", [0])
    assert_table_has(brief.start(), lake_format, {1: 0, 2: 9, 3: 0, 4: 9})


@FORMATS
def test_a_delete_of_the_last_rows_is_no_rollback_once_tarns_snapshots_expire(brief, lake_format):
    tier_twice_and_expire(brief, lake_format)
    for deleted in (0, 2, 4):
        either_lake.delete(brief, lake_format, "t", [deleted])
    expire_snapshots(brief, lake_format)
    assert_table_has(brief.start(), lake_format, {1: 0, 3: 0})


@pytest.mark.parametrize(("lake_format", "cause"), [("iceberg", "rollback"), ("paimon", "repair")])
def test_tiering_stops_where_the_changes_cannot_be_told_apart(request, lake_format, cause):
    server = request.getfixturevalue("server" if cause == "repair" else "brief")
    if cause == "repair":
        repair_untiered_changes(server, lake_format)
    else:
        tier_twice_and_expire(server, lake_format)
        either_lake.roll_back(server, lake_format, "t")
    either_lake.delete(server, lake_format, "t", [0])
    expire_snapshots(server, lake_format)
    said = cli.failure(server.start(), "lake", "sync", "t")
    assert "cannot be told from the table's own" in said
    kept = json.loads(server.run(*said.split("`")[1].split()[1:], "--format", "json"))["kept_table"]
    assert values_of(queries.select(server, f"FROM {kept}")) == {0: 0, 1: 0, 2: 9, 3: 0, 4: 9}
    assert_table_has(server, lake_format, {1: 0, 2: 0, 3: 0})


@FORMATS
def test_a_row_that_was_added_to_a_bucket_before_its_first_round(server, lake_format):
    buckets = "DISTRIBUTED INTO 2 BUCKETS"
    either_lake.create(server, lake_format, "model", PAIRS, buckets)
    cli.tier(server, "model", pairs(range(8), v=5))
    in_bucket = "SELECT id FROM model$lake WHERE __bucket = %d ORDER BY id"
    (first, *_), (added, later, *_) = (queries.values(server, in_bucket % i) for i in (0, 1))
    options = {"table.datalake.format": lake_format, "table.datalake.freshness": "1d"}
    cli.create(server, "t", PAIRS, None, buckets, lake=False, **options)
    server.sql(SWITCH % "true")
    cli.tier(server, "t", pairs([first]))
    if lake_format == "iceberg":
        row = lake.load(server, "model").scan(f"id = {added}").to_arrow()
        lake.writable(server, "t").append(row)
    else:
        found = pa.ipc.open_stream(paimon.call("read_arrow", server, "model")).read_all()
        rows = [row for row in found.to_pylist() if row["id"] == added]
        paimon.call("write", server, "t", rows=rows, schema=found.schema.serialize().to_pybytes())
    cli.tier(server, "t")
    cli.produce(server, "t", pairs([later]))
    assert_table_has(server, lake_format, {first: 0, added: 5, later: 0})


def test_a_round_is_run_again_after_another_engine_adds_one_of_its_keys(server, tmp_path):
    for table, rows in (("t", pairs([0])), ("model", pairs([1, 2], v=5))):
        cli.create(server, table, PAIRS)
        cli.tier(server, table, rows)
    server.stop()
    hold = tmp_path / "hold"
    server.start(cli.faults(FAULT_HOLD_LINK_WHILE=str(hold))).run("lake", "sync")
    cli.produce(server, "t", pairs([2]))
    hold.touch()
    with wire.Wire(server) as client:
        client.send(20000, wire.encode((1, wire.table_path("t"))))
        cli.eventually(hold.read_text)
        lake.writable(server, "t").append(lake.load(server, "model").scan().to_arrow())
        hold.unlink()
        client.receive()
    assert lake.rows(server, "t") == [*pairs([0]), *pairs([1], v=5), *pairs([2])]
