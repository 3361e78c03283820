"""A table with an independent lake outlives any number of partitions."""

from datetime import UTC, datetime, timedelta

import pytest
from local_server import LocalServer
from support import cli, either_lake, lake, paimon, wire
from support.either_lake import FORMATS, KEYED, PLAIN, day_rows
from support.queries import values

LIMIT = 6


@pytest.fixture
def server(tmp_path):
    with LocalServer(tmp_path, {"max.partition.num": str(LIMIT)}) as running:
        yield running


def create(server, lake_format, columns, **options):
    options[f"table.datalake.{lake_format}.partition-spec"] = "v"
    either_lake.create(server, lake_format, "t", columns, **options)


def refusal_of_connectors(server):
    with wire.Wire(server) as client, pytest.raises(wire.Refused) as refused:
        client.call(wire.LAKE_SNAPSHOT, wire.encode((1, wire.table_path("t"))))
    return str(refused.value)


def size_of_progress(server, lake_format):
    """Of what the last commit says of the stream."""
    if lake_format == "paimon":
        said = paimon.snapshots(server, "t")[-1]["properties"]
    else:
        said = lake.head(server, "t")[1]["snapshots"][-1]["summary"]
    return len(said["tarn.offsets"]) + len(said["tarn.stream"])


@FORMATS
def test_expired_hours_go_once_the_table_is_full_and_commits_stay_small(server, lake_format):
    hours, step, now = 16, 2, datetime.now(UTC)
    options = {
        "table.auto-partition.enabled": "true",
        "table.auto-partition.time-unit": "HOUR",
        "table.auto-partition.time-zone": "UTC",
        "table.auto-partition.num-precreate": 0,
        "table.auto-partition.num-retention": -1,
    }
    create(server, lake_format, PLAIN, **options)
    written, listed, sizes = [], [], []
    for age in range(hours, 0, -step):
        names = [(now - timedelta(hours=age - i)).strftime("%Y%m%d%H") for i in range(step)]
        rows = [row for name in names for row in day_rows(name, 0, 1)]
        cli.tier(server, "t", rows)
        written += rows
        sizes.append(size_of_progress(server, lake_format))
        # Less is kept with each step, as if the clock had moved on. One more allows for the clock.
        kept = age - step + 1
        server.sql(f"ALTER TABLE t SET ('table.auto-partition.num-retention' = '{kept}')")
        listed.append(len(values(server, "SHOW PARTITIONS t")))
        if len(written) < LIMIT:
            assert "the log holds all of its rows" in refusal_of_connectors(server)
    assert listed[:2] == [2, 4]
    assert max(listed[2:]) <= 1
    assert sizes[-1] < 1.2 * sizes[4]
    assert either_lake.rows(server, lake_format, "t") == written
    assert values(server, "SELECT count(*) FROM t WHERE id = 0") == [hours]
    assert "only in its lake" in refusal_of_connectors(server)


@FORMATS
@pytest.mark.parametrize("columns", [PLAIN, KEYED], ids=["log", "keys"])
def test_a_full_table_lets_partitions_be_dropped_and_keeps_their_rows(server, lake_format, columns):
    create(server, lake_format, columns)
    rows = [row for day in range(LIMIT + 2) for row in day_rows(f"d{day}", 0, 2)]
    drop = "ALTER TABLE t DROP PARTITION (day = 'd{}')"
    cli.tier(server, "t", rows[: 2 * LIMIT - 2])
    assert "laid out independently" in cli.failure(server, "sql", "-e", drop.format(0))
    cli.tier(server, "t", rows[2 * LIMIT - 2 : 2 * LIMIT])
    server.sql(f"{drop.format(0)}; {drop.format(1)}")
    cli.tier(server, "t", rows[2 * LIMIT :])
    assert either_lake.rows(server, lake_format, "t") == rows
    assert values(server, "SELECT count(*) FROM t") == [len(rows)]
    assert "only in its lake" in refusal_of_connectors(server)
