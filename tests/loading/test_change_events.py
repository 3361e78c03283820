"""Debezium's events, and other inputs that change a primary-key table."""

import base64
import json
from datetime import UTC, datetime

import pytest
from support import cli, http
from support.queries import select, values

PLACEHOLDER = "__debezium_unavailable_value"
ENCODED = base64.b64encode(PLACEHOLDER.encode()).decode()
DEBEZIUM = "--format=debezium-json"


def apply(server, table, *events, flags=(DEBEZIUM,)):
    """What a load that succeeds says."""
    done = server.attempt("produce", table, *flags, stdin=cli.json_lines(events))
    assert done.returncode == 0, done.stderr
    return done.stderr


def refusal(server, table, *events, flags=(DEBEZIUM,)):
    return cli.failure(server, "produce", table, *flags, stdin=cli.json_lines(events))


def rows(server, table):
    return select(server, f"FROM {table} ORDER BY ALL")


def post(server, table, body, **parameters):
    return http.call("POST", http.table_url(server, table), data=body, params=parameters)


def with_schema(field, value):
    after = {"type": "struct", "field": "after", "fields": [field | {"field": "v"}]}
    payload = {"op": "c", "after": {"k": 1, "v": value}}
    return {"schema": {"type": "struct", "fields": [after]}, "payload": payload}


def test_debezium_events_are_applied(shared, name):
    cli.create(shared, name, "k INT PRIMARY KEY, day DATE NOT NULL, at TIMESTAMP(6)", lake=False)
    row = {"k": 1, "day": 20_000, "at": 1_700_000_000_000_001}
    apply(
        shared,
        name,
        {"op": "r", "after": row, "source": {"db": "x"}, "ts_ms": 1},
        {"schema": {}, "payload": {"op": "c", "before": None, "after": row | {"k": 2}}},
        {"op": "u", "before": row, "after": row | {"k": 3, "at": "2026-01-01T00:00:00Z"}},
        {"op": "u", "before": None, "after": row | {"k": 4}},
        {"op": "d", "before": {"k": 2, "day": ""}, "after": None},
        None,
        {"schema": None, "payload": None},
        {"op": "m", "message": {"prefix": "x", "content": "eA=="}},
    )
    assert rows(shared, name) == [
        {"k": 3, "day": "2024-10-04", "at": "2026-01-01T00:00:00.000000"},
        {"k": 4, "day": "2024-10-04", "at": "2023-11-14T22:13:20.000001"},
    ]
    for event, words in [
        ({"op": "x"}, "not 'x'"),
        ({"op": "d", "after": row}, "needs a row in 'before'"),
        ({"op": "c", "after": {"k": 5}}, "column 'day'"),
        ({"op": "c", "after": row | {"at": 1_700_000_000_000}}, "not in the unit"),
        ({"op": "c", "after": row | {"more": 1}}, "--ignore-unknown leaves it out"),
    ]:
        assert words in refusal(shared, name, event)
    event = {"op": "c", "after": row | {"at": 1_700_000_000_000, "more": 1}}
    said = apply(shared, name, event, flags=[DEBEZIUM, "--ignore-unknown", "--epoch=ms"])
    assert "left out: 'more'" in said
    assert rows(shared, name)[0]["at"] == "2023-11-14T22:13:20.000000"


LARGE_VALUES = {
    "STRING NOT NULL": ("text", PLACEHOLDER),
    "BYTES": ("AAE=", ENCODED),
    "ARRAY<STRING>": (["a"], [PLACEHOLDER]),
    "ARRAY<CHAR(36)>": (["a"], ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]),
    "ARRAY<BYTES>": (["AAE="], [ENCODED]),
    "ARRAY<BIGINT>": ([1], list(PLACEHOLDER.encode())),
    "ARRAY<DOUBLE>": ([1.5], [float(byte) for byte in PLACEHOLDER.encode()]),
    "ARRAY<DECIMAL(5, 2)>": ([1.5], [f"{byte}.00" for byte in PLACEHOLDER.encode()]),
    "MAP<STRING, STRING>": ({"a": "b"}, {PLACEHOLDER: PLACEHOLDER}),
    "STRING": ('{"a":"b"}', json.dumps({PLACEHOLDER: PLACEHOLDER})),
}


