"""Appends or upserts a row for each lane and step with pyfluss. Usage: SERVERS LANES TABLE..."""

import asyncio
import sys
from contextlib import suppress

import fluss

from support import stock_writer


async def main(servers, lanes, *tables):
    connection = await stock_writer.connect(servers)
    writers = []
    for name in tables:
        table = await connection.get_table(fluss.TablePath("fluss", name))
        if table.has_primary_key():
            writer = table.new_upsert().create_writer()
            writers.append(writer.upsert)
        else:
            writer = table.new_append().create_writer()
            writers.append(writer.append)

    async def remind():
        for name in tables:
            with suppress(fluss.FlussError):
                await connection.get_table(fluss.TablePath("fluss", name))

    async def send(step):
        rows = [{"lane": lane, "step": step} for lane in range(int(lanes))]
        return [await stock_writer.queue(write, row, remind) for write in writers for row in rows]

    await stock_writer.write_until_input_ends(send, pause=0.02)


asyncio.run(main(*sys.argv[1:]))
