"""Fluss's Java client changes and reads primary-key tables."""

import pytest
from drivers import Client
from java_programs import NEWER, ClientError

COLUMNS = {"id": "INT", "a": "STRING", "b": "BIGINT"}


def create(java, name, columns=COLUMNS, **arguments):
    java.create_table(name, columns=columns, key=["id"], **arguments)


def test_partial_updates_and_deletes_touch_their_columns_alone(java, name):
    create(java, name)
    java.write(name, rows=[[1, "x", None]], columns=["id", "a"])
    java.write(name, rows=[[1, None, 5]], columns=["id", "b"])
    assert java.get(name, [1]) == [[1, "x", 5]]
    java.write(name, rows=[[1]], columns=["id", "a"], delete=True)
    assert java.get(name, [1]) == [[1, None, 5]]
    java.write(name, rows=[[1]], columns=["id", "b"], delete=True)
    assert java.get(name, [1]) == [None]
    assert java.changes(name, 6) == [
        ("+I", 1, "x", None),
        ("-U", 1, "x", None),
        ("+U", 1, "x", 5),
        ("-U", 1, "x", 5),
        ("+U", 1, None, 5),
        ("-D", 1, None, 5),
    ]


@pytest.mark.parametrize("log_format", ["arrow", "compacted"])
def test_a_changelog_is_read_past_its_empty_batches(java, ours, name, log_format):
    create(java, name, options={"table.log.format": log_format})
    java.write(name, rows=[[9]], delete=True)
    java.write(name, rows=[[1, "x", 1]])
    for key in (8, 7, 1, 1):
        java.write(name, rows=[[key]], delete=True)
    for reader in (java, ours):
        log = reader.log(name, 2)
        assert [(each["offset"], each["change"]) for each in log] == [(1, "+I"), (4, "-D")]
    assert (java.offset(name, at="latest"), java.row_count(name)) == (6, 0)


def test_a_projected_changelog_is_read_past_its_empty_batches(java, name):
    create(java, name)
    java.write(name, rows=[[9]], delete=True)
    java.write(name, rows=[[1, "x", 1], [1, "y", 2]])
    assert java.changes(name, 3, columns=["a"]) == [("+I", "x"), ("-U", "x"), ("+U", "y")]


def test_a_changelog_without_before_images_has_none(java, name):
    create(java, name, options={"table.changelog.image": "wal"})
    java.write(name, rows=[[1, "x", 1], [1, "y", 2]])
    java.write(name, rows=[[1]], delete=True)
    assert java.changes(name, 3)[1:] == [("+U", 1, "y", 2), ("-D", 1, "y", 2)]


def test_an_old_writer_upserts_after_a_column_is_added(java, ours, name):
    create(java, name)
    java.write(name, rows=[[1, "before", 1]])
    java.alter_table(name, add={"c": "INT"})
    java.write_again(rows=[[2, "old writer", 2]])
    java.write(name, rows=[[1, None, None, 10]], columns=["id", "c"])
    for reader in (java, ours):
        assert reader.get(name, [1], [2]) == [[1, "before", 1, 10], [2, "old writer", 2, None]]


def test_deletes_are_ignored_or_refused_as_the_table_says(java, name):
    for behavior in ("ignore", "disable"):
        create(java, name + behavior, options={"table.delete.behavior": behavior})
        java.write(name + behavior, rows=[[1, "x", 1]])
    java.write(name + "ignore", rows=[[1]], delete=True)
    with pytest.raises(ClientError, match="DeletionDisabledException"):
        java.write(name + "disable", rows=[[1]], delete=True)
    assert java.get(name + "ignore", [1]) == java.get(name + "disable", [1]) == [[1, "x", 1]]


def test_first_row_keeps_the_first(java, name):
    create(java, name, options={"table.merge-engine": "first_row"})
    java.write(name, rows=[[1, "first", 1], [1, "second", 2]])
    java.write(name, rows=[[1, "third", 3]])
    java.write(name, rows=[[2, "other", 4]])
    assert java.get(name, [1]) == [[1, "first", 1]]
    assert java.changes(name, 2) == [("+I", 1, "first", 1), ("+I", 2, "other", 4)]


@pytest.mark.parametrize(
    ("version_type", "low", "high"),
    [("INT", -5, 3), ("BIGINT", 1, 2**40), ("TIMESTAMP(9)", [5, 1], [5, 2])],
    ids=["int", "bigint", "timestamp"],
)
def test_versioned_keeps_the_last_row_of_the_highest_version(java, name, version_type, low, high):
    options = {"table.merge-engine": "versioned", "table.merge-engine.versioned.ver-column": "b"}
    create(java, name, COLUMNS | {"b": version_type}, options=options)
    versions = {"none": None, "high": high, "low": low, "equal": high, "none again": None}
    java.write(name, rows=[[1, text, number] for text, number in versions.items()])
    assert java.get(name, [1]) == [[1, "equal", high]]
    kept = [a for change, _, a, _ in java.changes(name, 5) if change != "-U"]
    assert kept == ["none", "high", "equal"]


