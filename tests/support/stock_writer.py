"""The loop of a pyfluss writer that is a program of its own, as pyfluss can wait for ever."""

import asyncio
import os
import select
import sys
from collections import deque
from pathlib import Path

import fluss

STEPS_IN_FLIGHT = 4


def command(program, *args):
    """Runs a module of this package."""
    tests = Path(__file__).parent.parent
    return ["env", f"PYTHONPATH={tests}", sys.executable, "-m", f"support.{program}", *args]


async def connect(servers):
    settings = {"bootstrap.servers": servers, "writer.batch-timeout-ms": "5"}
    return await fluss.FlussConnection.create(fluss.Config(settings))


async def queue(write, row, remind=None):
    """The write's handle. pyfluss forgets its tables once every node has failed it, and takes no
    row until it has opened them again: by `remind`, or by a task of the caller's."""
    while True:
        try:
            return write(row)
        except fluss.FlussError as error:
            if "Table not found" not in str(error):
                raise
        await asyncio.sleep(0.02)
        if remind:
            await remind()


async def write_until_input_ends(send, pause):
    """`send(step)` gives the handles of a step's writes. Prints each step that was acknowledged."""
    step, waiting = 0, deque()

    async def finish_oldest():
        done, handles = waiting.popleft()
        for handle in handles:
            await handle.wait()
        print(done, flush=True)

    while not select.select([sys.stdin], [], [], 0)[0]:
        waiting.append((step, await send(step)))
        step += 1
        await asyncio.sleep(pause)
        if len(waiting) == STEPS_IN_FLIGHT:
            await finish_oldest()
    while waiting:
        await finish_oldest()
    os._exit(0)  # All is acknowledged. pyfluss's threads can abort an interpreter that shuts down.
