"""What a cluster does when nothing fails, and what it refuses."""

import os
import shutil
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from local_server import LocalServer
from support import stock, stores, tls, wire
from support.cli import (
    consume,
    create,
    doctor,
    eventually,
    failure,
    faults,
    ids,
    json_lines,
    lookup,
    produce,
    status,
    tier,
)
from support.cluster import Cluster, Etcd, Link, etcdctl
from support.history import lake_rows, select
from support.proxy import Proxy

LATEST_KEY_SNAPSHOTS, KEY_SNAPSHOT = 1023, 1024
RETRIABLE = {10, 12, 26}
KEYED = "id INT PRIMARY KEY NOT ENFORCED, body STRING"


def sorted_ids(rows):
    return sorted(row["id"] for row in rows)


def bodies(start, end, size=100):
    return [{"id": i, "body": os.urandom(size).hex()} for i in range(start, end)]


def test_any_node_answers_ddl_and_the_others_know_at_once(cluster):
    a, b, c = (cluster.add() for _ in range(3))
    create(a, "t", "id INT, day STRING", distribution="PARTITIONED BY (day)", bucket_num=3)
    b.sql("ALTER TABLE t ADD note STRING")
    rows = [{"id": i, "day": f"d{i % 4}", "note": "n"} for i in range(40)]
    with ThreadPoolExecutor() as pool:  # Each creates the same partitions.
        list(pool.map(lambda i: produce(cluster.nodes[i], "t", rows[i::3]), range(3)))
    assert sorted_ids(consume(c, "t")) == list(range(40))
    assert [row["buckets"] for row in cluster.settle()] == [4, 4, 4]
    assert select(b, "SELECT count(*) AS n FROM t WHERE note = 'n'") == [{"n": 40}]

    # A dropped partition's rows reach the lake, and its namesake's offsets follow them.
    c.sql("ALTER TABLE t DROP PARTITION (day = 'd0')")
    tier(a, "t", [{"id": 40, "day": "d0"}])
    assert [status(node, "t")["lag_rows"] for node in cluster.nodes] == [0, 0, 0]
    lake = lake_rows(cluster, "t")
    assert sorted_ids(lake) == list(range(41))
    assert len({(row["day"], row["__bucket"], row["__offset"]) for row in lake}) == 41
    b.run("lake", "compact", "t")

    a.run("config", "set", "datalake.format", "iceberg", "datalake.enabled", "false")
    assert "'datalake.enabled' = 'false'" in failure(
        c, "sql", "-e", "CREATE TABLE u (id INT) WITH ('table.datalake.enabled' = 'true')"
    )
    b.sql("DROP TABLE t PURGE")
    assert "does not exist" in failure(a, "consume", "t")
    assert not cluster.objects("/warehouse/")


def test_a_join_and_a_leave_move_only_what_they_must(cluster):
    a, b = cluster.add(), cluster.add()
    create(a, "t", "id INT, body STRING", lake=False, bucket_num=6, bucket_key="id")
    create(a, "k", KEYED, lake=False, bucket_num=6, table_replication_factor=3)
    rows = bodies(0, 200)
    for table in ("t", "k"):
        produce(cluster, table, rows)
    with wire.Wire(a) as first, wire.Wire(b) as second:
        writers = [each.new_writer() for each in (first, second, first)]
    assert writers == sorted(writers), "logs count on a later writer having a higher id"
    with_two = cluster.owners()
    c = cluster.add()
    cluster.settle()
    with_three = cluster.owners()
    assert Counter((key[0], node) for key, node in with_three.items()).most_common(1)[0][1] == 2
    assert {with_three[key] for key in with_two if with_two[key] != with_three[key]} == {c}

    cluster.nodes.remove(a)
    a.stop()
    after = cluster.owners()
    assert {with_three[key] for key in after if after[key] != with_three[key]} == {a}
    assert Counter(after.values()) == {b: 6, c: 6}
    assert sorted_ids(stock.scan(cluster, "t")) == list(range(200))
    assert select(c, "SELECT * FROM k ORDER BY id") == rows


def test_a_new_owner_knows_a_writers_last_batches(cluster):
    first = cluster.add()
    create(first, "t", "id INT", lake=False)
    with wire.Wire(first) as connection:
        table, writer = connection.table_id("t"), connection.new_writer()
        batches = [wire.batch(wire.ints(i), writer=writer, sequence=i) for i in range(6)]
        for i in range(5):
            assert connection.produce(table, batches[i]) == i
            if i == 2:  # Some are in the image, and some in the journal.
                eventually(lambda: not cluster.objects("/journal-"))
    cluster.destroy(first)
    cluster.nodes = []
    with wire.Wire(cluster.add()) as connection:
        cluster.settle()
        assert [connection.produce(table, batch) for batch in batches] == list(range(6))
    assert consume(cluster, "t") == ids(0, 6)


