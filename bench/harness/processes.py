"""The CPU time and the memory of running processes."""

import ctypes
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

LIBC = ctypes.CDLL(None)

# A compiler thread that ended would take its share of the CPU time with it.
KEEP_JIT_THREADS = "-XX:-UseDynamicNumberOfCompilerThreads"

QUIET_SECONDS = 0.25
QUIET_SHARE = 0.1


def cpu_seconds(pids: Sequence[int]) -> float:
    """User and system time, of all threads."""
    total, clock = 0.0, ctypes.c_int()
    for pid in pids:
        if LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
            raise RuntimeError(f"process {pid} has ended")
        total += time.clock_gettime(clock.value)
    return total


def jit_seconds(pids: Sequence[int]) -> float:
    """The part of that which a JVM's compiler threads have used."""
    nanoseconds = 0
    for thread in (each for pid in pids for each in Path(f"/proc/{pid}/task").iterdir()):
        with suppress(OSError):  # Other threads come and go.
            if "CompilerThre" in (thread / "comm").read_text():
                nanoseconds += int((thread / "schedstat").read_text().split()[0])
    return nanoseconds / 1e9


def warm_cpu_seconds(pids: Sequence[int]) -> float:
    """As if they had run for so long that nothing was left to compile."""
    return cpu_seconds(pids) - jit_seconds(pids)


def busy_share(pids: Sequence[int], seconds: float = QUIET_SECONDS) -> float:
    """How many cores the processes use, over the next `seconds`."""
    before, start = cpu_seconds(pids), time.monotonic()
    time.sleep(seconds)
    return (cpu_seconds(pids) - before) / (time.monotonic() - start)


def settle(pids: Sequence[int]) -> float:
    """Waits for the work that was put off, and returns `warm_cpu_seconds` as of its end."""
    deadline = time.monotonic() + 300
    while time.monotonic() < deadline:
        used = warm_cpu_seconds(pids)
        if busy_share(pids) < QUIET_SHARE:
            return used
    raise RuntimeError("the servers are still busy five minutes after their last request")


def forget_peaks(pids: Sequence[int]) -> None:
    for pid in pids:
        Path(f"/proc/{pid}/clear_refs").write_text("5")


def peak_resident_mb(pids: Sequence[int]) -> float:
    """The sum of each one's peak, since its start or `forget_peaks`."""
    texts = (Path(f"/proc/{pid}/status").read_text() for pid in pids)
    return sum(int(text.partition("VmHWM:")[2].split()[0]) for text in texts) * 1024 / 1e6
