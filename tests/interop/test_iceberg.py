"""Iceberg's Java library reads our lake tables, and maintains them between our commits."""

from datetime import date

import pytest
from samples import NESTED, SCALARS, exact, table_of
from support import cli, queries
from support.key_model import LAYOUTS, KeyModel, by_key


class JavaLake:
    def __init__(self, driver, server, table):
        self.driver, self.location = driver, server.lake_path(table).as_uri()

    def call(self, call, **arguments):
        return self.driver.call(call, location=self.location, **arguments)

    def read(self, **where):
        return self.call("read", where=where)

    def delete_formats(self):
        return set(self.call("describe")["delete_formats"])


@pytest.fixture
def java_lake(iceberg, server):
    return JavaLake(iceberg, server, "t")


def unmaintained(server, layout, seed):
    """Java's commits need Tarn to stand still, and its reads are meant to meet deletes."""
    model = KeyModel(server, "t", layout, seed)
    server.sql("ALTER TABLE t SET ('table.datalake.auto-compaction' = 'false')")
    return model


def change_and_check(model, java_lake, rounds):
    for _ in range(rounds):
        model.write()
        cli.tier(model.server, model.table)
        assert by_key(java_lake.read()) == model.rows


@pytest.mark.parametrize("layout", LAYOUTS)
def test_java_s_reader_agrees_with_the_model(server, java_lake, layout):
    model = unmaintained(server, layout, seed=7)
    model.run(20, java_lake.read)
    vectors = LAYOUTS[layout][1].get("iceberg.format-version") == "3"
    assert java_lake.delete_formats() == {"PUFFIN" if vectors else "PARQUET"}
    for n in range(0, 30, 7):
        expected = {key: row for key, row in model.rows.items() if key[1] == n}
        assert by_key(java_lake.read(id=n)) == expected


@pytest.mark.parametrize("key", ["", ", PRIMARY KEY (id) NOT ENFORCED"], ids=["log", "keys"])
def test_java_reads_every_type_that_iceberg_holds_exactly(iceberg, ours, shared, name, key):
    samples = SCALARS | NESTED
    nanoseconds = ("TIMESTAMP(9)", "TIMESTAMP_LTZ(9)")
    exact_types = [each for each in samples if not any(part in each for part in nanoseconds)]
    columns, rows = table_of({each: samples[each] for each in exact_types})
    cli.create(shared, name, ", ".join(map(" ".join, columns.items())) + key)
    ours.write(name, rows=rows)
    cli.tier(shared, name)
    found = sorted(JavaLake(iceberg, shared, name).read(), key=lambda row: row["id"])
    assert exact(columns, [[row[c] for c in columns] for row in found]) == exact(columns, rows)


def test_a_partitioned_log_is_read_across_an_added_column_and_a_new_spec(server, java_lake):
    def rows(ids, **more):
        return [
            {"region": "ns"[n % 2], "id": n, "day": f"2026-05-0{n % 3 + 1}", **more} for n in ids
        ]

    def read(**where):
        names = ("region", "id", "day", "note")
        found = [{name: row[name] for name in names} for row in java_lake.read(**where)]
        for row in found:
            row["day"] = date.fromordinal(date(1970, 1, 1).toordinal() + row["day"]).isoformat()
        return sorted(found, key=lambda row: row["id"])

    columns = "region STRING, id INT, `day` DATE"
    cli.create(server, "t", columns, distribution="PARTITIONED BY (region)")
    cli.tier(server, "t", rows(range(6)))
    server.sql("ALTER TABLE t ADD note STRING")
    cli.tier(server, "t", rows(range(6, 12), note="added"))
    spec = "'table.datalake.iceberg.partition-spec' = 'days(`day`), bucket(4, id)'"
    server.sql(f"ALTER TABLE t SET ({spec})")
    cli.tier(server, "t", rows(range(12, 18), note="moved"))

    expected = rows(range(6), note=None)
    expected += rows(range(6, 12), note="added") + rows(range(12, 18), note="moved")
    assert read() == expected
    assert len(java_lake.call("describe")["specs"]) == 2
    for column, value in (("region", "s"), ("day", "2026-05-02"), ("id", 13), ("note", "added")):
        assert read(**{column: value}) == [row for row in expected if row[column] == value]


@pytest.mark.parametrize("layout", ["mirrored", "moving"])
def test_position_deletes_still_count_after_an_upgrade_to_version_3(server, java_lake, layout):
    model = unmaintained(server, layout, seed=3)
    change_and_check(model, java_lake, 5)
    assert java_lake.delete_formats() == {"PARQUET"}
    server.sql("ALTER TABLE t SET ('iceberg.format-version' = '3')")
    change_and_check(model, java_lake, 5)
    assert "PUFFIN" in java_lake.delete_formats()