def test_a_worker_tiers_and_the_others_take_over_from_it(cluster):
    nodes = [cluster.add(**{"cluster.roles": "storage"}) for _ in range(2)]
    create(cluster, "k", KEYED, lake=False, bucket_num=4)
    produce(cluster, "k", bodies(0, 50))
    nodes[1].sql("ALTER TABLE k SET ('table.datalake.enabled' = 'true')")
    assert "no node with the role 'tiering'" in status(cluster, "k")["error"]

    cluster.add()
    worker = cluster.add(**{"cluster.roles": "tiering"})
    assert [(row["buckets"], row["tiered_tables"]) for row in cluster.settle()][3] == (0, 1)
    tier(cluster, "k", bodies(25, 75))
    cluster.nodes.remove(worker)
    cluster.destroy(worker)
    rows = bodies(0, 100)
    tier(cluster, "k", rows)
    lake = sorted(lake_rows(cluster, "k"), key=lambda row: row["id"])
    assert [{"id": row["id"], "body": row["body"]} for row in lake] == rows

    # A key snapshot is made by one node, of other nodes' buckets, and described by another.
    with wire.Wire(nodes[0]) as asked, wire.Wire(nodes[1]) as other:
        latest = asked.call(LATEST_KEY_SNAPSHOTS, wire.encode((1, wire.table_path("k"))))
        for snapshot in map(wire.decode, latest[3]):
            request = wire.encode((1, latest[1][0]), (3, snapshot[1][0]), (4, snapshot[2][0]))
            assert other.call(KEY_SNAPSHOT, request)[1] == snapshot[3]


def test_objects_and_keys_are_collected_and_old_rows_are_replayed(cluster, etcd):
    cluster.settings |= {
        "cluster.etcd.compaction-interval": "1s",
        "log.segment.file-size": "16kb",
        "kv.snapshot.interval": "1s",
    }
    a, b = cluster.add(), cluster.add()
    create(
        a, "t", "id INT, body STRING", bucket_key="id", bucket_num=2, table_datalake_freshness="1s"
    )
    create(a, "k", KEYED, lake=False, bucket_num=2)
    rows = bodies(0, 100, 1000)
    for table in ("t", "k"):
        produce(cluster, table, rows)
    first_revision = etcd.keys(cluster.prefix)["header"]["revision"]
    eventually(lambda: len(cluster.objects(".segment")) >= 4 and not cluster.objects("/journal-"))
    for table in ("t", "k"):
        b.sql(f"ALTER TABLE {table} SET ('table.log.ttl' = '1s')")
    eventually(lambda: not cluster.objects(".segment"))
    assert len(cluster.objects(".keys")) == 2

    cluster.nodes.remove(a)
    a.stop()
    assert sorted_ids(stock.scan(cluster, "t")) == list(range(100))
    assert select(b, "SELECT * FROM k ORDER BY id") == rows
    b.sql("DROP TABLE k; DROP TABLE t PURGE")
    eventually(lambda: len(cluster.objects()) == 3)  # The mark, the probe and the node's image.
    eventually(lambda: not etcd.names(f"{cluster.prefix}cluster/buckets/"))
    eventually(lambda: len(etcd.names(f"{cluster.prefix}session/")) == 4)
    eventually(lambda: "compacted" in str(etcd.keys(cluster.prefix, revision=first_revision)))


def test_one_object_carries_a_write_to_all_buckets(cluster, minio, etcd):
    with Proxy(minio) as proxy:
        node = cluster.add(**{"s3.endpoint": proxy.url})
        create(node, "t", "id INT", lake=False, bucket_num=500)
        written = []
        proxy.rewrite = lambda request, answer: (written.append(request.command), answer)[1]
        with wire.Wire(node) as connection:
            batches = dict.fromkeys(range(500), wire.batch(wire.ints(1)))
            answer = connection.call(
                wire.PRODUCE, wire.produce_request(connection.table_id("t"), batches)
            )
        assert [wire.checked(wire.decode(part), 3)[5] for part in answer[1]] == [[0]] * 500
        eventually(lambda: not cluster.objects("/journal-") and len(cluster.objects()) == 3)
        assert written.count("PUT") <= 5  # The journal's object, and images before and after it.
        assert len(etcd.names(cluster.prefix)) < 30


