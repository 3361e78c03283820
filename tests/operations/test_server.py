"""tarn serve: its directory, ports, settings and shutdown."""

import os
import shutil
import socket
import subprocess
import urllib.request
from pathlib import Path

import pyarrow as pa
import pytest
from local_server import TARN, LocalServer
from support import cli, lake, wire


def refusal(tmp_path, *args):
    command = [TARN, "serve", *map(str, args)]
    for flag, value in ("--port", 0), ("--http-port", 0), ("--data-dir", tmp_path / "other"):
        if flag not in args:
            command += [flag, str(value)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    return done.stderr


def test_readyz(server):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{server.http_port}/readyz") as response:
        assert response.status == 200


def test_tiering_keeps_off_one_core_only_while_small_writes_follow_one_another(tmp_path):
    cores = os.sched_getaffinity(0)
    with LocalServer(tmp_path) as server, wire.Wire(server) as client:
        cli.create(server, "t", "id INT", lake=False)
        table, batch = (
            client.table_id("t"),
            wire.batch(pa.record_batch({"id": pa.array([1], "int32")})),
        )

        def cores_of(name):
            tasks = Path(f"/proc/{server.process.pid}/task").iterdir()
            named = [task for task in tasks if (task / "comm").read_text() == f"{name}\n"]
            return {frozenset(os.sched_getaffinity(int(task.name))) for task in named}

        def write_and_look():
            client.produce(table, batch)
            return cores_of("tiering") == {frozenset(cores - {max(cores)} or cores)}

        cli.eventually(write_and_look)
        assert cores_of("journal") == {frozenset(cores)}
        cli.eventually(lambda: cores_of("tiering") == {frozenset(cores)})


def test_by_default_it_listens_on_loopback_and_keeps_data_where_it_runs(tmp_path):
    command = [TARN, "serve", "--port=0", "--http-port=0"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        line = process.stderr.readline()
        process.terminate()
    assert process.returncode == 0
    assert line.count("127.0.0.1:") == 2
    assert (tmp_path / "tarn-data" / "FORMAT").exists()


def test_a_directory_or_a_port_in_use_is_refused(server, tmp_path):
    assert "in use by another Tarn server" in refusal(tmp_path, "--data-dir", server.data_dir)
    assert "Address already in use; choose another --port" in refusal(
        tmp_path, "--port", server.port
    )
    assert "choose another --http-port" in refusal(tmp_path, "--http-port", server.http_port)
    assert "fluss" in server.sql("SHOW DATABASES")


def test_sigterm_leaves_nothing_to_replay_whatever_clients_are_doing(server):
    cli.create(server, "t", "n INT")
    with wire.Wire(server) as writer, wire.Wire(server) as waiting, wire.Wire(server):
        table = writer.table_id("t")
        waiting.send(wire.FETCH, wire.fetch_request(table, 0, wait_ms=60_000, min_bytes=10**6))
        for n in range(50):
            writer.produce(table, wire.batch(wire.ints(n)), acks=1)
        server.stop()
    assert server.log().endswith("stopped\n")
    assert not list((server.data_dir / "journal").glob("*.journal"))
    server.start()
    cli.tier(server, "t")
    assert lake.values(server, "t", "n") == list(range(50))


def test_a_foreign_directory_is_left_untouched(tmp_path):
    marked, foreign = tmp_path / "marked", tmp_path / "foreign"
    marked.mkdir()
    (marked / "FORMAT").write_text("another program's\n")
    (foreign / "log").mkdir(parents=True)
    assert "is not Tarn's" in refusal(tmp_path, "--data-dir", marked)
    assert "this is not Tarn's data directory" in refusal(tmp_path, "--data-dir", foreign)
    assert (os.listdir(marked), os.listdir(foreign)) == (["FORMAT"], ["log"])


@pytest.mark.parametrize("lost", ["metadata", "log/checkpoint", "log"])
def test_a_lost_part_stops_the_start_and_deletes_nothing(server, tmp_path, lost):
    cli.create(server, "t", "n INT", lake=False)
    cli.produce(server, "t", [{"n": 1}])
    server.stop()
    (server.data_dir / lost).rename(tmp_path / "kept")
    assert "backup" in refusal(tmp_path, "--data-dir", server.data_dir)
    shutil.rmtree(server.data_dir / lost, ignore_errors=True)
    (tmp_path / "kept").rename(server.data_dir / lost)
    server.start()
    assert cli.consume(server, "t") == [{"n": 1}]


def test_a_dropped_table_frees_its_disk_and_stays_dropped(server):
    cli.create(server, "t", "n INT", lake=False)
    cli.produce(server, "t", [{"n": 1}])
    server.stop()
    server.start()
    cli.produce(server, "t", [{"n": 2}])
    server.sql("DROP TABLE t; CREATE TABLE t (n INT)")
    server.kill()
    server.start()
    assert cli.consume(server, "t") == []
    cli.eventually(lambda: not (server.data_dir / "log" / "0").exists())


def test_a_directory_with_spaces_and_accents_gives_a_readable_lake(tmp_path):
    directory = tmp_path / "my données"
    directory.mkdir()
    with LocalServer(directory) as server:
        cli.create(server, "t", "n INT")
        cli.tier(server, "t", [{"n": 1}])
        snippet = cli.status(server, "t")["reader"]
    scope = {}
    exec(snippet, scope)
    assert scope["table"].scan().to_arrow()["n"].to_pylist() == [1]
    assert "lake readers misread" in refusal(tmp_path, "--data-dir", tmp_path / "a#b")


def test_settings_come_from_yaml_and_then_from_the_command_line(tmp_path):
    config = tmp_path / "server.yaml"
    config.write_text("default:\n  bucket.number: 3\nmax.bucket.num: 4\n")

    class Configured(LocalServer):
        def serve_command(self):
            return [*super().serve_command(), "--config", str(config)]

    with Configured(tmp_path, {"max.bucket.num": "5"}) as server:
        assert "INTO 3 BUCKETS" in server.sql("CREATE TABLE t (n INT); SHOW CREATE TABLE t")
        error = cli.failure(
            server, "sql", "-e", "CREATE TABLE u (n INT) DISTRIBUTED INTO 6 BUCKETS"
        )
        assert "max.bucket.num, which is 5" in error


def test_wrong_settings_are_named(tmp_path):
    config = tmp_path / "server.yaml"
    config.write_text("a: [\n")
    assert "server.yaml" in refusal(tmp_path, "--config", config)
    assert "did you mean 'max.bucket.num'?" in refusal(tmp_path, "-Dmax.buckets.num=1")
    assert "'log.segment.file-size': 'big' is not a size" in refusal(
        tmp_path, "-Dlog.segment.file-size=big"
    )
    assert "HOST:PORT" in refusal(tmp_path, "-Dbind.listeners=FLUSS://localhost")
    assert "-D takes key=value" in refusal(tmp_path, "-Doops")
    assert not (tmp_path / "other").exists()


def test_clients_find_the_server_by_the_environment_and_try_each_address(server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        nobody = f"127.0.0.1:{unused.getsockname()[1]}"

        def show(servers, seconds=1):
            env = os.environ | {"TARN_SERVER": servers}
            command = [TARN, "sql", f"--timeout={seconds}", "-e", "SHOW DATABASES"]
            return subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)

        assert "fluss" in show(f"{nobody},{server.address}", 30).stdout
        assert "Connection refused. Is `tarn serve` running?" in show(nobody).stderr
        unused.listen()
        assert "no answer within 1000 ms" in show(nobody).stderr


def test_lake_status_for_people(shared, name):
    cli.create(shared, name, "d DATE", "days(d)")
    cli.create(shared, f"{name}_plain", "d DATE", lake=False)
    cli.tier(shared, name)
    cli.produce(shared, name, [{"d": "2026-05-01"}] * 2)
    lines = [line.split() for line in shared.run("lake", "status", name).splitlines()]
    for expected in (
        ["lag_rows", "2"],
        ["layout", "independent"],
        ["partition_spec", "day(d)"],
        ["error", "none"],
    ):
        assert expected in lines
    assert ["location", shared.lake_path(name).as_uri()] in lines
    everything = shared.run("lake", "status")
    assert name in everything
    assert f"{name}_plain" not in everything
    assert "has no lake" in cli.failure(shared, "lake", "sync", f"{name}_plain")
