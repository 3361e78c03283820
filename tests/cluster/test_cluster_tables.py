"""Nodes follow what changes, and read nothing of the tables that do not."""

import pytest
from support import wire
from support.cli import consume, create, eventually, ids, produce, tier
from support.http import call, table_url
from support.proxy import Proxy


class NoWatches(Proxy):
    def forward(self, request):
        return None if request.path == "/v3/watch" else super().forward(request)


def bytes_sent_by(etcd):
    lines = call("GET", f"{etcd.url}/metrics").text.splitlines()
    name = "etcd_network_client_grpc_sent_bytes_total "
    return next(float(line.removeprefix(name)) for line in lines if line.startswith(name))


def test_ddl_reads_as_much_of_etcd_among_many_tables_as_among_few(cluster, etcd):
    cluster.add(), cluster.add()

    def bytes_to_create(first, count):
        before = bytes_sent_by(etcd)
        cluster.sql("".join(f"CREATE TABLE t{first + i} (id INT);" for i in range(count)))
        return bytes_sent_by(etcd) - before

    among_few = bytes_to_create(0, 10)
    bytes_to_create(10, 100)
    assert bytes_to_create(110, 10) < 2 * among_few
    assert [row["buckets"] for row in cluster.settle()] == [60, 60]


def test_drops_leave_the_buckets_spread_evenly(cluster):
    cluster.add(), cluster.add()
    for number in range(6):
        create(cluster, f"t{number}", "id INT", lake=False)
        produce(cluster, f"t{number}", ids(0, 3))
    owners = cluster.owners()
    kept = [key[0] for key, node in owners.items() if node is cluster.nodes[0]]
    for table in {key[0] for key in owners} - set(kept):
        cluster.sql(f"DROP TABLE {table}")
    assert sorted(row["buckets"] for row in cluster.settle()) == [1, 2]
    assert [consume(cluster, table) for table in kept] == [ids(0, 3)] * 3


def test_a_node_whose_watch_does_not_work_follows_all_the_same(cluster, etcd):
    first = cluster.add()
    create(first, "gone", "id INT", lake=False)
    with NoWatches(etcd.url) as proxy:
        deaf = cluster.add(**{"cluster.etcd.endpoints": proxy.url})
        first.sql("DROP TABLE gone")
        create(first, "t", "id INT", lake=False, bucket_num=2, bucket_key="id")
        produce(deaf, "t", ids(0, 10))
        with wire.Wire(deaf) as connection, pytest.raises(wire.Refused, match="does not exist"):
            connection.table_id("gone")
        assert [row["buckets"] for row in cluster.settle()] == [1, 1]


def test_every_node_shows_the_rows_and_the_lag_of_buckets_on_other_nodes(cluster):
    cluster.add(), cluster.add()
    create(cluster, "t", "id INT")

    def history(node):
        return call("GET", table_url(node, "t", "")).json()["history"]

    eventually(lambda: all(map(history, cluster.nodes)))
    produce(cluster, "t", ids(0, 10))
    for node in cluster.nodes:
        eventually(lambda node=node: history(node)[-1]["lag_rows"] == 10)
        assert any(sample["rows_per_second"] > 0 for sample in history(node))
    tier(cluster, "t")
    for node in cluster.nodes:
        eventually(lambda node=node: history(node)[-1]["lag_rows"] == 0)
