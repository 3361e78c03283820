"""tarn produce on files as people and programs save them."""

import gzip
import io
import json
import os
import pty
import subprocess
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard
from local_server import LocalServer
from support import cli, lake

COLUMNS = "order_id INT, city STRING, price DECIMAL(8,2), day DATE, at TIMESTAMP(3)"
ROWS = [
    {"order_id": 1, "city": "Köln", "price": 1234.5, "day": "2026-02-01"},
    {"order_id": 2000, "city": "a, b", "price": -0.25, "day": "2026-12-31"},
]
ROWS[0]["at"], ROWS[1]["at"] = "2026-02-01T21:05:00.000", None
HEADER = "order_id,city,price,day,at\n"
CLEAN = HEADER + '1,Köln,1234.50,2026-02-01,2026-02-01T21:05:00\n2000,"a, b",-0.25,2026-12-31,\n'
GERMAN = (
    "Order ID;City;Price;Day;At\r\n"
    "1;Köln;1.234,50;01.02.2026;01.02.2026 21:05\r\n2.000;a, b;-0,25;31.12.2026;\r\n"
)
TABLE = pa.table(
    {
        "City": pa.array(["Köln", "a, b"], pa.large_string()).dictionary_encode(),
        "order_id": pa.array([1, 2000], pa.uint64()),
        "price": [1234.5, -0.25],
        "day": pa.array([datetime(2026, 2, 1), datetime(2026, 12, 31)], pa.timestamp("ns")),
        "at": [datetime(2026, 2, 1, 21, 5, tzinfo=UTC), None],
    }
)


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def arrow(new, table=TABLE):
    def write(file):
        with new(file, table.schema) as writer:
            writer.write_table(table, max_chunksize=1)

    return saved(write)


PARQUET = saved(lambda file: pq.write_table(TABLE, file))
STREAM = arrow(pa.ipc.new_stream)
SAME = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "UTF-16 with tabs": GERMAN.replace(";", "\t").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "German": GERMAN,
    "titles and blank rows": "sep=;\r\nOrders, May;;;;\r\n;;;;\r\n" + GERMAN + ";;;;\r\n\r\n",
    "American": "at,day,price,city,orderId\n"
    '2/1/2026 9:05 PM,2/1/2026,"1,234.50",Köln,1\nNULL,12/31/2026,-.25,"a, b","2,000"\n',
    "month names": HEADER + '1,Köln,1 234.5,1-Feb-2026,"Sun, 01 Feb 2026 21:05:00 GMT"\n'
    '2000.0,"a, b",\u22120.25,"December 31st, 2026",N/A\n',
    "other dates": CLEAN.replace(",2026-02-01,", ",2026/2/1,").replace("2026-12-31", "20261231"),
    "dates at midnight": CLEAN.replace("2026-12-31", "2026-12-31 00:00:00"),
    "empty columns around": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "two files joined": CLEAN.replace("\n2000", "\n\ufeff" + HEADER + "2000"),
    "joined, in two orders": CLEAN.partition("2000")[0]
    + 'Day,price,city,Order ID\n2026-12-31,-0.25,"a, b",2000',
    "JSON lines": cli.json_lines(ROWS),
    "JSON array": json.dumps(ROWS),
    "JSON array, indented, in UTF-16": json.dumps(ROWS, indent=2).encode("utf-16"),
    "JSON objects, indented": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "gzip": gzip.compress(CLEAN[:40].encode()) + gzip.compress(CLEAN[40:].encode()),
    "zstd": zstandard.compress(CLEAN.encode()),
    "Parquet": PARQUET,
    "Parquet in gzip": gzip.compress(PARQUET),
    "Arrow stream": STREAM,
    "Arrow stream without its end marker": STREAM[:-8],
    "two Arrow streams joined": arrow(pa.ipc.new_stream, TABLE[:1])
    + arrow(pa.ipc.new_stream, TABLE[1:].select([3, 2, 1, 0])),
    "Arrow file": arrow(pa.ipc.new_file),
    "Polars' Arrow file": saved(pl.from_arrow(TABLE).write_ipc),
}


