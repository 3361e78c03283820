"""Heavy loads on a node whose `memory.limit` is 512mb. Each records the peak of its memory."""

import hashlib
import io
import json
import random
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path

import pyarrow as pa

from harness import lake_works, log_works
from harness.checks import Tally, check_log, expect
from harness.results import Results, judged, markdown
from harness.rows import Row, Unit
from harness.runner import Work
from harness.sides import BY_ID, EVENTS, KEYS, Setup, TarnSide
from harness.trial import Trial

LIMIT_MIB = 512
FORMATS = ("iceberg", "paimon")
PEAK = Unit("MiB", 1, less_is_better=True)


@contextmanager
def limited_server(trial: Trial, row: str) -> Iterator[TarnSide]:
    with tempfile.TemporaryDirectory(dir=trial.directory) as directory:
        side = TarnSide(Path(directory) / "tarn", Setup(lake=None, synced=True))
        side.server.settings["memory.limit"] = f"{LIMIT_MIB}mb"
        try:
            side.start()
            yield side
            trial.record(row, "tarn", side.server.peak_resident_mb() * 1e6 / 2**20)
        finally:
            side.kill()


def request(side: TarnSide, table: str, body: bytes | Iterable[bytes] | None) -> HTTPResponse:
    """Writes the body, or with none starts a scan. The response owns the connection."""
    connection = HTTPConnection("127.0.0.1", side.server.http_port, timeout=1800)
    path = f"/v1/databases/fluss/tables/{table}/rows"
    method, query = ("GET", "?format=arrow") if body is None else ("POST", "")
    connection.request(method, path + query, body, {"Connection": "close"})
    return connection.getresponse()


def upload(side: TarnSide, table: str, body: bytes | Iterable[bytes], rows: int) -> None:
    with request(side, table, body) as answer:
        expect("the upload's answer", json.load(answer), {"rows_written": rows, "notes": []})


def totals(side: TarnSide, table: str, number: str) -> tuple[int, int]:
    """The count of rows, and the sum of an expression modulo 2^64."""
    query = f"SELECT count(*) AS n, sum({number})::VARCHAR AS total FROM {table}"
    found = json.loads(side.server.run("sql", "--format=json", "-e", query))
    return found["n"], int(found["total"]) % 2**64


def csv_of(rows: int) -> bytes:
    """About 40 bytes a row."""
    draw = random.Random(0).getrandbits
    return ("id,s\n" + "".join(f"{n},text{draw(112):028x}\n" for n in range(rows))).encode()


def arrow_of(texts: Iterable[str]) -> bytes:
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, pa.schema({"s": pa.string()})) as stream:
        for text in texts:
            stream.write(pa.record_batch({"s": [text]}))
    return sink.getvalue()


def uploads(trial: Trial) -> None:
    rows, count = trial.sized(500_000), 16
    body = csv_of(rows)
    for _ in trial.runs(warm_ups=0):
        with limited_server(trial, "memory-uploads") as side, ThreadPoolExecutor(count) as pool:
            side.server.sql(f"CREATE TABLE t (id BIGINT, s STRING) {BY_ID}")
            for each in [pool.submit(upload, side, "t", body, rows) for _ in range(count)]:
                each.result()
            expect("the rows", totals(side, "t", "id"), (count * rows, count * sum(range(rows))))


def slow_scans(trial: Trial) -> None:
    """No scan is read until all have begun."""
    texts = [random.Random(n).randbytes(5_000_000).hex() for n in range(trial.sized(20))]
    too_long = arrow_of(["x" * 300_000_000])
    for _ in trial.runs(warm_ups=0):
        with limited_server(trial, "memory-scans") as side, ThreadPoolExecutor(32) as pool:
            side.server.sql("CREATE TABLE t (s STRING)")
            upload(side, "t", arrow_of(texts), len(texts))
            with request(side, "t", too_long) as refusal:
                expect("the status for a row of 300 MB", refusal.status, 400)
            whole = request(side, "t", None).read()
            is_right = pa.ipc.open_stream(whole).read_all()["s"].to_pylist() == texts
            expect("whether a scan gives the rows", is_right, True)
            scans = [pool.submit(request, side, "t", None) for _ in range(32)]
            for scan in [each.result() for each in scans]:
                read = hashlib.md5(scan.read()).hexdigest()
                expect("a slow scan's digest", read, hashlib.md5(whole).hexdigest())


def writers(trial: Trial) -> None:
    """A body of unknown length gets an idempotent writer of its own, which reaches every bucket."""
    count, rows = trial.sized(3000), 1000
    body = csv_of(rows)
    for _ in trial.runs(warm_ups=0):
        with limited_server(trial, "memory-writers") as side, ThreadPoolExecutor(4) as pool:
            side.server.sql(f"CREATE TABLE t (id BIGINT, s STRING) {BY_ID}")
            for each in [pool.submit(upload, side, "t", [body], rows) for _ in range(count)]:
                each.result()
            expect("the rows", totals(side, "t", "id"), (count * rows, count * sum(range(rows))))


