"""A cluster on a store that is slow: what is in flight at once, and what counts meanwhile."""

import base64
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from support import wire
from support.cli import consume, create, eventually, ids, produce
from support.history import select
from support.relay import Relay, kinds

KEYED = "id INT PRIMARY KEY NOT ENFORCED, v INT"
DENIED = (403, {}, b"<Error><Code>AccessDenied</Code><Message>No.</Message></Error>")


@pytest.fixture
def relay(cluster, minio):
    with Relay(minio) as running:
        cluster.settings |= {"s3.endpoint": running.url, "log.retention.check-interval": "1h"}
        yield running


def journal_object(request):
    """Its sequence, if the request uploads one."""
    found = request.method == "PUT" and re.search(r"/journal-(\d+)$", request.path)
    return found and int(found[1])


def recorded(cluster, etcd):
    (pair,) = etcd.keys(f"{cluster.prefix}session/1/journal")["kvs"]
    return int(base64.b64decode(pair["value"]))


class Writer:
    """Sends each row in a batch of its own, on a connection of its own."""

    def __init__(self, node, relay):
        create(node, "t", "id INT", lake=False)
        self.node, self.relay, self.pool = node, relay, ThreadPoolExecutor(16)
        with wire.Wire(node) as connection:
            self.table, self.id = connection.table_id("t"), connection.new_writer()

    def write(self, row):
        with wire.Wire(self.node) as connection:
            batch = wire.batch(wire.ints(row), writer=self.id, sequence=row)
            return connection.produce(self.table, batch)

    def start(self, row):
        """Returns once the row's object is on its way."""
        answer = self.pool.submit(self.write, row)
        eventually(lambda: row + 1 in map(journal_object, self.relay.requests))
        return answer


def test_later_objects_are_stored_while_one_is_held_and_count_only_after_it(cluster, relay, etcd):
    writer = Writer(node := cluster.add(), relay)
    assert writer.write(0) == 0
    with relay.hold(lambda request: journal_object(request) == 2):
        answers = [writer.start(row) for row in (1, 2, 3)]
        eventually(lambda: len(cluster.objects("/journal-")) == 3)
        assert recorded(cluster, etcd) == 1
        assert not any(answer.done() for answer in answers)
        assert consume(node, "t") == ids(0, 1)
    assert [answer.result() for answer in answers] == [1, 2, 3]
    assert recorded(cluster, etcd) == 4
    assert consume(node, "t") == ids(0, 4)


def test_an_object_that_fails_refuses_the_writes_after_it_and_each_is_stored_once(
    cluster, relay, etcd
):
    writer = Writer(node := cluster.add(), relay)
    relay.fault = lambda request: DENIED if journal_object(request) == 1 else None
    with relay.hold(lambda request: journal_object(request) == 1):
        answers = [writer.start(row) for row in (0, 1, 2)]
        eventually(lambda: len(cluster.objects("/journal-")) == 2)
    for answer in answers:
        with pytest.raises(wire.Refused, match="writes are refused"):
            answer.result()
    assert recorded(cluster, etcd) == 0
    assert consume(node, "t") == []

    relay.fault = lambda request: None
    eventually(lambda: len(consume(node, "t")) == 3)
    assert [writer.write(row) for row in range(4)] == [0, 1, 2, 3]
    assert consume(node, "t") == ids(0, 4)
    assert [journal_object(request) for request in relay.requests].count(2) == 1


@pytest.mark.parametrize("fault", [DENIED, None], ids=["never stored", "stored late"])
def test_a_kill_while_an_object_is_held_loses_no_acknowledged_row(cluster, relay, fault):
    writer = Writer(first := cluster.add(**{"cluster.lease-time": "2s"}), relay)
    assert writer.write(0) == 0
    with relay.hold(lambda request: journal_object(request) == 2):
        answers = [writer.start(row) for row in (1, 2, 3)]
        eventually(lambda: len(cluster.objects("/journal-")) == 3)
        cluster.destroy(cluster.nodes.pop())
        relay.fault = lambda request: (
            fault if "/sessions/1/journal-" in request.path and (journal_object(request)) else None
        )
    assert all(answer.exception() for answer in answers)

    writer.node = cluster.add()
    cluster.settle()
    assert writer.node is not first and consume(cluster, "t") == ids(0, 1)
    assert [writer.write(row) for row in range(4)] == [0, 1, 2, 3]
    assert consume(cluster, "t") == ids(0, 4)
    eventually(lambda: not cluster.objects("/sessions/1/"))


def test_a_node_has_only_so_many_objects_in_flight_and_then_gathers(cluster, relay):
    writer = Writer(cluster.add(), relay)
    with ExitStack() as stack:
        with relay.hold(journal_object):
            answers = [writer.start(row) for row in range(12)]
            # These are answered as soon as they are queued.
            connection = stack.enter_context(wire.Wire(writer.node))
            for row in range(12, 20):
                assert connection.produce(writer.table, wire.batch(wire.ints(row)), acks=1) == row
        assert [answer.result() for answer in answers] == list(range(12))
    eventually(lambda: consume(cluster, "t") == ids(0, 20))
    assert len(cluster.objects("/journal-")) == 13


