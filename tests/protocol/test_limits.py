"""Past each limit of docs/limits.md comes a clear refusal. The servers' memory is capped."""

import json
import socket
import struct
import time
from contextlib import ExitStack, contextmanager

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from local_server import LocalServer
from support import cli, http, wire
from support.memory import capped
from support.wire import Refused, Wire, batch, ints

pytestmark = pytest.mark.timeout(300)


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with LocalServer(tmp_path_factory.mktemp("limits")) as server, capped(server, 600):
        yield server


@pytest.fixture
def client(node):
    with Wire(node) as connection:
        yield connection


def packed(rows):
    """A batch whose buffers are compressed."""
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink, rows.schema, options=options) as out:
        out.write(rows)
    message = list(pa.ipc.MessageReader.open_stream(sink.getvalue()))[1]
    return batch(count=rows.num_rows, body=message.serialize().to_pybytes())


def test_request_size(node, client):
    client.socket.sendall(struct.pack(">ihhi", (100 << 20) + 1, wire.PRODUCE, 0, 1))
    with pytest.raises(Refused, match=r"limit is 104857600 \(netty.server.max-request-size"):
        client.receive()


def test_a_request_that_is_too_large_is_taken_under_the_setting_that_is_named(tmp_path):
    setting, rows = "netty.server.max-request-size", ints(*range(500_000))
    with LocalServer(tmp_path, {setting: "1mb"}) as server:
        cli.create(server, "t", "n INT", lake=False)
        with Wire(server) as client, pytest.raises(Refused, match=setting):
            client.socket.sendall(struct.pack(">ihhi", rows.nbytes, wire.PRODUCE, 0, 1))
            client.receive()
        server.stop()
        server.settings[setting] = "4mb"
        with Wire(server.start()) as client:
            assert client.produce(client.table_id("t"), batch(rows)) == 0


def test_a_request_that_lists_too_many_buckets_is_answered_in_parts(node, client, name):
    cli.create(node, name, "n INT", lake=False)
    cli.produce(node, name, [{"n": 1}])

    def latest_offsets(count):
        asked = wire.encode((1, -1), (2, 1), (3, client.table_id(name)), (5, bytes(count)))
        return [wire.decode(each)[4][0] for each in client.call(wire.LIST_OFFSETS, asked)[1]]

    with pytest.raises(Refused, match="lists too many buckets, partitions or columns; split it"):
        latest_offsets(9_000_000)
    assert latest_offsets(1000) == [1] * 1000


def test_fields_of_a_request(client):
    """Parsed, the first would take 3 GB."""
    with pytest.raises(Refused, match="13: the request has over 1048576 fields"):
        client.call(wire.PRODUCE, b"\x22\x00" * 40_000_000)
    with pytest.raises(Refused, match="13: the request has over 1048576 fields"):
        client.call(wire.LOOKUP, wire.encode((1, 1), (2, b"\x1a\x00" * 2_000_000)))
    with pytest.raises(Refused, match="13: the request lists too many buckets"):
        client.call(wire.LIST_OFFSETS, wire.encode((1, -1), (2, 0), (3, 1), (5, bytes(9_000_000))))


def test_a_part_of_a_request_that_must_be_split_finds_its_rows(node, client, name):
    cli.create(node, name, "k INT PRIMARY KEY", lake=False)
    cli.produce(node, name, [{"k": 1}])

    def look_up(count):
        keys = wire.encode((2, 0)) + wire.encode((3, b"\x01")) * count
        answer = client.call(wire.LOOKUP, wire.encode((1, client.table_id(name)), (2, keys)), 1)
        return wire.checked(wire.decode(answer[1][0]), 3)[5]

    with pytest.raises(Refused, match="split it"):
        look_up(1_100_000)
    assert [bool(wire.decode(value)[1]) for value in look_up(1000)] == [True] * 1000


def test_rows_keys_and_text_that_read_as_fields_are_not_counted(node, client, name):
    text = "k" * 2_000_000
    node.run("sql", stdin=f"CREATE TABLE {name} (k STRING, PRIMARY KEY (k)) COMMENT '{text}'")
    cli.produce(node, name, [{"k": text}])
    asked = wire.encode((1, client.table_id(name)), (2, wire.encode((2, 0), (3, text))))
    assert wire.checked(wire.decode(client.call(wire.LOOKUP, asked, version=1)[1][0]), 3)[5]
    assert cli.consume(node, name) == [{"k": text}]


