"""Programs that answer JSON requests with a client library: Java's, or our own typed_rows.cc."""

import hashlib
import json
import os
import select
import shutil
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("TARN_CACHE") or Path.home() / ".cache" / "tarn")

OLDER, NEWER = "0.9.1-incubating", "1.0.0"
ICEBERG = "1.10.1"
FLUSS_CALLS = ["Session", "Tables", "Positions", "Writes", "Reads", "Bitmaps"]

EARLIEST = -2
ANSWER_SECONDS = 120


class ClientError(Exception):
    """What the library threw, with its causes."""


def tool(name):
    if not (path := shutil.which(name)):
        raise RuntimeError(f"'{name}' is not on PATH: these tests need a JDK 17 or later and Maven")
    return path


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


def cached(name, inputs, make):
    """A directory that `make` fills once for these inputs."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()[:12]
    target = CACHE / "interop" / f"{name}-{digest}"
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            draft = Path(scratch) / "draft"
            make(draft)
            try:
                draft.rename(target)
            except OSError:
                if not target.exists():  # Otherwise another run was faster.
                    raise
    return target


def java_command(profile, version, folders, classes, loose=()):
    """Fetches a profile's jars and the `loose` ones, and compiles folders of java/ against them."""
    pom = HERE / "pom.xml"
    sources = sorted(path for folder in folders for path in (HERE / "java" / folder).glob("*.java"))

    def fetch(into):
        maven = [tool("mvn"), "--batch-mode", "--quiet", f"--file={pom}", f"-P{profile}"]
        places = [f"-Dmaven.repo.local={CACHE / 'maven'}", f"-DoutputDirectory={into}"]
        run(*maven, *places, f"-Dlibrary.version={version}", "dependency:copy-dependencies")
        for artifact in loose:
            # Later versions of the plugin insist on a parent POM, which these jars lack.
            copy = "org.apache.maven.plugins:maven-dependency-plugin:2.8:copy"
            run(*maven, *places, f"-Dlibrary.version={version}", f"-Dartifact={artifact}", copy)

    jars = cached(f"jars-{profile}-{version}", [pom], fetch)
    # Where two jars have a class, the first by name wins, as in Flink's lib folder.
    jars = os.pathsep.join(map(str, sorted(jars.iterdir())))

    def compile_sources(into):
        # The jars name annotations and other jars that they do not ship.
        checks = ["-Xlint:all,-classfile,-path", "-Werror", "-proc:none"]
        run(tool("javac"), *checks, "-cp", jars, "-d", into, *sources)

    compiled = cached(f"classes-{profile}-{version}", [pom, *sources], compile_sources)
    return [
        tool("java"),
        "--add-opens=java.base/java.nio=ALL-UNNAMED",
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-Xmx2g",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        f"--class-path={compiled}{os.pathsep}{jars}",
        "Requests",
        *classes,
    ]


def fluss_command(version):
    if version == OLDER:
        return java_command("fluss", version, ["common", "fluss"], FLUSS_CALLS)
    folders = ["common", "fluss", "fluss-1"]
    return java_command("fluss", version, folders, [*FLUSS_CALLS, "NewerCalls"])


def iceberg_command():
    return java_command("iceberg", ICEBERG, ["common", "iceberg"], ["Lakes"])


def flink_command():
    lakes = [f"org.apache.fluss:fluss-lake-{name}:{OLDER}" for name in ("iceberg", "paimon")]
    return java_command("flink", OLDER, ["common", "flink"], ["FlinkJobs"], lakes)


class Driver:
    """Clients retry some errors for ever, so a silent one is killed, and started again on use."""

    def __init__(self, command, directory):
        self.command, self.directory = command, directory
        self.log_path = directory / "driver.log"
        self.process = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        environment = os.environ | {
            "AWS_EC2_METADATA_DISABLED": "true",
            "JDK_JAVA_OPTIONS": f'"-Djava.io.tmpdir={self.directory}"',
        }
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self.directory,
                env=environment,
            )

    def kill(self):
        if self.process is not None:
            with self.process:
                self.process.kill()
            self.process = None

    def call(self, call, **arguments):
        if self.process is None:
            self.start()
        self.process.stdin.write(json.dumps({"call": call, **arguments}).encode() + b"\n")
        self.process.stdin.flush()
        ready = select.select([self.process.stdout], [], [], ANSWER_SECONDS)[0]
        line = self.process.stdout.readline() if ready else b""
        if not line.startswith(b"{"):
            self.kill()
            log = self.log_path.read_text(errors="replace")[-3000:]
            raise RuntimeError(f"no answer to {call}; {self.log_path} ends:\n{log}")
        answer = json.loads(line)
        if "error" in answer:
            raise ClientError(answer["error"])
        return answer["result"]


class Client:
    """A driver's connection. `client.create_table("t", ...)` is its call createTable."""

    def __init__(self, driver, server, settings=None):
        self.driver, self.server, self.settings = driver, server, settings or {}

    def __enter__(self):
        return self.open()

    def __exit__(self, *_):
        self.disconnect()

    def __getattr__(self, name):
        first, *rest = name.split("_")

        def call(table=None, **arguments):
            return self.driver.call(first + "".join(map(str.title, rest)), table=table, **arguments)

        return call

    def open(self):
        self.connect(server=self.server.address, settings=self.settings)
        return self

    def reconnect(self):
        self.disconnect()
        self.open()

    def buckets(self, table):
        """Each as [table id, partition id or None, number]."""
        info = self.table_info(table)
        partitions = self.partitions(table).values() if info["partitioned"] else [None]
        return [[info["id"], each, n] for each in partitions for n in range(info["buckets"])]

    def log(self, table, count, starts=None, **arguments):
        """The records of a log that must have `count` of them, by bucket and offset."""
        starts = starts or [[bucket, EARLIEST] for bucket in self.buckets(table)]
        records = self.read_log(table, starts=starts, count=count, **arguments)
        assert len(records) == count, records[:20]
        return sorted(records, key=lambda record: (record["bucket"], record["offset"]))

    def rows(self, table, count, **arguments):
        return [record["row"] for record in self.log(table, count, **arguments)]

    def changes(self, table, count, **arguments):
        return [(each["change"], *each["row"]) for each in self.log(table, count, **arguments)]

    def get(self, table, *keys, **arguments):
        """For each key, its row or None."""
        found = self.lookup(table, keys=keys, **arguments)
        assert all(len(rows) <= 1 for rows in found)
        return [rows[0] if rows else None for rows in found]
