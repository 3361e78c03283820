"""The server applies the rules of a definition, so a stock client gets what `tarn sql` gets."""

import json

import fluss
import pyarrow as pa
import pytest
from support import cli, lake, paimon, stock, stock_keys, wire
from tables.test_options import create_with_pyfluss

COLUMNS = pa.schema([pa.field("a", pa.int32(), False), pa.field("b", pa.int32(), False)])


def create(server, table, key, **descriptor):
    async def body(connection):
        schema = fluss.Schema(COLUMNS, primary_keys=key)
        admin = connection.get_admin()
        await admin.create_table(stock.path(table), fluss.TableDescriptor(schema, **descriptor))
        return await admin.get_table_info(stock.path(table))

    return stock.run(server, body)


def create_as_given(server, table, key, **definition):
    """pyfluss would fill in a bucket key, and check the partition keys itself."""
    columns = [{"name": name, "data_type": {"type": "INTEGER"}} for name in "ab"]
    text = json.dumps({"schema": {"columns": columns, "primary_key": key}} | definition)
    with wire.Wire(server) as client:
        client.call(wire.CREATE_TABLE, wire.encode((1, wire.table_path(table)), (2, text), (3, 0)))
    return server.sql(f"SHOW CREATE TABLE {table}")


@pytest.mark.parametrize(
    ("slip", "meant"), [("tabel.log.ttl", "table.log.ttl"), ("bucket_num", "bucket.num")]
)
def test_a_slip_in_an_option_is_refused(shared, name, slip, meant):
    hint = f"did you mean '{meant}'"
    with pytest.raises(fluss.FlussError, match=hint):
        create_with_pyfluss(shared, name, custom_properties={slip: "1"})
    option = f"('{slip}' = '1')"
    assert hint in cli.failure(shared, "sql", "-e", f"CREATE TABLE {name} (k INT) WITH {option}")
    cli.create(shared, name, "k INT", lake=False)
    assert hint in cli.failure(shared, "sql", "-e", f"ALTER TABLE {name} SET {option}")
    shared.sql(f"ALTER TABLE {name} RESET ('{slip}')")


def test_the_options_of_connectors_and_paimons_bare_names_stay_custom_properties(shared, name):
    keys = ["scan.startup.mode", "sink.ignore-delete", "sink.bucket-shuffle", "lookup.async"]
    keys += ["lookup.cache", "client.writer.acks", "bootstrap.servers", "bucket", "file.format"]
    custom = dict.fromkeys(keys, "1")
    made = create(shared, name, ["a"], custom_properties=custom)
    assert made.get_custom_properties() == custom
    assert "table.datalake.enabled" not in made.get_properties()


def test_a_composite_key_gets_one_bucket_key_for_iceberg(shared, name):
    tiered = {"table.datalake.enabled": "true"}
    with pytest.raises(fluss.FlussError, match="takes one bucket key"):
        create(shared, name, ["b", "a"], properties=tiered, bucket_keys=["b", "a"])
    assert "DISTRIBUTED BY (`b`)" in create_as_given(shared, name, ["b", "a"], properties=tiered)
    stock_keys.upsert(shared, name, [{"a": 1, "b": 2}])
    cli.tier(shared, name)
    assert lake.values(shared, name, "b") == [2]


def test_a_paimon_option_chooses_the_format_before_tiering_is_on(shared, name):
    made = create(shared, name, ["a"], custom_properties={"paimon.write-only": "true"})
    assert made.get_properties()["table.datalake.format"] == "paimon"
    stock_keys.upsert(shared, name, [{"a": 1, "b": 2}])
    shared.sql(f"ALTER TABLE {name} SET ('table.datalake.enabled' = 'true')")
    cli.tier(shared, name)
    assert cli.status(shared, name)["layout"] == "mirrored"
    assert paimon.own(paimon.read(shared, name)) == [{"a": 1, "b": 2}]


def test_a_paimon_lake_takes_the_partition_keys_that_the_primary_key_lacks(shared, name):
    options = {"table.datalake.enabled": "true", "table.datalake.format": "paimon"}
    shown = create_as_given(shared, name, ["a"], partition_key=["b"], properties=options)
    assert "PARTITIONED BY" not in shown
    cli.tier(shared, name, [{"a": 1, "b": 2}, {"a": 1, "b": 3}])
    assert cli.status(shared, name)["mode"] == "primary key, cross-partition"
    assert paimon.own(paimon.read(shared, name)) == [{"a": 1, "b": 3}]
