"""Turning tiering on again keeps what both sides did, also once the changelog has expired."""

import json

import pytest
from support import cli, either_lake, queries
from support.either_lake import FORMATS, KEYED, day_rows, expire_snapshots, in_order, update

SWITCH = "ALTER TABLE t SET ('table.datalake.enabled' = '%s')"


def pause(server, lake_format, **options):
    """Leaves the keys 0 to 7 in a lake whose tiering is off."""
    either_lake.create(server, lake_format, "t", KEYED, **options)
    cli.tier(server, "t", day_rows("d1", 0, 8))
    server.sql(SWITCH % "false")


def expire_changelog(server):
    server.sql("ALTER TABLE t SET ('table.log.ttl' = '1ms')")
    cli.await_expiry(server, "t")


def values_of(rows):
    return {row["id"]: row["v"] for row in rows}


def assert_table_has(server, lake_format, expected):
    assert values_of(queries.select(server, "FROM t")) == expected
    cli.tier(server, "t")
    assert values_of(either_lake.rows(server, lake_format, "t")) == expected
    found = [row for i in range(12) for row in cli.lookup(server, "t", f"id={i}", "day=d1")]
    assert values_of(found) == expected


@FORMATS
@pytest.mark.parametrize("way", [("sql", "-e", SWITCH % "true"), ("lake", "attach", "t")])
def test_the_changes_of_both_sides_are_kept(brief, lake_format, way):
    pause(brief, lake_format)
    either_lake.delete(brief, lake_format, "t", [0, 1])
    update(brief, lake_format, [2, 3, 4], v=5)
    brief.sql("ALTER TABLE t ADD note STRING")
    cli.produce(brief, "t", [{"id": i, "day": "d1", "v": 9} for i in (1, 3, 5, 8, 9, 10, 11)])
    deleted = cli.json_lines([{"id": i, "day": "d1"} for i in (4, 6)])
    brief.run("produce", "t", "--delete", stdin=deleted)
    expire_changelog(brief)
    brief.run(*way)
    expected = {1: 9, 2: 5, 3: 9, 5: 9, 7: 0, 8: 9, 9: 9, 10: 9, 11: 9}
    assert_table_has(brief, lake_format, expected)


@FORMATS
def test_a_rewrite_that_changes_no_row_takes_nothing_from_the_keys(brief, lake_format):
    pause(brief, lake_format)
    update(brief, lake_format, [], v=0)
    cli.produce(brief, "t", day_rows("d1", 4, 12, v=9))
    expire_changelog(brief)
    brief.sql(SWITCH % "true")
    assert_table_has(brief, lake_format, {i: 9 if i >= 4 else 0 for i in range(12)})


@FORMATS
def test_a_dropped_partition_keeps_the_changes_of_both_sides(brief, lake_format):
    pause(brief, lake_format)
    either_lake.delete(brief, lake_format, "t", [0, 1])
    cli.produce(brief, "t", own := day_rows("d1", 4, 12, v=9))
    expire_changelog(brief)
    brief.sql("ALTER TABLE t DROP PARTITION (day = 'd1')")
    assert "Bring it back with ADD PARTITION" in cli.failure(brief, "sql", "-e", SWITCH % "true")
    brief.sql("ALTER TABLE t ADD PARTITION (day = 'd1')")
    brief.sql(SWITCH % "true")
    brief.sql("ALTER TABLE t DROP PARTITION (day = 'd1')")
    cli.tier(brief, "t")
    assert either_lake.rows(brief, lake_format, "t") == day_rows("d1", 2, 4) + own


@FORMATS
@pytest.mark.parametrize("commits", [1, 3])
def test_without_the_last_snapshot_attach_keeps_each_side_in_a_table(brief, lake_format, commits):
    pause(brief, lake_format)
    for i in range(commits):
        either_lake.delete(brief, lake_format, "t", [i])
    expire_snapshots(brief, lake_format)
    cli.produce(brief, "t", own := day_rows("d1", 4, 12, v=9))
    expire_changelog(brief)
    said = cli.failure(brief, "sql", "-e", SWITCH % "true")
    assert "cannot be told from the table's own" in said and "expired" in said
    advised = said.split("`")[1].split()[1:]
    kept = json.loads(brief.run(*advised, "--format", "json"))["kept_table"]
    assert in_order(queries.select(brief, f"FROM {kept}")) == day_rows("d1", 0, 4) + own
    assert_table_has(brief, lake_format, dict.fromkeys(range(commits, 8), 0))