def test_decompressed_size_and_values_of_a_batch(node, client, name):
    cli.create(node, name, "flags ARRAY<BOOLEAN>, b BYTES", lake=False)
    table = client.table_id(name)

    def rows(flags, size):
        values = pa.repeat(False, flags)
        return pa.record_batch(
            {"flags": pa.ListArray.from_arrays([0, flags], values), "b": [bytes(size)]}
        )

    with pytest.raises(Refused, match="13: the batch decompresses to over 256 MiB"):
        client.produce(table, packed(rows(1, 256 << 20)))
    with pytest.raises(Refused, match="13: column 'flags' has over 16777216 values"):
        client.produce(table, packed(rows((1 << 24) + 1, 1)))
    assert client.produce(table, packed(rows(1 << 24, 250 << 20))) == 0


@pytest.mark.parametrize("count", [2, 3, 8, 1000])
@pytest.mark.parametrize("encode", [batch, packed])
def test_a_column_of_a_wider_type_is_refused(node, client, name, count, encode):
    cli.create(node, name, "n INT", lake=False)
    table = client.table_id(name)
    with pytest.raises(Refused, match="buffers of column 'n' do not fit its type"):
        client.produce(table, encode(pa.record_batch({"n": pa.array(range(count), pa.int64())})))
    assert client.produce(table, encode(ints(*range(count)))) == 0


def test_buffers_that_overlap_are_refused(node, client, name):
    cli.create(node, name, "a INT, b INT", lake=False)
    column = pa.array(range(100), pa.int32())
    body = pa.record_batch({"a": column, "b": column}).serialize().to_pybytes()
    shared = body.replace(struct.pack("<4q", 400, 0, 400, 400), struct.pack("<4q", 0, 0, 0, 400))
    shared = shared.replace(struct.pack("<q", 800), struct.pack("<q", 400))[:-400]
    with pytest.raises(Refused, match="buffers overlap"):
        client.produce(client.table_id(name), batch(count=100, body=shared))


def test_nested_values_of_a_row(node, client, name):
    """Its 4,096 elements are all the same 4,096 bytes, which would take 800 MB once read."""
    cli.create(node, name, "k INT, v ARRAY<ARRAY<TINYINT>>, PRIMARY KEY (k)", lake=False)
    header = struct.pack("<i", 4096) + bytes(512)
    inner = header + bytes(4096)
    outer = header + struct.pack("<ii", len(inner), len(header) + 8 * 4096) * 4096 + inner
    row = b"\x00\x01" + wire.varint(len(outer)) + outer
    with pytest.raises(Refused, match="a row has over 4194304 nested values"):
        wire.put(client, client.table_id(name), wire.record(b"\x01", row))


def test_what_a_few_keys_stand_for(tmp_path):
    with LocalServer(tmp_path) as server, capped(server, 600), Wire(server) as client:
        cli.create(server, "t", "k INT, n INT, v STRING, PRIMARY KEY (k)", lake=False)
        stored = [{"k": 1, "n": 0, "v": "v" * (2 << 20)}]
        cli.produce(server, "t", stored)
        table = client.table_id("t")
        with pytest.raises(Refused, match="changes over 256 MiB of rows"):
            wire.put(client, table, *[wire.record(b"\x01", b"\x04\x01\x01")] * 70, columns=(0, 1))
        asked = wire.encode((1, table), (2, wire.encode((2, 0), *[(3, b"\x01")] * 1000)))
        with pytest.raises(Refused, match="rows take over 256 MiB together"):
            wire.checked(wire.decode(client.call(wire.LOOKUP, asked, version=1)[1][0]), 3)
        assert cli.lookup(server, "t", "k=1") == stored

        # Fewer are taken, as both refusals advise.
        wire.put(client, table, *[wire.record(b"\x01", b"\x04\x01\x01")] * 2, columns=(0, 1))
        asked = wire.encode((1, table), (2, wire.encode((2, 0), *[(3, b"\x01")] * 2)))
        found = wire.checked(wire.decode(client.call(wire.LOOKUP, asked, version=1)[1][0]), 3)[5]
        assert [stored[0]["v"].encode() in value for value in found] == [True, True]
        assert cli.lookup(server, "t", "k=1") == [stored[0] | {"n": 1}]


def test_the_answer_to_a_fetch_and_to_a_limit_scan(tmp_path, name):
    """With a server of its own, as the log's cache keeps these rows for a minute or two."""
    with LocalServer(tmp_path) as node, capped(node, 600), Wire(node) as client:
        cli.create(
            node, name, "v STRING", lake=False, **{"table.log.arrow.compression.type": "none"}
        )
        cli.produce(node, name, [{"v": "v" * (1 << 20)}] * 90)
        table = client.table_id(name)
        assert 0 < len(client.fetch(table, 0, max_bytes=1 << 30)) <= 64 << 20
        with pytest.raises(Refused, match="the last 90 rows take over 64 MiB"):
            wire.checked(client.call(wire.LIMIT_SCAN, wire.encode((2, table), (4, 0), (5, 90))), 1)
        fewer = wire.checked(
            client.call(wire.LIMIT_SCAN, wire.encode((2, table), (4, 0), (5, 2))), 1
        )
        assert fewer[4][0].count(b"v" * (1 << 20)) >= 2


