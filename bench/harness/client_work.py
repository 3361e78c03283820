"""Our client against Fluss's Java client, row by row. Both use one Tarn server."""

from java_programs import NEWER, POM, Driver, jars, java
from local_server import ROOT

from harness import processes
from harness.checks import Tally, check_log, expect
from harness.native import Answer
from harness.trial import Trial

ROWS = 3_000_000


def java_client() -> list[str]:
    sources = [POM.parent / "java/common/Requests.java", ROOT / "bench/java/ClientRows.java"]
    options = ["-Xms2g", "-Xmx2g", processes.KEEP_JIT_THREADS]
    return [*java(jars("fluss", NEWER), sources), *options, "Requests", "ClientRows"]


def client(trial: Trial) -> None:
    server, rows = trial.sides[0], trial.sized(ROWS)
    with Driver(java_client(), trial.directory) as driver:
        jvm = [driver.start().pid]

        def call(who: str, load: str, table: str) -> Answer:
            if who == "tarn":
                answer = server.run(f"row-{load}", table, rows=rows)
            else:
                before = processes.warm_cpu_seconds(jvm)
                answer = driver.call(load, table=table, rows=rows)
                answer["cpu_seconds"] = processes.warm_cpu_seconds(jvm) - before
            trial.record(f"client-{load}", who, answer["rows"] / answer["cpu_seconds"])
            return answer

        driver.call("connect", server=server.address)
        for run in trial.runs(warm_ups=2):
            order = ("tarn", "fluss") if run % 2 else ("fluss", "tarn")
            written = {}
            for who in order:
                server.run("create", f"{who}_{run}", shape="events")
                written[who] = Tally().add(call(who, "append", f"{who}_{run}"))
                check_log(server, f"{who}_{run}", written[who])
            # Both read the same batches, and those are the Java client's.
            for who in order:
                polled = Tally().add(call(who, "poll", f"fluss_{run}"))
                expect(f"what {who}'s client polled", polled, written["fluss"])
            for who in order:
                server.drop(f"{who}_{run}")
