"""Every type in Paimon, as a value, a key and a partition."""

import math
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow.parquet as pq
import pytest
from lakes.test_lake_types import TYPES, parquet_ids
from support import cli, paimon, stock


@pytest.mark.parametrize(("kind", "samples"), [t[::2] for t in TYPES], ids=[t[0] for t in TYPES])
def test_values_survive_compaction_and_are_found_by_their_bounds(shared, name, kind, samples):
    rows = [{"n": n, "v": value} for n, value in enumerate([*samples, None])]
    paimon.create(shared, name, f"n INT NOT NULL, v {kind}")
    for part in (rows[:1], rows[1:]):
        stock.append(shared, name, part)
        cli.tier(shared, name)
    for _ in range(2):
        assert sorted(paimon.own(paimon.read(shared, name)), key=lambda row: row["n"]) == rows
        assert paimon.values(shared, name, "n", "v", "is_null") == [len(samples)]
        for n, value in enumerate(samples):
            assert paimon.values(shared, name, "n", "v", "equal", value) == [n]
        shared.run("lake", "compact", name)
    assert len(paimon.files(shared, name)) == 1


def test_a_key_of_every_type_is_sorted_as_paimon_sorts_it(shared, name):
    kinds = {f"k{i}": t for i, t in enumerate(TYPES) if t[0] not in ("TIME(6)", "TIME(9)")}
    columns = ", ".join(f"{key} {kind[0]}" for key, kind in kinds.items())
    paimon.create(shared, name, f"{columns}, n INT, PRIMARY KEY ({', '.join(kinds)})")
    lowest = {key: kind[2][0] for key, kind in kinds.items()}
    keys = [lowest | {key: value} for key, kind in kinds.items() for value in kind[2][1:]]

    async def upsert(connection):
        writer = (await connection.get_table(stock.path(name))).new_upsert().create_writer()
        for key in keys:
            writer.upsert(key | {"n": n})
        await writer.flush()

    for n in range(2):  # noqa: B007
        stock.run(shared, upsert)
        cli.tier(shared, name)
    expected = [key | {"n": 1} for key in sorted(keys, key=lambda key: tuple(key.values()))]
    assert paimon.own(paimon.read(shared, name)) == expected
    shared.run("lake", "compact", name)
    assert paimon.own(paimon.read(shared, name)) == expected


def test_nested_values_have_annotations_and_field_ids(shared, name):
    columns = "n INT, a ARRAY<ROW<x INT, t TIMESTAMP(9)>>, m MAP<STRING, ARRAY<STRING>>"
    paimon.create(shared, name, columns)
    cli.tier(shared, name, [{"n": 0}, {"n": 1, "a": [], "m": {}}])
    full = {
        "n": 2,
        "a": [None, {"x": None, "t": "1969-01-01 00:00:01"}],
        "m": {"k": [None], "l": None},
    }
    cli.tier(shared, name, [full])
    shared.run("lake", "compact", name)
    assert paimon.own(paimon.read(shared, name)) == [
        {"n": 0, "a": None, "m": None},
        {"n": 1, "a": [], "m": []},
        {
            "n": 2,
            "a": [None, {"x": None, "t": datetime(1969, 1, 1, 0, 0, 1)}],
            "m": [("k", [None]), ("l", None)],
        },
    ]
    [file] = paimon.files(shared, name)
    text = str(pq.read_metadata(file["path"]).schema)
    assert "(List)" in text and "(Map)" in text and text.count("int96") == 1
    base = (2**31 - 1) // 4
    assert [parquet_ids(field) for field in pq.read_schema(file["path"])][:3] == [
        [0],
        [1, base + 1024 + 1, 2, 3],
        [4, base - 4096 - 1, base + 4096 + 1, base + 4096 + 2],
    ]


def test_long_text_and_nan_are_never_pruned_wrongly(shared, name):
    paimon.create(shared, name, "n INT, s STRING, d DOUBLE")
    texts = ["a" * 16 + "z", "é" * 20, "\U0010ffff" * 300, "a" * 15 + "\x7fz"]
    for n, text in enumerate(texts):
        stock.append(shared, name, [{"n": n, "s": text, "d": d} for d in (1.0, math.nan)])
        cli.tier(shared, name)
    for n, text in enumerate(texts):
        assert paimon.values(shared, name, "n", "s", "equal", text) == [n, n]
    assert len(paimon.files(shared, name, "s", "equal", "b")) == 1
    assert len(paimon.files(shared, name, "d", "greater_than", 2.0)) == len(texts)


