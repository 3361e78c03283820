"""What a work needs of a system under test, and Tarn as one."""

import os
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from local_server import TARN, LocalServer

from harness import processes
from harness.native import Answer, native

BUCKETS = 64
BY_ID = f"DISTRIBUTED BY (id) INTO {BUCKETS} BUCKETS"
EVENTS = "id STRING, event_time TIMESTAMP_LTZ(3), event_type STRING, payload STRING"
KEYS = "id BIGINT PRIMARY KEY NOT ENFORCED, balance BIGINT, note STRING"
# Rounds come when a work asks for them.
NEVER = "1d"


def by_day(lake: str | None) -> dict[str, str]:
    """The option for a layout that only Tarn has."""
    return {f"table.datalake.{lake}.partition-spec": "days(event_time)"}


@dataclass(frozen=True)
class Setup:
    """What Fluss can only set for a whole cluster. Tarn always syncs."""

    lake: str | None
    synced: bool
    memory_limit: str | None = None  # Tarn's.


@dataclass
class Cost:
    cpu_seconds: float = 0
    seconds: float = 0


class Side(ABC):
    """Both sides get the same statements and the same client."""

    name: str
    address: str

    def __init__(self, directory: Path, setup: Setup) -> None:
        directory.mkdir()
        self.directory, self.setup = directory, setup
        self.warehouse = directory / "warehouse"

    @abstractmethod
    def start(self) -> None:
        """Returns once the servers listen, which may be before they serve."""

    @abstractmethod
    def wait_until_ready(self) -> None: ...

    @abstractmethod
    def kill(self) -> None: ...

    @abstractmethod
    def pids(self, tiering: bool = True) -> list[int]:
        """Of all server-side processes, with or without those that only tier."""

    @abstractmethod
    def prepare_round(self, table: str) -> Callable[[], None]:
        """Returns a function that tiers all of the table's new rows in one round."""

    @abstractmethod
    def tiering_service(self, wanted: bool) -> None:
        """Starts or ends whatever only tiering needs."""

    def tarn(self, *args: str) -> None:
        command = [str(TARN), *args, "--server", self.address]
        done = subprocess.run(command, capture_output=True, text=True, timeout=1800)
        if done.returncode != 0:
            raise RuntimeError(f"{self.name}: {' '.join(args)} failed: {done.stderr.strip()}")

    def run(self, load: str, *args: object, **flags: object) -> Answer:
        return native(load, self.address, *args, **flags)

    def create_lake_table(
        self, table: str, columns: str, options: dict[str, str] | None = None, layout: str = BY_ID
    ) -> None:
        """Of the mirrored layout, without compaction, and at Tarn's level of zstd."""
        settings = {
            "table.datalake.enabled": "true",
            "table.datalake.freshness": NEVER,
            "table.datalake.auto-compaction": "false",
            **(options or {}),
        }
        if self.setup.lake == "iceberg":
            settings["iceberg.write.parquet.compression-level"] = "1"  # Paimon's default.
        listed = ", ".join(f"'{key}' = '{value}'" for key, value in settings.items())
        self.tarn("sql", "-e", f"CREATE TABLE {table} ({columns}) {layout} WITH ({listed})")

    def drop(self, table: str) -> None:
        self.tarn("sql", "-e", f"DROP TABLE {table}")

    def lake_path(self, table: str) -> Path:
        return self.warehouse / ("fluss" if self.setup.lake == "iceberg" else "fluss.db") / table

    def lake_settings(self) -> dict[str, str]:
        kind = {"type": "hadoop"} if self.setup.lake == "iceberg" else {"metastore": "filesystem"}
        return kind | {"warehouse": self.warehouse.as_uri()}

    def lake_server_settings(self) -> dict[str, str]:
        if (lake := self.setup.lake) is None:
            return {}
        catalog = {f"datalake.{lake}.{key}": value for key, value in self.lake_settings().items()}
        return {"datalake.format": lake} | catalog

    @contextmanager
    def measured(self, tiering: bool = True) -> Iterator[Cost]:
        """Counts the servers' CPU time, with that of what they put off, such as compactions."""
        cost, pids = Cost(), self.pids(tiering)
        processes.settle(pids)
        before, start = processes.warm_cpu_seconds(pids), time.monotonic()
        yield cost
        cost.seconds = time.monotonic() - start
        cost.cpu_seconds = processes.settle(pids) - before
        os.sync()  # Or the other side's syncs would wait for this one's dirty pages.

    def tier(self, table: str) -> Cost:
        run_round = self.prepare_round(table)
        with self.measured() as cost:
            run_round()
        return cost


class TarnSide(Side):
    name = "tarn"

    def __init__(self, directory: Path, setup: Setup, prefix: Sequence[str] = ()) -> None:
        super().__init__(directory, setup)
        self.server = LocalServer(directory, self.lake_server_settings())
        if setup.memory_limit:
            self.server.settings["memory.limit"] = setup.memory_limit
        self.address, self.prefix = self.server.address, prefix
        self.started = False

    def start(self) -> None:
        self.started = True
        self.server.start(prefix=self.prefix)

    def wait_until_ready(self) -> None:
        """It is, once it has started."""

    def kill(self) -> None:
        if self.started:
            self.server.kill()

    def pids(self, tiering: bool = True) -> list[int]:
        return [self.server.process.pid]

    def create_lake_table(
        self, table: str, columns: str, options: dict[str, str] | None = None, layout: str = BY_ID
    ) -> None:
        super().create_lake_table(table, columns, options, layout)
        self.tarn("lake", "sync", table)  # The table's first round is over.

    def prepare_round(self, table: str) -> Callable[[], None]:
        return lambda: self.tarn("lake", "sync", table)

    def tiering_service(self, wanted: bool) -> None:
        """The server is that."""
