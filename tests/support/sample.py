"""Tables that leave a file of every stored format, and what readers must find in them."""

import json

import pyarrow as pa
import requests

from support import cli, http, wire

SETTINGS = {
    "log.retention.check-interval": "200ms",
    "log.segment.file-size": "20kb",
    "remote.log.task-interval-duration": "200ms",
    "server.writer-id.expiration-time": "36500d",
}
# Nothing more is checkpointed or offloaded, so what is then written stays in the journal.
STILL = {"log.retention.check-interval": "1d", "remote.log.task-interval-duration": "1d"}
LAKES = ("iceberg", "paimon")
COLUMNS = "id INT NOT NULL, shelf STRING NOT NULL, note STRING"
KEY = ", PRIMARY KEY (id, shelf) NOT ENFORCED"
LATEST_KEY_SNAPSHOTS = 1023
BY_SHELF = "PARTITIONED BY (shelf)"
SPEC = "table.datalake.{}.partition-spec"
# A name tells the kind of table and its lake's format. Each has its key, partitions and options.
LAYOUTS = {
    "log_iceberg": ("", BY_SHELF, {}),
    "keys_iceberg": (KEY, BY_SHELF, {}),
    "log_paimon": ("", BY_SHELF, {}),
    "keys_paimon": (KEY, BY_SHELF, {}),
    "log_apart_iceberg": ("", BY_SHELF, {SPEC.format("iceberg"): "bucket(2, note)"}),
    "keys_apart_iceberg": (KEY, "", {SPEC.format("iceberg"): "shelf", "iceberg.format-version": 3}),
    "keys_dynamic_paimon": (KEY, BY_SHELF, {"paimon.bucket": -1}),
    "keys_across_paimon": (
        ", PRIMARY KEY (id) NOT ENFORCED",
        "",
        {SPEC.format("paimon"): "shelf", "paimon.bucket": -1},
    ),
}
KEYED = {table for table, (key, _, _) in LAYOUTS.items() if key} | {"snapshotted"}


def key_of(table, row):
    """The arguments of `tarn lookup`."""
    return [f"{name}={row[name]}" for name in (["id"] if "across" in table else ["id", "shelf"])]


def rows(start, end, **more):
    return [
        {"id": i, "shelf": "ab"[i % 2], "note": f"{i * 2654435761**3:x}", **more}
        for i in range(start, end)
    ]


def post(server, table, written, **parameters):
    address = http.table_url(server, table)
    return http.call("POST", address, data=cli.json_lines(written).encode(), params=parameters)


def scan(server, table, **parameters):
    response = http.call("GET", http.table_url(server, table), params=parameters)
    if not response.ok:
        raise requests.HTTPError(response.text)
    return in_order(map(json.loads, response.text.splitlines()))


def in_order(found):
    """Without the system columns."""
    own = ({key: row[key] for key in row if not key.startswith("__")} for row in found)
    return sorted(own, key=lambda row: row["id"])


def id_batch(number, **writer):
    return wire.batch(pa.record_batch({"id": pa.array([number], pa.int32())}), **writer)


def ask_for_key_snapshot(server, table):
    with wire.Wire(server) as client:
        answer = client.call(LATEST_KEY_SNAPSHOTS, wire.encode((1, wire.table_path(table))))
    return wire.decode(answer[3][0])[2][0]


class Sample:
    """`tables` has each table's rows, and `lakes` those that are tiered."""

    def __init__(self):
        self.tables, self.lakes = {}, {}
        self.writer = None

    def create(self, server, table, columns, distribution="", **options):
        options = {"table.log.ttl": 0, "table.log.tiered.local-segments": 1} | options
        cli.create(server, table, columns, distribution=distribution, **options)
        self.tables[table] = []

    def write(self, server, table, written, delete=False):
        response = post(server, table, written, delete=str(delete).lower())
        assert response.status_code == 200, response.text
        changed = {row["id"] for row in written}
        kept = [row for row in self.tables[table] if row["id"] not in changed]
        self.tables[table] = in_order(kept + ([] if delete else written))

    def tier(self, server, table):
        cli.tier(server, table)
        self.lakes[table] = self.tables[table]

    def fill(self, server):
        """The server has SETTINGS, and remote storage."""
        for table, (key, partitions, own) in LAYOUTS.items():
            lake = table.rpartition("_")[2]
            options = {"table.datalake.format": lake, "bucket.key": "id", "bucket.num": 2}
            self.create(server, table, COLUMNS + key, partitions, **options, **own)
            self.write(server, table, rows(0, 40))
            self.tier(server, table)
            server.sql(f"ALTER TABLE {table} ADD added INT")
            self.tables[table] = [row | {"added": None} for row in self.tables[table]]
            self.write(server, table, rows(30 if key else 40, 60, added=1))
            if key:
                self.write(server, table, rows(0, 5), delete=True)
            self.tier(server, table)

        self.create(server, "replayed", COLUMNS, **{"table.log.ttl": "1ms"})
        self.write(server, "replayed", rows(0, 30))
        self.tier(server, "replayed")
        cli.eventually(lambda: cli.status(server, "replayed")["rows_only_in_lake"] == 30)

        plain = {"lake": False, "table.log.arrow.compression.type": "none"}
        self.create(server, "offloaded", COLUMNS, **plain)
        for start in range(0, 1500, 100):
            self.write(server, "offloaded", rows(start, start + 100))
        self.create(server, "summed", COLUMNS, **plain)  # One large batch, which gets part sums.
        self.write(server, "summed", rows(0, 2000))
        self.create(server, "snapshotted", COLUMNS + KEY, lake=False)
        self.write(server, "snapshotted", rows(0, 30))
        ask_for_key_snapshot(server, "snapshotted")

        cli.create(server, "set_aside", "id INT", table_log_ttl="1ms")
        with wire.Wire(server) as client:
            client.produce(client.table_id("set_aside"), undecodable_batch())
        assert "cannot take" in cli.failure(server, "lake", "sync", "set_aside")
        self.create(server, "idempotent", "id INT", lake=False)

    def add_tail(self, server):
        """The server has STILL, and is to be killed afterwards."""
        for table in LAYOUTS:
            self.write(server, table, rows(60, 70, added=2))
        with wire.Wire(server) as client:
            self.writer = client.new_writer()
            client.produce(
                client.table_id("idempotent"), id_batch(1, writer=self.writer, sequence=0)
            )
        self.tables["idempotent"] = [{"id": 1}]


def undecodable_batch():
    """One row of one INT column, with a right CRC and right framing, that is not zstd."""
    sink = pa.BufferOutputStream()
    row = pa.record_batch({"id": pa.array([1], pa.int32())})
    with pa.ipc.new_stream(
        sink, row.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")
    ) as w:
        w.write_batch(row)
    body = list(pa.ipc.MessageReader.open_stream(sink.getvalue()))[1].serialize().to_pybytes()
    assert b"\x28\xb5\x2f\xfd" in body
    return wire.batch(count=1, body=body.replace(b"\x28\xb5\x2f\xfd", b"junk"))
