"""The time from launching a server on an empty directory until it has acknowledged a write."""

import json
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from harness import native
from harness.checks import expect
from harness.sides import Side
from harness.trial import Trial


def seconds_to_first_write(side: Side) -> float:
    command = native.command("first-write", side.address, "first")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as client:
        try:
            assert client.stdout
            expect("the client's first line", client.stdout.readline(), "waiting\n")
            client.send_signal(signal.SIGSTOP)  # Its attempts would take CPU from the start.
            start = time.monotonic()
            side.start()
            client.send_signal(signal.SIGCONT)
            if not (answer := client.stdout.read()):
                raise RuntimeError(f"{side.name} took no write")
            if side.run("fetch", "first", check=1)["table_rows"] == 0:
                raise RuntimeError(f"{side.name} has lost its first write")
            return float(json.loads(answer)["at"]) - start
        finally:
            client.kill()
            side.kill()


def start(trial: Trial) -> None:
    """The warm-up brings the programs into the page cache."""
    for _ in trial.runs(warm_ups=1):
        for kind in trial.kinds:
            with tempfile.TemporaryDirectory(dir=trial.directory) as directory:
                side = kind(Path(directory) / "server", trial.setup)
                trial.record("start", side.name, seconds_to_first_write(side))
