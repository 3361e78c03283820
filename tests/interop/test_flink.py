"""Stock Flink, with Fluss's connector and its lake readers, on a mini-cluster."""

import tarfile
import time

import pytest
from drivers import Client, flink_command
from java_programs import ClientError, Driver
from local_server import LocalServer
from support import cli, fixtures, queries

EXPIRING = {"table.log.ttl": "1ms"}
FORMATS = ["iceberg", "paimon"]
KEYED = "id INT, shelf STRING, n INT, PRIMARY KEY (id) NOT ENFORCED"
THREE = "DISTRIBUTED BY (id) INTO 3 BUCKETS"


class Flink(Client):
    def batch(self, *statements):
        """The last one's rows, sorted."""
        return sorted(row[1:] for row in self.run(mode="batch", statements=statements))

    def stream(self, *statements):
        self.start(mode="streaming", statements=statements)

    def inserts(self, count):
        rows = self.take(count=count)
        assert {row[0] for row in rows} == {"+I"}
        return [row[1:] for row in rows]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = {"log.retention.check-interval": "200ms"}
    with LocalServer(tmp_path_factory.mktemp("flink-server"), settings) as running:
        yield running


@pytest.fixture(scope="module")
def flink_driver(tmp_path_factory):
    with Driver(flink_command(), tmp_path_factory.mktemp("flink")) as driver:
        yield driver


@pytest.fixture
def flink(flink_driver, server):
    with Flink(flink_driver, server) as client:
        yield client


def create(server, table, columns, lake_format, spec=None, distribution=THREE, **options):
    options["table.datalake.format"] = lake_format
    if spec is not None:
        options[f"table.datalake.{lake_format}.partition-spec"] = spec
    cli.create(server, table, columns, distribution=distribution, **options)


def shelved(ids, n=0):
    return [{"id": i, "shelf": "xy"[i % 2], "n": n} for i in ids]


def listed(rows):
    return sorted(list(row.values()) for row in rows)


def await_expiry(server, table, rows):
    cli.eventually(lambda: cli.status(server, table)["rows_only_in_lake"] == rows)


def test_the_catalog_creates_alters_and_drops(flink, server):
    flink.batch(
        "CREATE DATABASE shop",
        """CREATE TABLE shop.orders (id BIGINT, region STRING, total DECIMAL(9, 2) COMMENT 'net',
             at_ TIMESTAMP(3), twice AS id * 2, WATERMARK FOR at_ AS at_,
             PRIMARY KEY (id, region) NOT ENFORCED)
           COMMENT 'sold' PARTITIONED BY (region) WITH ('bucket.num' = '2')""",
        "ALTER TABLE shop.orders ADD PARTITION (region = 'north')",
        "ALTER TABLE shop.orders ADD PARTITION (region = 'south')",
        "ALTER TABLE shop.orders DROP PARTITION (region = 'south')",
        "ALTER TABLE shop.orders SET ('table.datalake.enabled' = 'true')",
        "CREATE TABLE shop.notes (id INT)",
        "ALTER TABLE shop.notes ADD note STRING",
    )
    assert flink.batch("SHOW PARTITIONS shop.orders") == [["region=north"]]
    described = {row[0]: row for row in flink.batch("DESCRIBE shop.orders")}
    assert described["total"][1] == "DECIMAL(9, 2)"
    assert described["twice"][4] == "AS `id` * 2"
    assert described["at_"][5] == "`at_`"
    assert "INTO 2 BUCKETS" in server.sql("SHOW CREATE TABLE shop.orders")
    assert cli.status(server, "shop.orders")["lag_rows"] == 0
    assert "note" in server.sql("DESCRIBE shop.notes")
    server.sql("CREATE TABLE shop.ours (id INT, tags ARRAY<STRING>)")
    assert flink.batch("SHOW TABLES FROM shop") == [["notes"], ["orders"], ["ours"]]
    with pytest.raises(ClientError, match="already exists"):
        flink.batch("CREATE TABLE shop.ours (id INT)")
    assert ["shop"] not in flink.batch("DROP DATABASE shop CASCADE", "SHOW DATABASES")


