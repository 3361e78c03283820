"""`tarn check`, and damage to stored files."""

import random
import shutil
import subprocess

import pytest
from local_server import TARN
from pyiceberg.expressions import EqualTo
from support import cli, lake
from support.queries import select

ROWS = [{"id": i, "region": "ns"[i % 2], "note": f"note {i * 7919}"} for i in range(400)]
COLUMNS = "id INT, region STRING, note STRING"


def check(server):
    done = subprocess.run(
        [TARN, "check", "--data-dir", server.data_dir], capture_output=True, text=True, timeout=120
    )
    return done.returncode, done.stdout + done.stderr


def fill(server, lake_format):
    options = {"distribution": "PARTITIONED BY (region)", "table_datalake_format": lake_format}
    cli.create(server, "log", COLUMNS, **options)
    cli.create(server, "keys", f"{COLUMNS}, PRIMARY KEY (region, id) NOT ENFORCED", **options)
    for table in ("log", "keys"):
        cli.tier(server, table, ROWS[:300])
        cli.produce(server, table, ROWS[300:])


@pytest.mark.parametrize("lake_format", ["iceberg", "paimon"])
def test_a_sound_directory_passes_after_a_kill_and_its_lake_is_left_alone(server, lake_format):
    fill(server, lake_format)
    assert "in use by another Tarn server" in check(server)[1]
    server.kill()
    before = sorted((server.data_dir / "warehouse").rglob("*"))
    code, report = check(server)
    assert code == 0, report
    assert "fluss.log, comparison: 300 rows are the same in both" in report
    assert "fluss.keys, comparison: 400 rows are the same in both" in report
    assert sorted((server.data_dir / "warehouse").rglob("*")) == before


def test_a_row_that_another_engine_has_changed_is_found(server):
    fill(server, "iceberg")
    table = lake.writable(server, "log")
    row = table.scan(EqualTo("id", 7)).to_arrow()
    table.overwrite(row.set_column(2, row.field(2), [["other"]]), EqualTo("id", 7))
    cli.tier(server, "log")
    server.stop()
    code, report = check(server)
    assert code == 1
    assert "FAILED  fluss.log, comparison: of bucket 0 of partition 's'" in report
    assert "FAILED  fluss.keys" not in report


def test_a_folder_that_is_no_data_directory_is_left_as_it_is(tmp_path):
    done = subprocess.run([TARN, "check", "--data-dir", tmp_path], capture_output=True, text=True)
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "holds no single node's data" in done.stderr


@pytest.mark.parametrize("pattern", ["log/*/*.log", "keys/*.sst", "warehouse/**/*.parquet"])
def test_a_flipped_bit_is_found_and_never_served(server, tmp_path, pattern):
    fill(server, "iceberg")
    cli.create(server, "other", "id INT", lake=False)
    server.stop()
    sound = shutil.copytree(server.data_dir, tmp_path / "sound")
    chance = random.Random(pattern)
    for path in sorted(server.data_dir.glob(pattern))[:3]:
        data = bytearray(path.read_bytes())
        data[chance.randrange(100, 300)] ^= 1 << chance.randrange(8)
        path.write_bytes(data)
        code, report = check(server)
        assert code == 1
        assert path.name in report
        assert "ok      fluss.other, log" in report

        server.start()
        cli.produce(server, "other", cli.ids(0, 1))
        for table in ("log", "keys"):
            if server.attempt("sql", "-e", f"FROM {table}").returncode == 0:
                assert select(server, f"FROM {table} ORDER BY id") == ROWS
        server.kill()
        shutil.rmtree(server.data_dir)
        shutil.copytree(sound, server.data_dir)
