"""`tarn backup` of a running node or cluster, and `tarn restore`."""

import itertools
import random
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import pytest
from local_server import LocalServer
from support import cli, fixtures, lake, queries, sample, stock_keys, stores, wire
from support.backups import (
    attempt_restore,
    backup,
    flags_of,
    restore_command,
    restored,
    stored_objects,
)
from support.cluster import Cluster
from support.proxy import Proxy

KEYED = "id INT PRIMARY KEY NOT ENFORCED, n INT"
PLAIN = {"lake": False, "table.log.arrow.compression.type": "none"}
FORGETFUL = {
    "table.log.ttl": "1ms",
    "table.datalake.snapshot.time-retained": "1ms",
    "table.datalake.snapshot.num-retained": 1,
}


def ids_of(server, table):
    return [row["id"] for row in sample.scan(server, table)]


def append(server, table, rows):
    sample.post(server, table, rows).raise_for_status()


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def paths_in_snapshots(server, table):
    """Of all files that any snapshot names. PyIceberg reads each snapshot too."""
    loaded = lake.load(server, table)
    paths = {loaded.location(), *(entry.metadata_file for entry in loaded.metadata.metadata_log)}
    for snapshot in loaded.snapshots():
        loaded.scan(snapshot_id=snapshot.snapshot_id).to_arrow()
        paths.add(snapshot.manifest_list)
        for manifest in snapshot.manifests(loaded.io):
            assert lake.local(manifest.manifest_path).stat().st_size == manifest.manifest_length
            paths.add(manifest.manifest_path)
            for entry in manifest.fetch_manifest_entry(loaded.io):
                file = entry.data_file
                assert lake.local(file.file_path).stat().st_size == file.file_size_in_bytes
                paths.add(file.file_path)
    return paths


def test_a_restore_to_another_path_has_everything_and_leaves_the_original_alone(tmp_path):
    (original := tmp_path / "original").mkdir()
    settings = sample.SETTINGS | {"remote.data.dir": str(original / "remote")}
    tables = sample.Sample()
    with LocalServer(original, settings) as server:
        tables.fill(server)
        cli.eventually(lambda: len(list(original.rglob("*.segment"))) > 1)
        cli.create(server, "dropped", "id INT")
        cli.tier(server, "dropped", cli.ids(0, 3))
        server.sql("DROP TABLE dropped; CREATE DATABASE other")
        tables.add_tail(server)
        backup(server, tmp_path / "backups")
        cli.eventually(lambda: not list(server.data_dir.glob("spill/backup-*")))
    before = files_of(original)

    place = tmp_path / "a-longer-path"
    with restored(tmp_path / "backups", place, server_settings=settings) as copy:
        for table, rows in tables.tables.items():
            assert sample.scan(copy, table) == rows, table
        for table in sample.LAYOUTS:
            tables.write(copy, table, sample.rows(35, 37, added=3) if table in sample.KEYED else [])
            tables.write(copy, table, sample.rows(70, 75, added=3))
            tables.tier(copy, table)
        assert [row["id"] for row in cli.consume(copy, "replayed")] == list(range(30))
        assert cli.lookup(copy, "snapshotted", "id=2", "shelf=a") == sample.rows(2, 3)
        assert cli.status(copy, "set_aside")["set_aside_rows"] == 1
        assert "other" in copy.sql("SHOW DATABASES")
    assert {path: data for path, data in files_of(original).items() if path in before} == before

    shutil.rmtree(original / "data")
    for table in ("dropped", *(table for table in sample.LAYOUTS if table.endswith("iceberg"))):
        assert all(path.startswith(f"file://{place}/") for path in paths_in_snapshots(copy, table))
    assert not [path for path, data in files_of(place).items() if bytes(server.data_dir) in data]
    with copy:
        for table in sample.LAYOUTS:
            assert fixtures.lake_rows(copy, table) == tables.tables[table], table
        copy.run("lake", "compact", "keys_iceberg")
        assert fixtures.lake_rows(copy, "keys_iceberg") == tables.tables["keys_iceberg"]
    checked = copy.offline("check")
    assert checked.returncode == 0, checked.stdout


@contextmanager
def under_load(server, tables):
    """Writes step n to each table in turn, and compacts. Yields the steps that all have taken."""
    steps, stop = [], threading.Event()

    def write():
        for n in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            for table in tables:
                append(
                    server, table, [{"id": n, "n": n}] + [{"id": -1, "n": n}] * ("keys" in table)
                )
            steps.append(n)

    def compact():
        while not stop.is_set():
            server.run("lake", "compact")

    with ThreadPoolExecutor() as pool:
        running = [pool.submit(write), pool.submit(compact)]
        try:
            yield steps
        finally:
            stop.set()
        for task in running:
            task.result()


