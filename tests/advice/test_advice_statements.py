"""A statement or a load that is refused works once it is changed as the message says."""

import bz2
import io
import lzma
import re
import subprocess

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import cli, lake, queries, wire

LAKE = "'table.datalake.enabled' = 'true'"
PAIMON = f"{LAKE}, 'table.datalake.format' = 'paimon'"
SPEC = "'table.datalake.%s.partition-spec'"

# What follows `(id INT, ` in CREATE TABLE, where <a|b> is refused as a and taken as b.
DEFINITIONS = {
    "name one of these columns": f"x INT) DISTRIBUTED BY (<id, x|id>) INTO 2 BUCKETS WITH ({LAKE})",
    "use INT, BIGINT": f"x <DOUBLE|BIGINT>) DISTRIBUTED BY (x) INTO 2 BUCKETS WITH ({LAKE})",
    "keep one": f"x DATE) WITH ({LAKE}, {SPEC % 'iceberg'} = '<months(x), |>days(x)')",
    "use one of": f"x DATE) WITH ({LAKE}, {SPEC % 'iceberg'} = '<weeks|days>(x)')",
    "would not be followed": f"x INT) WITH ({LAKE}<, 'iceberg.s3.acl' = 'private'|>)",
    "give the column": f"<__nanos_y|y> INT, x INT) WITH ({LAKE})",
    "rename the one that has a dot": f"r ROW<a INT>, x INT, <`r.a`|r_a> INT) WITH ({LAKE})",
    "leave it unset": f"x DATE) WITH ({LAKE}, {SPEC % 'iceberg'} = 'x'"
    "<, 'table.datalake.partition-retention' = '0s'|>)",
    "is reserved; choose another": "x INT, <__offset|its_offset> INT)",
    "Paimon reserves": f"x INT, <_VALUE_KIND|kind> INT) WITH ({PAIMON})",
    "use another column": f"x TIMESTAMP_LTZ(3)) WITH ({PAIMON}, {SPEC % 'paimon'} = '<x|days(x)>')",
    "set 'paimon.bucket' and": f"x INT) WITH ({PAIMON}, <{SPEC % 'paimon'} = 'bucket(2, id)'"
    "|'paimon.bucket' = '2', 'paimon.bucket-key' = 'id'>)",
    "give a number of buckets": f"x INT) WITH ({PAIMON}, 'paimon.bucket-key' = 'id', "
    "'paimon.bucket' = '<-1|2>')",
    "is not implemented": f"x INT) WITH ({PAIMON}<, 'paimon.file.format' = 'orc'|>)",
    "is set by the server": f"x INT) WITH ({LAKE}<, 'table.datalake.iceberg.warehouse' = '/w'|>)",
}


@pytest.mark.parametrize("words", DEFINITIONS)
def test_a_definition_that_is_changed_as_advised_makes_a_working_table(shared, name, words):
    refused, taken = (
        f"CREATE TABLE {name} (id INT, " + re.sub(r"<([^<|]*)\|([^>]*)>", part, DEFINITIONS[words])
        for part in (r"\1", r"\2")
    )
    assert words in cli.failure(shared, "sql", "-e", refused)
    x = "'2026-05-01'" if re.search("x (DATE|TIME)", taken) else "2"
    shared.sql(f"{taken}; INSERT INTO {name} (id, x) VALUES (1, {x})")
    if LAKE in taken:
        cli.tier(shared, name)
    assert queries.values(shared, f"SELECT id FROM {name}" + "$lake" * (LAKE in taken)) == [1]


@pytest.mark.parametrize(
    ("refused", "words", "taken", "left"),
    [
        (
            "DELETE FROM T USING T o WHERE T.k = o.k + 1",
            "WHERE with a subquery",
            "DELETE FROM T WHERE k IN (SELECT k + 1 FROM T)",
            [1],
        ),
        (
            "INSERT INTO T VALUES (3, '\\xff'::BLOB)",
            "use base64()",
            "INSERT INTO T VALUES (3, base64('\\xff'::BLOB))",
            [1, 2, 3],
        ),
        (
            "ALTER TABLE T SET ('table.datalake.partition-retention' = '1d')",
            "Delete the keys instead",
            "DELETE FROM T WHERE k = 1",
            [2],
        ),
    ],
    ids=["using", "bytes", "retention"],
)
def test_a_statement_that_is_changed_as_advised_works(shared, name, refused, words, taken, left):
    cli.create(shared, name, "k INT PRIMARY KEY, s STRING")
    shared.sql(f"INSERT INTO {name} VALUES (1, 'a'), (2, 'b')")
    assert words in cli.failure(shared, "sql", "-e", re.sub(r"\bT\b", name, refused))
    shared.sql(re.sub(r"\bT\b", name, taken))
    assert queries.values(shared, f"SELECT k FROM {name} ORDER BY k") == left


