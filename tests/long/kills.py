"""Kills a server at random moments, 25 times in each data directory. Usage: [KILLS [FIRST_SEED]]"""

import shutil
import sys
import tempfile
from pathlib import Path

from support import kills

KILLS_EACH = 25


def main(count=500, first_seed=1):
    writes = 0
    for seed, done in enumerate(range(0, count, KILLS_EACH), first_seed):
        folder = Path(tempfile.mkdtemp(prefix="tarn-kills-"))
        print(
            f"{done} kills so far; seed {seed} runs in {folder}, which a failure keeps", flush=True
        )
        writes += kills.run(folder, seed, min(KILLS_EACH, count - done))
        shutil.rmtree(folder)
    print(f"{count} kills, and none of {writes} acknowledged writes was lost or doubled")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
