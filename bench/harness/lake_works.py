"""Tiering event rows, and all that is done with a large primary-key table."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from harness import processes
from harness.checks import Tally, check_event_lake, check_key_lake, check_updates, expect
from harness.native import native
from harness.sides import EVENTS, KEYS, Side, by_day
from harness.trial import Trial, progress

ROUND_ROWS = 3_000_000
DAYS = 30
KEY_COUNT = 10_000_000
ROUND_UPDATES = 500_000
LOOKUPS = 1_000_000


def tier_events(trial: Trial) -> None:
    """The layout by day comes last, so that it adds nothing to the memory of the other."""
    for side in trial.sides:
        side.tiering_service(True)
    tier_table(trial, "events", trial.sides, "")
    tarn = [side for side in trial.sides if side.name == "tarn"]
    tier_table(trial, "by_day", tarn, "-by-day")


def tier_table(trial: Trial, table: str, sides: Sequence[Side], suffix: str) -> None:
    lake, rows = trial.setup.lake, trial.sized(ROUND_ROWS)
    row = f"tier-{lake}{suffix}"
    written = {side: Tally() for side in sides}
    for side in sides:
        side.create_lake_table(table, EVENTS, by_day(lake) if suffix else None)
    for run in trial.runs(warm_ups=2):
        if not trial.warming:
            bare = native("bare", rows)
            trial.record(row, "bare", bare["rows"] / bare["cpu_seconds"])
        for side in filter(written.__contains__, trial.in_sequence(run)):
            processes.forget_peaks(side.pids())
            written[side].add(side.run("load", table, rows, DAYS) | {"rows": rows})
            trial.record(row, side.name, rows / side.tier(table).cpu_seconds)
            check_event_lake(side, table, written[side])
            if lake == "iceberg":
                trial.record(f"memory{suffix}", side.name, processes.peak_resident_mb(side.pids()))
    for side in sides:
        side.drop(table)


def fill_keys(side: Side, keys: int) -> None:
    side.tiering_service(True)
    side.create_lake_table("accounts", KEYS)
    with side.measured(tiering=False) as loaded:
        side.run("put", "accounts", keys=keys)
    tiered = side.tier("accounts")
    rates = f"{keys / loaded.cpu_seconds:,.0f} and tiered {keys / tiered.cpu_seconds:,.0f}"
    progress(f"  {side.name} loaded {rates} new keys a CPU-second")


def change_keys(trial: Trial) -> None:
    """Loads the keys once. Each run updates some at random, tiers those, and looks others up."""
    keys, updates, lookups = map(trial.sized, (KEY_COUNT, ROUND_UPDATES, LOOKUPS))
    upserts_row = f"upserts-{trial.durability}"
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda side: fill_keys(side, keys), trial.sides))

    for run in trial.runs(warm_ups=1):
        # Lookups, and Tarn against RocksDB, are the same at either of Fluss's settings.
        if trial.setup.synced:
            bare = native("bare-rocks", trial.directory, keys=keys, rows=updates, seed=run)
            for row, loop in ((upserts_row, bare["put"]), ("lookups", bare["get"])):
                trial.record(row, "bare", loop["rows"] / loop["cpu_seconds"])
        for side in trial.in_sequence(run):
            with side.measured(tiering=False) as cost:
                put = side.run("put", "accounts", keys=keys, rows=updates, seed=run)
            trial.record(upserts_row, side.name, put["rows"] / cost.cpu_seconds)
            cost = side.tier("accounts")
            trial.record(f"tier-keys-{trial.setup.lake}", side.name, put["rows"] / cost.cpu_seconds)
            check_updates(side, "accounts", run, put["distinct"])
            if not trial.setup.synced:
                continue
            with side.measured(tiering=False) as cost:
                # It checks each row. Its keys are not those that were just written.
                found = side.run("lookup", "accounts", keys=keys, rows=lookups, seed=1000 + run)
            trial.record("lookups", side.name, found["rows"] / cost.cpu_seconds)
    for side in trial.sides:
        peak = processes.peak_resident_mb(side.pids(tiering=False))
        progress(f"  {side.name} has held up to {peak:,.0f} MB")

    totals = {side.name: check_key_lake(side, "accounts", keys) for side in trial.sides}
    for side in trial.sides:
        expect(f"the total of {side.name}'s balances", totals[side.name], totals["tarn"])
        side.drop("accounts")


def change_cold_keys(trial: Trial) -> None:
    """The same updates and lookups, by a Tarn that has memory for a tenth of the keys."""
    keys, updates, lookups = map(trial.sized, (KEY_COUNT, ROUND_UPDATES, LOOKUPS))
    for side in trial.sides:
        fill_keys(side, keys)
        for run in trial.runs(warm_ups=1):
            with side.measured() as cost:
                put = side.run("put", "accounts", keys=keys, rows=updates, seed=run)
            trial.record("upserts-cold", side.name, put["rows"] / cost.cpu_seconds)
            with side.measured() as cost:
                found = side.run("lookup", "accounts", keys=keys, rows=lookups, seed=1000 + run)
            trial.record("lookups-cold", side.name, found["rows"] / cost.cpu_seconds)
        side.tier("accounts")
        side.drop("accounts")
