"""The rows of the comparison, with their targets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Unit:
    name: str
    scale: float
    less_is_better: bool = False


RATE = Unit("M rows a CPU-second", 1e-6)
BANDWIDTH = Unit("MB/s", 1e-6)
LATENCY = Unit("ms", 1e3, less_is_better=True)
MEMORY = Unit("MB", 1, less_is_better=True)
SECONDS = Unit("s", 1, less_is_better=True)


@dataclass(frozen=True)
class Row:
    """`bare` and `fluss` are the targets for Tarn's figure divided by that one's."""

    key: str
    title: str
    unit: Unit
    bare: float | None = None
    fluss: float | None = None
    limit: float | None = None

    def meets(self, value: float, target: float) -> bool:
        return value <= target if self.unit.less_is_better else value >= target


ROWS = [
    Row("tier-iceberg", "Tiering to Iceberg", RATE, 1, 5),
    Row("tier-paimon", "Tiering to Paimon", RATE, 1, 5),
    Row("tier-iceberg-by-day", "Tiering to Iceberg, by day", RATE, 0.85),
    Row("tier-paimon-by-day", "Tiering to Paimon, by day", RATE, 0.85),
    Row("tier-keys-iceberg", "Tiering upserts to Iceberg", RATE, fluss=5),
    Row("tier-keys-paimon", "Tiering upserts to Paimon", RATE, fluss=2),
    Row("append-bytes", "Durable append, 1 MiB batches", BANDWIDTH, 0.6),
    Row("append-large-synced", "Append, 1 MiB, Fluss synced", RATE, fluss=3),
    Row("append-large-unsynced", "Append, 1 MiB, Fluss unsynced", RATE, fluss=3),
    Row("append-small-synced", "Append, 1 KiB, Fluss synced", RATE, fluss=3),
    Row("append-small-unsynced", "Append, 1 KiB, Fluss unsynced", RATE, fluss=3),
    Row("fetch-bytes", "Fetch, whole batches", BANDWIDTH, 0.7),
    Row("fetch-whole", "Fetch, all 10 columns", RATE, fluss=2),
    Row("fetch-column", "Fetch, 1 of 10 columns", RATE, fluss=2),
    Row("latency", "Append to consumer, p99", LATENCY, 4, 1),
    Row("latency-busy", "Append to consumer while tiering, p99", LATENCY, 3, 1),
    Row("upserts-synced", "Upserts, Fluss synced", RATE, 0.6, 2),
    Row("upserts-unsynced", "Upserts, Fluss unsynced", RATE, fluss=2),
    Row("lookups", "Batched lookups", RATE, 0.6, 2),
    Row("upserts-cold", "Upserts, keys ten times their memory", RATE),
    Row("lookups-cold", "Batched lookups, keys ten times their memory", RATE),
    Row("client-append", "Client's row append", RATE, fluss=2),
    Row("client-poll", "Client's row poll", RATE, fluss=2),
    Row("memory", "Memory, appending and tiering", MEMORY, fluss=0.2, limit=512),
    Row("memory-by-day", "Memory, appending and tiering by day", MEMORY, limit=512),
    Row("start", "Start to first write", SECONDS, fluss=0.1, limit=0.5),
]
