"""Writes with stock pyfluss until its input ends, and prints each step that was acknowledged.

It is a process of its own, as pyfluss can wait for ever. Usage: SERVERS LANES TABLE...
"""

import asyncio
import select
import sys

import fluss


async def main(servers, lanes, *tables):
    connection = await fluss.FlussConnection.create(fluss.Config({"bootstrap.servers": servers}))
    writers = []
    for name in tables:
        table = await connection.get_table(fluss.TablePath("fluss", name))
        if table.has_primary_key():
            writer = table.new_upsert().create_writer()
            writers.append(writer.upsert)
        else:
            writer = table.new_append().create_writer()
            writers.append(writer.append)
    step = 0
    while not select.select([sys.stdin], [], [], 0)[0]:
        rows = [{"lane": lane, "step": step} for lane in range(int(lanes))]
        for handle in [write(row) for write in writers for row in rows]:
            await handle.wait()
        print(step, flush=True)
        step += 1


asyncio.run(main(*sys.argv[1:]))
