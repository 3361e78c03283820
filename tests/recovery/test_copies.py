"""Two copies of a data directory that have both taken writes lose none of them."""

import json
import os
import shutil
import signal
from contextlib import contextmanager

import pytest
from local_server import LocalServer
from support import cli, either_lake, lake, queries, wire
from support.either_lake import FORMATS, KEYED, PLAIN, day_rows, in_order

KINDS = pytest.mark.parametrize("columns", [PLAIN, KEYED], ids=["log", "keys"])


@pytest.fixture
def place(tmp_path):
    """Never started. The helpers look for a lake in its warehouse."""
    return LocalServer(tmp_path / "elsewhere")


@pytest.fixture
def original(tmp_path, place, lake_format):
    warehouse = (place.data_dir / "warehouse" / lake_format).as_uri()
    settings = {"datalake.format": lake_format, f"datalake.{lake_format}.warehouse": warehouse}
    with LocalServer(tmp_path, settings | queries.BRIEF_LOG) as running:
        yield running


def copy_of(server, folder):
    """As a disk snapshot of a running server, which is paused meanwhile. It is not started."""
    copy = LocalServer(folder, server.settings)
    server.process.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, server.process.pid, os.WSTOPPED)
        shutil.copytree(server.data_dir, copy.data_dir)
    finally:
        server.process.send_signal(signal.SIGCONT)
    return copy


@contextmanager
def lake_down(place):
    away = place.data_dir.rename(place.data_dir.with_name("away"))
    yield
    shutil.rmtree(place.data_dir, ignore_errors=True)
    away.rename(place.data_dir)


def attach(server):
    return json.loads(server.run("lake", "attach", "t", "--format", "json"))["kept_table"]


def selected(server, table):
    return in_order(queries.select(server, f"SELECT id, day, v FROM {table}"))


@FORMATS
@KINDS
def test_a_copy_keeps_the_rows_that_it_took_before_the_originals_commit(
    original, place, tmp_path, lake_format, columns
):
    either_lake.create(original, lake_format, "t", columns)
    cli.tier(original, "t", rows := day_rows("d1", 0, 10))
    cli.produce(original, "t", shared := day_rows("d1", 10, 20))
    copy = copy_of(original, tmp_path / "copy")
    with lake_down(place), copy:
        cli.produce(copy, "t", own := day_rows("d1", 100, 110))
    cli.tier(original, "t", later := day_rows("d1", 20, 60))
    original.stop()
    with copy:
        cli.eventually(lambda: "cannot catch up in place" in cli.failure(copy, "lake", "sync", "t"))
        kept = attach(copy)
        assert selected(copy, f"{kept}$untiered") == own
        assert selected(copy, "t") == rows + shared + later


@FORMATS
@KINDS
def test_the_original_keeps_the_rows_that_it_took_before_a_copys_commit(
    original, tmp_path, lake_format, columns
):
    either_lake.create(original, lake_format, "t", columns)
    cli.tier(original, "t", rows := day_rows("d1", 0, 10))
    copy = copy_of(original, tmp_path / "copy")
    cli.produce(original, "t", own := day_rows("d1", 100, 110))
    original.kill()
    with copy:
        cli.tier(copy, "t", later := day_rows("d1", 10, 50))
    kept = attach(original.start())
    assert selected(original, f"{kept}$untiered") == own
    assert selected(original, "t") == rows + later


@pytest.mark.parametrize("lake_format", ["iceberg"])
def test_a_copy_that_loses_the_race_to_commit_keeps_its_rows(original, place, tmp_path):
    cli.create(original, "t", "id INT")
    cli.tier(original, "t", cli.ids(0, 3))
    copy, hold = copy_of(original, tmp_path / "copy"), tmp_path / "hold"
    try:
        cli.tier(copy.start(cli.faults(FAULT_HOLD_LINK_WHILE=str(hold))), "t")
        cli.produce(copy, "t", own := cli.ids(100, 105))
        hold.touch()
        with wire.Wire(copy) as client:
            client.send(20000, wire.encode((1, wire.table_path("t"))))
            cli.eventually(hold.read_text)
            cli.tier(original, "t", cli.ids(3, 6))
            hold.unlink()
        assert "a copy of it writes there too" in cli.failure(copy, "lake", "sync", "t")
        assert queries.select(copy, f"FROM {attach(copy)}$untiered") == own
        assert lake.values(place, "t", "id") == list(range(6))
    finally:
        copy.kill()


@pytest.mark.parametrize("lake_format", ["iceberg"])
def test_a_copy_keeps_keys_whose_changes_have_expired(original, tmp_path, lake_format):
    either_lake.create(original, lake_format, "t", KEYED)
    cli.tier(original, "t", rows := day_rows("d1", 0, 10))
    with copy_of(original, tmp_path / "copy") as copy:
        copy.sql("ALTER TABLE t SET ('table.datalake.enabled' = 'false', 'table.log.ttl' = '1ms')")
        cli.produce(copy, "t", own := day_rows("d1", 100, 110))
        cli.await_expiry(copy, "t")
        cli.tier(original, "t", later := day_rows("d1", 10, 50))
        assert selected(copy, attach(copy)) == rows + own
        assert selected(copy, "t") == rows + later


@pytest.mark.parametrize("lake_format", ["iceberg"])
@pytest.mark.parametrize("restarts", [2, 17], ids=["listed", "forgotten"])
def test_a_copy_without_rows_of_its_own_catches_up_in_place(original, tmp_path, restarts):
    cli.create(original, "t", "id INT")
    cli.tier(original, "t", cli.ids(0, 3))
    cli.produce(original, "t", cli.ids(3, 5))
    copy = copy_of(original, tmp_path / "copy")
    for i in range(5, 5 + restarts):
        original.kill()
        cli.tier(original.start(), "t", cli.ids(i, i + 1))
    with copy:
        assert queries.select(copy, "FROM t ORDER BY id") == cli.ids(0, 5 + restarts)


@pytest.mark.parametrize("lake_format", ["iceberg"])
@KINDS
def test_a_restart_makes_no_commit(original, place, lake_format, columns):
    either_lake.create(original, lake_format, "t", columns)
    cli.tier(original, "t", day_rows("d1", 0, 3))
    cli.tier(original, "t")
    before = lake.head(place, "t")
    original.stop()
    cli.tier(original.start(), "t")
    assert lake.head(place, "t") == before