def test_a_database_with_tables_is_dropped_by_cascade_and_leaves_their_lakes(shared, name):
    shared.sql(f"CREATE DATABASE {name}")
    cli.create(shared, table := f"{name}.t", "id INT")
    cli.produce(shared, table, cli.ids(0, 3))
    assert "use CASCADE" in cli.failure(shared, "sql", "-e", f"DROP DATABASE {name}")
    shared.sql(f"DROP DATABASE {name} CASCADE")
    shared.run("lake", "attach", table)
    assert cli.consume(shared, table) == cli.ids(0, 3)


def parquet(*values):
    pq.write_table(pa.table({"v": values}), file := io.BytesIO())
    return file.getvalue()


def stream(values):
    rows = pa.table({"v": values})
    with pa.ipc.new_stream(file := io.BytesIO(), rows.schema) as writer:
        writer.write(rows)
    return file.getvalue()


def avro(value):
    schema = {"type": "record", "name": "row", "fields": [{"name": "v", "type": "int"}]}
    fastavro.writer(file := io.BytesIO(), schema, [{"v": value}])
    return file.getvalue()


UNION = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
TITLED = "Sales,Europe\nn,v\n1,2\n"
EVENT = '{"op": "c", "after": {"v": 1}}'
# The table's columns, if there is a table; the input and the flags that are refused, and those that
# are taken, where None is for the same input; and the values of v.
LOADS = {
    "--create makes it": (None, "v\n1\n", "", None, "--create", [1]),
    "leave --no-lake out": ("v INT", "v\n1\n", "--create --no-lake", None, "--create", [1]),
    "--null is for CSV": ("v INT", '{"v":1}', "--null=NA", None, "", [1]),
    "--encoding is for text": ("v INT", parquet(1), "--encoding=latin1", None, "", [1]),
    "name its encoding": (
        None,
        b"v,\xe9\n1,2\n",
        "--create",
        None,
        "--create --encoding=latin1",
        [1],
    ),
    "if quotes are text here": (
        "n INT, v STRING",
        'n\tv\n1\t"a" b\n',
        "",
        None,
        "--quotes=none",
        ['"a" b'],
    ),
    "write a quote inside a value twice": (
        "n INT, v STRING",
        'n,v\n1,"a "b" c"\n',
        "",
        'n,v\n1,"a ""b"" c"\n',
        "",
        ['a "b" c'],
    ),
    "the lines above it are not": ("v INT", '// hi\n{"v":1}\n', "", '{"v":1}\n', "", [1]),
    "remove the lines above it": (None, TITLED, "--create", "n,v\n1,2\n", "--create", [2]),
    "save it as CSV": ("v INT", b"\xd0\xcf\x11\xe0 and so on", "", "v\r\n1\r\n", "", [1]),
    "convert it to Parquet": ("v INT", avro(1), "", parquet(1), "", [1]),
    "convert it first": (None, stream(UNION), "--create", stream(pa.array([1])), "--create", [1]),
    "load each by itself": ("v INT", parquet(1) * 2, "", parquet(1), "", [1]),
    "round it": ("v TIME(0)", "v\n10:00:00.5\n", "", "v\n10:00:01\n", "", ["10:00:01"]),
    "so leave it out": (
        "v INT PRIMARY KEY, n INT) WITH ('auto-increment.fields' = 'n'",
        '{"v":1,"n":7}',
        "",
        '{"v":1}',
        "",
        [1],
    ),
}


@pytest.mark.parametrize("words", LOADS)
def test_a_load_that_is_changed_as_advised_stores_its_rows(shared, name, words):
    columns, refused, flags, taken, new_flags, stored = LOADS[words]
    if columns:
        options = "" if "WITH" in columns else f" WITH ({LAKE})"
        shared.sql(f"CREATE TABLE {name} ({columns}){options}")
    assert words in cli.failure(shared, "produce", name, *flags.split(), stdin=refused)
    shared.run("produce", name, *new_flags.split(), stdin=taken or refused)
    assert [row["v"] for row in cli.consume(shared, name)] == stored


