"""Rounds, deletes and many tables, on a slow store."""

import itertools
import random
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from harness.checks import expect
from harness.store_rig import DELAY, Figure, Figures, Rig, median_cost

KEYS = 100_000
CHANGES = 1000
FILES = 1000
IDLE_SECONDS = 65
BUSY_SECONDS = 20
LAKE = "'table.datalake.enabled' = 'true', 'table.datalake.freshness' = '1s'"


def rounds(rig: Rig) -> Figures:
    chance, figures = random.Random(1), {}
    for table, key in {"updates": "PRIMARY KEY NOT ENFORCED", "appends": ""}.items():
        rig.create(table, f"id INT {key}, v INT", 64)
        rig.write(table, [{"id": i, "v": 0} for i in range(KEYS)])
        rig.sync(table)
        costs = []
        for number in range(1, 6):
            rig.write(table, [{"id": i, "v": number} for i in chance.sample(range(KEYS), CHANGES)])
            rig.settle()
            costs.append(rig.cost(partial(rig.sync, table)))
        found = rig.value(f"SELECT count(*) FROM {table}$lake WHERE v = 5")
        expect("the rows of the last round", found, CHANGES)
        cost = median_cost(costs)
        figures[table] = Figure(str(cost), cost.delays <= 20)
    return figures


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def longest_holdup(
    rig: Rig, table: str, delete: Callable[[], object], is_done: Callable[[], bool]
) -> Figure:
    """How much longer than usual a commit to `table`, or DDL, takes while `delete` has effect."""
    numbers = itertools.count()

    def commit() -> None:
        rig.write(table, [{"id": next(numbers), "p": -1 - next(numbers)}])
        rig.sync(table)

    def ddl() -> None:
        rig.server.sql(f"CREATE TABLE beside_{table}_{next(numbers)} (id INT)")

    def longest(work: Callable[[], None], deletion: Future[object]) -> float:
        times = [seconds_of(work)]
        while not (deletion.done() and is_done()):
            times.append(seconds_of(work))
        return max(times)

    with rig.slow(), ThreadPoolExecutor() as pool:
        usual = [statistics.median(seconds_of(work) for _ in range(3)) for work in (commit, ddl)]
        deletion = pool.submit(delete)
        runs = [pool.submit(longest, work, deletion) for work in (commit, ddl)]
        deletion.result()
        extra = [(run.result() - before) / DELAY for run, before in zip(runs, usual, strict=True)]
    text = f"commits by {max(extra[0], 0):.1f} delays, DDL by {max(extra[1], 0):.1f}"
    return Figure(text, max(extra) <= 5)


def deletes(rig: Rig) -> Figures:
    for table in ("purged", "other", "expired"):
        rig.create(table, "id INT, p INT", spec="p")
    rig.write("purged", [{"id": i, "p": i} for i in range(FILES)])
    rig.sync("purged")
    drop = partial(rig.server.sql, "DROP TABLE purged PURGE")
    purge = longest_holdup(rig, "other", drop, lambda: rig.data_files("purged") == 0)

    # Compaction replaces two files of each partition by one, and then the old ones can expire.
    for _ in range(2):
        rig.write("expired", [{"id": i, "p": i} for i in range(FILES // 2)])
        rig.sync("expired")
    rig.server.run("lake", "compact", "expired")
    # ALTER makes commits of its own, so it comes first, and the files' time runs out afterwards.
    options = "'table.datalake.snapshot.time-retained' = '20s'"
    options += ", 'table.datalake.snapshot.num-retained' = '1'"
    rig.server.sql(f"ALTER TABLE expired SET ({options})")
    rig.sync("expired")

    def expect_all_files() -> None:
        expect("that no file has expired yet", rig.data_files("expired") >= FILES * 3 // 2, True)

    expiry = longest_holdup(
        rig, "expired", expect_all_files, lambda: rig.data_files("expired") < FILES
    )
    return {"purge": purge, "expiry": expiry}


def create_many(rig: Rig, count: int) -> list[str]:
    tables = [f"t{number}" for number in range(count)]
    rig.server.sql(";".join(f"CREATE TABLE {table} (id INT) WITH ({LAKE})" for table in tables))
    return tables


def idle(rig: Rig) -> Figures:
    for table in create_many(rig, 1000):
        rig.write(table, [{"id": 1}])
    rig.server.run("lake", "sync")
    rig.settle()
    cost = rig.cost(partial(time.sleep, IDLE_SECONDS))
    return {"idle": Figure(f"{cost.requests:,} requests in {IDLE_SECONDS} s", cost.requests == 0)}


def busy(rig: Rig) -> Figures:
    """Each table has a freshness of 1 s, and gets a row at least that often."""
    watched, *others = create_many(rig, 101)

    def keep_writing(tables: Sequence[str], pause: float) -> None:
        while (start := time.monotonic()) < end:
            for table in tables:
                rig.write(table, [{"id": 1}])
            time.sleep(max(start + pause - time.monotonic(), 0))

    with rig.slow(), rig.relay.watch() as seen, ThreadPoolExecutor() as pool:
        end = time.monotonic() + BUSY_SECONDS
        for run in [
            pool.submit(keep_writing, [watched], 0.2),
            pool.submit(keep_writing, others, 1),
        ]:
            run.result()
    commit = "metadata/v" if rig.lake == "iceberg" else "snapshot/snapshot-"
    times = [
        request.start
        for request in seen
        if request.method == "PUT"
        and request.path.startswith(f"/{rig.path(watched)}/{commit}")
        and not request.path.endswith(".text")
    ]
    gap = max(b - a for a, b in itertools.pairwise([end - BUSY_SECONDS, *times, end]))
    return {"busy": Figure(f"at most {gap:.1f} s apart; {len(seen):,} requests", gap <= 3)}