def test_one_object_carries_an_upsert_to_all_buckets(cluster, relay):
    node = cluster.add(**{"cluster.journal.window": "5s"})
    create(node, "k", KEYED, lake=False, bucket_num=64)
    batches = dict.fromkeys(range(64), wire.key_batch(wire.record(b"\x01", b"\x00\x01\x01")))
    with wire.Wire(node) as connection, relay.watch() as seen:
        request = wire.put_request(connection.table_id("k"), batches)
        answer = connection.call(wire.PUT, request, version=1)
    assert [wire.checked(wire.decode(part), 3)[5] for part in answer[1]] == [[1]] * 64
    assert list(filter(None, map(journal_object, seen))) == [1]


def test_keys_are_restored_side_by_side_with_one_listing_and_a_read_each(cluster, relay):
    first = cluster.add(**{"kv.snapshot.interval": "1s"})
    create(first, "k", KEYED, lake=False, bucket_num=40)
    produce(first, "k", rows := [{"id": i, "v": -i} for i in range(1000)])
    eventually(lambda: len(cluster.objects(".keys")) == 40)
    cluster.nodes.pop().stop()
    with relay.watch() as seen:
        with relay.hold(lambda request: request.path.endswith(".keys")) as held:
            cluster.add()
            eventually(lambda: len(held) == 40)
        cluster.settle()
    assert kinds(request for request in seen if "/keys/" in request.name) == {"LIST": 1, "GET": 40}
    assert select(cluster, "SELECT * FROM k ORDER BY id") == rows


def test_a_large_key_checkpoint_is_read_ahead_also_after_its_listing_has_failed(cluster, relay):
    first = cluster.add(**{"kv.snapshot.interval": "1s"})
    create(first, "k", "id INT PRIMARY KEY NOT ENFORCED, body STRING", lake=False)
    produce(first, "k", rows := [{"id": i, "body": os.urandom(5000).hex()} for i in range(1200)])
    eventually(lambda: cluster.objects(f"/{len(rows):020}-"))
    cluster.nodes.pop().stop()
    relay.fault = lambda request: DENIED if request.name.endswith("/keys/") else None
    with relay.hold(lambda request: request.method == "GET" and ".keys" in request.path) as held:
        node = cluster.add()
        eventually(lambda: "cannot restore the keys" in node.log())
        relay.fault = lambda request: None
        eventually(lambda: len(held) >= 4)
    assert select(cluster, "SELECT * FROM k ORDER BY id") == rows
    assert "from a checkpoint of" in node.log()


def test_the_journal_is_deleted_in_bulk_and_an_idle_cluster_then_sends_nothing(
    cluster, relay, etcd
):
    cluster.settings |= {
        "log.retention.check-interval": "500ms",
        "cluster.etcd.compaction-interval": "1s",
    }
    writer = Writer(cluster.add(), relay)
    with relay.hold(lambda request: "/image-" in request.path) as held:
        writer.write(0)
        eventually(lambda: held)
        for row in range(1, 20):
            writer.write(row)
    eventually(lambda: not cluster.objects("/journal-") and len(cluster.objects("/image-")) == 1)
    assert kinds(relay.requests)["DELETE"] <= 3

    # etcd's history is compacted each second, up to where it was a second before.
    with relay.watch() as seen:
        for _ in range(2):
            create(cluster, f"t{len(etcd.names(cluster.prefix))}", "id INT", lake=False)
            old = int(etcd.keys(cluster.prefix)["header"]["revision"]) - 1
            eventually(lambda old=old: "compacted" in str(etcd.keys(cluster.prefix, revision=old)))
    assert not seen


def test_a_consumer_of_remote_segments_reads_ahead_and_asks_for_no_size(cluster, relay):
    cluster.settings["log.segment.file-size"] = "3mb"
    first = cluster.add(**{"log.retention.check-interval": "500ms"})
    create(first, "t", "id INT, body STRING", lake=False, table_log_arrow_compression_type="none")
    produce(first, "t", rows := [{"id": i, "body": "x" * 10_000} for i in range(1000)])
    eventually(lambda: len(cluster.objects(".segment")) >= 2 and not cluster.objects("/journal-"))
    cluster.nodes.pop().stop()
    node = cluster.add()
    cluster.settle()
    with wire.Wire(node) as connection, ThreadPoolExecutor() as pool, relay.watch() as seen:
        with relay.hold(lambda request: request.path.endswith(".segment")) as held:
            pool.submit(connection.fetch, connection.table_id("t"), 0)
            eventually(lambda: len(held) >= 4 and len({request.path for request in held}) >= 2)
        assert consume(node, "t") == rows
    of_segments = [request for request in seen if request.path.endswith(".segment")]
    assert set(kinds(of_segments)) == {"GET"}
    assert sum(request.received for request in of_segments) < 11_000_000