def test_a_log_is_written_and_followed(flink, server, name):
    flink.batch(
        f"CREATE TABLE {name} (id INT, region STRING) PARTITIONED BY (region)",
        f"INSERT INTO {name} VALUES (1, 'north'), (2, 'south')",
    )
    assert listed(cli.consume(server, name)) == [[1, "north"], [2, "south"]]
    flink.stream(f"SELECT id FROM {name} /*+ OPTIONS('scan.partition.discovery.interval'='1s') */")
    assert sorted(flink.inserts(2)) == [[1], [2]]
    cli.produce(server, name, [{"id": 3, "region": "west"}])
    assert flink.inserts(1) == [[3]]
    assert flink.batch(f"SELECT COUNT(*) FROM {name}") == [[3]]
    assert len(flink.batch(f"SELECT * FROM {name} LIMIT 2")) == 2


def test_keys_are_written_looked_up_joined_and_followed(flink, server, name):
    flink.batch(
        f"CREATE TABLE {name} ({KEYED}) WITH ('bucket.num' = '3')",
        f"INSERT INTO {name} VALUES (1, 'x', 1), (2, 'y', 2), (3, 'x', 3)",
        f"INSERT INTO {name} (id, n) VALUES (2, 20)",
        f"DELETE FROM {name} WHERE id = 3",
    )
    assert flink.batch(f"SELECT * FROM {name} WHERE id = 2") == [[2, "y", 20]]
    cli.create(server, f"{name}_clicks", "id INT", lake=False, **{"table.log.ttl": "1d"})
    cli.produce(server, f"{name}_clicks", cli.ids(1, 4))
    flink.stream(
        f"""SELECT c.id, k.shelf FROM (SELECT *, PROCTIME() AS seen FROM {name}_clicks) c
            LEFT JOIN {name} FOR SYSTEM_TIME AS OF c.seen AS k ON c.id = k.id"""
    )
    assert sorted(flink.inserts(3)) == [[1, "x"], [2, "y"], [3, None]]
    flink.stream(f"SELECT * FROM {name}")
    assert sorted(flink.inserts(2)) == [[1, "x", 1], [2, "y", 20]]
    cli.produce(server, name, [{"id": 1, "shelf": "z", "n": 5}])
    assert flink.take(count=2) == [["-U", 1, "x", 1], ["+U", 1, "z", 5]]


@pytest.mark.parametrize("lake_format", FORMATS)
@pytest.mark.parametrize("distribution", [THREE, "PARTITIONED BY (shelf)"], ids=["keyed", "parts"])
def test_a_mirrored_log_is_read_as_a_union(flink, server, name, lake_format, distribution):
    create(server, name, "id INT, shelf STRING, n INT", lake_format, None, distribution, **EXPIRING)
    for start in (0, 6):
        cli.tier(server, name, shelved(range(start, start + 6)))
    server.run("lake", "compact", name)
    await_expiry(server, name, 12)
    cli.produce(server, name, shelved(range(12, 16)))
    assert flink.batch(f"SELECT * FROM {name}") == listed(shelved(range(16)))
    flink.stream(f"SELECT * FROM {name}")
    assert sorted(flink.inserts(16)) == listed(shelved(range(16)))
    cli.produce(server, name, shelved(range(16, 20)))
    assert sorted(flink.inserts(4)) == listed(shelved(range(16, 20)))


def change_keys(server, table):
    """Leaves some changes in the lake and some in the log, and returns the rows."""
    cli.tier(server, table, shelved(range(8)))
    server.run("produce", table, "--delete", stdin='{"id": 0}\n')
    cli.tier(server, table, shelved([1, 2], n=1))
    server.run("produce", table, "--delete", stdin='{"id": 1}\n')
    cli.produce(server, table, shelved([3, 8], n=2))
    return listed(shelved([2], n=1) + shelved([3, 8], n=2) + shelved(range(4, 8)))


def follow_keys(flink, server, table, expected):
    """Applies the query's changes, none of which may miss its row, until they give `expected`."""
    flink.stream(f"SELECT * FROM {table}")
    rows = {}
    for wanted in (expected, listed(shelved(range(9), n=9))):
        while sorted(rows.values()) != wanted:
            [[change, *row]] = flink.take(count=1)
            assert rows.pop(row[0], None) == (row if change in ("-U", "-D") else None)
            if change in ("+I", "+U"):
                rows[row[0]] = row
        cli.produce(server, table, shelved(range(9), n=9))


