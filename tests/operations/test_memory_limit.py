"""Under `memory.limit`, heavy work finishes with the right rows, and the peak stays below it."""

import gzip
import hashlib
import io
import json
import random
import re
import subprocess
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from local_server import TARN, LocalServer
from support import cli, http, wire
from support.memory import capped

pytestmark = pytest.mark.timeout(300)

MIB = 1 << 20
LIMIT = 512 * MIB
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture
def limited(tmp_path):
    with LocalServer(tmp_path, {"memory.limit": "512mb"}) as server, capped(server, LIMIT / 1e6):
        yield server


def post(server, table, body):
    return http.call("POST", http.table_url(server, table), data=body)


def by_use(server, metric):
    text = http.get(http.url(server, "/metrics")).text
    found = re.findall(rf'^tarn_memory_{metric}\{{use="(\w+)"\}} (\S+)', text, re.MULTILINE)
    return {use: float(value) for use, value in found}


def text_of(size, seed):
    """It compresses to no less than half."""
    return random.Random(seed).randbytes(size // 2).hex()


def arrow_stream(rows, **options):
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, rows.schema, options=pa.ipc.IpcWriteOptions(**options)) as out:
        out.write(rows)
    return sink.getvalue()


def parquet_file(rows):
    sink = io.BytesIO()
    pq.write_table(rows, sink, compression="zstd", write_statistics=False)
    return sink.getvalue()