def test_change_events_are_loaded_once_their_table_is_made(shared, name):
    load = ("produce", name, "--create", "--format=debezium-json")
    assert "create the table first" in cli.failure(shared, *load, stdin=EVENT)
    cli.create(shared, name, "v INT PRIMARY KEY")
    shared.run(*load, stdin=EVENT)
    assert cli.lookup(shared, name, "v=1") == [{"v": 1}]


def test_the_files_of_an_old_lake_are_loaded_without_its_system_columns(shared, name):
    for table in (name, f"{name}_new"):
        cli.create(shared, table, "id INT", distribution="DISTRIBUTED BY (id) INTO 2 BUCKETS")
    cli.tier(shared, name, cli.ids(0, 9))
    for file in lake.files(shared, name):
        shared.run("produce", f"{name}_new", str(lake.local(file.file_path)), "--ignore-unknown")
    assert queries.select(shared, f"FROM {name}_new ORDER BY id") == cli.ids(0, 9)


def test_a_file_of_bad_rows_is_never_overwritten_until_it_is_removed(shared, name, tmp_path):
    cli.create(shared, name, "v INT")
    (bad := tmp_path / "bad").write_text("earlier")
    load = ("produce", name, f"--bad-rows={bad}")
    assert "remove it" in cli.failure(shared, *load, stdin="v\n1\nx\n")
    bad.unlink()
    shared.run(*load, stdin="v\n1\nx\n")
    assert (cli.consume(shared, name), bad.read_text()) == ([{"v": 1}], "v\nx\n")


@pytest.mark.parametrize("compress", [lzma.compress, bz2.compress], ids=["xz", "bzip2"])
def test_a_file_is_loaded_through_the_program_that_its_refusal_names(shared, name, compress):
    cli.create(shared, name, "v INT", lake=False)
    said = cli.failure(shared, "produce", name, stdin=(packed := compress(b"v\n1\n")))
    command = re.search("pipe it through (.*)", said)[1].split()
    shared.run("produce", name, stdin=subprocess.check_output(command, input=packed))
    assert cli.consume(shared, name) == [{"v": 1}]


def test_a_file_with_two_possible_headers_is_loaded_once_its_table_is_made(shared, name):
    assert "make the table" in cli.failure(shared, "produce", name, "--create", stdin=TITLED)
    cli.create(shared, name, "n INT, v INT", lake=False)
    shared.run("produce", name, stdin=TITLED)
    assert cli.consume(shared, name) == [{"n": 1, "v": 2}]


def test_produce_changes_a_table_whose_columns_sql_cannot_tell_apart(shared, name):
    shared.sql(f"CREATE TABLE {name} (id INT PRIMARY KEY, `Id` INT)")
    cli.produce(shared, name, [{"id": 1, "Id": 2}, {"id": 2, "Id": 3}])
    assert "use `tarn produce`" in cli.failure(shared, "sql", "-e", f"DELETE FROM {name}")
    shared.run("produce", name, "--delete", stdin='{"id": 1}')
    assert [cli.lookup(shared, name, f"id={i}") for i in (1, 2)] == [[], [{"id": 2, "Id": 3}]]


def test_a_table_without_a_key_is_read_with_the_command_that_lookup_names(shared, name):
    cli.create(shared, name, "id INT", lake=False)
    cli.produce(shared, name, rows := cli.ids(0, 3))
    assert "read it with tarn consume" in cli.failure(shared, "lookup", name, "id=1")
    assert cli.consume(shared, name) == rows


def test_keys_that_an_old_client_would_misspell_are_found_by_a_newer_one(shared, name):
    columns = "a INT, b INT, PRIMARY KEY (a, b) NOT ENFORCED"
    by_prefix = "DISTRIBUTED BY (a) INTO 1 BUCKETS"
    cli.create(shared, name, columns, None, by_prefix, table_datalake_format="paimon")
    cli.produce(shared, name, [{"a": 1, "b": 2}])
    with wire.Wire(shared) as client:
        keys = wire.encode((2, 0), (3, b"\x01\x02"))
        asked = wire.encode((1, client.table_id(name)), (2, keys))

        def look_up(version):
            answer = client.call(wire.LOOKUP, asked, version)
            return wire.checked(wire.decode(answer[1][0]), 3)[5]

        with pytest.raises(wire.Refused, match=r"use Fluss 0\.9 or later"):
            look_up(version=0)
        assert [bool(wire.decode(value)[1]) for value in look_up(version=1)] == [True]
