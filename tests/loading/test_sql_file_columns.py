"""However a file's column travels through an INSERT, it arrives exactly or is refused."""

import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import cli, queries

LONG = "12345678901234567890.123456789012345678"
FILES = {
    "f.csv": "id,price,seen\n1,1.10,2026-05-01T12:00:00\n",
    "f.json": '{"id":1,"price":1.10,"seen":"2026-05-01T12:00:00"}',
}
NESTED = """{"id":1,"r":{"price":1.10,"n":2.50,"inner":{"a":"x"}},"prices":[1.10],"mixed":"a",
             "items":[{"price":1.10,"n":2}]}
            {"id":2,"mixed":1.10}"""


def save(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return f"'{tmp_path / name}'"


def stored(server, table, queries, path):
    """What each query, which gives one column of one row, puts into the column v."""
    server.sql(
        ";".join(
            f"INSERT INTO {table} (v, n) SELECT *, {n} FROM ({query.replace('FILE', path)})"
            for n, query in enumerate(queries)
        )
    )
    return {queries[row["n"]]: row["v"] for row in cli.consume(server, table)}


@pytest.mark.parametrize("file", FILES)
def test_a_copied_column_keeps_its_text_under_any_name(shared, name, file, tmp_path):
    cli.create(shared, name, "id INT, n INT, v STRING", lake=False)
    path = save(tmp_path, file, FILES[file])
    queries = [
        "SELECT id FROM (SELECT price AS id FROM FILE)",
        "SELECT id FROM FILE f(price, id) WHERE price > 0",
        "WITH a(x, y) AS (FROM FILE SELECT id, price), b AS (SELECT y AS z FROM a) FROM b",
        "WITH a AS MATERIALIZED (FROM FILE) SELECT b.price FROM a JOIN a b USING (id)",
        "SELECT price AS x FROM FILE UNION ALL SELECT 2.5::DOUBLE WHERE false",
        "SELECT x FROM (SELECT 1 AS y WHERE false UNION ALL BY NAME SELECT price AS x FROM FILE)",
        "SELECT DISTINCT ON (id) price FROM FILE ORDER BY id LIMIT 1",
        "SELECT COLUMNS('pri')::VARCHAR FROM FILE WHERE id IN (SELECT id FROM FILE)",
        "SELECT price FROM FILE QUALIFY row_number() OVER (PARTITION BY id ORDER BY seen) = 1",
        "SELECT price FROM FILE f WHERE EXISTS (FROM range(3) WHERE range = f.id)",
    ]
    assert stored(shared, name, queries, path) == dict.fromkeys(queries, "1.10")
    shared.sql(f"""
        WITH f AS (SELECT price AS x, id::BIGINT AS y FROM {path})
        INSERT INTO {name} BY NAME SELECT x AS v, y AS id FROM f;
        INSERT INTO {name} (v, id) SELECT price, id FROM {path};
        INSERT INTO {name} SELECT id, NULL, price FROM {path}
    """)
    assert cli.consume(shared, name)[-3:] == [{"id": 1, "n": None, "v": "1.10"}] * 3


def test_text_that_a_statement_would_respell_is_refused(shared, name, tmp_path):
    cli.create(shared, name, "n INT, v STRING", lake=False)
    path = save(tmp_path, "f.csv", FILES["f.csv"])
    queries = [
        "SELECT x FROM (SELECT price AS x FROM FILE) WHERE x::DOUBLE > 1",
        "SELECT DISTINCT price AS x FROM FILE",
        "SELECT price FROM FILE GROUP BY ALL",
        "SELECT price FROM FILE INTERSECT SELECT price FROM FILE",
        "SELECT coalesce(price, NULL) FROM FILE",
        "SELECT CASE WHEN id = 1 THEN price END FROM FILE",
        "SELECT price || '' FROM FILE",
        "SELECT max(price) FROM FILE",
        "SELECT first_value(price) OVER () FROM FILE",
        "SELECT (SELECT price FROM FILE)",
        "SELECT [price][1] FROM FILE",
        "SELECT x FROM FILE, LATERAL (SELECT price AS x)",
        "SELECT value FROM (UNPIVOT FILE ON price)",
        "SELECT price FROM FILE f WHERE price IN (SELECT price FROM FILE WHERE id = f.id)",
        "WITH RECURSIVE r(a, b) AS (SELECT NULL::VARCHAR, price FROM FILE UNION ALL "
        "SELECT b, NULL FROM r WHERE a IS NULL) SELECT a FROM r WHERE a IS NOT NULL",
    ]
    option = "types = {'price': 'VARCHAR'}"
    for query in queries:
        insert = f"INSERT INTO {name} (v) {query.replace('FILE', path)}"
        assert option in cli.failure(shared, "sql", "-e", insert), query
    as_text = f"read_csv({path}, {option})"
    assert stored(shared, name, queries, as_text) == dict.fromkeys(queries, "1.10")
    widened = f"INSERT INTO {name} (v) SELECT coalesce(id, 1.5::DOUBLE) FROM {path}"
    assert "{'id': 'VARCHAR'}" in cli.failure(shared, "sql", "-e", widened)


def test_a_value_that_a_statement_works_out_is_not_refused(shared, name, tmp_path):
    cli.create(shared, name, "n INT, v STRING", lake=False)
    expected = {
        "SELECT price::DOUBLE FROM FILE": "1.1",
        "SELECT price * 2 FROM FILE": "2.2",
        "SELECT seen::DATE FROM FILE GROUP BY seen::DATE": "2026-05-01",
        "SELECT strftime(seen, '%Y-%m') FROM FILE": "2026-05",
        "SELECT year(seen) FROM FILE": "2026",
        "SELECT CASE WHEN price > 1 THEN 'dear' END FROM FILE": "dear",
        "SELECT arg_max(id, price) FROM FILE": "1",
        "SELECT 'no. ' || id FROM FILE WHERE id > 0": "no. 1",
    }
    assert stored(shared, name, list(expected), save(tmp_path, "f.csv", FILES["f.csv"])) == expected


def test_a_part_of_a_json_value_keeps_its_text(shared, name, tmp_path):
    cli.create(shared, name, "n INT, v STRING", lake=False)
    expected = {
        "SELECT r.price FROM FILE WHERE r.n > 1": "1.10",
        "SELECT price FROM (SELECT unnest(r) FROM FILE WHERE id = 1)": "1.10",
        "SELECT r.inner FROM FILE WHERE r.n > 1": '{"a":"x"}',
        "SELECT prices[1] FROM FILE WHERE id = 1": "1.10",
        "SELECT i.price FROM (SELECT unnest(items) i FROM FILE) WHERE i.n > 1": "1.10",
        "SELECT x FROM (SELECT mixed AS x FROM FILE WHERE id = 2)": "1.10",
    }
    assert stored(shared, name, list(expected), save(tmp_path, "f.json", NESTED)) == expected


@pytest.mark.parametrize(
    ("kind", "query", "value"),
    [
        ("STRING", "SELECT r.price FROM FILE WHERE r.price::DOUBLE > 1", "1.10"),
        ("STRING", "SELECT r.inner FROM FILE WHERE r.inner.a IS NOT NULL", '{"a":"x"}'),
        ("STRING", "SELECT mixed FROM FILE WHERE mixed IS NOT NULL LIMIT 1", "a"),
        ("ARRAY<STRING>", "SELECT prices FROM FILE WHERE len(prices) > 0", ["1.10"]),
        ("ROW<price STRING>", "SELECT r FROM FILE WHERE r IS NOT NULL", {"price": "1.10"}),
    ],
    ids=range(5),
)
def test_the_way_out_for_a_part_of_a_json_value_works(shared, name, kind, query, value, tmp_path):
    cli.create(shared, name, f"n INT, v {kind}", lake=False)
    path = save(tmp_path, "f.json", NESTED)
    error = cli.failure(
        shared, "sql", "-e", f"INSERT INTO {name} (v) {query.replace('FILE', path)}"
    )
    call = re.search(r"read_json\(FILE, .*\.\.\.\}\)", error)[0]
    call = call.replace(", ...", "").replace("FILE", path)
    assert stored(shared, name, [query], call) == {query: value}


@pytest.mark.parametrize("number", [LONG, "9007199254740993"])
def test_a_union_with_doubles_rounds_no_number(shared, name, number, tmp_path):
    cli.create(shared, name, "v DECIMAL(38, 18)", lake=False)
    path = save(tmp_path, "f.csv", f"x\n{number}\n")
    insert = f"INSERT INTO {name} SELECT {{}} FROM {path} {{}} UNION ALL SELECT {{}} WHERE false"
    shared.sql(insert.format("x", "", "0.5::DOUBLE"))
    computed = insert.format("x", "WHERE x > 0", "0.5::DOUBLE")
    assert "in each part of the UNION" in cli.failure(shared, "sql", "-e", computed)
    shared.sql(insert.format("x::DECIMAL(38, 18)", "WHERE x > 0", "0.5::DECIMAL(38, 18)"))
    printed = shared.run("consume", name, "--format=csv").split()[1:]
    assert [value.rstrip("0").rstrip(".") for value in printed] == [number] * 2


@pytest.mark.parametrize(
    ("kind", "option", "time"),
    [
        ("DATE", "dateformat = '%m/%d/%Y'", ""),
        ("TIMESTAMP(0)", "timestampformat = '%m/%d/%Y %H:%M'", " 10:00"),
    ],
    ids=["date", "timestamp"],
)
def test_a_format_holds_in_a_column_that_also_has_others(
    shared, name, kind, option, time, tmp_path
):
    cli.create(shared, name, f"v {kind}", lake=False)

    def insert(other):
        path = save(tmp_path, "f.csv", f"v\n01/02/2026{time}\n{other}{time}\n")
        return f"INSERT INTO {name} FROM read_csv({path}, {option})"

    for other in ("13/01/2026", "13/01/26"):
        assert other in cli.failure(shared, "sql", "-e", insert(other))
    shared.sql(insert("2026-03-04"))
    assert [row["v"][:10] for row in cli.consume(shared, name)] == ["2026-01-02", "2026-03-04"]


def test_nanoseconds_of_parquet_are_not_dropped_on_a_way_to_text(shared, name, tmp_path):
    cli.create(shared, name, "v STRING", lake=False)
    rows = pa.struct({"t": pa.timestamp("ns", "UTC"), "s": pa.string()})
    pq.write_table(pa.table({"r": pa.array([(1001, "a")], rows)}), tmp_path / "f.parquet")
    insert = f"INSERT INTO {name} FROM (SELECT x.{{}} FROM '{tmp_path}/f.parquet' f(x))"
    assert "`tarn produce`" in cli.failure(shared, "sql", "-e", insert.format("t"))
    shared.sql(insert.format("s"))
    assert cli.consume(shared, name) == [{"v": "a"}]


@pytest.mark.parametrize(("kind", "number"), [("STRING", "1.10"), ("DECIMAL(38, 18)", LONG)])
def test_a_format_for_a_nested_date_changes_no_field_beside_it(
    shared, name, kind, number, tmp_path
):
    cli.create(shared, name, f"v ROW<d DATE, n {kind}>", lake=False)
    path = save(tmp_path, "f.json", f'{{"v":{{"d":"01/02/2026","n":{number}}}}}')
    insert = f"INSERT INTO {name} FROM read_json({path}, dateformat = '%m/%d/%Y')"
    assert "`tarn produce --date-order`" in cli.failure(shared, "sql", "-e", insert)
    shared.run("produce", name, "--date-order=mdy", path.strip("'"))
    printed = shared.run("consume", name)
    assert "2026-01-02" in printed
    assert number in printed


def test_a_long_number_beside_a_nested_date_with_a_format_is_not_rounded(shared, name, tmp_path):
    def select(number):
        path = save(tmp_path, "f.json", f'{{"r": {{"day": "01/02/2026", "n": {number}}}}}')
        return f"SELECT r.day::VARCHAR AS day, r.n FROM read_json({path}, dateformat = '%d/%m/%Y')"

    assert queries.select(shared, select("1.5")) == [{"day": "2026-02-01", "n": 1.5}]
    assert "use `tarn produce --date-order`" in cli.failure(shared, "sql", "-e", select(LONG))
    cli.create(shared, name, "r ROW<day DATE, n DECIMAL(38, 18)>", lake=False)
    shared.run("produce", name, "--date-order", "dmy", str(tmp_path / "f.json"))
    stored_text = f"SELECT r.day::VARCHAR || ' ' || r.n::VARCHAR FROM {name}"
    assert queries.values(shared, stored_text) == [f"2026-02-01 {LONG}"]
