"""tarn sql."""

import json
import os
import pty
import subprocess

import pytest
from support import cli


def test_statements_in_turn(server):
    done = server.attempt(
        "sql",
        "--format=csv",
        stdin="""
        create database shop comment 'ours';  -- a comment; with a semicolon
        USE shop; /* another */
        CREATE TABLE `order` (`a b` INT NOT NULL COMMENT 'it''s', c VARCHAR(10))
          WITH ('bucket.num' = '3', 'bucket.key' = 'a b');
        CREATE TABLE IF NOT EXISTS shop.`order` (x INT);
        SHOW DATABASES; SHOW TABLES; DESCRIBE `order`;
        DROP TABLE IF EXISTS fluss.`order`; DROP DATABASE shop CASCADE; SHOW DATABASES
        """,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        *("database", "fluss", "shop", "table", "order", "name,type,nullable,key,comment"),
        *("a b,INT,false,bucket,it's", 'c,STRING,true,"",""', "database", "fluss"),
    ]
    assert "Nothing to do: table shop.order already exists" in done.stderr


def test_show_create_table_makes_the_same_table(shared, name):
    columns = """a BIGINT NOT NULL COMMENT 'x',
                 `b``` MAP<STRING, ARRAY<ROW<`c d` DECIMAL(5, 2) NOT NULL>>>,
                 t TIMESTAMP(3) WITH LOCAL TIME ZONE, e INT ARRAY"""
    cli.create(
        shared,
        name,
        columns,
        "days(t)",
        "COMMENT 'hi' DISTRIBUTED BY HASH(a) INTO 5 BUCKETS",
        owner="me",
    )
    shown = shared.sql(f"SHOW CREATE TABLE {name}")
    for part in (
        "`t` TIMESTAMP_LTZ(3)",
        "`e` ARRAY<INT>",
        "BY (`a`) INTO 5 BUCKETS",
        "'owner' = 'me'",
    ):
        assert part in shown
    shared.sql(shown.replace(name, f"{name}_2"))
    assert shared.sql(f"SHOW CREATE TABLE {name}_2") == shown.replace(name, f"{name}_2")


LAKE = "WITH ('table.datalake.enabled' = 'true'"


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("(a INT,\n  b STRNG)", "line 2, column 5: unknown type 'STRNG' (did you mean 'STRING'?)"),
        ("(a INT b INT)", "expected ',' or ')', but found 'b'"),
        ("(a INT", "expected ',' or ')', but found the end"),
        ("(a INT) WITH ('x' = 1)", "expected the option's value in single quotes"),
        ("(a INT) WITH ('x' = 'y)", "the quote is never closed"),
        ("(a DECIMAL(3, 4))", "the scale of DECIMAL must be from 0 to 3, not 4"),
        ("(a INT, a INT)", "column 'a' is declared twice"),
        ("(__offset INT)", "the column name '__offset' is reserved"),
        ("(id INT) DISTRIBUTED BY (idd)", "bucket key: unknown column 'idd' (did you mean 'id'?)"),
        ("(a INT) DISTRIBUTED INTO 0 BUCKETS", "at least 1 bucket"),
        ("(a INT) DISTRIBUTED INTO 999999 BUCKETS", "more than max.bucket.num"),
        ("(a INT) DISTRIBUTED INTO 2 BUCKETS WITH ('bucket.num' = '3')", "contradicts"),
        (
            "(a INT) WITH ('table.datalake.enable' = 'true')",
            "did you mean 'table.datalake.enabled'?",
        ),
        (
            "(a INT) WITH ('datalake.enabled' = 'true')",
            "set the table option 'table.datalake.enabled'",
        ),
        (
            "(a INT) WITH ('table.datalake.enabled' = 'yes')",
            "'yes' is not supported; use true or false",
        ),
        ("(a INT) WITH ('table.datalake.iceberg.partition-spec' = 'a')", "has no effect without"),
        (f"(a INT) {LAKE}, 'table.datalake.freshness' = '10ms')", "must be at least 1000 ms"),
        (f"(a INT) {LAKE}, 'table.datalake.freshness' = 'soon')", "'soon' is not a duration"),
        (f"(a INT) {LAKE}, 'iceberg.format-version' = '1')", "'1' is not supported; use 2"),
        (f"(a INT) {LAKE}, 'iceberg.write.format.default' = 'orc')", "use parquet"),
        (f"(a INT) {LAKE}, 'table.datalake.iceberg.warehouse' = '/x')", "is set by the server"),
        (f"(a INT, b INT) DISTRIBUTED BY (a, b) {LAKE})", "takes one bucket key, not (a, b)"),
        (f"(a DOUBLE) DISTRIBUTED BY (a) {LAKE})", "the bucket key 'a' is a DOUBLE"),
        ("(a INT, b INT, PRIMARY KEY (a)) PARTITIONED BY (b)", "must be part of the primary key"),
        ("(a DECIMAL) PARTITIONED BY (a)", "cannot be a DECIMAL"),
        ("(a INT) WITH ('table.merge-engine' = 'first_row')", "needs a primary key"),
    ],
    ids=range(26),
)
def test_wrong_ddl_names_the_cause_and_creates_nothing(shared, name, rest, message):
    assert message in cli.failure(shared, "sql", "-e", f"CREATE TABLE {name} {rest}")
    assert name not in shared.sql("SHOW TABLES")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("CREATE TABLE `../up` (a INT)", "table name '../up' is invalid"),
        ("CREATE TABLE nowhere.t (a INT)", "database 'nowhere' does not exist"),
        ("USE nowhere", "database 'nowhere' does not exist"),
        ("DROP DATABASE fluss", "cannot be dropped"),
        ("SELECT FROM WHERE", "syntax error"),
        (
            "SHOW DATABASES;\nDESCRIBE nothing",
            "the statement at line 2: table 'fluss.nothing' does not",
        ),
    ],
)
def test_other_wrong_statements(shared, text, message):
    assert message in cli.failure(shared, "sql", "-e", text)


def test_a_syntax_error_anywhere_runs_nothing(shared, name):
    cli.failure(shared, "sql", "-e", f"CREATE TABLE {name} (a INT); CREATE TABEL x (a INT)")
    assert name not in shared.sql("SHOW TABLES")


def test_the_shell_takes_several_lines_and_goes_on_after_an_error(shared, name):
    ours, theirs = pty.openpty()
    os.write(
        ours,
        f"nonsense;\nCREATE TABLE {name} (\na INT COMMENT ';\n');\nDESC {name};\nquit\n".encode(),
    )
    done = subprocess.run(
        shared.command("sql", "--format=json"),
        stdin=theirs,
        capture_output=True,
        text=True,
        timeout=60,
        env={**os.environ, "TARN_HISTORY": ""},
    )
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 0
    assert "error: line 1, column 1: expected CREATE" in done.stderr
    assert json.loads(done.stdout)["comment"] == ";\n"
