"""Row counts and checksums of logs and lakes. None of this is timed."""

import json
from dataclasses import dataclass

import polars as pl
from pyiceberg.manifest import DataFileContent
from pyiceberg.table import StaticTable

from harness.native import Answer
from harness.sides import Side, TarnSide


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise RuntimeError(f"{what} is {found}, not {wanted}")


@dataclass
class Tally:
    """Of event rows. The checksum is the sum of their times in milliseconds, modulo 2^64."""

    rows: int = 0
    checksum: int = 0

    def add(self, written: Answer) -> "Tally":
        self.rows += written["rows"]
        self.checksum = (self.checksum + written["checksum"]) % 2**64
        return self


def check_log(side: Side, table: str, written: Tally, **flags: int) -> None:
    read = side.run("fetch", table, check=1, **flags)
    expect(f"{side.name}'s log of {table}", Tally(read["table_rows"], read["checksum"]), written)


def iceberg_table(side: Side, table: str) -> StaticTable:
    return StaticTable.from_metadata(side.lake_path(table).as_uri())


def data_files(side: Side, table: str) -> pl.LazyFrame:
    """Their rows, with no deletes applied."""
    if side.setup.lake == "paimon":
        paths = [str(path) for path in side.lake_path(table).rglob("data-*.parquet")]
    else:
        lake = iceberg_table(side, table)
        snapshot = lake.current_snapshot()
        paths = [
            entry.data_file.file_path.removeprefix("file://")
            for manifest in (snapshot.manifests(lake.io) if snapshot else [])
            for entry in manifest.fetch_manifest_entry(lake.io)
            if entry.data_file.content == DataFileContent.DATA
        ]
    return pl.scan_parquet(paths, hive_partitioning=False, glob=False)


def check_event_lake(side: Side, table: str, written: Tally) -> None:
    millis = pl.col("event_time").dt.epoch("ms").cast(pl.UInt64)
    found = data_files(side, table).select(pl.len(), millis.sum()).collect(engine="streaming")
    expect(f"{side.name}'s lake of {table}", Tally(*found.row(0)), written)
    if side.setup.lake == "paimon":
        snapshots = side.lake_path(table) / "snapshot"
        latest = snapshots / f"snapshot-{(snapshots / 'LATEST').read_text()}"
        committed = json.loads(latest.read_text())["totalRecordCount"]
        expect(f"the row count of {side.name}'s snapshot of {table}", committed, written.rows)


def check_updates(side: Side, table: str, balance: int, keys: int) -> None:
    """That a round has brought as many keys with this balance as were given it."""
    updated = data_files(side, table).filter(pl.col("balance") == balance)
    found = updated.select(pl.col("id").n_unique()).collect().item()
    expect(f"the count of updated keys in {side.name}'s lake of {table}", found, keys)


def check_key_lake(side: Side, table: str, keys: int) -> int:
    """That it has each key once. Returns the total of the balances."""
    if isinstance(side, TarnSide) and side.setup.lake == "iceberg":
        rows = pl.scan_iceberg(iceberg_table(side, table))
    else:
        # Polars can neither apply Fluss's equality deletes nor read Paimon.
        newest = pl.col("balance").get(pl.col("__offset").arg_max())
        rows = data_files(side, table).group_by("id").agg(newest)
    count, ids, total = rows.select(pl.len(), pl.sum("id"), pl.sum("balance")).collect().row(0)
    wanted = (keys, keys * (keys - 1) // 2)
    expect(f"(rows, sum of keys) in {side.name}'s lake of {table}", (count, ids), wanted)
    return int(total)
