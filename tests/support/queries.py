"""Queries through `tarn sql`, and tables whose log lets go of its rows at once."""

import json

import fluss

from support import cli, stock

BRIEF_LOG = {"log.retention.check-interval": "100ms", "log.segment.file-size": "1kb"}
PAIMON = {"table.datalake.format": "paimon"}
PAIMON_SPEC = "table.datalake.paimon.partition-spec"


def select(server, query):
    lines = server.run("sql", "--format=json", "-e", query).split("\n")
    return [json.loads(line) for line in lines if line]


def values(server, query):
    """The first column."""
    return [next(iter(row.values())) for row in select(server, query)]


def await_only_in_lake(server, table, rows):
    cli.eventually(lambda: cli.status(server, table)["rows_only_in_lake"] >= rows)


def records(server, table, count, starts=None):
    """What stock pyfluss reads of each bucket, in order: offset, time and row.

    `starts` has the first offset of the buckets to read; by default all, from the earliest.
    """

    async def body(connection):
        opened = await connection.get_table(stock.path(table))
        info = opened.get_table_info()
        first = starts or dict.fromkeys(range(info.num_buckets), fluss.EARLIEST_OFFSET)
        scanner = await opened.new_scan().create_log_scanner()
        if info.get_partition_keys():
            for partition in await connection.get_admin().list_partition_infos(stock.path(table)):
                for bucket, offset in first.items():
                    scanner.subscribe_partition(partition.partition_id, bucket, offset)
        else:
            scanner.subscribe_buckets(first)
        found = {}
        for _ in range(90):
            while (polled := await scanner.poll(1000 if count else 300)).count():
                for bucket, batch in polled.items():
                    place = found.setdefault((bucket.partition_id, bucket.bucket_id), [])
                    place += [(record.offset, record.timestamp, record.row) for record in batch]
                if sum(map(len, found.values())) >= count:
                    return found
            if count == 0:
                return found
        raise AssertionError(f"{sum(map(len, found.values()))} records of {count} came")

    return stock.run(server, body)
