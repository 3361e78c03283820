"""A cap on a server's memory. An rlimit would count address space that is never used."""

import threading
from contextlib import contextmanager


@contextmanager
def capped(server, megabytes):
    """Kills the server, and fails, if it ever holds more than that."""
    over = threading.Event()
    peak = 0

    def watch():
        nonlocal peak
        while (peak := server.peak_resident_mb()) <= megabytes:
            if over.is_set():
                return
            over.wait(0.05)
        server.process.kill()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()
        assert peak <= megabytes, f"the server took {peak:.0f} MB"