def test_null_and_zero_are_two_partitions(shared, name):
    paimon.create(shared, name, "n INT, p INT", spec="p")
    for n, value in enumerate([42, None, 0]):
        cli.tier(shared, name, [{"n": n, "p": value}])
    assert paimon.values(shared, name, "n") == [0, 1, 2]
    assert paimon.values(shared, name, "n", "p", "is_null") == [1]
    assert paimon.values(shared, name, "n", "p", "equal", 0) == [2]


@pytest.mark.parametrize("key", ["", ", PRIMARY KEY (n)"], ids=["log", "key"])
def test_blank_values_share_a_folder_but_not_a_partition(shared, name, key):
    rows = [{"n": n, "p": value} for n, value in enumerate([None, "", " ", "x"])]
    paimon.create(shared, name, f"n INT, p STRING{key}", spec="p")
    cli.tier(shared, name, rows)
    assert sorted(paimon.own(paimon.read(shared, name)), key=lambda row: row["n"]) == rows
    for row in rows[1:]:
        assert paimon.values(shared, name, "n", "p", "equal", row["p"]) == [row["n"]]
    assert len(list(paimon.folder(shared, name).glob("p=*"))) == 2


@pytest.mark.parametrize("kind", ["TIMESTAMP(9)", "TIMESTAMP_LTZ(6)"])
@pytest.mark.parametrize("unit", ["hour", "day", "month", "year"])
def test_a_time_transform_is_a_derived_column(shared, name, kind, unit):
    paimon.create(shared, name, f"n INT, ts {kind}", spec=f"{unit}s(ts)")
    times = ["1969-12-31 23:59:59.999999", "1970-01-01 00:00:00", None]
    cli.tier(shared, name, [{"n": n, "ts": value} for n, value in enumerate(times)])
    before, at = (date(1969, 12, 31), date(1970, 1, 1)) if unit == "day" else (-1, 0)
    assert {file["partition"] for file in paimon.files(shared, name)} == {(before,), (at,), (None,)}
    assert paimon.values(shared, name, "n", f"ts_{unit}", "equal", before) == [0]
    epoch = datetime(1970, 1, 1, tzinfo=UTC if "LTZ" in kind else None)
    assert paimon.values(shared, name, "n", "ts", "greater_or_equal", epoch) == [1]


def test_partition_columns_keep_odd_names(shared, name):
    names = ["a key", "9col", "a.b"]
    quoted = ", ".join(f"`{column}`" for column in names)
    paimon.create(shared, name, "n INT, " + quoted.replace("`,", "` INT,") + " INT", spec=quoted)
    row = {"n": 1} | dict.fromkeys(names, 7)
    cli.tier(shared, name, [row])
    assert paimon.own(paimon.read(shared, name, "9col", "equal", 7)) == [row]


@pytest.mark.parametrize(
    ("kind", "value"),
    [("DATE", date(2026, 5, 1)), ("DECIMAL(20, 2)", Decimal("-0.05")), ("TINYINT", -3)],
)
def test_a_partition_value_comes_back(shared, name, kind, value):
    in_stream = "PARTITIONED BY (p)" if kind == "DATE" else ""
    paimon.create(shared, name, f"n INT, p {kind}", spec="p", distribution=in_stream)
    cli.tier(shared, name, [{"n": 1, "p": value}])
    assert paimon.own(paimon.read(shared, name, "p", "equal", value)) == [{"n": 1, "p": value}]


def test_a_time_is_kept_to_the_millisecond(shared, name):
    paimon.create(shared, name, "t TIME(6)")
    cli.tier(shared, name, [{"t": "01:02:03.004999"}])
    assert paimon.values(shared, name, "t") == [time(1, 2, 3, 4000)]


def test_a_value_that_no_folder_can_be_named_after_is_a_dead_letter(server):
    paimon.create(server, "t", "p STRING", spec="p")
    stock.append(server, "t", [{"p": "/" * 90}])  # `tarn produce` refuses it.
    cli.produce(server, "t", [{"p": "x" * 200}])
    assert "dead letters" in cli.failure(server, "lake", "sync", "t")
    assert paimon.values(server, "t", "p") == ["x" * 200]