def create_for_load(server):
    tables = []
    for lake_format in sample.LAKES:
        options = FORGETFUL | {
            "table.datalake.format": lake_format,
            "table.datalake.freshness": "1s",
        }
        for kind, columns in (("log", "id INT, n INT"), ("keys", KEYED)):
            tables.append(f"{kind}_{lake_format}")
            cli.create(server, tables[-1], columns, **options)
    cli.create(server, "keys_only", KEYED, lake=False, table_log_ttl="1ms")
    return [*tables, "keys_only"]


def check_steps(server, table, least):
    """That the table has at least that many whole steps, from the first. Returns its rows."""
    rows = sample.scan(server, table)
    count = len(rows) - ("keys" in table)
    assert count >= least, table
    latest = [{"id": -1, "n": count - 1}] * ("keys" in table)
    assert rows == latest + [{"id": n, "n": n} for n in range(count)], table
    return rows


@contextmanager
def slow(minio):
    with Proxy(minio) as proxy:
        proxy.rewrite = lambda _, answer: time.sleep(0.1) or answer
        yield proxy.url


@pytest.mark.parametrize("where", ["directory", "slow S3"])
def test_a_backup_under_writes_rounds_and_compaction_is_whole(brief, tmp_path, minio, name, where):
    tables = create_for_load(brief)
    place = tmp_path / "backups" if where == "directory" else f"s3://lake/{name}"
    with nullcontext(minio) if where == "directory" else slow(minio) as endpoint:
        settings, acknowledged = stores.s3_settings(endpoint), {}
        with under_load(brief, tables) as steps:
            for _ in range(2):
                wanted = len(steps) + 10
                cli.eventually(lambda wanted=wanted: len(steps) >= wanted)
                taken = backup(brief, place, settings=settings).stdout.strip()
                acknowledged[taken] = wanted
        # The snapshots that the backups hold expire, and their files go.
        brief.run("lake", "compact")
        brief.stop()
        shutil.rmtree(brief.data_dir)
        for number, (taken, least) in enumerate(acknowledged.items()):
            directory = tmp_path / f"copy-{number}"
            with restored(place, directory, "--backup", taken, settings=settings) as copy:
                found = {table: check_steps(copy, table, least) for table in tables}
                copy.run("lake", "compact")
                for table in tables[:-1]:
                    assert fixtures.lake_rows(copy, table) == found[table], table


@pytest.mark.parametrize("lake_format", sample.LAKES)
def test_a_restore_catches_up_with_an_outside_lake_whose_old_snapshots_are_gone(
    tmp_path, lake_format
):
    settings = queries.BRIEF_LOG | {"datalake.format": lake_format}
    settings[f"datalake.{lake_format}.warehouse"] = str(tmp_path / "outside")
    with LocalServer(tmp_path, settings) as server:
        for table, columns in (("log", "id INT, n INT"), ("keys", KEYED)):
            cli.create(server, table, columns, **FORGETFUL)
            cli.tier(server, table, cli.ids(0, 100))
        assert str(tmp_path / "outside") in backup(server, tmp_path / "backups").stderr
        for table in ("log", "keys"):
            cli.tier(server, table, cli.ids(100, 1500))
        server.run("lake", "compact")
    with restored(tmp_path / "backups", tmp_path / "copy", server_settings=settings) as copy:
        for table in ("log", "keys"):
            cli.tier(copy, table, cli.ids(1500, 1501))
            assert ids_of(copy, table) == list(range(1501))
        assert cli.lookup(copy, "keys", "id=1499") == [{"id": 1499, "n": None}]


@pytest.mark.parametrize("has_lake", [False, True])
def test_a_consumer_that_had_read_further_misses_no_new_row(server, tmp_path, has_lake):
    cli.create(server, "t", "id INT", lake=has_lake)
    cli.produce(server, "t", cli.ids(0, 5))
    backup(server, tmp_path / "backups")
    cli.produce(server, "t", cli.ids(5, 20))
    with restored(tmp_path / "backups", tmp_path / "first") as first:
        cli.produce(first, "t", cli.ids(20, 22))
        assert cli.consume(first, "t", "--bucket", "0", "--from", "20") == cli.ids(20, 22)
        offsets = cli.consume(first, "t", "--meta")
        backup(first, tmp_path / "backups")
    # The gap itself survives a backup.
    with restored(tmp_path / "backups", tmp_path / "second") as second:
        assert cli.consume(second, "t", "--meta") == offsets