@pytest.mark.parametrize("is_flattened", [False, True])
def test_a_value_that_an_update_lacks_keeps_what_is_stored(shared, name, is_flattened):
    columns = ", ".join(f"c{i} {kind}" for i, kind in enumerate(LARGE_VALUES))
    cli.create(shared, name, f"k INT PRIMARY KEY, n INT, {columns}", lake=False)
    stored, lacking = (
        {f"c{i}": pair[side] for i, pair in enumerate(LARGE_VALUES.values())} for side in (0, 1)
    )

    def load(run, *changes):
        if is_flattened:
            return run(shared, name, *changes, flags=[])
        return run(shared, name, *({"op": "u", "after": row} for row in changes))

    load(apply, {"k": 1, "n": 0} | stored)
    newer = stored | {"c0": "newer"}
    load(
        apply,
        {"k": 1, "n": 1} | lacking,
        {"k": 2, "n": 0} | stored,
        {"k": 2, "n": 1} | lacking | {"c0": "newer"},
        {"k": 2, "n": 2} | lacking,
    )
    assert rows(shared, name) == [{"k": 1, "n": 1} | stored, {"k": 2, "n": 2} | newer]
    assert "REPLICA IDENTITY to FULL" in load(refusal, {"k": 3} | lacking)
    moved = {"op": "u", "before": {"k": 2}, "after": {"k": 3, "n": 3} | lacking}
    assert post(shared, name, json.dumps(moved), format="debezium-json").ok
    assert rows(shared, name) == [{"k": 1, "n": 1} | stored, {"k": 3, "n": 3} | newer]
    # With REPLICA IDENTITY FULL, an event has all values, both before and after.
    old = {"k": 4, "n": 0} | stored
    apply(shared, name, {"op": "u", "before": old, "after": old | {"n": 1}})
    assert rows(shared, name)[2:] == [{"k": 4, "n": 1} | stored]


def test_an_event_is_read_as_its_schema_says(shared, name):
    def named(logical, kind="int64"):
        return {"type": kind, "name": logical}

    time = named("io.debezium.time.Time")
    decimal = named("org.apache.kafka.connect.data.Decimal", "bytes") | {
        "parameters": {"scale": "2"}
    }
    cases = [
        ("TIME(6)", time, 49_530_000, "13:45:30.000000"),
        ("TIME(3)", named("io.debezium.time.MicroTime"), 1_000_000, "00:00:01.000"),
        ("TIMESTAMP(6)", named("io.debezium.time.Timestamp"), 1500, "1970-01-01T00:00:01.500000"),
        ("TIMESTAMP(3)", named("io.debezium.time.Date"), 20_574, "2026-05-01T00:00:00.000"),
        ("ARRAY<TIME(6)>", {"type": "array", "items": time}, [1], ["00:00:00.001000"]),
        ("MAP<INT, TIME(6)>", {"values": time}, {"1": 1}, {"1": "00:00:00.001000"}),
        ("ROW<t TIME(6)>", {"fields": [time | {"field": "t"}]}, {"t": 1}, {"t": "00:00:00.001000"}),
        ("DECIMAL(9, 3)", decimal, "BNI=", 12.34),
        ("DECIMAL(9, 3)", decimal, "1234", -26588.24),
        ("DECIMAL(9, 3)", decimal, 12.34, 12.34),
        ("STRING", decimal, "BNI=", "12.34"),
        ("DOUBLE", {}, {"scale": 2, "value": "BNI="}, 12.34),
        ("STRING", {"type": "bytes"}, "YWJj", "abc"),
        ("DATE", named("io.debezium.time.IsoDate", "string"), "2026-05-01Z", "2026-05-01"),
        ("TIME(3)", named("io.debezium.time.IsoTime", "string"), "13:45:30Z", "13:45:30.000"),
        ("ARRAY<DATE>", {}, [20_574], ["2026-05-01"]),
    ]
    for i, (kind, field, value, expected) in enumerate(cases):
        cli.create(shared, f"{name}_{i}", f"k INT PRIMARY KEY, v {kind}", lake=False)
        apply(shared, f"{name}_{i}", with_schema(field, value))
        assert cli.consume(shared, f"{name}_{i}") == [{"k": 1, "v": expected}], kind
    for field, value, words in [
        (named("io.debezium.time.NanoTime"), 1, "more than 6 digits"),
        (named("io.debezium.time.MicroTime"), -1, "out of range"),
        (named("io.debezium.time.MicroDuration"), 1, "which is no TIME"),
        ({}, 49_530_000, "name the unit with --epoch"),
    ]:
        assert words in refusal(shared, f"{name}_0", with_schema(field, value))
    # A later time shows that the column counts microseconds.
    apply(shared, f"{name}_0", with_schema({}, 49_530_000_000), with_schema({}, 49_530_000))
    assert cli.lookup(shared, f"{name}_0", "k=1")[0]["v"] == "00:00:49.530000"


