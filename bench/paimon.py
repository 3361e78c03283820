"""Measures the memory of Paimon's hash index, and of a merge."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq
from local_server import BUILD

MOST_BYTES_A_KEY = 10
PAYLOAD_BYTES = 200


def native(*args: object) -> dict[str, int]:
    command = [str(BUILD / "bench" / "paimon_bench"), *map(str, args)]
    result: dict[str, int] = json.loads(subprocess.check_output(command))
    return result


def data_files(directory: Path) -> list[Path]:
    return list(directory.rglob("data-*.parquet"))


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
    parser.add_argument("--keys", type=int, default=20_000_000, help="in the hash index")
    parser.add_argument("--budget", type=int, default=256, help="of the merge, in MiB")
    args = parser.parse_args()
    if not all([measure_index(args.keys), measure_merge(args.budget)]):
        sys.exit("a target was missed")


if __name__ == "__main__":
    main()
