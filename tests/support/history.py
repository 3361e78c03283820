"""Load on a cluster from stock pyfluss and from Tarn's client, and a check of what came of it."""

import json
import subprocess
import threading
from collections import defaultdict
from contextlib import suppress

from pyiceberg.table import StaticTable

from support import cli, stock, stock_writer, stores

LANES = 12
OPTIONS = {"bucket.num": 6, "table.datalake.freshness": "1s"}


def lake_rows(cluster, table):
    location = cli.eventually(lambda: cli.status(cluster, table))["location"]
    lake = StaticTable.from_metadata(location, stores.s3_reader(cluster.minio))
    return lake.scan().to_arrow().to_pylist()


def by_place(rows):
    placed = {(row["__bucket"], row["__offset"]): (row["lane"], row["step"]) for row in rows}
    assert len(placed) == len(rows), "an offset is there twice"
    return placed


def steps_by_lane(rows):
    lanes = defaultdict(list)
    for row in rows:
        lanes[row["lane"]].append(row["step"])
    return lanes


class Load:
    """Each lane counts 0, 1, 2... in the log table `events` and in the primary-key table `latest`.

    pyfluss has the first LANES lanes, and `tarn produce` as many after them. Neither gives up.
    """

    def __init__(self, cluster):
        self.cluster = cluster
        columns = "lane INT NOT NULL, step INT"
        cli.create(cluster, "events", columns, bucket_key="lane", **OPTIONS)
        cli.create(cluster, "latest", f"{columns}, PRIMARY KEY (lane) NOT ENFORCED", **OPTIONS)
        self.processes = []
        self.stock = self.spawn(
            "stock",
            stock_writer.command("stock_load", cluster.address, str(LANES), "events", "latest"),
        )
        self.own = [self.client(table, "produce", table) for table in ("events", "latest")]
        self.reader = self.client("read", "consume", "events", "--follow", "--meta")
        self.own_steps = 0
        self.done = threading.Event()
        self.feeder = threading.Thread(target=self.feed)
        self.feeder.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.done.set()
        for process in self.processes:
            process.kill()
            process.wait()
        self.feeder.join()

    def spawn(self, name, command):
        with (self.cluster.directory / f"{name}.out").open("wb") as out:
            self.processes.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out))
        return self.processes[-1]

    def client(self, name, *args):
        return self.spawn(name, self.cluster.command(*args, "--timeout", "120s"))

    def lines(self, name):
        return (self.cluster.directory / f"{name}.out").read_text().split("\n")[:-1]

    def feed(self):
        with suppress(OSError):
            while not self.done.wait(0.1):
                rows = [{"lane": LANES + lane, "step": self.own_steps} for lane in range(LANES)]
                for process in self.own:
                    process.stdin.write(cli.json_lines(rows).encode())
                    process.stdin.flush()
                self.own_steps += 1

    def advance(self, steps=10):
        """Waits until pyfluss has had that many more steps acknowledged, in every lane."""
        goal = len(self.lines("stock")) + steps

        def reached():
            assert all(process.poll() is None for process in self.processes), "a client gave up"
            return len(self.lines("stock")) >= goal

        cli.eventually(reached)

    def finish(self):
        self.advance()
        self.done.set()
        self.feeder.join()
        for process in (self.stock, *self.own):
            process.stdin.close()
            assert process.wait(150) == 0
        counts = [len(self.lines("stock"))] * LANES + [self.own_steps] * LANES
        self.expected = {lane: list(range(count)) for lane, count in enumerate(counts)}
        cli.eventually(lambda: len(self.lines("read")) >= sum(counts))
        self.reader.kill()

    def check(self):
        """Nothing is lost, doubled or out of order; each offset has one value; the lake agrees."""
        cluster = self.cluster
        events = stock.scan(cluster, "events")
        assert steps_by_lane(events) == self.expected
        assert by_place([json.loads(line) for line in self.lines("read")]) == by_place(events)

        changes = cli.consume(cluster, "latest", "--meta")
        assert steps_by_lane(row for row in changes if row["__change"] != "-U") == self.expected
        before = steps_by_lane(row for row in changes if row["__change"] == "-U")
        assert before == {lane: steps[:-1] for lane, steps in self.expected.items()}
        last = {lane: steps[-1:] for lane, steps in self.expected.items()}
        assert steps_by_lane(select(cluster, "SELECT * FROM latest")) == last
        assert select(cluster, "SELECT count(*) AS n FROM events") == [{"n": len(events)}]

        cluster.run("lake", "sync")
        assert by_place(lake_rows(cluster, "events")) == by_place(events)
        assert steps_by_lane(lake_rows(cluster, "latest")) == last


def select(server, query):
    return [
        json.loads(row) for row in server.run("sql", "-e", query, "--format", "json").splitlines()
    ]
