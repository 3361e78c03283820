"""Other readers of the same lake, through the same relay. Each sums a column of all rows."""

import json
import subprocess
import sys

from support import stores

from harness.checks import expect
from harness.store_rig import Cost, Rig

# The relay shares this process, so the readers get their own. Starting it is not measured.
PYICEBERG = """
import json, sys
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.table import StaticTable
print(flush=True)
location, properties = json.loads(input())
rows = StaticTable.from_metadata(location, properties).scan().to_arrow()
print(sum(rows["id"].to_pylist()), flush=True)
"""


def timed_answer(rig: Rig, command: list[str], preamble: str, request: str, total: int) -> Cost:
    """The program prints a line once it is ready, and answers `request` with the sum."""
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:
        assert peer.stdin
        assert peer.stdout
        send, receive = peer.stdin, peer.stdout

        def ask(line: str) -> str:
            send.write(line)
            send.flush()
            return receive.readline()

        ask(preamble)
        return rig.cost(lambda: expect(f"the sum by {command[0]}", int(ask(request)), total))


def pyiceberg_scan(rig: Rig, table: str, total: int) -> Cost:
    request = json.dumps([f"s3://{rig.path(table)}", stores.s3_reader(rig.relay.url)])
    return timed_answer(rig, [sys.executable, "-c", PYICEBERG], "", request + "\n", total)


def duckdb_scan(rig: Rig, table: str, total: int) -> Cost:
    """It lists the table's Parquet files, and reads no metadata of the lake."""
    preamble = f"""
        SET autoinstall_known_extensions = false; LOAD httpfs;
        SET s3_endpoint = '{rig.relay.url.removeprefix("http://")}'; SET s3_use_ssl = false;
        SET s3_url_style = 'path'; SET s3_region = 'us-east-1';
        SET s3_access_key_id = '{stores.ACCESS_KEY}';
        SET s3_secret_access_key = '{stores.SECRET_KEY}';
        SELECT 1;
    """
    files = f"read_parquet('s3://{rig.path(table)}/**/*.parquet')"
    request = f"SELECT sum(id) FROM {files} AS t WHERE hash(t) IS NOT NULL;\n"
    # conda-forge builds the extension itself, so it has no signature of DuckDB's.
    command = ["duckdb", "-unsigned", "-bail", "-csv", "-noheader"]
    return timed_answer(rig, command, preamble.strip() + "\n", request, total)
