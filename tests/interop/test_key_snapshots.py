"""Fluss's Java client opens the RocksDB files that the server exports, and leases them."""

import time

import pytest
from drivers import Client
from java_programs import ClientError
from local_server import LocalServer
from support import cli

COLUMNS = {"id": "INT", "v": "STRING"}
HASTY = {
    "log.retention.check-interval": "200ms",
    "kv.snapshot.interval": "0s",
    "kv.snapshot.idle-time": "1s",
}


@pytest.fixture
def hasty(driver, tmp_path):
    """A client of a server that makes a snapshot whenever asked, and soon deletes it."""
    with LocalServer(tmp_path, HASTY) as server, Client(driver, server) as client:
        yield client


def numbered(ids, prefix="v"):
    return [[n, f"{prefix}{n}"] for n in ids]


def read(java, table, snapshots, **arguments):
    return sorted(
        row
        for each in snapshots
        for row in java.read_bucket(table, bucket=each["bucket"], snapshot=each["id"], **arguments)
    )


def pairs(snapshots, field="id"):
    return [[each["bucket"], each[field]] for each in snapshots]


def leased(java, table, lease, **arguments):
    snapshots = java.key_snapshots(table)
    assert java.acquire_lease(lease=lease, snapshots=pairs(snapshots), **arguments) == []
    return snapshots


def wait_until_gone(java, table, snapshots):
    """Reading a snapshot is a use of it, so each try comes after the idle time."""

    def gone():
        time.sleep(1.6)
        try:
            read(java, table, snapshots[:1])
        except ClientError as error:
            assert "KvSnapshotNotExistException" in str(error)
            return True
        return False

    assert any(gone() for _ in range(10)), "the snapshot is still there"


@pytest.mark.parametrize("kv_format", ["compacted", "indexed"])
def test_a_snapshot_holds_the_last_row_of_each_key(java, name, kv_format):
    options = {"table.kv.format": kv_format}
    java.create_table(name, columns=COLUMNS, key=["id"], buckets=3, options=options)
    java.write(name, rows=numbered(range(100), "old"))
    java.write(name, rows=numbered(range(50)))
    java.write(name, rows=numbered(range(90, 100)), delete=True)
    snapshots = java.key_snapshots(name)
    expected = numbered(range(50)) + numbered(range(50, 90), "old")
    assert read(java, name, snapshots) == expected
    assert read(java, name, snapshots, columns=["v"]) == sorted([v] for _, v in expected)
    assert sum(each["offset"] for each in snapshots) == 100 + 2 * 50 + 10


def test_a_snapshot_of_300000_keys_is_whole(java, shared, name):
    java.create_table(name, columns=COLUMNS, key=["id"], buckets=2)
    rows = numbered(range(300_000), "some longer text, number ")
    cli.produce(shared, name, [{"id": n, "v": v} for n, v in rows])
    assert read(java, name, java.key_snapshots(name)) == rows


def test_a_bucket_that_was_never_written_has_no_snapshot(java, name):
    java.create_table(name, columns=COLUMNS, key=["id"], buckets=2)
    assert [(each["id"], each["offset"]) for each in java.key_snapshots(name)] == [(None, None)] * 2


def test_an_emptied_bucket_has_an_empty_snapshot(java, name):
    java.create_table(name, columns=COLUMNS, key=["id"])
    java.write(name, rows=numbered(range(5)))
    java.write(name, rows=numbered(range(5)), delete=True)
    snapshots = java.key_snapshots(name)
    assert [each["offset"] for each in snapshots] == [10]
    assert read(java, name, snapshots) == []


def test_each_partition_has_its_own_snapshots(java, name):
    columns = {"region": "STRING"} | COLUMNS
    java.create_table(
        name, columns=columns, key=["region", "id"], partition_key=["region"], buckets=2
    )
    rows = {each: [[each, *row] for row in numbered(range(20), each)] for each in ("east", "west")}
    java.write(name, rows=rows["east"] + rows["west"])
    for region, expected in rows.items():
        assert read(java, name, java.key_snapshots(name, partition=region)) == expected


def test_a_snapshot_holds_rows_from_before_and_after_an_added_column(java, name):
    java.create_table(name, columns=COLUMNS, key=["id"])
    java.write(name, rows=[[1, "a"]])
    java.alter_table(name, add={"n": "BIGINT"})
    java.write(name, rows=[[2, "b", 7]])
    assert read(java, name, java.key_snapshots(name)) == [[1, "a", None], [2, "b", 7]]


def test_a_snapshot_and_the_changes_after_it_give_a_table_whose_changelog_has_expired(hasty):
    hasty.create_table("t", columns=COLUMNS, key=["id"], options={"table.log.ttl": "1s"})
    hasty.write("t", rows=numbered(range(100)))
    cli.eventually(lambda: hasty.offset("t", at="earliest") == 100)
    snapshots = leased(hasty, "t", "reader")
    hasty.write("t", rows=numbered(range(95, 105), "new"))
    hasty.write("t", rows=numbered([0]), delete=True)
    time.sleep(2)  # Without the lease, these changes would expire too.

    table = dict(read(hasty, "t", snapshots))
    for change, key, value in hasty.changes("t", 16, starts=pairs(snapshots, "offset")):
        if change in ("-U", "-D"):
            assert table.pop(key) == value
        else:
            table[key] = value
    assert table == dict(numbered(range(1, 95)) + numbered(range(95, 105), "new"))

    hasty.drop_lease(lease="reader")
    cli.eventually(lambda: hasty.offset("t", at="earliest") == 116)


def test_a_leased_snapshot_outlasts_a_restart_and_the_idle_time_and_another_does_not(hasty):
    hasty.create_table("t", columns=COLUMNS, key=["id"])
    hasty.write("t", rows=numbered(range(10)))
    kept = leased(hasty, "t", "reader")
    hasty.write("t", rows=numbered(range(20), "new"))
    unleased = hasty.key_snapshots("t")
    assert unleased[0]["id"] > kept[0]["id"]

    hasty.server.kill()
    hasty.server.start()
    hasty.reconnect()
    wait_until_gone(hasty, "t", unleased)
    assert read(hasty, "t", kept) == numbered(range(10))
    assert hasty.acquire_lease(lease="late", snapshots=pairs(unleased)) == pairs(unleased)


def test_a_snapshot_goes_when_it_is_released_or_its_lease_is_dropped_or_runs_out(hasty):
    snapshots = {}
    for table in ("released", "dropped", "lapsed", "renewed"):
        hasty.create_table(table, columns=COLUMNS, key=["id"])
        hasty.write(table, rows=numbered(range(3)))
        millis = 1500 if table in ("lapsed", "renewed") else 3_600_000
        snapshots[table] = leased(hasty, table, table, millis=millis)
    hasty.renew_lease(lease="renewed", millis=3_600_000)
    hasty.release_lease(lease="released", buckets=hasty.buckets("released"))
    hasty.drop_lease(lease="dropped")
    for table in ("released", "dropped", "lapsed"):
        wait_until_gone(hasty, table, snapshots[table])
    assert read(hasty, "renewed", snapshots["renewed"]) == numbered(range(3))


def test_a_young_snapshot_is_given_out_again_until_a_restart(driver, server):
    with Client(driver, server) as java:
        java.create_table("t", columns=COLUMNS, key=["id"])
        java.write("t", rows=numbered(range(10)))
        first = java.key_snapshots("t")
        java.write("t", rows=numbered(range(20), "new"))
        assert java.key_snapshots("t") == first
        server.stop()
        server.start()
        java.reconnect()
        assert read(java, "t", java.key_snapshots("t")) == numbered(range(20), "new")