@pytest.mark.parametrize("way", ["cluster.etcd.endpoints", "s3.endpoint"], ids=["etcd", "store"])
def test_in_an_outage_writes_are_refused_and_not_piled_up(cluster, way):
    link = Link(cluster.settings[way])
    node = cluster.add(**{way: link.url, "cluster.lease-time": "10min"})
    create(node, "t", "body STRING", lake=False)
    with wire.Wire(node) as connection:
        table, writer = connection.table_id("t"), connection.new_writer()
        rows = pa.record_batch({"body": ["x" * 200_000]})
        first, later = wire.batch(rows, writer=writer, sequence=0), wire.batch(rows)
        link.cut()
        before = node.peak_resident_mb()
        for batch in [first] + [later] * 1500:
            with pytest.raises(wire.Refused) as refusal:
                connection.produce(table, batch)
            assert refusal.value.code in RETRIABLE
        assert node.peak_resident_mb() < before + 100
        assert "writes are refused" in failure(node, "cluster", "status")
        assert len(cluster.objects("/image-")) <= 2
        link.mend()
        cluster.settle()
        assert connection.produce(table, first) == 0
    assert len(consume(node, "t")) == 1
    link.close()


def test_a_node_that_could_only_half_work_does_not_start(cluster, minio, tmp_path):
    def refusal(node=None, **settings):
        with pytest.raises(RuntimeError) as refused:
            (node or cluster.new_node(**settings)).start()
        return str(refused.value)

    first = cluster.add()
    (closed,) = stores.free_ports(1)
    nowhere = f"http://127.0.0.1:{closed}"
    assert "check 'cluster.etcd.endpoints'" in refusal(**{"cluster.etcd.endpoints": nowhere})
    assert doctor(cluster.settings)[0] == 0
    code, said = doctor(cluster.settings | {"cluster.etcd.endpoints": nowhere})
    assert code == 1 and "check 'cluster.etcd.endpoints'" in said
    assert "cannot reach the store" in refusal(**{"s3.endpoint": nowhere})
    assert "give all nodes the same store" in refusal(**{"remote.data.dir": "s3://lake/another"})
    assert "takes storage, tiering or both" in refusal(**{"cluster.roles": "reading"})
    assert "set 'remote.data.dir'" in refusal(
        LocalServer(tmp_path, {"cluster.etcd.endpoints": nowhere})
    )
    with LocalServer(tmp_path) as single:
        assert "single" in single.run("cluster", "status")
    single.settings = cluster.settings
    assert "holds a single node's data" in refusal(single)
    first.stop()
    first.settings = {}
    assert "is in a cluster" in refusal(first)


def test_a_single_node_moves_into_a_cluster(cluster, tmp_path, minio):
    (tmp_path / "single").mkdir()
    lake = {f"datalake.iceberg.{key}": value for key, value in stores.s3_settings(minio).items()}
    lake |= {"datalake.format": "iceberg", "datalake.iceberg.warehouse": f"s3://{cluster.root}/wh"}
    rows = bodies(0, 300)
    with LocalServer(tmp_path / "single") as single:
        create(single, "local", "id INT")
    assert "lake of fluss.local is in the data directory" in cluster.import_node(single).stderr
    single.settings = lake | {"log.segment.file-size": "8kb"}
    with single:
        single.sql("DROP TABLE local PURGE")
        create(single, "t", "id INT, body STRING", bucket_num=3, bucket_key="id")
        create(single, "k", KEYED, bucket_num=3)
        for table in ("t", "k"):
            tier(single, table, rows[:100])
            produce(single, table, rows[100:200])
        assert "in use by another Tarn server" in cluster.import_node(single).stderr
        single.kill()

    cluster.settings["s3.secret-access-key"] = "wrong"
    assert cluster.import_node(single).returncode == 1
    cluster.settings |= stores.s3_settings(minio) | lake
    with pytest.raises(RuntimeError, match="has not finished"):
        cluster.add()
    assert (done := cluster.import_node(single)).returncode == 0, done.stderr
    assert "has keys under" in cluster.import_node(single).stderr
    with pytest.raises(RuntimeError, match="is in a cluster"):
        single.start()

    cluster.add()
    cluster.add()
    for table in ("t", "k"):
        tier(cluster, table, rows[200:])
        assert select(cluster, f"SELECT * FROM {table} ORDER BY id") == rows
        assert sorted_ids(lake_rows(cluster, table)) == list(range(300))
    assert sorted_ids(stock.scan(cluster, "t")) == list(range(300))
    assert lookup(cluster, "k", "id=7") == [rows[7]]


