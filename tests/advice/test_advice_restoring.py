"""What is advised for a server that does not start, or cannot join a cluster, keeps all rows."""

import re
import shutil
import struct

import pytest
from support import cli, either_lake, lake, queries, sample, stores, wire
from support.backups import attempt_restore, backup, flags_of, restored
from support.cluster import Cluster, Etcd, etcdctl
from support.damage import flip
from support.either_lake import KEYED, PLAIN, day_rows, in_order
from support.proxy import Proxy

TABLES = {"log": PLAIN, "keys": KEYED}


def selected(server, table):
    return in_order(queries.select(server, f"FROM {table}"))


def refusal(server):
    with pytest.raises(RuntimeError) as refused:
        server.start()
    return str(refused.value)


def spoil(data_dir, pattern):
    files = [path for path in data_dir.glob(pattern) if path.is_file()]
    assert files
    for path in files:
        path.write_bytes(b"x" * path.stat().st_size)


LOSSES = {
    "damaged metadata": lambda data: spoil(data, "metadata/**/*"),
    "lost metadata": lambda data: shutil.rmtree(data / "metadata"),
    "damaged checkpoint": lambda data: spoil(data, "log/checkpoint"),
    "lost checkpoint": lambda data: (data / "log" / "checkpoint").unlink(),
    "lost journal": lambda data: shutil.rmtree(data / "journal"),
}


@pytest.mark.parametrize(("lake_format", "has_backup"), [("iceberg", True), ("paimon", False)])
def test_a_directory_that_does_not_start_is_replaced_and_keeps_what_its_lakes_had(
    server, tmp_path, lake_format, has_backup
):
    cli.create(server, "bare", PLAIN, lake=False)
    for table, columns in TABLES.items():
        either_lake.create(server, lake_format, table, columns, "")
    for table in (*TABLES, "bare"):
        cli.produce(server, table, day_rows("d1", 0, 5))
    if has_backup:
        backup(server, tmp_path / "backups")
    for table in TABLES:
        cli.tier(server, table, day_rows("d1", 5, 9))
    server.stop()
    damaged = server.data_dir.rename(tmp_path / "damaged")
    for lose in LOSSES.values() if has_backup else ():
        lose(shutil.copytree(damaged, server.data_dir))
        assert re.search("restore .* backup", refusal(server), re.I)
        shutil.rmtree(server.data_dir)

    if has_backup:
        restored(tmp_path / "backups", tmp_path)
        shutil.rmtree(server.data_dir / "warehouse")
    shutil.copytree(damaged / "warehouse", server.data_dir / "warehouse")
    server.start()
    if has_backup:
        assert selected(server, "bare") == day_rows("d1", 0, 5)
    else:
        server.run("lake", "attach", "--all")
    for table in TABLES:
        cli.tier(server, table, day_rows("d1", 9, 10))
        assert selected(server, table) == day_rows("d1", 0, 10)
        assert either_lake.rows(server, lake_format, table) == day_rows("d1", 0, 10)


def test_a_damaged_format_file_is_copied_from_a_new_directory(server, shared):
    cli.create(server, "t", KEYED)
    cli.produce(server, "t", rows := day_rows("d1", 0, 5))
    server.kill()
    spoil(server.data_dir, "FORMAT")
    assert "Copy it from a new data directory" in refusal(server)
    shutil.copy(shared.data_dir / "FORMAT", server.data_dir)
    assert selected(server.start(), "t") == rows


def test_half_a_restore_is_finished_or_deleted(server, tmp_path):
    place = tmp_path / "backups"
    cli.create(server, "t", "id INT")
    names = []
    for start in (0, 3):
        cli.tier(server, "t", cli.ids(start, start + 3))
        names.append(backup(server, place).stdout.strip())
    for way_out, count in (("finish", 3), ("delete", 6)):
        half = tmp_path / way_out / "data"
        (place / "objects").rename(place / "away")
        assert attempt_restore(place, "--data-dir", half, "--backup", names[0]).returncode == 1
        (place / "away").rename(place / "objects")
        said = attempt_restore(place, "--data-dir", half, "--backup", names[1]).stderr
        assert "finish that restore, or delete the directory" in said
        if way_out == "delete":
            shutil.rmtree(half)
        with restored(place, half.parent) as copy:
            assert selected(copy, "t") == cli.ids(0, count)