def test_a_later_backup_stores_only_what_is_new_and_old_ones_can_go(server, tmp_path):
    place = tmp_path / "backups"
    cli.create(server, "log", sample.COLUMNS, **PLAIN)
    cli.create(server, "keys", sample.COLUMNS + sample.KEY, bucket_key="id", bucket_num=2)
    cli.create(server, "gone", sample.COLUMNS, **PLAIN)
    for table in ("log", "keys", "gone"):
        append(server, table, sample.rows(0, 5000))
    cli.tier(server, "keys")
    names = [backup(server, place).stdout.strip()]
    first = stored_objects(place)
    server.sql("DROP TABLE gone")
    for table in ("log", "keys"):
        append(server, table, sample.rows(5000, 5010))
    second = backup(server, place)
    names.append(second.stdout.strip())
    assert sum(stored_objects(place).values()) - sum(first.values()) < 10_000
    assert int(second.stderr.split("It read ")[1].split(" KiB")[0]) * 1024 < sum(first.values())
    assert [
        line.split()[0] for line in attempt_restore(place, "--list").stdout.splitlines()
    ] == names
    with restored(place, tmp_path / "old", "--backup", names[0]) as old:
        assert ids_of(old, "gone") == ids_of(old, "keys") == list(range(5000))

    backup(server, place, "--keep", "1")
    assert len(attempt_restore(place, "--list").stdout.splitlines()) == 1
    assert first.keys() - stored_objects(place).keys()
    assert "has no backup" in attempt_restore(place, "--verify", "--backup", names[0]).stderr
    with restored(place, tmp_path / "new") as new:
        assert ids_of(new, "log") == ids_of(new, "keys") == list(range(5010))


def test_a_log_keys_and_files_of_several_objects_each_come_back(server, tmp_path):
    place = tmp_path / "backups"
    rows = [{"id": i, "text": random.Random(i).randbytes(10_000).hex()} for i in range(600)]
    cli.create(server, "t", "id INT PRIMARY KEY NOT ENFORCED, text STRING")
    cli.tier(server, "t", rows)
    backup(server, place)
    assert sum(size > 2 << 20 for size in stored_objects(place).values()) >= 5
    with restored(place, tmp_path / "copy") as copy:
        assert sample.scan(copy, "t") == sample.in_order(lake.rows(copy, "t")) == rows
        assert cli.consume(copy, "t") == rows
        assert cli.lookup(copy, "t", "id=599") == rows[-1:]


def test_a_backup_outlasts_a_dropped_table_and_a_restart(server, tmp_path, minio, name):
    # There are more buckets than a backup copies at once, so most wait behind the first.
    for table in ("a", "dropped", "z"):
        cli.create(server, table, KEYED, lake=False, bucket_num=14)
        cli.produce(server, table, cli.ids(0, 100))
    place, settings = f"s3://lake/{name}", stores.s3_settings(minio)
    with Proxy(minio) as proxy, ThreadPoolExecutor() as pool:
        has_begun, may_go_on = threading.Event(), threading.Event()

        def hold_uploads(request, answer):
            if request.command == "PUT":
                has_begun.set()
                may_go_on.wait()
            return answer

        def backup_during(change, place):
            has_begun.clear()
            may_go_on.clear()
            taking = pool.submit(backup, server, place, settings=stores.s3_settings(proxy.url))
            try:
                cli.eventually(has_begun.is_set)
                change()
            finally:
                may_go_on.set()
            taking.result()

        proxy.rewrite = hold_uploads
        backup_during(lambda: server.sql("DROP TABLE dropped"), f"{place}/drop")
        backup_during(lambda: server.kill() or server.start(), f"{place}/restart")
    for change in ("drop", "restart"):
        with restored(f"{place}/{change}", tmp_path / change, settings=settings) as copy:
            assert "dropped" not in copy.sql("SHOW TABLES")
            assert ids_of(copy, "a") == ids_of(copy, "z") == list(range(100))


