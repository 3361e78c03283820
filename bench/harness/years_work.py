"""An hourly partitioned table with an independent lake, after half a year and after five years.

The hours lie in the past. Each step writes a week of them, and then lowers the table's retention by
a week, so partitions come and expire as if the clock had moved on.
"""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from harness.checks import expect
from harness.scale_works import fresh_server
from harness.sides import TarnSide
from harness.trial import Trial

HOURS = 5 * 365 * 24
WEEK = 7 * 24
ROUNDS = 20
TABLE = "hours"
RETENTION = "table.auto-partition.num-retention"
SNAPSHOT_TIME = "table.datalake.snapshot.time-retained"


class Years:
    def __init__(self, side: TarnSide, lake: str, hours: int) -> None:
        self.side, self.now, self.age, self.rows = side, datetime.now(UTC), hours, 0
        options = {
            f"table.datalake.{lake}.partition-spec": "hours(at)",
            "table.datalake.auto-compaction": "true",
            "table.auto-partition.enabled": "true",
            "table.auto-partition.time-unit": "HOUR",
            "table.auto-partition.time-zone": "UTC",
            RETENTION: "-1",
            SNAPSHOT_TIME: "0s",
        }
        layout = "DISTRIBUTED BY (id) INTO 2 BUCKETS PARTITIONED BY (hr)"
        side.create_lake_table(TABLE, "id INT, at TIMESTAMP(3), hr STRING", options, layout)

    def alter(self, key: str, value: object) -> None:
        self.side.tarn("sql", "-e", f"ALTER TABLE {TABLE} SET ('{key}' = '{value}')")

    def write(self, ages: range) -> None:
        """A row for each hour that is this long ago."""
        times = (self.now - timedelta(hours=age) for age in ages)
        lines = (f"{self.rows},{at:%Y-%m-%d %H:00:00},{at:%Y%m%d%H}\n" for at in times)
        path = self.side.directory / "rows.csv"
        path.write_text("id,at,hr\n" + "".join(lines))
        self.side.tarn("produce", TABLE, str(path))
        self.rows += len(ages)

    def advance_to(self, age: int) -> None:
        self.alter(SNAPSHOT_TIME, "0s")
        while self.age > age:
            step = min(WEEK, self.age - age)
            self.write(range(self.age, self.age - step, -1))
            self.side.tarn("lake", "sync", TABLE)
            self.age -= step
            self.alter(RETENTION, self.age + WEEK)
        self.side.tarn("lake", "sync", TABLE)
        self.alter(SNAPSHOT_TIME, "1h")
        self.side.tarn("lake", "sync", TABLE)

    def files(self) -> set[Path]:
        return {path for path in self.side.lake_path(TABLE).rglob("*") if path.is_file()}

    def cost_of_round(self) -> tuple[float, float]:
        """The CPU time and the new bytes of a round of one row."""
        before = self.files()
        with self.side.measured() as cost:
            for _ in range(ROUNDS):
                self.write(range(self.age + 1, self.age + 2))
                self.side.tarn("lake", "sync", TABLE)
        written = sum(path.stat().st_size for path in self.files() - before)
        return cost.cpu_seconds / ROUNDS, written / ROUNDS


def years(trial: Trial, lake: str) -> None:
    """It takes minutes, so it runs once."""
    hours = trial.sized(HOURS)
    with fresh_server(trial, lake) as side:
        table = Years(side, lake, hours)
        for who, age in (("a", hours - max(hours // 10, 1)), ("b", 0)):
            table.advance_to(age)
            seconds, written = table.cost_of_round()
            trial.record(f"years-{lake}", who, seconds)
            trial.record(f"years-{lake}-bytes", who, written)
        counted = side.server.run(
            "sql", "--format=csv", "-e", f"SELECT count(id) FROM {TABLE}$lake"
        )
        expect("rows in the lake", int(counted.split()[-1]), table.rows)
