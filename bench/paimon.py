"""Measures tiering to Paimon against Iceberg, and the memory of its hash index and of a merge."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import tiering
from local_server import BUILD, LocalServer

LEAST_RATIO = 0.85
MOST_BYTES_A_KEY = 10
PAYLOAD_BYTES = 200


def native(*args: object) -> dict[str, int]:
    command = [str(BUILD / "bench" / "paimon_bench"), *map(str, args)]
    result: dict[str, int] = json.loads(subprocess.check_output(command))
    return result


def data_files(directory: Path) -> list[Path]:
    return list(directory.rglob("data-*.parquet"))


def paimon_rate(rows: int) -> float:
    """As tiering.tier, whose table and rows these are."""
    with tempfile.TemporaryDirectory() as directory, LocalServer(Path(directory)) as server:
        statement = tiering.CREATE_TABLE.format(buckets=64).replace("iceberg", "paimon")
        server.sql(statement.replace("WITH (", "WITH ('paimon.write-only' = 'true', "))
        server.run("lake", "sync")
        checksum = tiering.native("load", server.address, "events", rows, 30)["checksum"]
        before = server.cpu_seconds()
        server.run("lake", "sync")
        cpu_seconds = server.cpu_seconds() - before

        files = [pq.ParquetFile(path) for path in data_files(server.data_dir / "warehouse")]
        times = pa.concat_tables(file.read(["event_time"]) for file in files)["event_time"]
        found = (len(times), pc.sum(times.cast(pa.int64()).cast(pa.uint64())).as_py())
        if found != (rows, checksum):
            sys.exit(f"the lake has (rows, checksum) {found}, not {(rows, checksum)}")
        return rows / cpu_seconds


def measure_speed(rows: int, runs: int) -> bool:
    iceberg, paimon = [], []
    for _ in range(runs):
        iceberg.append(tiering.tier(rows).rows_per_cpu_second)
        paimon.append(paimon_rate(rows))
    ratios = [ours / theirs for ours, theirs in zip(paimon, iceberg, strict=True)]
    print(f"{rows:,} event rows, 64 buckets, 30 days; median and range of {runs} interleaved runs")
    print(f"  tiering to Iceberg  {tiering.spread(iceberg, 1e-6)} M rows per CPU-second")
    print(f"  tiering to Paimon   {tiering.spread(paimon, 1e-6)} M rows per CPU-second")
    print(
        f"  ratio               {tiering.spread(ratios, 1)}; the target is {LEAST_RATIO}",
        flush=True,
    )
    return statistics.median(ratios) >= LEAST_RATIO


def measure_index(keys: int) -> bool:
    options = ["bucket=-1", "changelog-producer=none"]
    with tempfile.TemporaryDirectory() as directory:
        grown = native("write", directory, keys, 0, *options)["kept_bytes"] / keys
        loaded = native("write", directory, 1, 0, *options)["kept_bytes"] / keys
    print(f"The heap that a dynamic-bucket table of {keys:,} keys holds between rounds")
    print(f"  as it has grown     {grown:.1f} bytes a key; the limit is {MOST_BYTES_A_KEY}")
    print(f"  after a restart     {loaded:.1f} bytes a key", flush=True)
    return max(grown, loaded) <= MOST_BYTES_A_KEY


def measure_merge(budget_mb: int) -> bool:
    budget = budget_mb << 20
    keys = 10 * budget // PAYLOAD_BYTES
    options = ["bucket=1", "changelog-producer=none", f"write-buffer-size={budget}"]
    with tempfile.TemporaryDirectory() as directory:
        native("write", directory, keys, PAYLOAD_BYTES, *options)
        before = data_files(Path(directory))
        size = sum(path.stat().st_size for path in before)
        peak = native("compact", directory, *options)["peak_bytes"]
        merged = set(data_files(Path(directory))) - set(before)
        if (rows := sum(pq.read_metadata(path).num_rows for path in merged)) != keys:
            sys.exit(f"the merge left {rows} rows, not {keys}")
    print(f"Merging a bucket of {size >> 20:,} MiB in {len(before)} files that all overlap")
    print(f"  resident memory rises by {peak >> 20} MiB; write-buffer-size is {budget_mb} MiB")
    return peak <= budget


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench paimon", description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000, help="for each speed run")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--keys", type=int, default=20_000_000, help="in the hash index")
    parser.add_argument("--budget", type=int, default=256, help="of the merge, in MiB")
    args = parser.parse_args()
    met = [
        measure_speed(args.rows, args.runs),
        measure_index(args.keys),
        measure_merge(args.budget),
    ]
    if not all(met):
        sys.exit("a target was missed")


if __name__ == "__main__":
    main()
