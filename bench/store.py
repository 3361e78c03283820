"""Tarn on MinIO behind a relay that delays each request by 100 ms, beside PyIceberg and DuckDB."""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import cluster_store_works, store_reads, store_writes
from harness.publish import publish
from harness.results import hardware, markdown
from harness.store_rig import DELAY, Figure, Figures, Rig, make_rig
from harness.trial import progress
from support import stores

LAKES = ["iceberg", "paimon"]

WORKS: dict[str, Callable[[Rig], Figures]] = {
    "rounds": store_writes.rounds,
    "scans": store_reads.scans,
    "key-scan": store_reads.key_scan,
    "replay": store_reads.small_replay,
    "large": store_reads.large_files,
    "deletes": store_writes.deletes,
    "idle": store_writes.idle,
    "busy": store_writes.busy,
}

# The title of each row, and its target.
LAKE_ROWS = {
    "updates": ("A round of 1,000 updates over 64 buckets", "20 delays"),
    "appends": ("A round of 1,000 appends over 64 buckets", "20 delays"),
    "scan": ("A scan of 365 small files, cold", "40 delays, and less than both peers"),
    "scan-pyiceberg": ("The same by PyIceberg", ""),
    "scan-duckdb": ("The same by DuckDB", ""),
    "key-scan": ("A scan of a small key table after 12 rounds, cold", "15 delays"),
    "count": ("`count(*)` of the 365 files, cold", "5 delays"),
    "plan": ("Planning that scan again", "1 in a row"),
    "replay-first": ("A replay of 200 small files, cold: the first rows", "10 delays"),
    "replay": ("All of its rows", "50 delays, and under 400 requests"),
    "large-scan": ("A scan of large files, against its speed with no delay", "70%"),
    "large-replay": ("A replay of them", "70%"),
    "purge": ("What a PURGE of 1,000 files holds up", "5 delays"),
    "expiry": ("What the expiry of 1,000 files holds up", "5 delays"),
    "idle": ("1,000 idle tables", "No request"),
    "busy": ("Commits of a table with a freshness of 1 s, beside 100 such", "3 s"),
}
CLUSTER_ROWS = {
    "appends": ("Acknowledgement of appends, p50", "1.3 delays"),
    "upserts": ("Acknowledgement of upserts, p50", "1.3 delays"),
    "handover": ("From SIGTERM of a node with 512 key buckets until all take writes", "3 s"),
}


def cluster_figures(directory: Path, minio: str) -> Figures:
    for name in ("acknowledgement", "handover"):
        (directory / name).mkdir()
    waits = cluster_store_works.acknowledgement(directory / "acknowledgement", minio, DELAY)
    figures = {
        key: Figure(f"{seconds / DELAY:.2f} delays", seconds <= 1.3 * DELAY)
        for key, seconds in waits.items()
    }
    seconds = cluster_store_works.handover(directory / "handover", minio, DELAY)
    return figures | {"handover": Figure(f"{seconds:.1f} s", seconds <= 3)}


def cell(figure: Figure | None) -> str:
    if figure is None:
        return ""
    return f"**misses:** {figure.text}" if figure.meets is False else figure.text


def table(rows: dict[str, tuple[str, str]], columns: dict[str, Figures]) -> str:
    lines = [
        [title, *(cell(figures.get(key)) for figures in columns.values()), target]
        for key, (title, target) in rows.items()
        if any(key in figures for figures in columns.values())
    ]
    return markdown(["Work", *columns, "Target"], lines) + "\n\n" if lines else ""


def main() -> None:
    names = [*WORKS, "cluster"]
    parser = argparse.ArgumentParser(prog="./dev bench store", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=names, default=names, metavar="WORK", help=", ".join(names))
    add("--lakes", nargs="+", choices=LAKES, default=LAKES)
    add("--publish", action="store_true", help="put the figures into docs/performance.md")
    args = parser.parse_args()
    lakes: dict[str, Figures] = {lake.capitalize(): {} for lake in args.lakes}
    cluster: Figures = {}
    with tempfile.TemporaryDirectory() as directory, stores.minio(Path(directory)) as minio:
        for name in args.only:
            if name == "cluster":
                cluster = cluster_figures(Path(directory), minio)
                progress(f"cluster: {[cell(figure) for figure in cluster.values()]}")
                continue
            for lake in args.lakes:
                with make_rig(Path(directory), minio, lake, name) as rig:
                    for key, figure in WORKS[name](rig).items():
                        lakes[lake.capitalize()][key] = figure
                        progress(f"{lake} {key}: {cell(figure)}")
    report = table(LAKE_ROWS, lakes) + table(CLUSTER_ROWS, {"In a cluster": cluster})
    report += f"One run, on {hardware()}."
    print(report)
    if args.publish:
        publish("store", report)
    if any(
        each.meets is False for figures in (*lakes.values(), cluster) for each in figures.values()
    ):
        sys.exit("a target was missed")


if __name__ == "__main__":
    main()
