"""Three nodes on real etcd and MinIO: acknowledgement, requests, failover and restore of keys."""

import argparse
import base64
import http.client
import json
import re
import signal
import statistics
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from local_server import BUILD, LocalServer
from support import stores, wire
from support.cli import eventually
from support.cluster import Cluster, Etcd

WINDOW_MS = 10
MOST_SECONDS = {signal.SIGKILL: 10, signal.SIGTERM: 2}
BUCKETS = 300
BATCH = wire.batch(wire.ints(*range(200)))


def median_ms(call: Callable[[], object], count: int) -> float:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def bare_ms(url: str, method: str, path: str, body: bytes, headers: dict[str, str]) -> float:
    connection = http.client.HTTPConnection(url.removeprefix("http://"))

    def call() -> None:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        response.read()
        if response.status != 200:
            sys.exit(f"{url} answers {response.status}")

    return median_ms(call, 200)


def etcd_requests(etcd: Any) -> float:
    connection = http.client.HTTPConnection(etcd.url.removeprefix("http://"))
    connection.request("GET", "/metrics")
    text = connection.getresponse().read().decode()
    return sum(map(float, re.findall(r"^grpc_server_started_total\S* (\S+)$", text, re.M)))


def journal_objects(cluster: Any, etcd: Any) -> int:
    pairs = etcd.keys(f"{cluster.prefix}session/")["kvs"]
    journals = [pair for pair in pairs if base64.b64decode(pair["key"]).endswith(b"/journal")]
    return sum(int(base64.b64decode(pair["value"])) for pair in journals)


class Writer(threading.Thread):
    """Writes to some buckets of one node, a request at a time, and follows them if they move."""

    def __init__(self, nodes: list[LocalServer], table: int, buckets: list[int]) -> None:
        super().__init__(daemon=True)
        self.nodes = nodes
        self.request = wire.produce_request(table, dict.fromkeys(buckets, BATCH))
        self.acknowledged: list[float] = []
        self.done = False
        self.start()

    def run(self) -> None:
        while not self.done:
            for node in self.nodes:
                with suppress(OSError, struct.error, wire.Refused), wire.Wire(node) as connection:
                    while not self.done:
                        for part in connection.call(wire.PRODUCE, self.request)[1]:
                            wire.checked(wire.decode(part), 3)
                        self.acknowledged.append(time.monotonic())
            time.sleep(0.01)

    def finish(self) -> list[float]:
        """The times between acknowledgements."""
        self.done = True
        self.join()
        return [b - a for a, b in zip(self.acknowledged, self.acknowledged[1:], strict=False)]


def buckets_of(cluster: Any, node: LocalServer) -> list[int]:
    return [key[2] for key, owner in cluster.owners().items() if owner is node]


def measure_writes(cluster: Any, etcd: Any, table: int, seconds: float) -> bool:
    signed = stores.signed("PUT", f"{cluster.minio}/lake/bare", BATCH).request.headers
    put_ms = bare_ms(cluster.minio, "PUT", "/lake/bare", BATCH, dict(signed))
    change = json.dumps({"success": [{"request_put": {"key": "YmFyZQ=="}}]}).encode()
    txn_ms = bare_ms(etcd.url, "POST", "/v3/kv/txn", change, {})
    limit_ms = WINDOW_MS + 2 * (put_ms + txn_ms)
    print(f"  a bare PUT takes {put_ms:.1f} ms, and a bare transaction {txn_ms:.1f} ms")

    owned = [buckets_of(cluster, node) for node in cluster.nodes]
    writer = Writer(cluster.nodes, table, owned[0][:1])
    time.sleep(seconds)
    ack_ms = statistics.median(writer.finish()) * 1000
    print(f"  acknowledgement p50 {ack_ms:.1f} ms; the limit is {limit_ms:.1f}")

    for count in (0, 1, BUCKETS // 3):
        writers = [Writer(cluster.nodes, table, each[:count]) for each in owned if count]
        objects, requests = journal_objects(cluster, etcd), etcd_requests(etcd)
        time.sleep(seconds)
        object_rate = (journal_objects(cluster, etcd) - objects) / seconds / 3
        request_rate = (etcd_requests(etcd) - requests) / seconds / 3
        for each in writers:
            each.finish()
        rates = f"{object_rate:.0f} journal objects and {request_rate:.0f} etcd requests"
        print(f"  {count:>3} busy buckets a node: {rates} a second and node")
    return ack_ms <= limit_ms


def measure_failover(cluster: Any, table: int, how: signal.Signals, seconds: float) -> bool:
    node = cluster.nodes[0]
    writer = Writer(cluster.nodes, table, buckets_of(cluster, node)[:1])
    time.sleep(seconds)
    node.process.send_signal(how)
    node.process.wait()
    ended = time.monotonic()
    eventually(lambda: writer.acknowledged[-1] > ended)
    pause = max(writer.finish())
    print(f"  writes resume {pause:.2f} s after {how.name}; the limit is {MOST_SECONDS[how]}")
    node.start()
    cluster.settle()
    return pause <= MOST_SECONDS[how]


def measure_restore(cluster: Any, keys: int) -> None:
    columns = "id BIGINT PRIMARY KEY NOT ENFORCED, balance BIGINT, note STRING"
    cluster.sql(f"CREATE TABLE k ({columns}) DISTRIBUTED INTO 1 BUCKETS")
    load = [BUILD / "bench" / "tarn_bench", "upsert", cluster.address, "k", keys, keys, 0]
    subprocess.check_output(list(map(str, load)))
    eventually(lambda: cluster.objects(f"/{keys:020}-"))
    owner = cluster.owners()["fluss.k", None, 0]
    cluster.nodes.remove(owner)
    cluster.destroy(owner)
    restored = re.compile(r"of fluss.k from a checkpoint of (\d+) bytes in (\d+) ms")
    found = eventually(lambda: restored.search("".join(node.log() for node in cluster.nodes)))
    size, taken = int(found[1]), int(found[2]) / 1000
    print(f"  {keys:,} keys, a checkpoint of {size / 1e6:.0f} MB, are restored in {taken:.1f} s:")
    print(f"  {taken / size * 1e9:.0f} s a GB of checkpoint, or {keys / taken:,.0f} keys a second")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench cluster", description=__doc__)
    parser.add_argument("--seconds", type=float, default=9, help="of each load")
    parser.add_argument("--keys", type=int, default=10_000_000)
    args = parser.parse_args()
    settings = {"cluster.lease-time": "5s", "log.retention.check-interval": "1min"}
    settings |= {"kv.snapshot.interval": "10s"}
    with (
        tempfile.TemporaryDirectory() as directory,
        stores.minio(Path(directory)) as minio,
        Etcd(Path(directory) / "etcd") as etcd,
        Cluster(Path(directory), etcd.url, minio, "bench", **settings) as cluster,
    ):
        for _ in range(3):
            cluster.add()
        cluster.sql(f"CREATE TABLE t (id INT) DISTRIBUTED INTO {BUCKETS} BUCKETS")
        with wire.Wire(cluster.nodes[0]) as connection:
            table = connection.table_id("t")
        print(f"Three nodes, one etcd and one MinIO on loopback; {BUCKETS} buckets")
        met = [measure_writes(cluster, etcd, table, args.seconds)]
        met += [measure_failover(cluster, table, how, args.seconds) for how in MOST_SECONDS]
        measure_restore(cluster, args.keys)
    if not all(met):
        sys.exit("a target was missed")


if __name__ == "__main__":
    main()
