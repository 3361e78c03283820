"""Loads a large CSV file with tarn produce, and then the same rows as Parquet."""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from local_server import LocalServer

MEMORY_LIMIT_MB = 300
BLOCK_ROWS = 10_000


def write_csv(path: Path, size: int) -> int:
    """Returns the number of rows."""
    rows = 0
    with path.open("w") as file:
        file.write("id,event_time,amount,payload\n")
        while file.tell() < size:
            file.writelines(
                f"{n},2026-05-{n % 30 + 1:02}T10:00:{n % 60:02}Z,{n % 997}.25,"
                f'"{{""session"": ""{hash(str(n)):x}"", ""page"": ""/shop/item/{n % 5003}""}}"\n'
                for n in range(rows, rows + BLOCK_ROWS)
            )
            rows += BLOCK_ROWS
    return rows


def load(server: LocalServer, path: Path, rows: int) -> float:
    """Returns the command's peak resident memory, in MB."""
    command = server.command("produce", path.suffix[1:], str(path), "--create", "--no-lake")
    start, peak = time.monotonic(), 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as producer:
        while producer.poll() is None:
            if found := re.search(
                r"VmHWM:\s*(\d+)", Path(f"/proc/{producer.pid}/status").read_text()
            ):
                peak = int(found[1]) * 1024 / 1e6
            time.sleep(0.02)
        said = producer.communicate()[1].decode()
    if f"Wrote {rows} rows" not in said:
        sys.exit(said)
    seconds = time.monotonic() - start
    print(
        f"{path.suffix[1:]:<8}{path.stat().st_size / 1e6:>7,.0f} MB, {rows:,} rows in "
        f"{seconds:.0f} s ({rows / seconds:,.0f} a second), {peak:.0f} MB resident",
        flush=True,
    )
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mb", type=int, default=2000, help="the size of the CSV file")
    size = parser.parse_args().mb * 1_000_000
    with tempfile.TemporaryDirectory() as scratch, LocalServer(Path(scratch)) as server:
        csv, parquet = Path(scratch, "rows.csv"), Path(scratch, "rows.parquet")
        rows = write_csv(csv, size)
        pl.scan_csv(csv).sink_parquet(parquet)
        if max(load(server, csv, rows), load(server, parquet, rows)) > MEMORY_LIMIT_MB:
            sys.exit(f"that is over {MEMORY_LIMIT_MB} MB")


if __name__ == "__main__":
    main()