# A function with its parameters, a type, four values in turn, and the result.
AGGREGATES = [
    (["sum"], "INT", [1, None, 2, -10], -7),
    (["sum"], "TINYINT", [126, 1, None, None], 127),
    (["sum"], "DOUBLE", [None, 0.5, 0.25, 1.0], 1.75),
    (["sum"], "DECIMAL(20, 2)", ["1.10", "2.25", None, "-0.05"], "3.30"),
    (["product"], "BIGINT", [2, 3, None, -4], -24),
    (["product"], "DECIMAL(10, 2)", ["1.50", "1.25", None, None], "1.88"),
    (["max"], "STRING", ["b", "é", None, "z"], "é"),
    (["max"], "TIMESTAMP(9)", [[1, 5], [1, 7], [0, 9], None], [1, 7]),
    (["min"], "DATE", [5, None, -3, 4], -3),
    (["min"], "FLOAT", [1.5, -2.0, None, 0.0], -2.0),
    (["last_value"], "INT", [1, 2, 3, None], None),
    (["last_value_ignore_nulls"], "INT", [1, 2, 3, None], 3),
    (["first_value"], "INT", [None, 2, 3, 4], 2),  # Fluss too passes over nulls here.
    (["first_value_ignore_nulls"], "INT", [None, 2, 3, 4], 2),
    (["listagg"], "STRING", ["a", None, "b", "c"], "a,b,c"),
    (["string_agg", {"delimiter": "; "}], "STRING", [None, "a", "b", None], "a; b"),
    (["bool_and"], "BOOLEAN", [True, None, False, True], False),
    (["bool_or"], "BOOLEAN", [False, True, None, False], True),
]
AGGREGATION = {"table.merge-engine": "aggregation"}


def test_each_aggregation_function_merges_its_column(java, name):
    functions, types, values, results = zip(*AGGREGATES, strict=True)
    names = [f"{function[0]}_{i}" for i, function in enumerate(functions)]
    columns = {"id": "INT"} | dict(zip(names, types, strict=True))
    aggregates = dict(zip(names, functions, strict=True))
    create(java, name, columns, aggregates=aggregates, options=AGGREGATION)
    rows = [[1, *row] for row in zip(*values, strict=True)]
    java.write(name, rows=rows[:2])
    java.write(name, rows=rows[2:])
    assert java.get(name, [1]) == [[1, *results]]
    java.write(name, rows=rows[:1], overwrite=True)
    assert java.get(name, [1]) == rows[:1]


def test_a_sum_that_overflows_is_refused_and_the_writer_goes_on(java, name):
    columns = {"id": "INT", "n": "TINYINT"}
    create(java, name, columns, aggregates={"n": ["sum"]}, options=AGGREGATION)
    java.write(name, rows=[[1, 127]])
    with pytest.raises(ClientError, match="the sum of column 'n' does not fit TINYINT"):
        java.write_again(rows=[[1, 1]])
    java.write_again(rows=[[1, -7]])
    assert java.get(name, [1]) == [[1, 120]]


def test_rbm32_unites_java_s_bitmaps(java, name):
    columns = {"id": "INT", "seen": "BYTES"}
    create(java, name, columns, aggregates={"seen": ["rbm32"]}, options=AGGREGATION)
    sets = [[1, 70_000, -1], [], list(range(100, 9000)), list(range(200_000, 220_000, 3))]
    java.write(name, rows=[[1, java.bitmap(members=members)] for members in sets])
    [[_, united]] = java.get(name, [1])
    assert sorted(java.members(bitmap=united)) == sorted(n for members in sets for n in members)


def test_an_auto_increment_column_numbers_each_key_once(java, name):
    create(java, name, auto_increment="b", buckets=3)
    keys = [[n] for n in range(30)]
    java.write(name, rows=[[n, "x", None] for n in range(30)], columns=["id", "a"])
    numbers = [b for _, _, b in java.get(name, *keys)]
    assert len(set(numbers)) == 30
    assert min(numbers) == 1
    java.write(name, rows=[[n, "y", None] for n in range(30)], columns=["id", "a"])
    assert java.get(name, *keys) == [[n, "y", b] for n, b in enumerate(numbers)]


def test_a_lookup_inserts_the_keys_that_are_missing(java, name):
    create(java, name, auto_increment="b")
    java.write(name, rows=[[1, "there", None]], columns=["id", "a"])
    expected = [[1, "there", 1], [2, None, 2], [2, None, 2], [3, None, 3]]
    assert java.get(name, [1], [2], [2], [3], insert=True) == expected
    assert java.get(name, [1], [2], [2], [3]) == expected
    assert [change[:2] for change in java.changes(name, 3)] == [("+I", 1), ("+I", 2), ("+I", 3)]


def test_a_limit_scan_gives_that_many_present_rows(java, name):
    create(java, name)
    rows = [[n, "x", n] for n in range(20)]
    java.write(name, rows=rows)
    java.write(name, rows=rows[:10], delete=True)
    [bucket] = java.buckets(name)
    some = java.read_bucket(name, bucket=bucket, limit=4)
    assert len(some) == len([row for row in rows[10:] if row in some]) == 4
    assert sorted(java.read_bucket(name, bucket=bucket, limit=99)) == rows[10:]
    assert java.row_count(name) == 10


@pytest.mark.parametrize("version", [NEWER])
def test_a_full_scan_gives_every_row_over_many_fetches(driver, shared, name):
    with Client(driver, shared, {"client.scanner.kv.fetch.max-bytes": "4kb"}) as java:
        create(java, name, buckets=2)
        buckets = java.buckets(name)
        assert java.read_bucket(name, bucket=buckets[0]) == []
        rows = [[n, f"text {n}", n] for n in range(5000)]
        java.write(name, rows=rows)
        found = [row for bucket in buckets for row in java.read_bucket(name, bucket=bucket)]
        assert sorted(found) == rows


def test_a_producer_s_first_offsets_are_kept_until_they_are_deleted(java, name):
    create(java, name, buckets=2)
    offsets = [[bucket, 10 + bucket[2]] for bucket in java.buckets(name)]
    assert java.producer_offsets(producer=name) is None
    assert java.register_producer(producer=name, offsets=offsets) == "CREATED"
    assert java.register_producer(producer=name, offsets=offsets[:1]) == "ALREADY_EXISTS"
    assert sorted(java.producer_offsets(producer=name)) == offsets
    java.delete_producer(producer=name)
    assert java.producer_offsets(producer=name) is None
