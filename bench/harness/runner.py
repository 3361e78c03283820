"""The command line and the loop that the comparison and the scale runs share."""

import argparse
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from local_server import BUILD

from harness.results import Results
from harness.sides import Setup, Side
from harness.trial import Trial, progress

PLAIN = Setup(lake=None, synced=False)


@dataclass(frozen=True)
class Work:
    """It is chosen by its name, or by the part of that before a colon."""

    name: str
    measure: Callable[[Trial], None]
    setup: Setup = PLAIN
    servers: Sequence[type[Side]] = ()

    def names(self) -> set[str]:
        return {self.name, self.name.partition(":")[0]}


class Servers:
    """Keeps them up, and so warm, for as long as the works need the same ones."""

    def __init__(self, directory: Path) -> None:
        self.directory, self.stack = directory, ExitStack()
        self.sides: list[Side] = []

    def get(self, kinds: Sequence[type[Side]], setup: Setup) -> list[Side]:
        if [(type(side), side.setup) for side in self.sides] != [(kind, setup) for kind in kinds]:
            self.close()
            folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory(dir=self.directory)))
            for kind in kinds:
                side = kind(folder / kind.name, setup)
                self.stack.callback(side.kill)
                side.start()
                side.wait_until_ready()
                self.sides.append(side)
        return self.sides

    def show_logs(self) -> None:
        for path in sorted(self.directory.glob("*/*/*.log")):
            progress(f"--- {path.name} ends:\n{path.read_text(errors='replace')[-3000:]}")

    def close(self) -> None:
        self.sides = []
        self.stack.close()


def positive[T: (int, float)](kind: type[T]) -> Callable[[str], T]:
    def positive_number(text: str) -> T:
        if not (value := kind(text)) > 0:
            raise ValueError(text)
        return value

    return positive_number


def arguments(name: str, about: str, works: Sequence[Work], runs: int) -> argparse.ArgumentParser:
    choices = [*sorted({each for work in works for each in work.names()}), "nothing"]
    parser = argparse.ArgumentParser(prog=f"./dev bench {name}", description=about)
    add = parser.add_argument
    add("--only", nargs="+", choices=choices, metavar="WORK", help=", ".join(choices))
    add("--runs", type=positive(int), default=runs, help="after any warm-up")
    add("--size", type=positive(float), default=1, help="a share of the full counts of rows")
    add("--results", type=Path, default=BUILD / f"bench-{name}.json", help="is read and added to")
    add("--publish", action="store_true", help="put the figures into docs/performance.md")
    return parser


def run_works(
    works: Sequence[Work],
    kinds: Sequence[type[Side]],
    args: argparse.Namespace,
    report: Callable[[Results], None],
) -> None:
    """Uses only the `kinds` of server. A work that fails leaves no figures, and the rest go on."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that no server is left behind.
    results, failed = Results(args.results), []
    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        servers = Servers(Path(directory))
        stack.callback(servers.close)
        for work in works:
            if args.only and not work.names() & set(args.only):
                continue
            progress(work.name)
            start = time.monotonic()
            try:
                sides = servers.get([kind for kind in work.servers if kind in kinds], work.setup)
                trial = Trial(Path(directory), args.size, args.runs, work.setup, kinds, sides)
                work.measure(trial)
                results.add(trial)
            except Exception:
                servers.show_logs()
                traceback.print_exc()
                failed.append(work.name)
                servers.close()
            progress(f"{work.name} took {time.monotonic() - start:.0f} s")
    if results.samples:
        report(results)
    if failed:
        sys.exit(f"these works failed, and any figures of theirs are older: {', '.join(failed)}")