def test_a_limit_too_small_to_work_is_refused_by_name(tmp_path):
    command = [TARN, "serve", "--data-dir", tmp_path, "-Dmemory.limit=100mb"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert "'memory.limit' is '100mb', but a node needs at least 256mb" in done.stderr


def test_the_other_memory_settings_are_ceilings_that_shrink_under_the_limit(tmp_path):
    settings = {"memory.limit": "256mb", "kv.memory.size": "4gb", "remote.log.cache-size": "1gb"}
    with LocalServer(tmp_path, settings) as server:
        assert sum(by_use(server, "share_bytes").values()) < 256 * MIB
        cli.create(server, "t", "k INT PRIMARY KEY NOT ENFORCED")
        cli.tier(server, "t", [{"k": 1}])
        assert 0 < by_use(server, "held_bytes")["keys"] <= by_use(server, "share_bytes")["keys"]
        with wire.Wire(server) as client, pytest.raises(wire.Refused, match=r"memory\.limit"):
            client.socket.sendall((17 * MIB).to_bytes(4) + wire.PRODUCE.to_bytes(2) + bytes(6))
            client.receive()
        server.stop()
        server.settings |= {"memory.limit": "64gb", "kv.memory.size": "20mb"}
        shares = by_use(server.start(), "share_bytes")
        assert (shares["keys"], shares["remote_log_cache"]) == (20 * MIB, 1024 * MIB)


def test_many_large_uploads_at_once_all_arrive(limited):
    cli.create(limited, "t", "id INT, s STRING", None, "DISTRIBUTED BY (id) INTO 8 BUCKETS", False)
    ids = range(10_000)
    body = "id,s\n" + "".join(f"{n},{text_of(1000, n)}\n" for n in ids)
    with ThreadPoolExecutor(32) as pool:
        answers = list(pool.map(lambda _: post(limited, "t", body).json(), range(32)))
    assert answers == [{"rows_written": len(ids), "notes": []}] * 32
    query = "SELECT count(*) AS n, sum(id)::BIGINT AS ids, min(length(s)) AS least FROM t"
    found = json.loads(limited.run("sql", "-e", query, "--format", "json"))
    assert found == {"n": 32 * len(ids), "ids": 32 * sum(ids), "least": 1000}
    cli.eventually(lambda: by_use(limited, "held_bytes")["uploads"] == 0)


@pytest.mark.parametrize("kind", ["csv", "json", "arrow"])
def test_uploads_that_stall_in_long_rows_hold_up_no_other_and_lose_nothing(limited, kind):
    cli.create(limited, "t", "s STRING", lake=False)
    text = text_of(3 * MIB, 0)
    body = {
        "csv": f's\n"{text}"\n'.encode(),
        "json": json.dumps({"s": text}).encode(),
        "arrow": arrow_stream(pa.table({"s": [text]})),
    }[kind]
    stalled, go_on = threading.Barrier(13), threading.Event()

    def pieces():
        yield body[:-100]
        stalled.wait(60)
        go_on.wait(60)
        yield body[-100:]

    with ThreadPoolExecutor(12) as pool:
        answers = [pool.submit(post, limited, "t", pieces()) for _ in range(12)]
        stalled.wait(60)
        assert post(limited, "t", body).ok
        go_on.set()
    assert [each.result().json()["rows_written"] for each in answers] == [1] * 12
    read = pa.ipc.open_stream(http.get(http.table_url(limited, "t"), format="arrow").content)
    assert read.read_all()["s"].to_pylist() == [text] * 13


@pytest.mark.parametrize("source", ["log", "lake"])
def test_slow_scans_of_long_rows_each_get_all_rows(limited, source):
    cli.create(limited, "t", "s STRING", lake=source == "lake")
    rows = pa.table({"s": [text_of(10_000_000, seed) for seed in range(2)]})
    assert post(limited, "t", arrow_stream(rows)).ok
    if source == "lake":
        cli.tier(limited, "t")
    address, params = http.table_url(limited, "t"), {"format": "arrow"}
    whole = http.get(address, **params).content
    assert pa.ipc.open_stream(whole).read_all()["s"] == rows["s"]
    with ExitStack() as stack, ThreadPoolExecutor(32) as pool:
        scans = pool.map(lambda _: http.call("GET", address, params=params, stream=True), range(32))
        scans = [stack.enter_context(each) for each in scans]
        assert post(limited, "t", "s\nlater\n").ok
        read = {hashlib.md5(each.raw.read()).digest() for each in scans}
    assert read == {hashlib.md5(whole).digest()}
    cli.eventually(lambda: by_use(limited, "held_bytes")["scans"] == 0)
    assert not list((limited.data_dir / "spill").rglob("*.rows"))


@pytest.mark.parametrize(
    ("size", "encode", "refusal"),
    [
        (300, lambda rows: b"s\n" + rows["s"][0].as_buffer(), "the row is longer than 16 MiB"),
        (300, arrow_stream, "a batch of over 64 MiB (under this 'memory.limit')"),
        (300, lambda rows: arrow_stream(rows, compression="zstd"), "'memory.limit') once decomp"),
        (300, parquet_file, "'memory.limit') once decompressed"),
        (20, arrow_stream, "the row takes over 16 MiB (under this 'memory.limit')"),
    ],
    ids=["csv", "arrow", "compressed", "parquet", "smaller"],
)
def test_a_row_that_is_too_long_is_refused_without_being_held(limited, size, encode, refusal):
    cli.create(limited, "t", "s STRING", lake=False)
    before = limited.peak_resident_mb()
    answer = post(limited, "t", encode(pa.table({"s": pa.repeat("x" * size * 10**6, 1)})))
    assert refusal in http.error(answer, 400)["message"]
    assert limited.peak_resident_mb() < before + 150
    assert cli.consume(limited, "t") == []


def test_a_row_that_the_limit_refuses_is_taken_under_a_higher_one(tmp_path):
    with LocalServer(tmp_path, {"memory.limit": "1gb"}) as server:
        cli.create(server, "t", "s STRING", lake=False)
        assert post(server, "t", arrow_stream(pa.table({"s": ["x" * 20 * 10**6]}))).ok
        assert "20000000" in server.sql("SELECT length(s) FROM t")


def test_many_connections_that_append_and_fetch_large_batches_at_once(limited):
    cli.create(limited, "t", "s STRING", lake=False)
    batch = wire.batch(pa.record_batch({"s": ["x" * 1_000_000]}))
    with wire.Wire(limited) as client:
        table = client.table_id("t")

    def append_and_fetch(_):
        with wire.Wire(limited) as client:
            offset = client.produce(table, batch * 8)
            size = 0
            while size < 4 * len(batch):  # An answer ends where a segment does.
                first, room = offset + size // len(batch), 4 * MIB - size
                size += len(client.fetch(table, first, max_bytes=room))
            return offset, size

    with ThreadPoolExecutor(64) as pool:
        found = sorted(pool.map(append_and_fetch, range(64)))
    assert found == [(offset, 4 * len(batch)) for offset in range(0, 64 * 8, 8)]


def test_many_tails_each_get_a_long_row_once(limited):
    cli.create(limited, "t", "s STRING", lake=False)
    address, text = http.table_url(limited, "t", "/tail"), text_of(10_000_000, 0)
    with ExitStack() as stack:
        tails = [stack.enter_context(DIRECT.open(address, timeout=60)) for _ in range(32)]
        assert post(limited, "t", arrow_stream(pa.table({"s": [text]}))).ok
        assert post(limited, "t", "s\nlast\n").ok
        for tail in tails:
            rows = [json.loads(tail.readline())["s"] for _ in range(2)]
            assert [rows[0] == text, rows[1]] == [True, "last"]


def test_lookups_that_the_limit_refuses_together_are_answered_in_parts(limited):
    cli.create(limited, "t", "k INT PRIMARY KEY NOT ENFORCED, v STRING", lake=False)
    cli.produce(limited, "t", [{"k": 1, "v": "v" * 2 * MIB}])
    with wire.Wire(limited) as client:

        def look_up(count):
            keys = wire.encode((2, 0), *[(3, b"\x01")] * count)
            answer = client.call(wire.LOOKUP, wire.encode((1, client.table_id("t")), (2, keys)), 1)
            return wire.checked(wire.decode(answer[1][0]), 3)[5]

        with pytest.raises(wire.Refused, match=r"over 32 MiB \(under this 'memory.limit'\)"):
            look_up(20)
        assert [len(value) > 2 * MIB for value in look_up(10)] == [True] * 10


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_uploads_that_take_turns_while_a_guess_is_on_trial_lose_no_row(limited, pack):
    """1.234 has two readings, so all that follows it is held. Rows straddle the pieces."""
    cli.create(limited, "t", "x DOUBLE, s STRING", lake=False)
    texts = [text_of(300_000, seed) for seed in range(12)]
    body = pack(("x,s\n" + "".join(f"1.234,{text}\n" for text in texts)).encode())
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: post(limited, "t", body).json(), range(6)))
    assert [each["rows_written"] for each in answers] == [12] * 6
    read = pa.ipc.open_stream(http.get(http.table_url(limited, "t"), format="arrow").content)
    rows = read.read_all().to_pydict()
    assert set(rows["x"]) == {1.234} and sorted(rows["s"]) == sorted(texts * 6)