def test_every_way_to_save_a_file_gives_the_same_rows(shared, name, tmp_path):
    cli.create(shared, name, COLUMNS, lake=False)
    for count, (form, content) in enumerate(SAME.items()):
        file = tmp_path / "input"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        done = shared.attempt("produce", name, str(file))
        assert done.returncode == 0, (form, done.stderr)
        assert cli.consume(shared, name, "--bucket=0", f"--from={2 * count}") == ROWS, form


@pytest.mark.parametrize(
    ("column", "text", "message", "flag", "values"),
    [
        ("DATE", "v\n01/02/2026\n", "2026-02-01 or 2026-01-02", "--date-order=mdy", ["2026-01-02"]),
        ("DATE", "v\n1/2/26\n", "no four-digit year", "--date-order=dmy", ["2026-02-01"]),
        ("DOUBLE", 'v\n"1,234"\n', "may be 1234 or 1.234", "--decimal=comma", [1.234]),
        ("DOUBLE", "v;\n1.234;\n", "may be 1.234 or 1234", "--decimal=comma", [1234]),
        ("DOUBLE", 'v,\n1.234,\n"3,5",\n', "may be 1.234 or 1234", "--decimal=comma", [1234, 3.5]),
        ("INT", "v\n5.000\n", "may be 5.000 or 5000", "--decimal=point", [5]),
        ("STRING", b"v\n\x80 \xe9\n", "not UTF-8", "--encoding=windows-1252", ["€ é"]),
        ("TIMESTAMP(1)", '{"v":1500}', "a number", "--epoch=ms", ["1970-01-01T00:00:01.500"]),
        ("INT", "v,w\n1,2\n", "unknown column 'w'", "--ignore-unknown", [1]),
        ("INT", ",v\n0,7\n", "has no name", "--ignore-unknown", [7]),
    ],
    ids=range(10),
)
def test_what_is_ambiguous_is_refused_with_the_flag_that_settles_it(
    shared, name, column, text, message, flag, values
):
    cli.create(shared, name, f"v {column}", lake=False)
    error = cli.failure(shared, "produce", name, stdin=text)
    assert message in error
    assert flag.split("=")[0] in error
    shared.run("produce", name, flag, stdin=text)
    assert [row["v"] for row in cli.consume(shared, name)] == values


def test_a_quote_in_tsv_never_merges_rows_unasked(shared, name, tmp_path):
    text = 'n\ts\n1\t"tall\n2\twide 3"\n'
    cli.create(shared, name, "n INT, s STRING", lake=False)
    for flags in ([], ["--bad-rows", str(tmp_path / "bad")], ["--create"]):
        table = name + "_new" * ("--create" in flags)
        assert "--quotes double or none" in cli.failure(
            shared, "produce", table, *flags, stdin=text
        )
    for quotes in ("none", "double"):
        shared.run("produce", name, "--quotes", quotes, stdin=text)
    # This could not be two rows.
    done = shared.attempt("produce", name, stdin='n\ts\n3\t"a\nb"\n')
    assert "--quotes none keeps them" in done.stderr
    stored = [row["s"] for row in cli.consume(shared, name)]
    assert stored == ['"tall', 'wide 3"', "tall\n2\twide 3", "a\nb"]
    assert "--quotes none" in cli.failure(shared, "produce", name, stdin='n\ts\n4\t"Hi" I said\n')


def test_a_spelling_that_contradicts_earlier_rows_ends_the_load(shared, name, tmp_path):
    cli.create(shared, name, "v DATE", lake=False)
    rows = [{"v": day} for day in ("13/01/2026", "01/02/2026", "01/13/2026")]
    error = cli.failure(
        shared, "produce", name, f"--bad-rows={tmp_path}/bad", stdin=cli.json_lines(rows)
    )
    assert "line 3: column 'v': '01/13/2026' has its day and month in another order" in error