def test_an_import_goes_through_once_lakes_and_rows_have_left_the_directory(
    server, cluster, minio, tmp_path
):
    lake_format = "paimon"
    either_lake.create(server, lake_format, "local", PLAIN)
    cli.tier(server, "local", rows := day_rows("d1", 0, 9))
    server.stop()
    assert "Copy its rows to a table whose lake is on a store" in cluster.import_node(server).stderr

    prefix = f"datalake.{lake_format}"
    settings = {f"{prefix}.{key}": value for key, value in stores.s3_settings(minio).items()}
    settings |= {
        "datalake.format": lake_format,
        f"{prefix}.warehouse": f"s3://{cluster.root}/lakes",
    }
    server.settings = settings
    with server:
        either_lake.create(server, lake_format, "t", PLAIN)
        server.sql("INSERT INTO t FROM local; DROP TABLE local")
        cli.create(server, "u", "id INT")
        with wire.Wire(server) as client:
            client.produce(client.table_id("u"), sample.undecodable_batch())
        assert "dead letters" in cli.failure(server, "lake", "sync", "u")
    assert "there are dead letters" in cluster.import_node(server).stderr
    (server.data_dir / "set-aside").rename(tmp_path / "kept")
    assert (done := cluster.import_node(server)).returncode == 0, done.stderr

    cluster.add(**settings)
    cli.tier(cluster, "t")
    assert selected(cluster, "(SELECT id, day, v FROM t$lake)") == rows
    cli.tier(cluster, "u", cli.ids(0, 2))
    assert selected(cluster, "u") == cli.ids(0, 2)


