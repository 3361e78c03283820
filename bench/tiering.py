"""Measures the server's peak memory while it takes and tiers many rows, or many partitions."""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from harness.native import native
from local_server import LocalServer
from pyiceberg.table import StaticTable

MEMORY_LIMIT_MB = 1000

CREATE_TABLE = """
CREATE TABLE events (id STRING, event_time TIMESTAMP_LTZ(3), event_type STRING, payload STRING)
DISTRIBUTED BY (id) INTO {buckets} BUCKETS
WITH ('table.datalake.enabled' = 'true', 'table.datalake.freshness' = '1d',
      'table.datalake.auto-compaction' = 'false',
      'table.datalake.iceberg.partition-spec' = 'days(event_time)')
"""


@dataclass
class Tiered:
    peak_mb: float
    files: int
    bytes_per_row: float


def check_lake(table: StaticTable, rows: int, checksum: float) -> None:
    times = table.scan(selected_fields=("event_time",)).to_arrow()["event_time"]
    millis = pc.divide(times.cast(pa.int64()), 1000).cast(pa.uint64())
    found = (len(times), pc.sum(millis).as_py())
    if found != (rows, checksum):
        sys.exit(f"the lake has (rows, checksum) {found}, not {(rows, checksum)}")


def tier(rows: int, days: int, buckets: int) -> Tiered:
    with tempfile.TemporaryDirectory() as directory, LocalServer(Path(directory)) as server:
        server.sql(CREATE_TABLE.format(buckets=buckets))
        server.run("lake", "sync")  # The table's first round is over, and the next is a day away.
        checksum = native("load", server.address, "events", rows, days)["checksum"]
        server.run("lake", "sync")
        peak_mb = server.peak_resident_mb()

        table = StaticTable.from_metadata(server.lake_path("events").as_uri())
        check_lake(table, rows, checksum)
        sizes = [task.file.file_size_in_bytes for task in table.scan().plan_files()]
        return Tiered(peak_mb, len(sizes), sum(sizes) / rows)


def measure_memory(rows: int) -> bool:
    print(f"Peak resident memory, from start to tiered; the limit is {MEMORY_LIMIT_MB} MB")
    within = True
    for name, shape in {
        f"{rows:,} rows over 30 days": (rows, 30, 64),
        "one batch over 5,000 days": (5_000, 5_000, 1),
        f"{rows // 4:,} rows over 5,000 days": (rows // 4, 5_000, 64),
    }.items():
        run = tier(*shape)
        within &= run.peak_mb < MEMORY_LIMIT_MB
        files = f"{run.files:,} files, {run.bytes_per_row:.0f} bytes a row"
        print(f"  {name:<32}{run.peak_mb:.0f} MB; {files}", flush=True)
    return within


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench tiering", description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    args = parser.parse_args()
    if not measure_memory(args.rows):
        sys.exit("a target was missed")


if __name__ == "__main__":
    main()