def test_unknown_members_are_ignored_only_beside_known_ones(shared, name):
    cli.create(shared, name, "v INT", lake=False)
    text = '{"v":1,"w":2}\n{"rows":[{"v":3}]}'
    error = cli.failure(shared, "produce", name, "--ignore-unknown", stdin=text)
    assert "line 2: the row has values, but none for the table's columns" in error
    assert cli.consume(shared, name) == [{"v": 1}]


def test_a_row_of_text_that_could_be_a_header_is_not_guessed(shared, name):
    cli.create(shared, name, "a STRING, b STRING", lake=False)
    error = cli.failure(shared, "produce", name, stdin="a,b\nb,a\np,q\n")
    assert "line 2 may be a row or another header" in error
    shared.run("produce", name, stdin='a,b\n"b",a\nA,B\np,q\n')
    assert cli.consume(shared, name) == [{"a": "b", "b": "a"}, {"a": "p", "b": "q"}]


def test_a_word_for_null_stays_text_unless_it_is_named(shared, name):
    cli.create(shared, name, "s STRING, n INT", lake=False)
    assert "--null 'NA'" in shared.attempt("produce", name, stdin="s,n\nNA,NA\n").stderr
    shared.run("produce", name, "--null=NA", stdin='s,n\nNA,1\n"NA",2\n')
    assert [tuple(row.values()) for row in cli.consume(shared, name)] == [
        ("NA", None),
        (None, 1),
        ("NA", 2),
    ]


def test_a_file_that_is_cut_short_or_of_another_kind_is_an_error(shared, name):
    cli.create(shared, name, COLUMNS, lake=False)
    for content, message in [
        (gzip.compress(CLEAN.encode())[:-9], "the compressed input is cut short"),
        (PARQUET[:-9], "not a whole Parquet file"),
        (STREAM[:-40], "the Arrow stream is cut short"),
        (arrow(pa.ipc.new_file)[:-9], "not a whole Arrow file"),
        (json.dumps(ROWS)[:-1], "the JSON array is never closed"),
        (CLEAN.encode("utf-16")[:-1], "the text is not UTF-16LE"),
        (PARQUET * 2, "several files joined"),
        (arrow(pa.ipc.new_file) * 2, "several files joined"),
        (STREAM + b"and more", "Arrow stream"),
        (b"PK\x03\x04 and so on", "save it as CSV"),
    ]:
        assert message in cli.failure(shared, "produce", name, stdin=content)


def test_bad_rows_are_kept_in_a_file_that_can_be_repaired_and_loaded(shared, name, tmp_path):
    cli.create(shared, name, "s STRING, n TINYINT", lake=False)
    numbers = pa.table({"s": ["a", "b\nc", "d"], "n": [1, 300, 3]})
    for kind, content in {
        "csv": 'Title\nn;s\n1;a\n300;"b\nc"\n3;d\n',
        "json": json.dumps(numbers.to_pylist(), indent=1),
        "arrow": arrow(pa.ipc.new_stream, numbers),
    }.items():
        bad = tmp_path / kind
        done = shared.attempt("produce", name, f"--bad-rows={bad}", stdin=content)
        assert done.returncode == 0
        assert "column 'n': '300' is not a valid TINYINT" in done.stderr
        assert f"Wrote 2 rows to fluss.{name}, and set 1 aside in {bad}" in done.stderr
        assert "has rows in it" in cli.failure(shared, "produce", name, f"--bad-rows={bad}")
        shared.run("produce", name, stdin=bad.read_text().replace("300", "2"))
    rows = [tuple(row.values()) for row in cli.consume(shared, name)]
    assert rows == [("a", 1), ("d", 3), ("b\nc", 2)] * 3


