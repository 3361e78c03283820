"""The cluster's lake settings: at the start, and while it runs."""

import json
import os
import subprocess

import pytest
from local_server import ROOT, TARN, LocalServer
from pyiceberg.table import StaticTable
from support.cli import create, doctor, failure, produce, status, tier

ENABLE = "ALTER TABLE {} SET ('table.datalake.enabled' = 'true')"


def lake_ids(server, table):
    lake = StaticTable.from_metadata(status(server, table)["location"])
    return sorted(lake.scan().to_arrow()["id"].to_pylist())


def test_a_table_is_bound_first_and_tiered_later(tmp_path):
    settings = {
        "datalake.enabled": "false",
        "datalake.format": "iceberg",
        "datalake.iceberg.warehouse": str(tmp_path / "first"),
    }
    with LocalServer(tmp_path, settings) as server:
        server.sql("CREATE TABLE t (id INT) DISTRIBUTED BY (id) INTO 3 BUCKETS")
        assert "'table.datalake.format' = 'iceberg'" in server.sql("SHOW CREATE TABLE t")
        produce(server, "t", [{"id": i} for i in range(9)])
        assert "tarn config set datalake.enabled true" in failure(
            server, "sql", "-e", ENABLE.format("t")
        )
        with pytest.raises(RuntimeError, match=r"'datalake\.enabled' = 'false'"):
            create(server, "u", "id INT")
        server.run("config", "set", "datalake.enabled", "true")
        server.kill()
        server.start()
        assert json.loads(server.run("config", "get", "datalake.enabled", "--format", "json")) == {
            "key": "datalake.enabled",
            "value": "true",
            "source": "dynamic",
        }
        server.sql(ENABLE.format("t"))
        tier(server, "t")
        assert lake_ids(server, "t") == list(range(9))
        assert status(server, "t")["layout"] == "mirrored"

        server.run("config", "set", "datalake.iceberg.warehouse", str(tmp_path / "second"))
        create(server, "u", "id INT")
        server.run("config", "unset", "datalake.enabled")
        tier(server, "t", [{"id": 9}])
        assert lake_ids(server, "t") == list(range(10))
        assert status(server, "t")["location"] == f"file://{tmp_path}/first/fluss/t"
        assert status(server, "u")["location"] == f"file://{tmp_path}/second/fluss/u"


def test_a_table_without_the_clusters_format_is_refused_a_lake(server):
    server.sql("CREATE TABLE old (id INT)")
    server.sql("CREATE TABLE other (id INT) WITH ('table.datalake.format' = 'paimon')")
    assert "needs 'datalake.format'" in failure(server, "config", "set", "datalake.enabled", "true")
    server.run("config", "set", "datalake.format", "iceberg")
    assert "has no 'table.datalake.format'" in failure(server, "sql", "-e", ENABLE.format("old"))
    assert "is paimon, but the cluster's" in failure(server, "sql", "-e", ENABLE.format("other"))
    server.sql("CREATE TABLE new (id INT);" + ENABLE.format("new"))
    tier(server, "new", [{"id": 1}])
    assert lake_ids(server, "new") == [1]


def test_the_format_cannot_change_once_a_table_is_bound(tmp_path):
    with LocalServer(tmp_path, {"datalake.format": "paimon"}) as server:
        server.run("config", "set", "datalake.format", "iceberg")
        server.run("config", "unset", "datalake.format")
        server.sql("CREATE TABLE t (id INT)")
        assert "fluss.t is bound" in failure(server, "config", "set", "datalake.format", "iceberg")
        assert "only 'datalake.*'" in failure(server, "config", "set", "data.dir", "elsewhere")
    with pytest.raises(RuntimeError, match=r"fluss\.t is bound"):
        LocalServer(tmp_path, {"datalake.format": "iceberg"}).start()


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("datalake.enabled", "false", "needs 'datalake.format'"),
        ("datalake.format", "lance", "lance"),
        ("datalake.iceberg.type", "hive", "hive"),
        ("datalake.iceberg.catalog-impl", "org.apache.iceberg.aws.glue.GlueCatalog", "GlueCatalog"),
        ("datalake.iceberg.io-impl", "org.apache.iceberg.gcp.gcs.GCSFileIO", "GCSFileIO"),
        ("datalake.iceberg.warehouse", "hdfs://host/lake", "'hdfs' is not supported"),
        ("remote.data.dir", "oss://bucket/remote", "'oss' is not supported"),
        ("datalake.iceberg.type", "rest", "needs 'datalake.iceberg.uri'"),
        ("datalake.iceberg.warehuose", "x", "did you mean 'datalake.iceberg.warehouse'"),
        ("datalake.iceberg.hadoop.fs.s3a.regoin", "x", "'datalake.iceberg.hadoop.fs.s3a.region'"),
        ("s3.access.key", "x", "need each other"),
    ],
)
def test_a_wrong_setting_is_refused_by_name(key, value, message):
    code, text = doctor({key: value})
    assert (code, message in text) == (1, True), text


def test_a_file_takes_variables_and_passes_over_what_only_a_jvm_needs(tmp_path):
    config = tmp_path / "server.yaml"
    config.write_text(
        "zookeeper.address: unused:2181\nenv.java.opts.all: -Xmx1g\n"
        "datalake:\n  format: iceberg\n  iceberg:\n    warehouse: ${LAKE_ROOT}/wh\n"
    )
    done = subprocess.run([TARN, "doctor", "--config", config], capture_output=True, text=True)
    assert "variable 'LAKE_ROOT', which is not set" in done.stderr

    class Configured(LocalServer):
        def serve_command(self):
            return [*super().serve_command(), "--config", os.fspath(config)]

    server = Configured(tmp_path).start({"LAKE_ROOT": str(tmp_path)})
    try:
        create(server, "t", "id INT")
        assert status(server, "t")["location"] == f"file://{tmp_path}/wh/fluss/t"
        assert server.log().count("no use here: env.java.opts.all, zookeeper.address") == 1
    finally:
        server.stop()


def test_the_manual_lists_the_settings_that_the_server_has():
    listed = subprocess.check_output([TARN, "serve", "--list-settings"], text=True)
    assert f"\n\n{listed}\n" in (ROOT / "docs" / "configuration.md").read_text()
