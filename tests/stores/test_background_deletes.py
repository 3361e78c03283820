"""Expiry and PURGE delete in bulk, hold up nothing else, and go on after a kill."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from local_server import LocalServer
from support import cli, stores
from support.advice import follow
from support.either_lake import FORMATS
from support.queries import values
from support.relay import Relay, kinds, lake_settings

FILES = 100
NEWEST_ONLY = {
    "table.datalake.snapshot.time-retained": "0s",
    "table.datalake.snapshot.num-retained": "1",
}
REFUSAL = (403, {}, b"<Error><Code>AccessDenied</Code></Error>")


@pytest.fixture
def relay(minio):
    with Relay(minio) as running:
        yield running


@pytest.fixture
def server(tmp_path, relay, lake_format, name):
    with LocalServer(tmp_path, lake_settings(relay.url, lake_format, name)) as running:
        yield running


@pytest.fixture
def stored(minio, name):
    """Gives the paths of the objects of the table `t`."""
    return lambda: {path for path in stores.objects(minio, f"lake/{name}") if "/t/" in path}


def data_among(paths):
    return {path for path in paths if path.endswith(".parquet")}


def deletes_many(request):
    """More than the snapshots of these tests, so these are data files."""
    return request.kind == "DELETE" and request.sent > 50 * FILES


def fill(server, lake_format, **options):
    """Two files in each of its partitions."""
    options |= {f"table.datalake.{lake_format}.partition-spec": "p"}
    cli.create(
        server, "t", "id INT, p INT", **options, **{"table.datalake.auto-compaction": "false"}
    )
    for start in (0, FILES):
        cli.tier(server, "t", [{"id": start + i, "p": i} for i in range(FILES // 2)])


@FORMATS
def test_expiry_deletes_in_bulk_and_rounds_go_on_meanwhile(server, relay, stored, lake_format):
    fill(server, lake_format, **NEWEST_ONLY)
    replaced = data_among(stored())
    assert len(replaced) == FILES
    with ThreadPoolExecutor() as pool, relay.watch() as seen:
        with relay.hold(deletes_many) as held:
            compacted = pool.submit(server.run, "lake", "compact", "t")
            cli.eventually(lambda: held)
            cli.tier(server, "t", [{"id": -1, "p": 0}])
            assert not compacted.done()
        compacted.result()
    assert not replaced & stored()
    assert kinds(seen)["DELETE"] < 15
    assert values(server, "SELECT count(*) FROM t$lake WHERE id < 1000") == [FILES + 1]


@FORMATS
def test_rounds_go_on_while_an_expiry_reads_old_snapshots(server, relay, stored, lake_format):
    fill(server, lake_format)
    server.run("lake", "compact", "t")
    server.stop()
    server.start()
    cli.tier(server, "t", [{"id": -1, "p": 0}])
    before = stored()
    brief = ", ".join(f"'{key}' = '{value}'" for key, value in NEWEST_ONLY.items())
    server.sql(f"ALTER TABLE t SET ({brief})")

    def reads_old_list(request):
        is_list = "/snap-" in request.path or "/manifest-list" in request.path
        return request.method == "GET" and is_list and request.path[1:] in before

    with relay.hold(reads_old_list) as held:
        cli.eventually(lambda: cli.tier(server, "t") or held)
        cli.tier(server, "t", [{"id": -2, "p": 0}])
    cli.eventually(lambda: len(data_among(stored())) == FILES // 2 + 2)
    assert values(server, "SELECT count(*) FROM t$lake WHERE id < 1000") == [FILES + 2]


@FORMATS
def test_an_expiry_that_is_killed_goes_on_after_the_restart(server, relay, stored, lake_format):
    fill(server, lake_format, **NEWEST_ONLY)
    replaced = data_among(stored())
    relay.fault = lambda request: REFUSAL if request in held else None
    with ThreadPoolExecutor() as pool, relay.hold(deletes_many) as held:
        pool.submit(server.attempt, "lake", "compact", "t", "--timeout", "1s")
        cli.eventually(lambda: held)
        server.kill()
    assert replaced < stored()
    server.start()
    cli.eventually(lambda: not replaced & stored())
    assert values(server, "SELECT count(*) FROM t$lake WHERE id < 1000") == [FILES]


@FORMATS
def test_a_purge_deletes_in_bulk_and_other_ddl_goes_on(server, relay, stored, lake_format):
    fill(server, lake_format)
    with ThreadPoolExecutor() as pool, relay.watch() as seen:
        with relay.hold(deletes_many) as held:
            purged = pool.submit(server.sql, "DROP TABLE t PURGE")
            cli.eventually(lambda: held)
            cli.create(server, "days", "day STRING", distribution="PARTITIONED BY (day)")
            cli.tier(server, "days", [{"day": "new"}])
            refusal = cli.failure(server, "lake", "attach", "t")
            assert "is being deleted" in refusal
            assert not purged.done()
            again = pool.submit(follow, server, refusal, "tarn lake drop")
            cli.eventually(lambda: len(held) == 2)
        purged.result()
        again.result()
    assert stored() == set()
    assert len([one for one in seen if "/days/" not in one.name]) < 80


@FORMATS
def test_a_slow_purge_deletes_nothing_of_a_new_table_of_its_name(
    server, relay, stored, lake_format
):
    fill(server, lake_format)
    old = data_among(stored())
    with ThreadPoolExecutor() as pool:
        with relay.hold(lambda request: deletes_many(request) and not held) as held:
            purged = pool.submit(server.sql, "DROP TABLE t PURGE")
            cli.eventually(lambda: held)
            cli.create(server, "t", "id INT")
            cli.tier(server, "t", cli.ids(0, 3))
            new = stored()
            assert not old & new
        purged.result()
    assert stored() == new
    assert values(server, "FROM t$lake SELECT id ORDER BY id") == [0, 1, 2]


@FORMATS
def test_a_purge_that_is_killed_goes_on_after_the_restart(server, relay, stored, lake_format):
    fill(server, lake_format)
    relay.fault = lambda request: REFUSAL if request in held else None
    with ThreadPoolExecutor() as pool, relay.hold(deletes_many) as held:
        pool.submit(server.attempt, "sql", "-e", "DROP TABLE t PURGE", "--timeout", "1s")
        cli.eventually(lambda: held)
        server.kill()
    assert len(data_among(stored())) == FILES
    server.start()
    cli.eventually(lambda: not stored())