def test_create_infers_and_prints_a_table_that_reaches_the_lake(shared, name):
    text = (
        "Export of May\n\nid;zip;ok;price;long;day;at;local;note\n"
        "1;01067;true;1,5;0,1234567890123456789;31.12.2026;2026-05-01T10:00+02;2026-05-01 1:00;\n"
        "2;20095;FALSE;2;1;01.02.2026;2026-05-02T10:00Z;2026-05-01;\n"
    )
    flags = ["--create", "--key=ID,at", "--lake-partition=days(at)"]
    printed = " ".join(shared.run("produce", name, *flags, stdin=text).split())
    assert (
        "`id` BIGINT NOT NULL, `zip` STRING, `ok` BOOLEAN, `price` DOUBLE, `long` DECIMAL(38, 19), "
        "`day` DATE, `at` TIMESTAMP_LTZ(6) NOT NULL, `local` TIMESTAMP(6), `note` STRING, "
        "PRIMARY KEY (`id`, `at`)" in printed
    )
    cli.tier(shared, name)
    assert cli.status(shared, name)["partition_spec"] == "day(at)"
    rows = sorted(lake.load(shared, name).scan().to_arrow().to_pylist(), key=lambda row: row["id"])
    assert [(row["zip"], row["price"], row["long"], row["day"]) for row in rows] == [
        ("01067", 1.5, Decimal("0.1234567890123456789"), date(2026, 12, 31)),
        ("20095", 2.0, 1, date(2026, 2, 1)),
    ]
    shared.sql(printed.replace(name, name + "_again"))
    assert "the table exists" in shared.attempt("produce", name, *flags, stdin=text).stderr


def test_create_keeps_every_digit_and_notes_an_empty_line_that_may_be_a_row(shared, name):
    done = shared.attempt("produce", name, "--create", stdin="v\n99999999999999.99\n\n1\n")
    assert "rows with no value at all were left out: 1" in done.stderr
    assert shared.run("consume", name, "--format=csv") == "v\n99999999999999.99\n1.00\n"
    assert "DOUBLE" in shared.run("produce", name + "_2", "--create", stdin=f"v\n{0.1 + 0.2}\n")


def test_create_keeps_a_code_that_looks_like_an_exponent(shared, name):
    text = "code,among_whole,among_fractions,signed\n12E3,7,1e3,1e-05\n45e6,12E3,0.5,2\n"
    shared.run("produce", name, "--create", stdin=text)
    rows = [list(row.values()) for row in cli.consume(shared, name)]
    assert rows == [["12E3", "7", 1000, 0.00001], ["45e6", "12E3", 0.5, 2]]
    assert "DOUBLE" in shared.run("produce", name + "_2", "--create", stdin='{"v": 12E3}')


def test_sparks_timestamps_keep_their_years_or_their_nanoseconds(shared, name):
    def int96(**columns):
        table = pa.table(columns)
        return saved(lambda file: pq.write_table(table, file, use_deprecated_int96_timestamps=True))

    far, fine = [datetime(9999, 12, 31), datetime(1, 1, 1)], pa.array([1, None], pa.timestamp("ns"))
    for suffix, values, expected in [
        ("far", far, ["9999-12-31T00:00:00.000000", "0001-01-01T00:00:00.000000"]),
        ("fine", fine, ["1970-01-01T00:00:00.000000001", None]),
    ]:
        shared.run("produce", name + suffix, "--create", "--no-lake", stdin=int96(v=values))
        assert [row["v"] for row in cli.consume(shared, name + suffix)] == expected
    said = cli.failure(shared, "produce", name, "--create", stdin=int96(v=far, w=fine))
    assert "INT96" in said
    assert "write it again with microseconds" in said
    micros = pa.table({"v": far, "w": fine.cast(pa.timestamp("us"), safe=False)})
    shared.run("produce", name, "--create", stdin=saved(lambda file: pq.write_table(micros, file)))
    assert cli.consume(shared, name) == [
        {"v": "9999-12-31T00:00:00.000000", "w": "1970-01-01T00:00:00.000000"},
        {"v": "0001-01-01T00:00:00.000000", "w": None},
    ]


