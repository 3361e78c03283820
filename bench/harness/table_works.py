"""What CREATE TABLE and doing nothing cost, among few tables ("a") and among many ("b")."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from local_server import LocalServer
from support import wire
from support.cluster import Cluster, Etcd

from harness import processes
from harness.trial import Trial

FEW, MANY = 100, 10_000
CREATED = 20
IDLE_SECONDS = 60  # Some work comes once a minute.


def descriptor(number: int) -> bytes:
    """Every other table has a primary key."""
    columns = [{"name": name, "data_type": {"type": "INTEGER"}} for name in ("id", "v")]
    schema = {"version": 1, "columns": columns, **({"primary_key": ["id"]} if number % 2 else {})}
    table = {"version": 1, "schema": schema, "partition_key": [], "bucket_key": []}
    rest = {"bucket_count": 2, "properties": {}, "custom_properties": {}}
    return json.dumps(table | rest).encode()


def create_tables(node: LocalServer, first: int, count: int) -> None:
    with wire.Wire(node) as connection:
        for number in range(first, first + count):
            request = (1, wire.table_path(f"t{number}")), (2, descriptor(number)), (3, 0)
            connection.call(wire.CREATE_TABLE, wire.encode(*request))


@contextmanager
def running(directory: Path, nodes: int) -> Iterator[tuple[LocalServer, Sequence[int]]]:
    """One of the nodes, and the processes of all of them and of their etcd."""
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=directory)))
        if nodes == 1:
            node = stack.enter_context(LocalServer(home))
            yield node, [node.process.pid]
            return
        etcd = stack.enter_context(Etcd(home / "etcd"))
        cluster = stack.enter_context(Cluster(home, etcd.url, "", "tables"))
        # No table has a lake or a row, so a folder is as good as a store.
        cluster.settings = {
            "cluster.etcd.endpoints": etcd.url,
            "remote.data.dir": str(home / "remote"),
        }
        members = [cluster.add() for _ in range(nodes)]
        yield members[0], [each.process.pid for each in (*members, etcd)]


def tables(trial: Trial, row: str, nodes: int) -> None:
    count = 0
    with running(trial.directory, nodes) as (node, pids):
        for who, wanted in (("a", trial.sized(FEW)), ("b", trial.sized(MANY))):
            create_tables(node, count, max(wanted - count, 0))
            count = max(wanted, count)
            # Each new table is sampled and examined once, within a few seconds.
            processes.busy_share(pids, min(5, IDLE_SECONDS * trial.size))
            processes.settle(pids)
            share = processes.busy_share(pids, IDLE_SECONDS * min(trial.size, 1))
            trial.record(f"{row}-idle", who, share)
            for _ in trial.runs(warm_ups=1):
                before = processes.cpu_seconds(pids)
                create_tables(node, count, CREATED)
                count += CREATED
                trial.record(f"{row}-create", who, (processes.cpu_seconds(pids) - before) / CREATED)