def test_a_clusters_store_moves_once_all_nodes_are_stopped(cluster, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    cluster.settings["remote.data.dir"] = first
    cli.create(cluster.add(), "t", KEYED, lake=False)
    cli.produce(cluster, "t", rows := day_rows("d1", 0, 9))
    shutil.copytree(first, second)
    cluster.settings["remote.data.dir"] = second
    assert "to change it, stop them all first" in refusal(cluster.new_node())
    cluster.nodes.pop().stop()
    shutil.rmtree(second)
    first.rename(second)
    cluster.add()
    assert selected(cluster, "t") == rows


def test_an_old_etcd_serves_with_the_store_of_the_same_moment(tmp_path, minio, name):
    store, snapshot = tmp_path / "store", str(tmp_path / "backup.db")
    with Etcd(tmp_path / "first") as first, Cluster(tmp_path, first.url, minio, name) as cluster:
        cluster.settings |= {"remote.data.dir": store, "kv.snapshot.interval": "1s"}
        cli.create(cluster.add(), "t", KEYED, lake=False)
        cli.produce(cluster, "t", rows := day_rows("d1", 0, 9))
        cluster.nodes.pop().stop()
        etcdctl("--endpoints", first.url, "snapshot", "save", snapshot)
        shutil.copytree(store, tmp_path / "copy")
        cli.produce(cluster.add(), "t", day_rows("d1", 9, 12))
        [image] = cli.eventually(lambda: list(store.rglob("*012-*.keys")))
        cluster.nodes.pop().stop()

        old = Etcd(tmp_path / "old")
        etcdctl("snapshot", "restore", snapshot, *old.member_flags())
        cluster.settings["cluster.etcd.endpoints"] = old.url
        with old:
            assert "restore both from the same backup" in refusal(cluster.new_node())
            later_keys = image.read_bytes()
            shutil.rmtree(store)
            (tmp_path / "copy").rename(store)
            image.parent.mkdir(parents=True, exist_ok=True)
            image.write_bytes(later_keys)  # As after a restore that has left this newer object.
            node = cluster.add()
            advice = r"(\S+) holds acknowledged writes .* delete that object"
            lake.local(cli.eventually(lambda: re.search(advice, node.log()))[1]).unlink()
            cluster.nodes.pop().stop()  # It would try again only in half a minute.
            cli.produce(cluster.add(), "t", more := day_rows("d1", 20, 22))
            assert selected(cluster, "t") == rows + more


def test_an_import_that_comes_after_a_node_takes_another_prefix(server, cluster):
    cli.create(server, "t", KEYED, lake=False)
    cli.produce(server, "t", rows := day_rows("d1", 0, 9))
    server.stop()
    cluster.add()
    cluster.nodes.pop().stop()
    assert "choose another 'cluster.etcd.prefix'" in cluster.import_node(server).stderr
    cluster.settings["cluster.etcd.prefix"] += "-second"
    assert (done := cluster.import_node(server)).returncode == 0, done.stderr
    assert selected(cluster.add(), "t") == rows


def test_what_can_be_read_beside_a_damaged_object_is_copied_to_a_new_table(cluster, tmp_path):
    cluster.settings["remote.data.dir"] = store = tmp_path / "store"
    plain = {"table.log.arrow.compression.type": "none"}
    cli.create(cluster.add(), "t", "note STRING", lake=False, **plain)
    for note in ("before", "the victim", "after"):
        cli.produce(cluster, "t", [{"note": note}])
    cluster.nodes.pop().stop()
    for path in store.rglob("*"):
        if path.is_file() and b"the victim" in path.read_bytes():
            flip(path, b"the victim")
    cli.create(cluster.add(), "copy", "note STRING", lake=False)
    head = cli.eventually(
        lambda: (done := cli.impatiently(cluster, "consume", "t")).stdout and done
    )
    assert "offsets 1 to 1" in head.stderr
    cluster.run(
        "produce", "copy", stdin=head.stdout + cluster.run("consume", "t", "--bucket=0", "--from=2")
    )
    assert cli.consume(cluster, "copy") == [{"note": "before"}, {"note": "after"}]


@pytest.mark.parametrize(("loss", "lake_format"), [("batch", "paimon"), ("keys", "iceberg")])
def test_what_only_the_lake_has_is_saved_before_a_changelogs_repair(server, loss, lake_format):
    notes = ("before", "the victim", "after")
    rows = [{"id": i, "day": note, "v": 0} for i, note in enumerate(notes)]
    plain = {"table.log.arrow.compression.type": "none"}
    either_lake.create(server, lake_format, "t", KEYED, "", **plain)
    for row in rows:
        cli.produce(server, "t", [row])
    cli.tier(server, "t")
    (server.kill if loss == "batch" else server.stop)()
    for path in server.data_dir.glob("journal/*.journal" if loss == "batch" else "log/*/*.log"):
        path.write_bytes(path.read_bytes().replace(b"the victim", b"the damage"))
    if loss == "keys":
        assert "whose changes the keys have" in server.offline("repair").stdout
        shutil.rmtree(server.data_dir / "keys")

    with server:
        server.sql(f"CREATE TABLE saved ({KEYED}); INSERT INTO saved SELECT id, day, v FROM t$lake")
    assert (repaired := server.offline("repair")).returncode == 0, repaired.stdout
    cli.tier(server.start(), "t")
    assert either_lake.rows(server, lake_format, "t") == in_order(rows[::2])
    server.sql("INSERT INTO t FROM saved EXCEPT FROM t")
    cli.tier(server, "t")
    assert selected(server, "t") == either_lake.rows(server, lake_format, "t") == in_order(rows)


def test_a_backup_whose_object_is_deleted_meanwhile_is_run_again(server, tmp_path, minio, name):
    cli.create(server, "t", KEYED)
    cli.tier(server, "t", rows := day_rows("d1", 0, 9))
    place, settings = f"s3://lake/{name}", stores.s3_settings(minio)

    def prune(request, answer):
        if request.command == "PUT" and "/objects/" in request.path:
            stores.signed("DELETE", minio + request.path).raise_for_status()
        return answer

    with Proxy(minio) as proxy:
        proxy.rewrite = prune
        said = cli.failure(server, "backup", place, *flags_of(stores.s3_settings(proxy.url)))
    assert "perhaps by another with --keep; run it again" in said
    backup(server, place, settings=settings)
    with restored(place, tmp_path / "copy", settings=settings) as copy:
        assert selected(copy, "t") == either_lake.rows(copy, "iceberg", "t") == rows


def test_a_batch_that_only_the_checkpoint_has_is_sent_with_a_new_writer(server):
    cli.create(server, "t", "id INT", lake=False)
    with wire.Wire(server) as client:
        table, writer = client.table_id("t"), client.new_writer()
        client.produce(table, sample.id_batch(0, writer=writer, sequence=0))
    server.stop()
    # The checkpoint is made to say that the writer's batch is at offset 1, past the log's end.
    # That is the last byte of the writers, which holds twice the offset.
    path = server.data_dir / "log" / "checkpoint"
    copy = path.read_bytes()[: (path.stat().st_size - 4096) // 2]
    body = copy[16:-21] + bytes([2]) + copy[-20:-4]
    copy = copy[:16] + body + struct.pack("<I", wire.crc32c(body))
    path.write_bytes(copy + bytes(4096) + copy)

    with wire.Wire(server.start()) as client:
        with pytest.raises(wire.Refused, match="send it with a new writer"):
            client.produce(table, sample.id_batch(1, writer=writer, sequence=0))
        client.produce(table, sample.id_batch(1, writer=client.new_writer(), sequence=0))
    assert cli.consume(server, "t") == cli.ids(0, 2)
