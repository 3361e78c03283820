"""Fetches jars, and compiles and drives the Java programs of the tests and the benchmarks."""

import hashlib
import json
import os
import select
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

from local_server import ROOT

CACHE = Path(os.environ.get("TARN_CACHE") or Path.home() / ".cache" / "tarn")
POM = ROOT / "tests" / "interop" / "pom.xml"

# Of Fluss. The newer one's server and Flink connector are not among the jars that we use.
OLDER, NEWER = "0.9.1-incubating", "1.0.0"
LAKE_PLUGINS = [f"org.apache.fluss:fluss-lake-{name}:{OLDER}" for name in ("iceberg", "paimon")]

ANSWER_SECONDS = 120


class ClientError(Exception):
    """What the library threw, with its causes."""


def tool(name: str) -> str:
    if not (path := shutil.which(name)):
        raise RuntimeError(f"'{name}' is not on PATH: install a JDK 17 or later, and Maven")
    return path


def run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


def cached(name: str, inputs: Sequence[bytes], make: Callable[[Path], None]) -> Path:
    """A directory that `make` fills once for these inputs."""
    digest = hashlib.sha256(b"".join(inputs)).hexdigest()[:12]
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


def jars(profile: str, version: str, loose: Sequence[str] = ()) -> list[Path]:
    """Those of a profile of the POM, and the `loose` ones without what they depend on."""

    def fetch(into: Path) -> None:
        maven = [tool("mvn"), "--batch-mode", "--quiet", f"--file={POM}", f"-P{profile}"]
        places = [f"-Dmaven.repo.local={CACHE / 'maven'}", f"-DoutputDirectory={into}"]
        run(*maven, *places, f"-Dlibrary.version={version}", "dependency:copy-dependencies")
        for artifact in loose:
            # Later versions of the plugin insist on a parent POM, which these jars lack.
            copy = "org.apache.maven.plugins:maven-dependency-plugin:2.8:copy"
            run(*maven, *places, f"-Dlibrary.version={version}", f"-Dartifact={artifact}", copy)

    folder = cached(f"jars-{profile}-{version}", [POM.read_bytes(), *map(str.encode, loose)], fetch)
    # Where two jars have a class, the first by name wins, as in Flink's lib folder. The logger goes
    # before the copies of it that others bundle.
    return sorted(folder.iterdir(), key=lambda jar: (not jar.name.startswith("slf4j"), jar.name))


def java(libraries: Sequence[Path], sources: Sequence[Path] = ()) -> list[str]:
    """The start of a command line, with `sources` compiled and on the class path."""
    class_path = os.pathsep.join(map(str, libraries))

    def compile_sources(into: Path) -> None:
        # The jars name annotations and other jars that they do not ship.
        checks = ["-Xlint:all,-classfile,-path", "-Werror", "-proc:none"]
        run(tool("javac"), *checks, "-cp", class_path, "-d", into, *sources)

    if sources:
        inputs = [class_path.encode(), *(source.read_bytes() for source in sources)]
        class_path = f"{cached('classes', inputs, compile_sources)}{os.pathsep}{class_path}"
    return [
        tool("java"),
        "--add-opens=java.base/java.nio=ALL-UNNAMED",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        f"--class-path={class_path}",
    ]


class Driver:
    """A program that answers JSON requests.

    Clients retry some errors for ever, so a silent one is killed, and started again on use.
    """

    def __init__(self, command: Sequence[str | Path], directory: Path) -> None:
        self.command, self.directory = command, directory
        self.log_path = directory / "driver.log"
        self.process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> subprocess.Popen[bytes]:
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
        return self.process

    def kill(self) -> None:
        if self.process is not None:
            with self.process:
                self.process.kill()
            self.process = None

    def call(self, call: str, **arguments: object) -> Any:
        process = self.process or self.start()
        assert process.stdin and process.stdout
        process.stdin.write(json.dumps({"call": call, **arguments}).encode() + b"\n")
        process.stdin.flush()
        ready = select.select([process.stdout], [], [], ANSWER_SECONDS)[0]
        line = process.stdout.readline() if ready else b""
        if not line.startswith(b"{"):
            self.kill()
            log = self.log_path.read_text(errors="replace")[-3000:]
            raise RuntimeError(f"no answer to {call}; {self.log_path} ends:\n{log}")
        answer = json.loads(line)
        if "error" in answer:
            raise ClientError(answer["error"])
        return answer["result"]
