"""The console's advice on a tiering error follows from the error's cause."""

import pyarrow as pa
import pytest
from local_server import LocalServer
from support import cli, http, wire


def remedy(server, table):
    return http.get(http.table_url(server, table, "")).json()["lake"]["last_error"]["remedy"]


@pytest.mark.parametrize("lake_format", ["iceberg", "paimon"])
@pytest.mark.parametrize("columns", ["id INT", "id INT PRIMARY KEY"], ids=["log", "keys"])
def test_a_full_disk_and_a_missing_lake_each_have_their_remedy(tmp_path, lake_format, columns):
    full = tmp_path / "full"
    server = LocalServer(tmp_path).start(cli.faults(FAULT_FULL_WHILE=str(full)))
    try:
        cli.create(server, "t", columns, table_datalake_format=lake_format)
        cli.produce(server, "t", cli.ids(0, 5))
        warehouse = server.data_dir / "warehouse" / lake_format
        away = warehouse.rename(tmp_path / "away")
        cli.failure(server, "lake", "sync", "t")
        assert "Put the lake table back" in remedy(server, "t")
        away.rename(warehouse)
        full.touch()
        cli.failure(server, "lake", "sync", "t")
        assert "Free space" in remedy(server, "t")
    finally:
        server.kill()


def test_dead_letters_have_their_remedy(server):
    cli.create(server, "t", "at TIMESTAMP(3)")
    rows = pa.record_batch({"at": pa.array([2**63 - 1], pa.timestamp("ms"))})
    with wire.Wire(server) as client:
        client.produce(client.table_id("t"), wire.batch(rows))
    cli.failure(server, "lake", "sync", "t")
    assert "Fix the rows in those files" in remedy(server, "t")