def test_expiry_keeps_a_vector_whose_neighbour_was_replaced(server, java_lake):
    columns = "id INT, shelf STRING, n INT, PRIMARY KEY (id) NOT ENFORCED"
    cli.create(server, "t", columns, spec="shelf", **{"iceberg.format-version": "3"})
    # The second round gives both first files a vector, and the third replaces one of the two.
    for n, ids in enumerate([range(6), [0, 1], [2], [6]]):
        cli.tier(server, "t", [{"id": i, "shelf": "xy"[i % 2], "n": n} for i in ids])
    java_lake.call("expire")
    found = sorted((row["id"], row["n"]) for row in java_lake.read())
    assert found == list(enumerate([1, 1, 2, 0, 0, 0, 3]))


def test_java_trusts_the_version_hint_that_we_write_after_its_own(server, java_lake, iceberg):
    cli.create(server, "t", "id INT")
    cli.tier(server, "t", [{"id": 1}])
    java_lake.call("rewriteManifests")
    cli.tier(server, "t", [{"id": 2}])
    earlier = iceberg.log_path.read_text()
    assert sorted(row["id"] for row in java_lake.read()) == [1, 2]
    assert "ChecksumException" not in iceberg.log_path.read_text().removeprefix(earlier)


@pytest.mark.parametrize("restart", [False, True], ids=["running", "stopped"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_changes_are_tiered_after_java_compacts_and_expires(server, java_lake, layout, restart):
    model = unmaintained(server, layout, seed=5)
    change_and_check(model, java_lake, 4)
    assert java_lake.delete_formats()
    for work in ("compact", "rewriteManifests"):
        if restart:
            server.stop()
        java_lake.call(work)
        java_lake.call("expire")
        assert len(java_lake.call("describe")["snapshots"]) == 1
        assert by_key(java_lake.read()) == model.rows
        if restart:
            server.start()
        change_and_check(model, java_lake, 3)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_java_reads_rewrites_and_expires_what_tarn_has_compacted(server, java_lake, layout):
    model = KeyModel(server, "t", layout, seed=11)
    change_and_check(model, java_lake, 12)
    for work in ("expire", "rewriteManifests", "compact"):
        server.run("lake", "compact", "t")
        assert by_key(java_lake.read()) == model.rows
        assert not java_lake.delete_formats()
        change_and_check(model, java_lake, 1)
        server.stop()
        java_lake.call(work)
        java_lake.call("expire")
        assert by_key(java_lake.read()) == model.rows
        server.start()
        change_and_check(model, java_lake, 2)


def test_java_sees_the_same_row_ids_after_a_compaction(server, java_lake):
    cli.create(server, "t", "id INT", "bucket(2, id)", **{"iceberg.format-version": "3"})
    for start in (0, 4, 8):
        cli.tier(server, "t", cli.ids(start, start + 4))
    before = java_lake.call("lineage")
    assert len({row_id for row_id, _ in before.values()}) == 12
    server.run("lake", "compact", "t")
    assert java_lake.call("lineage") == before


def test_java_s_equality_deletes_are_refused_until_it_has_compacted_them(server, java_lake):
    cli.create(server, "t", "id INT", "")
    for start in (0, 4):
        cli.tier(server, "t", cli.ids(start, start + 4))
    java_lake.call("deleteEqual", id=2)
    assert "equality deletes" in cli.failure(server, "lake", "compact", "t")
    cli.tier(server, "t", cli.ids(8, 9))
    assert sorted(row["id"] for row in java_lake.read()) == [0, 1, 3, 4, 5, 6, 7, 8]
    assert "equality deletes" in cli.failure(server, "sql", "-e", "SELECT * FROM t$lake")

    java_lake.call("compact")
    cli.tier(server, "t", cli.ids(9, 10))
    server.run("lake", "compact", "t")
    assert queries.values(server, "SELECT id FROM t ORDER BY id") == [0, 1, *range(3, 10)]


def test_keys_are_tiered_again_once_java_has_compacted_its_equality_deletes(server, java_lake):
    cli.create(server, "t", "id INT PRIMARY KEY NOT ENFORCED", "")
    cli.tier(server, "t", cli.ids(0, 4))
    java_lake.call("deleteEqual", id=2)
    cli.produce(server, "t", cli.ids(3, 6))
    assert "have it compact them away" in cli.failure(server, "lake", "sync", "t")

    java_lake.call("compact")
    cli.tier(server, "t")
    kept = [0, 1, 3, 4, 5]
    assert sorted(row["id"] for row in java_lake.read()) == kept
    assert queries.values(server, "SELECT id FROM t ORDER BY id") == kept
    cli.eventually(lambda: cli.lookup(server, "t", "id=2") == [])
