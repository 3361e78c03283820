"""Pairs of runs of Tarn alone, which differ in one dimension. They are recorded as "a" and "b"."""

import json
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from harness.checks import Tally, check_event_lake, check_key_lake, check_log, data_files, expect
from harness.sides import BUCKETS, EVENTS, KEYS, Setup, TarnSide, by_day
from harness.trial import Trial

ROWS = 5_000_000
DAYS = 30


@contextmanager
def fresh_server(trial: Trial, lake: str, prefix: Sequence[str] = ()) -> Iterator[TarnSide]:
    with tempfile.TemporaryDirectory(dir=trial.directory) as directory:
        side = TarnSide(Path(directory) / "tarn", Setup(lake, synced=True), prefix)
        try:
            side.start()
            yield side
        finally:
            side.kill()


@dataclass(frozen=True)
class Shape:
    """The rows are of all tables together."""

    rows: int = ROWS
    buckets: int = BUCKETS
    tables: int = 1
    lake_days: int | None = None
    partitions: int | None = None


SHAPES = {
    "rows": (Shape(rows=2_000_000), Shape(rows=20_000_000)),
    "buckets": (Shape(), Shape(buckets=10 * BUCKETS)),
    "tables": (Shape(buckets=8, tables=3), Shape(buckets=8, tables=30)),
    "partitions": (Shape(buckets=8, partitions=4), Shape(buckets=8, partitions=40)),
    "days": (Shape(lake_days=DAYS), Shape(lake_days=10 * DAYS)),
}


def partitioned_events(trial: Trial, rows: int, partitions: int) -> tuple[Path, Tally]:
    """A file of event rows with one more column, which takes each of its values in turn."""
    with fresh_server(trial, "iceberg") as side:
        side.create_lake_table("events", EVENTS)
        written = Tally(rows, side.run("load", "events", rows, DAYS)["checksum"])
        side.tier("events")
        # The lake's files are each of one bucket, which a stream is not.
        events = data_files(side, "events").select(pl.exclude("^__.*$")).sort("event_time")
        part = (pl.int_range(pl.len()) % partitions).cast(pl.String)
        path = trial.directory / f"partitioned-{partitions}.parquet"
        events.with_columns(part=part).collect().write_parquet(path)
    return path, written


def cost_per_row(trial: Trial, shape: Shape, file: tuple[Path, Tally] | None) -> float:
    """The server's CPU time, for taking the rows and tiering them."""
    rows = trial.sized(shape.rows) // shape.tables
    tables = {f"events_{number}": Tally() for number in range(shape.tables)}
    with fresh_server(trial, "iceberg") as side:
        for table in tables:
            options = by_day("iceberg") if shape.lake_days else None
            columns = f"{EVENTS}, part STRING" if file else EVENTS
            layout = f"DISTRIBUTED BY (id) INTO {shape.buckets} BUCKETS"
            layout += " PARTITIONED BY (part)" if file else ""
            side.create_lake_table(table, columns, options, layout)
        with side.measured() as cost:
            for table in tables:
                if file:
                    side.tarn("produce", table, str(file[0]))
                    tables[table] = file[1]
                else:
                    loaded = side.run("load", table, rows, shape.lake_days or DAYS)
                    tables[table] = Tally(rows, loaded["checksum"])
            side.tarn("lake", "sync")
        for table, written in tables.items():
            check_event_lake(side, table, written)
    return cost.cpu_seconds / (rows * shape.tables)


def tenfold(trial: Trial, dimension: str) -> None:
    shapes = dict(zip("ab", SHAPES[dimension], strict=True))
    files = {
        who: partitioned_events(trial, trial.sized(shape.rows), shape.partitions)
        for who, shape in shapes.items()
        if shape.partitions
    }
    for _ in trial.runs(warm_ups=0):
        for who, shape in shapes.items():
            trial.record(dimension, who, cost_per_row(trial, shape, files.get(who)))


def seconds_to_recover(side: TarnSide) -> float:
    side.kill()
    start = time.monotonic()
    side.start()
    return time.monotonic() - start


def checkpoint(side: TarnSide) -> None:
    side.server.stop()
    side.start()