class MixedLoad:
    """Ten times the rows of the comparison's works. The two lake formats share the keys."""

    def __init__(self, trial: Trial, side: TarnSide) -> None:
        self.side = side
        self.tenfold: Callable[[int], int] = lambda count: trial.sized(10 * count)
        self.keys = self.tenfold(lake_works.KEY_COUNT // 2)
        self.written = threading.Event()

    def create(self) -> None:
        self.side.run("create", "appends", shape="events")
        self.appended = Tally().add(self.side.run("append", "appends", rows=1000))
        self.side.server.sql(f"CREATE TABLE uploads (id BIGINT, s STRING) {BY_ID}")
        for lake in FORMATS:
            options = "'table.datalake.enabled' = 'true', 'table.datalake.freshness' = '5s'"
            rest = f"{BY_ID} WITH ({options}, 'table.datalake.format' = '{lake}')"
            self.side.server.sql(f"CREATE TABLE events_{lake} ({EVENTS}) {rest}")
            self.side.server.sql(f"CREATE TABLE keys_{lake} ({KEYS}) {rest}")

    def append(self) -> None:
        self.appended.add(
            self.side.run("append", "appends", rows=self.tenfold(log_works.LARGE_ROWS))
        )
        check_log(self.side, "appends", self.appended)

    def upload(self) -> None:
        rows = self.tenfold(50_000)
        body = csv_of(rows)
        with ThreadPoolExecutor(4) as pool:
            for each in [pool.submit(upload, self.side, "uploads", body, rows) for _ in range(16)]:
                each.result()
        expect(
            "the uploads", totals(self.side, "uploads", "id"), (16 * rows, 16 * sum(range(rows)))
        )

    def check_lake(self, table: str, number: str, wanted: tuple[int, int]) -> None:
        self.side.tarn("lake", "sync", table)
        self.side.tarn("lake", "compact", table)
        expect(f"the lake of {table}", totals(self.side, f"{table}$lake", number), wanted)

    def tier_events(self, lake: str) -> None:
        table, rows = f"events_{lake}", self.tenfold(lake_works.ROUND_ROWS)
        checksum = self.side.run("load", table, rows, lake_works.DAYS)["checksum"]
        self.check_lake(table, "epoch_ms(event_time)", (rows, checksum))

    def change_keys(self, lake: str) -> None:
        run, table = partial(self.side.run, keys=self.keys), f"keys_{lake}"
        run("put", table)
        with ThreadPoolExecutor(1) as pool:
            # It checks each row that it finds.
            lookups = pool.submit(run, "lookup", table, rows=self.tenfold(lake_works.LOOKUPS // 2))
            run("put", table, rows=self.tenfold(lake_works.ROUND_UPDATES // 2), seed=1)
            lookups.result()
        self.check_lake(table, "id", (self.keys, self.keys * (self.keys - 1) // 2))

    def fetch(self) -> None:
        while not self.written.wait(1):
            self.side.run("fetch", "appends", check=0)

    def scan(self) -> None:
        while not self.written.wait(1):
            for table in (f"{kind}_{lake}" for kind in ("events", "keys") for lake in FORMATS):
                with request(self.side, table, None) as rows:
                    expect(f"the status of a scan of {table}", rows.status, 200)
                    while rows.read(1 << 20):
                        pass

    def run(self) -> None:
        self.create()
        with ThreadPoolExecutor(8) as pool:
            reads = [pool.submit(self.fetch), pool.submit(self.scan)]
            writes = [pool.submit(self.append), pool.submit(self.upload)]
            for lake in FORMATS:
                writes += [pool.submit(self.tier_events, lake), pool.submit(self.change_keys, lake)]
            try:
                for each in writes:
                    each.result()
            finally:
                self.written.set()
            for each in reads:
                each.result()


def mixed(trial: Trial) -> None:
    for _ in trial.runs(warm_ups=0):
        with limited_server(trial, "memory-mixed") as side:
            MixedLoad(trial, side).run()


ROWS = [
    Row("memory-uploads", "16 uploads of 20 MB of CSV at once", PEAK),
    Row("memory-scans", "32 slow HTTP scans of 10 MB rows, and a refused row of 300 MB", PEAK),
    Row("memory-writers", "3,000 short-lived writers on 64 buckets", PEAK),
    Row("memory-mixed", "Writes, reads, tiering and compaction at once", PEAK),
]

WORKS = [
    Work("memory:uploads", uploads),
    Work("memory:scans", slow_scans),
    Work("memory:writers", writers),
    Work("memory:mixed", mixed),
]


def table(results: Results) -> str:
    """Empty if none of these works has been run."""
    lines = [
        [row.title, judged(row, results.samples[row.key]["tarn"], LIMIT_MIB)]
        for row in ROWS
        if row.key in results.samples
    ]
    header = [f"With `memory.limit` at `{LIMIT_MIB}mb`", "Peak of resident memory, MiB"]
    return markdown(header, lines) + "\n\n" if lines else ""
