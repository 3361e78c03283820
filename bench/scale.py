"""Measures how Tarn's costs follow the size of its data, and how tiering follows its cores."""

from functools import partial

from harness import memory_works, scale_works, table_works, years_work
from harness.publish import publish
from harness.results import Results, judged, markdown, spread
from harness.rows import SECONDS, Row, Unit
from harness.runner import Work, arguments, run_works

COST = Unit("CPU µs a row", 1e6, less_is_better=True)
QUERY = Unit("CPU ms", 1e3, less_is_better=True)
IDLE = Unit("% of a core", 100, less_is_better=True)
SPEED = Unit("M rows a second", 1e-6)
WRITTEN = Unit("KiB written", 1 / 1024, less_is_better=True)

# With the target for the second figure divided by the first.
PAIRS = {
    Row("rows", "2 and 20 million rows", COST): 1.3,
    Row("buckets", "64 and 640 buckets", COST): 1.3,
    Row("tables", "3 and 30 tables of 8 buckets", COST): 1.3,
    Row("partitions", "4 and 40 partitions of 8 buckets", COST): 1.3,
    Row("days", "30 and 300 lake partitions", COST): 1.3,
    Row("keys", "Updates of 1 and 10 million keys", COST): 1.3,
    Row("key-filter", "A query of one key among 0.3 and 3 million", QUERY): 1.3,
    Row("catalog-create", "CREATE TABLE among 100 and 10,000 tables", QUERY): 2,
    Row("catalog-idle", "Idle with 100 and 10,000 tables", IDLE): 2,
    Row("catalog-cluster-create", "CREATE TABLE likewise, on three nodes and etcd", QUERY): 2,
    Row("catalog-cluster-idle", "Idle likewise, on three nodes and etcd", IDLE): 2,
    Row("years-iceberg", "A round to Iceberg after 4,380 and 43,800 hourly partitions", QUERY): 2,
    Row("years-iceberg-bytes", "The same round", WRITTEN): 2,
    Row("years-paimon", "A round to Paimon after 4,380 and 43,800 hourly partitions", QUERY): 2,
    Row("years-paimon-bytes", "The same round", WRITTEN): 2,
    Row("restart-stored", "Restart with 5 and 50 million rows stored", SECONDS): 1.3,
    Row("restart-keys", "Restart with 1 and 10 million keys stored", SECONDS): 1.3,
    Row("restart-tail", "Restart with a tail of 0.3 and 3 million rows", SECONDS): None,
    Row("cores-iceberg", "Tiering to Iceberg on 1 and 2 cores", SPEED): 1.7,
    Row("cores-iceberg-by-day", "Tiering to Iceberg by day on 1 and 2 cores", SPEED): 1.7,
    Row("cores-paimon", "Tiering to Paimon on 1 and 2 cores", SPEED): 1.7,
}

WORKS = [
    *(Work(name, partial(scale_works.tenfold, dimension=name)) for name in scale_works.SHAPES),
    Work("keys", scale_works.keys),
    Work("key-filter", scale_works.key_filter),
    Work("catalog:single", partial(table_works.tables, row="catalog", nodes=1)),
    Work("catalog:cluster", partial(table_works.tables, row="catalog-cluster", nodes=3)),
    *(
        Work(f"years:{lake}", partial(years_work.years, lake=lake))
        for lake in ("iceberg", "paimon")
    ),
    Work("restart", scale_works.restart),
    Work("cores", scale_works.cores),
    *memory_works.WORKS,
]


def table(results: Results) -> str:
    def cells(row: Row) -> list[str]:
        first, second = (results.samples[row.key][who] for who in "ab")
        ratios = [b / a for a, b in zip(first, second, strict=True)]
        figures = [spread(each, row.unit.scale) for each in (first, second)]
        return [f"{row.title}, {row.unit.name}", *figures, judged(row, ratios, PAIRS[row])]

    lines = [cells(row) for row in PAIRS if row.key in results.samples]
    header = ["Pair", "First", "Second", "Second ÷ first"]
    caption = results.caption([*PAIRS, *memory_works.ROWS])
    return f"{markdown(header, lines)}\n\n{memory_works.table(results)}{caption}"


def main() -> None:
    args = arguments("scale", __doc__, WORKS, runs=3).parse_args()

    def report(results: Results) -> None:
        print(table(results))
        if args.publish:
            publish("scale", table(results))

    run_works(WORKS, [], args, report)


if __name__ == "__main__":
    main()
