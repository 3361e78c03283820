"""Writes with stock pyfluss until its input ends, and prints each step that was acknowledged.

It is a process of its own, as pyfluss can wait for ever. Usage: SERVERS LANES TABLE...
"""

import asyncio
import os
import select
import sys
from collections import deque

import fluss

STEPS_IN_FLIGHT = 4


async def main(servers, lanes, *tables):
    connection = await fluss.FlussConnection.create(
        fluss.Config({"bootstrap.servers": servers, "writer.batch-timeout-ms": "5"})
    )
    writers = []
    for name in tables:
        table = await connection.get_table(fluss.TablePath("fluss", name))
        if table.has_primary_key():
            writer = table.new_upsert().create_writer()
            writers.append(writer.upsert)
        else:
            writer = table.new_append().create_writer()
            writers.append(writer.append)
    step, waiting = 0, deque()

    async def finish_oldest():
        done, handles = waiting.popleft()
        for handle in handles:
            await handle.wait()
        print(done, flush=True)

    while not select.select([sys.stdin], [], [], 0)[0]:
        rows = [{"lane": lane, "step": step} for lane in range(int(lanes))]
        waiting.append((step, [write(row) for write in writers for row in rows]))
        step += 1
        await asyncio.sleep(0.02)
        if len(waiting) == STEPS_IN_FLIGHT:
            await finish_oldest()
    while waiting:
        await finish_oldest()
    os._exit(0)  # All is acknowledged. pyfluss's threads can abort an interpreter that shuts down.


asyncio.run(main(*sys.argv[1:]))
