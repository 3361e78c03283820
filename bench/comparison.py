"""Runs Tarn, the bare loops and Apache Fluss on the same work, and prints their ratios."""

from harness import client_work, lake_works, latency_work, log_works, start_work
from harness.fluss_side import FlussSide
from harness.plot import plot
from harness.publish import PAGE, publish
from harness.results import Results
from harness.runner import PLAIN, Work, arguments, run_works
from harness.sides import Setup, Side, TarnSide

# A Fluss cluster has one lake format and one durability. Tiering only reads the log, so two
# clusters cover both of each.
# Tarn gets the memory of Fluss's tablet server: a heap of 2 GB, and 64 write buffers of 64 MB.
SYNCED = Setup("iceberg", synced=True, memory_limit="6gb")
UNSYNCED = Setup("paimon", synced=False, memory_limit="6gb")
# The keys take about ten times the shares that this limit has for them.
SHORT_OF_MEMORY = Setup("iceberg", synced=False, memory_limit="512mb")
BOTH: list[type[Side]] = [TarnSide, FlussSide]

# Memory is measured with the first tiering, while the servers have done nothing else.
WORKS = [
    Work("start", start_work.start),
    Work("client", client_work.client, PLAIN, [TarnSide]),
    Work("tiering:iceberg", lake_works.tier_events, SYNCED, BOTH),
    Work("latency", latency_work.latency, SYNCED, BOTH),
    Work("keys:iceberg", lake_works.change_keys, SYNCED, BOTH),
    Work("append:synced", log_works.append, SYNCED, BOTH),
    Work("tiering:paimon", lake_works.tier_events, UNSYNCED, BOTH),
    Work("keys:paimon", lake_works.change_keys, UNSYNCED, BOTH),
    Work("append:unsynced", log_works.append, UNSYNCED, BOTH),
    Work("fetch", log_works.fetch, UNSYNCED, BOTH),
    Work("keys:cold", lake_works.change_cold_keys, SHORT_OF_MEMORY, [TarnSide]),
]


def main() -> None:
    parser = arguments("fluss", __doc__, WORKS, runs=5)
    parser.add_argument("--without-fluss", action="store_true", help="start none of its servers")
    args = parser.parse_args()

    def report(results: Results) -> None:
        print(results.table())
        args.results.with_suffix(".svg").write_text(plot(results))
        if args.publish:
            publish(
                "fluss", f"![The ratios of the table below](performance.svg)\n\n{results.table()}"
            )
            PAGE.with_suffix(".svg").write_text(plot(results))

    run_works(WORKS, [TarnSide] if args.without_fluss else BOTH, args, report)


if __name__ == "__main__":
    main()
