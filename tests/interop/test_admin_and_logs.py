"""Fluss's Java client manages tables, and reads logs in each way that it has."""

import time

import pytest
from drivers import EARLIEST, Client
from java_programs import NEWER, OLDER, ClientError
from local_server import LocalServer
from support import cli, lake

COLUMNS = {"id": "INT", "v": "STRING"}
LAKE = {"table.datalake.enabled": "true", "table.datalake.freshness": "1d"}


def numbered(ids):
    return [[n, f"v{n}"] for n in ids]


def test_a_database_is_created_listed_and_dropped(java, name):
    java.create_database(database=name, comment="größe", options={"owner": "me"})
    with pytest.raises(ClientError, match="DatabaseAlreadyExistException"):
        java.create_database(database=name)
    java.create_table("t", database=name, columns=COLUMNS)
    expected = {"comment": "größe", "options": {"owner": "me"}, "tables": ["t"]}
    assert java.database_info(database=name) == expected
    assert java.databases()[name] == 1
    with pytest.raises(ClientError, match="DatabaseNotEmptyException"):
        java.drop_database(database=name)
    java.drop_database(database=name, cascade=True)
    with pytest.raises(ClientError, match="DatabaseNotExistException"):
        java.database_info(database=name)


@pytest.mark.parametrize("version", [NEWER])
def test_a_database_s_options_are_set_and_reset(java, name):
    java.create_database(database=name, options={"a": "1", "b": "2"})
    java.alter_database(database=name, options={"a": None, "c": "3"})
    assert java.database_info(database=name)["options"] == {"b": "2", "c": "3"}


def test_errors_of_tables_arrive_as_their_exceptions(java, name):
    with pytest.raises(ClientError, match="InvalidConfigException"):
        java.create_table(name, columns=COLUMNS, options={"table.log.tll": "1d"})
    java.create_table(name, columns=COLUMNS)
    with pytest.raises(ClientError, match="TableAlreadyExistException"):
        java.create_table(name, columns=COLUMNS)
    with pytest.raises(ClientError, match="InvalidAlterTableException"):
        java.alter_table(name, options={"table.log.format": "indexed"})
    with pytest.raises(ClientError, match="TableNotPartitionedException"):
        java.partitions(name)
    java.drop_table(name)
    with pytest.raises(ClientError, match="TableNotExistException"):
        java.table_info(name)


def test_a_table_s_options_are_set_and_reset(java, name):
    java.create_table(name, columns=COLUMNS, options={"owner": "me"})
    java.alter_table(name, options={"table.log.ttl": "3d", "owner": None, "team": "us"})
    options = java.table_info(name)["options"]
    assert (options["table.log.ttl"], options["team"]) == ("3d", "us")
    assert "owner" not in options


@pytest.mark.parametrize("log_format", ["arrow", "indexed", "compacted"])
def test_an_old_writer_goes_on_after_a_column_is_added(java, ours, name, version, log_format):
    java.create_table(name, columns=COLUMNS, options={"table.log.format": log_format})
    java.write(name, rows=[[1, "before"]])
    java.alter_table(name, add={"extra": "BIGINT"})
    java.write_again(rows=[[2, "old writer"]])
    rows = [[1, "before", None], [2, "old writer", None], [3, "java", 30], [4, "ours", 40]]
    java.write(name, rows=rows[2:3])
    ours.write(name, rows=rows[3:])
    assert ours.rows(name, 4) == rows
    if (version, log_format) == (OLDER, "compacted"):  # It has no way to ask for an old schema.
        with pytest.raises(ClientError, match=r"NullPointerException.*SchemaGetter"):
            java.rows(name, 4)
    else:
        assert java.rows(name, 4) == rows


@pytest.mark.parametrize("key", [{}, {"key": ["id"]}], ids=["log", "changelog"])
def test_a_projection_covers_batches_from_before_a_column_was_added(java, ours, name, key):
    java.create_table(name, columns=COLUMNS, **key)
    java.write(name, rows=[[1, "a"]])
    java.alter_table(name, add={"extra": "BIGINT"})
    java.write(name, rows=[[2, "b", 20]])
    for reader in (ours, java):
        assert reader.rows(name, 2, columns=["v"]) == [["a"], ["b"]]
        assert reader.rows(name, 2, columns=["extra", "id"]) == [[None, 1], [20, 2]]
        assert reader.rows(name, 2, columns=["extra"]) == [[None], [20]]


def test_partitions_are_created_listed_and_dropped(java, name):
    columns = {"region": "STRING", "day": "STRING", "n": "INT"}
    java.create_table(name, columns=columns, partition_key=["region", "day"])
    for region, day in (("n", "1"), ("n", "2"), ("s", "1")):
        java.create_partition(name, spec={"region": region, "day": day})
    with pytest.raises(ClientError, match="PartitionAlreadyExistsException"):
        java.create_partition(name, spec={"region": "n", "day": "1"})
    assert list(java.partitions(name, spec={"region": "n"})) == ["n$1", "n$2"]
    java.write(name, rows=[["n", "1", 1], ["n", "2", 2], ["n", "2", 3]])
    assert java.offset(name, partition="n$2", at="latest") == 2
    assert java.row_count(name) == 3

    java.drop_partition(name, spec={"region": "n", "day": "2"})
    with pytest.raises(ClientError, match="PartitionNotExistException"):
        java.drop_partition(name, spec={"region": "n", "day": "2"})
    assert list(java.partitions(name)) == ["n$1", "s$1"]
    assert java.rows(name, 1) == [["n", "1", 1]]