def test_a_truncate_stops_the_load_and_is_never_a_dead_letter(shared, name, tmp_path):
    cli.create(shared, name, "k INT PRIMARY KEY, v INT", lake=False)
    events = [{"op": "c", "after": {"k": 1}}, {"op": "t"}, {"op": "c", "after": {"k": 2}}]
    error = refusal(shared, name, *events, flags=[DEBEZIUM, f"--bad-rows={tmp_path}/bad"])
    assert "Empty this one with DELETE FROM, and then resume with --skip 2" in error
    shared.sql(f"DELETE FROM {name}")
    apply(shared, name, *events, flags=[DEBEZIUM, "--skip=2"])
    assert values(shared, f"SELECT k FROM {name}") == [2]


def test_a_flattened_event_deletes_its_row(shared, name):
    events = [{"id": i, "v": "a", "__deleted": "false"} for i in (1, 2)]
    events.append({"id": 1, "v": None, "__deleted": "true"})
    for i, flags in enumerate([[], ["--ignore-unknown"], [DEBEZIUM], ["--create", "--key=id"]]):
        if "--create" not in flags:
            cli.create(shared, f"{name}_{i}", "id INT PRIMARY KEY, v STRING NOT NULL", lake=False)
        apply(shared, f"{name}_{i}", *events, flags=flags)
        assert rows(shared, f"{name}_{i}") == [{"id": 2, "v": "a"}]
    # A name that only resembles the mark deletes nothing.
    apply(shared, f"{name}_0", {"id": 2, "v": "b", "_deleted": True}, flags=["--ignore-unknown"])
    assert rows(shared, f"{name}_0") == [{"id": 2, "v": "b"}]
    apply(shared, f"{name}_log", *events, flags=["--create"])
    assert cli.consume(shared, f"{name}_log") == events


def test_the_changelog_of_a_query_is_applied_as_changes(shared, name):
    for table in (name, f"{name}_copy"):
        cli.create(shared, table, "k INT PRIMARY KEY, v STRING", lake=False)
    shared.run("produce", name, stdin="k,v,__change\n1,a,\n2,b,\n1,c,\n2,,-D\n")
    text = shared.run("sql", "--format=csv", "-e", f"FROM {name}$changelog ORDER BY _log_offset")
    shared.run("produce", f"{name}_copy", stdin=text)
    assert rows(shared, f"{name}_copy") == [{"k": 1, "v": "c"}]


@pytest.mark.parametrize("lake", [False, True])
def test_a_delete_that_finds_no_row_makes_no_partition_and_is_counted(shared, name, lake):
    columns = "id INT, d DATE, v INT, PRIMARY KEY (id, d) NOT ENFORCED"
    cli.create(shared, name, columns, None, "PARTITIONED BY (d)", lake)
    apply(shared, name, *({"op": "c", "after": {"id": i, "d": 20_574}} for i in (1, 2)))
    keys = [(1, 0), (2, 20_574), (2, 20_574), (3, 20_574), (4, 20_575)]
    events = [{"op": "c", "after": {"id": 4, "d": 20_575}}]
    events += [{"op": "d", "before": {"id": i, "d": day}} for i, day in keys]
    assert "deletes that found no row with their key: 3 of 5" in apply(shared, name, *events)
    assert "1970" not in shared.sql(f"SHOW PARTITIONS {name}")
    assert values(shared, f"SELECT id FROM {name}") == [1]
    notes = post(shared, name, "id,d\n1,2026-05-01\n9,2026-05-01\n", delete="true").json()["notes"]
    assert notes == ["deletes that found no row with their key: 1 of 2"]


def test_a_table_that_ignores_deletes_refuses_a_load_of_them(shared, name):
    cli.create(shared, name, "k INT PRIMARY KEY, v INT", **{"table.delete.behavior": "ignore"})
    assert (
        "takes no deletes"
        in http.error(post(shared, name, "k\n1\n", delete="true"), 400)["message"]
    )
    assert "takes no deletes" in cli.failure(shared, "produce", name, "--delete", stdin="k\n1\n")
    assert "had no effect" in post(shared, name, "k,v,__change\n1,,-D\n").json()["notes"][0]


