"""SQL gives the values that a local file has, or refuses with a way out that works."""

import gzip
import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import cli
from support.queries import select, values

LONG = "12345678901234567890.123456789012345678"
FINE = "2026-05-01T12:00:00.123456789"


@pytest.fixture
def save(tmp_path):
    """Writes a file, and gives its name as SQL has it."""

    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return f"'{path}'"

    return write


def refusal(server, statement):
    return cli.failure(server, "sql", "-e", statement)


def printed(server, table):
    return server.run("consume", table, "--format=csv").splitlines()[1:]


COLUMNS = """id INT, d DECIMAL(38, 18), big BIGINT, price STRING, huge STRING, truth STRING,
             hex STRING, day STRING, instant STRING, fine TIMESTAMP_LTZ(9), t TIME(9), x DOUBLE"""
TEXTS = {
    "id": "1",
    "d": LONG,
    "big": "9007199254740993.0",
    "price": "1.10",
    "huge": "123456789012345678901234567890",
    "truth": '"yes"',
    "hex": '"0x1F"',
    "day": '"01-02-2026"',
    "instant": '"2026-05-01T12:00:00+02:00"',
    "fine": f'"{FINE}+02:00"',
    "t": '"12:00:00.123456789"',
    "x": "0.1",
}
CSV = ",".join(TEXTS) + "\n" + ",".join(TEXTS.values()).replace('"', "") + "\n"
JSON = "{" + ",".join(f'"{key}":{text}' for key, text in TEXTS.items()) + "}\n"


@pytest.mark.parametrize("file", ["f.csv", "f.csv.gz", "f.json", "f.jsonl.gz"])
def test_an_insert_stores_what_produce_does(shared, name, file, save, tmp_path):
    cli.create(shared, name, COLUMNS, lake=False)
    path = save(file, CSV if "csv" in file else JSON)
    shared.run("produce", name, path.strip("'"))
    names = ", ".join(reversed(TEXTS))
    queries = [
        f"FROM {path}",
        f"FROM '{tmp_path}/*{file}'",
        f"SELECT * FROM {path} WHERE id > 0 ORDER BY id LIMIT 5",
        f"SELECT 1, * EXCLUDE (id) FROM {path} WHERE d > 0 AND year(fine::TIMESTAMP) = 2026",
        f"({names}) SELECT {names} FROM {path} f JOIN range(2) r ON f.id = r.range",
        f"BY NAME SELECT {names} FROM {path}",
    ]
    shared.sql(";".join(f"INSERT INTO {name} {query}" for query in queries))
    produced, *inserted = printed(shared, name)
    assert LONG in produced
    assert inserted == [produced] * len(queries)


def test_values_inside_json_keep_their_digits(shared, name, save):
    columns = """a ARRAY<DECIMAL(38, 18)>, r ROW<d DECIMAL(38, 18), s STRING, n INT>,
                 m MAP<STRING, STRING>, whole STRING, mixed STRING"""
    cli.create(shared, name, columns, lake=False)
    rows = f"""[{{"a":[{LONG},null],"r":{{"d":{LONG},"s":1.10}},"m":{{"k":1.10,"l":"x"}},
                "whole":{{"v":[1.10]}},"mixed":"a"}},
               {{"a":[],"r":null,"m":{{"n":[2]}},"mixed":1.10}}]"""
    path = save("f.json", rows)
    shared.run("produce", name, path.strip("'"))
    shared.sql(f"INSERT INTO {name} FROM {path}")
    stored = printed(shared, name)
    assert stored[2:] == stored[:2]
    assert values(shared, f"SELECT (r.d - a[1] + r.d)::VARCHAR FROM {path}") == [LONG, None]


def test_a_query_keeps_every_digit_of_a_number(shared, save):
    for path in (save("f.csv", f"n,x\n{LONG},0.5\n"), save("f.json", f'{{"n":{LONG},"x":0.5}}')):
        assert select(shared, f"SELECT sum(n)::VARCHAR n, typeof(max(x)) x FROM {path}") == [
            {"n": LONG, "x": "DOUBLE"}
        ]
    declared = f"read_json({path}, columns = {{n: 'DECIMAL(38, 18)'}})"
    assert values(shared, f"SELECT n::VARCHAR FROM {declared}") == [LONG]
    path = save("names.json", f'{{"id":1,"Id":2,"":3,"n":{LONG}}}')
    assert list(select(shared, f"SELECT * EXCLUDE (n) FROM {path}")[0].values()) == [1, 2, 3]
    for text in (f"[{LONG}]", f'{{"json":{LONG}}}'):
        assert values(shared, f"SELECT json::VARCHAR FROM {save('a.json', text)}") == [LONG]


