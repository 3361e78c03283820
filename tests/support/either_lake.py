"""The same steps on a lake in either format, judged by that format's stock reader."""

import pyarrow as pa
import pytest
from pyiceberg.expressions import In

from support import cli, lake, paimon

FORMATS = pytest.mark.parametrize("lake_format", ["iceberg", "paimon"])
KEYED = "id INT, day STRING, v INT, PRIMARY KEY (id, day) NOT ENFORCED"
PLAIN = "id INT, day STRING, v INT"
BY_DAY = "DISTRIBUTED BY (id) INTO 2 BUCKETS PARTITIONED BY (day)"


def create(server, lake_format, table, columns, distribution=BY_DAY, **options):
    """It is tiered only when a test asks."""
    options |= {"table.datalake.format": lake_format}
    cli.create(server, table, columns, distribution=distribution, **options)


def day_rows(day, start, end, v=0):
    return [{"id": i, "day": day, "v": v} for i in range(start, end)]


def in_order(rows):
    return sorted(rows, key=lambda row: (row.get("day"), row["id"]))


def rows(server, lake_format, table):
    """Without the system columns."""
    if lake_format == "paimon":
        return in_order(paimon.own(paimon.read(server, table)))
    return in_order(paimon.own(lake.load(server, table).scan().to_arrow().to_pylist()))


def delete(server, lake_format, table, ids):
    """As another engine, which rewrites the files that hold rows with these ids."""
    if lake_format == "iceberg":
        lake.writable(server, table).delete(In("id", ids))
        return
    found = pa.ipc.open_stream(paimon.call("read_arrow", server, table)).read_all()
    kept = [row for row in found.to_pylist() if row["id"] not in ids]
    schema = found.schema.serialize().to_pybytes()
    paimon.call("replace_rows", server, table, rows=kept, schema=schema)


def update(server, lake_format, ids, **values):
    """As another engine, which rewrites all rows."""
    if lake_format == "iceberg":
        found = lake.load(server, "t").scan().to_arrow()
    else:
        found = pa.ipc.open_stream(paimon.call("read_arrow", server, "t")).read_all()
    rows = [row | values if row["id"] in ids else row for row in found.to_pylist()]
    if lake_format == "iceberg":
        everything = In("id", [row["id"] for row in rows])
        lake.writable(server, "t").overwrite(pa.Table.from_pylist(rows, found.schema), everything)
    else:
        schema = found.schema.serialize().to_pybytes()
        paimon.call("replace_rows", server, "t", rows=rows, schema=schema)


def expire_snapshots(server, lake_format):
    """All but the head."""
    if lake_format == "iceberg":
        table = lake.writable(server, "t")
        old = [one.snapshot_id for one in table.snapshots() if one != table.current_snapshot()]
        table.maintenance.expire_snapshots().by_ids(old).commit()
        return
    for one in paimon.snapshots(server, "t")[:-1]:
        (paimon.folder(server, "t") / "snapshot" / f"snapshot-{one['id']}").unlink()


def roll_back(server, lake_format, table):
    """To the first snapshot."""
    if lake_format == "paimon":
        paimon.call("roll_back", server, table, snapshot=1)
        return
    found = lake.writable(server, table)
    found.manage_snapshots().rollback_to_snapshot(found.snapshots()[0].snapshot_id).commit()