def test_a_partial_update_keeps_the_columns_that_a_row_lacks(shared, name):
    cli.create(shared, name, "id INT PRIMARY KEY, a INT, b INT", lake=False)
    apply(shared, name, {"id": 1, "a": 10}, {"id": 2, "a": 10}, flags=[])
    assert "With --partial they keep" in apply(shared, name, {"id": 1, "b": 20}, flags=[])
    changes = [{"id": 2, "b": 20}, {"id": 3, "b": 1}, {"id": 3, "a": 2, "b": 2}, {"id": 3, "b": 3}]
    changes += [{"id": 4, "a": 1}, {"id": 4, "__deleted": True}, {"id": 4, "b": 4}]
    assert "NULL" not in apply(shared, name, *changes, flags=["--partial"])
    assert post(shared, name, "id,a\n1,11\n3,\n", partial="true").json()["rows_written"] == 2
    stored = [tuple(row.values()) for row in rows(shared, name)]
    assert stored == [(1, 11, 20), (2, 10, 20), (3, None, 3), (4, None, 4)]
    assert "no partial updates" in refusal(
        shared, f"{name}_log", {"a": 1}, flags=["--create", "--partial"]
    )


def test_only_the_row_that_the_server_refuses_is_a_dead_letter(shared, name, tmp_path):
    options = {"table.merge-engine": "aggregation", "fields.n.agg": "sum"}
    cli.create(shared, name, "k INT PRIMARY KEY, n INT", lake=False, bucket_num=3, **options)
    most = 2**31 - 1
    shared.run("produce", name, stdin=f"k,n\n1,{most}\n")
    others = "".join(f"{k},5\n" for k in range(2, 200))
    text = f"k,n\n{others}1,1\n{others}1,-1\n1,2\n1,1\n{others}"
    done = shared.attempt("produce", name, f"--bad-rows={tmp_path}/bad", stdin=text)
    assert done.returncode == 0, done.stderr
    assert "dead letter: line 200: " in done.stderr
    assert "Wrote 596 rows" in done.stderr
    assert (tmp_path / "bad").read_text() == "k,n\n1,1\n1,2\n"
    assert values(shared, f"SELECT n FROM {name} ORDER BY k") == [most] + [15] * 198


def test_a_late_row_for_an_expired_partition_is_a_bad_row(shared, name, tmp_path):
    options = {"table.auto-partition.enabled": "true"}
    cli.create(shared, name, "n INT, day STRING", None, "PARTITIONED BY (day)", False, **options)
    today = datetime.now(UTC).strftime("%Y%m%d")
    text = f"n,day\n1,{today}\n2,20010101\n3,{today}\n"
    shared.run("produce", name, f"--bad-rows={tmp_path}/bad", stdin=text)
    assert (tmp_path / "bad").read_text() == "n,day\n2,20010101\n"
    error = http.error(post(shared, name, text), 400)
    assert error["rows_written"] == 1
    assert "line 3: the partition value '20010101' is older" in error["message"]
    assert values(shared, f"SELECT n FROM {name} ORDER BY n") == [1, 1, 3]


def test_a_delete_reaches_a_row_of_a_dropped_partition_in_the_lake(shared, name):
    columns = "id INT, d STRING, v INT, PRIMARY KEY (id, d) NOT ENFORCED"
    cli.create(shared, name, columns, None, "PARTITIONED BY (d)")
    cli.tier(shared, name, [{"id": i, "d": "2026-05-01"} for i in range(3)])
    shared.sql(f"ALTER TABLE {name} DROP PARTITION (d = '2026-05-01')")
    said = apply(shared, name, {"op": "d", "before": {"id": 1, "d": "2026-05-01"}})
    assert "found no row" not in said
    assert values(shared, f"SELECT id FROM {name} ORDER BY id") == [0, 2]


def test_an_update_takes_a_missing_value_from_a_dropped_partition(shared, name):
    columns = "id INT, p STRING, n INT, v STRING, PRIMARY KEY (id, p) NOT ENFORCED"
    cli.create(shared, name, columns, None, "PARTITIONED BY (p)")
    cli.tier(shared, name, [{"id": 1, "p": "a", "n": 0, "v": "large"}])
    shared.sql(f"ALTER TABLE {name} DROP PARTITION (p = 'a')")
    apply(shared, name, {"op": "u", "after": {"id": 1, "p": "a", "n": 1, "v": PLACEHOLDER}})
    assert rows(shared, name) == [{"id": 1, "p": "a", "n": 1, "v": "large"}]