def test_a_name_in_a_file_may_have_quotes(shared, save):
    name = """it's "x" """ + "\\"
    csv = save("f.csv", f'"{name.replace('"', '""')}",b\n{LONG},1\n')
    nested = save("f.json", f'{{{json.dumps(name)}:{{{json.dumps(name)}:{LONG}}},"b":1}}')
    for path in (csv, nested):
        [row] = select(shared, f"SELECT COLUMNS(*)::VARCHAR FROM {path}")
        assert LONG in row[name]


def test_a_number_that_no_type_holds_is_refused(shared, save):
    digits = "1234567890" * 4
    csv, other = save("f.csv", f"id,n\n1,{digits}\n"), save("f.json", f'{{"id":1,"n":{digits}}}')
    assert "'DOUBLE'" in refusal(shared, f"FROM {save('nan.csv', f'n\n{LONG}\nNaN\n')}")
    for path, call in [(csv, "read_csv({}, types = "), (other, "read_json({}, columns = ")]:
        assert call.format("FILE") + "{'n': 'DOUBLE'" in refusal(shared, f"FROM {path}")
        assert values(shared, f"SELECT id FROM {path}") == [1]
        for kind, value in [("DOUBLE", float(digits)), ("VARCHAR", digits)]:
            assert values(shared, f"SELECT n FROM {call.format(path)}{{'n': '{kind}'}})") == [value]


@pytest.mark.parametrize(
    ("file", "text", "form"),
    [
        ("f.csv", "id,d\n1,01/02/2026\n", "%m/%d/%Y"),
        ("f.csv", "id,d\n1,01-02-26\n", "%m-%d-%y"),
        ("f.json", f'{{"id":{LONG},"d":"01-02-2026"}}', "%m-%d-%Y"),
    ],
    ids=range(3),
)
def test_a_date_with_two_readings_needs_its_format(shared, name, save, file, text, form):
    cli.create(shared, name, "id DOUBLE, d DATE", lake=False)
    path, function = save(file, text), "read_" + file[2:]
    for statement in (f"INSERT INTO {name} FROM {path}", f"SELECT month(d) FROM {path}"):
        assert f"{function}(FILE, dateformat = " in refusal(shared, statement)
    assert values(shared, f"SELECT count(id) FROM {path}") == [1]
    call = f"{function}({path}, dateformat = '{form}')"
    shared.sql(f"INSERT INTO {name} FROM {call}")
    assert values(shared, f"SELECT d FROM {name} UNION ALL SELECT d FROM {call}") == (
        ["2026-01-02"] * 2
    )


def test_a_time_with_two_readings_needs_its_format(shared, name, save):
    cli.create(shared, name, "t TIMESTAMP(0)", lake=False)
    path = save("f.csv", "t\n01/02/2026 10:00:00\n")
    option = "timestampformat = '%d/%m/%Y %H:%M:%S'"
    assert option in refusal(shared, f"INSERT INTO {name} FROM {path}")
    shared.sql(f"INSERT INTO {name} FROM read_csv({path}, {option})")
    assert cli.consume(shared, name) == [{"t": "2026-02-01T10:00:00"}]


def test_a_declared_type_does_not_settle_a_doubt(shared, save):
    path = save("f.csv", "d,t,n\n01/02/2026,soon,5e-05\n")
    types = "{d: 'DATE', t: 'TIMESTAMPTZ', n: 'DECIMAL(9, 2)'}"
    for options in (f"types = {types}", f"header = true, columns = {types}"):
        call = f"read_csv({path}, {options})"
        assert "dateformat" in refusal(shared, f"SELECT d FROM {call}")
        assert "soon" in refusal(shared, f"SELECT t FROM {call}")
        assert values(shared, f"SELECT n::VARCHAR FROM {call}") == ["0.00"]


def test_other_dates_show_the_order_in_all_of_the_files(shared, name, save, tmp_path):
    cli.create(shared, name, "d DATE, part INT", lake=False)
    save("part=1/f.csv", "d\n01/02/2026\n")
    save("part=2/f.csv", "d\n01/13/2026\n")
    files = f"'{tmp_path}/*/f.csv'"
    shared.sql(f"INSERT INTO {name} FROM {files}")
    rows = [{"d": "2026-01-02", "part": 1}, {"d": "2026-01-13", "part": 2}]
    for source in (name, files, f"read_csv({files}, union_by_name = true)"):
        assert select(shared, f"FROM {source} ORDER BY part") == rows
    save("part=3/f.csv", "d\n13/01/2026\n")
    assert "dateformat" in refusal(shared, f"INSERT INTO {name} FROM {files}")
    assert values(shared, f"FROM {save('points.csv', 'd\n01.02.2026\n')}") == ["2026-02-01"]


def test_a_point_between_semicolons_needs_the_decimal_mark(shared, name, save):
    cli.create(shared, name, "id INT, n DECIMAL(38, 18)", lake=False)
    path = save("f.csv", "id;n\n1;1.234\n")
    error = refusal(shared, f"INSERT INTO {name} FROM {path}")
    marks = ["decimal_separator = '.'", "decimal_separator = ',', thousands = '.'"]
    for options in marks:
        assert options in error
        shared.sql(f"INSERT INTO {name} FROM read_csv({path}, {options})")
    path = save("long.csv", f"id;n\n1;{LONG.replace('.', ',')}\n")
    assert "decimal_separator = ','" in refusal(shared, f"INSERT INTO {name} FROM {path}")
    shared.sql(f"INSERT INTO {name} FROM read_csv({path}, decimal_separator = ',')")
    path = save("grouped.csv", 'id,n\n1,"2,345.5"\n')
    assert "thousands = ','" in refusal(shared, f"INSERT INTO {name} FROM {path}")
    shared.sql(f"INSERT INTO {name} FROM read_csv({path}, thousands = ',')")
    stored = values(shared, f"SELECT n::VARCHAR FROM {name} ORDER BY {name}.n")
    assert list(map(Decimal, stored)) == [Decimal("1.234"), 1234, 2345.5, Decimal(LONG)]


def test_text_that_a_statement_computes_with_is_not_respelled(shared, name, save):
    cli.create(shared, name, "v STRING", lake=False)
    path = save("f.csv", "v\n1.10\n")
    option = "types = {'v': 'VARCHAR'}"
    for query in (f"FROM {path} WHERE v > 1", f"FROM {path} UNION FROM {path}"):
        assert option in refusal(shared, f"INSERT INTO {name} {query}")
    shared.sql(f"INSERT INTO {name} FROM read_csv({path}, {option}) WHERE v::DOUBLE > 1")
    assert cli.consume(shared, name) == [{"v": "1.10"}]


def test_a_number_is_rounded_to_the_nearest_that_its_column_holds(shared, name, save, tmp_path):
    cli.create(shared, name, "cents DECIMAL(10, 2), n INT, fine DECIMAL(38, 30)", lake=False)
    pq.write_table(pa.table({"a": [5e-05], "b": [5e-05], "c": [0.1]}), tmp_path / "f.parquet")
    shared.sql(f"""
        INSERT INTO {name} FROM {save("f.csv", "a,b,c\n5e-05,5e-05,1e-1\n")};
        INSERT INTO {name} FROM '{tmp_path}/f.parquet';
        INSERT INTO {name} VALUES ('5e-05', '5e-05', 0.1::DOUBLE)
    """)
    assert printed(shared, name) == ["0.00,0,0.1" + "0" * 29] * 3


def test_digits_of_parquet_that_sql_cannot_read_are_not_dropped(shared, name, tmp_path):
    path = tmp_path / "f.parquet"
    instants = pa.timestamp("ns", "UTC")
    for i, (kind, column, exact) in enumerate(
        [
            ("TIMESTAMP_LTZ(9)", pa.array([1001], instants), ".000001001"),
            ("ARRAY<TIMESTAMP_LTZ(9)>", pa.array([[1001]], pa.list_(instants)), ".000001001"),
            ("DECIMAL(38, 18)", pa.array([Decimal(LONG)], pa.decimal256(50, 18)), LONG),
        ]
    ):
        table = f"{name}{i}"
        cli.create(shared, table, f"v {kind}", lake=False)
        pq.write_table(pa.table({"v": column}), path)
        for query in (f"FROM '{path}'", f"WITH f AS (FROM '{path}') FROM f"):
            assert "`tarn produce`" in refusal(shared, f"INSERT INTO {table} {query}")
        shared.run("produce", table, str(path))
        [stored] = printed(shared, table)
        assert exact in stored

    # Nothing is lost where the file or the column has no nanoseconds.
    cli.create(shared, name, "coarse TIMESTAMP_LTZ(6), fine TIMESTAMP_LTZ(9)", lake=False)
    pq.write_table(pa.table([pa.array([n], instants) for n in (1001, 1000)], ["a", "b"]), path)
    shared.sql(f"INSERT INTO {name} FROM '{path}'")
    micros = "1970-01-01T00:00:00.000001"
    assert printed(shared, name) == [f"{micros}Z,{micros}000Z"]


@pytest.mark.parametrize("function", ["read_csv", "read_json"])
def test_a_pipe_is_read_as_a_file_is(shared, function):
    text = f"n\n{LONG}\n" if function == "read_csv" else f'{{"n":{LONG}}}\n'
    query = f"SELECT n::VARCHAR n FROM {function}('/dev/stdin')"
    assert json.loads(shared.run("sql", "--format=json", "-e", query, stdin=text)) == {"n": LONG}