@pytest.mark.parametrize("lake_format", FORMATS)
def test_mirrored_keys_are_read_as_a_union(flink, server, name, lake_format):
    create(server, name, KEYED, lake_format)
    expected = change_keys(server, name)
    if lake_format == "paimon":
        assert flink.batch(f"SELECT * FROM {name}") == expected
    else:
        with pytest.raises(ClientError, match="must instance of sorted view"):
            flink.batch(f"SELECT * FROM {name}")
    in_lake = listed(shelved([1, 2], n=1) + shelved(range(3, 8)))
    assert flink.batch(f"SELECT id, shelf, n FROM {name}$lake") == in_lake
    follow_keys(flink, server, name, expected)


@pytest.mark.parametrize("lake_format", FORMATS)
def test_independent_keys_are_streamed_whole(flink, server, name, lake_format):
    create(server, name, KEYED, lake_format, "shelf", **EXPIRING)
    expected = change_keys(server, name)
    with pytest.raises(ClientError, match="if one lake snapshot exists"):
        flink.batch(f"SELECT * FROM {name}")
    assert flink.batch(f"SELECT id FROM {name}$lake") == [[n] for n in range(1, 8)]
    follow_keys(flink, server, name, expected)


def test_keys_whose_lake_was_turned_on_later_are_streamed_whole(flink, server, name):
    server.sql(f"CREATE TABLE {name} ({KEYED}) DISTRIBUTED INTO 2 BUCKETS")
    server.sql(f"ALTER TABLE {name} SET ('table.datalake.enabled' = 'true')")
    follow_keys(flink, server, name, change_keys(server, name))


@pytest.mark.parametrize(
    ("lake_format", "spec"), [("iceberg", "days(event_time)"), ("paimon", "dt")]
)
def test_an_independent_log_is_streamed_whole_after_its_segments_have_expired(
    flink, server, name, lake_format, spec
):
    flink.batch(
        f"""CREATE TABLE {name} (id STRING, event_time TIMESTAMP_LTZ(3), dt STRING, n INT)
            DISTRIBUTED BY (id) INTO 64 BUCKETS
            WITH ('table.datalake.enabled' = 'true', 'table.datalake.format' = '{lake_format}',
                  'table.datalake.{lake_format}.partition-spec' = '{spec}',
                  'table.datalake.freshness' = '1d', 'table.log.ttl' = '1ms')"""
    )

    def events(numbers):
        days = [(n, f"2026-05-0{n * 7 % 5 + 1}") for n in numbers]  # Many are late.
        return [
            {"id": f"user{n % 9}", "event_time": f"{day}T12:00:00Z", "dt": day, "n": n}
            for n, day in days
        ]

    for start in (0, 30):
        cli.tier(server, name, events(range(start, start + 30)))
    server.run("lake", "compact", name)
    await_expiry(server, name, 60)
    cli.produce(server, name, events(range(60, 70)))
    flink.stream(f"SELECT * FROM {name}")
    seen = flink.inserts(70)
    cli.produce(server, name, events(range(70, 80)))
    seen += flink.inserts(10)
    # Each key's events come in their order.
    assert sorted(seen, key=lambda row: row[0]) == sorted(
        (list(row.values()) for row in events(range(80))), key=lambda row: row[0]
    )

    with pytest.raises(ClientError, match="if one lake snapshot exists"):
        flink.batch(f"SELECT * FROM {name}")
    assert flink.batch(f"SELECT n FROM {name}$lake") == [[n] for n in range(60)]


