"""Kills a server at random moments under a mixed load, and has stock readers judge what is left."""

import asyncio
import random
import signal
import subprocess
import time
from collections import Counter, defaultdict
from contextlib import ExitStack

from local_server import LocalServer

from support import bulk, cli, http, kill_model, lake, paimon, stock, stock_writer
from support.kill_model import OWN_LANES, SLOTS, STOCK_LANES, TABLES, keys_after

# Checkpoints, offload, retention, rounds and expiry all come several times in a short life.
SETTINGS = {
    "log.retention.check-interval": "200ms",
    "log.segment.file-size": "8kb",
    "remote.log.task-interval-duration": "200ms",
}
OPTIONS = {
    "bucket.num": 2,
    "bucket.key": "lane",
    "table.log.ttl": "3s",
    "table.log.tiered.local-segments": 1,
    "table.datalake.freshness": "1s",
    "table.datalake.snapshot.time-retained": "0s",
    "table.datalake.snapshot.num-retained": 2,
}


def create(server, table, chance):
    """The seed picks the lake's layout."""
    kind, lake_format = table.split("_")
    options = OPTIONS | {"table.datalake.format": lake_format}
    if chance.random() < 0.5:
        options[f"table.datalake.{lake_format}.partition-spec"] = "lane"
    key = ", PRIMARY KEY (lane, slot) NOT ENFORCED" if kind == "keys" else ""
    cli.create(server, table, f"lane INT NOT NULL, slot INT NOT NULL, step INT{key}", **options)


def has_own_rows(server, table):
    return http.get(http.table_url(server, table), filter=f"lane = {OWN_LANES[0]}").text != ""


def lake_rows(server, table):
    if table.endswith("paimon"):
        return paimon.read(server, table)
    return lake.load(server, table).scan().to_arrow().to_pylist()


def steps_of_log(rows):
    """How many steps each lane has, all of which must be there once, in order, at dense offsets."""
    lanes, offsets = Counter(), Counter()
    for row in sorted(rows, key=lambda row: row["__offset"]):
        lane, bucket = row["lane"], row["__bucket"]
        due = kill_model.row(lane, lanes[lane]) | {"__offset": offsets[bucket]}
        assert due.items() <= row.items(), f"{row} is where {due} should be"
        lanes[lane] += 1
        offsets[bucket] += 1
    return lanes


def slots_by_lane(rows):
    lanes = defaultdict(dict)
    for row in rows:
        assert row["slot"] not in lanes[row["lane"]], f"{row} is there twice"
        lanes[row["lane"]][row["slot"]] = row["step"]
    return lanes


def look_up_all(server, table):
    async def body(connection):
        opened = await connection.get_table(stock.path(table))
        # A lookuper takes one key at a time, and waits for others to send it with.
        asked = [
            opened.new_lookup().create_lookuper().lookup({"lane": lane, "slot": slot})
            for lane in (*STOCK_LANES, *OWN_LANES)
            for slot in range(SLOTS)
        ]
        return [row for row in await asyncio.gather(*asked) if row]

    return stock.run(server, body)


