"""Random work on a primary-key table, beside a dictionary that says what it must hold."""

import asyncio
import random
import subprocess
import time

from support import cli, stock

COLUMNS = "region STRING, id INT, shelf STRING, a INT, b STRING"
NAMES = ["region", "id", "shelf", "a", "b"]

# By name: what follows the columns, and the options. A row moves when its shelf changes.
LAYOUTS = {
    "mirrored": ("PARTITIONED BY (region)", {}),
    "moving": ("", {"spec": "shelf", "bucket_key": "id"}),
    "moving vectors": (
        "PARTITIONED BY (region)",
        {"spec": "shelf, bucket(2, a)", "iceberg.format-version": "3"},
    ),
    "vectors without before-images": (
        "",
        {
            "bucket_key": "region",
            "iceberg.format-version": "3",
            "table_changelog_image": "wal",
        },
    ),
}


def by_key(rows):
    found = {(row["region"], row["id"]): {name: row[name] for name in NAMES} for row in rows}
    assert len(found) == len(rows), "a key is there twice"
    return found


def replayed(changes):
    """What a changelog leaves, which must never remove or replace a row that is not there."""
    rows = {}
    for change in changes:
        key, row = (change["region"], change["id"]), {name: change[name] for name in NAMES}
        assert (key in rows) == (change["__change"] != "+I"), change
        if change["__change"] in ("-U", "-D"):
            assert rows[key] == row, change
        if change["__change"] == "-D":
            del rows[key]
        else:
            rows[key] = row
    return rows


class KeyModel:
    def __init__(self, server, table, layout, seed):
        self.server, self.table = server, table
        self.random = random.Random(seed)
        self.keys = [(region, n) for region in ("north", "south") for n in range(30)]
        self.rows = {}
        partitioning, options = LAYOUTS[layout]
        columns = f"{COLUMNS}, PRIMARY KEY (region, id) NOT ENFORCED"
        distribution = f"DISTRIBUTED INTO 3 BUCKETS {partitioning}"
        cli.create(server, table, columns, distribution=distribution, **options)
        if partitioning:
            for region in ("north", "south"):
                server.sql(f"ALTER TABLE {table} ADD PARTITION (region = '{region}')")

    def run(self, steps, read_lake):
        """`read_lake()` gives the lake's rows as dictionaries."""
        for step in range(steps):
            self.write()
            chance = self.random.random()
            if chance < 0.3:
                self.kill(during_round=chance < 0.2)
            if chance > 0.6 or step == steps - 1:
                cli.tier(self.server, self.table)
                assert by_key(read_lake()) == self.rows, f"after step {step}"
        assert self.looked_up() == self.rows
        assert replayed(cli.consume(self.server, self.table, "--meta")) == self.rows

    def write(self):
        targets = self.random.choice([NAMES, NAMES, [*NAMES[:2], "shelf"], [*NAMES[:2], "a", "b"]])

        async def body(connection):
            upsert = (await connection.get_table(stock.path(self.table))).new_upsert()
            if targets != NAMES:
                upsert = upsert.partial_update_by_name(targets)
            writer = upsert.create_writer()
            handles = [self.change(writer, targets) for _ in range(self.random.randint(1, 40))]
            await writer.flush()
            for handle in handles:
                await handle.wait()

        stock.run(self.server, body, **{"writer.batch-timeout-ms": "1"})

    def change(self, writer, targets):
        key = self.random.choice(self.keys)
        empty = dict.fromkeys(NAMES) | {"region": key[0], "id": key[1]}
        row = self.rows.pop(key, None)
        if self.random.random() < 0.25:
            if row and any(row[name] is not None for name in NAMES if name not in targets):
                self.rows[key] = row | {name: empty[name] for name in targets}
            return writer.delete({"region": key[0], "id": key[1]})
        values = {
            "shelf": self.random.choice(["x", "y", "z", None]),
            "a": self.random.choice([None, self.random.randint(-99, 99)]),
            "b": f"b{self.random.randint(0, 999)}",
        }
        given = {name: (empty | values)[name] for name in targets}
        self.rows[key] = (row or empty) | given
        return writer.upsert(given)

    def kill(self, during_round):
        command = self.server.command("lake", "sync", self.table) if during_round else ["true"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as sync:
            time.sleep(self.random.uniform(0.02, 0.09) if during_round else 0)
            self.server.kill()
            sync.kill()
        self.server.start()

    def looked_up(self):
        async def body(connection):
            table = await connection.get_table(stock.path(self.table))
            lookuper = table.new_lookup().create_lookuper()
            keys = [{"region": region, "id": n} for region, n in self.keys]
            rows = await asyncio.gather(*map(lookuper.lookup, keys))
            return by_key([row for row in rows if row is not None])

        return stock.run(self.server, body)