def test_a_server_that_was_set_back_is_not_mixed_with_its_earlier_backup(server, tmp_path):
    for table, columns in (("log", "id INT, n INT"), ("keys", KEYED)):
        cli.create(server, table, columns, lake=False)
    server.stop()
    shutil.copytree(server.data_dir, tmp_path / "earlier")
    for start in (0, 100):
        shutil.rmtree(server.data_dir)
        shutil.copytree(tmp_path / "earlier", server.data_dir)
        with server:
            for table in ("log", "keys"):
                cli.produce(server, table, cli.ids(start, start + 5))
            backup(server, tmp_path / "backups")
    with restored(tmp_path / "backups", tmp_path / "copy") as copy:
        assert ids_of(copy, "log") == ids_of(copy, "keys") == list(range(100, 105))


def kill_after(command, proxy, method, count):
    """Runs the command until the store has answered that many such requests for objects."""
    answered, killed = [], threading.Event()

    def hold_the_rest(request, answer):
        if request.command == method and "/objects/" in request.path:
            answered.append(request.path)
            if len(answered) > count:
                killed.wait()
        return answer

    proxy.rewrite = hold_the_rest
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "parts done" in process.stderr.readline()
            cli.eventually(lambda: len(answered) > count)
        finally:
            process.kill()
    killed.set()
    seen = []
    proxy.rewrite = lambda request, answer: seen.append((request.command, request.path)) or answer
    return answered[:count], seen


def test_both_commands_can_be_killed_and_run_again(server, tmp_path, minio, name):
    cli.create(server, "t", KEYED, bucket_num=16)
    cli.tier(server, "t", cli.ids(0, 200))
    cli.tier(server, "t", cli.ids(100, 300))
    place = f"s3://lake/{name}"
    with Proxy(minio) as proxy:
        settings = stores.s3_settings(proxy.url)
        command = server.command("backup", place, *flags_of(settings))
        stored, later = kill_after(command, proxy, "PUT", 20)
        assert "no finished backup" in attempt_restore(place, "--list", settings=settings).stderr
        cli.eventually(lambda: not list(server.data_dir.glob("spill/backup-*")))
        backup(server, place, settings=settings)
        assert not {("PUT", path) for path in stored} & set(later)

        copy = LocalServer(tmp_path / "copy")
        command = restore_command(place, "--data-dir", copy.data_dir, settings=settings)
        fetched, later = kill_after(command, proxy, "GET", 50)
        with pytest.raises(RuntimeError, match="has not finished"):
            copy.start()
        copy = restored(place, tmp_path / "copy", settings=settings)
        assert set(fetched) - {path for _, path in later}
    with copy:
        assert ids_of(copy, "t") == lake.values(copy, "t", "id") == list(range(300))
    again = attempt_restore(place, "--data-dir", copy.data_dir, settings=stores.s3_settings(minio))
    assert "overwrites nothing" in again.stderr


def test_damage_is_found_and_a_new_backup_mends_it(server, tmp_path):
    place = tmp_path / "backups"
    cli.create(server, "t", KEYED)
    cli.tier(server, "t", cli.ids(0, 10))
    backup(server, place)
    assert attempt_restore(place, "--verify").returncode == 0
    objects = list((place / "objects").iterdir())
    for path in objects:
        data = path.read_bytes()
        path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    refused = attempt_restore(place, "--data-dir", tmp_path / "refused")
    assert (refused.returncode, "is damaged" in refused.stderr) == (1, True)
    verified = attempt_restore(place, "--verify")
    assert verified.returncode == 1
    for path in objects:
        assert f"{path} is damaged" in verified.stderr
        path.unlink()
    manifest = place / "backups" / f"{backup(server, place).stdout.strip()}.manifest"
    manifest.write_bytes(manifest.read_bytes()[:-1])
    assert f"{manifest} is damaged" in attempt_restore(place, "--verify").stderr
    backup(server, place)
    with restored(place, tmp_path / "copy") as copy:
        assert ids_of(copy, "t") == lake.values(copy, "t", "id") == list(range(10))