@pytest.mark.parametrize("lake_format", FORMATS)
def test_values_come_back_the_same_from_the_log_and_the_lake(flink, server, name, lake_format):
    values = {
        "BOOLEAN": "TRUE",
        "TINYINT": "-128",
        "BIGINT": "9007199254740993",
        "DOUBLE": "-0.5",
        "DECIMAL(5, 2)": "-1.28",
        "DECIMAL(30, 4)": "'12345678901234567890123456.0001'",
        "STRING": "'größe'",
        "DATE": "DATE '1969-12-31'",
        "TIMESTAMP(3)": "TIMESTAMP '2026-05-01 12:00:00.001'",
        "TIMESTAMP_LTZ(6)": "TIMESTAMP '2026-05-01 12:00:00.000001'",
    }
    columns = ", ".join(f"c{i} {kind}" for i, kind in enumerate(values))
    row = ", ".join(f"CAST({value} AS {kind})" for kind, value in values.items())
    create(server, name, f"id INT, {columns}", lake_format)
    flink.batch(f"INSERT INTO {name} SELECT 1, {row}")
    cli.tier(server, name, [{"id": 0}])
    server.sql(f"ALTER TABLE {name} ADD note STRING")
    cli.tier(server, name, [{"id": 2, "note": "new"}])
    flink.batch(f"INSERT INTO {name} SELECT 3, {row}, 'log'")
    [given], nulls = flink.batch(f"SELECT {row}"), [None] * len(values)
    expected = [[0, *nulls, None], [1, *given, None], [2, *nulls, "new"], [3, *given, "log"]]
    assert flink.batch(f"SELECT * FROM {name}") == expected
    assert flink.batch(f"SELECT note FROM {name} WHERE id > 1") == [["log"], ["new"]]


def test_a_dropped_partition_is_read_from_the_lake_and_a_time_from_the_cold_tier(
    flink, server, name
):
    columns, parts = "id INT, shelf STRING, n INT", "PARTITIONED BY (shelf)"
    create(server, name, columns, "iceberg", None, parts, **EXPIRING)
    cli.tier(server, name, shelved(range(4)))
    await_expiry(server, name, 4)
    since = time.time_ns() // 1_000_000
    cli.tier(server, name, shelved(range(4, 8)))
    await_expiry(server, name, 8)
    cli.produce(server, name, shelved([8, 9]))
    hint = f"'scan.startup.mode' = 'timestamp', 'scan.startup.timestamp' = '{since}'"
    flink.stream(f"SELECT id FROM {name} /*+ OPTIONS({hint}) */")
    assert sorted(flink.inserts(6)) == [[n] for n in range(4, 10)]
    flink.disconnect()
    cli.tier(server, name)
    server.sql(f"ALTER TABLE {name} DROP PARTITION (shelf = 'x')")
    cli.tier(server, name)
    assert flink.batch(f"SELECT id FROM {name}") == [[n] for n in range(10)]


def test_a_checkpointed_job_sums_into_keys_whose_lake_has_vectors(flink, server, name):
    options = {"table.merge-engine": "aggregation", "fields.n.agg": "sum"}
    create(server, name, KEYED, "iceberg", **options, **{"iceberg.format-version": "3"})
    job = f"INSERT INTO {name} VALUES (1, 'x', 1), (2, 'y', 2), (1, 'z', 4)"
    for _ in range(2):
        settings = {"execution.checkpointing.interval": "200ms"}
        flink.run(mode="streaming", statements=[job], settings=settings)
        cli.tier(server, name)
    flink.stream(f"SELECT * FROM {name}")
    assert sorted(flink.inserts(2)) == [[1, "z", 10], [2, "y", 4]]
    flink.stream(f"SELECT _change_type, n FROM {name}$changelog WHERE id = 2")
    assert flink.inserts(3) == [["insert", 2], ["update_before", 2], ["update_after", 4]]


def test_a_mirror_that_starts_again_after_keys_have_moved_has_each_key_once(
    flink_driver, tmp_path, monkeypatch
):
    """tests/fixtures/make_doubled_keys.py made the archive, and says what it holds."""
    with tarfile.open(fixtures.FOLDER / "doubled-keys.tar.xz") as tar:
        tar.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    upgraded, keys = fixtures.node(tmp_path), range(120, 160)
    upgraded.settings["remote.data.dir"] = str(tmp_path / "remote")  # Flink opens it too.
    with upgraded, Flink(flink_driver, upgraded) as flink:
        cli.eventually(lambda: queries.values(upgraded, "SELECT count(*) FROM sums") == [len(keys)])
        flink.stream("SELECT * FROM sums")
        assert sorted(flink.inserts(len(keys))) == [[key, 3] for key in keys]
        cli.produce(upgraded, "sums", [{"k": key, "n": 1} for key in keys])
        changes = sorted(flink.take(count=2 * len(keys)))
        assert changes == [[change, key, n] for change, n in (("+U", 4), ("-U", 3)) for key in keys]
