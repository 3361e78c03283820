"""A flipped bit in any stored file: it is never served, other tables go on, and there is a way out.

TARN_FLIPS sets how many bits are tried in each kind of file; the default is 1.
"""

import json
import os
import random
import shutil

import pyarrow.parquet as pq
import pytest
import requests
from local_server import LocalServer
from support import cli, fixtures, sample, wire
from support.damage import flip, lake_ids
from support.queries import BRIEF_LOG, await_only_in_lake, select

FLIPS = int(os.environ.get("TARN_FLIPS", "1"))


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A killed server with every kind of file, and a copy of those files."""
    folder = tmp_path_factory.mktemp("damage")
    (folder / "live").mkdir()
    settings = sample.SETTINGS | {"remote.data.dir": str(folder / "live" / "remote")}
    tables = sample.Sample()
    with LocalServer(folder / "live", settings) as server:
        tables.fill(server)
        cli.eventually(lambda: len(list(folder.glob("live/remote/**/*.segment"))) > 1)
    server.settings |= sample.STILL
    server.start()
    tables.add_tail(server)
    server.kill()
    shutil.copytree(folder / "live", folder / "sound")
    return server, tables


def restore(server):
    live = server.data_dir.parent
    shutil.rmtree(live)
    shutil.copytree(live.with_name("sound"), live)
    return live


def refusing(server, tables):
    """The tables of which some read fails. Whatever any read does give must be right."""
    failed = set()
    for table, rows in tables.items():
        try:
            assert sample.scan(server, table) == rows
        except requests.RequestException:
            failed.add(table)
        keyed = table in sample.KEYED
        key = sample.key_of(table, rows[-1]) if keyed else []
        done = cli.impatiently(server, "lookup" if keyed else "consume", table, *key)
        found = sample.in_order(map(json.loads, done.stdout.splitlines()))
        assert all(row in rows for row in found)
        if done.returncode == 0:
            assert found == (rows[-1:] if keyed else rows)
        else:
            failed.add(table)
    if "summed" not in failed:
        notes = [{"note": row["note"]} for row in tables["summed"]]
        assert cli.consume(server, "summed", "--columns", "note") == notes
    return failed


# For each kind of file, how many tables a flipped bit may cost.
KINDS = {
    "data/FORMAT": 0,
    "data/metadata/*/*": 0,
    "data/journal/synced": 0,
    "data/journal/*.journal": 1,
    "data/log/checkpoint": 0,
    "data/log/*/*.log": 1,
    "data/log/*/*.index": 0,
    "data/log/*/*.sums": 0,
    "data/keys/*": len(sample.KEYED),
    "data/lake-index/*": 0,
    "data/set-aside/**/*.arrows": 0,
    "remote/log/**/*.segment": 1,
    "remote/kv/*/*/*/*": 0,
}


@pytest.mark.parametrize("trial", range(FLIPS))
@pytest.mark.parametrize("pattern", KINDS)
def test_a_bit_anywhere_is_never_served_and_a_repair_ends_it(stored, pattern, trial):
    server, tables = stored
    chance = random.Random(f"{pattern} {trial}")
    files = sorted(path for path in restore(server).glob(pattern) if path.stat().st_size)
    path = chance.choice(files)
    at = chance.randrange(len(path.read_bytes().rstrip(b"\0")) or 1)  # A journal ends in zeros.
    print(f"byte {at} of {path}")
    flip(path, at, 1 << chance.randrange(8))

    checked = server.offline("check")
    with server:
        failed = refusing(server, tables.tables)
        assert len(failed) <= KINDS[pattern]
        assert checked.returncode == 1 or not failed, checked.stdout
        hit = failed | (sample.KEYED if "data/keys" in pattern else set())
        for table in tables.tables.keys() - hit - {"idempotent"}:
            assert sample.post(server, table, sample.rows(5000, 5001)).ok
        if "set-aside" in pattern or "remote/kv" in pattern:
            assert checked.returncode == 1
            assert f"{path if 'aside' in pattern else path.parent} is damaged" in checked.stdout
            return
    if checked.returncode == 0:
        return
    repaired = server.offline("repair")
    assert repaired.returncode == 0, repaired.stdout
    with server:
        for table, rows in tables.tables.items():
            found = [row for row in sample.scan(server, table) if row["id"] < 5000]
            assert found == rows or f"{table}, repair of" in repaired.stdout
            if table in tables.lakes:
                cli.tier(server, table)


@pytest.mark.parametrize("trial", range(FLIPS))
@pytest.mark.parametrize("pattern", ["journal-*", "image-*", "*.keys"])
def test_a_bit_anywhere_in_a_clusters_object_costs_at_most_one_table(
    tmp_path, minio, pattern, trial
):
    root = max(fixtures.names("cluster"), key=lambda name: (len(name), name))
    tables = fixtures.unpack(root, tmp_path)["tables"]
    chance = random.Random(f"{pattern} {trial}")
    path = chance.choice(sorted(tmp_path.rglob(pattern)))
    flip(path, chance.randrange(path.stat().st_size), 1 << chance.randrange(8))
    with fixtures.restored_cluster(tmp_path, minio, root, is_sound=False) as node:
        failed = refusing(node, tables)
        if len(failed) > 1:  # The other buckets may still have been on their way.
            failed = refusing(node, tables)
        assert len(failed) <= 1
        for table in tables.keys() - failed - {"idempotent"}:
            assert sample.post(node, table, sample.rows(5000, 5001)).ok


def test_any_length_in_the_metadatas_log_may_be_wrong(server):
    """RocksDB takes that for a torn write, and drops the changes that follow."""
    for table in "ab":
        cli.create(server, table, "id INT", lake=False)
    server.kill()
    [log] = server.data_dir.glob("metadata/a/*.log")
    flip(log, 5, 64)
    server.start()
    assert "metadata/a is written again" in server.log()
    assert select(server, "SHOW TABLES") == [{"table": "a"}, {"table": "b"}]


def test_a_damaged_key_snapshot_is_not_given_out_again(server):
    cli.create(server, "t", sample.COLUMNS + sample.KEY, lake=False)
    cli.produce(server, "t", sample.rows(0, 5))
    first = sample.ask_for_key_snapshot(server, "t")
    assert sample.ask_for_key_snapshot(server, "t") == first
    [manifest] = server.data_dir.glob("remote/kv/*/*/*/MANIFEST-*")
    flip(manifest, 5)
    assert sample.ask_for_key_snapshot(server, "t") != first
    assert not manifest.exists()


def flip_in_page(server, column):
    """In the data of each page that ends a chunk of this column. Returns how to undo that."""
    sound = {path: path.read_bytes() for path in server.data_dir.glob("warehouse/**/*.parquet")}
    for path in sound:
        group = pq.read_metadata(path).row_group(0)
        for chunk in map(group.column, range(group.num_columns)):
            if chunk.path_in_schema.removeprefix("_KEY_") == column:
                start = chunk.dictionary_page_offset or chunk.data_page_offset
                flip(path, start + chunk.total_compressed_size - 1)
    return lambda: [path.write_bytes(data) for path, data in sound.items()]


@pytest.mark.parametrize("lake_format", sample.LAKES)
def test_a_damaged_parquet_page_fails_queries_replay_and_compaction(tmp_path, lake_format):
    with LocalServer(tmp_path, BRIEF_LOG) as server:
        cli.create(
            server, "t", sample.COLUMNS, table_datalake_format=lake_format, table_log_ttl="1ms"
        )
        for start in (0, 100):
            cli.tier(server, "t", sample.rows(start, start + 100))
        await_only_in_lake(server, "t", 200)
        undo = flip_in_page(server, "note")
        for command in (("sql", "-e", "FROM t"), ("consume", "t"), ("lake", "compact", "t")):
            assert "checksum" in cli.lasting_failure(server, *command).lower()
        cli.tier(server, "t", sample.rows(200, 210))
        undo()
        server.run("lake", "compact", "t")
        assert cli.consume(server, "t") == sample.rows(0, 210)


@pytest.mark.parametrize("lake_format", sample.LAKES)
def test_a_damaged_parquet_page_never_enters_the_key_index(server, lake_format):
    options = {"table.datalake.format": lake_format, "bucket.key": "id"}
    if lake_format == "paimon":
        options |= {"table.datalake.paimon.partition-spec": "note", "paimon.bucket": -1}
    cli.create(server, "t", "id INT, note STRING, PRIMARY KEY (id) NOT ENFORCED", **options)
    cli.tier(server, "t", [{"id": i, "note": "old"} for i in range(100)])
    server.stop()
    shutil.rmtree(server.data_dir / "lake-index")
    undo = flip_in_page(server, "id")
    server.start()
    cli.produce(server, "t", [{"id": i, "note": "new"} for i in range(100)])
    assert "checksum" in cli.failure(server, "lake", "sync", "t").lower()
    undo()
    cli.tier(server, "t")
    assert lake_ids(server, "t", lake_format) == list(range(100))


@pytest.mark.parametrize("lake_format", sample.LAKES)
def test_a_batch_with_a_right_crc_that_cannot_be_decoded_stalls_nothing(server, lake_format):
    cli.create(server, "log", "id INT", table_datalake_format=lake_format)
    keyed = "id INT, PRIMARY KEY (id) NOT ENFORCED"
    cli.create(server, "keys", keyed, table_datalake_format=lake_format)
    with wire.Wire(server) as client:
        client.produce(client.table_id("log"), sample.undecodable_batch())
        # Upserts are decoded before they are acknowledged, so this one is never stored.
        with pytest.raises(wire.Refused):
            wire.put(client, client.table_id("keys"), wire.record(b"\x01", b"\x00\xff\xff"))
    cli.produce(server, "log", cli.ids(2, 4))
    assert "are dead letters in" in cli.failure(server, "lake", "sync", "log")
    status = cli.status(server, "log")
    assert (status["set_aside_rows"], status["lag_rows"]) == (1, 0)
    cli.tier(server, "keys", cli.ids(2, 4))
    for table in ("log", "keys"):
        assert lake_ids(server, table, lake_format) == [2, 3]