class Trial:
    """One data directory. Its writers never give up, so in the end each step is everywhere once."""

    def __init__(self, server, seed):
        self.server = server
        self.chance = random.Random(seed)
        self.stack = ExitStack()
        self.acknowledged = server.data_dir.parent / "acknowledged"
        self.own_steps = 0
        self.tiered = defaultdict(Counter)
        for table in TABLES:
            create(server, table, self.chance)
        with self.acknowledged.open("wb") as out:
            self.stock = self.spawn(stock_writer.command("kill_model", server.address), out)
        self.own = [self.spawn(server.command("produce", t, "--timeout", "300s")) for t in TABLES]
        bulk.create(server)
        self.bulk = self.spawn(server.command("produce", bulk.TABLE, "--timeout", "300s"))
        self.bulk_rows = 0
        self.feed()
        cli.eventually(lambda: bulk.ids(server))
        for table in TABLES:  # `tarn produce` waits only for a server that it has once reached.
            cli.eventually(lambda table=table: has_own_rows(server, table))

    def spawn(self, command, stdout=None):
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=stdout)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def stock_steps(self):
        return self.acknowledged.read_bytes().count(b"\n")

    def feed(self):
        assert all(writer.poll() is None for writer in (self.stock, *self.own)), "a writer gave up"
        steps = range(self.own_steps, self.own_steps + 5)
        lines = cli.json_lines(kill_model.row(lane, step) for step in steps for lane in OWN_LANES)
        for writer in self.own:
            writer.stdin.write(lines.encode())
            writer.stdin.flush()
        self.own_steps = steps.stop
        self.feed_bulk()

    def feed_bulk(self):
        self.bulk.stdin.write(cli.json_lines([bulk.row(self.bulk_rows)]).encode())
        self.bulk.stdin.flush()
        self.bulk_rows += 1

    def live_and_die(self):
        """One life, whose end is a random time after it has acknowledged writes."""
        before = self.stock_steps()
        self.feed()
        cli.eventually(lambda: self.stock_steps() > before + 1)
        chore = self.chance.choice([("sync",), ("compact", self.chance.choice(TABLES))])
        with subprocess.Popen(
            self.server.command("lake", *chore),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as asker:
            time.sleep(self.chance.expovariate(1 / 0.25))
            self.feed_bulk()
            time.sleep(self.chance.uniform(0, 0.02))
            self.server.kill()
            asker.kill()
        assert self.server.process.returncode == -signal.SIGKILL, self.server.log()
        assert "damaged" not in self.server.log(), self.server.log()

    def die_starting(self, start_seconds):
        with subprocess.Popen(self.server.serve_command(), stderr=subprocess.DEVNULL) as doomed:
            time.sleep(start_seconds * self.chance.uniform(0.4, 1.1))
            doomed.kill()
        assert doomed.returncode == -signal.SIGKILL

    def judge_lake_alone(self, table):
        """With the server dead, each lane is as it was after some step, and never goes back."""
        rows = lake_rows(self.server, table)
        if table.startswith("log"):
            reached = steps_of_log(rows)
        else:
            reached = Counter()
            for lane, slots in slots_by_lane(rows).items():
                reached[lane] = steps = max(slots.values()) + 1
                assert slots in (keys_after(lane, steps), keys_after(lane, steps + 1))
        assert reached >= self.tiered[table]
        self.tiered[table] = reached

    def judge_all(self):
        """Returns the number of acknowledged writes."""
        for writer in (self.stock, self.bulk, *self.own):
            writer.stdin.close()
            assert writer.wait(300) == 0
        assert bulk.ids(self.server) == list(range(self.bulk_rows))
        steps = dict.fromkeys(STOCK_LANES, self.stock_steps())
        steps |= dict.fromkeys(OWN_LANES, self.own_steps)
        keys = {lane: keys_after(lane, count) for lane, count in steps.items()}
        for table in TABLES[:2]:
            assert steps_of_log(stock.scan(self.server, table)) == steps
        for table in TABLES[2:]:
            assert slots_by_lane(look_up_all(self.server, table)) == keys
        self.server.run("lake", "sync")
        self.server.stop()
        for table in TABLES[:2]:
            assert steps_of_log(lake_rows(self.server, table)) == steps
        for table in TABLES[2:]:
            assert slots_by_lane(lake_rows(self.server, table)) == keys
        checked = self.server.offline("check")
        assert checked.returncode == 0, checked.stdout
        return len(TABLES) * sum(steps.values())


def run(directory, seed, kills):
    """Returns the number of acknowledged writes."""
    settings = SETTINGS | {"remote.data.dir": str(directory / "remote")}
    with LocalServer(directory, settings) as server:
        trial = Trial(server, seed)
        with trial.stack:
            start_seconds = None
            while kills > 0:
                trial.live_and_die()
                kills -= 1
                if kills > 0 and start_seconds and trial.chance.random() < 0.2:
                    trial.die_starting(start_seconds)
                    kills -= 1
                trial.judge_lake_alone(TABLES[kills % len(TABLES)])
                began = time.monotonic()
                server.start()
                start_seconds = time.monotonic() - began
            return trial.judge_all()
