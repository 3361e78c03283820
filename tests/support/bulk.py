"""A log table whose batches are large enough to be written past the journal, with small ones."""

import random

from support import cli

TABLE = "bulk"
LARGE = 300_000


def create(server):
    options = {"table.log.arrow.compression.type": "none", "table.log.ttl": 0, "bucket.num": 1}
    cli.create(server, TABLE, "id INT, note STRING", lake=False, **options)


def row(number):
    """Each third one is small."""
    size = 10 if number % 3 == 2 else LARGE // 2
    return {"id": number, "note": random.Random(number).randbytes(size).hex()}


def ids(server):
    """Of the rows that a consumer gets, each of which must be right."""
    found = cli.consume(server, TABLE)
    assert [each["id"] for each in found if each != row(each["id"])] == []
    return [each["id"] for each in found]
