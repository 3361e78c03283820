"""Primary-key tables whose lakes format version 1 wrote.

tests/fixtures/make_earlier_lakes.py made the archive, and says what it holds.
"""

import shutil
import tarfile
from collections import Counter

import pytest
from keys.test_keys_lake import delete_files
from support import cli, either_lake, fixtures, queries
from support.either_lake import FORMATS


@pytest.fixture
def server(tmp_path, monkeypatch):
    with tarfile.open(fixtures.FOLDER / "earlier-lakes.tar.xz") as tar:
        tar.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    with fixtures.node(tmp_path) as running:
        yield running


def assert_holds(server, table, expected, *partition, below=4):
    """In lookups, in SELECT and for the lake's stock reader."""
    cli.tier(server, table)
    found = [row for i in range(below) for row in cli.lookup(server, table, f"id={i}", *partition)]
    assert [row["id"] for row in found] == [i for i in expected if i < below]
    assert queries.values(server, f"SELECT id FROM {table} ORDER BY id") == expected
    cli.tier(server, table)
    assert [row["id"] for row in fixtures.lake_rows(server, table)] == expected


@FORMATS
def test_what_another_engine_deleted_before_the_upgrade_leaves_the_keys(server, lake_format):
    table = f"changed_{lake_format}"
    assert_holds(server, table, [0, 2, 3])
    deletes = f"SELECT id FROM {table}$changelog WHERE _change_type = 'delete'"
    assert queries.values(server, deletes) == [1]


def test_a_file_of_several_vectors_is_read_and_stays_until_its_last_is_replaced(server):
    server.sql("ALTER TABLE vectors SET ('table.datalake.auto-compaction' = 'false')")
    [(shared_file, count)] = Counter(f.file_path for f in delete_files(server, "vectors")).items()
    assert count == 3
    left = [i for i in range(90) if i % 7]
    assert_holds(server, "vectors", left)
    for key in (1, 31, 61):
        server.sql(f"DELETE FROM vectors WHERE id = {key}")
        left.remove(key)
        cli.tier(server, "vectors")
        paths = [file.file_path for file in delete_files(server, "vectors")]
        assert (len(paths), paths.count(shared_file)) == (3, 2 - key // 30)
    assert_holds(server, "vectors", left)


def test_compaction_gives_each_vector_of_an_earlier_lake_a_file_of_its_own(server):
    server.run("lake", "compact", "vectors")
    paths = [file.file_path for file in delete_files(server, "vectors")]
    assert len(paths) == len(set(paths))
    assert_holds(server, "vectors", [i for i in range(90) if i % 7])


def test_a_partition_in_another_spelling_follows_another_engines_delete(server):
    assert_holds(server, "spelled", [0, 1, 2], "p=100")
    either_lake.delete(server, "iceberg", "spelled", [1])
    assert_holds(server, "spelled", [0, 2], "p=100")


def test_a_partition_in_another_spelling_gets_its_keys_from_the_lake(server):
    cli.tier(server, "spelled")
    server.kill()
    for path in server.data_dir.iterdir():
        if path.name != "warehouse":
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    server.start().run("lake", "attach", "spelled")
    assert_holds(server, "spelled", [0, 1, 2], "p=100")


def test_a_partition_in_another_spelling_has_its_keys_when_it_is_made_again(server):
    cli.produce(server, "dropped", [{"id": 3, "p": 100}])
    assert_holds(server, "dropped", [0, 1, 2, 3], "p=100")


def test_a_partition_in_another_spelling_is_purged(server):
    server.sql("ALTER TABLE spelled DROP PARTITION (p = '100') PURGE")
    cli.produce(server, "spelled", [{"id": 3, "p": 100}])
    assert_holds(server, "spelled", [3], "p=100")
