"""Scans, counts and replays of a lake on a slow store."""

import time
from functools import partial
from typing import Any

import fluss
from support import cli, http, stock

from harness.checks import expect
from harness.native import native
from harness.store_peers import duckdb_scan, pyiceberg_scan
from harness.store_rig import DELAY, Figure, Figures, Rig, median_cost

ROWS_IN_FILE = 1000
LARGE_ROWS = 6_000_000
SMALL = "id INT, p INT, body STRING"
EVENTS = "id STRING, event_time TIMESTAMP_LTZ(3), event_type STRING, payload STRING"


def small_files(rig: Rig, table: str, files: int, **options: str) -> int:
    """Returns the number of rows."""
    rig.create(table, SMALL, 1, spec="p", **options)
    count = files * ROWS_IN_FILE
    rig.write(
        table,
        [{"id": i, "p": i // ROWS_IN_FILE, "body": f"{hash(str(i)):x}"} for i in range(count)],
    )
    rig.sync(table)
    expect("the data files", rig.data_files(table), files)
    return count


def read_all(rig: Rig, table: str, rows: int) -> None:
    found = rig.value(f"SELECT count(hash({table})) FROM {table}")
    expect(f"the rows of {table}", found, rows)


def await_log_expiry(rig: Rig, table: str, rows: int) -> None:
    cli.eventually(lambda: cli.status(rig.server, table)["rows_only_in_lake"] == rows)


def replay(rig: Rig, table: str, rows: int) -> float:
    """With stock pyfluss and its default settings. Returns the seconds until the first rows."""
    start = time.perf_counter()

    async def body(connection: Any) -> float:
        opened = await connection.get_table(stock.path(table))
        scanner = await opened.new_scan().create_record_batch_log_scanner()
        scanner.subscribe_buckets({0: fluss.EARLIEST_OFFSET})
        offset, first = 0, 0.0
        while offset < rows:
            for part in await scanner.poll_record_batch(1000):
                first = first or time.perf_counter() - start
                expect("the next offset", part.base_offset, offset)
                offset += part.batch.num_rows
        return first

    return float(stock.run(rig.server, body))


def scans(rig: Rig) -> Figures:
    rows = small_files(rig, "t", 365)
    own = rig.cold_cost(partial(read_all, rig, "t", rows))
    total = sum(range(rows))
    peers = {"scan-duckdb": duckdb_scan(rig, "t", total)}
    if rig.lake == "iceberg":
        peers["scan-pyiceberg"] = pyiceberg_scan(rig, "t", total)
    is_fastest = all(own.delays < peer.delays for peer in peers.values())

    def count_over_http() -> None:
        answer = http.get(http.table_url(rig.server, "t"), view="count", format="json")
        expect("the count", answer.json()["rows"], rows)

    count = rig.cold_cost(lambda: expect("the count", rig.value("SELECT count(*) FROM t"), rows))
    rig.settle()
    again = median_cost([rig.cost(count_over_http) for _ in range(5)])
    return {
        "scan": Figure(str(own), own.delays <= 40 and is_fastest),
        **{key: Figure(str(cost)) for key, cost in peers.items()},
        "count": Figure(str(count), count.delays <= 5),
        "plan": Figure(str(again), again.trips <= 1),
    }


def key_scan(rig: Rig) -> Figures:
    rig.create("t", "id INT PRIMARY KEY NOT ENFORCED, v INT", 8)
    for number in range(12):
        rig.write("t", [{"id": i, "v": number} for i in range(number, 120, 1 + number % 3)])
        rig.sync("t")
    cost = rig.cold_cost(partial(read_all, rig, "t", 120))
    return {"key-scan": Figure(str(cost), cost.delays <= 15)}


def small_replay(rig: Rig) -> Figures:
    files = 200
    rows = small_files(rig, "t", files, table_log_ttl="1s")
    await_log_expiry(rig, "t", rows)
    firsts: list[float] = []
    cost = rig.cold_cost(lambda: firsts.append(replay(rig, "t", rows) / DELAY))
    return {
        "replay-first": Figure(f"{firsts[0]:.1f} delays", firsts[0] <= 10),
        "replay": Figure(str(cost), cost.delays <= 50 and cost.requests < 2 * files),
    }


def large_files(rig: Rig) -> Figures:
    rig.create("events", EVENTS, table_log_ttl="1s")
    native("load", rig.server.address, "events", LARGE_ROWS, 30)
    rig.sync("events")
    await_log_expiry(rig, "events", LARGE_ROWS)
    figures = {}
    for key, read in {"large-scan": read_all, "large-replay": replay}.items():
        work = partial(read, rig, "events", LARGE_ROWS)
        quick, slow = (rig.cold_cost(work, delay) for delay in (0, DELAY))
        share = quick.delays / slow.delays
        figures[key] = Figure(f"{share:.0%}, in {slow}", share >= 0.7)
    return figures
