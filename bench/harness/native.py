"""Runs tarn_bench, which has the loads and the bare loops."""

import json
import subprocess
from typing import Any

from local_server import BUILD

type Answer = dict[str, Any]


def command(*args: object, **flags: object) -> list[str]:
    named = [each for key, value in flags.items() for each in ("--" + key.replace("_", "-"), value)]
    return [str(BUILD / "bench" / "tarn_bench"), *map(str, [*args, *named])]


def native(*args: object, **flags: object) -> Answer:
    done = subprocess.run(command(*args, **flags), capture_output=True, text=True, timeout=1800)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(done.args)} failed: {done.stderr.strip()}")
    answer: Answer = json.loads(done.stdout)
    return answer