def test_a_backup_of_etcd_is_restored_and_one_that_is_too_old_is_refused(tmp_path, minio, name):
    def restored(folder):
        member = Etcd(tmp_path / folder)
        etcdctl("snapshot", "restore", str(tmp_path / "backup.db"), *member.member_flags())
        cluster.settings["cluster.etcd.endpoints"] = member.url
        cluster.nodes = []
        return member

    with Etcd(tmp_path / "first") as first, Cluster(tmp_path, first.url, minio, name) as cluster:
        create(cluster.add(), "t", "id INT", lake=False)
        produce(cluster, "t", ids(0, 10))
        cluster.nodes[0].stop()
        etcdctl("--endpoints", first.url, "snapshot", "save", str(tmp_path / "backup.db"))
        with restored("second"):
            assert consume(cluster.add(), "t") == ids(0, 10)
            produce(cluster, "t", ids(10, 20))
            cluster.nodes[0].stop()
        with restored("third"):
            for _ in range(2):
                with pytest.raises(RuntimeError, match="etcd is older than the store"):
                    cluster.add()


def test_a_running_node_deletes_nothing_for_an_etcd_that_has_gone_back(tmp_path, minio, name):
    settings = {
        "cluster.lease-time": "1min",
        "log.segment.file-size": "1kb",
        "log.retention.check-interval": "200ms",
        "remote.log.task-interval-duration": "200ms",
    }

    def segments():
        return {key for key in stores.objects(minio, f"lake/{name}") if key.endswith(".segment")}

    backup = str(tmp_path / "backup.db")
    with (
        Etcd(tmp_path / "etcd") as etcd,
        Cluster(tmp_path, etcd.url, minio, name, **settings) as cluster,
    ):
        node = cluster.add()
        create(node, "old", "id INT", lake=False)
        etcdctl("--endpoints", etcd.url, "snapshot", "save", backup)
        create(node, "new", "id INT", lake=False)
        for start in (0, 1000, 2000):
            produce(node, "new", ids(start, start + 1000))
        before = eventually(segments)
        etcd.kill()
        shutil.rmtree(etcd.directory / "data")
        etcdctl("snapshot", "restore", backup, *etcd.member_flags())
        etcd.start()
        eventually(lambda: "etcd has gone back in time" in node.log())
        eventually(lambda: "etcd is older than the store" in node.log())
        assert segments() >= before


def test_nodes_talk_in_tls_if_clients_do(cluster, tmp_path):
    ca, key = tls.certificate(tmp_path, "tarn", "IP:127.0.0.1")
    cluster.settings |= {"security.tls.cert-file": ca, "security.tls.key-file": key}
    cluster.settings |= {"security.protocol.map": "FLUSS:SSL"}
    with pytest.raises(RuntimeError, match="cannot call itself as others would"):
        cluster.add()
    cluster.settings["security.tls.ca-file"] = ca
    first, second = cluster.add(), cluster.add()
    trust = ("--tls-ca", str(ca))
    first.run("sql", "-e", "CREATE TABLE t (id INT) DISTRIBUTED BY (id) INTO 2 BUCKETS", *trust)
    first.run("produce", "t", *trust, stdin=json_lines(ids(0, 20)))
    count = "SELECT count(*) AS n FROM t"
    assert second.run("sql", "-e", count, "--format", "csv", *trust).split() == ["n", "20"]


def test_a_consumer_that_starts_during_a_takeover_waits_for_it(cluster):
    first, second = cluster.add(), cluster.add()
    create(first, "t", "id INT", lake=False, bucket_num=2, bucket_key="id")
    produce(first, "t", ids(0, 20))
    assert second in cluster.owners().values()
    cluster.destroy(second)
    assert sorted(row["id"] for row in consume(first, "t")) == list(range(20))


def test_a_client_outlives_the_one_node_that_it_was_given(cluster):
    first, second = cluster.add(), cluster.add()
    create(first, "t", "id INT", lake=False, bucket_num=2, bucket_key="id")
    with subprocess.Popen(
        first.command("produce", "t"), stdin=subprocess.PIPE, text=True
    ) as writer:
        print(json_lines(ids(0, 10)), end="", file=writer.stdin, flush=True)
        eventually(lambda: len(consume(second, "t")) == 10)
        first.stop()
        writer.communicate(json_lines(ids(10, 20)), timeout=90)
    assert writer.returncode == 0
    assert sorted_ids(consume(second, "t")) == list(range(20))