def restart(trial: Trial) -> None:
    """Small batches, since those go through the journal whole."""
    stored, tail = trial.sized(ROWS), trial.sized(300_000)
    with fresh_server(trial, "iceberg") as small, fresh_server(trial, "iceberg") as large:
        written = {}
        for side, rows in ((small, stored), (large, 10 * stored)):
            side.run("create", "events", shape="events")
            written[side] = Tally().add(side.run("append", "events", rows=rows, batch_bytes=16384))

        def recovery(side: TarnSide, rows: int) -> float:
            checkpoint(side)
            written[side].add(side.run("append", "events", rows=rows, batch_bytes=16384))
            return seconds_to_recover(side)

        for _ in trial.runs(warm_ups=0):
            trial.record("restart-stored", "a", recovery(small, tail))
            trial.record("restart-stored", "b", recovery(large, tail))
            trial.record("restart-tail", "a", recovery(large, tail))
            trial.record("restart-tail", "b", recovery(large, 10 * tail))
        for side in written:
            check_log(side, "events", written[side])


def key_filter(trial: Trial) -> None:
    """The server's CPU time for a query of one key, in a table with no lake."""
    queries = 200
    for who, count in {"a": trial.sized(300_000), "b": trial.sized(3_000_000)}.items():
        with fresh_server(trial, "iceberg") as side:
            side.run("create", "accounts", shape="keys")
            side.run("put", "accounts", keys=count)
            ids = [count * number // queries for number in range(queries)]
            script = ";".join(f"SELECT id FROM accounts WHERE id = {key}" for key in ids)
            for _ in trial.runs(warm_ups=1):
                with side.measured() as cost:
                    found = side.server.run("sql", "--format=json", "-e", script)
                expect("the keys", [json.loads(line)["id"] for line in found.split()], ids)
                trial.record("key-filter", who, cost.cpu_seconds / queries)


def keys(trial: Trial) -> None:
    sizes = {"a": trial.sized(1_000_000), "b": trial.sized(10_000_000)}
    updates = trial.sized(200_000)
    with ExitStack() as stack:
        sides = {who: stack.enter_context(fresh_server(trial, "iceberg")) for who in sizes}
        for who, side in sides.items():
            side.create_lake_table("accounts", KEYS)
            side.run("put", "accounts", keys=sizes[who])
            side.tier("accounts")
        for run in trial.runs(warm_ups=1):
            for who, side in sides.items():
                with side.measured() as cost:
                    put = side.run("put", "accounts", keys=sizes[who], rows=updates, seed=run)
                    side.tarn("lake", "sync")
                trial.record("keys", who, cost.cpu_seconds / put["rows"])
        for run in trial.runs(warm_ups=0):
            for who, side in sides.items():
                checkpoint(side)
                side.run("put", "accounts", keys=sizes[who], rows=updates, seed=100 + run)
                seconds = seconds_to_recover(side)
                # Until every bucket answers, in case one is opened late.
                seconds += side.run("lookup", "accounts", keys=sizes[who], rows=8192)["seconds"]
                trial.record("restart-keys", who, seconds)
        for who, side in sides.items():
            side.tarn("lake", "sync")
            check_key_lake(side, "accounts", sizes[who])


def seconds_to_tier(trial: Trial, lake: str, shape: Shape, cpus: Sequence[int]) -> float:
    rows = trial.sized(shape.rows)
    with fresh_server(trial, lake, ["taskset", "--cpu-list", ",".join(map(str, cpus))]) as side:
        side.create_lake_table("events", EVENTS, by_day(lake) if shape.lake_days else None)
        written = Tally(rows, side.run("load", "events", rows, DAYS)["checksum"])
        seconds = side.tier("events").seconds
        check_event_lake(side, "events", written)
        return seconds - side.tier("events").seconds  # Less the time that it takes to ask.


def cores(trial: Trial) -> None:
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        raise RuntimeError("this needs two cores")
    cases = {
        "cores-iceberg": ("iceberg", Shape()),
        "cores-iceberg-by-day": ("iceberg", Shape(lake_days=DAYS)),
        "cores-paimon": ("paimon", Shape()),
    }
    for _ in trial.runs(warm_ups=0):
        for row, (lake, shape) in cases.items():
            for who, count in (("a", 1), ("b", 2)):
                seconds = seconds_to_tier(trial, lake, shape, cpus[:count])
                trial.record(row, who, trial.sized(shape.rows) / seconds)
