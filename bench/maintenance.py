"""Makes thousands of small commits, and sees what is left of them in the lake."""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from urllib.request import Request, urlopen

import polars as pl
from local_server import LocalServer
from pyiceberg.table import StaticTable
from support import wire

SYNC_LAKE = 20000
MOST_SMALL_FILES = 10
MOST_RATIO = 2
SMALL_BYTES = 64 << 20
ROWS = 200
SAMPLE = 21
KEYS = 100_003

# The defaults keep an hour of commits that come every 30 seconds. These come faster, so a count
# stands in for the hour. It is reached before the 100th commit, with which the last is compared.
CREATE_TABLE = """
CREATE TABLE {table} (id BIGINT {key}, event_time TIMESTAMP_LTZ(3), payload STRING)
DISTRIBUTED BY (id) INTO 8 BUCKETS
WITH ('table.datalake.enabled' = 'true', 'table.datalake.freshness' = '1d',
      'table.datalake.iceberg.partition-spec' = '{spec}',
      'table.datalake.snapshot.time-retained' = '1s',
      'table.datalake.snapshot.num-retained' = '{kept}')
"""


class Commits:
    """A log gets a new day every 100 commits, with late rows. Keys are updated at random."""

    def __init__(self, server: LocalServer, table: str, kept: int) -> None:
        self.server, self.table, self.keyed = server, table, table == "keys"
        self.ids: set[int] = set()
        self.seconds: list[float] = []
        key = "PRIMARY KEY NOT ENFORCED" if self.keyed else ""
        spec = "bucket(8, id)" if self.keyed else "days(event_time)"
        server.sql(CREATE_TABLE.format(table=table, key=key, spec=spec, kept=kept))
        if self.keyed:
            # Otherwise the early commits would insert, and only the late ones update.
            self.write(range(KEYS), 0)
            server.run("lake", "sync", table)

    def write(self, rows: range, today: int) -> None:
        lines = []
        for n in rows:
            key = n * 2654435761 % KEYS if self.keyed else n
            day = max(today - (n % 50 == 0), 0)
            at = time.strftime("%FT%TZ", time.gmtime(1_767_225_600 + day * 86_400))
            lines.append(json.dumps({"id": key, "event_time": at, "payload": f"{n * n:x}"}) + "\n")
            self.ids.add(key)
        url = (
            f"http://127.0.0.1:{self.server.http_port}/v1/databases/fluss/tables/{self.table}/rows"
        )
        headers = {"Content-Type": "application/x-ndjson"}
        urlopen(Request(url, "".join(lines).encode(), headers)).close()

    def commit(self) -> None:
        number = len(self.seconds)
        self.write(range(number * ROWS, (number + 1) * ROWS), number // 100)
        # By hand, so that the start of a command is not counted as part of the commit.
        with wire.Wire(self.server) as connection:
            start = time.monotonic()
            connection.call(SYNC_LAKE, wire.encode((1, wire.table_path(self.table))))
            self.seconds.append(time.monotonic() - start)

    def stored(self, folder: str) -> tuple[int, int]:
        """The number of files, and their bytes."""
        sizes = []
        for path in (self.server.lake_path(self.table) / folder).iterdir():
            try:
                sizes.append(path.stat().st_size)
            except FileNotFoundError:
                continue  # It has just expired.
        return len(sizes), sum(sizes)

    def most_small_files(self) -> int:
        """In any partition, with its delete files counted apart. It checks the rows too."""
        lake = StaticTable.from_metadata(self.server.lake_path(self.table).as_uri())
        found = pl.scan_iceberg(lake).select(pl.len(), pl.sum("id")).collect().row(0)
        if found != (len(self.ids), sum(self.ids)):
            sys.exit(f"{self.table} has (rows, sum) {found}, not {(len(self.ids), sum(self.ids))}")
        tasks = list(lake.scan().plan_files())
        files = {file.file_path: file for task in tasks for file in (task.file, *task.delete_files)}
        small = [file for file in files.values() if file.file_size_in_bytes < SMALL_BYTES]
        return max(Counter((file.content, str(file.partition)) for file in small).values())


def measure(server: LocalServer, table: str, count: int, kept: int) -> list[str]:
    """Returns the targets that were missed."""
    commits = Commits(server, table, kept)
    metadata_bytes = []
    for number in range(1, count + 1):
        commits.commit()
        if number in (count // 4, count // 2, count * 3 // 4, count):
            (files, size), (data_files, data_size) = map(commits.stored, ("metadata", "data"))
            metadata_bytes.append(size)
            print(
                f"  {number:>6,} commits: metadata {files} files, {size / 1e6:.1f} MB; "
                f"data {data_files} files, {data_size / 1e6:.1f} MB",
                flush=True,
            )
    early = statistics.median(commits.seconds[100 - SAMPLE // 2 :][:SAMPLE])
    last = statistics.median(commits.seconds[-SAMPLE:])
    small = commits.most_small_files()
    print(f"  a commit takes {early * 1e3:.0f} ms around the 100th, {last * 1e3:.0f} ms at the end")
    first, final = (
        statistics.mean(part) for part in (commits.seconds[100:300], commits.seconds[-200:])
    )
    print(f"  the mean of 200 is {first * 1e3:.0f} ms from there, {final * 1e3:.0f} ms at the end")
    print(f"  at most {small} small files in a partition")
    targets = {
        f"at most {MOST_SMALL_FILES} small files": small <= MOST_SMALL_FILES,
        f"the last commit within {MOST_RATIO} times the 100th": last <= MOST_RATIO * early,
        "bounded metadata": metadata_bytes[-1] <= 1.5 * metadata_bytes[1],
    }
    return [f"{table}: {target}" for target, met in targets.items() if not met]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench maintenance", description=__doc__)
    parser.add_argument("--commits", type=int, default=2000)
    parser.add_argument("--snapshots", type=int, default=90, help="how many are kept")
    args = parser.parse_args()
    if args.commits < 100 + SAMPLE:
        parser.error(f"--commits must be at least {100 + SAMPLE}")
    missed = []
    with tempfile.TemporaryDirectory() as directory, LocalServer(Path(directory)) as server:
        for table in ("events", "keys"):
            print(table, flush=True)
            missed += measure(server, table, args.commits, args.snapshots)
        print(f"peak memory {server.peak_resident_mb():.0f} MB")
    if missed:
        sys.exit("missed: " + "; ".join(missed))


if __name__ == "__main__":
    main()
