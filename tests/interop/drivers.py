"""Programs that answer JSON requests with a client library: Java's, or our own typed_rows.cc."""

from pathlib import Path

from java_programs import LAKE_PLUGINS, OLDER, jars, java

HERE = Path(__file__).resolve().parent

ICEBERG = "1.10.1"
FLUSS_CALLS = ["Session", "Tables", "Positions", "Writes", "Reads", "Bitmaps"]

EARLIEST = -2


def java_command(profile, version, folders, classes, loose=()):
    """Compiles folders of java/ against a profile's jars and the `loose` ones."""
    sources = sorted(path for folder in folders for path in (HERE / "java" / folder).glob("*.java"))
    quick_start = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx2g"]
    return [*java(jars(profile, version, loose), sources), *quick_start, "Requests", *classes]


def fluss_command(version):
    if version == OLDER:
        return java_command("fluss", version, ["common", "fluss"], FLUSS_CALLS)
    folders = ["common", "fluss", "fluss-1"]
    return java_command("fluss", version, folders, [*FLUSS_CALLS, "NewerCalls"])


def iceberg_command():
    return java_command("iceberg", ICEBERG, ["common", "iceberg"], ["Lakes"])


def flink_command():
    return java_command("flink", OLDER, ["common", "flink"], ["FlinkJobs"], LAKE_PLUGINS)


class Client:
    """A driver's connection. `client.create_table("t", ...)` is its call createTable."""

    def __init__(self, driver, server, settings=None):
        self.driver, self.server, self.settings = driver, server, settings or {}

    def __enter__(self):
        return self.open()

    def __exit__(self, *_):
        self.disconnect()

    def __getattr__(self, name):
        first, *rest = name.split("_")

        def call(table=None, **arguments):
            return self.driver.call(first + "".join(map(str.title, rest)), table=table, **arguments)

        return call

    def open(self):
        self.connect(server=self.server.address, settings=self.settings)
        return self

    def reconnect(self):
        self.disconnect()
        self.open()

    def buckets(self, table):
        """Each as [table id, partition id or None, number]."""
        info = self.table_info(table)
        partitions = self.partitions(table).values() if info["partitioned"] else [None]
        return [[info["id"], each, n] for each in partitions for n in range(info["buckets"])]

    def log(self, table, count, starts=None, **arguments):
        """The records of a log that must have `count` of them, by bucket and offset."""
        starts = starts or [[bucket, EARLIEST] for bucket in self.buckets(table)]
        records = self.read_log(table, starts=starts, count=count, **arguments)
        assert len(records) == count, records[:20]
        return sorted(records, key=lambda record: (record["bucket"], record["offset"]))

    def rows(self, table, count, **arguments):
        return [record["row"] for record in self.log(table, count, **arguments)]

    def changes(self, table, count, **arguments):
        return [(each["change"], *each["row"]) for each in self.log(table, count, **arguments)]

    def get(self, table, *keys, **arguments):
        """For each key, its row or None."""
        found = self.lookup(table, keys=keys, **arguments)
        assert all(len(rows) <= 1 for rows in found)
        return [rows[0] if rows else None for rows in found]
