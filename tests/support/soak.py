"""A light mixed load, with DDL and connections that come and go, and what it costs a server."""

import itertools
import socket
import statistics
import subprocess
import time
from contextlib import ExitStack, closing
from pathlib import Path

import requests

from support import cli, http, wire

# Every cache and all retention are small, so that they fill in the first minutes.
SETTINGS = {
    "kv.memory.size": "32mb",
    "kv.snapshot.interval": "5s",
    "kv.snapshot.idle-time": "10s",
    "lake.replay.cache-size": "8mb",
    "log.retention.check-interval": "5s",
    "log.segment.file-size": "64kb",
    "remote.log.cache-size": "4mb",
    "remote.log.task-interval-duration": "5s",
    "scan.idle-time": "5s",
    "server.writer-id.expiration-time": "30s",
}
OPTIONS = {
    "table.datalake.freshness": "3s",
    "table.datalake.snapshot.time-retained": "10s",
    "table.log.ttl": "30s",
    "bucket.num": 2,
}
COLUMNS = "id INT NOT NULL, shelf STRING NOT NULL, step INT"
KINDS = {
    f"{kind}_{lake}": (COLUMNS + key, {"table.datalake.format": lake})
    for kind, key in (("log", ""), ("keys", ", PRIMARY KEY (id, shelf) NOT ENFORCED"))
    for lake in ("iceberg", "paimon")
}


def usage(server):
    process = Path(f"/proc/{server.process.pid}")
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    return {
        "memory_mb": round(int(status["RssAnon"].split()[0]) / 1024, 1),
        "descriptors": len(list((process / "fd").iterdir())),
        "threads": int(status["Threads"]),
        "files": sum(len(files) for _, _, files in server.data_dir.parent.walk()),
    }


def sockets(server):
    return sum(path.is_socket() for path in Path(f"/proc/{server.process.pid}/fd").iterdir())


def growth(samples):
    """The medians of the second quarter and of the last. The first is for the caches to fill."""
    quarter = len(samples) // 4
    parts = samples[quarter : 2 * quarter], samples[-quarter:]
    return {
        name: tuple(statistics.median(sample[name] for sample in part) for part in parts)
        for name in samples[0]
    }


class Load:
    def __init__(self, server):
        self.server = server
        self.step = 0
        self.stack = ExitStack()
        self.writers = []
        for table in KINDS:
            self.create(table, table)
            self.writers.append(self.spawn("produce", table, stdin=subprocess.PIPE))
        self.followers = [self.spawn("consume", table, "--follow") for table in KINDS]
        self.chores = itertools.cycle(
            itertools.product(KINDS, (self.live_briefly, self.read, self.walk_away))
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stack.close()

    def spawn(self, *args, stdin=None):
        command = self.server.command(*args)
        process = subprocess.Popen(command, stdin=stdin, stdout=subprocess.DEVNULL)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def create(self, table, kind):
        columns, options = KINDS[kind]
        layout = "PARTITIONED BY (shelf)"
        cli.create(self.server, table, columns, distribution=layout, **OPTIONS, **options)

    def rows(self):
        ids = range(self.step * 100, self.step * 100 + 100)
        rows = ({"id": i % 2000, "shelf": "ab"[i % 2], "step": self.step} for i in ids)
        return cli.json_lines(rows).encode()

    def post(self, table):
        response = http.call("POST", http.table_url(self.server, table), data=self.rows())
        assert response.status_code == 200, response.text

    def advance(self):
        assert all(process.poll() is None for process in self.writers + self.followers)
        for writer in self.writers:
            writer.stdin.write(self.rows())
            writer.stdin.flush()
        for _ in range(10):
            with wire.Wire(self.server) as client:
                client.new_writer()
        http.get(http.url(self.server, "/metrics"))
        kind, chore = next(self.chores)
        chore(kind)
        self.step += 1

    def live_briefly(self, kind):
        """A table, with a name that is never used again, from its making to its end."""
        table = f"brief_{self.step}"
        self.create(table, kind)
        self.post(table)
        self.server.run("lake", "sync", table)
        http.get(http.table_url(self.server, table))
        self.server.sql(
            f"ALTER TABLE {table} ADD note STRING; ALTER TABLE {table} DROP PARTITION (shelf='a');"
            f"DROP TABLE {table} PURGE; CREATE DATABASE {table}; DROP DATABASE {table}"
        )

    def read(self, table):
        self.post(table)
        http.get(http.table_url(self.server, table), filter=f"step >= {self.step - 5}")
        http.get(http.table_url(self.server, table, ""))
        if table.startswith("keys"):
            assert cli.lookup(self.server, table, f"id={self.step * 100 % 2000}", "shelf=a")
        else:
            assert len(cli.consume(self.server, table, "--limit", "100")) == 100

    def walk_away(self, table):
        """Clients that leave in the middle of a call."""
        with wire.Wire(self.server) as client:
            client.send(wire.FETCH, wire.fetch_request(client.table_id(table), 0, wait_ms=60_000))
            client.socket.sendall(b"\0\0\1\0half a frame")
        with socket.create_connection(("127.0.0.1", self.server.http_port)) as connection:
            connection.sendall(b"GET /metrics HT")
        with requests.Session() as session:
            session.trust_env = False
            for rest in ("/tail", "/rows?limit=20000"):
                address = http.table_url(self.server, table, rest)
                with closing(session.get(address, stream=True, timeout=60)) as response:
                    assert response.status_code == 200, response.text


def run(server, steps, step_seconds, report=None):
    """The server's usage after each step."""
    samples = []
    with Load(server) as load:
        start = time.monotonic()
        for step in range(1, steps + 1):
            load.advance()
            time.sleep(max(0, start + step * step_seconds - time.monotonic()))
            samples.append(usage(server))
            if report:
                report(time.monotonic() - start, samples)
    return samples