def test_create_follows_the_servers_lake_format(tmp_path):
    settings = {"datalake.format": "paimon", "datalake.paimon.warehouse": str(tmp_path / "lake")}
    with LocalServer(tmp_path, settings) as server:
        server.run("produce", "t", "--create", "--lake-partition=city", stdin="city,n\nOslo,1\n")
        cli.tier(server, "t")
        assert cli.status(server, "t")["format"] == "paimon"
        assert len(list((tmp_path / "lake").rglob("city=Oslo/*/*.parquet"))) == 1


def test_create_from_json_and_parquet(shared, name):
    rows = [{"n": 1, "s": "2", "o": {"a": 1}}, {"n": 1.5, "d": "2026-05-01"}]
    printed = shared.run("produce", name, "--create", "--no-lake", stdin=json.dumps(rows))
    assert "`n` DOUBLE, `s` STRING, `o` STRING, `d` DATE )" in " ".join(printed.split())
    assert "datalake" not in printed
    nested = [{"a": [1, None], "r": {"x": "y"}, "b": b"\xff"}]
    parquet = saved(pd.DataFrame(nested).to_parquet)
    shared.run("produce", name + "_2", "--create", stdin=parquet)
    assert cli.consume(shared, name + "_2") == [nested[0] | {"b": "/w=="}]


def test_create_makes_no_table_from_what_it_cannot_read(shared, name):
    for text, flags, message in [
        ("d\n01/02/2026\n", [], "--date-order"),
        ("1,2\n3,4\n", [], "is a value, not a column's name"),
        ("name,,city\nann,x,Oslo\n", [], "value 2 has no name in the header"),
        (
            "Exported by,Ann\n\nid,amount\n1,5\n",
            [],
            "starts with 'Exported by' or the one with 'id'",
        ),
        ("", [], "names no columns"),
        ("a\n1\n", ["--key=b"], "--key: unknown column 'b'"),
        ("a\n1\n", ["--lake-partition=days(a)"], "no table was created"),
    ]:
        assert message in cli.failure(shared, "produce", name, "--create", *flags, stdin=text)
    assert name not in shared.sql("SHOW TABLES")


def test_a_terminal_gets_a_progress_bar(shared, name, tmp_path):
    cli.create(shared, name, COLUMNS, lake=False)
    (tmp_path / "in.csv").write_text(CLEAN)
    ours, theirs = pty.openpty()
    subprocess.run(shared.command("produce", name, tmp_path / "in.csv"), stderr=theirs, check=True)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        shown = terminal.read(4096).decode()
    assert "####] 100%  2 rows" in shown
    assert "\r\x1b[KWrote 2 rows" in shown


def test_an_input_larger_than_the_memory_that_loads_it(shared, name):
    cli.create(shared, name, "n INT, s STRING", lake=False)
    megabyte = zstandard.compress(f"1,{'x' * 9997}\n".encode() * 100)
    with subprocess.Popen(shared.command("produce", name), stdin=subprocess.PIPE) as producer:
        producer.stdin.write(zstandard.compress(b"n,s\n") + megabyte * 400)
        producer.stdin.flush()
        cli.eventually(lambda: len(cli.consume(shared, name, "--columns=n")) == 40_000)
        status = Path(f"/proc/{producer.pid}/status").read_text()
    assert producer.returncode == 0
    assert int(status.partition("VmHWM:")[2].split()[0]) * 1024 < 300e6


def test_csv_can_be_made_safe_for_spreadsheets(shared, name):
    cli.create(shared, name, "`=s` STRING, n INT", lake=False)
    cli.produce(shared, name, [{"=s": s, "n": -1} for s in ("=1+1", " @x", "a;=1", None)])
    assert shared.run("consume", name, "--format=safe-csv") == (
        '\ufeff"\'=s","n"\n"\'=1+1",-1\n"\' @x",-1\n"a;=1",-1\n,-1\n'
    )
