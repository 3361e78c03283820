"""Counts the bytes that a query and a replay read from a lake on MinIO, against the lake's own."""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fluss
from harness.native import native
from local_server import LocalServer
from support import cli, stock, stores
from support.proxy import Proxy

BUCKETS = 64
MOST_FOR_A_DAY = 0.1
MOST_FOR_A_REPLAY = 3.0

CREATE_TABLE = """
CREATE TABLE events (id STRING, event_time TIMESTAMP_LTZ(3), event_type STRING, payload STRING)
DISTRIBUTED BY (id) INTO {buckets} BUCKETS
WITH ('table.datalake.enabled' = 'true', 'table.datalake.freshness' = '1d', 'table.log.ttl' = '1s',
      'table.datalake.{lake}.partition-spec' = 'days(event_time)')
"""


class CountedReads:
    """The bytes that the store sends, metadata and listings included."""

    def __init__(self, proxy: Any) -> None:
        self.sizes: list[int] = []
        proxy.rewrite = self.count

    def count(self, _: object, answer: tuple[int, object, bytes]) -> tuple[int, object, bytes]:
        self.sizes.append(len(answer[2]))
        return answer

    def during(self, work: Callable[[], int]) -> tuple[int, int, float]:
        """The rows that `work` returns, the bytes, and the seconds."""
        self.sizes.clear()
        start = time.perf_counter()
        rows = work()
        return rows, sum(self.sizes), time.perf_counter() - start


def one_value(server: LocalServer, query: str) -> Any:
    row: dict[str, Any] = json.loads(server.run("sql", "--format=json", "-e", query))
    return next(iter(row.values()))


def replay(server: LocalServer, rows: int) -> int:
    """Reads all buckets together with stock pyfluss, and checks that no offset is left out."""

    async def body(connection: Any) -> int:
        table = await connection.get_table(stock.path("events"))
        scanner = await table.new_scan().create_record_batch_log_scanner()
        scanner.subscribe_buckets(dict.fromkeys(range(BUCKETS), fluss.EARLIEST_OFFSET))
        offsets = [0] * BUCKETS
        while sum(offsets) < rows:
            for part in await scanner.poll_record_batch(1000):
                if part.base_offset != offsets[part.bucket.bucket_id]:
                    sys.exit(f"bucket {part.bucket.bucket_id} skips to offset {part.base_offset}")
                offsets[part.bucket.bucket_id] += part.batch.num_rows
        return sum(offsets)

    return int(stock.run(server, body))


def measure(directory: Path, proxy: Any, lake: str, rows: int, rounds: int) -> bool:
    reads = CountedReads(proxy)
    settings = {
        "datalake.format": lake,
        f"datalake.{lake}.warehouse": f"s3://lake/{lake}",
        f"datalake.{lake}.s3.endpoint": proxy.url,
        f"datalake.{lake}.s3.access.key": stores.ACCESS_KEY,
        f"datalake.{lake}.s3.secret.key": stores.SECRET_KEY,
        f"datalake.{lake}.s3.path.style.access": "true",
        "log.retention.check-interval": "1s",
    }
    with LocalServer(directory, settings) as server:
        server.sql(CREATE_TABLE.format(buckets=BUCKETS, lake=lake))
        for _ in range(rounds):
            native("load", server.address, "events", rows // rounds, 30)
            server.run("lake", "sync")
        rows -= rows % rounds
        server.run("lake", "compact")
        cli.eventually(lambda: cli.status(server, "events")["rows_only_in_lake"] == rows)
        stored = one_value(server, "SELECT sum(bytes) FROM events$lake$partitions")
        day = one_value(server, "SELECT min(event_time)::DATE + 10 FROM events")
        server.stop()
        server.start()
        server.run("lake", "sync")
        query = f"SELECT count(hash(events)) FROM events WHERE event_time::DATE = '{day}'"
        print(f"{lake}: {rows:,} event rows in {stored / 1e6:.0f} MB")
        within = True
        for name, most, work in [
            ("all columns of one day", MOST_FOR_A_DAY, lambda: int(one_value(server, query))),
            (f"replay of {BUCKETS} buckets", MOST_FOR_A_REPLAY, lambda: replay(server, rows)),
        ]:
            found, read, seconds = reads.during(work)
            within &= found > 0 and read / stored < most
            print(
                f"  {name:<26}{read / stored:.3f} of the lake's bytes (the limit is {most}); "
                f"{found:,} rows in {seconds:.1f} s",
                flush=True,
            )
        print(f"  peak resident memory      {server.peak_resident_mb():.0f} MB")
        return within


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench queries", description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--rounds", type=int, default=10, help="that the rows are tiered in")
    args = parser.parse_args()
    results = []
    for lake in ("iceberg", "paimon"):
        with (
            tempfile.TemporaryDirectory() as directory,
            stores.minio(Path(directory)) as minio,
            Proxy(minio) as proxy,
        ):
            results.append(measure(Path(directory), proxy, lake, args.rows, args.rounds))
    if not all(results):
        sys.exit("a target was missed")


if __name__ == "__main__":
    main()
