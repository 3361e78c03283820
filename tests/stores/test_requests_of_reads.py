"""Scans and replays send a store few requests, and many of them at a time."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from local_server import LocalServer
from support import cli
from support.either_lake import FORMATS
from support.queries import BRIEF_LOG, await_only_in_lake, records, values
from support.relay import Relay, kinds, lake_settings

FILES = 40


@pytest.fixture
def relay(minio):
    with Relay(minio) as running:
        yield running


@pytest.fixture
def server(tmp_path, relay, lake_format, name):
    with LocalServer(tmp_path, lake_settings(relay.url, lake_format, name) | BRIEF_LOG) as running:
        yield running


def is_data(request):
    return request.method == "GET" and request.path.endswith(".parquet")


def of_data(requests):
    return [request for request in requests if ".parquet" in request.path]


def restart(server):
    """Empties its caches. What it does at its start is over when this returns."""
    server.stop()
    server.start()
    cli.tier(server, "t")


def small_files(server, lake_format, **options):
    """A file for each value of `p`, and ten rows in it."""
    options[f"table.datalake.{lake_format}.partition-spec"] = "p"
    cli.create(server, "t", "id INT, p INT", **options)
    cli.tier(server, "t", [{"id": i, "p": i // 10} for i in range(10 * FILES)])


@FORMATS
def test_a_scan_fetches_each_small_file_once_and_many_at_a_time(server, relay, lake_format):
    small_files(server, lake_format)
    restart(server)
    with ThreadPoolExecutor() as pool, relay.watch() as seen:
        with relay.hold(is_data) as held:
            found = pool.submit(values, server, "SELECT sum(id) FROM t")
            cli.eventually(lambda: len(held) > 16)
        assert found.result() == [sum(range(10 * FILES))]
    assert kinds(of_data(seen)) == {"GET": FILES}

    with relay.watch() as seen:
        assert values(server, "SELECT sum(id) FROM t") == found.result()
    # Only the head is asked for, by a listing and a read that go out together.
    assert kinds(seen) == {"LIST": 1, "GET": 1}


@FORMATS
def test_a_count_of_a_log_table_opens_no_data_file(server, relay, lake_format):
    small_files(server, lake_format)
    restart(server)
    cli.produce(server, "t", [{"id": -1, "p": 0}] * 3)
    with relay.watch() as seen:
        assert values(server, "SELECT count(*) FROM t") == [10 * FILES + 3]
        assert values(server, "SELECT count(*) FROM t$lake") == [10 * FILES]
    assert not of_data(seen)
    assert values(server, "SELECT count(*) FROM t WHERE id < 5") == [5 + 3]


@FORMATS
def test_a_replay_fetches_each_small_file_once_and_many_at_a_time(server, relay, lake_format):
    small_files(server, lake_format, table_log_ttl="1ms")
    await_only_in_lake(server, "t", 10 * FILES)
    restart(server)
    with ThreadPoolExecutor() as pool, relay.watch() as seen:
        with relay.hold(is_data) as held:
            found = pool.submit(records, server, "t", 10 * FILES)
            cli.eventually(lambda: len(held) > 16)
        (rows,) = found.result().values()
    assert [row["id"] for _, _, row in rows] == list(range(10 * FILES))
    assert kinds(of_data(seen)) == {"GET": FILES}


@FORMATS
def test_a_large_file_is_read_ahead_and_only_for_the_columns_of_the_query(
    server, relay, lake_format
):
    rows = [{"id": i, "body": os.urandom(2000).hex()} for i in range(5000)]
    cli.create(server, "t", "id INT, body STRING")
    with relay.watch() as written:
        cli.tier(server, "t", rows)
    size = sum(request.sent for request in of_data(written))
    assert size > 10_000_000
    restart(server)

    with relay.watch() as seen:
        assert values(server, "SELECT sum(id) FROM t") == [sum(range(5000))]
    assert set(kinds(of_data(seen))) == {"GET"}
    assert sum(request.received for request in of_data(seen)) < size / 20

    with ThreadPoolExecutor() as pool, relay.watch() as seen:
        # The footer is in the cache now.
        with relay.hold(is_data) as held:
            found = pool.submit(values, server, "SELECT body FROM t ORDER BY id")
            cli.eventually(lambda: len(held) >= 4)
        assert found.result() == [row["body"] for row in rows]
    assert sum(request.received for request in of_data(seen)) < size * 1.02
    assert len(of_data(seen)) <= size // (2 << 20) + 3


@FORMATS
def test_a_scan_of_a_key_table_fetches_no_file_twice(server, relay, lake_format):
    columns = "id INT PRIMARY KEY NOT ENFORCED, v INT"
    cli.create(server, "t", columns, distribution="DISTRIBUTED BY (id) INTO 4 BUCKETS")
    for v in range(3):
        cli.tier(server, "t", [{"id": i, "v": v} for i in range(10 * v, 120)])
    restart(server)
    with relay.watch() as seen:
        assert values(server, "SELECT sum(v) FROM t") == [10 + 2 * 100]
    paths = [request.path for request in of_data(seen)]
    assert len(paths) == len(set(paths))
    assert "HEAD" not in kinds(seen)


@FORMATS
def test_a_scan_that_waits_for_the_store_holds_up_no_other(server, relay, lake_format):
    small_files(server, lake_format)
    cli.create(server, "plain", "id INT", lake=False)
    cli.produce(server, "plain", cli.ids(0, 3))
    restart(server)
    with ThreadPoolExecutor(8) as pool:
        with relay.hold(is_data) as held:
            queries = [f"SELECT sum(id) FROM t WHERE p = {p}" for p in range(8)]
            sums = [pool.submit(values, server, query) for query in queries]
            cli.eventually(lambda: len(held) == 8)
            assert values(server, "SELECT sum(id) FROM plain") == [3]
        assert [each.result() for each in sums] == [[100 * p + 45] for p in range(8)]
