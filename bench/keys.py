"""Loads, updates and tiers a large primary-key table, beside one a tenth its size."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from local_server import BUILD, LocalServer
from pyiceberg.table import StaticTable

MEMORY_LIMIT_MB = 1500
MOST_RATIO = 2
ROUND_KEYS = 1000

CREATE_TABLE = """
CREATE TABLE {table} (id BIGINT PRIMARY KEY NOT ENFORCED, balance BIGINT, note STRING)
DISTRIBUTED INTO 8 BUCKETS
WITH ('table.datalake.enabled' = 'true', 'table.datalake.freshness' = '{freshness}',
      'table.merge-engine' = 'aggregation', 'fields.balance.agg' = 'sum',
      'iceberg.format-version' = '{version}')
"""


class Accounts:
    """Each write adds 1 to a balance, so the lake's total shows a row that is lost or doubled."""

    def __init__(self, server: LocalServer, table: str, keys: int, version: int) -> None:
        self.server, self.table, self.keys = server, table, keys
        self.writes = 0
        server.sql(CREATE_TABLE.format(table=table, freshness="30s", version=version))

    def write(self, rows: int, seed: int) -> float:
        """Seed 0 goes through the keys in order. Returns the seconds that it took."""
        arguments = [self.server.address, self.table, rows, self.keys, seed]
        command = [str(BUILD / "bench" / "tarn_bench"), "upsert", *map(str, arguments)]
        self.writes += rows
        return float(json.loads(subprocess.check_output(command))["seconds"])

    def sync(self) -> float:
        start = time.monotonic()
        self.server.run("lake", "sync", self.table)
        return time.monotonic() - start

    def fill(self, updates: int) -> None:
        for what, rows, seed in (("loaded", self.keys, 0), ("updated at random", updates, 1)):
            seconds = self.write(rows, seed)
            speed = f"{rows:>11,} {what:<18}{rows / seconds:>9,.0f} a second"
            print(f"  {speed}; in the lake {self.sync():.0f} s later", flush=True)
        self.server.sql(f"ALTER TABLE {self.table} SET ('table.datalake.freshness' = '1d')")

    def check(self) -> None:
        lake = StaticTable.from_metadata(self.server.lake_path(self.table).as_uri())
        found = pl.scan_iceberg(lake).select(pl.len(), pl.sum("balance")).collect().row(0)
        if found != (self.keys, self.writes):
            sys.exit(f"the lake has (rows, total) {found}, not {(self.keys, self.writes)}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench keys", description=__doc__)
    parser.add_argument("--keys", type=int, default=20_000_000)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--format-version", type=int, default=2)
    args = parser.parse_args()
    settings = {"memory.limit": str(MEMORY_LIMIT_MB * 1_000_000)}
    with tempfile.TemporaryDirectory() as folder, LocalServer(Path(folder), settings) as server:
        sizes = {"small": args.keys // 10, "large": args.keys}
        tables = [Accounts(server, name, keys, args.format_version) for name, keys in sizes.items()]
        print(f"Two primary-key tables of 8 buckets, Iceberg format {args.format_version}")
        for table in tables:
            table.fill(table.keys // 4)
        times: list[list[float]] = [[], []]
        for seed in range(2, 2 + args.rounds):
            for table, taken in zip(tables, times, strict=True):
                table.write(ROUND_KEYS, seed)
                taken.append(table.sync())
        peak_mb = server.peak_resident_mb()
        for table in tables:
            table.check()
    small, large = map(statistics.median, times)
    print(f"  peak resident memory {peak_mb:.0f} MB; the limit is {MEMORY_LIMIT_MB}")
    medians = f"{small * 1000:.0f} ms and {large * 1000:.0f} ms"
    print(f"  a round of {ROUND_KEYS:,} keys, median of {args.rounds} interleaved: {medians}")
    print(f"  ratio {large / small:.2f}; the limit is {MOST_RATIO}")
    if peak_mb >= MEMORY_LIMIT_MB or large / small > MOST_RATIO:
        sys.exit("a target was missed")


if __name__ == "__main__":
    main()
