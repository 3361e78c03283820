"""The Fluss protocol by hand, for what no real client would send."""

import socket
import struct
from collections import defaultdict

import pyarrow as pa

API_VERSIONS, CREATE_TABLE, TABLE_INFO, PRODUCE, FETCH = 1000, 1005, 1007, 1014, 1015
PUT, LOOKUP, LIST_OFFSETS, INIT_WRITER, LAKE_SNAPSHOT = 1016, 1017, 1021, 1026, 1032
LIMIT_SCAN = 1033


def varint(value):
    value &= 2**64 - 1
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def encode(*fields):
    """Protobuf, from pairs of a field number and an int, text or bytes."""
    out = b""
    for number, value in fields:
        if isinstance(value, int):
            out += varint(number << 3) + varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            out += varint(number << 3 | 2) + varint(len(data)) + data
    return out


def decode(data):
    """The values of each field number."""
    position = 0

    def number():
        nonlocal position
        value = shift = 0
        while True:
            byte = data[position]
            position += 1
            value |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return value - (value >> 63 << 64)

    fields = defaultdict(list)
    while position < len(data):
        tag, value = number(), number()
        if tag & 7 == 2:
            value, position = data[position : position + value], position + value
        fields[tag >> 3].append(value)
    return fields


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def batch(rows=None, *, writer=-1, sequence=-1, schema_id=1, count=None, body=None, **extra):
    """A log batch of a pyarrow RecordBatch. `statistics` makes it magic 1."""
    count = (rows.num_rows if rows is not None else 0) if count is None else count
    body = (rows.serialize().to_pybytes() if rows is not None else b"") if body is None else body
    statistics, changes = extra.get("statistics"), extra.get("changes")
    covered = struct.pack(
        "<hbiqii", schema_id, changes is None, max(count - 1, 0), writer, sequence, count
    )
    if statistics is not None:
        covered += struct.pack("<i", len(statistics)) + statistics
    covered += (changes or b"") + body
    magic = extra.get("magic", int(statistics is not None))
    return struct.pack("<qibqI", 0, 13 + len(covered), magic, 0, crc32c(covered)) + covered


def ints(*values):
    return pa.record_batch({"n": pa.array(values, pa.int32())})


def table_path(table):
    return encode((1, "fluss"), (2, table))


class Refused(Exception):
    def __init__(self, code, message):
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message


def checked(fields, code_field):
    if code_field in fields:
        raise Refused(fields[code_field][0], fields[code_field + 1][0].decode())
    return fields


class Wire:
    def __init__(self, server):
        self.socket = socket.create_connection(("127.0.0.1", server.port), timeout=60)
        self.input = self.socket.makefile("rb")
        self.last_id = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.input.close()
        self.socket.close()

    def send(self, key, body, version=0):
        self.last_id += 1
        self.socket.sendall(struct.pack(">ihhi", 8 + len(body), key, version, self.last_id) + body)
        return self.last_id

    def receive(self):
        """The next response's request id and fields."""
        length, kind, request_id = struct.unpack(">ibi", self.input.read(9))
        fields = decode(self.input.read(length - 5))
        return request_id, checked(fields, 1) if kind else fields

    def call(self, key, body, version=0):
        sent = self.send(key, body, version)
        received, fields = self.receive()
        assert received == sent
        return fields

    def table_id(self, table):
        return self.call(TABLE_INFO, encode((1, table_path(table))))[1][0]

    def new_writer(self):
        return self.call(INIT_WRITER, b"")[1][0]

    def produce(self, table_id, records, bucket=0, acks=-1):
        """The base offset."""
        response = self.call(PRODUCE, produce_request(table_id, {bucket: records}, acks))
        return checked(decode(response[1][0]), 3)[5][0]

    def fetch(self, table_id, offset, **options):
        return fetched(self.call(FETCH, fetch_request(table_id, offset, **options)))


def produce_request(table_id, records_by_bucket, acks=-1):
    parts = [(4, encode((2, bucket), (3, data))) for bucket, data in records_by_bucket.items()]
    return encode((1, acks), (2, table_id), (3, 30_000), *parts)


def fetch_request(table_id, offset, wait_ms=0, min_bytes=1, max_bytes=1 << 20, projection=None):
    columns = [(3, column) for column in projection or []]
    bucket = encode((2, 0), (3, offset), (4, max_bytes))
    table = encode((1, table_id), (2, int(projection is not None)), *columns, (4, bucket))
    return encode((1, -1), (2, max_bytes), (3, table), (4, wait_ms), (5, min_bytes))


def fetched(response):
    """The records in a response for one bucket."""
    return checked(decode(decode(response[1][0])[2][0]), 3)[8][0]


def record(key, row=b""):
    return struct.pack("<ib", 1 + len(key) + len(row), len(key)) + key + row


def key_batch(*records, schema_id=1, writer=-1, sequence=-1):
    head = struct.pack("<hbqii", schema_id, 0, writer, sequence, len(records))
    covered = head + b"".join(records)
    return struct.pack("<ibI", 5 + len(covered), 0, crc32c(covered)) + covered


def put_request(table_id, batches_by_bucket):
    parts = [(5, encode((2, bucket), (3, data))) for bucket, data in batches_by_bucket.items()]
    return encode((1, -1), (2, table_id), (3, 30_000), *parts)


def put(
    connection,
    table,
    *records,
    schema_id=1,
    writer=-1,
    sequence=-1,
    columns=(),
    bucket=0,
    partition=None,
):
    """The changelog's offset after the batch."""
    batch = key_batch(*records, schema_id=schema_id, writer=writer, sequence=sequence)
    request = encode(
        (1, -1),
        (2, table),
        (3, 30_000),
        (5, encode(*([] if partition is None else [(1, partition)]), (2, bucket), (3, batch))),
        *((4, column) for column in columns),
    )
    return checked(decode(connection.call(PUT, request, version=1)[1][0]), 3)[5][0]
