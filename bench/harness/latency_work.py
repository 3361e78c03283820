"""The time from an append to its consumer, on an idle server and on one that is tiering."""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from harness import processes
from harness.checks import Tally, check_event_lake, check_log
from harness.native import native
from harness.sides import BUCKETS, EVENTS, Side
from harness.trial import Trial, progress

COUNT = 1500
PAUSE_US = 1000
MOST_TRIES = 8
# With one replica, an append does not wake Fluss's waiting fetches. Its best case is a fetch that
# is sent as soon as the append is acknowledged.
WAIT_MS = {"tarn": 500, "fluss": 0}
# Fluss needs fewer rows to be kept busy. Either gets more if it finishes before the probe does.
BACKLOG_ROWS = {"tarn": 8_000_000, "fluss": 2_000_000}


class Probed:
    """A server with a table whose latency is measured, beside others that keep it busy."""

    def __init__(self, side: Side, trial: Trial) -> None:
        self.side, self.count = side, trial.sized(COUNT)
        self.backlog_rows = trial.sized(BACKLOG_ROWS[side.name])
        self.written = Tally()
        self.backlogs = 0
        self.uncompacted: str | None = None
        side.tiering_service(True)
        side.run("create", "probe", shape="events")

    def p99(self, count: int, pause_us: int = PAUSE_US) -> float:
        flags = {"count": count, "pause_us": pause_us, "wait_ms": WAIT_MS[self.side.name]}
        answer = self.side.run("latency", "probe", **flags)
        self.written.add(answer)
        return float(answer["p99_us"]) / 1e6

    def new_backlog(self) -> tuple[str, Tally]:
        self.backlogs += 1
        table, written = f"backlog_{self.backlogs}", Tally()
        self.side.create_lake_table(table, EVENTS, layout=f"DISTRIBUTED INTO {BUCKETS} BUCKETS")
        if self.side.name == "tarn":
            # With a second file in each partition, compaction will rewrite all the rows.
            written.add(self.side.run("append", table, rows=100_000, batch_bytes=16384))
            self.side.tier(table)
        with self.side.measured():
            written.add(self.side.run("append", table, rows=self.backlog_rows))
        return table, written

    def p99_while_busy(self) -> float:
        """Tarn tiers one backlog while it compacts the one before. Fluss only tiers."""
        side = self.side
        for _ in range(MOST_TRIES):
            table, written = self.new_backlog()
            run_round = side.prepare_round(table)
            with side.measured(), ThreadPoolExecutor() as pool:
                jobs = [pool.submit(run_round)]
                if self.uncompacted:
                    jobs.append(pool.submit(side.tarn, "lake", "compact", self.uncompacted))
                time.sleep(0.3)  # Until Flink's next poll.
                before, start = processes.cpu_seconds(side.pids()), time.monotonic()
                p99 = self.p99(self.count)
                cores = (processes.cpu_seconds(side.pids()) - before) / (time.monotonic() - start)
                outlasted = not any(job.done() for job in jobs)
                for job in jobs:
                    job.result()
            check_event_lake(side, table, written)
            progress(f"  {side.name} used {cores:.1f} cores on {self.backlog_rows:,} rows")
            if side.name != "tarn":
                side.drop(table)
            else:
                self.drop_uncompacted()
                self.uncompacted = table
            if outlasted:
                return p99
            self.backlog_rows = self.backlog_rows * 3 // 2
        raise RuntimeError(f"{side.name} gets through every backlog before the probe is over")

    def drop_uncompacted(self) -> None:
        if self.uncompacted:
            self.side.tarn("sql", "-e", f"DROP TABLE {self.uncompacted} PURGE")


def latency(trial: Trial) -> None:
    probed = {side: Probed(side, trial) for side in trial.sides}
    for each in probed.values():
        each.p99(trial.sized(10 * COUNT), pause_us=0)  # For the JIT compiler.
    pace = {"count": trial.sized(COUNT), "pause_us": PAUSE_US}
    for run in trial.runs(warm_ups=1):
        os.sync()
        with tempfile.TemporaryDirectory(dir=trial.directory) as directory:
            loops = [native("bare-sync", directory, **pace), native("bare-ping", **pace)]
        trial.record("latency", "bare", sum(loop["p99_us"] for loop in loops) / 1e6)
        for side in trial.in_sequence(run):
            processes.settle(side.pids())
            idle = probed[side].p99(pace["count"])
            trial.record("latency", side.name, idle)
            if side.name == "tarn":
                trial.record("latency-busy", "bare", idle)
            trial.record("latency-busy", side.name, probed[side].p99_while_busy())
    for side, each in probed.items():
        check_log(side, "probe", each.written)
        side.drop("probe")
        each.drop_uncompacted()