@pytest.mark.parametrize("start", ['v\n"', '{"v": "'], ids=["csv", "json"])
def test_a_row_of_text(node, name, start):
    cli.create(node, name, "v STRING", lake=False)
    answer = http.call("POST", http.table_url(node, name), data=start + "v" * (40 << 20))
    assert "longer than 16 MiB" in http.error(answer, 400)["message"]


def test_nesting(node, name):
    def nested(depth):
        return f"CREATE TABLE {name} (c {'ARRAY<' * depth}INT{'>' * depth})"

    for depth in 33, 100_000:
        assert "nest deeper than 32" in cli.failure(node, "sql", stdin=nested(depth))
    node.sql(nested(32))
    node.run("produce", name, stdin=f'{{"c": {"[" * 32}1{"]" * 32}}}')
    deep = http.call("POST", http.table_url(node, name), data='{"c": ' + "[" * 100_000 + "}")
    assert http.error(deep, 400)["rows_written"] == 0
    assert len(cli.consume(node, name)) == 1


def test_columns(client, name):
    def create(count):
        columns = [{"name": f"c{i}", "data_type": {"type": "INTEGER"}} for i in range(count)]
        text = json.dumps({"schema": {"columns": columns}})
        client.call(wire.CREATE_TABLE, wire.encode((1, wire.table_path(name)), (2, text), (3, 0)))

    with pytest.raises(Refused, match="at most 10000 columns, not 10001"):
        create(10_001)
    create(10_000)


def test_access_rules(tmp_path):
    def rule(user):
        return 1, wire.encode(
            (1, "fluss.t"), (2, 4), (3, user), (4, "User"), (5, "*"), (6, 3), (7, 2)
        )

    settings = {"authorizer.enabled": "true", "super.users": "User:ANONYMOUS"}
    with LocalServer(tmp_path, settings) as server, capped(server, 300), Wire(server) as client:
        for start in range(0, 10_000, 500):
            added = client.call(1039, wire.encode(*(rule(f"u{start + n}") for n in range(500))))
            assert [2 in wire.decode(result) for result in added[1]] == [False] * 500
        one_more = ("acl", "add", "--for=ann", "--allow=read", "--table=t")
        assert "10000 rules, which is the most" in cli.failure(server, *one_more)
        server.run("acl", "remove", "--for=u0", "--allow=read", "--table=t")
        server.run(*one_more)


def test_buckets_and_partitions(tmp_path):
    with LocalServer(tmp_path, {"max.partition.num": "2"}) as server, capped(server, 600):

        def create(table, buckets):
            spread = f"DISTRIBUTED INTO {buckets} BUCKETS PARTITIONED BY (p)"
            return f"CREATE TABLE {table} (n INT, p INT) {spread};"

        def add(table, count):
            return "".join(f"ALTER TABLE {table} ADD PARTITION (p = {p});" for p in range(count))

        for script, message in {
            create("a", 2**31 - 1): "more than max.bucket.num, which is 128000",
            create("b", 64_001) + add("b", 2): "128002 buckets, and max.bucket.num is 128000",
            create("c", 1) + add("c", 3): "2 partitions, all that max.partition.num allows",
        }.items():
            assert message in cli.failure(server, "sql", "-e", script)


@pytest.mark.parametrize("kind", ["stream", "file", "parquet"])
def test_decompressed_size_of_an_upload(node, name, kind):
    """The size that the input claims is refused before any memory is taken for it."""
    cli.create(node, name, "b BYTES", lake=False)
    size, claim = 0x12345678, 0x7A345678
    rows = pa.table({"b": [bytes(size)]})
    sink = pa.BufferOutputStream()
    if kind == "parquet":
        pq.write_table(rows, sink, compression="zstd", write_statistics=False)
        true, false = (wire.varint(2 * (n + 4)) for n in (size, claim))
    else:
        options = pa.ipc.IpcWriteOptions(compression="zstd")
        with getattr(pa.ipc, f"new_{kind}")(sink, rows.schema, options=options) as out:
            out.write(rows)
        true, false = (struct.pack("<q", n) + b"\x28\xb5" for n in (size, claim))
    body = sink.getvalue().to_pybytes().replace(true, false)
    answer = http.call("POST", http.table_url(node, name), data=body)
    assert "over 1 GiB once decompressed" in http.error(answer, 400)["message"]


def one_list_of(values):
    return pa.ListArray.from_arrays([0, len(values)], values)


def no_bytes(count):
    return pa.Array.from_buffers(pa.null(), count, [None])


