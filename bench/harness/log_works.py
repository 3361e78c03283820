"""Appends and fetches of encoded batches."""

import os
import tempfile

from harness.checks import Tally, check_log, expect
from harness.native import native
from harness.trial import Trial

LARGE_ROWS = 14_000_000  # About 500 MB.
SMALL_ROWS = 2_000_000
SMALL_SECONDS = 2
WIDE_ROWS = 4_000_000


def append(trial: Trial) -> None:
    """Small batches go first, as their many requests also warm the JVM for the large ones."""
    small = {"batch_bytes": 1024, "in_flight": 4, "per_request": 16, "seconds": SMALL_SECONDS}
    loads = {
        "small": {"rows": trial.sized(SMALL_ROWS), **small},
        "large": {"rows": trial.sized(LARGE_ROWS), "batch_bytes": 1 << 20},
    }
    for batches, flags in loads.items():
        written = {side: Tally() for side in trial.sides}
        for side in trial.sides:
            side.tiering_service(False)
            side.run("create", batches, shape="events")
        with_bare_loop = batches == "large" and trial.setup.synced
        for run in trial.runs(warm_ups=3 if batches == "small" else 1):
            for side in trial.in_sequence(run):
                with side.measured() as cost:
                    sent = side.run("append", batches, **flags)
                written[side].add(sent)
                row = f"append-{batches}-{trial.durability}"
                trial.record(row, side.name, sent["rows"] / cost.cpu_seconds)
                if with_bare_loop:
                    trial.record("append-bytes", side.name, sent["bytes"] / sent["seconds"])
            if with_bare_loop and not trial.warming:
                with tempfile.TemporaryDirectory(dir=trial.directory) as directory:
                    bare = native("bare-append", directory, bytes=sent["bytes"])
                os.sync()
                trial.record("append-bytes", "bare", bare["bytes"] / bare["seconds"])
        for side in trial.sides:
            check_log(side, batches, written[side])
            side.drop(batches)


def fetch(trial: Trial) -> None:
    """From the page cache."""
    written = {}
    for side in trial.sides:
        side.tiering_service(False)
        side.run("create", "wide", shape="wide")
        with side.measured():
            written[side] = Tally().add(side.run("append", "wide", rows=trial.sized(WIDE_ROWS)))

    reads = {"fetch-whole": {"passes": 8}, "fetch-column": {"passes": 32, "column": 1}}
    for run in trial.runs(warm_ups=2):
        bare = native("bare-tcp", bytes=trial.sized(2 << 30))
        trial.record("fetch-bytes", "bare", bare["bytes"] / bare["seconds"])
        for side in trial.in_sequence(run):
            for row, flags in reads.items():
                with side.measured() as cost:
                    read = side.run("fetch", "wide", check=0, **flags)
                expect(f"the rows of {row}", read["rows"], flags["passes"] * written[side].rows)
                trial.record(row, side.name, read["rows"] / cost.cpu_seconds)
                if row == "fetch-whole":
                    trial.record("fetch-bytes", side.name, read["bytes"] / read["seconds"])
    for side in trial.sides:
        for flags in reads.values():
            check_log(side, "wide", written[side], **flags | {"passes": 1})
        side.drop("wide")