def test_dead_letters_are_not_forgotten_by_a_move(cluster):
    first = cluster.add()
    create(first, "t", "id INT, body STRING")
    tier(first, "t", bodies(0, 3))
    not_utf8 = pa.array([b"\xff"]).view(pa.string())
    rows = pa.record_batch({"id": pa.array([3], pa.int32()), "body": not_utf8})
    with wire.Wire(first) as connection:
        connection.produce(connection.table_id("t"), wire.batch(rows))
    assert "dead letters" in failure(first, "lake", "sync", "t")
    first.stop()
    cluster.nodes = []
    # No round runs here, so only the metadata can tell.
    assert status(cluster.add(**{"cluster.roles": "storage"}), "t")["set_aside_rows"] > 0


def test_paimon_is_tiered_across_a_failover(cluster):
    cluster.add(), cluster.add()
    create(cluster, "k", KEYED, bucket_num=4, table_datalake_format="paimon")
    tier(cluster, "k", bodies(0, 50))
    (tierer,) = cluster.owners("tiering").values()
    cluster.nodes.remove(tierer)
    cluster.destroy(tierer)
    tier(cluster, "k", rows := bodies(0, 80))
    assert select(cluster, "SELECT id, body FROM k$lake ORDER BY id") == rows


def test_a_node_whose_disk_is_full_gives_way(cluster, tmp_path):
    full = tmp_path / "full"
    cluster.add(faults(FAULT_FULL_WHILE=str(full)))
    other = cluster.add()
    create(other, "t", "id INT", lake=False, bucket_num=2, bucket_key="id")
    full.touch()
    produce(other, "t", ids(0, 10))
    cluster.nodes = [other]
    assert cluster.settle()[0]["buckets"] == 2
    produce(other, "t", ids(10, 20))
    assert sorted_ids(consume(other, "t")) == list(range(20))


def test_a_node_whose_disk_is_damaged_starts_again_from_the_store(cluster):
    node = cluster.add()
    create(node, "t", "id INT, body STRING", lake=False)
    produce(node, "t", rows := bodies(0, 10))
    eventually(lambda: not cluster.objects("/journal-"))
    (segment,) = node.data_dir.glob("log/*/*.log")
    with segment.open("r+b") as file:
        file.seek(200)
        file.write(b"damage")
    eventually(lambda: node.log().count("ready: ") == 2)
    assert consume(node, "t") == rows


def test_etcd_with_several_members_tls_and_a_password(tmp_path, minio, name):
    ca, key = tls.certificate(tmp_path, "tarn", "IP:127.0.0.1")
    flags = ["--cert-file", ca, "--key-file", key, "--bcrypt-cost", "4"]
    members = [Etcd(tmp_path / each, *flags, ca=ca, name=each) for each in "abc"]
    for member in members:
        member.members = ",".join(f"{each.name}={each.peer_url}" for each in members)
        member.launch()
    try:
        for member in members:
            member.wait()
        for words in (
            "user add root:hush-hush",
            "role add root",
            "user grant-role root root",
            "auth enable",
        ):
            etcdctl("--endpoints", members[0].url, "--cacert", ca, *words.split())
        endpoints = ",".join(member.url for member in members)
        with Cluster(tmp_path, endpoints, minio, name, **{"cluster.lease-time": "10s"}) as cluster:
            with pytest.raises(RuntimeError, match=r"check 'cluster\.etcd\.ca-file'"):
                cluster.add()
            cluster.settings |= {"cluster.etcd.ca-file": ca, "cluster.etcd.user": "root"}
            with pytest.raises(RuntimeError, match=r"and 'cluster\.etcd\.password'"):
                cluster.add(**{"cluster.etcd.password": "wrong"})
            node = cluster.add(**{"cluster.etcd.password": "hush-hush"})
            create(node, "t", "id INT", lake=False)
            produce(node, "t", ids(0, 5))
            members[0].kill()
            produce(node, "t", ids(5, 10))
            create(node, "u", "id INT", lake=False)
            assert consume(node, "t") == ids(0, 10)
            assert "cluster.etcd.password" in (shown := node.run("config", "get"))
            assert "hush-hush" not in shown + node.log()
    finally:
        for member in members:
            member.kill()