def test_offsets_are_found_by_time(java, name):
    java.create_table(name, columns=COLUMNS)
    for first in (0, 3, 6):
        java.write(name, rows=numbered(range(first, first + 3)))
        time.sleep(0.02)
    times = [record["time"] for record in java.log(name, 9)]
    asked = ["earliest", 0, times[3], times[5] + 1, times[8] + 1, "latest"]
    assert [java.offset(name, at=at) for at in asked] == [0, 0, 3, 6, 9, 9]


def test_a_scan_starts_within_a_batch(java, name):
    java.create_table(name, columns=COLUMNS)
    java.write(name, rows=numbered(range(10)))
    assert java.rows(name, 3, starts=[[java.buckets(name)[0], 7]]) == numbered(range(7, 10))


@pytest.mark.parametrize("log_format", ["arrow", "indexed", "compacted"])
def test_a_limit_scan_gives_the_last_rows_of_a_log(java, name, log_format):
    java.create_table(name, columns=COLUMNS, options={"table.log.format": log_format})
    [bucket] = java.buckets(name)
    assert java.read_bucket(name, bucket=bucket, limit=5) == []
    for first in (0, 4, 8):
        java.write(name, rows=numbered(range(first, first + 4)))
    assert java.read_bucket(name, bucket=bucket, limit=6) == numbered(range(6, 12))
    assert java.read_bucket(name, bucket=bucket, limit=99) == numbered(range(12))
    assert java.read_bucket(name, bucket=bucket, limit=1, columns=["v"]) == [["v11"]]
    assert java.row_count(name) == 12


@pytest.mark.parametrize("version", [NEWER])
def test_batches_with_statistics_reach_every_reader(java, ours, shared, name):
    java.create_table(name, columns=COLUMNS, options=LAKE | {"table.statistics.columns": "*"})
    rows = numbered(range(20))
    java.write(name, rows=rows[:10])
    java.write(name, rows=rows[10:])
    for reader in (java, ours):
        assert reader.rows(name, 20) == rows
        assert reader.rows(name, 20, columns=["v"]) == [[v] for _, v in rows]
    [bucket] = java.buckets(name)
    assert java.read_bucket(name, bucket=bucket, limit=3) == rows[-3:]
    # A filter allows the server to leave batches out, but does not oblige it to.
    filtered = java.read_filtered_log(name, starts=[[bucket, EARLIEST]], count=5, above=14)
    assert [each["row"] for each in filtered if each["row"][0] > 14] == rows[15:]
    cli.tier(shared, name)
    assert lake.values(shared, name, "id") == list(range(20))


def test_the_lake_snapshot_says_where_each_bucket_goes_on(java, shared, name):
    java.create_table(name, columns=COLUMNS, bucket_key=["id"], buckets=3, options=LAKE)
    with pytest.raises(ClientError, match="LakeTableSnapshotNotExistException"):
        java.lake_snapshot(name)
    java.write(name, rows=numbered(range(30)))
    cli.tier(shared, name)
    java.write(name, rows=numbered(range(30, 40)))
    snapshot = java.lake_snapshot(name)
    assert snapshot["id"] == lake.load(shared, name).current_snapshot().snapshot_id
    assert sorted(java.rows(name, 10, starts=snapshot["offsets"])) == numbered(range(30, 40))


def test_only_the_right_password_lets_a_client_in(driver, tmp_path):
    def login(password):
        return {
            "client.security.protocol": "SASL",
            "client.security.sasl.mechanism": "PLAIN",
            "client.security.sasl.username": "admin",
            "client.security.sasl.password": password,
        }

    settings = {
        "bind.listeners": "CLIENT://127.0.0.1:0",
        "security.protocol.map": "CLIENT:SASL",
        "security.sasl.plain.credentials": "admin:secret",
    }
    with LocalServer(tmp_path, settings) as server:
        with Client(driver, server, login("secret")) as java:
            java.create_table("t", columns=COLUMNS)
            java.write("t", rows=numbered(range(3)))
            assert java.rows("t", 3) == numbered(range(3))
        for refused in (login("wrong"), {}):
            with pytest.raises(ClientError, match="AuthenticationException"):
                Client(driver, server, refused).open()


def test_the_lake_is_switched_on_through_the_cluster_s_settings(driver, tmp_path):
    settings = {"datalake.format": "iceberg", "datalake.enabled": "false"}
    with LocalServer(tmp_path, settings) as server, Client(driver, server) as java:
        with pytest.raises(ClientError, match="InvalidTableException"):
            java.create_table("t", columns=COLUMNS, options=LAKE)
        found = java.configure(set={"datalake.enabled": "true", "datalake.iceberg.token": "hush"})
        assert found["datalake.format"] == ["iceberg", "INITIAL_SERVER_CONFIG"]
        assert found["datalake.enabled"] == ["true", "DYNAMIC_SERVER_CONFIG"]
        assert "hush" not in str(found)
        java.create_table("t", columns=COLUMNS, options=LAKE)
        with pytest.raises(ClientError, match=r"ConfigException.*datalake.enabled"):
            java.configure(set={"datalake.enabled": "perhaps"})
        found = java.configure(unset=["datalake.iceberg.token"])
        assert "datalake.iceberg.token" not in found
