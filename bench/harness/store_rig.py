"""A server whose lake is on MinIO behind a relay, and the figures that the relay gives."""

import json
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from local_server import LocalServer
from support import cli, http, stores
from support.relay import Relay, depth, lake_settings

DELAY = 0.1


@dataclass(frozen=True)
class Cost:
    """Of one piece of work. `trips` is the most requests that came one after another."""

    delays: float
    trips: int
    requests: int
    megabytes: float

    def __str__(self) -> str:
        counts = f"{self.trips} in a row, {self.requests:,} requests, {self.megabytes:.2f} MB"
        return f"{self.delays:.1f} delays ({counts})"


def median_cost(costs: Sequence[Cost]) -> Cost:
    middle = statistics.median_low(cost.delays for cost in costs)
    return next(cost for cost in costs if cost.delays == middle)


@dataclass(frozen=True)
class Figure:
    """A cell of the table. `meets` is None for a figure that has no target."""

    text: str
    meets: bool | None = None


type Figures = dict[str, Figure]


@dataclass
class Rig:
    """The relay has no delay but in `slow` and `cost`, so that setting up is quick."""

    lake: str
    folder: str
    minio: str
    relay: Any
    server: LocalServer

    @contextmanager
    def slow(self, delay: float = DELAY) -> Iterator[None]:
        self.relay.delay = delay
        try:
            yield
        finally:
            self.relay.delay = 0

    def cost(self, work: Callable[[], object], delay: float = DELAY) -> Cost:
        with self.slow(delay), self.relay.watch() as seen:
            start = time.perf_counter()
            work()
            seconds = time.perf_counter() - start
        size = sum(request.sent + request.received for request in seen)
        return Cost(seconds / DELAY, depth(seen), len(seen), size / 1e6)

    def cold_cost(self, work: Callable[[], object], delay: float = DELAY) -> Cost:
        """Straight after a restart, so that what the server reads at its start counts too."""
        self.server.stop()
        with self.slow(delay):
            self.server.start()
            return self.cost(work, delay)

    def settle(self) -> None:
        """Until the server has sent no request for a second."""
        count = -1
        while count != (count := len(self.relay.requests)):
            time.sleep(1)

    def create(self, table: str, columns: str, buckets: int = 1, **options: str) -> None:
        """It is tiered only when asked. The option `spec` is the lake's partition spec."""
        if spec := options.pop("spec", None):
            options[f"table.datalake.{self.lake}.partition-spec"] = spec
        distribution = f"DISTRIBUTED BY (id) INTO {buckets} BUCKETS" if buckets > 1 else ""
        cli.create(self.server, table, columns, distribution=distribution, **options)

    def write(self, table: str, rows: Sequence[dict[str, object]]) -> None:
        response = http.call("POST", http.table_url(self.server, table), data=cli.json_lines(rows))
        response.raise_for_status()

    def sync(self, table: str) -> None:
        self.server.run("lake", "sync", table)

    def value(self, query: str) -> Any:
        row: dict[str, Any] = json.loads(self.server.run("sql", "--format=json", "-e", query))
        return next(iter(row.values()))

    def path(self, table: str) -> str:
        """The table's folder, from the bucket on."""
        return f"lake/{self.folder}/fluss{'.db' if self.lake == 'paimon' else ''}/{table}"

    def data_files(self, table: str) -> int:
        return sum(
            path.endswith(".parquet") for path in stores.objects(self.minio, self.path(table))
        )


@contextmanager
def make_rig(directory: Path, minio: str, lake: str, work: str) -> Iterator[Rig]:
    folder = f"{work}-{lake}"
    (directory / folder).mkdir()
    with Relay(minio) as relay:
        settings = lake_settings(relay.url, lake, folder) | {"log.retention.check-interval": "1s"}
        with LocalServer(directory / folder, settings) as server:
            yield Rig(lake, folder, minio, relay, server)