def test_a_backup_needs_every_right_and_only_its_owner_can_read_it(tmp_path, monkeypatch):
    settings = {
        "security.protocol.map": "FLUSS:SASL",
        "security.sasl.plain.credentials": "admin:pw,keeper:pw,reader:pw",
        "authorizer.enabled": "true",
        "super.users": "User:admin",
    }
    monkeypatch.setenv("TARN_USER", "admin")
    monkeypatch.setenv("TARN_PASSWORD", "pw")
    place = tmp_path / "backups"
    with LocalServer(tmp_path, settings) as server:
        cli.create(server, "t", "id INT")
        cli.produce(server, "t", cli.ids(0, 3))
        server.run("acl", "add", "--for=keeper", "--allow=all", "--cluster")
        server.run("acl", "add", "--for=reader", "--allow=read,alter", "--cluster")
        assert "may not" in cli.failure(server, "backup", str(place), "--user=reader")
        backup(server, place, "--user=keeper")
    assert not [path for path in (place, *place.rglob("*")) if path.stat().st_mode & 0o077]
    copy = restored(place, tmp_path / "copy", server_settings=settings)
    assert (copy.data_dir / "metadata").stat().st_mode & 0o077 == 0
    with copy:
        assert cli.consume(copy, "t", "--user=reader") == cli.ids(0, 3)


def test_a_backup_goes_to_azure_and_comes_back_to_the_same_path(server, tmp_path):
    cli.create(server, "t", KEYED)
    cli.tier(server, "t", cli.ids(0, 10))
    cli.tier(server, "t", cli.ids(5, 15))
    place = f"abfs://late@{stores.ACCOUNT}.dfs.core.windows.net/backups"
    (tmp_path / "azurite").mkdir()
    with stores.azurite(tmp_path / "azurite") as address:
        settings = {"fs.azure.endpoint": f"http://{address}/{stores.ACCOUNT}"}
        settings["fs.azure.account.key"] = stores.ACCOUNT_KEY
        assert "create the container" in cli.failure(server, "backup", place, *flags_of(settings))
        stores.azure_files(address).create_dir("late")
        backup(server, place, "--keep=1", settings=settings)
        server.stop()
        before = files_of(server.lake_path("t"))
        shutil.rmtree(server.data_dir)
        copy = restored(place, tmp_path, settings=settings)
    assert files_of(copy.lake_path("t")) == before
    with copy:
        assert ids_of(copy, "t") == list(range(15))


def test_a_cluster_comes_back_as_a_new_cluster(cluster, tmp_path, etcd, minio, name):
    nodes = [cluster.add() for _ in range(2)]
    cluster.settle()
    tables = ["log", "keys", "keys_only"]
    cli.create(cluster, "log", "id INT, n INT", bucket_num=2)
    cli.create(cluster, "keys", KEYED, bucket_num=2)
    cli.create(cluster, "keys_only", KEYED, lake=False, bucket_num=2)
    cli.create(cluster, "hashed_by_pyfluss", KEYED, lake=False, bucket_num=2)
    stock_keys.upsert(cluster, "hashed_by_pyfluss", [{"id": i, "n": 0} for i in range(128, 140)])
    cli.create(cluster, "set_aside", "id INT")
    with wire.Wire(cluster.owners()["fluss.set_aside", None, 0]) as client:
        client.produce(client.table_id("set_aside"), sample.undecodable_batch())
    assert "dead letters" in cli.failure(cluster, "lake", "sync", "set_aside")
    for table in tables:
        cli.produce(cluster, table, cli.ids(0, 100))
    cli.tier(cluster, "keys")
    place, settings = f"s3://warehouse/{name}", stores.s3_settings(minio)
    with ThreadPoolExecutor() as pool:
        taking = pool.submit(backup, cluster, place, settings=settings)
        for n in itertools.takewhile(lambda _: not taking.done(), itertools.count()):
            append(nodes[1], "keys_only", [{"id": n % 100, "n": n}])
        taking.result()
    for node in nodes:
        cluster.destroy(node)

    def check(server):
        for table in tables:
            cli.produce(server, table, cli.ids(100, 101))
            found = queries.values(server, f"SELECT id FROM {table} ORDER BY id")
            assert found == list(range(101)), table
        assert cli.lookup(server, "hashed_by_pyfluss", "id=128") == [{"id": 128, "n": 0}]

    node = restored(place, tmp_path / "node", settings=settings)
    assert len(list((node.data_dir / "set-aside").rglob("*.arrows"))) == 1
    (node.data_dir / "set-aside").rename(tmp_path / "kept")
    same_store = {"remote.data.dir": cluster.settings["remote.data.dir"]}
    with Cluster(tmp_path, etcd.url, minio, f"{name}_again", **same_store) as again:
        imported = again.import_node(node)
        assert imported.returncode == 0, imported.stderr
        again.add()
        again.settle()
        check(again)
        for table in ("log", "keys"):
            cli.tier(again, table)
            in_lake = fixtures.lake_rows(again, table, minio)
            assert [row["id"] for row in in_lake] == list(range(101))
