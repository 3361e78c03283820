"""What each writer sends while the server is being killed. As a program, it is pyfluss's writer.

Usage: SERVER
"""

import asyncio
import sys
from contextlib import suppress

import fluss

from support import stock_writer
from support.stock_writer import queue

TABLES = [f"{kind}_{lake}" for kind in ("log", "keys") for lake in ("iceberg", "paimon")]
STOCK_LANES, OWN_LANES = range(6), range(6, 9)
SLOTS = 23


def row(lane, step):
    return {"lane": lane, "slot": step * 7 % SLOTS, "step": step}


def deletes(lane, step):
    """In a primary-key table."""
    return lane in STOCK_LANES and step % 5 == 4


def keys_after(lane, count):
    """The step that each slot of a lane holds."""
    last = {row(lane, step)["slot"]: step for step in range(max(0, count - SLOTS), count)}
    return {slot: step for slot, step in last.items() if not deletes(lane, step)}


async def main(server):
    connection = await stock_writer.connect(server)

    async def open_tables():
        return [await connection.get_table(fluss.TablePath("fluss", name)) for name in TABLES]

    async def keep_reminding():
        """pyfluss forgets all tables when it has lost its only server."""
        while True:
            await asyncio.sleep(0.1)
            with suppress(fluss.FlussError):
                await open_tables()

    tables = await open_tables()
    _reminder = asyncio.create_task(keep_reminding())  # noqa: RUF006
    logs = [table.new_append().create_writer() for table in tables[:2]]
    keys = [table.new_upsert().create_writer() for table in tables[2:]]

    async def send(step):
        handles = []
        for lane in STOCK_LANES:
            handles += [await queue(writer.append, row(lane, step)) for writer in logs]
            if deletes(lane, step):
                key = {"lane": lane, "slot": row(lane, step)["slot"]}
                handles += [await queue(writer.delete, key) for writer in keys]
            else:
                handles += [await queue(writer.upsert, row(lane, step)) for writer in keys]
        return handles

    await stock_writer.write_until_input_ends(send, pause=0.01)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
