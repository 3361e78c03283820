"""Runs the simulation's seeds on all cores, and counts them. Usage: [SEEDS [FIRST_SEED]]"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from local_server import BUILD

SIMULATION = BUILD / "tests" / "simulation" / "simulation"
SEEDS_EACH = 100


def failures_among(seeds):
    """A line for each seed that fails. If the process dies, each is run again by itself."""
    command = [SIMULATION, str(seeds.start), str(len(seeds))]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    if done.stdout.endswith(f"of {len(seeds)} seeds failed\n"):
        return [line for line in done.stdout.splitlines() if line.startswith("seed ")]
    died = f"seeds {seeds[0]} to {seeds[-1]}: the process ended with {done.returncode}"
    if len(seeds) == 1:
        return [died]
    return [line for seed in seeds for line in failures_among(range(seed, seed + 1))] or [died]


def main(count=10_000, first=1):
    seeds = range(first, first + count)
    parts = [seeds[start : start + SEEDS_EACH] for start in range(0, count, SEEDS_EACH)]
    ran = failed = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for part, failures in zip(parts, pool.map(failures_among, parts), strict=True):
            ran, failed = ran + len(part), failed + len(failures)
            print(*failures, f"{failed} of {ran} seeds failed", sep="\n", flush=True)
    return failed > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
