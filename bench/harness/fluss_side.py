"""Apache Fluss on loopback: ZooKeeper, a coordinator, a tablet server and Flink's tiering job."""

import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from java_programs import LAKE_PLUGINS, OLDER, jars, java
from local_server import ROOT, free_ports

from harness import processes
from harness.sides import NEVER, Setup, Side

VERSION = OLDER
PAIMON_VERSION = "1.3.1"  # What that Fluss is built with.
ZOOKEEPER = "org.apache.fluss.shaded.zookeeper3.org.apache.zookeeper.server.ZooKeeperServerMain"
# The most that each may have. They start small, so that they take only the memory that they use.
HEAPS = {"zookeeper": "256m", "coordinator": "512m", "tablet": "2g", "flink": "2g"}
PATIENCE_SECONDS = 600


@cache
def server_java() -> list[str]:
    loose = [f"org.apache.fluss:fluss-server:{VERSION}", *LAKE_PLUGINS]
    return java(jars("paimon", PAIMON_VERSION, loose))


@cache
def flink_java() -> list[str]:
    return java(jars("flink", VERSION, LAKE_PLUGINS), [ROOT / "bench/java/TieringJob.java"])


def is_listening(port: int) -> bool:
    try:
        socket.create_connection(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


class FlussSide(Side):
    name = "fluss"

    def __init__(self, directory: Path, setup: Setup) -> None:
        super().__init__(directory, setup)
        self.ports = dict(zip(("zookeeper", "coordinator", "tablet"), free_ports(3), strict=True))
        self.address = f"127.0.0.1:{self.ports['coordinator']}"
        self.running: dict[str, subprocess.Popen[bytes]] = {}
        server_java()  # Fetching the jars is no part of a start.

    def start(self) -> None:
        config = self.directory / "zoo.cfg"
        config.write_text(
            f"dataDir={self.directory / 'zookeeper'}\nadmin.enableServer=false\n"
            f"clientPortAddress=127.0.0.1\nclientPort={self.ports['zookeeper']}\n"
        )
        self.launch("zookeeper", server_java(), ZOOKEEPER, str(config))
        self.wait_for("ZooKeeper's start", lambda: is_listening(self.ports["zookeeper"]))
        self.launch_server("coordinator", "coordinator.CoordinatorServer")
        self.launch_server("tablet", "tablet.TabletServer")
        self.wait_for("its start", lambda: is_listening(self.ports["tablet"]))

    def wait_until_ready(self) -> None:
        self.wait_for("its first table", self.makes_tables)
        self.drop("ready")

    def drop(self, table: str) -> None:
        super().drop(table)
        processes.settle(self.pids())  # Its buckets are deleted after the answer.

    def makes_tables(self) -> bool:
        try:
            self.tarn("sql", "-e", "CREATE TABLE IF NOT EXISTS ready (n INT)")
        except RuntimeError:
            time.sleep(0.5)
            return False
        return True

    def launch_server(self, role: str, main: str) -> None:
        settings = self.lake_server_settings() | {
            "zookeeper.address": f"127.0.0.1:{self.ports['zookeeper']}",
            "bind.listeners": f"FLUSS://127.0.0.1:{self.ports[role]}",
            "tablet-server.id": "0",
            "data.dir": str(self.directory / "data"),
            "remote.data.dir": str(self.directory / "remote"),
            # Tarn makes no copies of segments or keys here, so Fluss should not pay for any.
            "remote.log.task-interval-duration": "0s",
            "kv.snapshot.interval": NEVER,
        }
        if self.setup.synced:
            settings["log.flush.interval-messages"] = "1"
        folder = self.directory / role
        folder.mkdir()
        lines = (f"{key}: {value}\n" for key, value in settings.items())
        (folder / "server.yaml").write_text("".join(lines))
        main = f"org.apache.fluss.server.{main}"
        self.launch(role, server_java(), main, "--configDir", str(folder))

    def launch(self, role: str, start: Sequence[str], *args: str) -> None:
        options = [f"-Xmx{HEAPS[role]}", "-Xms64m", f"-Djava.io.tmpdir={self.directory}"]
        options += ["-Djava.net.preferIPv4Stack=true", processes.KEEP_JIT_THREADS]
        with self.log_path(role).open("wb") as log:
            self.running[role] = subprocess.Popen(
                [*start, *options, *args],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.directory,
                env=os.environ | {"AWS_EC2_METADATA_DISABLED": "true"},
            )

    def log_path(self, role: str) -> Path:
        return self.directory / f"{role}.log"

    def wait_for(self, what: str, is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not is_done():
            self.pids()  # Fails if one has ended.
            if time.monotonic() > deadline:
                raise RuntimeError(f"Fluss has stalled before {what}")
            time.sleep(0.02)

    def end(self, role: str) -> None:
        with self.running.pop(role) as process:
            process.kill()

    def kill(self) -> None:
        for role in reversed(list(self.running)):
            self.end(role)

    def pids(self, tiering: bool = True) -> list[int]:
        for role, process in self.running.items():
            if process.poll() is not None:
                raise RuntimeError(f"Fluss's {role} process has ended")
        return [each.pid for role, each in self.running.items() if tiering or role != "flink"]

    def tiering_service(self, wanted: bool) -> None:
        if wanted and "flink" not in self.running:
            catalog = [each for pair in self.lake_settings().items() for each in pair]
            arguments = [self.address, str(self.setup.lake), *catalog]
            self.launch("flink", flink_java(), "TieringJob", *arguments)
            self.wait_for(
                "the job's start", lambda: b"is submitted" in self.log_path("flink").read_bytes()
            )
            processes.settle(self.pids())
        elif not wanted and "flink" in self.running:
            self.end("flink")

    def prepare_round(self, table: str) -> Callable[[], None]:
        """Fluss has no call that asks for a round, and cuts one short after the freshness.

        So the job is paused while a short freshness puts the table in the coordinator's queue.
        """
        job, before = self.running["flink"], self.commits(table)
        job.send_signal(signal.SIGSTOP)
        for freshness in ("1ms", NEVER):
            change = f"ALTER TABLE {table} SET ('table.datalake.freshness' = '{freshness}')"
            self.tarn("sql", "-e", change)
            # The coordinator acts on a change after it has answered.
            time.sleep(0.25)
            processes.settle(self.pids())

        def run_round() -> None:
            job.send_signal(signal.SIGCONT)
            self.wait_for(f"a round of {table}", lambda: self.commits(table) > before)

        return run_round

    def commits(self, table: str) -> int:
        """As the lake's readers see them. The files that tell are replaced at a commit."""
        lake = self.lake_path(table)
        try:
            if self.setup.lake == "paimon":
                return int((lake / "snapshot" / "LATEST").read_text())
            version = int((lake / "metadata" / "version-hint.text").read_text())
            metadata = (lake / "metadata" / f"v{version}.metadata.json").read_text()
            return int(json.loads(metadata)["last-sequence-number"])
        except (FileNotFoundError, ValueError):
            return 0
