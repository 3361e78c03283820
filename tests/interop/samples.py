"""Values of each type, as the drivers take and give them.

A DATE is days and a TIME is milliseconds. A timestamp is [milliseconds, nanoseconds within]. Bytes
are a list of numbers, a DECIMAL is text, a ROW is a list, and a MAP is a list of pairs.
"""

import json

TEXTS = ["", "a", "seven77", "eight888", "größe 北京 🙂", "nul\0inside", "x" * 300]
MILLIS = [0, 1_777_643_130_250, -1, -2_208_988_800_000, 9_000_000_000_000]


def timestamps(precision):
    if precision == 0:
        return [[ms // 1000 * 1000, 0] for ms in MILLIS] + [[253_402_300_799_000, 0]]
    unit = 10 ** (9 - precision)
    nanos = [1, 123_456, 0, 0, 999_999]  # See the test of fractions before 1970.
    return [[ms, n // unit * unit] for ms, n in zip(MILLIS, nanos, strict=True)]


def decimals(precision, scale):
    most = 10**precision - 1
    texts = []
    for unscaled in (0, 1, -1, most, -most, most // 7, -128 % most, -(128 % most)):
        whole, fraction = divmod(abs(unscaled), 10**scale)
        sign = "-" if unscaled < 0 else ""
        texts.append(f"{sign}{whole}.{fraction:0{scale}}" if scale else f"{sign}{whole}")
    return list(dict.fromkeys(texts))


def integers(bits):
    return [0, 1, -1, 100, 2 ** (bits - 1) - 1, -(2 ** (bits - 1))]


SCALARS = {
    "BOOLEAN": [True, False],
    "TINYINT": integers(8),
    "SMALLINT": integers(16),
    "INT": integers(32),
    "BIGINT": integers(64),
    "FLOAT": [0.0, -0.0, 1.5, -(2.0**127), 2.0**-149, "NaN", "Infinity", "-Infinity"],
    "DOUBLE": [0.0, -0.0, 0.1, 1.7976931348623157e308, 5e-324, "NaN", "Infinity", "-Infinity"],
    "STRING": TEXTS,
    "CHAR(5)": ["abcde", "ab", "é北"],
    "CHAR(12)": ["twelve chars", "seven77", "eight888"],
    "BYTES": [[], [0], [255] * 7, [128] * 8, list(range(256))],
    "BINARY(3)": [[1, 2, 3], [0, 0, 1], [255, 0, 128]],
    "BINARY(9)": [list(range(9)), [255] * 9],
    "DATE": [0, -1, 20_574, -719_162, 2_932_896],
    "TIME(0)": [0, 49_530_000, 86_399_000],
    **{f"TIME({p})": [0, 1, 49_530_250, 86_399_999] for p in (3, 6, 9)},
    **{f"TIMESTAMP({p})": timestamps(p) for p in (0, 3, 6, 9)},
    **{f"TIMESTAMP_LTZ({p})": timestamps(p) for p in (0, 3, 6, 9)},
    **{
        f"DECIMAL({p}, {s})": decimals(p, s)
        for p, s in ((1, 0), (9, 2), (18, 4), (19, 0), (38, 10), (38, 38))
    },
}

NESTED = {
    **{f"ARRAY<{name}>": [values, [], [None, values[0]]] for name, values in SCALARS.items()},
    # Java's Arrow reader gives each CHAR in an array its full length, whatever follows it.
    "ARRAY<CHAR(5)>": [["abcde", None, "é北"], []],
    "ARRAY<CHAR(12)>": [["twelve chars"]],
    "ARRAY<INT NOT NULL>": [list(range(70)), []],
    "ARRAY<ARRAY<STRING>>": [[TEXTS, [], None, [None]], []],
    "ARRAY<ROW<n INT, s STRING>>": [[[1, "one"], None, [None, TEXTS[4]]], []],
    "ARRAY<MAP<INT, INT>>": [[[[1, 2]], None, []]],
    "MAP<STRING, INT>": [[["a", 1], [TEXTS[4], None], ["", -1]], []],
    "MAP<INT, DECIMAL(38, 10)>": [[list(pair) for pair in enumerate(decimals(38, 10))]],
    "MAP<INT, TIMESTAMP(9)>": [[list(pair) for pair in enumerate(timestamps(9))]],
    "MAP<STRING, ARRAY<BIGINT>>": [[["k", [1, None]], ["empty", []], ["none", None]]],
    "MAP<INT, MAP<STRING, INT>>": [[[1, [["a", 2]]], [2, []]]],
    "MAP<INT, ROW<s STRING, d DOUBLE>>": [[[7, ["eight888", 0.5]], [8, None]]],
    "ROW<n INT, s STRING>": [[1, TEXTS[4]], [None, None]],
    "ROW<d DECIMAL(20, 2), t TIMESTAMP(9), a ARRAY<INT>, r ROW<b BOOLEAN, c CHAR(3)>>": [
        ["-123456789012345678.90", [1, 999_999], [1, None], [True, "abc"]],
        [None, None, None, None],
        ["0.00", [0, 0], [], [None, None]],
    ],
}


def table_of(samples):
    """Columns after an id, and rows that have each sample, mixed nulls, and nothing but nulls."""
    columns = {"id": "INT"} | {f"c{i}": name for i, name in enumerate(samples)}
    cycles = [[*values, None] for values in samples.values()]
    count = max(map(len, cycles)) + 3
    rows = [[n, *(cycle[n % len(cycle)] for cycle in cycles)] for n in range(count)]
    return columns, [*rows, [count] + [None] * len(samples)]


def exact(columns, rows):
    """For comparing: it tells -0.0 from 0.0 and true from 1, and names the type that differs."""

    def text(type_name, value):
        unordered = type_name.startswith("MAP") and value is not None
        return json.dumps(sorted(value) if unordered else value)

    return {
        (n, type_name): text(type_name, value)
        for n, row in enumerate(rows)
        for type_name, value in zip(columns.values(), row, strict=True)
    }