@pytest.mark.parametrize(
    ("column", "make", "refusal"),
    [
        ("STRING", lambda: no_bytes(2**40), "over 16777216 rows that hold nothing"),
        ("ARRAY<STRING>", lambda: one_list_of(no_bytes(2**31 - 1)), "of Arrow's null type"),
        ("ARRAY<STRING>", lambda: one_list_of(no_bytes(2**24)), "holds over 4194304 values"),
        ("ARRAY<BOOLEAN>", lambda: one_list_of(pa.repeat(True, 2**28)), "over 4194304 values"),
        (
            "STRING",
            lambda: pa.DictionaryArray.from_arrays(pa.repeat(0, 1500), ["x" * 2**20]),
            "over 1 GiB once decompressed",
        ),
    ],
    ids=["nulls", "a list of nulls", "a shorter list", "booleans", "a dictionary"],
)
def test_an_upload_that_stands_for_far_more_than_it_takes(node, name, column, make, refusal):
    cli.create(node, name, f"v {column}", lake=False)
    rows, sink = pa.record_batch({"v": make()}), pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd", allow_64bit=True)
    with pa.ipc.new_stream(sink, rows.schema, options=options) as out:
        out.write(rows)
    answer = http.call("POST", http.table_url(node, name), data=sink.getvalue().to_pybytes())
    assert refusal in http.error(answer, 400)["message"]


def test_an_upload_is_taken_in_smaller_batches(node, name):
    cli.create(node, name, "v STRING", lake=False)

    def upload(*sizes):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, pa.schema({"v": pa.null()})) as out:
            for size in sizes:
                out.write(pa.record_batch({"v": no_bytes(size)}))
        return http.call("POST", http.table_url(node, name), data=sink.getvalue().to_pybytes())

    assert "write smaller ones" in http.error(upload(2**25), 400)["message"]
    assert upload(2, 3).ok
    assert cli.consume(node, name) == [{"v": None}] * 5


def test_an_upload_that_decompresses_to_too_much_is_taken_in_smaller_batches(node, name):
    cli.create(node, name, "v STRING", lake=False)

    def upload(*sizes):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(
            sink, pa.schema({"v": pa.dictionary(pa.int64(), pa.string())})
        ) as out:
            for size in sizes:
                texts = pa.DictionaryArray.from_arrays(pa.repeat(0, size), ["x" * 2**20])
                out.write(pa.record_batch({"v": texts}))
        return http.call("POST", http.table_url(node, name), data=sink.getvalue().to_pybytes())

    assert "write smaller batches" in http.error(upload(1100), 400)["message"]
    assert upload(*[20] * 55).json()["rows_written"] == 1100


def test_connections(tmp_path):
    server = LocalServer(tmp_path).start(prefix=["prlimit", "--nofile=600"])
    with ExitStack() as stack:
        stack.callback(server.stop)
        stack.enter_context(capped(server, 300))
        clients = []
        for _ in range(300):
            clients.append(stack.enter_context(Wire(server)))
            clients[-1].new_writer()
        with Wire(server) as late, pytest.raises(Refused, match=r"1: .* limit of 300 connections"):
            late.new_writer()
        silent = [stack.enter_context(Wire(server)) for _ in range(300)]
        assert all(each.input.read() == b"" for each in silent)
        assert clients[0].new_writer() > 0
        clients[-1].socket.shutdown(socket.SHUT_RDWR)
        assert server.sql("SHOW DATABASES")


def test_an_http_client_may_take_its_time_over_the_first_request(server):
    with socket.create_connection(("127.0.0.1", server.http_port), timeout=60) as client:
        time.sleep(2)
        client.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert client.recv(100).startswith(b"HTTP/1.1 200")


@contextmanager
def stalled(server, count, sent):
    with ExitStack() as stack:
        for _ in range(count):
            address = ("127.0.0.1", server.http_port)
            stack.enter_context(socket.create_connection(address, timeout=60)).sendall(sent)
        yield


@pytest.mark.parametrize(
    "sent",
    [
        b"GET /metrics HTTP/1.1\r\nHo",
        b"POST /nothing HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n",
        b"POST /v1/databases/fluss/tables/stalls/rows HTTP/1.1\r\n"
        b"Host: localhost\r\nContent-Length: 9\r\n\r\n",
    ],
    ids=["header", "body", "upload"],
)
def test_stalled_http_clients_shut_nobody_out(node, sent):
    node.sql("CREATE TABLE IF NOT EXISTS stalls (n INT)")
    with stalled(node, 600, sent):
        assert http.get(http.url(node, "/readyz")).text == "ready\n"
        assert http.get(http.url(node, "/v1/tables")).json()["tables"]


def test_the_size_of_http_headers(node):
    assert http.call("GET", http.url(node, "/?" + "x" * 9000)).status_code == 414
    assert http.call("GET", http.url(node, "/"), headers={"X": "x" * 9000}).status_code == 400
