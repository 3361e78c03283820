"""Short-lived writers take little room, and many upserts at once wait their turn for memory."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from local_server import LocalServer
from support import cli, wire
from support.queries import values

SMALL = {"memory.limit": "256mb"}
WRITERS, BUCKETS = 3000, 4


def test_thousands_of_writers_take_a_few_bytes_each_and_every_retry_is_known(tmp_path):
    def request(writer):
        batch = wire.batch(wire.ints(1), writer=writer, sequence=0)
        return wire.produce_request(table, dict.fromkeys(range(BUCKETS), batch), acks=1)

    def offsets(answer):
        return {wire.checked(wire.decode(part), 3)[5][0] for part in answer[1]}

    with LocalServer(tmp_path, SMALL) as server:
        cli.create(server, "t", "n INT", lake=False, bucket_num=BUCKETS)
        with wire.Wire(server) as connection:
            table = connection.table_id("t")
            writers = [connection.new_writer() for _ in range(WRITERS + 1)]
            for number, writer in enumerate(writers[:-1]):
                assert offsets(connection.call(wire.PRODUCE, request(writer))) == {number}
        server.stop()
        # The file holds two copies.
        assert (server.data_dir / "log" / "checkpoint").stat().st_size < 2 * 6 * WRITERS * BUCKETS
        with server, wire.Wire(server) as connection:
            for number in range(0, WRITERS + 1, 100):
                assert offsets(connection.call(wire.PRODUCE, request(writers[number]))) == {number}
            assert values(server, "SELECT count(*) FROM t") == [(WRITERS + 1) * BUCKETS]


def test_upserts_that_together_pass_their_share_of_memory_all_finish(tmp_path):
    def upsert(client):
        rows = [{"k": 1000 * client + i, "v": "v" * 10_000} for i in range(300)]
        cli.produce(server, "t", rows)

    with LocalServer(tmp_path, SMALL) as server, ThreadPoolExecutor(4) as pool:
        cli.create(server, "t", "k INT, v STRING, PRIMARY KEY (k)", lake=False, bucket_num=4)
        list(pool.map(upsert, range(4)))
        assert values(server, "SELECT count(*) FROM t") == [1200]


def test_a_batch_whose_rows_outgrow_the_memory_limit_is_taken_under_a_higher_one(tmp_path):
    def update():
        with wire.Wire(server) as connection:
            updates = [wire.record(b"\x01", b"\x04\x01\x01")] * 20
            wire.put(connection, connection.table_id("t"), *updates, columns=(0, 1))

    with LocalServer(tmp_path, SMALL) as server:
        cli.create(server, "t", "k INT, n INT, v STRING, PRIMARY KEY (k)", lake=False)
        cli.produce(server, "t", [row := {"k": 1, "n": 0, "v": "v" * (1 << 20)}])
        with pytest.raises(wire.Refused, match=r"take over 16 MiB .*memory\.limit"):
            update()
        assert cli.lookup(server, "t", "k=1") == [row]
    server.settings["memory.limit"] = "512mb"
    with server:
        update()
        assert cli.lookup(server, "t", "k=1") == [row | {"n": 1}]
