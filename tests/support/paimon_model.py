"""Random work on a table of each Paimon mode, beside a list that says what it must hold."""

import os
import random
import subprocess
import time

from support import cli, paimon, queries

SEEDS = range(int(os.environ.get("TARN_MODEL_SEEDS", "1")))
COLUMNS = "region STRING, id INT, shelf STRING, n INT"
NAMES = ["region", "id", "shelf", "n"]
SMALL = {"bucket": "-1", "dynamic-bucket.target-row-num": "7"}
# So that a few steps have many compactions, merged manifests and expired snapshots.
BUSY = {
    "num-sorted-run.compaction-trigger": "3",
    "compaction.min.file-num": "3",
    "manifest.merge-min-count": "4",
    "target-file-row-num": "5",
    "snapshot.num-retained.max": "3",
    "table.datalake.snapshot.time-retained": "1s",
}

# By name: the mode, whether the stream is partitioned, the lake's partitions, and its options.
LAYOUTS = {
    "fixed": ("primary key, fixed bucket", True, None, {}),
    "rehashed": ("primary key, fixed bucket", False, "region", {"bucket": "2"}),
    "dynamic": ("primary key, dynamic bucket", True, None, SMALL),
    "moving": ("primary key, cross-partition", False, "shelf", SMALL),
    "evicting": (
        "primary key, cross-partition",
        True,
        "region, shelf",
        SMALL | {"cross-partition-upsert.index-ttl": "1ms"},
    ),
    "moving blind": (
        "primary key, cross-partition",
        False,
        "shelf",
        {"bucket": "2", "table.changelog.image": "wal"},
    ),
    "scalable": ("append, scalable", False, "shelf", {}),
    "queue": ("append, queue", True, None, {"bucket": "2", "bucket-key": "id"}),
}


def listed(rows):
    return sorted((tuple(row[name] for name in NAMES) for row in rows), key=repr)


class PaimonModel:
    def __init__(self, server, table, layout, seed, **more):
        self.server, self.table = server, table
        self.random = random.Random(f"{layout} {seed}")
        self.rows = {}
        self.written = 0
        mode, partitioned, spec, options = LAYOUTS[layout]
        self.has_keys = mode.startswith("primary")
        columns = COLUMNS + (", PRIMARY KEY (region, id) NOT ENFORCED" if self.has_keys else "")
        distribution = "DISTRIBUTED BY (id) INTO 3 BUCKETS"
        distribution += " PARTITIONED BY (region)" if partitioned else ""
        paimon.create(server, table, columns, BUSY | options | more, spec, distribution)
        assert cli.status(server, table)["mode"] == mode

    def run(self, steps, *readers):
        """Each reader takes a column, a test and its value, or nothing, and gives rows."""
        for step in range(steps):
            self.write()
            chance = self.random.random()
            if chance < 0.25:
                self.kill("sync" if chance < 0.15 else "compact")
            cli.tier(self.server, self.table)
            if chance > 0.9:
                self.server.run("lake", "compact", self.table)
            if chance > 0.5 or step == steps - 1:
                for read in readers:
                    self.check(read, f"after step {step}")

    def check(self, read, when=""):
        rows = self.rows.values()
        assert listed(settled(read)) == listed(rows), when
        some = self.random.choice([*rows] or [dict.fromkeys(NAMES)])
        for name in NAMES:
            where = (name, "is_null") if some[name] is None else (name, "equal", some[name])
            expected = [row for row in rows if row[name] == some[name]]
            assert listed(settled(read, *where)) == listed(expected), f"{where} {when}"

    def write(self):
        changes = []
        for _ in range(self.random.randint(1, 40)):
            self.written += 1
            row = {
                "region": self.random.choice(["north", "south"]),
                "id": self.random.randrange(30),
            }
            key = (row["region"], row["id"]) if self.has_keys else self.written
            if self.has_keys and self.random.random() < 0.25:
                self.rows.pop(key, None)
                changes.append(row | {"__change": "-D"})
            else:
                shelf = self.random.choice(["x", "y", "a long name of a shelf", None])
                self.rows[key] = row | {"shelf": shelf, "n": self.written}
                changes.append(self.rows[key])
        cli.produce(self.server, self.table, changes)

    def selected(self, source, *where):
        """A reader by Tarn's own scan, of the table or of its `$lake`."""
        test = "true"
        if where:
            test = f"{where[0]} IS NULL" if where[1] == "is_null" else f"{where[0]} = {where[2]!r}"
        return queries.select(self.server, f"SELECT * FROM {source} WHERE {test}")

    def kill(self, during):
        command = self.server.command("lake", during, self.table)
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as work:
            time.sleep(self.random.uniform(0.03, 0.2))
            self.server.kill()
            work.kill()
        self.server.start()


def settled(read, *where):
    """The server keeps so few snapshots here that it can expire one while it is being read."""
    for _ in range(3):
        try:
            return read(*where)
        except Exception as error:
            if "FileNotFound" not in str(error) and "does not exist" not in str(error):
                raise
    return read(*where)
