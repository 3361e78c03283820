"""Stock pyfluss, from code that is not asynchronous."""

import asyncio
import time

import fluss


def run(server, body, **config):
    """Runs `await body(connection)`."""

    async def connected():
        settings = {key.replace("_", "."): value for key, value in config.items()}
        settings["bootstrap.servers"] = server.address
        connection = await fluss.FlussConnection.create(fluss.Config(settings))
        try:
            return await body(connection)
        finally:
            await connection.close()

    return asyncio.run(connected())


def path(table):
    return fluss.TablePath("fluss", table)


def append(server, table, rows):
    async def body(connection):
        writer = (await connection.get_table(path(table))).new_append().create_writer()
        for row in rows:
            writer.append(row)
        await writer.flush()

    run(server, body)


def update(server, table, rows):
    """Writes only the columns that the first row has, a row at a time."""

    async def body(connection):
        upsert = (await connection.get_table(path(table))).new_upsert()
        writer = upsert.partial_update_by_name(list(rows[0])).create_writer()
        for row in rows:
            await writer.upsert(row).wait()

    run(server, body)


def scan(server, table, columns=None):
    """Every row up to the present end, with its `__bucket` and `__offset`, in order of arrival."""

    async def body(connection):
        opened = await connection.get_table(path(table))
        buckets = list(range(opened.get_table_info().num_buckets))
        admin = connection.get_admin()
        ends = await admin.list_offsets(path(table), buckets, fluss.OffsetSpec.latest())
        builder = opened.new_scan().project_by_name(columns) if columns else opened.new_scan()
        scanner = await builder.create_record_batch_log_scanner()
        scanner.subscribe_buckets(dict.fromkeys(buckets, fluss.EARLIEST_OFFSET))
        rows = []
        deadline = time.monotonic() + 90
        while len(rows) < sum(ends.values()):
            assert time.monotonic() < deadline, f"{len(rows)} rows of {sum(ends.values())} came"
            for part in await scanner.poll_record_batch(1000):
                for offset, row in enumerate(part.batch.to_pylist(), part.base_offset):
                    rows.append(row | {"__bucket": part.bucket.bucket_id, "__offset": offset})
        return rows

    return run(server, body)
