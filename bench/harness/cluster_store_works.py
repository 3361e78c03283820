"""A cluster whose store is far away: how soon it acknowledges, and how soon it hands over."""

import signal
import statistics
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from local_server import LocalServer
from support import cli, wire
from support.cluster import Cluster, Etcd
from support.history import select
from support.relay import Relay

CLIENTS = 8
WRITES = 30
BUCKETS = 16
MOVED_BUCKETS = 512
KEYED = "id INT PRIMARY KEY NOT ENFORCED, v INT"

# The key 1 and its row. A node takes them in whichever bucket they are sent to.
ROW = wire.record(b"\x01", b"\x00\x01\x01")


@contextmanager
def distant_cluster(
    directory: Path, minio: str, settings: dict[str, str]
) -> Iterator[tuple[Any, Any]]:
    """A cluster with no node yet, and the relay in front of its store, with no delay yet."""
    name = f"cluster-{uuid.uuid4().hex}"
    (home := directory / name).mkdir(parents=True)
    settings = {"log.retention.check-interval": "1min", **settings}
    with (
        Relay(minio) as relay,
        Etcd(home / "etcd") as etcd,
        Cluster(home, etcd.url, minio, name, **settings, **{"s3.endpoint": relay.url}) as cluster,
    ):
        yield cluster, relay


def refused_buckets(connection: Any, key: int, request: bytes) -> list[int]:
    answer = connection.call(key, request, version=int(key == wire.PUT))
    return [part[2][0] for part in map(wire.decode, answer[1]) if 3 in part]


def upserts(table: int, buckets: Sequence[int]) -> bytes:
    request: bytes = wire.put_request(table, dict.fromkeys(buckets, wire.key_batch(ROW)))
    return request


def appends(table: int, buckets: Sequence[int]) -> bytes:
    request: bytes = wire.produce_request(table, dict.fromkeys(buckets, wire.batch(wire.ints(1))))
    return request


def median_seconds(node: LocalServer, key: int, request: bytes, delay: float) -> float:
    """Of several clients, which start at different times and each write as soon as they may."""

    def write(client: int) -> list[float]:
        time.sleep(delay * client / CLIENTS)
        times = []
        with wire.Wire(node) as connection:
            for _ in range(WRITES):
                start = time.monotonic()
                if refused_buckets(connection, key, request):
                    raise RuntimeError(f"a write was refused:\n{node.log()}")
                times.append(time.monotonic() - start)
        return times

    with ThreadPoolExecutor(CLIENTS) as pool:
        return statistics.median(each for own in pool.map(write, range(CLIENTS)) for each in own)


def acknowledgement(directory: Path, minio: str, delay: float) -> dict[str, float]:
    """The median seconds of "appends" and of "upserts", each to all buckets of a table."""
    works: dict[str, tuple[str, int, Callable[[int, Sequence[int]], bytes]]] = {
        "appends": ("id INT", wire.PRODUCE, appends),
        "upserts": (KEYED, wire.PUT, upserts),
    }
    with distant_cluster(directory, minio, {}) as (cluster, relay):
        node = cluster.add()
        relay.delay = delay
        seconds = {}
        for name, (columns, key, request_of) in works.items():
            cli.create(node, name, columns, lake=False, bucket_num=BUCKETS)
            with wire.Wire(node) as connection:
                request = request_of(connection.table_id(name), range(BUCKETS))
            seconds[name] = median_seconds(node, key, request, delay)
        return seconds


def write_everywhere(node: LocalServer, table: int, buckets: list[int]) -> None:
    """Returns once each bucket has taken a write. While any refuses, only one is tried."""
    deadline = time.monotonic() + 120
    with wire.Wire(node) as connection:
        while buckets := refused_buckets(connection, wire.PUT, upserts(table, buckets)):
            while refused_buckets(connection, wire.PUT, upserts(table, buckets[-1:])):
                if time.monotonic() > deadline:
                    raise RuntimeError(f"{len(buckets)} buckets take no writes")
                time.sleep(0.02)


def handover(directory: Path, minio: str, delay: float) -> float:
    """Seconds from a node's SIGTERM until another has taken a write to each of its key buckets.

    Each bucket has a key checkpoint, and changes after it.
    """
    with distant_cluster(directory, minio, {"kv.snapshot.interval": "1s"}) as (cluster, relay):
        leaver, heir = cluster.add(), cluster.add()
        cli.create(leaver, "t", KEYED, lake=False, bucket_num=2 * MOVED_BUCKETS)
        moved = [key[2] for key, node in cluster.owners().items() if node is leaver]
        with wire.Wire(leaver) as connection:
            table = connection.table_id("t")
        write_everywhere(leaver, table, moved)
        cli.eventually(lambda: len(cluster.objects(".keys")) == MOVED_BUCKETS)
        relay.delay = delay
        write_everywhere(leaver, table, moved)

        start = time.monotonic()
        leaver.process.send_signal(signal.SIGTERM)
        write_everywhere(heir, table, moved)
        seconds = time.monotonic() - start
        leaver.process.wait(60)
        cluster.nodes.remove(leaver)
        relay.delay = 0
        if (rows := len(select(cluster, "SELECT * FROM t"))) != MOVED_BUCKETS:
            raise RuntimeError(f"the table has {rows} rows")
        return seconds
