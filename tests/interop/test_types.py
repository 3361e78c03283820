"""Each client reads every type as the other wrote it, in every format."""

import pytest
from java_programs import ClientError
from samples import NESTED, SCALARS, exact, table_of

LOG_FORMATS = {
    "zstd": {"table.log.arrow.compression.type": "zstd"},
    "lz4": {"table.log.arrow.compression.type": "lz4_frame"},
    "plain": {"table.log.arrow.compression.type": "none"},
    "indexed": {"table.log.format": "indexed"},
    "compacted": {"table.log.format": "compacted"},
}
KEY_FORMATS = {
    "compacted": {"table.kv.format": "compacted"},
    "indexed": {"table.kv.format": "indexed"},
    "compacted_log": {"table.kv.format": "compacted", "table.log.format": "compacted"},
}


@pytest.fixture(params=["scalars", "nested"])
def sample(request):
    return table_of(SCALARS if request.param == "scalars" else NESTED)


@pytest.fixture(params=["java_writes", "we_write"])
def writer(request, java, ours):
    return java if request.param == "java_writes" else ours


@pytest.mark.parametrize("log_format", LOG_FORMATS)
def test_a_log_holds_every_type(java, ours, writer, name, sample, log_format):
    columns, rows = sample
    java.create_table(name, columns=columns, options=LOG_FORMATS[log_format])
    writer.write(name, rows=rows)
    for reader in (ours, java):
        assert exact(columns, reader.rows(name, len(rows))) == exact(columns, rows)


@pytest.mark.parametrize("key_format", KEY_FORMATS)
def test_a_primary_key_table_holds_every_type(java, ours, writer, name, sample, key_format):
    columns, rows = sample
    java.create_table(name, columns=columns, key=["id"], options=KEY_FORMATS[key_format])
    updated = [[n, *row[1:]] for n, row in enumerate(reversed(rows))]
    writer.write(name, rows=rows + updated)
    changes = rows + [row for pair in zip(rows, updated, strict=True) for row in pair]
    for reader in (ours, java):
        found = reader.get(name, *(row[:1] for row in rows))
        assert exact(columns, found) == exact(columns, updated)
        log = reader.log(name, len(changes))
        assert [each["change"] for each in log] == ["+I"] * len(rows) + ["-U", "+U"] * len(rows)
        assert exact(columns, [each["row"] for each in log]) == exact(columns, changes)


@pytest.mark.parametrize("kv_format", ["compacted", "indexed"])
def test_a_partial_update_leaves_other_columns_of_every_type(java, name, sample, kv_format):
    columns, rows = sample
    java.create_table(name, columns=columns, key=["id"], options=KEY_FORMATS[kv_format])
    names = list(columns)
    java.write(name, rows=rows, columns=names[::2])
    java.write(name, rows=rows, columns=["id", *names[1::2]])
    assert exact(columns, java.get(name, *(row[:1] for row in rows))) == exact(columns, rows)


@pytest.mark.parametrize("compression", ["zstd", "lz4", "plain"])
def test_large_batches_are_read_whole_and_projected(java, ours, writer, name, compression):
    columns = {"id": "INT", "text": "STRING", "list": "ARRAY<INT>"}
    java.create_table(name, columns=columns, options=LOG_FORMATS[compression])
    rows = [[n, f"{n} " * 5000, [n]] for n in range(40)]
    writer.write(name, rows=rows)
    reader = ours if writer is java else java
    assert reader.rows(name, 40) == rows
    assert reader.rows(name, 40, columns=["list", "id"]) == [[[n], n] for n in range(40)]


@pytest.mark.parametrize("log_format", ["zstd", "indexed", "compacted"])
def test_fractions_of_a_millisecond_before_1970_are_kept(java, ours, writer, name, log_format):
    columns = {"micros": "TIMESTAMP(6)", "nanos": "TIMESTAMP_LTZ(9)"}
    java.create_table(name, columns=columns, options=LOG_FORMATS[log_format])
    rows = [[[-1, 999_000], [-2_208_988_800_000, 1]]]
    writer.write(name, rows=rows)
    assert ours.rows(name, 1) == rows
    if log_format == "zstd":  # Java's Arrow reader takes a negative remainder for the fraction.
        with pytest.raises(ClientError, match="IllegalArgumentException"):
            java.rows(name, 1)
    else:
        assert java.rows(name, 1) == rows


def test_only_java_strips_the_last_zeros_of_a_binary_in_an_indexed_row(java, ours, writer, name):
    java.create_table(name, columns={"b": "BINARY(3)"}, options=LOG_FORMATS["indexed"])
    writer.write(name, rows=[[[1, 0, 0]]])
    assert ours.rows(name, 1) == [[[1, 0, 0]]]
    assert java.rows(name, 1) == [[[1]]]
