"""Reads a lake table with programs that we did not write."""

import json
from pathlib import Path

import polars as pl
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.table import CommitTableResponse, StaticTable, Table
from pyiceberg.table.update import update_table_metadata


def load(server, table):
    return StaticTable.from_metadata(server.lake_path(table).as_uri())


def local(uri):
    return Path(uri.removeprefix("file://"))


def values(server, table, column, pyiceberg_filter=None, polars_filter=True):
    """A column's sorted values, on which PyIceberg and Polars must agree."""
    lake = load(server, table)
    first = lake.scan(row_filter=pyiceberg_filter or AlwaysTrue()).to_arrow()[column].to_pylist()
    second = pl.scan_iceberg(lake).filter(polars_filter).collect()[column].to_list()
    assert sorted(first) == sorted(second)
    return sorted(first)


def rows(server, table):
    """All rows, without the system columns, on which PyIceberg and Polars must agree."""
    lake = load(server, table)
    names = [field.name for field in lake.schema().fields if not field.name.startswith("__")]
    first = sorted(lake.scan().to_arrow().select(names).to_pylist(), key=repr)
    second = pl.scan_iceberg(lake).select(names).collect().to_dicts()
    assert first == sorted(second, key=repr)
    return first


def files(server, table):
    return [task.file for task in load(server, table).scan().plan_files()]


def partitions(server, table):
    """Each file's partition values, in no order, as a set."""
    return {tuple(file.partition) for file in files(server, table)}


def head(server, table):
    """The newest metadata file's number and contents, found by listing."""
    folder = server.lake_path(table) / "metadata"
    number = max(int(path.name[1:].partition(".")[0]) for path in folder.glob("v*.metadata.json"))
    return number, json.loads((folder / f"v{number}.metadata.json").read_text())


def commit(server, table, metadata):
    """Commits as another engine on the Hadoop catalog would."""
    folder = server.lake_path(table) / "metadata"
    number = head(server, table)[0] + 1
    draft = folder / "draft"
    draft.write_text(json.dumps(metadata))
    (folder / f"v{number}.metadata.json").hardlink_to(draft)
    draft.unlink()
    (folder / "version-hint.text").write_text(str(number))


def writable(server, name):
    """The lake table, for PyIceberg to change as another engine."""

    class HadoopCommits(NoopCatalog):
        def commit_table(self, table, requirements, updates):
            metadata = update_table_metadata(table.metadata, updates)
            commit(server, name, json.loads(metadata.model_dump_json()))
            return CommitTableResponse(metadata=metadata, metadata_location=table.metadata_location)

    table = load(server, name)
    return Table(
        ("fluss", name), table.metadata, table.metadata_location, table.io, HadoopCommits("other")
    )
