"""A round sends a store few requests, and most of them at once. An idle table sends none."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from local_server import LocalServer
from pyiceberg.table import StaticTable
from support import cli, stores
from support.either_lake import FORMATS
from support.queries import values
from support.relay import Relay, kinds, lake_settings

BUCKETS = 64
BY_ID = f"DISTRIBUTED BY (id) INTO {BUCKETS} BUCKETS"
KEYED = "id INT PRIMARY KEY NOT ENFORCED, v INT"
NO_MAINTENANCE = {
    "table.datalake.auto-compaction": "false",
    "table.datalake.auto-expire-snapshot": "false",
}
EACH_SECOND = {"table.datalake.freshness": "1s"}
# With the files that an update of each bucket makes, and the manifests and lists that name them.
KINDS = pytest.mark.parametrize(
    ("lake_format", "columns", "options", "files"),
    [
        ("iceberg", "id INT, v INT", {}, BUCKETS + 2),
        ("iceberg", KEYED, {}, 2 * BUCKETS + 3),
        ("iceberg", KEYED, {"iceberg.format-version": "3"}, 2 * BUCKETS + 3),
        ("paimon", "id INT, v INT", {}, BUCKETS + 3),
        ("paimon", KEYED, {"paimon.changelog-producer": "none"}, BUCKETS + 3),
    ],
    ids=["iceberg-log", "iceberg-keys", "iceberg-vectors", "paimon-log", "paimon-keys"],
)


@pytest.fixture
def relay(minio):
    with Relay(minio) as running:
        yield running


@pytest.fixture
def server(tmp_path, relay, lake_format, name):
    with LocalServer(tmp_path, lake_settings(relay.url, lake_format, name)) as running:
        yield running


def rows(v):
    return [{"id": i, "v": v} for i in range(1000)]


def is_head(request):
    """The files that say which snapshot is the newest."""
    return any(part in request.path for part in (".json", "hint", "/snapshot/", "/schema/"))


def is_new_file(request):
    return request.method == "PUT" and not is_head(request)


def is_commit(request):
    is_version = request.path.endswith(".metadata.json") or "/snapshot/snapshot-" in request.path
    return request.method == "PUT" and is_version


def is_of(table, request):
    return f"/{table}/" in request.name


def await_rounds(server, relay, count):
    """Lets time pass, by the commits of a table with a freshness of one second."""
    for _ in range(count):
        first = len(relay.requests)
        cli.produce(server, "clock", cli.ids(0, 1))
        cli.eventually(
            lambda first=first: any(
                is_commit(one) and is_of("clock", one) for one in relay.requests[first:]
            )
        )


@KINDS
def test_a_round_sends_its_files_together_and_reads_none_back(
    server, relay, lake_format, columns, options, files
):
    cli.create(server, "t", columns, distribution=BY_ID, **options, **NO_MAINTENANCE)
    cli.tier(server, "t", rows(1))
    cli.produce(server, "t", rows(2))
    with ThreadPoolExecutor() as pool, relay.watch() as seen:
        with relay.hold(is_new_file) as held:
            synced = pool.submit(cli.tier, server, "t")
            # No more than 128 requests of rounds are under way at a time.
            cli.eventually(lambda: len(held) >= min(files, 128))
            assert not any(map(is_commit, relay.requests[relay.requests.index(held[0]) :]))
        synced.result()
    assert sum(map(is_new_file, seen)) == files
    others = [one for one in seen if not is_new_file(one)]
    assert all(is_head(one) for one in others if one.kind != "LIST")
    # The head is read before and after the commit, and then the hint is moved.
    reads = {"LIST": 2, "GET": 3} if lake_format == "iceberg" else {"LIST": 4, "GET": 4}
    assert kinds(others) == reads | {"PUT": 2}
    assert values(server, "SELECT sum(v) FROM t$lake") == [2000 if columns == KEYED else 3000]


@pytest.mark.parametrize("lake_format", ["iceberg"])
def test_a_stock_reader_that_trusts_the_hint_sees_what_a_sync_has_committed(server, minio, name):
    cli.create(server, "t", KEYED)
    for v in range(3):
        cli.tier(server, "t", rows(v))
        lake = StaticTable.from_metadata(f"s3://lake/{name}/fluss/t", stores.s3_reader(minio))
        assert lake.scan().to_arrow()["v"].to_pylist() == [v] * 1000


@pytest.mark.parametrize("lake_format", ["iceberg"])
def test_after_a_restart_a_round_fetches_the_vectors_that_it_replaces_together(server, relay):
    options = NO_MAINTENANCE | {"iceberg.format-version": "3"}
    cli.create(server, "t", KEYED, distribution=BY_ID, **options)
    cli.tier(server, "t", rows(1))
    cli.tier(server, "t", rows(2)[:500])
    server.stop()
    server.start()
    cli.tier(server, "t")
    cli.produce(server, "t", rows(2)[500:])
    with ThreadPoolExecutor() as pool:
        with relay.hold(lambda one: one.method == "GET" and ".puffin" in one.path) as held:
            synced = pool.submit(cli.tier, server, "t")
            cli.eventually(lambda: len(held) == BUCKETS)
        synced.result()
    assert values(server, "SELECT sum(v) FROM t$lake") == [2000]


@FORMATS
def test_a_compaction_fetches_the_files_of_many_buckets_together(server, relay):
    cli.create(server, "t", KEYED, distribution=BY_ID, **NO_MAINTENANCE)
    for v in range(2):
        cli.tier(server, "t", rows(v))
    server.stop()
    server.start()
    with ThreadPoolExecutor() as pool:
        with relay.hold(lambda one: one.method == "GET" and ".parquet" in one.path) as held:
            compacted = pool.submit(server.run, "lake", "compact", "t")
            cli.eventually(lambda: len(held) > 32)
        compacted.result()
    assert values(server, "SELECT sum(v) FROM t$lake") == [1000]


@FORMATS
def test_idle_tables_send_no_request_and_are_tiered_once_they_get_rows(server, relay):
    tables = {"fresh": "id INT, v INT", "log": "id INT, v INT", "keys": KEYED}
    brief = {"table.datalake.snapshot.time-retained": "1s"}
    for table, columns in (tables | {"clock": "id INT"}).items():
        cli.create(server, table, columns, **EACH_SECOND, **brief)
    for table in ("log", "keys"):
        cli.tier(server, table, rows(1))
    await_rounds(server, relay, 1)
    with relay.watch() as seen:
        await_rounds(server, relay, 3)
    assert [one.name for one in seen if not is_of("clock", one)] == []

    for table in tables:
        cli.produce(server, table, [{"id": -1, "v": 0}])
    for table in tables:
        cli.eventually(lambda t=table: values(server, f"SELECT min(id) FROM {t}$lake") == [-1])


@FORMATS
def test_rounds_that_wait_for_the_store_hold_up_no_other_table(server, relay):
    slow = [f"slow_{number}" for number in range(6)]
    for table in [*slow, "clock"]:
        cli.create(server, table, "id INT", **EACH_SECOND)
    with relay.hold(lambda one: is_commit(one) and "/slow_" in one.path) as held:
        for table in slow:
            cli.produce(server, table, cli.ids(0, 1))
        cli.eventually(lambda: len({one.path for one in held}) == len(slow))
        await_rounds(server, relay, 1)
    server.run("lake", "sync")
    assert values(server, f"SELECT count(*) FROM {slow[-1]}$lake") == [1]
