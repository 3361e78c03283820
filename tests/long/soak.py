"""Shows that a server's memory, descriptors, threads and files are flat. Usage: [MINUTES]"""

import sys
import tempfile
from pathlib import Path

from local_server import LocalServer
from support import soak

# How much the last quarter may be above the second.
ALLOWED = {"memory_mb": 1.1, "descriptors": 1.1, "threads": 1.1, "files": 1.25}


def report(seconds, samples):
    if len(samples) % 60 == 0:
        print(f"{seconds / 60:4.0f} min", samples[-1], flush=True)


def main(minutes=30):
    with tempfile.TemporaryDirectory(prefix="tarn-soak-") as folder:
        settings = soak.SETTINGS | {"remote.data.dir": f"{folder}/remote"}
        with LocalServer(Path(folder), settings) as server:
            samples = soak.run(server, 60 * int(minutes), 1, report)
            print(*(line for line in server.log().splitlines(True) if " warning " in line), sep="")
    grown = []
    for name, (before, after) in soak.growth(samples).items():
        print(f"{name}: {before:g} in the second quarter, {after:g} in the last")
        if after > before * ALLOWED[name]:
            grown.append(name)
    return f"these grew: {', '.join(grown)}" if grown else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
